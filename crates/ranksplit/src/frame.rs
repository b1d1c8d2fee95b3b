//! The subspaces of one mode, in the normal form of Lemma 1.

use tensor_core::linalg::{add_scaled, orthonormalize, product, scale_columns, svd};
use tensor_core::{Error, Mat, Wide};

/// Orthonormal `W` and `U`, turned so that `WᴴU` is diagonal. Then `U = W diag(ξ) + V̄ diag(σ)`,
/// which is equation (3), where the rest's basis `V` is any complement of `W`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Frame<W> {
    /// `W`: the directions that the rest does not reach. A mode that the rest fills has none.
    pub dual: Mat<W>,
    /// `U`: the span of the block's columns.
    pub basis: Mat<W>,
    /// `ξ`: the cosine of each column of `U` with the span of `W`.
    pub cosines: Vec<f64>,
}

impl<W: Wide> Frame<W> {
    /// The normal form of two spans.
    pub fn new(dual: &Mat<W>, basis: &Mat<W>) -> Result<Self, Error> {
        let basis = orthonormalize(basis.as_ref());
        if dual.ncols() == 0 {
            return Ok(Self { dual: dual.clone(), cosines: vec![0.0; basis.ncols()], basis });
        }
        let dual = orthonormalize(dual.as_ref());
        let overlap = svd(product(dual.adjoint(), &basis).as_ref())?;
        Ok(Self {
            dual: product(&dual, &overlap.u),
            basis: product(&basis, &overlap.v),
            cosines: overlap.values.iter().map(|cosine| cosine.min(1.0)).collect(),
        })
    }

    pub fn has_dual(&self) -> bool {
        self.dual.ncols() > 0
    }

    /// `V̄ diag(σ)`: the part of `U` that lies in the span of the rest.
    pub fn shared(&self) -> Mat<W> {
        let mut shared = self.basis.clone();
        if self.has_dual() {
            let mut own = self.dual.clone();
            scale_columns(&mut own, |r| self.cosines[r]);
            add_scaled(&mut shared, -1.0, &own);
        }
        shared
    }
}

/// `1 − σ²σ²⋯`, the divisor in (6), from one cosine per mode. It does not cancel where every σ is
/// near one, and its floor keeps rounding error from filling the core.
pub(crate) fn separation(cosines: impl IntoIterator<Item = f64>) -> f64 {
    cosines.into_iter().fold(0.0, |sum, cosine| sum + (1.0 - sum) * cosine * cosine).max(1e-14)
}
