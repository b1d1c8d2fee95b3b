//! Tucker compression of a tensor in memory.

use crate::linalg::{conjugate, hermitian_eigen, identity, orthonormalize, product};
use crate::random::{Rng, gaussian};
use crate::{Error, Mat, Tensor, TensorRef, Tucker, Wide};

/// Columns that the range finder carries beyond those it returns.
const OVERSAMPLING: usize = 4;

/// Compresses by the sequentially truncated HOSVD to a core of shape `ranks`, with orthonormal
/// bases. A mode that is no longer than its rank keeps the identity.
pub fn compress<W: Wide>(
    tensor: TensorRef<W>,
    ranks: &[usize],
    rng: &mut Rng,
) -> Result<Tucker<W>, Error> {
    let shape = tensor.shape();
    if ranks.len() != shape.len() || ranks.contains(&0) || tensor.size() == 0 {
        return Err(Error::Mismatch(format!("cannot compress shape {shape:?} to {ranks:?}")));
    }
    let mut modes: Vec<_> = (0..shape.len()).filter(|&mode| ranks[mode] < shape[mode]).collect();
    modes.sort_by(|&a, &b| (ranks[a] * shape[b]).cmp(&(ranks[b] * shape[a])));
    let mut bases: Vec<_> = ranks.iter().zip(shape).map(|(&r, &n)| identity(r.min(n))).collect();
    let mut core: Option<Tensor<W>> = None;
    for mode in modes {
        let rest = core.as_ref().map_or(tensor, Tensor::dense);
        let (_, basis, projected) = leading_space(rest, mode, ranks[mode], rng)?;
        core = Some(match projected {
            Some(projected) => projected,
            None => rest.contract(mode, conjugate(&basis).as_ref())?,
        });
        bases[mode] = basis;
    }
    Tucker::new(core.map_or_else(|| tensor.to_tensor(), Ok)?, bases)
}

/// Improves a compression by `sweeps` sweeps of higher-order orthogonal iteration.
pub fn hooi<W: Wide>(
    tensor: TensorRef<W>,
    start: Tucker<W>,
    sweeps: usize,
) -> Result<Tucker<W>, Error> {
    if start.shape() != tensor.shape() {
        let shapes = (start.shape(), tensor.shape());
        return Err(Error::Mismatch(format!("shapes {:?} and {:?} differ", shapes.0, shapes.1)));
    }
    let (mut core, mut bases) = start.into_parts();
    let modes: Vec<_> = (0..bases.len()).filter(|&n| bases[n].ncols() < bases[n].nrows()).collect();
    for &mode in modes.iter().cycle().take(sweeps * modes.len()) {
        let duals: Vec<_> = bases.iter().map(conjugate).collect();
        let others = duals.iter().map(Mat::as_ref).enumerate().filter(|&(other, _)| other != mode);
        let rest = tensor.contract_modes(&others.collect::<Vec<_>>())?;
        let count = bases[mode].ncols();
        bases[mode] = if tensor.shape()[mode] <= long_beyond(count) {
            hermitian_eigen(rest.dense().gram(mode).as_ref())?.1.subcols(0, count).to_owned()
        } else {
            power_step(rest.dense(), mode, bases[mode].clone())?
        };
        core = rest.dense().contract(mode, conjugate(&bases[mode]).as_ref())?;
    }
    Tucker::new(core, bases)
}

/// The `count` largest squared singular values of the unfolding along `mode`, with their left
/// vectors: exact for a short mode, and from a randomised range finder for a long one.
pub fn leading_vectors<W: Wide>(
    tensor: TensorRef<W>,
    mode: usize,
    count: usize,
    rng: &mut Rng,
) -> Result<(Vec<f64>, Mat<W>), Error> {
    let count = count.min(tensor.shape()[mode]);
    leading_space(tensor, mode, count, rng).map(|(values, vectors, _)| (values, vectors))
}

/// The length from which the range finder is cheaper than the Gram matrix and its eigenvectors.
fn long_beyond(count: usize) -> usize {
    3 * (count + OVERSAMPLING)
}

/// Squared singular values, their vectors, and the projected tensor where it comes for free.
type LeadingSpace<W> = (Vec<f64>, Mat<W>, Option<Tensor<W>>);

fn leading_space<W: Wide>(
    tensor: TensorRef<W>,
    mode: usize,
    count: usize,
    rng: &mut Rng,
) -> Result<LeadingSpace<W>, Error> {
    let leading = |tensor: TensorRef<W>| {
        let (values, vectors) = hermitian_eigen(tensor.gram(mode).as_ref())?;
        Ok::<_, Error>((values[..count].to_vec(), vectors.subcols(0, count).to_owned()))
    };
    if tensor.shape()[mode] <= long_beyond(count) {
        let (values, vectors) = leading(tensor)?;
        return Ok((values, vectors, None));
    }
    let width = count + OVERSAMPLING;
    let probe = |(other, &length): (usize, &usize)| {
        if other == mode { Mat::zeros(length, width) } else { gaussian(length, width, rng) }
    };
    let probes: Vec<_> = tensor.shape().iter().enumerate().map(probe).collect();
    // A long mode's matrices rival the tensor, so each is dropped before the next is made.
    let sketch = tensor.mttkrp(mode, &probes);
    drop(probes);
    let basis = orthonormalize(sketch.as_ref());
    drop(sketch);
    let range = power_step(tensor, mode, basis)?;
    let projected = tensor.contract(mode, conjugate(&range).as_ref())?;
    let (values, turn) = leading(projected.dense())?;
    let core = projected.dense().contract(mode, conjugate(&turn).as_ref())?;
    Ok((values, product(&range, &turn), Some(core)))
}

/// An orthonormal basis of `Y₍ₙ₎ Y₍ₙ₎ᴴ basis`.
fn power_step<W: Wide>(tensor: TensorRef<W>, mode: usize, basis: Mat<W>) -> Result<Mat<W>, Error> {
    let projected = tensor.contract(mode, conjugate(&basis).as_ref())?;
    drop(basis);
    Ok(orthonormalize(tensor.cross_gram(mode, &projected).as_ref()))
}
