//! Small matrix kernels that run on the calling thread and write in place.

use faer::linalg::matmul::dot::inner_prod;
use faer::linalg::matmul::matmul;
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par};

/// `out` = AB.
pub(crate) fn product(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    matmul(out, Accum::Replace, a, b, 1.0, Par::Seq);
}

/// `out` += `scale` · AB.
pub(crate) fn add_product(out: &mut Mat<f64>, scale: f64, a: &Mat<f64>, b: &Mat<f64>) {
    matmul(out, Accum::Add, a, b, scale, Par::Seq);
}

/// Replaces each entry of `out` by `update` of it and the matching entry of `other`.
pub(crate) fn combine(out: &mut Mat<f64>, other: &Mat<f64>, update: impl Fn(f64, f64) -> f64) {
    for j in 0..out.ncols() {
        for (x, &y) in out.col_as_slice_mut(j).iter_mut().zip(other.col_as_slice(j)) {
            *x = update(*x, y);
        }
    }
}

/// `out` = `source`, as whole columns, which is quicker than `Mat::copy_from`.
pub(crate) fn copy(out: &mut Mat<f64>, source: &Mat<f64>) {
    combine(out, source, |_, x| x);
}

/// The sum of the products of matching entries.
pub(crate) fn inner(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> f64 {
    (0..a.ncols()).map(|j| inner_prod(a.col(j).transpose(), Conj::No, b.col(j), Conj::No)).sum()
}

/// Writes the inverse of `matrix`, which it destroys, by Gauss–Jordan elimination on columns.
/// At these sizes a blocked LU spends longer setting up than this takes.
pub(crate) fn invert(matrix: &mut Mat<f64>, inverse: &mut Mat<f64>) {
    let order = matrix.nrows();
    inverse.fill(0.0);
    inverse.diagonal_mut().fill(1.0);
    for k in 0..order {
        let size = |j: usize| matrix[(k, j)].abs();
        let pivot = (k..order).fold(k, |best, j| if size(j) > size(best) { j } else { best });
        let scale = matrix[(k, pivot)].recip();
        for side in [&mut *matrix, &mut *inverse] {
            faer::perm::swap_cols_idx(side.as_mut(), k, pivot);
            side.col_as_slice_mut(k).iter_mut().for_each(|x| *x *= scale);
        }
        for j in (0..order).filter(|&j| j != k) {
            let factor = matrix[(k, j)];
            for side in [&mut *matrix, &mut *inverse] {
                let (target, source) = side.two_cols_mut(j, k);
                faer::zip!(target, source).for_each(|faer::unzip!(x, y)| *x -= factor * *y);
            }
        }
    }
}
