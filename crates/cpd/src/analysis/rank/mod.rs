//! Choosing the rank: by a sweep over ranks, or from the singular values where that is too slow.

mod compressed;
mod gap;
mod halves;
mod suggestion;
mod trial;

use tensor_core::{Kruskal, TensorOperator, TensorRef, Wide};

use self::suggestion::suggest;
use self::trial::{Trial, Trials};
use crate::control::Control;
use crate::driver::Driver;
use crate::error::Error;
use crate::objective::build_constraints;
use crate::options::ObjectiveSettings;
use crate::problem::Problem;
use crate::validation::{ValidatedTensor, require_resident};
use crate::warnings::Warning;

/// Every rank up to this one is fitted in a sweep, however poor the models are.
const LOW_RANK: usize = 12;
/// Up to this many entries, a sweep with held-out entries is quick enough for any data.
const MAX_SMALL_SIZE: usize = 100_000;

/// The options of [`select_rank`].
#[derive(Debug, Clone, Default)]
pub struct RankOptions {
    /// The constraints and penalties of each fit.
    pub objective: ObjectiveSettings,
    /// The mode of the samples, which is split into halves where the residual is not noise.
    pub mode: usize,
    /// The seed, the stopping rule of each fit, and the observer.
    pub control: Control,
}

/// What [`select_rank`] finds.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RankSelection {
    /// The rank to use.
    pub suggested: usize,
    /// Why, in plain words.
    pub reason: String,
    /// One row for each rank from 1 to the highest that was asked for.
    pub ranks: Vec<RankRow>,
    /// For each mode, its leading singular values over the tensor's norm; empty where the ranks
    /// were few enough to sweep without a look at them.
    pub singular_values: Vec<Vec<f64>>,
    /// The number of missing entries.
    pub missing: usize,
    /// Whether the observer or `max_time` ended the job, so that the suggestion rests on fewer ranks.
    pub interrupted: bool,
}

/// The model of one rank. A rank that was not fitted has no figures.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RankRow {
    /// The number of components.
    pub rank: usize,
    /// `‖Y − model‖ / ‖Y‖` over the observed entries.
    pub relative_error: Option<f64>,
    /// As in [`Diagnostics`](crate::Diagnostics::core_consistency).
    pub core_consistency: Option<f64>,
    /// The factor match score, from 0 to 1, of the component that a second fit from other starts
    /// matches worst. In a sweep that fit does not see the held-out entries.
    pub agreement: Option<f64>,
    /// The relative error of the second fit on a random tenth of the entries, which it did not see.
    pub held_out_error: Option<f64>,
    /// The lowest congruence between halves of the samples, each scaled to the same size. It is
    /// measured only where it can change the suggestion.
    pub split_half: Option<f64>,
    /// The warnings of the fit.
    pub warnings: Vec<Warning>,
}

/// Fits models of up to `max_rank` components, and suggests one.
///
/// ```
/// use cpd::{RankOptions, Synthetic, select_rank};
///
/// let (tensor, _) = Synthetic::new(3).shape(&[10, 12, 14]).generate::<f64>()?;
/// let found = select_rank(tensor.view(), 5, &RankOptions::default())?;
///
/// assert_eq!(found.suggested, 3, "{}", found.reason);
/// # Ok::<(), cpd::Error>(())
/// ```
pub fn select_rank<W: Wide>(
    tensor: impl TensorOperator<W>,
    max_rank: usize,
    options: &RankOptions,
) -> Result<RankSelection, Error> {
    Ok(fit_ranks(tensor, max_rank, options)?.0)
}

/// [`select_rank`], with the model of each rank that was fitted, in ascending order.
pub fn fit_ranks<W: Wide>(
    tensor: impl TensorOperator<W>,
    max_rank: usize,
    options: &RankOptions,
) -> Result<(RankSelection, Vec<Kruskal<W>>), Error> {
    fit_ranks_guided(require_resident(&tensor)?, None, max_rank, options)
}

/// [`fit_ranks`], with each search on `guide` as in [`decompose_guided`](super::decompose_guided).
pub fn fit_ranks_guided<W: Wide>(
    tensor: TensorRef<W>,
    guide: Option<TensorRef<W>>,
    max_rank: usize,
    options: &RankOptions,
) -> Result<(RankSelection, Vec<Kruskal<W>>), Error> {
    let validated = ValidatedTensor::new(tensor)?;
    if options.mode >= tensor.order() {
        return Err(Error::InvalidMode { mode: options.mode, order: tensor.order() });
    }
    validated.check_rank(max_rank)?;
    let constraints = build_constraints(&options.objective, tensor.shape())?;
    let weights = options.objective.arrays.entry_weights.as_deref();
    let weighted =
        weights.map(|_| ValidatedTensor::new(tensor)?.with_weights(weights)).transpose()?;
    let weighted = weighted.as_ref().unwrap_or(&validated);
    let problem = Problem::new(weighted, &constraints);
    problem.objective.validate_rank(max_rank)?;
    let trials = Trials {
        problem,
        values: validated.tensor(),
        max_weight: weighted.max_weight(),
        guide,
        settings: &options.objective,
        driver: Driver::new(&options.control)?,
    };

    let is_small = tensor.size() <= MAX_SMALL_SIZE;
    let quick = max_rank <= LOW_RANK || max_rank <= 20 && is_small;
    let singular_values = if quick { Vec::new() } else { gap::singular_values(&trials, max_rank)? };
    let shortcut = match quick {
        true if is_small => None,
        true => compressed::suggest(&trials, max_rank)?,
        false => gap::suggest(&trials, &singular_values, max_rank)?,
    };
    let (mut fitted, (suggested, reason)) = match shortcut {
        Some(found) => found,
        None => {
            let mut fitted = sweep(&trials, max_rank, quick)?;
            halves::measure_candidates(&trials, options.mode, &mut fitted)?;
            let suggestion =
                suggest(&fitted, max_rank).ok_or_else(|| trials.driver.cancellation_error())?;
            (fitted, suggestion)
        }
    };
    let (suggested, reason) = match problem.objective.count_fixed_components() {
        count if count > suggested => {
            (count, format!("there are {count} known columns; otherwise {reason}"))
        }
        _ => (suggested, reason),
    };
    let mut ranks: Vec<_> =
        (1..=max_rank).map(|rank| RankRow { rank, ..RankRow::default() }).collect();
    fitted.sort_by_key(|trial| trial.row.rank);
    let mut models = Vec::new();
    for Trial { row, model, .. } in fitted {
        let (index, (weights, factors)) = (row.rank - 1, model.into_parts());
        ranks[index] = row;
        // A rank that was fitted twice keeps its later model.
        models.pop_if(|last: &mut Kruskal<W>| last.rank() == weights.len());
        models
            .push(Kruskal::new(weights.iter().map(|w| w * validated.scale()).collect(), factors)?);
    }
    let (missing, interrupted) = (weighted.missing_count(), trials.driver.is_cancelled());
    Ok((RankSelection { suggested, reason, ranks, singular_values, missing, interrupted }, models))
}

/// Tries the ranks in turn: `all` of them, or until the last few have not changed the suggestion.
fn sweep<W: Wide>(trials: &Trials<W>, max_rank: usize, all: bool) -> Result<Vec<Trial<W>>, Error> {
    let (training, mut fitted) = (trials.training_tensor()?, Vec::new());
    for rank in 1..=max_rank {
        match trials.with_held_out(rank, training.dense()) {
            Err(Error::Interrupted | Error::Timeout) => break,
            trial => fitted.push(trial?),
        }
        let settled = suggest(&fitted, max_rank).is_some_and(|(best, _)| best + 3 <= rank);
        if settled && !all && rank >= LOW_RANK {
            break;
        }
    }
    Ok(fitted)
}
