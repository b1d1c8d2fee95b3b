//! The search for the best minimum: starts on a compression, then the best of them on the slices.

use cpd::internal::{Driver, FINAL_PENALTY_RATIO, MAX_WEIGHT_RATIO, raise_weight_penalty};
use cpd::{Error, Stop};
use rayon::prelude::*;
use tensor_core::linalg::product;
use tensor_core::random::Rng;

use crate::compression::Compression;
use crate::iterate::{Iterate, LOADINGS, SCORES};
use crate::problem::Problem;
use crate::signs::{Signs, orient_profiles};
use crate::slices::Slices;
use crate::solver::{Candidate, MAX_EXACT_ERROR, solve, solve_with_free_profiles};
use crate::starts::{Start, Starts};

/// The cost of a score whose sign deviates from the other slices', in noise variances.
const SIGN_COST: f64 = 10.0;
/// The iterations, on a compression and then on the slices, that give the missing entries the values
/// with which the starts see them.
const IMPUTATION_ITERATIONS: usize = 20;
/// A compression has no missing entries and no constraint on the profiles. With either, this many of
/// its minima are taken to the slices, if their cost is within this factor of the lowest.
pub(crate) const MAX_FINALISTS: usize = 3;
const MAX_FINALIST_COST_RATIO: f64 = 1.05;

pub(crate) struct SearchResult {
    pub best: Candidate,
    pub start_count: usize,
    pub matching_count: usize,
    /// Whether a lower bound, or the agreement of starts, shows it to be the best.
    pub is_confirmed: bool,
    /// See [`Compression::eigenvalues`]. There are none without a search.
    pub eigenvalues: Vec<f64>,
}

impl From<Candidate> for SearchResult {
    /// The result of one run that needs no confirmation.
    fn from(best: Candidate) -> Self {
        Self {
            best,
            start_count: 1,
            matching_count: 1,
            is_confirmed: true,
            eigenvalues: Vec::new(),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub slices: &'a Slices<'a>,
    /// The problem on those slices.
    pub problem: &'a Problem<'a>,
    pub rank: usize,
    pub driver: &'a Driver,
}

impl Search<'_> {
    pub fn run(&self, start_count: Option<usize>, rng: &mut Rng) -> Result<SearchResult, Error> {
        let Self { problem, rank, driver, .. } = *self;
        let imputation =
            problem.has_missing_entries().then(|| self.fit_imputation(rng)).transpose()?;
        let compression = &Compression::new(problem, rank, imputation.as_ref(), driver, rng)?;
        let cores = compression.list_slices();
        let core = &compression.create_problem(problem, &cores);
        let runner = Starts { search: self, compression, core };
        let starts = runner.run(start_count, rng)?;

        let mut finalists = Vec::from_iter(&starts);
        finalists.dedup_by(|start, better| start.is_same_minimum(better));
        finalists.retain(|start| start.cost <= MAX_FINALIST_COST_RATIO * starts[0].cost);
        finalists.truncate(if problem.needs_profiles() { MAX_FINALISTS } else { 1 });
        let finish = |start: &&Start| {
            let mut run = start.candidate.clone();
            if !problem.needs_profiles() {
                run = solve(core, run.iterate, driver)?.prepend_history(&run.summary);
            }
            let expanded = self.expand(run.iterate, compression, imputation.as_ref())?;
            let candidate = solve(problem, expanded, driver)?.prepend_history(&run.summary);
            Ok((
                Start { cost: self.compute_cost(&candidate)?, candidate },
                start.count_matches(&starts),
            ))
        };
        let mut finished = finalists.par_iter().map(finish).collect::<Result<Vec<_>, Error>>()?;
        finished.sort_by(|a, b| a.0.cost.total_cmp(&b.0.cost));
        finished.dedup_by(|(start, count), (better, total)| {
            start.is_same_minimum(better).then(|| *total += *count).is_some()
        });
        let (Start { candidate: best, .. }, matching_count) = finished.swap_remove(0);
        Ok(SearchResult {
            is_confirmed: matching_count >= starts.len().min(2) || runner.is_conclusive(&best),
            best,
            start_count: starts.len(),
            matching_count: matching_count.min(starts.len()),
            eigenvalues: compression.eigenvalues.clone(),
        })
    }

    /// A rough model, whose values are good enough for the missing entries.
    fn fit_imputation(&self, rng: &mut Rng) -> Result<Iterate, Error> {
        let compression = &Compression::new(self.problem, self.rank, None, self.driver, rng)?;
        let (cores, driver) =
            (compression.list_slices(), self.driver.preliminary(IMPUTATION_ITERATIONS));
        let core = &compression.create_problem(self.problem, &cores);
        let start = Starts { search: self, compression, core }.initialize(0, rng);
        let start = self.expand(solve(core, start, &driver)?.iterate, compression, None)?;
        Ok(solve_with_free_profiles(self.problem, start, &driver)?.iterate)
    }

    /// Takes a model of `compression` to the slices, whose missing entries `imputation` gives.
    fn expand(
        &self,
        mut iterate: Iterate,
        compression: &Compression,
        imputation: Option<&Iterate>,
    ) -> Result<Iterate, Error> {
        let problem = self.problem;
        if !problem.is_nonnegative[LOADINGS] {
            iterate.factors[LOADINGS] = product(&compression.basis, &iterate.factors[LOADINGS]);
        }
        if problem.needs_profiles() {
            iterate.profiles = problem.compute_profiles(&iterate.factors, imputation)?;
        }
        orient_profiles(problem, &mut iterate)?;
        Ok(iterate)
    }

    /// `penalty_ratio · (relative error)²`, which vanishes for an exact fit, or the problem's own
    /// weight penalty if that is higher.
    pub fn select_weight_penalty(&self, penalty_ratio: f64, run: &Candidate) -> f64 {
        self.problem.weight_penalty.max(penalty_ratio * run.squared_error().min(1.0))
    }

    /// What a score adds to the cost if its sign deviates from the other slices'.
    pub fn compute_sign_cost(&self, run: &Candidate) -> f64 {
        SIGN_COST * run.squared_error().max(MAX_EXACT_ERROR)
            / self.slices.count_degrees_of_freedom(self.rank)
    }

    /// What runs compete by: the squared error, with a slight weight penalty and the cost of signs.
    pub fn compute_cost(&self, run: &Candidate) -> Result<f64, Error> {
        let deviation_count = Signs::count_all_deviations(&run.iterate.factors[SCORES])?;
        Ok(run.squared_error()
            + self.select_weight_penalty(FINAL_PENALTY_RATIO, run)
                * run.iterate.compute_weight_ratio()
            + self.compute_sign_cost(run) * deviation_count as f64)
    }

    /// Returns `fit` if its weights are moderate, or if it is a minimum whose weights withstand a
    /// slight penalty. Otherwise returns a fit whose weight ratio is under [`MAX_WEIGHT_RATIO`].
    pub fn bound_weights(&self, fit: Candidate) -> Result<Candidate, Error> {
        let measure_divergence =
            |fit: &Candidate| fit.iterate.compute_weight_ratio() / MAX_WEIGHT_RATIO;
        if measure_divergence(&fit) < 1.0
            || fit.squared_error() <= MAX_EXACT_ERROR
            || self.driver.is_cancelled()
        {
            return Ok(fit);
        }
        let refine = |fit: Candidate, weight_penalty| {
            let problem = Problem { weight_penalty, ..*self.problem };
            Ok(solve(&problem, fit.iterate, self.driver)?.prepend_history(&fit.summary))
        };
        let weight_penalty = self.select_weight_penalty(FINAL_PENALTY_RATIO, &fit);
        let probe = refine(fit.clone(), weight_penalty)?;
        if fit.summary.stop == Stop::Converged
            && measure_divergence(&probe) > 0.5 * measure_divergence(&fit)
        {
            return Ok(fit);
        }
        raise_weight_penalty(probe, weight_penalty, self.driver, refine, measure_divergence)
    }
}
