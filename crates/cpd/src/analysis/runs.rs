//! The slices of a dense tensor, as contiguous runs of entries.

use tensor_core::{Layout, Tensor, Wide};

use crate::error::Error;

/// The number of consecutive entries that share their index in `mode`.
fn get_run_length<W: Wide>(tensor: &Tensor<W>, mode: usize) -> usize {
    match tensor.layout() {
        Layout::C => tensor.shape()[mode + 1..].iter().product(),
        Layout::Fortran => tensor.shape()[..mode].iter().product(),
    }
}

/// Visits each run. `visit` gets its index in `mode`, and its offset in a tensor whose `mode` has
/// length 1.
pub(super) fn for_each_run<W: Wide>(
    tensor: &mut Tensor<W>,
    mode: usize,
    mut visit: impl FnMut(usize, usize, &mut [W]),
) {
    let (length, run_length) = (tensor.shape()[mode], get_run_length(tensor, mode));
    for (block_index, block) in tensor.data_mut().chunks_mut(length * run_length).enumerate() {
        for (index, run) in block.chunks_mut(run_length).enumerate() {
            visit(index, block_index * run_length, run);
        }
    }
}

/// A copy of the slices of `mode` with these `indices`.
pub(super) fn select_slices<W: Wide>(
    tensor: &Tensor<W>,
    mode: usize,
    indices: &[usize],
) -> Result<Tensor<W>, Error> {
    let (mut shape, run_length) = (tensor.shape().to_vec(), get_run_length(tensor, mode));
    let length = std::mem::replace(&mut shape[mode], indices.len());
    let mut selected = Tensor::zeros(&shape, tensor.layout())?;
    for_each_run(&mut selected, mode, |index, offset, run| {
        run.copy_from_slice(
            &tensor.data()[offset * length + indices[index] * run_length..][..run_length],
        );
    });
    Ok(selected)
}
