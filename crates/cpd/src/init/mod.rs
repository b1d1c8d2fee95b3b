//! Initial factors of a complete tensor.

mod dtld;
mod spectra;
mod whitened;

pub use dtld::Dtld;
pub use spectra::{Spectra, rank_at_gap};
use tensor_core::linalg::{orthonormalize, side_by_side};
use tensor_core::random::{Rng, gaussian};
use tensor_core::{Mat, TensorRef, Wide, leading_vectors};
pub(crate) use whitened::whitened_model;
pub use whitened::{Whitened, whitened_duals};

use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::unit;

/// A way to compute initial factors of a complete tensor.
pub trait Initializer<W: Wide>: Sync {
    /// One matrix of `rank` columns for each mode, with the weights inside or left to the solver.
    /// A long computation reports to `driver`, and ends early once that is cancelled.
    fn initialize(
        &self,
        tensor: TensorRef<W>,
        rank: usize,
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<Vec<Mat<W>>, Error>;
}

/// Random columns, orthonormal where the mode is long enough.
#[derive(Debug, Clone, Copy)]
pub struct Random;

impl<W: Wide> Initializer<W> for Random {
    fn initialize(
        &self,
        tensor: TensorRef<W>,
        rank: usize,
        rng: &mut Rng,
        _: &Driver,
    ) -> Result<Vec<Mat<W>>, Error> {
        let factor = |&length: &usize| {
            let draw = gaussian(length, rank, rng);
            if length >= rank { orthonormalize(draw.as_ref()) } else { unit(&draw) }
        };
        Ok(tensor.shape().iter().map(factor).collect())
    }
}

/// The leading singular vectors of each mode, and random columns where the mode has too few.
#[derive(Debug, Clone, Copy)]
pub struct Svd;

impl<W: Wide> Initializer<W> for Svd {
    fn initialize(
        &self,
        tensor: TensorRef<W>,
        rank: usize,
        rng: &mut Rng,
        _: &Driver,
    ) -> Result<Vec<Mat<W>>, Error> {
        let factor = |mode| {
            let (_, vectors) = leading_vectors(tensor, mode, rank, rng)?;
            let extra = unit(&gaussian(vectors.nrows(), rank - vectors.ncols(), rng));
            Ok(side_by_side(vectors.as_ref(), extra.as_ref()))
        };
        (0..tensor.order()).map(factor).collect()
    }
}

/// The two longest modes, if neither is shorter than the rank.
pub(crate) fn full_rank_pair(shape: &[usize], rank: usize) -> Option<(usize, usize)> {
    let mut modes: Vec<_> = (0..shape.len()).collect();
    modes.sort_by_key(|&mode| std::cmp::Reverse(shape[mode]));
    (shape[modes[1]] >= rank).then_some((modes[0], modes[1]))
}
