//! The rank that a sweep's table points to: that of the first rule that names one.

use super::trial::Trial;
use crate::warnings::WarningKind;

/// The least core consistency, in percent, of a model that only that figure speaks for.
const CONSISTENT: f64 = 80.0;
/// The least agreement of a model whose components are stable.
const STABLE: f64 = 0.8;
/// A fall in the logarithm of the held-out error that is too small to count.
const NEGLIGIBLE: f64 = 0.005;
/// The least congruence between halves at which a rank counts as reproduced. It is below that of
/// validation, as the fits at a wrong rank differ by far more.
pub(super) const MIN_SPLIT_HALF: f64 = 0.9;
/// Measured data always has further reproducible structure, so a component must also be substantial:
/// it explains this fraction of the data's sum of squares, or that fraction of the residual's.
const SUBSTANTIAL_FRACTIONS: (f64, f64) = (0.01, 0.25);

const TRY_MORE: &str = "it is also the highest that was tried, so try more";

type Suggestion = (usize, String);

/// The rank to suggest and the reason, given the trials of ranks 1, 2, …, unless there are none.
pub(super) fn suggest<W>(trials: &[Trial<W>], max_rank: usize) -> Option<Suggestion> {
    if trials.first()?.supported == 0 && trials[0].clean {
        return Some((1, "even one component explains no more than a fit to noise would".into()));
    }
    leaves_noise(trials)
        .or_else(|| predicts_best(trials))
        .or_else(|| find_reproduced(trials, max_rank))
        .or_else(|| elbow(trials))
        .or_else(|| highest_sound(trials, max_rank))
}

/// For a CP model in white noise.
fn leaves_noise<W>(trials: &[Trial<W>]) -> Option<Suggestion> {
    let least = trials.iter().map(error).fold(f64::INFINITY, f64::min);
    let trial = trials.iter().find(|trial| trial.clean && error(trial) <= 1.1 * least + 1e-6)?;
    let rank = trial.row.rank;
    let reason = format!(
        "rank {rank} is the lowest that leaves only noise, and no rank predicts the held-out \
         entries much better"
    );
    is_determined(trial).then_some((rank, reason))
}

/// For a CP model in other noise.
fn predicts_best<W>(trials: &[Trial<W>]) -> Option<Suggestion> {
    let rank = (1..trials.len()).find(|&rank| later_fall(trials, rank) < NEGLIGIBLE)?;
    let reason = format!("the held-out error stops falling at rank {rank}");
    is_determined(&trials[rank - 1]).then_some((rank, reason))
}

/// The ranks for which halves of the samples could change the suggestion, from the highest.
pub(super) fn list_split_half_candidates<W>(trials: &[Trial<W>]) -> Vec<usize> {
    if trials.is_empty() || leaves_noise(trials).or_else(|| predicts_best(trials)).is_some() {
        return Vec::new();
    }
    let lowest = elbow(trials).map_or(2, |(rank, _)| rank + 1);
    let is_candidate =
        |&rank: &usize| is_substantial(trials, rank) && is_determined(&trials[rank - 1]);
    (lowest..=trials.len()).rev().filter(is_candidate).collect()
}

fn is_substantial<W>(trials: &[Trial<W>], rank: usize) -> bool {
    let [before, after] = [rank - 2, rank - 1].map(|index| error(&trials[index]).powi(2));
    before - after >= SUBSTANTIAL_FRACTIONS.0.min(SUBSTANTIAL_FRACTIONS.1 * before)
}

/// For measured samples, whose residual is not noise at any rank.
fn find_reproduced<W>(trials: &[Trial<W>], max_rank: usize) -> Option<Suggestion> {
    let get_congruence = |trial: &Trial<W>| trial.row.split_half.filter(|&c| c >= MIN_SPLIT_HALF);
    let (rank, congruence) =
        trials.iter().rev().find_map(|trial| Some((trial.row.rank, get_congruence(trial)?)))?;
    let reason = format!(
        "rank {rank} is the highest that adds a substantial component and that halves of the \
         samples reproduce (congruence {congruence:.3}); {}",
        if rank == max_rank { TRY_MORE.into() } else { describe_remainder(rank) }
    );
    Some((rank, reason))
}

fn describe_remainder(rank: usize) -> String {
    format!("what is left is not all noise, so look at rank {} too", rank + 1)
}

/// For real data, whose error keeps falling slowly as components take up scatter and drift.
fn elbow<W>(trials: &[Trial<W>]) -> Option<Suggestion> {
    let sharpness = |rank| fall(trials, rank) / later_fall(trials, rank).max(NEGLIGIBLE);
    let is_elbow = |&rank: &usize| {
        fall(trials, rank) > 0.2 && sharpness(rank) > 2.5 && is_determined(&trials[rank - 1])
    };
    let elbows = (2..trials.len()).filter(is_elbow);
    let rank = elbows.max_by(|&a, &b| sharpness(a).total_cmp(&sharpness(b)))?;
    let [own, later] = [fall(trials, rank), later_fall(trials, rank).max(0.0)]
        .map(|fall| 100.0 * (1.0 - (-fall).exp()));
    let reason = format!(
        "rank {rank} cuts the held-out error by {own:.0}%, and no later step by more than \
         {later:.0}%; {}",
        describe_remainder(rank)
    );
    Some((rank, reason))
}

fn highest_sound<W>(trials: &[Trial<W>], max_rank: usize) -> Option<Suggestion> {
    let rank = (1..=trials.len()).rfind(|&rank| fault(&trials[..rank]).is_none())?;
    let beyond = match trials.get(..=rank).and_then(fault) {
        Some(fault) => format!("at rank {}, {fault}", rank + 1),
        None if rank == max_rank => TRY_MORE.into(),
        None => "no higher rank was tried".into(),
    };
    let reason = format!(
        "rank {rank} is the highest whose model is sound and predicts better than every lower one; \
         {beyond}"
    );
    Some((rank, reason))
}

fn error<W>(trial: &Trial<W>) -> f64 {
    trial.row.held_out_error.or(trial.row.relative_error).unwrap_or(1.0).max(1e-16)
}

/// How far the logarithm of the error at `rank` lies below that of every lower rank.
fn fall<W>(trials: &[Trial<W>], rank: usize) -> f64 {
    let before = trials[..rank - 1].iter().map(error).fold(f64::INFINITY, f64::min);
    (before / error(&trials[rank - 1])).ln()
}

fn later_fall<W>(trials: &[Trial<W>], rank: usize) -> f64 {
    (rank + 1..=trials.len()).map(|later| fall(trials, later)).fold(f64::NEG_INFINITY, f64::max)
}

/// Whether the components are one answer, or at least, as for a matrix, their number is.
pub(super) fn is_determined<W>(trial: &Trial<W>) -> bool {
    !trial.warns(WarningKind::Degenerate)
        && (is_stable(trial) || trial.warns(WarningKind::NotUnique))
}

fn is_stable<W>(trial: &Trial<W>) -> bool {
    trial.row.agreement.is_none_or(|agreement| agreement >= STABLE)
}

/// What speaks against the last of the trials.
fn fault<W>(trials: &[Trial<W>]) -> Option<String> {
    let trial = trials.last().filter(|_| trials.len() > 1)?;
    // A rank that has no core consistency is no more consistent than the last that has. The core
    // is free of constraints, so a constrained model is judged by its halves instead.
    let mut free = trials.iter().rev().filter(|trial| !trial.constrained);
    let consistency = free.find_map(|trial| trial.row.core_consistency);
    if trial.warns(WarningKind::Degenerate) {
        Some("two components nearly cancel".into())
    } else if trial.warns(WarningKind::SurplusRank) {
        Some("a component fits only noise".into())
    } else if trial.warns(WarningKind::Unverified) {
        Some("the starts do not confirm the fit".into())
    } else if trial.constrained
        && trial.row.split_half.is_some_and(|congruence| congruence < MIN_SPLIT_HALF)
    {
        Some("halves of the samples give different components".into())
    } else if fall(trials, trials.len()) < NEGLIGIBLE {
        Some("the held-out entries are predicted no better".into())
    } else if let Some(consistency) = consistency.filter(|&value| value < CONSISTENT) {
        Some(match consistency {
            ..0.0 => "the core consistency falls below zero".into(),
            _ => format!("the core consistency falls to {consistency:.0}%"),
        })
    } else {
        (!is_stable(trial)).then(|| "two fits disagree about a component".into())
    }
}
