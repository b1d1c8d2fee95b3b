//! Taking factors to the nearest minimum, with the solvers that the plan names.

use tensor_core::Wide;

use super::Search;
use crate::control::Stop;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, cancelling_pair};
use crate::options::Method;
use crate::planner::{SolverKind, plan_exact_system, select_solver};
use crate::solver::{Candidate, Distance, solve};

/// The second-order steps that a start gets to reach its minimum.
pub(super) const MAX_START_STEPS: usize = 100;
/// The approximate steps that precede the exact sweeps of a last run with few missing entries.
const IMPUTED_STEPS: usize = 30;
/// The sweeps of a last run, after which the exact Gauss–Newton solver takes over.
const MAX_FINAL_SWEEPS: usize = 100;

impl<W: Wide> Search<'_, W> {
    /// A preliminary run of up to `max_steps`. Alternating sweeps cost least, and are enough for the
    /// usual low rank; Levenberg–Marquardt takes over where they are slow.
    pub(super) fn descend(
        &self,
        factors: Factors<W>,
        distance: Distance,
        max_steps: usize,
    ) -> Result<Candidate<W>, Error> {
        let run = |kind, factors, distance, limit| {
            let driver = self.driver.preliminary(limit).with_min_tolerance(self.plan.tolerance);
            solve(self.problem, kind, factors, distance, &driver)
        };
        let Some(second_order) = self.plan.second_order_solver else {
            return run(SolverKind::AcceleratedAls, factors, distance, 2 * max_steps);
        };
        let sweep_count = match distance {
            Distance::Far => self.plan.cold_sweeps,
            _ => self.plan.warm_sweeps,
        };
        if sweep_count == 0 {
            return run(second_order, factors, distance, max_steps);
        }
        let rough = run(SolverKind::AcceleratedAls, factors, distance, max_steps.min(sweep_count))?;
        if rough.summary.stop != Stop::MaxIterations || rough.summary.history.len() == max_steps {
            return Ok(rough);
        }
        Ok(run(second_order, rough.factors, Distance::Near, max_steps)?.after(&rough.summary))
    }

    pub(super) fn converge(
        &self,
        factors: Factors<W>,
        distance: Distance,
    ) -> Result<Candidate<W>, Error> {
        self.descend(factors, distance, MAX_START_STEPS)
    }

    /// A last run, to the caller's tolerance.
    pub(crate) fn refine(
        &self,
        mut model: Candidate<W>,
        distance: Distance,
    ) -> Result<Candidate<W>, Error> {
        let (problem, statistics) = (self.problem, self.problem.statistics());
        // Where no best fit exists, the error decreases for ever as the weights grow.
        let is_degenerate =
            cancelling_pair(&model.factors).is_some() || self.measure_divergence(&model) >= 1.0;
        let run = |kind, model: Candidate<W>, driver: &Driver| {
            Ok::<_, Error>(
                solve(problem, kind, model.factors, distance, driver)?.after(&model.summary),
            )
        };
        let run_to_end = |kind, model| {
            let limit = if kind == SolverKind::AcceleratedAls { 300 } else { 100 };
            let driver = if is_degenerate {
                self.driver.with_soft_limit(limit)
            } else {
                self.driver.clone()
            };
            let mut model = run(kind, model, &driver)?;
            let is_limit_ours = driver.settings() != self.driver.settings();
            if is_limit_ours && model.summary.stop == Stop::MaxIterations {
                model.summary.stop = Stop::Stalled;
            }
            Ok(model)
        };

        if statistics.is_masked() && self.plan.second_order_solver == Some(SolverKind::Lm) {
            // These steps are cheap, but only exact rows can tell that a sparse slice has converged.
            model = run(SolverKind::Lm, model, &self.driver.preliminary(IMPUTED_STEPS))?;
        }
        let kind = select_solver(&statistics, Method::Auto);
        if kind == SolverKind::Lm || plan_exact_system(&statistics, model.rank()).is_none() {
            return run_to_end(kind, model);
        }
        let driver = self.driver.with_soft_limit(MAX_FINAL_SWEEPS);
        model = run(kind, model, &driver)?;
        if model.summary.stop == Stop::MaxIterations && driver.settings() != self.driver.settings()
        {
            model = run_to_end(SolverKind::ExactLm, model)?;
        }
        Ok(model)
    }
}
