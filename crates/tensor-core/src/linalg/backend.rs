//! faer's decompositions, on one thread and compiled once per scalar type.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::svd::{self, ComputeSvdVectors, SvdParams};
use faer::linalg::{householder, triangular_inverse, triangular_solve};
use faer::{Auto, Conj, Mat, MatMut, MatRef, Par, c64};

use crate::Wide;

/// The unguarded decompositions. `None` means that one did not converge.
pub trait Backend<W>: Sync {
    /// Rising eigenvalues and their vectors, from the lower half.
    fn hermitian_eigen(&self, matrix: MatRef<W>) -> Option<(Vec<f64>, Mat<W>)>;
    /// The thin `U`, falling singular values, and `V`.
    fn svd(&self, matrix: MatRef<W>) -> Option<(Mat<W>, Vec<f64>, Mat<W>)>;
    /// The first `columns` columns of `Q`, and `R`.
    fn qr(&self, matrix: MatRef<W>, columns: usize) -> (Mat<W>, Mat<W>);
    /// Replaces the lower half by its Cholesky factor, if every pivot is positive.
    fn cholesky(&self, matrix: MatMut<W>) -> bool;
    /// The inverse of the lower half.
    fn invert_lower(&self, lower: MatRef<W>) -> Mat<W>;
    /// Applies `(L Lᴴ)⁻¹`.
    fn solve_cholesky(&self, lower: MatRef<W>, rhs: MatMut<W>);
}

pub(crate) struct Faer;

fn with_scratch<R>(size: StackReq, run: impl FnOnce(&mut MemStack) -> R) -> R {
    run(MemStack::new(&mut MemBuffer::new(size)))
}

fn real_parts<W: Wide>(values: &Diag<W>) -> Vec<f64> {
    values.column_vector().iter().map(|value| value.re()).collect()
}

impl<W: Wide> Backend<W> for Faer {
    fn hermitian_eigen(&self, matrix: MatRef<W>) -> Option<(Vec<f64>, Mat<W>)> {
        let (n, wanted) = (matrix.nrows(), ComputeEigenvectors::Yes);
        let (mut values, mut vectors) = (Diag::zeros(n), Mat::zeros(n, n));
        let size = evd::self_adjoint_evd_scratch::<W>(n, wanted, Par::Seq, Default::default());
        with_scratch(size, |stack| {
            let (values, vectors) = (values.as_mut(), Some(vectors.as_mut()));
            evd::self_adjoint_evd(matrix, values, vectors, Par::Seq, stack, Default::default()).ok()
        })?;
        Some((real_parts(&values), vectors))
    }

    fn svd(&self, matrix: MatRef<W>) -> Option<(Mat<W>, Vec<f64>, Mat<W>)> {
        let ((m, n), thin) = (matrix.shape(), ComputeSvdVectors::Thin);
        let k = m.min(n);
        let (mut u, mut values, mut v) = (Mat::zeros(m, k), Diag::zeros(k), Mat::zeros(n, k));
        // Divide and conquer returns wrong vectors for some matrices of low rank.
        let params = SvdParams { recursion_threshold: usize::MAX / 4, ..Auto::<W>::auto() };
        with_scratch(svd::svd_scratch::<W>(m, n, thin, thin, Par::Seq, params.into()), |stack| {
            let (u, v) = (Some(u.as_mut()), Some(v.as_mut()));
            svd::svd(matrix, values.as_mut(), u, v, Par::Seq, stack, params.into()).ok()
        })?;
        Some((u, real_parts(&values), v))
    }

    fn qr(&self, matrix: MatRef<W>, columns: usize) -> (Mat<W>, Mat<W>) {
        let (m, n) = matrix.shape();
        let (k, block) = (m.min(n), qr::recommended_block_size::<W>(m, n));
        let (mut factored, mut coefficients) = (matrix.to_owned(), Mat::zeros(block, k));
        let mut q = Mat::identity(m, columns);
        let size = qr::qr_in_place_scratch::<W>(m, n, block, Par::Seq, Default::default()).or(
            householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<W>(
                m, block, columns,
            ),
        );
        with_scratch(size, |stack| {
            let params = Default::default();
            qr::qr_in_place(factored.as_mut(), coefficients.as_mut(), Par::Seq, stack, params);
            householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
                factored.subcols(0, k),
                coefficients.as_ref(),
                Conj::No,
                q.as_mut(),
                Par::Seq,
                stack,
            );
        });
        (q, Mat::from_fn(k, n, |i, j| if i <= j { factored[(i, j)] } else { W::zero() }))
    }

    fn cholesky(&self, matrix: MatMut<W>) -> bool {
        let size =
            llt::cholesky_in_place_scratch::<W>(matrix.nrows(), Par::Seq, Default::default());
        with_scratch(size, |stack| {
            llt::cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default())
                .is_ok()
        })
    }

    fn invert_lower(&self, lower: MatRef<W>) -> Mat<W> {
        let mut inverse = Mat::zeros(lower.nrows(), lower.nrows());
        triangular_inverse::invert_lower_triangular(inverse.as_mut(), lower, Par::Seq);
        inverse
    }

    fn solve_cholesky(&self, lower: MatRef<W>, mut rhs: MatMut<W>) {
        triangular_solve::solve_lower_triangular_in_place(lower, rhs.as_mut(), Par::Seq);
        triangular_solve::solve_upper_triangular_in_place(lower.adjoint(), rhs, Par::Seq);
    }
}

fn eigen_scratch<W: Wide>(size: usize) -> StackReq {
    let (left, right) = (ComputeEigenvectors::No, ComputeEigenvectors::Yes);
    evd::evd_scratch::<W>(size, left, right, Par::Seq, Default::default())
}

/// Eigenvalues and right vectors; a complex pair gives the real and imaginary part of its vector.
pub(crate) fn real_eigen(matrix: MatRef<f64>) -> Option<(Vec<c64>, Mat<f64>)> {
    let n = matrix.nrows();
    let (mut re, mut im, mut vectors) = (Diag::zeros(n), Diag::zeros(n), Mat::zeros(n, n));
    with_scratch(eigen_scratch::<f64>(n + 2), |stack| {
        let (right, params) = (Some(vectors.as_mut()), Default::default());
        evd::evd_real(matrix, re.as_mut(), im.as_mut(), None, right, Par::Seq, stack, params).ok()
    })?;
    Some(((0..n).map(|i| c64::new(re[i], im[i])).collect(), vectors))
}

/// Eigenvalues and right vectors.
pub(crate) fn complex_eigen(matrix: MatRef<c64>) -> Option<(Vec<c64>, Mat<c64>)> {
    let n = matrix.nrows();
    let (mut values, mut vectors) = (Diag::zeros(n), Mat::zeros(n, n));
    with_scratch(eigen_scratch::<c64>(n + 2), |stack| {
        let right = Some(vectors.as_mut());
        evd::evd_cplx(matrix, values.as_mut(), None, right, Par::Seq, stack, Default::default())
            .ok()
    })?;
    Some(((0..n).map(|i| values[i]).collect(), vectors))
}
