//! High ranks: an estimate from the multilinear singular values, confirmed by a fit.

use tensor_core::random::seeded;
use tensor_core::{Wide, leading_vectors};

use super::LOW_RANK;
use super::suggestion::is_determined;
use super::trial::{Trial, Trials};
use crate::analysis::{checkpoint, relative};
use crate::error::Error;
use crate::init::rank_at_gap;

/// The trials that were made, with the rank to suggest and the reason.
pub(super) type Found<W> = (Vec<Trial<W>>, (usize, String));

/// Each mode's singular values over the tensor's norm, with zero for what is missing. A long mode
/// gives only enough to show a gap at `max_rank`.
pub(super) fn singular_values<W: Wide>(
    trials: &Trials<W>,
    max_rank: usize,
) -> Result<Vec<Vec<f64>>, Error> {
    let problem = trials.problem.relaxed();
    let rng = &mut seeded(trials.driver.settings().seed);
    let of_mode = |(mode, &length): (usize, &usize)| {
        checkpoint(&trials.driver, mode)?;
        let wanted = if length <= 500.max(3 * max_rank) { length } else { max_rank + 10 };
        let count = wanted.min(problem.data.tensor.size() / length);
        let (squares, _) = leading_vectors(problem.data.tensor, mode, count, rng)?;
        // Below this they are rounding error, which is flat like noise.
        let floor = 1e-13 * squares[0];
        Ok(squares.iter().map(|x| relative(x.max(floor), problem.data.squared_norm)).collect())
    };
    problem.data.tensor.shape().iter().enumerate().map(of_mode).collect()
}

/// The rank, if one or two fits can establish it.
pub(super) fn suggest<W: Wide>(
    trials: &Trials<W>,
    singular_values: &[Vec<f64>],
    max_rank: usize,
) -> Result<Option<Found<W>>, Error> {
    let squares = |values: &Vec<f64>| Vec::from_iter(values.iter().map(|value| value * value));
    let squares: Vec<_> = singular_values.iter().map(squares).collect();
    let gaps: Vec<_> = squares.iter().filter_map(|squares| rank_at_gap(squares)).collect();
    // Centring or interpolating leaves a gap too, but in one mode only.
    let is_shared = |rank: &usize| gaps.iter().filter(|&other| other == rank).count() > 1;
    let shared = gaps.iter().copied().filter(is_shared).max();
    let gap = shared.or(gaps.iter().copied().filter(|&rank| rank <= max_rank).max());
    if let Some(rank) = gap.filter(|&rank| rank > max_rank) {
        let reason = format!(
            "the singular values drop after {rank}, above the highest rank that was asked for, \
             so try more"
        );
        return Ok(Some((Vec::new(), (max_rank, reason))));
    }
    if let Some(trial) = gap.map(|rank| confirmed(trials, rank)).transpose()?.flatten() {
        let rank = trial.row.rank;
        let reason = format!(
            "the singular values drop to a flat tail after {rank}, and the fit of that rank \
             leaves only noise"
        );
        return Ok(Some((vec![trial], (rank, reason))));
    }

    // Weak components blur the gap, and a mode no longer than the rank has none.
    let is_low = |squares: &Vec<f64>| squares.iter().take(LOW_RANK).sum::<f64>() > 0.995;
    if squares.iter().all(is_low) {
        return Ok(None);
    }
    let widest = trials.single(max_rank)?;
    let rank = widest.supported;
    if !widest.clean || rank == 0 {
        return Ok(None);
    }
    let reason = format!(
        "the singular values show no clear gap, but of {max_rank} fitted components {rank} stand \
         above the noise, and the fit of that rank leaves only noise"
    );
    Ok(confirmed(trials, rank)?.map(|trial| (vec![widest, trial], (rank, reason))))
}

/// The trial of `rank`, if its model leaves only noise, needs every component, and is stable.
pub(super) fn confirmed<W: Wide>(
    trials: &Trials<W>,
    rank: usize,
) -> Result<Option<Trial<W>>, Error> {
    let mut trial = trials.single(rank)?;
    if !trial.clean || trial.supported < rank {
        return Ok(None);
    }
    trial.row.agreement = Some(trials.agreement(&trial.model)?);
    Ok(is_determined(&trial).then_some(trial))
}
