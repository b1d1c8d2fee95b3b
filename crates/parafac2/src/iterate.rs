//! A model as the solvers hold it.

use cpd::internal::sum_squared_weights;
use tensor_core::Mat;
use tensor_core::linalg::{normalize_columns, scale_columns};

/// The modes, as indices of [`Iterate::factors`].
pub(crate) const SCORES: usize = 0;
pub(crate) const PROFILES: usize = 1;
pub(crate) const LOADINGS: usize = 2;

/// A model of the slices divided by their norm, with `Bₖ = Pₖ H`.
#[derive(Clone)]
pub(crate) struct Iterate {
    /// `A`, which holds the weights; `H` and `C`, whose columns have unit norm.
    pub factors: Vec<Mat<f64>>,
    /// Each `Bₖ`, where a sweep depends on them; otherwise they follow from the factors.
    pub profiles: Vec<Mat<f64>>,
}

impl Iterate {
    pub fn rank(&self) -> usize {
        self.factors[SCORES].ncols()
    }

    /// `Σ weights²` over the squared norm of the slices.
    pub fn compute_weight_ratio(&self) -> f64 {
        sum_squared_weights(&self.factors)
    }

    /// Moves the scale of `H` and `C` into `A`.
    pub fn normalize(&mut self) {
        for mode in [PROFILES, LOADINGS] {
            let norms = normalize_columns(&mut self.factors[mode]);
            scale_columns(&mut self.factors[SCORES], |r| norms[r]);
        }
    }

    /// `C Dₖ`, where `Dₖ` is `scale · diag(aₖ)`.
    pub fn scale_loadings(&self, index: usize, scale: f64) -> Mat<f64> {
        let mut loadings = self.factors[LOADINGS].clone();
        scale_columns(&mut loadings, |r| scale * self.factors[SCORES][(index, r)]);
        loadings
    }
}

/// Replaces each negative entry by zero.
pub(crate) fn clamp_entries(matrix: &mut Mat<f64>) {
    for j in 0..matrix.ncols() {
        matrix.col_as_slice_mut(j).iter_mut().for_each(|x| *x = x.max(0.0));
    }
}
