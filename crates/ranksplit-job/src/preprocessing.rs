//! Centring and scaling around a job, and their stored form in a model.

use ranksplit::cpd::{self, Preprocessing};
use ranksplit::tensor_core::{Layout, Tensor, TensorRef};
use tensor_io::{Extension, ExtensionKey, ExtensionKind, Extensions, Model};

use crate::field::Field;
use crate::input::with_dense;
use crate::{Input, ObjectiveSettings, PreprocessingSettings, Result};

/// Runs `job` on the preprocessed input. Also returns what its model must store.
pub(crate) fn run_preprocessed<T>(
    input: Input,
    settings: &PreprocessingSettings,
    objective: &ObjectiveSettings,
    job: impl FnOnce(Input) -> Result<T>,
) -> Result<(T, Extensions)> {
    if *settings == PreprocessingSettings::default() {
        return Ok((job(input)?, Extensions::new()));
    }
    let order = input.shape().len();
    settings.check_nonneg(&objective.list_nonnegative_modes(order)?.into(), order)?;
    for (option, modes) in [("center", &settings.center), ("scale", &settings.scale)] {
        let modes = modes.resolve_modes(order)?;
        let mut fixed = input.objective_data.iter().flat_map(|data| &data.fixed);
        if let Some((mode, _)) = fixed.find(|(mode, _)| modes.contains(mode)) {
            let requirement =
                format!("columns in the units of the data, which {option} changes in that mode");
            return Err(cpd::Error::unsupported(format!("fix for mode {mode}"), requirement).into());
        }
    }
    with_dense!(input, |dense| {
        let remaining = input.reserve_copy()?;
        let (tensor, preprocessing) = cpd::preprocess(dense, settings)?;
        Ok((job(remaining.with_entries(tensor.dense().into()))?, store(preprocessing)?))
    })
}

/// `tensor` after the preprocessing of `model`, which is aligned to it, unless that has none. The
/// extensions are those of the model for these samples.
pub(crate) fn apply_stored<W: Field>(
    tensor: TensorRef<W>,
    model: &Model,
    sample_mode: Option<usize>,
) -> Result<(Option<Tensor<W>>, Extensions)> {
    let mut extensions = model.extensions.clone();
    let Some(stored) = load(model)? else { return Ok((None, extensions)) };
    let (tensor, preprocessing) = stored.apply(tensor, sample_mode)?;
    extensions.extend(store(preprocessing)?);
    Ok((Some(tensor), extensions))
}

/// The preprocessing that `model` stores, if any.
pub(crate) fn load<W: Field>(model: &Model) -> Result<Option<Preprocessing<W>>> {
    model.validate()?;
    let mut preprocessing = Preprocessing::default();
    for (key, value) in &model.extensions {
        match (key.kind, value) {
            (ExtensionKind::Center, Extension::Numbers(array)) => {
                preprocessing.offsets.insert(key.mode, W::convert_tensor(array)?);
            }
            (ExtensionKind::Scale, Extension::Numbers(array)) => {
                preprocessing.scales.insert(key.mode, f64::convert_tensor(array)?.into_data());
            }
            _ => {}
        }
    }
    let is_empty = preprocessing.offsets.is_empty() && preprocessing.scales.is_empty();
    Ok((!is_empty).then_some(preprocessing))
}

fn store<W: Field>(Preprocessing { offsets, scales }: Preprocessing<W>) -> Result<Extensions> {
    let mut extensions = Extensions::new();
    for (mode, means) in offsets {
        let key = ExtensionKey { kind: ExtensionKind::Center, mode };
        extensions.insert(key, Extension::Numbers(W::any_tensor(means)));
    }
    for (mode, divisors) in scales {
        let (key, shape) = (ExtensionKey { kind: ExtensionKind::Scale, mode }, [divisors.len()]);
        let vector = Tensor::new(divisors, &shape, Layout::C)?;
        extensions.insert(key, Extension::Numbers(f64::any_tensor(vector)));
    }
    Ok(extensions)
}
