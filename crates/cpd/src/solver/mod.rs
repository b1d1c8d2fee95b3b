//! Local solvers, and running one to its end.

mod als;
pub(crate) mod anderson;
pub(crate) mod continuation;
mod exact_system;
pub(crate) mod gauss_newton;
pub(crate) mod general_sweep;
pub(crate) mod information;
mod lbfgs;
mod levenberg_marquardt;
mod point;
pub(crate) mod rows;
mod subproblem;

use als::Als;
use levenberg_marquardt::Lm;
use tensor_core::Wide;

use crate::control::Stop;
use crate::driver::{Driver, SolverSummary};
use crate::error::Error;
use crate::model::factors::{Factors, rank_of};
use crate::planner::SolverKind;
use crate::problem::Problem;

/// A model that a solver has left, and how it got there.
#[derive(Clone)]
pub(crate) struct Candidate<W> {
    pub factors: Factors<W>,
    pub summary: SolverSummary,
    /// The coefficient of `Σ weights²` under which it was fitted.
    pub weight_penalty: f64,
    /// The solver of its last run.
    pub solver: SolverKind,
}

impl<W: Wide> Candidate<W> {
    fn new(
        problem: &Problem<W>,
        solver: SolverKind,
        factors: Factors<W>,
        summary: SolverSummary,
    ) -> Self {
        Self { factors, summary, weight_penalty: problem.objective.weight_penalty, solver }
    }

    /// A model that no solver has touched.
    pub fn evaluate(problem: &Problem<W>, factors: Factors<W>) -> Self {
        let value = problem.evaluate(&factors);
        let history = vec![problem.data.normalize(value.squared_error).sqrt()];
        Self::new(
            problem,
            SolverKind::None,
            factors,
            SolverSummary { history, value, stop: Stop::Converged },
        )
    }

    pub fn rank(&self) -> usize {
        rank_of(&self.factors)
    }

    pub fn objective(&self) -> f64 {
        self.summary.value.objective
    }

    pub fn squared_error(&self) -> f64 {
        self.summary.value.squared_error
    }

    /// Counts the iterations of `earlier` as this candidate's first, up to the first one that fitted
    /// better than this run began. Those after it belong to a model that has since been changed.
    pub fn after(mut self, earlier: &SolverSummary) -> Self {
        let history = &mut self.summary.history;
        let floor = history[0] * (1.0 - 1e-6);
        history.splice(..0, earlier.history.iter().copied().take_while(|&error| error >= floor));
        self
    }
}

/// How far from a minimum a start is thought to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Distance {
    /// Only the directions of the columns mean anything, if that.
    Far,
    /// Most components are about right.
    Near,
    /// It is the minimum of almost the same problem.
    Close,
}

/// Runs a solver from `factors`.
pub(crate) fn solve<W: Wide>(
    problem: &Problem<W>,
    kind: SolverKind,
    factors: Factors<W>,
    distance: Distance,
    driver: &Driver,
) -> Result<Candidate<W>, Error> {
    if rank_of(&factors) == 0 || kind == SolverKind::None {
        return Ok(Candidate::evaluate(problem, factors));
    }
    if matches!(kind, SolverKind::Lm | SolverKind::ExactLm) {
        let mut solver = Lm::new(problem, factors, kind, distance, driver.settings().tolerance)?;
        let summary = driver.run(&mut solver, problem.data.squared_norm)?;
        return Ok(solver.finish(kind, summary));
    }
    let mut solver = Als::new(problem, factors, kind)?;
    let summary = driver.run(&mut solver, problem.data.squared_norm)?;
    Ok(Candidate::new(problem, kind, solver.into_factors(), summary))
}
