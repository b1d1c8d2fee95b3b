//! Small slices with nearly the same minima: the columns in a basis of their leading subspace, and
//! the rows reduced by a QR decomposition, which loses nothing.

use cpd::Error;
use cpd::internal::Driver;
use rayon::prelude::*;
use tensor_core::Mat;
use tensor_core::linalg::{
    add_product, hermitian_eigen, identity, orthonormalize, product, qr, scale_columns,
};
use tensor_core::random::{Rng, gaussian};

use crate::iterate::{Iterate, LOADINGS, PROFILES};
use crate::problem::Problem;
use crate::slices::Slice;

/// The columns that are kept beyond twice the rank.
pub(crate) const OVERSAMPLING: usize = 12;
/// The passes of subspace iteration.
const PASS_COUNT: usize = 2;
/// The rounding error of a difference of squared norms.
const ROUNDING: f64 = 1e-13;

pub(crate) struct Compression {
    /// Orthonormal columns, in descending order of what they explain.
    pub basis: Mat<f64>,
    /// What each of them explains, as a fraction of the squared norm.
    pub eigenvalues: Vec<f64>,
    cores: Vec<Mat<f64>>,
    /// The squared norm of what the basis leaves out, over that of the slices.
    discarded: f64,
}

impl Compression {
    /// Compresses the slices of `problem`, with their missing entries imputed from `model`.
    pub fn new(
        problem: &Problem,
        rank: usize,
        model: Option<&Iterate>,
        driver: &Driver,
        rng: &mut Rng,
    ) -> Result<Self, Error> {
        let (column_count, width) = (problem.column_count(), 2 * rank + OVERSAMPLING);
        let mut basis = match column_count <= width {
            true => identity(column_count),
            false => gaussian(column_count, width, rng),
        };
        for pass in 0..if column_count <= width { 0 } else { PASS_COUNT } {
            basis = orthonormalize(multiply_by_gram(problem, model, &basis).as_ref());
            if !driver.report_start(pass + 1) {
                break;
            }
        }
        let scaled = divide_by_norm(problem, &basis);
        let compress = |index| {
            problem.with_imputed_slice(index, model, |values| {
                let core = qr(product(values, &scaled).as_ref()).1;
                let discarded =
                    problem.measure_squared_norm(index, values) - core.squared_norm_l2();
                (core, discarded)
            })
        };
        let (cores, discarded): (Vec<_>, Vec<f64>) =
            problem.iterate_slices(width).map(compress).unzip();
        let discarded = Some(discarded.iter().sum()).filter(|&sum| sum > ROUNDING).unwrap_or(0.0);

        let mut gram = Mat::zeros(basis.ncols(), basis.ncols());
        cores.iter().for_each(|core| add_product(&mut gram, core.transpose(), core));
        let (eigenvalues, rotation) = hermitian_eigen(gram.as_ref())?;
        let cores = cores.iter().map(|core| product(core, &rotation)).collect();
        Ok(Self { basis: product(basis, rotation), eigenvalues, cores, discarded })
    }

    /// The squared error of `rank` components with free profiles, which no PARAFAC2 model is below.
    pub fn compute_error_bound(&self, rank: usize) -> f64 {
        self.discarded + self.eigenvalues[rank..].iter().sum::<f64>().max(0.0)
    }

    pub fn list_slices(&self) -> Vec<Slice<'_>> {
        self.cores.iter().map(|core| Slice::new(core.as_ref())).collect()
    }

    /// The objective of `original` on `slices`, which are this compression's, without a constraint
    /// on the profiles. Non-negative loadings keep their full length.
    pub fn create_problem<'a>(
        &'a self,
        original: &Problem<'a>,
        slices: &'a [Slice<'a>],
    ) -> Problem<'a> {
        let mut is_nonnegative = original.is_nonnegative;
        is_nonnegative[PROFILES] = false;
        Problem {
            slices,
            norm: 1.0,
            discarded: self.discarded,
            basis: is_nonnegative[LOADINGS].then_some(&self.basis),
            is_nonnegative,
            ..*original
        }
    }
}

fn divide_by_norm(problem: &Problem, matrix: &Mat<f64>) -> Mat<f64> {
    let mut scaled = matrix.clone();
    scale_columns(&mut scaled, |_| problem.norm.recip());
    scaled
}

/// `Σ Xₖᵀ Xₖ · matrix`, over the norm of the slices.
fn multiply_by_gram(problem: &Problem, model: Option<&Iterate>, matrix: &Mat<f64>) -> Mat<f64> {
    let scaled = divide_by_norm(problem, matrix);
    let add_term = |index, sum: &mut Mat<f64>| {
        problem.with_imputed_slice(index, model, |values| {
            add_product(sum, values.transpose(), product(values, &scaled));
        });
    };
    let work = problem.slices[0].values().nrows() * matrix.nrows() * matrix.ncols();
    divide_by_norm(problem, &problem.sum_over_slices(matrix.shape(), work, add_term).0)
}
