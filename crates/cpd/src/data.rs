//! The tensor that a solver reads: the caller's, or a compression of it.

use tensor_core::linalg::{conjugate, inner, product};
use tensor_core::{ImputedTensor, Mat, TensorRef, Tucker, Wide};

use crate::error::Error;
use crate::model::factors::{Factors, conjugates, grams, product_except, square_entries};

#[derive(Clone, Copy)]
pub(crate) struct FitData<'a, W: Wide> {
    /// The caller's tensor, or its Tucker core.
    pub tensor: TensorRef<'a, W>,
    /// The core's bases, where the factors keep their full length.
    pub bases: Option<&'a [Mat<W>]>,
    /// The shape of the caller's tensor.
    pub full_shape: &'a [usize],
    /// The squared norm of the caller's observed entries.
    pub squared_norm: f64,
    /// The part of `squared_norm` that the compression discarded.
    pub discarded: f64,
    /// The relative rounding error of the caller's entries.
    pub epsilon: f64,
    /// Whether the values leave room for arithmetic in single precision.
    pub suits_single_precision: bool,
}

impl<'a, W: Wide> FitData<'a, W> {
    /// The same data as a compression. With `keeps_length`, factors stay in the caller's coordinates.
    pub fn compressed_to(&self, tucker: &'a Tucker<W>, keeps_length: bool) -> Self {
        let tensor = tucker.core().dense();
        let discarded = self.squared_norm - tensor.squared_norm();
        Self {
            tensor,
            bases: keeps_length.then(|| tucker.bases()),
            discarded: if discarded > 1e-13 * self.squared_norm { discarded } else { 0.0 },
            ..*self
        }
    }

    /// The number of rows of each factor.
    pub fn factor_lengths(&self) -> &'a [usize] {
        if self.bases.is_some() { self.full_shape } else { self.tensor.shape() }
    }

    /// The MTTKRP of the tensor that the core and its bases represent.
    pub fn mttkrp(&self, mode: usize, duals: &[Mat<W>]) -> Mat<W> {
        let Some(bases) = self.bases else { return self.tensor.mttkrp(mode, duals) };
        let project = |(other, (basis, dual)): (usize, (&Mat<W>, &Mat<W>))| {
            if other == mode {
                Mat::zeros(basis.ncols(), dual.ncols())
            } else {
                product(basis.transpose(), dual)
            }
        };
        let small: Vec<_> = bases.iter().zip(duals).enumerate().map(project).collect();
        product(&bases[mode], self.tensor.mttkrp(mode, &small))
    }

    /// The squared error of `factors`, given its `estimate` from norms and inner products. That
    /// cancels to about 1e-15 of `squared_weights`, so a near-exact fit uses the residual instead.
    pub fn refine_squared_error(
        &self,
        estimate: f64,
        squared_weights: f64,
        factors: &[Mat<W>],
    ) -> f64 {
        let magnitude = squared_weights.max(self.squared_norm);
        if estimate > 1e-7 * magnitude {
            estimate
        } else if self.bases.is_some() {
            estimate.max(1e-14 * magnitude)
        } else {
            self.compute_squared_error(factors)
        }
    }

    /// `‖Y − model‖²` over the observed entries.
    pub fn compute_squared_error(&self, factors: &[Mat<W>]) -> f64 {
        if self.bases.is_none() {
            return self.tensor.squared_distance(factors) + self.discarded;
        }
        let (grams, mttkrp) = (grams(factors), self.mttkrp(0, &conjugates(factors)));
        let model = inner(&conjugate(&grams[0]), &product_except(&grams, &[0]));
        (self.squared_norm - 2.0 * inner(&factors[0], &mttkrp) + model).max(0.0)
    }

    /// Whether `squared_error` is too small for another component to matter.
    pub fn is_exact(&self, squared_error: f64) -> bool {
        let floor = if self.bases.is_some() { 1e-12 } else { self.epsilon.powi(2).max(1e-20) };
        squared_error <= floor * self.squared_norm
    }

    /// `value / ‖Y‖²`, where zero over zero is zero.
    pub fn normalize(&self, value: f64) -> f64 {
        value / self.squared_norm.max(f64::MIN_POSITIVE)
    }
}

/// A copy of a tensor, with a model's values for its missing entries.
pub(crate) type Imputed<'a, W> = Box<dyn ImputedTensor<W> + 'a>;

/// Imputes the missing entries of `tensor` from the model `factors`, in a copy.
pub(crate) fn impute<'a, W: Wide>(
    tensor: TensorRef<'a, W>,
    factors: &[Mat<W>],
) -> Result<Imputed<'a, W>, Error> {
    let mut imputed = tensor.allocate_imputed()?;
    imputed.impute(factors);
    Ok(imputed)
}

/// The number of observed entries in each slice of each mode.
pub(crate) fn count_observed_entries<W: Wide>(
    tensor: TensorRef<W>,
    has_missing_entries: bool,
) -> Vec<Vec<f64>> {
    let shape = tensor.shape().iter();
    if !has_missing_entries {
        return shape.map(|&length| vec![(tensor.size() / length) as f64; length]).collect();
    }
    let ones: Factors<W> = shape.map(|&length| Mat::ones(length, 1)).collect();
    let counts = |sums: &Mat<W>| sums.col_as_slice(0).iter().map(|sum| sum.re()).collect();
    tensor.mask().mttkrps(&ones).iter().map(counts).collect()
}

/// The squared norm of each component of `factors` over the observed entries of `tensor`.
pub(crate) fn compute_observed_norms<W: Wide>(
    tensor: TensorRef<W>,
    factors: &[Mat<W>],
) -> Vec<f64> {
    let squares = square_entries(factors);
    let sums = tensor.mask().mttkrp(0, &squares);
    let sum = |r| W::kernels().dot(sums.col_as_slice(r), squares[0].col_as_slice(r)).re();
    (0..sums.ncols()).map(sum).collect()
}
