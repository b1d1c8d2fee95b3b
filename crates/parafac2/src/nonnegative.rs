//! Non-negative profiles, by the method of multipliers.
//!
//! The cross products stay equal throughout. The profiles are penalized below *floors*, which are
//! the scaled multipliers, and which rise until no entry is negative.

use std::ops::Range;

use cpd::Error;
use cpd::internal::{Driver, Evaluation, Solver};
use tensor_core::Mat;
use tensor_core::linalg::{add_scaled, column_norms, scale_columns};

use crate::acceleration::AcceleratedSweeps;
use crate::iterate::{Iterate, SCORES, clamp_entries};
use crate::problem::{FloorPenalty, Problem};

/// The sweeps between two updates of the floors.
const SWEEPS_PER_STEP: usize = 10;
/// The stiffness of the penalty, relative to the curvature of the squared error: its first value,
/// its limits, and the factor by which a step changes it.
const INITIAL_RELATIVE_STIFFNESS: f64 = 0.3;
const RELATIVE_STIFFNESS: Range<f64> = 0.01..1e8;
const STIFFNESS_FACTOR: f64 = 1.5;
/// The ratios of the sweeps' decrease to the floors' increase at which the stiffness stays.
const GAIN_RATIOS: Range<f64> = 3.0..10.0;
/// The stiffness of a profile that is absent from a slice, relative to its mean over the slices.
const MIN_RELATIVE_STIFFNESS: f64 = 0.1;
/// The largest change of a column of floors, beside profiles of unit norm, at which they are final.
const MAX_VIOLATION: f64 = 1e-6;

pub(crate) struct MethodOfMultipliers<'a> {
    problem: Problem<'a>,
    driver: &'a Driver,
    pub iterate: Iterate,
    penalty: FloorPenalty,
    /// The stiffness over the curvature of the squared error.
    relative_stiffness: f64,
    /// The largest change of a column of floors, in the latest step.
    violation: f64,
    /// The decrease of the objective in the latest step, under its floors.
    decrease: f64,
}

impl<'a> MethodOfMultipliers<'a> {
    pub fn new(problem: Problem<'a>, iterate: Iterate, driver: &'a Driver) -> Self {
        let floors = iterate.profiles.iter().map(|b| Mat::zeros(b.nrows(), b.ncols())).collect();
        let stiffness = Mat::zeros(problem.slices.len(), iterate.rank());
        Self {
            problem,
            driver,
            iterate,
            penalty: FloorPenalty { stiffness, floors },
            relative_stiffness: INITIAL_RELATIVE_STIFFNESS,
            violation: f64::INFINITY,
            decrease: f64::INFINITY,
        }
    }

    /// Adapts the stiffness to the scores. The multipliers, which are its products with the floors, stay.
    fn update_stiffness(&mut self) {
        let scores = &self.iterate.factors[SCORES];
        let (norms, slice_count) = (column_norms(scores), scores.nrows() as f64);
        let stiffness = Mat::from_fn(scores.nrows(), scores.ncols(), |k, r| {
            let least = MIN_RELATIVE_STIFFNESS * (norms[r].powi(2) + 1e-12) / slice_count;
            self.relative_stiffness * (scores[(k, r)].powi(2) + least)
        });
        for (k, floor) in self.penalty.floors.iter_mut().enumerate() {
            scale_columns(floor, |r| self.penalty.stiffness[(k, r)] / stiffness[(k, r)]);
        }
        self.penalty.stiffness = stiffness;
    }

    /// Returns the largest change of a column, and the rise of the Lagrangian.
    fn update_floors(&mut self) -> (f64, f64) {
        let (mut violation, mut increase) = (0.0, 0.0);
        for (k, floor) in self.penalty.floors.iter_mut().enumerate() {
            let mut change = floor.clone();
            add_scaled(floor, -1.0, &self.iterate.profiles[k]);
            clamp_entries(floor);
            add_scaled(&mut change, -1.0, floor);
            for (r, norm) in column_norms(&change).into_iter().enumerate() {
                violation = norm.max(violation);
                increase += self.penalty.stiffness[(k, r)] * norm * norm;
            }
        }
        (violation, increase)
    }
}

impl Solver for MethodOfMultipliers<'_> {
    fn step(&mut self) -> Result<Evaluation, Error> {
        self.update_stiffness();
        let problem = Problem { floor_penalty: Some(&self.penalty), ..self.problem };
        let mut sweeps = AcceleratedSweeps::new(problem, self.iterate.clone());
        let first = sweeps.step()?;
        let mut value = first;
        for _ in (1..SWEEPS_PER_STEP).take_while(|_| !self.driver.is_cancelled()) {
            value = sweeps.step()?;
        }
        self.iterate = sweeps.iterate;
        self.decrease = first.objective - value.objective;
        let (violation, increase) = self.update_floors();
        // A low stiffness lets the profiles move, and a high one makes them feasible. It follows
        // whichever lags: the decrease by the sweeps, or the increase by the floors.
        let is_moving = self.decrease > 0.1 * self.driver.settings().tolerance * value.objective;
        if is_moving && self.decrease > GAIN_RATIOS.end * increase {
            self.relative_stiffness /= STIFFNESS_FACTOR;
        } else if violation > MAX_VIOLATION.max(0.5 * self.violation)
            && (!is_moving || self.decrease < GAIN_RATIOS.start * increase)
        {
            self.relative_stiffness *= STIFFNESS_FACTOR;
        }
        self.relative_stiffness =
            self.relative_stiffness.clamp(RELATIVE_STIFFNESS.start, RELATIVE_STIFFNESS.end);
        self.violation = violation;
        Ok(value)
    }

    /// The objective changes with the floors, so its course says little.
    fn predict_decrease(&mut self) -> Result<Option<f64>, Error> {
        let is_feasible = self.violation <= MAX_VIOLATION;
        Ok(Some(if is_feasible { self.decrease / SWEEPS_PER_STEP as f64 } else { f64::INFINITY }))
    }
}
