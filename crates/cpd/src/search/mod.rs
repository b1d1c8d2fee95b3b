//! The search for the best minimum: starts, then repairs, until there is reason to trust the best.
//!
//! A fit is confirmed when its residual is only noise, or when several starts agree on it. Data of
//! high rank that is no CP model has neither, and gets one continuation in the weight penalty.

pub(crate) mod bounding;
mod entanglement;
mod high_rank;
mod initialization;
mod local;
mod noise;
mod prune;
mod reshape;
mod residual;
pub(crate) mod status;
mod surrogate;

use std::ops::{ControlFlow, Range};

use entanglement::find_entangled_components;
use initialization::Starts;
pub(crate) use initialization::draw_random_factors;
pub(crate) use prune::without_surplus;
use rayon::prelude::*;
use status::Incumbent;
pub(crate) use status::{Confidence, SearchResult};
use tensor_core::random::{Rng, fork};
use tensor_core::{Mat, Tucker, Wide};

use crate::control::{DEFAULT_TOLERANCE, Stop};
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, cancelling_pair, expand_factors};
use crate::planner::{InitializerKind, SearchPlan, plan_search};
use crate::problem::Problem;
use crate::solver::{Candidate, Distance};

/// A large fit that needs more steps is so ill-conditioned that a lost component can hide in the noise.
const MAX_EASY_STEPS: usize = 15;

pub(crate) struct Search<'a, W: Wide> {
    /// What the solvers run on: `original`, or a compression of it.
    problem: &'a Problem<'a, W>,
    original: &'a Problem<'a, W>,
    /// The bases that take factors of `problem` to those of `original`, if they differ.
    bases: Option<&'a [Mat<W>]>,
    rank: usize,
    driver: &'a Driver,
    plan: SearchPlan,
}

/// Searches on the compression `tucker`, if there is one, and finishes on `problem` itself.
pub(crate) fn run_search<W: Wide>(
    problem: &Problem<W>,
    tucker: Option<&Tucker<W>>,
    rank: usize,
    plan: &SearchPlan,
    driver: &Driver,
    rng: &mut Rng,
) -> Result<SearchResult<W>, Error> {
    let core = tucker.map_or(*problem, |tucker| problem.on_core(tucker));
    let bases = tucker.filter(|_| core.data.bases.is_none()).map(Tucker::bases);
    let compressed =
        Search { problem: &core, original: problem, bases, rank, driver, plan: plan.clone() };
    let mut result = compressed.run_starts(rng)?;
    let mut final_driver = driver.clone();
    if tucker.is_some() && problem.objective.is_general() && !compressed.is_penalized(&result.best)
    {
        // Sweeps alone can need many iterations, and those on the core cost far less.
        result.best = compressed.refine(result.best, Distance::Close)?;
        if result.best.summary.stop != Stop::Converged {
            final_driver = driver.with_soft_limit(MAX_EASY_STEPS);
        }
    }
    let (search, mut best) = (Search::new(problem, rank, &final_driver), result.best);
    best.factors = compressed.expand(&best.factors);

    if compressed.is_penalized(&best) {
        let best = search.finish_penalized(best, tucker.is_some())?;
        return Ok(SearchResult { best, ..result });
    }
    let is_final = best.summary.stop == Stop::Converged
        && search.plan.tolerance == 0.0
        && driver.settings().tolerance >= DEFAULT_TOLERANCE;
    if tucker.is_some() || !is_final {
        best = search.refine(best, Distance::Close)?;
    }
    if tucker.is_some() {
        let squared_error = best.squared_error();
        best = search.repair_expanded(best, rng)?;
        if best.squared_error() != squared_error {
            best = search.refine(best, Distance::Close)?;
        }
    }
    result.best = search.pad(best, rng)?;
    Ok(result)
}

impl<'a, W: Wide> Search<'a, W> {
    pub fn new(problem: &'a Problem<'a, W>, rank: usize, driver: &'a Driver) -> Self {
        let plan = plan_search(&problem.statistics(), rank);
        Self { problem, original: problem, bases: None, rank, driver, plan }
    }

    /// Whether `candidate` was fitted under a higher weight penalty than the caller's.
    fn is_penalized(&self, candidate: &Candidate<W>) -> bool {
        candidate.weight_penalty > self.original.objective.weight_penalty
    }

    /// Takes factors of `problem` to the coordinates of `original`.
    fn expand(&self, factors: &[Mat<W>]) -> Factors<W> {
        self.bases.map_or_else(|| factors.to_vec(), |bases| expand_factors(bases, factors))
    }

    fn run_starts(&self, rng: &mut Rng) -> Result<SearchResult<W>, Error> {
        let SearchPlan { min_starts, max_starts, .. } = self.plan;
        let mut starts = Starts::new(self)?;
        let (mut runs, mut previous, mut remaining_start_count) = (Vec::new(), None, 0);
        let mut tries_continuation = self.plan.initializers[0] == InitializerKind::Continuation;
        // The position in the plan's initializers, of which a continuation after the first start is none.
        let mut next_index = usize::from(tries_continuation);
        loop {
            let candidates = if tries_continuation {
                match self.try_continuation(&runs, rng)? {
                    ControlFlow::Break(result) => return Ok(result),
                    ControlFlow::Continue(factors) => {
                        let run = self.converge(factors, Distance::Near)?;
                        // The penalty rewards dividing strong components among spare ones, which
                        // the residual does not show. Another initializer then does better.
                        if previous.is_some() && find_entangled_components(&run.factors).is_some() {
                            Vec::new()
                        } else {
                            vec![self.assess_run(run, previous.as_ref(), rng)?]
                        }
                    }
                }
            } else {
                let count = self.count_parallel_starts(&starts, runs.len(), remaining_start_count);
                let indices = next_index..next_index + count.min(max_starts - runs.len());
                next_index = indices.end;
                self.run_round(&starts, &runs, previous.as_ref(), indices, rng)?
            };
            runs.extend(candidates.iter().map(|candidate| candidate.best.clone()));
            let all = previous.into_iter().chain(candidates);
            let mut incumbent = all.reduce(|a, b| a.select_better(b, self)).expect("a start");
            let is_first_of_high_rank = runs.len() == 1 && self.plan.is_high_rank;
            tries_continuation = is_first_of_high_rank
                && !tries_continuation
                && !incumbent.is_clean
                && self.may_be_diffuse(&incumbent.best, rng)?;
            if !tries_continuation && self.needs_repair(&incumbent, &runs, rng)? {
                let (best, is_clean) = self.repair(incumbent.best.clone(), rng)?;
                incumbent = incumbent
                    .replace_by_repair(self.reduce_rank(best, is_clean, rng)?, self.problem);
            }

            let status = self.evaluate_search_status(&incumbent, &runs, &starts);
            let is_done =
                runs.len() >= max_starts || status.is_finished && runs.len() >= min_starts;
            if is_done && !tries_continuation || self.driver.is_cancelled() {
                let confidence = match status.is_confirmed || max_starts == 1 {
                    true => Confidence::Confirmed,
                    false => Confidence::Unconfirmed,
                };
                let (start_count, matching_count) =
                    (runs.len().min(max_starts), status.matching_count.min(max_starts));
                return Ok(SearchResult {
                    best: incumbent.best,
                    start_count,
                    matching_count,
                    confidence,
                });
            }
            starts.update(self, &incumbent.best, status.is_unanimous, rng)?;
            (previous, remaining_start_count) = (Some(incumbent), status.remaining_start_count);
        }
    }

    /// How many starts to run at once, after `done_count` and with `remaining_count` more to come.
    fn count_parallel_starts(
        &self,
        starts: &Starts<W>,
        done_count: usize,
        remaining_count: usize,
    ) -> usize {
        let statistics = self.problem.statistics();
        // Beside the compression of a much larger tensor, a second start costs nothing.
        let is_second_free =
            statistics.observed_count() > 100 * statistics.count_pass_operations(self.rank);
        if self.plan.is_large || done_count == 0 && (self.plan.is_high_rank || !is_second_free) {
            1
        } else if starts.uses_surrogate() {
            // The first disagreement ends its use.
            2
        } else {
            remaining_count.max(2)
        }
    }

    /// Takes the starts with these `indices` to their minima.
    fn run_round(
        &self,
        starts: &Starts<W>,
        runs: &[Candidate<W>],
        incumbent: Option<&Incumbent<W>>,
        indices: Range<usize>,
        rng: &mut Rng,
    ) -> Result<Vec<Incumbent<W>>, Error> {
        let generators: Vec<_> = indices.map(|index| (index, fork(rng))).collect();
        let run = |(index, mut rng)| {
            let run = starts.run(self, index, runs, &mut rng)?;
            // The residual of an unfinished first start says little, and trimming that model is slow.
            let is_provisional = index == 0 && self.plan.is_high_rank;
            if is_provisional && run.summary.stop == Stop::MaxIterations {
                return Ok(Incumbent::new(run, false));
            }
            self.assess_run(run, incumbent, &mut rng)
        };
        generators.into_par_iter().map(run).collect()
    }

    /// Tests the residual of a run, and prepares its model to compete with the `incumbent`.
    fn assess_run(
        &self,
        run: Candidate<W>,
        incumbent: Option<&Incumbent<W>>,
        rng: &mut Rng,
    ) -> Result<Incumbent<W>, Error> {
        let run = self.escape_swamp(run)?;
        let is_clean = !incumbent.is_some_and(|incumbent| incumbent.rules_out_clean(&run))
            && self.is_clean(&run, rng)?;
        self.reduce_rank(run, is_clean, rng)
    }

    /// A model as it competes: if its residual is clean, with only the components that it needs.
    fn reduce_rank(
        &self,
        mut best: Candidate<W>,
        is_clean: bool,
        rng: &mut Rng,
    ) -> Result<Incumbent<W>, Error> {
        if is_clean {
            best = self.divide(self.trim(best, rng)?, rng)?;
        }
        Ok(Incumbent::new(best, is_clean))
    }

    /// Repairs a model that was found on a core: with what the compression left out, or where two
    /// components have begun to cancel in order to fit noise.
    fn repair_expanded(&self, best: Candidate<W>, rng: &mut Rng) -> Result<Candidate<W>, Error> {
        if best.rank() < self.rank {
            Ok(self.repair(best, rng)?.0)
        } else if cancelling_pair(&best.factors).is_some() && self.is_clean(&best, rng)? {
            self.divide(self.trim(best, rng)?, rng)
        } else {
            Ok(best)
        }
    }
}
