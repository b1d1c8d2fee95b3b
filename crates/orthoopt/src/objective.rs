use faer::{Mat, MatMut, MatRef};

use crate::Error;

/// A smooth function of an n×p matrix.
pub trait Objective {
    /// Returns f(X) and overwrites all of `gradient` with the Euclidean gradient ∂f/∂X.
    ///
    /// Returning +∞ refuses the point, and a shorter step is tried.
    fn evaluate(&mut self, point: MatRef<'_, f64>, gradient: MatMut<'_, f64>) -> f64;

    /// The rows and columns that a point must have, where the objective knows them.
    fn shape(&self) -> Option<(usize, usize)> {
        None
    }
}

impl<F: FnMut(MatRef<'_, f64>, MatMut<'_, f64>) -> f64> Objective for F {
    fn evaluate(&mut self, point: MatRef<'_, f64>, gradient: MatMut<'_, f64>) -> f64 {
        self(point, gradient)
    }
}

/// Evaluates at a point that the caller chose, where everything must fit and be finite.
pub(crate) fn evaluate_checked(
    objective: &mut dyn Objective,
    point: MatRef<'_, f64>,
) -> Result<(f64, Mat<f64>), Error> {
    Error::check_shape("point", point.shape(), objective.shape().unwrap_or(point.shape()))?;
    let mut gradient = Mat::zeros(point.nrows(), point.ncols());
    let value = objective.evaluate(point, gradient.as_mut());
    if !value.is_finite() {
        return Err(Error::ValueNotFinite);
    }
    if !gradient.is_all_finite() {
        return Err(Error::GradientNotFinite);
    }
    Ok((value, gradient))
}
