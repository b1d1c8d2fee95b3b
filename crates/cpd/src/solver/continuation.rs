//! Alternating sweeps with momentum under a weight penalty that decreases from sweep to sweep.
//!
//! A strong penalty smooths away poor minima and the swamps between them. The coefficient is
//! `α = penalty ratio · (relative error)²`, which vanishes for an exact fit.

use tensor_core::Wide;

use super::als::Als;
use crate::driver::{Driver, Evaluation, Solver};
use crate::error::Error;
use crate::model::factors::{Factors, rank_of, sum_squared_weights};
use crate::planner::{SolverKind, count_continuation_sweeps};
use crate::problem::Problem;
use crate::solver::Candidate;

/// The penalty ratio of the first sweep.
const INITIAL_PENALTY_RATIO: f64 = 1.0;
/// That of the last ones, which costs a few tenths of a percent of the squared error.
pub const FINAL_PENALTY_RATIO: f64 = 1e-3;
/// The progress at which the penalty ratio reaches its final value.
const RAMP_END: f64 = 0.8;
/// The progress from which the growth of the weights is measured.
const GROWTH_START: f64 = 0.6;
/// A sweep that removes less than this fraction of the objective has reached the minimum for its
/// penalty, so the schedule advances by `FAST_ADVANCE` at once.
const MIN_DECREASE: f64 = 2e-6;
const FAST_ADVANCE: f64 = 0.04;
/// The squared relative error above which sweeps can run in single precision.
const MIN_SINGLE_PRECISION_ERROR: f64 = 1e-3;

/// The end of a continuation.
pub(crate) struct Continuation<W> {
    pub end: Candidate<W>,
    /// The growth of `Σ weights²` from `GROWTH_START` on. It is near 1 where a
    /// least-squares minimum is close.
    pub weight_growth: f64,
}

/// Runs the schedule from the fraction `progress` on. The penalty of `problem` is a lower bound.
pub(crate) fn run_continuation<W: Wide>(
    problem: &Problem<W>,
    factors: Factors<W>,
    progress: f64,
    driver: &Driver,
) -> Result<Continuation<W>, Error> {
    let squared_error = if progress > 0.0 {
        problem.evaluate(&factors).squared_error
    } else {
        problem.data.squared_norm
    };
    let als = Als::new(problem, factors, SolverKind::AcceleratedAls)?;
    let sweep_count = count_continuation_sweeps(&problem.statistics(), rank_of(als.factors()));
    let advance = (sweep_count.min(driver.settings().max_iterations) as f64).recip();
    let mut solver =
        Schedule { problem, als, progress, advance, squared_error, midway_weights: None };
    let mut summary = driver.preliminary(usize::MAX).run(&mut solver, problem.data.squared_norm)?;
    if driver.is_cancelled() {
        // An early penalty shrinks the model, which one sweep under the final one undoes.
        solver.progress = 1.0;
        solver.step()?;
    }
    let (problem, factors) = (*solver.als.problem(), solver.als.into_factors());
    summary.value = problem.evaluate(&factors);
    let weight_growth =
        solver.midway_weights.map_or(1.0, |midway| sum_squared_weights(&factors) / midway);
    Ok(Continuation {
        end: Candidate::new(&problem, SolverKind::AcceleratedAls, factors, summary),
        weight_growth,
    })
}

struct Schedule<'a, W: Wide> {
    problem: &'a Problem<'a, W>,
    als: Als<'a, W>,
    /// From 0 to 1.
    progress: f64,
    /// The progress of an ordinary sweep.
    advance: f64,
    squared_error: f64,
    midway_weights: Option<f64>,
}

impl<W: Wide> Solver for Schedule<'_, W> {
    fn step(&mut self) -> Result<Evaluation, Error> {
        let data = self.problem.data;
        let ratio = INITIAL_PENALTY_RATIO
            * (FINAL_PENALTY_RATIO / INITIAL_PENALTY_RATIO)
                .powf((self.progress / RAMP_END).min(1.0));
        let mut problem = self.problem.with_penalty_ratio(ratio, self.squared_error);
        let is_single = data.suits_single_precision
            && data.normalize(self.squared_error) > MIN_SINGLE_PRECISION_ERROR;
        problem.data.tensor = data.tensor.in_single_precision(is_single);

        let previous_objective = self.als.replace_problem(problem);
        let value = self.als.step()?;
        let has_converged = previous_objective - value.objective < MIN_DECREASE * value.objective;
        self.progress += if has_converged { FAST_ADVANCE.max(self.advance) } else { self.advance };
        self.squared_error = value.squared_error;
        if self.progress >= GROWTH_START && self.midway_weights.is_none() {
            self.midway_weights = Some(sum_squared_weights(self.als.factors()));
        }
        Ok(value)
    }

    /// The objective changes with the penalty, so the schedule alone ends the run.
    fn predict_decrease(&mut self) -> Result<Option<f64>, Error> {
        Ok(Some(f64::INFINITY))
    }

    fn is_stalled(&self) -> bool {
        self.progress >= 1.0
    }
}
