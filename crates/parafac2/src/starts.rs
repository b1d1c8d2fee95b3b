//! Starts on a compression, until there is reason to trust the best.

use cpd::Error;
use cpd::internal::{
    FINAL_PENALTY_RATIO, MAX_MATCHING_DIFFERENCE, MIN_MATCHING_STARTS, MIN_MULTIMODAL_STARTS,
};
use rayon::prelude::*;
use tensor_core::Mat;
use tensor_core::linalg::{identity, normalize_columns, product};
use tensor_core::random::{Rng, fork, gaussian, uniform};

use crate::compression::Compression;
use crate::iterate::{Iterate, SCORES};
use crate::problem::Problem;
use crate::search::Search;
use crate::signs::{Signs, flip_scores};
use crate::solver::{Candidate, MAX_EXACT_ERROR, solve};

/// The limit on starts, where too few of them agree.
const MAX_STARTS: usize = 24;
/// The most starts that run at once.
const MAX_ROUND_SIZE: usize = 8;
/// The number of free signs up to which the components adapt to each choice of them, so that each
/// has its own minima, and every start is run.
const MAX_ADAPTING_SIGNS: usize = 12;
/// The number of free signs up to which a start with random ones can reach the best minimum.
const MAX_RANDOM_SIGNS: usize = 100;
/// The most that a squared error may exceed its lower bound, as a fraction, to need no other start.
const MAX_CONCLUSIVE_EXCESS: f64 = 1e-3;
/// What noise may add to that excess, over its expected value.
const NOISE_MARGIN: f64 = 1.2;
/// The penalty ratios under which a start begins, with the sweeps and the tolerance for each. A
/// strong penalty smooths away poor minima.
const PENALTY_RATIOS: [f64; 2] = [0.1, 0.01];
const CONTINUATION_SWEEPS: usize = 10;
const CONTINUATION_TOLERANCE: f64 = 1e-3;
/// The iterations and the tolerance of each later round of a start, and the limit on these rounds.
const START_ITERATIONS: usize = 100;
const START_TOLERANCE: f64 = 1e-4;
const MAX_START_ROUNDS: usize = 8;
/// A squared error that falls below this fraction calls for a round under a lower penalty.
const MIN_SETTLED_FRACTION: f64 = 0.8;

/// The end of a start.
pub(crate) struct Start {
    pub candidate: Candidate,
    /// See [`Search::compute_cost`].
    pub cost: f64,
}

impl Start {
    pub fn is_same_minimum(&self, other: &Self) -> bool {
        (self.cost - other.cost).abs() <= MAX_MATCHING_DIFFERENCE * other.cost + MAX_EXACT_ERROR
    }

    pub fn count_matches(&self, starts: &[Self]) -> usize {
        starts.iter().filter(|start| start.is_same_minimum(self)).count()
    }
}

pub(crate) struct Starts<'a> {
    pub search: &'a Search<'a>,
    pub compression: &'a Compression,
    /// The problem on that compression.
    pub core: &'a Problem<'a>,
}

impl Starts<'_> {
    /// Runs `start_count` starts, or as many as are needed. Returns them with the best first.
    pub fn run(&self, start_count: Option<usize>, rng: &mut Rng) -> Result<Vec<Start>, Error> {
        let mut starts = Vec::new();
        loop {
            let needed_count = start_count.unwrap_or_else(|| self.count_needed_starts(&starts));
            if starts.len() >= needed_count
                || !starts.is_empty() && self.search.driver.is_cancelled()
            {
                return Ok(starts);
            }
            let indices = (starts.len()..needed_count).take(MAX_ROUND_SIZE);
            let generators = Vec::from_iter(indices.map(|index| (index, fork(rng))));
            let round =
                generators.into_par_iter().map(|(index, mut rng)| self.run_start(index, &mut rng));
            starts.extend(round.collect::<Result<Vec<_>, _>>()?);
            starts.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        }
    }

    fn count_needed_starts(&self, starts: &[Start]) -> usize {
        let Some(best) = starts.first().filter(|best| !self.is_conclusive(&best.candidate)) else {
            return 1;
        };
        match best.count_matches(starts) {
            _ if (1..=MAX_ADAPTING_SIGNS).contains(&self.count_free_signs()) => MAX_STARTS,
            // Starts with random signs seldom agree with the others, so they come on top.
            count if count == starts.len() => {
                MIN_MATCHING_STARTS + 2 * usize::from(self.has_random_signs(1))
            }
            MIN_MATCHING_STARTS.. => MIN_MULTIMODAL_STARTS,
            _ => (starts.len() + 2).clamp(MIN_MULTIMODAL_STARTS, MAX_STARTS),
        }
    }

    /// Whether the error is as near to that of free profiles as noise allows, so that no other start
    /// can do noticeably better.
    pub fn is_conclusive(&self, candidate: &Candidate) -> bool {
        let Search { slices, rank, .. } = *self.search;
        let noise_excess =
            slices.count_constraints(rank) as f64 / slices.count_degrees_of_freedom(rank);
        let max_excess =
            (NOISE_MARGIN * noise_excess + MAX_MATCHING_DIFFERENCE).min(MAX_CONCLUSIVE_EXCESS);
        candidate.squared_error()
            <= (1.0 + max_excess) * self.compression.compute_error_bound(rank) + MAX_EXACT_ERROR
    }

    /// The signs of scores that change the model by themselves.
    fn count_free_signs(&self) -> usize {
        let is_free = !self.core.is_nonnegative[SCORES];
        usize::from(is_free) * (self.core.slices.len() - 1) * (self.search.rank - 1)
    }

    fn has_random_signs(&self, index: usize) -> bool {
        index % 2 == 1 && (1..=MAX_RANDOM_SIGNS).contains(&self.count_free_signs())
    }

    /// The loadings of the start with this `index` lie in the leading subspace of the columns.
    pub fn initialize(&self, index: usize, rng: &mut Rng) -> Iterate {
        let (rank, slice_count) = (self.search.rank, self.core.slices.len());
        let leading = Mat::identity(self.core.column_count(), rank);
        let loadings = match (self.core.basis, index) {
            (Some(basis), _) => uniform(basis.nrows(), rank, rng),
            (None, 0) => leading,
            (None, _) => product(leading, gaussian::<f64>(rank, rank, rng)),
        };
        let mut factors = match self.has_random_signs(index) {
            true => vec![gaussian(slice_count, rank, rng), uniform(rank, rank, rng), loadings],
            false => vec![Mat::ones(slice_count, rank), identity(rank), loadings],
        };
        factors.iter_mut().for_each(|factor| _ = normalize_columns(factor));
        Iterate { factors, profiles: Vec::new() }
    }

    /// Unless its signs are random, a start begins with non-negative scores, which keeps it from the
    /// many minima in which a few of them have the wrong sign.
    fn run_start(&self, index: usize, rng: &mut Rng) -> Result<Start, Error> {
        let (core, driver) = (self.core, self.search.driver);
        let continue_run = |run: Candidate, problem: &Problem, penalty_ratio: f64, driver| {
            let weight_penalty = self.search.select_weight_penalty(penalty_ratio, &run);
            solve(&Problem { weight_penalty, ..*problem }, run.iterate, driver)
        };
        let mut initial = *core;
        initial.is_nonnegative[SCORES] = !self.has_random_signs(index);
        let mut run = solve(&initial, self.initialize(index, rng), &driver.preliminary(2))?;
        let rough =
            driver.preliminary(CONTINUATION_SWEEPS).with_min_tolerance(CONTINUATION_TOLERANCE);
        for penalty_ratio in PENALTY_RATIOS {
            run = continue_run(run, &initial, penalty_ratio, &rough)?;
        }

        let accurate = driver.preliminary(START_ITERATIONS).with_min_tolerance(START_TOLERANCE);
        for round in 1..=MAX_START_ROUNDS {
            let previous_error = run.squared_error();
            run = continue_run(run, core, FINAL_PENALTY_RATIO, &accurate)?;
            if run.squared_error() < MIN_SETTLED_FRACTION * previous_error {
                continue;
            }
            let sign_cost = self.search.compute_sign_cost(&run);
            let signs = Signs::new(&run.iterate.factors[SCORES])?;
            if round == MAX_START_ROUNDS
                || !flip_scores(core, &mut run.iterate, (&signs, sign_cost), driver)?
            {
                break;
            }
        }
        Ok(Start { cost: self.search.compute_cost(&run)?, candidate: run })
    }
}
