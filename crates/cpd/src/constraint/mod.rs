//! The constraints and penalties on one factor, each with its proximal map.

mod orthogonality;
mod shape;
mod simplex;
mod smoothness;
mod sparsity;

use std::fmt::Debug;

pub(crate) use orthogonality::{DisjointSupports, Orthogonality};
pub(crate) use shape::{Monotonicity, NonNegativity, Unimodality};
pub(crate) use simplex::Simplex;
pub(crate) use smoothness::Smoothness;
pub(crate) use sparsity::Sparsity;

/// A feasible set for each column of a real factor.
///
/// The set must be a cone: a positive multiple of a feasible column is feasible, because a
/// component's scale moves freely between its modes. It need not be convex.
///
/// ```
/// use cpd::{Constraint, ConstraintKind, DecomposeOptions, Synthetic, decompose};
///
/// /// The first entries are zero.
/// #[derive(Debug)]
/// struct Delay(usize);
///
/// impl Constraint for Delay {
///     fn project_column(&self, column: &mut [f64], _weights: &[f64]) {
///         column[..self.0].fill(0.0);
///     }
/// }
///
/// let (tensor, _) = Synthetic::new(2).shape(&[8, 9, 10]).generate::<f64>()?;
/// let options = DecomposeOptions::default().constraint([1], ConstraintKind::custom(Delay(3)));
/// let fit = decompose(tensor.view(), 2, &options)?;
/// assert_eq!(fit.model.factors()[1].subrows(0, 3).norm_max(), 0.0);
/// # Ok::<(), cpd::Error>(())
/// ```
pub trait Constraint: Debug + Send + Sync {
    /// Replaces `column` by the feasible `x` that minimizes `Σ weights[i] · (x[i] − column[i])²`.
    ///
    /// The weights are positive. They are all equal unless entries are missing or have weights.
    fn project_column(&self, column: &mut [f64], weights: &[f64]);
}
