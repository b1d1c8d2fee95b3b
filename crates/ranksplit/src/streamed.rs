//! Components of a tensor that is seen only in passes.

use cpd::{Fit, compare, decompose_streamed};
use tensor_core::{TensorOperator, Wide};

use crate::extract::{checked_count, checked_near, reject_method};
use crate::{Error, ExtractOptions, Extraction, ExtractionMethod, SplitMethod};

/// [`extract`](crate::extract) for a tensor that is seen only in passes, with the number of them.
///
/// The passes cost more than the fit, so the components are taken from [`decompose_streamed`], and
/// have no slice ratios and no predicted accuracy.
pub fn extract_streamed<W: Wide>(
    source: &dyn TensorOperator<W>,
    rank: usize,
    memory: usize,
    options: &ExtractOptions<W>,
) -> Result<(Extraction<W>, usize), Error> {
    if options.settings.method != SplitMethod::Auto {
        return Err(reject_method(options.settings.method, "the whole tensor in memory"));
    }
    let count = checked_count(rank, options, false)?;
    let near =
        options.near.as_ref().map(|near| checked_near(near, source.shape(), count)).transpose()?;
    let all = options.to_fit_options(options.control.clone());
    let (fit, passes) = decompose_streamed(source, rank, memory, &all)?;
    let Fit {
        model,
        method,
        plan,
        weight_penalty,
        relative_error,
        iterations,
        stop,
        warnings,
        missing,
        ..
    } = fit;
    let mut chosen = match near {
        Some(near) => compare(&near, &model)?.permutation,
        None => (0..count).collect(),
    };
    chosen.sort_unstable();
    let extraction = Extraction {
        model: model.select(&chosen),
        method: ExtractionMethod::FullFit(method),
        plan: Some(plan),
        weight_penalty,
        relative_error,
        iterations,
        stop,
        warnings,
        missing,
        slice_ratios: Vec::new(),
        accuracy_db: Vec::new(),
        verified: false,
    };
    Ok((extraction, passes))
}
