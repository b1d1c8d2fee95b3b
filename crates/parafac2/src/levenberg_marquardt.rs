//! Damped Gauss–Newton steps, each followed by a sweep that leads back into a curved valley.

use cpd::Error;
use cpd::internal::{Evaluation, Solver};
use tensor_core::Mat;
use tensor_core::linalg::add_scaled;

use crate::gauss_newton::{Step, compute_step};
use crate::iterate::Iterate;
use crate::problem::Problem;

const INITIAL_DAMPING: f64 = 1e-4;
const MIN_DAMPING: f64 = 1e-13;
const MAX_DAMPING: f64 = 1e13;
/// Rejected steps in a row after which the damping is too high for any progress.
const MAX_REJECTIONS: i32 = 8;

pub(crate) struct LevenbergMarquardt<'a> {
    problem: Problem<'a>,
    pub iterate: Iterate,
    value: Evaluation,
    /// Half the negative gradient.
    descent: Vec<Mat<f64>>,
    damping: f64,
}

impl<'a> LevenbergMarquardt<'a> {
    pub fn new(problem: Problem<'a>, iterate: Iterate) -> Result<Self, Error> {
        let projection = problem.project(&iterate)?;
        let (value, descent) = (
            problem.evaluate(&iterate, &projection),
            problem.compute_descent(&iterate, &projection),
        );
        Ok(Self { problem, iterate, value, descent, damping: INITIAL_DAMPING })
    }

    /// Takes the step if it lowers the objective, and returns the ratio of the actual to the predicted decrease.
    fn try_step(&mut self, step: &Step) -> Result<f64, Error> {
        let (problem, mut trial) = (self.problem, self.iterate.clone());
        trial.factors.iter_mut().zip(&step.change).for_each(|(a, b)| add_scaled(a, 1.0, b));
        problem.clamp_factors(&mut trial);
        let trial = problem.sweep(&trial, problem.project(&trial)?)?;
        let projection = problem.project(&trial)?;
        let value = problem.evaluate(&trial, &projection);
        let decrease = self.value.objective - value.objective;
        if decrease > 0.0 {
            self.descent = problem.compute_descent(&trial, &projection);
            (self.iterate, self.value) = (trial, value);
        }
        Ok(decrease / step.predicted_decrease.max(f64::MIN_POSITIVE))
    }
}

impl Solver for LevenbergMarquardt<'_> {
    fn step(&mut self) -> Result<Evaluation, Error> {
        for rejection_count in 1..=MAX_REJECTIONS {
            let step =
                compute_step(&self.problem, &self.iterate.factors, &self.descent, self.damping)?;
            let gain_ratio = step.map_or(Ok(0.0), |step| self.try_step(&step))?;
            if gain_ratio > 0.0 {
                self.damping = (self.damping * (1.0 - (2.0 * gain_ratio - 1.0).powi(3)).max(0.2))
                    .max(MIN_DAMPING);
                break;
            }
            self.damping = (self.damping * 2f64.powi(rejection_count)).min(MAX_DAMPING);
        }
        Ok(self.value)
    }

    fn is_stalled(&self) -> bool {
        self.problem.is_diverging(&self.iterate)
    }
}
