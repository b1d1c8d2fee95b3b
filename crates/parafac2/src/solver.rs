//! Choosing a solver, and running it to its end.

use cpd::internal::{Driver, SolverSummary};
use cpd::{Error, Stop};

use crate::acceleration::AcceleratedSweeps;
use crate::iterate::{Iterate, PROFILES};
use crate::levenberg_marquardt::LevenbergMarquardt;
use crate::nonnegative::MethodOfMultipliers;
use crate::problem::Problem;

/// The highest rank for Gauss–Newton steps, whose cost grows with its sixth power.
pub(crate) const MAX_SECOND_ORDER_RANK: usize = 12;
/// The least number of sweeps that precede those steps.
const MIN_SWEEP_COUNT: usize = 10;
/// The squared relative error of a fit that is exact but for rounding.
pub(crate) const MAX_EXACT_ERROR: f64 = 1e-13;

/// A model that a solver has left, and how it got there.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub iterate: Iterate,
    pub summary: SolverSummary,
    /// The coefficient of `Σ weights²` under which it was fitted.
    pub weight_penalty: f64,
}

impl Candidate {
    pub fn squared_error(&self) -> f64 {
        self.summary.value.squared_error
    }

    /// Counts the iterations of `earlier` as this candidate's first.
    pub fn prepend_history(mut self, earlier: &SolverSummary) -> Self {
        self.summary.history.splice(..0, earlier.history.iter().copied());
        self
    }
}

/// Minimizes from `iterate` until `driver` ends the run.
pub(crate) fn solve(
    problem: &Problem,
    iterate: Iterate,
    driver: &Driver,
) -> Result<Candidate, Error> {
    if !problem.is_nonnegative[PROFILES] {
        return solve_with_free_profiles(problem, iterate, driver);
    }
    let mut solver = MethodOfMultipliers::new(*problem, iterate, driver);
    let summary = driver.run(&mut solver, 1.0)?;
    Ok(Candidate { iterate: solver.iterate, summary, weight_penalty: problem.weight_penalty })
}

/// The same with no constraint on the profiles. Sweeps cost least, and Levenberg–Marquardt takes
/// over where they are slow.
pub(crate) fn solve_with_free_profiles(
    problem: &Problem,
    iterate: Iterate,
    driver: &Driver,
) -> Result<Candidate, Error> {
    let (rank, weight_penalty) = (iterate.rank(), problem.weight_penalty);
    let has_second_order = rank <= MAX_SECOND_ORDER_RANK
        && !(problem.needs_profiles() || problem.has_fixed_components);
    // About the cost of ten Gauss–Newton steps.
    let sweep_count =
        if has_second_order { MIN_SWEEP_COUNT + rank.pow(3) / 25 } else { usize::MAX };
    let (sweep_driver, mut sweeps) =
        (driver.with_soft_limit(sweep_count), AcceleratedSweeps::new(*problem, iterate));
    let summary = sweep_driver.run(&mut sweeps, 1.0)?;
    if summary.stop != Stop::MaxIterations || sweep_driver.settings() == driver.settings() {
        return Ok(Candidate { iterate: sweeps.iterate, summary, weight_penalty });
    }
    let mut solver = LevenbergMarquardt::new(*problem, sweeps.iterate)?;
    let last = driver.run(&mut solver, 1.0)?;
    Ok(Candidate { iterate: solver.iterate, summary: last, weight_penalty }
        .prepend_history(&summary))
}
