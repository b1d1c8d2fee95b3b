//! A model as the solvers hold it: one matrix per mode, with the weights inside.

use tensor_core::linalg::{
    add_scaled, column_norms, conjugate, gram, inner, multiply_entries, normalize_columns, product,
    scale_columns, side_by_side,
};
use tensor_core::{Mat, Wide};

pub(crate) type Factors<W> = Vec<Mat<W>>;

pub(crate) fn rank_of<W>(factors: &[Mat<W>]) -> usize {
    factors[0].ncols()
}

/// Each `(r, s)` with `r < s < rank`.
pub(crate) fn component_pairs(rank: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rank).flat_map(|s| (0..s).map(move |r| (r, s)))
}

/// The model with no component.
pub(crate) fn empty<W: Wide>(lengths: &[usize]) -> Factors<W> {
    lengths.iter().map(|&length| Mat::zeros(length, 0)).collect()
}

/// The components of both.
pub(crate) fn joined<W: Wide>(left: &[Mat<W>], right: &[Mat<W>]) -> Factors<W> {
    left.iter().zip(right).map(|(a, b)| side_by_side(a.as_ref(), b.as_ref())).collect()
}

/// The same model with zero columns added, up to `rank`.
pub(crate) fn pad_with_zeros<W: Wide>(factors: &[Mat<W>], rank: usize) -> Factors<W> {
    let zeros = factors.iter().map(|factor| Mat::zeros(factor.nrows(), rank - factor.ncols()));
    joined(factors, &Vec::from_iter(zeros))
}

/// Each factor multiplied by its basis.
pub(crate) fn expand_factors<W: Wide>(bases: &[Mat<W>], factors: &[Mat<W>]) -> Factors<W> {
    bases.iter().zip(factors).map(|(basis, factor)| product(basis, factor)).collect()
}

/// `Aᵀ conj(A)` for each factor `A`.
pub(crate) fn grams<W: Wide>(factors: &[Mat<W>]) -> Vec<Mat<W>> {
    factors.iter().map(|factor| product(factor.transpose(), factor.conjugate())).collect()
}

/// The entrywise product of the matrices of all modes but `skipped`.
pub fn product_except<W: Wide>(matrices: &[Mat<W>], skipped: &[usize]) -> Mat<W> {
    let mut kept = matrices.iter().enumerate().filter(|(mode, _)| !skipped.contains(mode));
    let Some((_, first)) = kept.next() else {
        return Mat::from_fn(matrices[0].nrows(), matrices[0].ncols(), |_, _| W::one());
    };
    let mut all = first.clone();
    kept.for_each(|(_, matrix)| multiply_entries(&mut all, matrix));
    all
}

pub(crate) fn trace<W: Wide>(matrix: &Mat<W>) -> f64 {
    (0..matrix.nrows()).map(|i| matrix[(i, i)].re()).sum()
}

/// The norm of each component.
pub(crate) fn weights<W: Wide>(factors: &[Mat<W>]) -> Vec<f64> {
    let norms: Vec<_> = factors.iter().map(column_norms).collect();
    (0..rank_of(factors)).map(|r| norms.iter().map(|norms| norms[r]).product()).collect()
}

/// `‖model‖²`.
pub(crate) fn compute_squared_norm<W: Wide>(factors: &[Mat<W>]) -> f64 {
    product_except(&grams(factors), &[]).sum().re()
}

/// `Σ weights²`.
pub fn sum_squared_weights<W: Wide>(factors: &[Mat<W>]) -> f64 {
    weights(factors).iter().map(|weight| weight * weight).sum()
}

pub(crate) fn conjugates<W: Wide>(factors: &[Mat<W>]) -> Factors<W> {
    factors.iter().map(conjugate).collect()
}

/// Gives each component the same norm in every mode. One with a zero column is left as it is, so
/// that it can come back.
pub(crate) fn balance<W: Wide>(factors: &mut [Mat<W>]) {
    let norms: Vec<_> = factors.iter().map(column_norms).collect();
    let share = (factors.len() as f64).recip();
    let mean = |r: usize| norms.iter().map(|norms| norms[r]).product::<f64>().powf(share);
    let means: Vec<_> = (0..rank_of(factors)).map(mean).collect();
    for (factor, norms) in factors.iter_mut().zip(&norms) {
        scale_columns(factor, |r| if means[r] > 1e-100 { means[r] / norms[r] } else { 1.0 });
    }
}

pub(crate) fn unit<W: Wide>(matrix: &Mat<W>) -> Mat<W> {
    let mut unit = matrix.clone();
    normalize_columns(&mut unit);
    unit
}

/// The cosine between each two components, as tensors.
pub(crate) fn congruences<W: Wide>(factors: &[Mat<W>]) -> Mat<W> {
    product_except(&Vec::from_iter(factors.iter().map(|factor| gram(&unit(factor)))), &[])
}

/// The lowest, over the components of `a`, of the congruence with the most alike one in `b`.
pub(crate) fn compute_min_congruence<W: Wide>(a: &[Mat<W>], b: &[Mat<W>]) -> f64 {
    let cosines: Vec<_> =
        a.iter().zip(b).map(|(a, b)| product(unit(b).adjoint(), unit(a))).collect();
    let congruences = product_except(&cosines, &[]);
    let best = |r| congruences.col_as_slice(r).iter().map(|x| x.re()).fold(0.0, f64::max);
    (0..rank_of(a)).map(best).fold(1.0, f64::min)
}

/// The two components that cancel most, if they nearly do, with their congruence.
pub fn cancelling_pair<W: Wide>(factors: &[Mat<W>]) -> Option<(usize, usize, f64)> {
    const CANCELLING: f64 = -0.8;
    let congruences = congruences(factors);
    let pairs = component_pairs(rank_of(factors));
    let scored = pairs.map(|(r, s)| (r, s, congruences[(r, s)].re()));
    scored.filter(|pair| pair.2 < CANCELLING).min_by(|a, b| a.2.total_cmp(&b.2))
}

/// `aᴴ b` for two columns.
pub(crate) fn compute_overlap<W: Wide>(a: &[W], b: &[W]) -> W {
    a.iter().zip(b).map(|(a, &b)| a.conj() * b).sum()
}

/// The real inner product of two lists of matrices.
pub(crate) fn dot<W: Wide>(a: &[Mat<W>], b: &[Mat<W>]) -> f64 {
    a.iter().zip(b).map(|(a, b)| inner(a, b)).sum()
}

/// `out += scale · other`, matrix by matrix.
pub(crate) fn add<W: Wide>(out: &mut [Mat<W>], scale: f64, other: &[Mat<W>]) {
    out.iter_mut().zip(other).for_each(|(out, other)| add_scaled(out, scale, other));
}

/// `a + scale · b`, matrix by matrix.
pub(crate) fn plus<W: Wide>(a: &[Mat<W>], scale: f64, b: &[Mat<W>]) -> Factors<W> {
    let mut sum = a.to_vec();
    add(&mut sum, scale, b);
    sum
}

/// The squared magnitude of every entry.
pub(crate) fn square_entries<W: Wide>(factors: &[Mat<W>]) -> Factors<W> {
    let square = |f: &Mat<W>| Mat::from_fn(f.nrows(), f.ncols(), |i, r| W::real(f[(i, r)].abs2()));
    factors.iter().map(square).collect()
}
