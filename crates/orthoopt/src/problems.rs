//! Two classic objectives, to use or to copy from.
//!
//! Both work on transposes, such as XᵀA in place of AX. With the thin factor on the left, the large
//! one is read once, in order, which is two to three times as fast when it outgrows the cache.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::dense::{inner, product};
use crate::{Error, Objective};

/// How many rows of A are taken at a time.
const PANEL: usize = 48;

/// f(X) = ½ tr(XᵀAX), least where X spans the eigenvectors of A's p lowest eigenvalues.
#[derive(Clone, Debug)]
pub struct Eigenspace {
    matrix: Mat<f64>,
    point_transposed: Mat<f64>,
    gradient_transposed: Mat<f64>,
}

impl Eigenspace {
    /// The problem for p = `dimension` and the symmetric part of the square `matrix` A, which is
    /// all that the trace depends on.
    pub fn new(matrix: MatRef<'_, f64>, dimension: usize) -> Result<Self, Error> {
        let order = matrix.nrows();
        Error::check_shape("matrix", matrix.shape(), (order, order))?;
        if dimension > order {
            return Err(Error::NotAFrame { rows: order, columns: dimension });
        }
        let matrix = Mat::from_fn(order, order, |i, j| matrix[(i, j)].midpoint(matrix[(j, i)]));
        let wide = Mat::zeros(dimension, order);
        Ok(Self { matrix, point_transposed: wide.clone(), gradient_transposed: wide })
    }
}

impl Objective for Eigenspace {
    fn evaluate(&mut self, point: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>) -> f64 {
        self.point_transposed.copy_from(point.transpose());
        for (first, count) in panels(self.matrix.ncols()) {
            let out = self.gradient_transposed.subcols_mut(first, count);
            product(out, self.point_transposed.as_ref(), self.matrix.subcols(first, count));
        }
        gradient.copy_from(self.gradient_transposed.transpose());
        0.5 * inner(point, gradient.as_ref())
    }

    fn shape(&self) -> Option<(usize, usize)> {
        Some(self.point_transposed.transpose().shape())
    }
}

/// f(X) = ½‖AX − B‖², the Procrustes problem. For p < n it has no closed form, and may have
/// local minima.
#[derive(Clone, Debug)]
pub struct Procrustes {
    source_transposed: Mat<f64>,
    target_transposed: Mat<f64>,
    point_transposed: Mat<f64>,
    gradient_transposed: Mat<f64>,
    residual_panel: Mat<f64>,
}

impl Procrustes {
    /// The problem of mapping the m×n `source` A onto the m×p `target` B.
    pub fn new(source: MatRef<'_, f64>, target: MatRef<'_, f64>) -> Result<Self, Error> {
        Error::check_shape("target", target.shape(), (source.nrows(), target.ncols()))?;
        let wide = Mat::zeros(target.ncols(), source.ncols());
        Ok(Self {
            source_transposed: source.transpose().to_owned(),
            target_transposed: target.transpose().to_owned(),
            point_transposed: wide.clone(),
            gradient_transposed: wide,
            residual_panel: Mat::zeros(target.ncols(), PANEL),
        })
    }
}

impl Objective for Procrustes {
    fn evaluate(&mut self, point: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>) -> f64 {
        self.point_transposed.copy_from(point.transpose());
        self.gradient_transposed.fill(0.0);
        let mut squared_error = 0.0;
        // Each panel of A serves both products while it is in the cache.
        for (first, count) in panels(self.source_transposed.ncols()) {
            let source = self.source_transposed.subcols(first, count);
            let mut residual = self.residual_panel.subcols_mut(0, count);
            product(residual.as_mut(), self.point_transposed.as_ref(), source);
            residual -= self.target_transposed.subcols(first, count);
            squared_error += inner(residual.as_ref(), residual.as_ref());
            matmul(
                &mut self.gradient_transposed,
                Accum::Add,
                &residual,
                source.transpose(),
                1.0,
                Par::Seq,
            );
        }
        gradient.copy_from(self.gradient_transposed.transpose());
        0.5 * squared_error
    }

    fn shape(&self) -> Option<(usize, usize)> {
        Some(self.point_transposed.transpose().shape())
    }
}

/// The first index and the length of each panel.
fn panels(total: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..total).step_by(PANEL).map(move |first| (first, PANEL.min(total - first)))
}
