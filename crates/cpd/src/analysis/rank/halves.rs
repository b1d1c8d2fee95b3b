//! Evidence for measured data: whether halves of the samples give the same components.

use tensor_core::{Kruskal, Mat, Tensor, Wide};

use super::suggestion::{MIN_SPLIT_HALF, list_split_half_candidates};
use super::trial::{Trial, Trials};
use crate::analysis::preprocessing::{PreprocessingSettings, preprocess};
use crate::analysis::split_half::{ValidateOptions, validate_halves};
use crate::error::Error;
use crate::options::ConstraintKind;

/// With fewer samples, a half is too small to determine components.
const MIN_SAMPLE_COUNT: usize = 8;

/// Measures the ranks that could become the suggestion, from the highest, until one is reproduced.
pub(super) fn measure_candidates<W: Wide>(
    trials: &Trials<W>,
    sample_mode: usize,
    fitted: &mut [Trial<W>],
) -> Result<(), Error> {
    let (tensor, ranks) = (trials.values, list_split_half_candidates(fitted));
    if ranks.is_empty() || tensor.shape()[sample_mode] < MIN_SAMPLE_COUNT {
        return Ok(());
    }
    let (objective, order) = (trials.settings, tensor.order());
    let depends_on_sample_scale = objective.arrays.entry_weights.is_some()
        || objective.arrays.fixed.contains_key(&sample_mode)
        || objective.symmetric.resolve_modes(order)?.contains(&sample_mode)
        || objective
            .list_constraints(sample_mode, order)?
            .iter()
            .any(|kind| *kind != ConstraintKind::NonNegative);
    if depends_on_sample_scale {
        return Ok(());
    }
    // Scaling leaves the components as they are, and keeps a few strong samples from deciding a half.
    let settings = PreprocessingSettings { scale: [sample_mode].into(), ..Default::default() };
    let (scaled, preprocessing): (Tensor<W>, _) = preprocess(tensor, &settings)?;
    let divisors = &preprocessing.scales[&sample_mode];
    let options = ValidateOptions {
        mode: sample_mode,
        objective: trials.settings.clone(),
        control: trials.driver.create_nested_control(),
    };
    for rank in ranks {
        let trial = &mut fitted[rank - 1];
        let mut factors = trial.model.factors().to_vec();
        let scores = &mut factors[sample_mode];
        *scores =
            Mat::from_fn(divisors.len(), rank, |i, r| scores[(i, r)].times(1.0 / divisors[i]));
        let model = Kruskal::new(trial.model.weights().to_vec(), factors)?;
        let congruence = match validate_halves(&scaled, model, &options) {
            Err(Error::Interrupted | Error::Timeout | Error::NothingObserved) => break,
            result => result?.validation.min_congruence,
        };
        trial.row.split_half = Some(congruence);
        if congruence >= MIN_SPLIT_HALF {
            break;
        }
    }
    Ok(())
}
