//! Roots as the eigenvalues of the companion matrix.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, evd_real, evd_scratch};
use faer::{Mat, Par};

use crate::polynomial::solve_reduced;
use crate::{Error, RootFinder, backward_error, backward_error_bound, evaluate};

const BALANCING_SWEEPS: usize = 50;
const NEWTON_STEPS: usize = 20;

/// A finder to cross-check [`Isolation`](crate::Isolation): it polishes the real parts of the
/// companion matrix's eigenvalues, and keeps those that meet the [`backward_error_bound`].
///
/// It can miss a root that is some 1e16 times smaller than the largest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Companion;

impl RootFinder for Companion {
    fn real_roots(&self, coefficients: &[f64]) -> Result<Vec<f64>, Error> {
        solve_reduced(coefficients, |polynomial| {
            let bound = backward_error_bound(polynomial.len() - 1);
            let is_root = |x: f64| backward_error(polynomial, x) <= 0.5 * bound;
            let estimates = eigenvalue_real_parts(&balanced(companion_matrix(polynomial)))?;
            let polished = estimates.into_iter().map(|x| polish(polynomial, x));
            let mut roots: Vec<f64> = polished.filter(|&x| is_root(x)).collect();
            roots.sort_by(f64::total_cmp);
            roots.dedup_by(|a, b| is_root(a.midpoint(*b)));
            Ok(roots)
        })
    }
}

fn companion_matrix(polynomial: &[f64]) -> Mat<f64> {
    let degree = polynomial.len() - 1;
    Mat::from_fn(degree, degree, |row, column| match row {
        0 => -polynomial[degree - 1 - column] / polynomial[degree],
        _ => f64::from(row == column + 1),
    })
}

/// Parlett and Reinsch's diagonal similarity, which gives each row the size of its column.
fn balanced(mut matrix: Mat<f64>) -> Mat<f64> {
    let order = matrix.nrows();
    for i in (0..order).cycle().take(BALANCING_SWEEPS * order) {
        let others = (0..order).filter(|&j| j != i);
        let row: f64 = others.clone().map(|j| matrix[(i, j)].abs()).sum();
        let column: f64 = others.clone().map(|j| matrix[(j, i)].abs()).sum();
        let factor = (0.5 * (row.log2() - column.log2())).round().exp2();
        for j in others {
            matrix[(i, j)] /= factor;
            matrix[(j, i)] *= factor;
        }
    }
    matrix
}

fn eigenvalue_real_parts(matrix: &Mat<f64>) -> Result<Vec<f64>, Error> {
    let (order, scale) = (matrix.nrows(), matrix.norm_max());
    if !matrix.is_all_finite() || !scale.is_normal() {
        return Err(Error::Eigenvalues);
    }
    let scaled = Mat::from_fn(order, order, |i, j| matrix[(i, j)] / scale);
    let (mut real, mut imaginary) = (Diag::zeros(order), Diag::zeros(order));
    let no = ComputeEigenvectors::No;
    let mut scratch =
        MemBuffer::new(evd_scratch::<f64>(order, no, no, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut scratch);
    let (re, im) = (real.as_mut(), imaginary.as_mut());
    evd_real(scaled.as_ref(), re, im, None, None, Par::Seq, stack, Default::default())
        .map_err(|_| Error::Eigenvalues)?;
    Ok(real.column_vector().iter().map(|x| x * scale).collect())
}

/// Newton's iteration, for as long as it lowers the backward error.
fn polish(polynomial: &[f64], start: f64) -> f64 {
    let derivative: Vec<f64> = (1..polynomial.len()).map(|i| i as f64 * polynomial[i]).collect();
    let improve = |&x: &f64| {
        let next = x - evaluate(polynomial, x) / evaluate(&derivative, x);
        (backward_error(polynomial, next) < backward_error(polynomial, x)).then_some(next)
    };
    std::iter::successors(Some(start), improve).take(NEWTON_STEPS).last().unwrap_or(start)
}
