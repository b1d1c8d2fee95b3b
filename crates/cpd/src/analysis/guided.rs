//! A fit with missing entries that searches on a complete copy, which can be compressed.

use tensor_core::{Kruskal, Tensor, TensorRef, Wide};

use crate::error::Error;
use crate::options::DecomposeOptions;
use crate::pipeline::{Fit, decompose};
use crate::warnings::WarningKind;

/// The tolerance of a search whose result is refined afterwards.
const SEARCH_TOLERANCE: f64 = 1e-4;

/// [`decompose`], with the search on `guide` if there is one: a copy of `tensor` with estimates for
/// its missing entries. The estimates choose the minimum, and do not enter the final objective.
pub fn decompose_guided<W: Wide>(
    tensor: TensorRef<W>,
    guide: Option<TensorRef<W>>,
    rank: usize,
    options: &DecomposeOptions<W>,
) -> Result<Fit<W>, Error> {
    let Some(guide) = guide else { return decompose(tensor, rank, options) };
    let tolerance = options.control.settings.tolerance.max(SEARCH_TOLERANCE);
    let search = decompose(guide, rank, &options.clone().tolerance(tolerance))?;
    let mut fit = decompose(tensor, rank, &options.clone().init(&search.model).starts(1))?;
    (fit.starts, fit.agreed) = (search.starts, search.agreed);
    fit.warnings.extend(search.warnings.into_iter().filter(|w| w.kind == WarningKind::Unverified));
    Ok(fit)
}

/// A copy of `tensor` with the values of `model` for its missing entries.
pub(super) fn impute<W: Wide>(tensor: &Tensor<W>, model: &Kruskal<W>) -> Result<Tensor<W>, Error> {
    let mut imputed = model.to_tensor::<W>(tensor.layout())?;
    let entries = imputed.data_mut().iter_mut().zip(tensor.data());
    entries.filter(|(_, x)| !x.is_missing()).for_each(|(entry, &x)| *entry = x);
    Ok(imputed)
}
