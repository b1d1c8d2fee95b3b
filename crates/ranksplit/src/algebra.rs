//! Mode products in the two forms that the equations use, and a few helpers for small tensors.

use std::ops::Range;

use tensor_core::linalg::conjugate;
use tensor_core::{Error, Layout, Mat, Tensor, TensorRef, Wide};

/// `Y ×ₙ Bₙᴴ` for each listed mode: the coordinates in those bases.
pub(crate) fn project<'m, W: Wide>(
    tensor: TensorRef<W>,
    bases: impl IntoIterator<Item = (usize, &'m Mat<W>)>,
) -> Result<Tensor<W>, Error> {
    let bases: Vec<_> = bases.into_iter().map(|(mode, basis)| (mode, conjugate(basis))).collect();
    tensor.contract_modes(&bases.iter().map(|(mode, b)| (*mode, b.as_ref())).collect::<Vec<_>>())
}

/// `Y ×ₙ Bₙ` for each listed mode.
pub(crate) fn expand<'m, W: Wide>(
    tensor: TensorRef<W>,
    bases: impl IntoIterator<Item = (usize, &'m Mat<W>)>,
) -> Result<Tensor<W>, Error> {
    let bases = bases.into_iter().map(|(mode, basis)| (mode, basis.transpose()));
    tensor.contract_modes(&bases.collect::<Vec<_>>())
}

/// Takes the span of the orthonormal `basis` out of `mode`.
pub(crate) fn remove_span<W: Wide>(
    tensor: &mut Tensor<W>,
    mode: usize,
    basis: &Mat<W>,
) -> Result<(), Error> {
    if basis.ncols() > 0 {
        let inside = project(tensor.dense(), [(mode, basis)])?;
        subtract(tensor, &expand(inside.dense(), [(mode, basis)])?);
    }
    Ok(())
}

pub(crate) fn subtract<W: Wide>(tensor: &mut Tensor<W>, other: &Tensor<W>) {
    assert_eq!((tensor.shape(), tensor.layout()), (other.shape(), other.layout()));
    tensor.data_mut().iter_mut().zip(other.data()).for_each(|(a, &b)| *a -= b);
}

/// How many entries in a row, in memory, share their index along `mode`.
fn run_length<W: Wide>(tensor: &Tensor<W>, mode: usize) -> usize {
    match tensor.layout() {
        Layout::C => tensor.shape()[mode + 1..].iter().product(),
        Layout::Fortran => tensor.shape()[..mode].iter().product(),
    }
}

/// A copy of some slices of `mode`.
pub(crate) fn slices<W: Wide>(
    tensor: &Tensor<W>,
    mode: usize,
    range: Range<usize>,
) -> Result<Tensor<W>, Error> {
    let (run, mut shape) = (run_length(tensor, mode), tensor.shape().to_vec());
    let mut data = Vec::with_capacity(tensor.data().len() / shape[mode] * range.len());
    for all in tensor.data().chunks(run * shape[mode]) {
        data.extend_from_slice(&all[run * range.start..run * range.end]);
    }
    shape[mode] = range.len();
    Tensor::new(data, &shape, tensor.layout())
}

/// Multiplies slice `i` of `mode` by `scales[i]`.
pub(crate) fn scale_slices<W: Wide>(tensor: &mut Tensor<W>, mode: usize, scales: &[f64]) {
    let run = run_length(tensor, mode);
    for (entries, &scale) in tensor.data_mut().chunks_mut(run).zip(scales.iter().cycle()) {
        entries.iter_mut().for_each(|entry| *entry = entry.times(scale));
    }
}

/// Every mode but one.
pub(crate) fn others(order: usize, mode: usize) -> impl Iterator<Item = usize> + Clone {
    (0..order).filter(move |&other| other != mode)
}
