//! Comparing the minima that starts have reached, and deciding whether to trust the best.

use tensor_core::Wide;
use tensor_core::random::Rng;

use super::entanglement::find_entangled_components;
use super::initialization::Starts;
use super::noise::NOISE_MARGIN;
use super::prune::has_weak_component;
use super::{MAX_EASY_STEPS, Search};
use crate::control::Stop;
use crate::error::Error;
use crate::model::factors::{cancelling_pair, compute_min_congruence};
use crate::problem::Problem;
use crate::solver::Candidate;

/// Two objectives that differ by this fraction belong to the same minimum.
pub const MAX_MATCHING_DIFFERENCE: f64 = 2e-4;
/// The congruence above which two runs have found the same component.
const MIN_MATCHING_CONGRUENCE: f64 = 0.9;
/// The starts that must agree where the residual is more than noise.
pub const MIN_MATCHING_STARTS: usize = 3;
/// The starts to run once there is a sign of several minima, as few may reach the best.
pub const MIN_MULTIMODAL_STARTS: usize = 9;
/// A component that gains this many times what noise does is determined to about 20 dB.
const MIN_DETERMINED_GAIN: f64 = 10.0;
/// With missing entries, the test of the residual can overlook a component where the noise gain is
/// more than this fraction of the squared error.
const MAX_RELIABLE_NOISE_GAIN: f64 = 0.02;

pub(crate) struct SearchResult<W> {
    /// It has fewer components than were requested if the rest would only fit noise.
    pub best: Candidate<W>,
    pub start_count: usize,
    pub matching_count: usize,
    pub confidence: Confidence,
}

/// What is known of a result's minimum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Confidence {
    /// Its residual, or the agreement of starts, shows it to be the best.
    Confirmed,
    Unconfirmed,
    /// The data is of a kind that has many minima of about equal error.
    ManyMinima,
}

impl<W> From<Candidate<W>> for SearchResult<W> {
    /// The result of one run that needs no confirmation.
    fn from(best: Candidate<W>) -> Self {
        Self { best, start_count: 1, matching_count: 1, confidence: Confidence::Confirmed }
    }
}

impl<W: Wide> SearchResult<W> {
    /// The best of some finished runs.
    pub fn select_best(problem: &Problem<W>, runs: Vec<Candidate<W>>) -> Option<Self> {
        let best = runs.iter().min_by(|a, b| a.objective().total_cmp(&b.objective()))?.clone();
        let matching_count = count_matches(problem, &runs, &best).max(1);
        Some(Self { start_count: runs.len(), matching_count, ..best.into() })
    }
}

/// The best model so far.
pub(super) struct Incumbent<W> {
    pub best: Candidate<W>,
    /// Whether its residual is only noise.
    pub is_clean: bool,
    repair: RepairState,
}

#[derive(Clone, Copy, PartialEq)]
enum RepairState {
    Untried,
    Failed,
    /// It led here from another minimum, so the start that ended there counts for this one.
    Succeeded,
}

impl<W: Wide> Incumbent<W> {
    pub fn new(best: Candidate<W>, is_clean: bool) -> Self {
        Self { best, is_clean, repair: RepairState::Untried }
    }

    /// Whether `run` cannot have a clean residual, as it fits no better than this model, which has none.
    pub fn rules_out_clean(&self, run: &Candidate<W>) -> bool {
        !self.is_clean
            && run.rank() >= self.best.rank()
            && run.objective() >= (1.0 - MAX_MATCHING_DIFFERENCE) * self.best.objective()
    }

    /// The one with the lower objective, after a penalty of the noise gain for each component.
    pub fn select_better(self, other: Self, search: &Search<W>) -> Self {
        let problem = search.problem;
        let rank_penalty =
            (NOISE_MARGIN * problem.estimate_noise_gain(1.0, search.rank).min(1.0)).ln_1p();
        let score = |model: &Candidate<W>| match problem.data.is_exact(model.squared_error()) {
            true => (false, model.rank() as f64),
            false => (true, model.objective().ln() + model.rank() as f64 * rank_penalty),
        };
        if score(&other.best) >= score(&self.best) {
            self
        } else if is_same_minimum(problem, &other.best, &self.best) {
            Self { repair: self.repair, ..other }
        } else {
            other
        }
    }

    pub fn replace_by_repair(self, repaired: Self, problem: &Problem<W>) -> Self {
        let is_unchanged = is_same_minimum(problem, &self.best, &repaired.best);
        Self {
            repair: if is_unchanged { RepairState::Failed } else { RepairState::Succeeded },
            ..repaired
        }
    }
}

/// What the starts so far say of the incumbent.
pub(super) struct SearchStatus {
    pub matching_count: usize,
    /// Whether every start reached it without a repair.
    pub is_unanimous: bool,
    pub is_confirmed: bool,
    /// Whether further starts would add nothing.
    pub is_finished: bool,
    /// The further starts that are needed whatever they find.
    pub remaining_start_count: usize,
}

impl<W: Wide> Search<'_, W> {
    pub(super) fn needs_repair(
        &self,
        incumbent: &Incumbent<W>,
        runs: &[Candidate<W>],
        rng: &mut Rng,
    ) -> Result<bool, Error> {
        let (best, is_first) = (&incumbent.best, runs.len() == 1 && self.plan.max_starts > 1);
        // After an unfinished first start, another initializer does better.
        let prefers_next_start = is_first && best.summary.stop == Stop::MaxIterations;
        if incumbent.is_clean || incumbent.repair != RepairState::Untried || prefers_next_start {
            return Ok(false);
        }
        let match_count = count_matches(self.problem, runs, best);
        let is_unmatched = match_count < 2 && (!is_first || self.plan.is_large);
        // Starts that agree on a sound model leave nothing to repair, unless they all lack a component.
        Ok(is_unmatched
            || best.rank() < self.rank
            || self.has_surplus(best)
            || match_count >= MIN_MATCHING_STARTS && self.lacks_component(best, rng)?)
    }

    pub(super) fn evaluate_search_status(
        &self,
        incumbent: &Incumbent<W>,
        runs: &[Candidate<W>],
        starts: &Starts<W>,
    ) -> SearchStatus {
        let (problem, Incumbent { best, is_clean, repair }) = (self.problem, incumbent);
        let direct_count = count_matches(problem, runs, best);
        let matching_count =
            (direct_count + usize::from(*repair == RepairState::Succeeded)).clamp(1, runs.len());
        let is_unanimous = direct_count.max(1) == runs.len();
        let is_diverging =
            !problem.data.is_exact(best.squared_error()) && self.measure_divergence(best) >= 1.0;
        let is_degenerate = is_diverging || cancelling_pair(&best.factors).is_some();
        let is_confirmed = match is_clean {
            true => !runs.iter().any(|run| is_rival(problem, run, best)),
            false => matching_count >= 2 && !self.has_surplus(best),
        };
        let is_multimodal = match is_clean {
            true => is_diverging && problem.objective.is_masked(),
            false => {
                runs.len() >= MIN_MATCHING_STARTS
                    && (is_degenerate
                        || !is_unanimous
                        || *repair == RepairState::Failed
                        || starts.uses_surrogate())
            }
        };
        let remaining_start_count =
            if is_multimodal { MIN_MULTIMODAL_STARTS.saturating_sub(runs.len()) } else { 0 };
        let is_finished = remaining_start_count == 0
            && match (is_clean, is_confirmed) {
                (true, true) => {
                    matching_count >= 2 || !is_degenerate && self.is_conclusive(best, starts.rank)
                }
                (true, false) => matching_count > MIN_MATCHING_STARTS,
                (false, _) => is_confirmed && matching_count >= MIN_MATCHING_STARTS,
            };
        SearchStatus {
            matching_count,
            is_unanimous,
            is_confirmed,
            is_finished,
            remaining_start_count,
        }
    }

    /// Whether a model with a clean residual needs no second start.
    fn is_conclusive(&self, best: &Candidate<W>, initial_rank: usize) -> bool {
        let problem = self.problem;
        if best.summary.stop != Stop::Converged || problem.data.is_exact(best.squared_error()) {
            return best.summary.stop == Stop::Converged;
        }
        if self.plan.is_large {
            return best.summary.history.len() <= MAX_EASY_STEPS;
        }
        let is_test_reliable = !problem.objective.is_masked()
            || problem.estimate_noise_gain(1.0, best.rank()) <= MAX_RELIABLE_NOISE_GAIN;
        // Where the number of components was not known, a surplus one may be entangled with others.
        is_test_reliable
            && (problem.statistics().is_plain()
                || find_entangled_components(&best.factors).is_none())
            && [initial_rank, self.rank].contains(&best.rank())
            && !has_weak_component(
                problem,
                &best.factors,
                best.squared_error(),
                MIN_DETERMINED_GAIN,
            )
    }
}

/// Whether two runs ended at one minimum: their objectives are all but equal, or every component of
/// the best has its match in a run whose objective is near.
pub(super) fn is_same_minimum<W: Wide>(
    problem: &Problem<W>,
    run: &Candidate<W>,
    best: &Candidate<W>,
) -> bool {
    let is_within =
        |fraction: f64| (run.objective() - best.objective()).abs() <= fraction * best.objective();
    let is_near = is_within(5e-3)
        || run.rank() != best.rank()
            && is_within(3.0 * problem.estimate_noise_gain(1.0, best.rank()));
    is_within(MAX_MATCHING_DIFFERENCE)
        || problem.data.is_exact(run.squared_error()) && problem.data.is_exact(best.squared_error())
        || is_near && compute_min_congruence(&best.factors, &run.factors) > MIN_MATCHING_CONGRUENCE
}

/// Whether a run fits as well as the best, but for noise, with other components.
fn is_rival<W: Wide>(problem: &Problem<W>, run: &Candidate<W>, best: &Candidate<W>) -> bool {
    run.rank() == best.rank()
        && !problem.data.is_exact(best.squared_error())
        && run.objective()
            <= best.objective() + problem.estimate_noise_gain(best.squared_error(), best.rank())
        && compute_min_congruence(&best.factors, &run.factors) < MIN_MATCHING_CONGRUENCE
}

fn count_matches<W: Wide>(
    problem: &Problem<W>,
    runs: &[Candidate<W>],
    best: &Candidate<W>,
) -> usize {
    runs.iter().filter(|run| is_same_minimum(problem, run, best)).count()
}
