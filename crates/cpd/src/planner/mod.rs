//! Every choice that depends on the size and the kind of a problem, as pure functions.

mod plan;
mod statistics;
#[cfg(test)]
mod tests;

pub use plan::{FitPlan, InitializerKind, Route, SearchPlan, SolverKind};
pub use statistics::ProblemStatistics;

use crate::error::Error;
use crate::options::{DecomposeOptions, Method, WeightPenalty};

/// Columns that a compression keeps beyond the rank, so that measured data keeps its minima.
const COMPRESSION_MARGIN: usize = 5;
/// Below this size, with no mode longer than `MAX_TINY_LENGTH`, a compression costs more than it saves.
const MAX_TINY_SIZE: usize = 4096;
const MAX_TINY_LENGTH: usize = 32;
/// Up to this size, the SVD of a whole matrix is faster than that of its compression.
const MAX_DIRECT_SVD_SIZE: usize = 10_000;
/// The multiply-adds of a pass from which it occupies all threads.
const MIN_LARGE_PASS: usize = 4_000_000;
/// The multiply-adds of a pass, and the rank, from which single precision repays its conversions.
const MIN_SINGLE_PRECISION_PASS: usize = 10_000_000;
const MIN_SINGLE_PRECISION_RANK: usize = 8;
/// The rank up to which alternating sweeps precede Levenberg–Marquardt.
const MAX_LOW_RANK: usize = 10;
/// The rank up to which a hundred second-order steps cost about as much as a continuation.
const MAX_CHEAP_STEP_RANK: usize = 20;
/// The multiply-adds of a pass, times the number of starts that a search can afford.
const START_BUDGET: usize = 40_000_000;
/// The range of the limit on starts. Three are needed to confirm a minimum.
const MIN_START_LIMIT: usize = 3;
const MAX_START_LIMIT: usize = 16;
/// The most starts that a caller can request.
const MAX_REQUESTED_STARTS: usize = 10_000;
/// The sweeps after which a low-rank fit counts as slow, and changes to a second-order solver.
const LOW_RANK_SWEEPS: usize = 40;
/// The same where entries are missing and the exact Gauss–Newton matrix is small.
const EXACT_ROW_SWEEPS: usize = 20;
/// The sweeps of a continuation. The minima of a small problem differ more, so it gets more.
const LARGE_CONTINUATION_SWEEPS: usize = 300;
const SMALL_CONTINUATION_SWEEPS: usize = 450;
/// The sweeps that bring a random start close enough for an imputed copy to be useful.
const IMPUTATION_SWEEPS: usize = 3;
/// The observed fraction from which an imputed copy resembles the problem.
const MIN_IMPUTED_FRACTION: f64 = 0.75;
/// Exact rows cost `rank / 2` plain sweeps, while imputing slows down as more is missing. They break
/// even where the rank times the squared observed fraction has this value.
const MAX_EXACT_ROW_COST: f64 = 12.0;
/// The entries of the exact Gauss–Newton matrix up to which it beats an imputed copy, and up to which
/// it is worth forming for a tensor of any size.
const MAX_CHEAP_COUPLING_SIZE: usize = 1 << 17;
const MAX_EXACT_SIZE: usize = 1 << 19;
/// The vectors of all unknowns that an exact step holds at once.
const EXACT_VECTOR_COUNT: usize = 12;
/// The entries that a solver may store beyond the size of the tensor.
const MAX_WORKSPACE_SIZE: usize = 1 << 22;

/// Chooses the route of a fit, or rejects options that do not suit the problem or each other.
///
/// ```
/// use cpd::{DecomposeOptions, ProblemStatistics, Route, plan_fit};
///
/// let options = DecomposeOptions::<f64>::default();
/// let plan = plan_fit(&ProblemStatistics::new(&[100, 200, 6]), 4, &options)?;
/// assert_eq!((plan.route, plan.core_shape), (Route::Search, Some(vec![9, 9, 6])));
/// # Ok::<(), cpd::Error>(())
/// ```
pub fn plan_fit<W>(
    statistics: &ProblemStatistics,
    rank: usize,
    options: &DecomposeOptions<W>,
) -> Result<FitPlan, Error> {
    validate_options(statistics, options)?;
    let method = options.settings.method;
    let is_matrix = statistics.working_shape.len() == 2;
    let (route, reason) = if !statistics.is_resident {
        (Route::Streamed, "the tensor is not in memory")
    } else if statistics.is_zero {
        (Route::Zero, "every observed entry is zero")
    } else if method != Method::Auto {
        (Route::Direct, "a named method runs alone")
    } else if options.init.is_some() {
        (Route::Direct, "an initial model was given")
    } else if is_matrix && statistics.is_plain() {
        (Route::Svd, "the best fit of a complete, unconstrained matrix is known")
    } else {
        (Route::Search, "the objective can have several minima")
    };
    let solver = select_solver(statistics, method);
    let exact_system_size =
        if statistics.is_plain() { 0 } else { plan_exact_system(statistics, rank).unwrap_or(0) };
    let mut plan =
        FitPlan { route, reason, rank, core_shape: None, solver, exact_system_size, search: None };
    if route == Route::Svd && statistics.working_size() > MAX_DIRECT_SVD_SIZE {
        plan.core_shape = plan_compression(statistics, rank);
    }
    if route == Route::Search {
        // The fibres of the longest mode are an exact model, so no more components are of use, unless
        // constraints rule that model out.
        let lengths = statistics.factor_lengths();
        let fibre_count = lengths.iter().product::<usize>() / lengths.iter().max().expect("a mode");
        plan.rank = if statistics.is_general { rank } else { rank.min(fibre_count) };
        plan.core_shape = plan_compression(statistics, plan.rank);
        let compressed = plan.core_shape.as_ref().map(|working_shape| ProblemStatistics {
            working_shape,
            has_bases: statistics.is_constrained,
            ..*statistics
        });
        let mut search = plan_search(&compressed.unwrap_or(*statistics), plan.rank);
        if let Some(starts) = options.settings.starts {
            (search.min_starts, search.max_starts) = (starts, starts);
        }
        search.may_raise_penalty = options.settings.objective.weight_penalty == WeightPenalty::Auto
            && options.control.settings.tolerance > 0.0;
        plan.search = Some(search);
    }
    Ok(plan)
}

fn validate_options<W>(
    statistics: &ProblemStatistics,
    options: &DecomposeOptions<W>,
) -> Result<(), Error> {
    let (method, starts) = (options.settings.method, options.settings.starts);
    let reject = |requirement| Err(Error::unsupported(format!("the method {method}"), requirement));
    if let Some(starts) = starts.filter(|starts| !(1..=MAX_REQUESTED_STARTS).contains(starts)) {
        let expected = format!("from 1 to {MAX_REQUESTED_STARTS}");
        Err(Error::invalid_value("the number of starts", expected, starts))
    } else if !statistics.is_resident && method != Method::Auto {
        reject("the whole tensor in memory; the method auto does not")
    } else if matches!(method, Method::Lm | Method::Dtld | Method::Split) && !statistics.is_plain()
    {
        reject(
            "a fit without missing entries, entry weights or constraints; use auto, fastals or als",
        )
    } else if matches!(method, Method::Dtld | Method::Split) && options.init.is_some() {
        reject("its own start, and takes no init")
    } else {
        Ok(())
    }
}

/// The solver that finishes a fit by `method`.
pub(crate) fn select_solver(statistics: &ProblemStatistics, method: Method) -> SolverKind {
    match method {
        Method::Dtld => SolverKind::None,
        Method::Als => SolverKind::Als,
        Method::FastAls => SolverKind::FastAls,
        Method::Auto if !statistics.is_plain() || statistics.working_shape.len() == 2 => {
            SolverKind::AcceleratedAls
        }
        Method::Auto | Method::Lm | Method::Split => SolverKind::Lm,
    }
}

/// The shape of a Tucker core a little wider than `rank`, if that at least halves the tensor.
pub(crate) fn plan_compression(statistics: &ProblemStatistics, rank: usize) -> Option<Vec<usize>> {
    let (shape, size) = (statistics.working_shape, statistics.working_size());
    let width = rank + COMPRESSION_MARGIN;
    let core_length = |&length: &usize| {
        if 8 * length > 9 * width { width } else { length }.min(size / length).min(length)
    };
    let core_shape: Vec<_> = shape.iter().map(core_length).collect();
    let is_tiny = size < MAX_TINY_SIZE && shape.iter().all(|&length| length <= MAX_TINY_LENGTH);
    let applies = !statistics.is_masked() && !statistics.has_bases && !is_tiny;
    (applies && 2 * core_shape.iter().product::<usize>() <= size).then_some(core_shape)
}

/// The settings of a search for `rank` components.
pub(crate) fn plan_search(statistics: &ProblemStatistics, rank: usize) -> SearchPlan {
    let pass_operations = statistics.count_pass_operations(rank);
    let (is_large, is_high_rank) = (pass_operations >= MIN_LARGE_PASS, rank > MAX_LOW_RANK);
    let is_imputable = !statistics.is_constrained && resembles_imputed_copy(statistics);
    let is_exact_cheap = statistics.is_masked()
        && !statistics.is_general
        && count_coupling_entries(statistics, rank) <= MAX_CHEAP_COUPLING_SIZE;
    let (second_order_solver, cold_sweeps, warm_sweeps) = if statistics.is_plain() {
        let sweep_count = if is_high_rank { 0 } else { LOW_RANK_SWEEPS };
        (Some(SolverKind::Lm), sweep_count, sweep_count)
    } else if is_imputable && !is_exact_cheap {
        (Some(SolverKind::Lm), IMPUTATION_SWEEPS, 0)
    } else {
        let sweep_count = if is_exact_cheap { EXACT_ROW_SWEEPS } else { LOW_RANK_SWEEPS };
        let is_exact_useful = is_exact_cheap
            || !statistics.is_masked() && plan_exact_system(statistics, rank).is_some();
        (is_exact_useful.then_some(SolverKind::ExactLm), sweep_count, sweep_count)
    };
    SearchPlan {
        initializers: select_initializers(statistics, rank, is_exact_cheap),
        min_starts: 1,
        max_starts: (START_BUDGET / pass_operations).clamp(MIN_START_LIMIT, MAX_START_LIMIT),
        is_large,
        is_high_rank,
        cold_sweeps,
        warm_sweeps,
        second_order_solver,
        may_raise_penalty: true,
        has_cheap_steps: rank <= MAX_CHEAP_STEP_RANK,
        allows_surrogate: statistics.is_masked() && resembles_imputed_copy(statistics),
        // A second run to refine a large model is costly. Elsewhere, comparing minima needs no
        // decrease far below that of a fit to noise.
        tolerance: match statistics.is_plain() && is_high_rank && is_large {
            true => 0.0,
            false => (0.1 * statistics.estimate_noise_gain(1.0, rank)).min(1e-3),
        },
    }
}

fn select_initializers(
    statistics: &ProblemStatistics,
    rank: usize,
    is_exact_cheap: bool,
) -> &'static [InitializerKind] {
    use InitializerKind::*;
    let long_mode_count = statistics.working_shape.iter().filter(|&&length| length >= rank).count();
    match (statistics.is_plain(), long_mode_count >= 2, rank <= MAX_LOW_RANK) {
        (true, true, true) => &[Whitened, Svd, Random, Greedy, Dtld, Random, Random],
        (true, true, false) => &[Whitened, Greedy, Dtld, Random, Continuation],
        (true, false, true) => &[Random, Random, Greedy, Random, Continuation],
        (true, false, false) => &[Continuation, Random, Greedy, Continuation, Continuation],
        // Alternating sweeps alone leave many random starts in a swamp.
        (false, _, _) if statistics.is_general => {
            &[Relaxed, Random, Relaxed, Greedy, Relaxed, Random]
        }
        (false, _, true) if !statistics.is_masked() => {
            &[Relaxed, Random, Random, Greedy, Random, Random]
        }
        // Only exact steps make one greedy start differ enough from the last.
        (false, _, true) if is_exact_cheap => &[Relaxed, Greedy, Random],
        (false, _, true) => &[Relaxed, Greedy, Random, Random],
        (false, _, false) => &[Relaxed, Greedy, Random, Continuation],
    }
}

/// The entries of the blocks between modes in the Gauss–Newton matrix of the observed entries.
fn count_coupling_entries(statistics: &ProblemStatistics, rank: usize) -> usize {
    let lengths = statistics.factor_lengths();
    let with_earlier = |mode: usize| lengths[mode] * lengths[..mode].iter().sum::<usize>();
    (0..lengths.len()).map(with_earlier).sum::<usize>().saturating_mul(rank * rank)
}

/// The entries that [`SolverKind::ExactLm`] stores, if it applies and a step costs no more than some tens of sweeps.
pub(crate) fn plan_exact_system(statistics: &ProblemStatistics, rank: usize) -> Option<usize> {
    let unknown_count = statistics.factor_lengths().iter().sum::<usize>().saturating_mul(rank);
    let block_size = unknown_count.saturating_mul(rank);
    let coupling_size =
        if statistics.is_masked() { count_coupling_entries(statistics, rank) } else { 0 };
    let max_coupling_size = statistics.working_size().clamp(MAX_EXACT_SIZE, MAX_WORKSPACE_SIZE);
    (!statistics.is_general && block_size <= MAX_EXACT_SIZE && coupling_size <= max_coupling_size)
        .then(|| 2 * block_size + coupling_size + EXACT_VECTOR_COUNT * unknown_count)
}

/// The sweeps of a whole continuation, on data that needs them all.
pub(crate) fn count_continuation_sweeps(statistics: &ProblemStatistics, rank: usize) -> usize {
    let is_large = statistics.count_pass_operations(rank) >= MIN_LARGE_PASS;
    if is_large { LARGE_CONTINUATION_SWEEPS } else { SMALL_CONTINUATION_SWEEPS }
}

/// Whether so few entries are missing that an imputed copy resembles the problem.
fn resembles_imputed_copy(statistics: &ProblemStatistics) -> bool {
    statistics.observed_fraction() >= MIN_IMPUTED_FRACTION
}

/// Whether sweeps should solve each row on its observed entries, rather than impute the others.
pub(crate) fn prefers_exact_rows(statistics: &ProblemStatistics, rank: usize) -> bool {
    let workspace_size = 2 * statistics.factor_lengths().iter().sum::<usize>() * rank * rank;
    rank as f64 * statistics.observed_fraction().powi(2) <= MAX_EXACT_ROW_COST
        && workspace_size <= statistics.working_size().max(MAX_WORKSPACE_SIZE)
}

/// Whether passes with `rank` columns are faster in single precision.
pub(crate) fn prefers_single_precision(statistics: &ProblemStatistics, rank: usize) -> bool {
    rank >= MIN_SINGLE_PRECISION_RANK
        && statistics.count_pass_operations(rank) >= MIN_SINGLE_PRECISION_PASS
}
