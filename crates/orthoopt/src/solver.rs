//! The descent: one step with its non-monotone search, and the loop around it.

use std::mem::swap;

use faer::{Mat, MatRef};

use crate::cayley::Curve;
use crate::dense::{combine, copy};
use crate::frame::{Frame, MAX_DRIFT};
use crate::objective::evaluate_checked;
use crate::step_length::BarzilaiBorwein;
use crate::{Error, Objective};

/// The first length. All lengths are for the objective scaled to a first gradient of norm 1.
const FIRST_LENGTH: f64 = 1e-3;
/// The share of the predicted decrease that Armijo's test asks for.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// The weight of the past in Zhang and Hager's average, which a step must improve on.
const AVERAGING_WEIGHT: f64 = 0.85;
const BACKTRACKING: f64 = 0.2;
/// The most that length times gradient norm may be. The curve has long turned back by then.
const LONGEST_MOVE: f64 = 10.0;

/// When to stop. The descent ends as soon as any one limit is met.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The most steps to take. Default: 10,000.
    pub max_iterations: usize,
    /// The [`Solution::gradient_norm`] that is small enough. Default: 0.
    pub gradient_tolerance: f64,
    /// The same, as a share of the Euclidean gradient's norm at the start. Default: 1e-10.
    pub relative_tolerance: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_iterations: 10_000, gradient_tolerance: 0.0, relative_tolerance: 1e-10 }
    }
}

/// Why the descent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The gradient norm met a tolerance.
    Converged,
    /// [`Options::max_iterations`] steps were taken.
    IterationLimit,
    /// No step lowers the objective: the tolerances are below rounding, or the gradient is wrong.
    Stalled,
}

/// The point that met the tolerance or, if none did, the lowest one seen.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The frame X, with ‖XᵀX − I‖ below 1e-12.
    pub point: Mat<f64>,
    /// The objective there. Rounding apart, it is never above the start's.
    pub value: f64,
    /// ‖G − XGᵀX‖ in the Frobenius norm, for the Euclidean gradient G there.
    pub gradient_norm: f64,
    /// The number of steps taken.
    pub iterations: usize,
    /// The number of calls of the objective.
    pub evaluations: usize,
    /// Why the descent ended.
    pub stop: Stop,
}

/// Minimises `objective` over the matrices with orthonormal columns, beginning at `start`.
///
/// The columns of `start` must be orthonormal to 1e-4. Scaling the objective does not change the
/// steps taken.
pub fn minimize(
    objective: &mut dyn Objective,
    start: MatRef<'_, f64>,
    options: &Options,
) -> Result<Solution, Error> {
    for tolerance in [options.gradient_tolerance, options.relative_tolerance] {
        if tolerance.is_nan() || tolerance < 0.0 {
            return Err(Error::Tolerance(tolerance));
        }
    }
    let mut descent = Descent::new(objective, start)?;
    let tolerance = options.gradient_tolerance.max(options.relative_tolerance * descent.unit);
    let mut point = descent.frame.matrix.clone();
    let (mut value, mut gradient_norm) = (descent.value, descent.gradient_norm());
    let mut iterations = 0;
    let stop = loop {
        if gradient_norm <= tolerance {
            break Stop::Converged;
        }
        if iterations == options.max_iterations {
            break Stop::IterationLimit;
        }
        if !descent.step()? {
            break Stop::Stalled;
        }
        iterations += 1;
        if descent.value <= value + descent.value_noise() || descent.gradient_norm() <= tolerance {
            copy(&mut point, &descent.frame.matrix);
            (value, gradient_norm) = (descent.value, descent.gradient_norm());
        }
    };
    Ok(Solution { point, value, gradient_norm, iterations, evaluations: descent.evaluations, stop })
}

struct Descent<'a> {
    objective: &'a mut dyn Objective,
    evaluations: usize,
    /// The norm of the first Euclidean gradient, by which the curve's gradients are divided.
    unit: f64,
    frame: Frame,
    value: f64,
    curve: Curve,
    length: f64,
    lengths: BarzilaiBorwein,
    /// The average of past values, and the sum of its weights.
    reference: f64,
    reference_weight: f64,
    trial: Frame,
    gradient: Mat<f64>,
    gradient_change: Mat<f64>,
}

impl<'a> Descent<'a> {
    fn new(objective: &'a mut dyn Objective, start: MatRef<'_, f64>) -> Result<Self, Error> {
        let frame = Frame::new(start)?;
        let (value, gradient) = evaluate_checked(objective, frame.matrix.as_ref())?;
        let unit = gradient.norm_l2().clamp(f64::MIN_POSITIVE, f64::MAX);
        let mut curve = Curve::new(start.nrows(), start.ncols());
        curve.aim(&frame, &gradient, unit.recip())?;
        Ok(Self {
            objective,
            evaluations: 1,
            unit,
            trial: frame.clone(),
            frame,
            value,
            curve,
            length: FIRST_LENGTH,
            lengths: BarzilaiBorwein::new(),
            reference: value,
            reference_weight: 1.0,
            gradient_change: gradient.clone(),
            gradient,
        })
    }

    fn gradient_norm(&self) -> f64 {
        self.curve.tangent_norm * self.unit
    }

    /// How far rounding and drift can move the value. Near a minimum the true changes are smaller,
    /// while the gradient still shows the way.
    fn value_noise(&self) -> f64 {
        8.0 * f64::EPSILON * self.value.abs() + MAX_DRIFT * self.unit
    }

    /// Takes one step, and tells whether there was one to take.
    fn step(&mut self) -> Result<bool, Error> {
        let Some(value) = self.search()? else { return Ok(false) };
        swap(&mut self.frame, &mut self.trial);
        self.value = value;
        self.reference_weight = AVERAGING_WEIGHT * self.reference_weight + 1.0;
        self.reference += (value - self.reference).min(0.0) / self.reference_weight;

        // The old point and the old tangent vector lend their storage to the two differences.
        let (moved, change) = (&mut self.trial.matrix, &mut self.gradient_change);
        swap(change, &mut self.curve.tangent_vector);
        self.curve.aim(&self.frame, &self.gradient, self.unit.recip())?;
        combine(moved, &self.frame.matrix, |old, new| new - old);
        combine(change, &self.curve.tangent_vector, |old, new| new - old);
        self.length = self.lengths.next(moved, change).unwrap_or(self.length / BACKTRACKING);
        Ok(true)
    }

    /// Shortens the step until `trial` passes Armijo's test, and returns the value there.
    fn search(&mut self) -> Result<Option<f64>, Error> {
        if self.curve.tangent_norm <= f64::EPSILON {
            return Ok(None);
        }
        let shortest = f64::EPSILON / self.curve.tangent_norm;
        self.length = self.length.clamp(shortest, LONGEST_MOVE / self.curve.tangent_norm);
        while self.length >= shortest {
            if self.curve.follow(&self.frame, self.length, &mut self.trial).is_ok() {
                let value =
                    self.objective.evaluate(self.trial.matrix.as_ref(), self.gradient.as_mut());
                self.evaluations += 1;
                if value.is_nan() || value == f64::NEG_INFINITY {
                    return Err(Error::ValueNotFinite);
                }
                let decrease = SUFFICIENT_DECREASE * self.length * self.curve.descent_rate;
                if value <= self.reference - decrease * self.unit + self.value_noise() {
                    return Ok(Some(value));
                }
            }
            self.length *= BACKTRACKING;
        }
        Ok(None)
    }
}
