//! What follows a fit: scoring new samples, judging the model, and choosing its rank.

mod accuracy;
mod bound;
mod core_consistency;
mod diagnostics;
mod guided;
mod outliers;
mod preprocessing;
mod project;
mod rank;
mod runs;
mod split_half;

pub use accuracy::{PredictedAccuracy, estimate_variance, predict_accuracy};
pub use bound::{Bound, convert_to_db, cramer_rao_bound};
pub use diagnostics::{Diagnostics, diagnose};
pub use guided::decompose_guided;
pub use outliers::Outliers;
pub use preprocessing::{Preprocessing, PreprocessingSettings, preprocess};
pub use project::{Projection, project};
pub use rank::{RankOptions, RankRow, RankSelection, fit_ranks, fit_ranks_guided, select_rank};
pub use split_half::{SplitHalf, ValidateOptions, Validation, validate, validate_halves};
use tensor_core::linalg::{normalize_columns, scale_columns};
use tensor_core::{Kruskal, Mat, Wide};

use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::Factors;
use crate::validation::validate_shape;

/// A model with unit columns and weights that are not negative, in the caller's order.
struct Normalized<W> {
    units: Factors<W>,
    weights: Vec<f64>,
}

impl<W: Wide> Normalized<W> {
    /// The weights are divided by `scale`.
    fn new(model: &Kruskal<W>, scale: f64) -> Self {
        let mut units = model.factors().to_vec();
        scale_columns(&mut units[0], |r| model.weights()[r].signum());
        let mut weights: Vec<_> = model.weights().iter().map(|w| w.abs() / scale).collect();
        for factor in &mut units {
            weights.iter_mut().zip(normalize_columns(factor)).for_each(|(w, norm)| *w *= norm);
        }
        Self { units, weights }
    }

    /// The factors, each with an equal share of the weights.
    fn balanced(&self) -> Factors<W> {
        let (mut factors, share) = (self.units.clone(), (self.units.len() as f64).recip());
        factors.iter_mut().for_each(|f| scale_columns(f, |r| self.weights[r].powf(share)));
        factors
    }
}

/// Checks a model that a caller has passed.
fn validate_model<W: Wide>(model: &Kruskal<W>) -> Result<(), Error> {
    validate_shape(&model.shape())?;
    match model.rank() {
        0 => Err(Error::invalid_value("the rank of the model", "at least 1", 0)),
        _ => Ok(()),
    }
}

/// Lets the observer end a job that has no partial result.
fn checkpoint(driver: &Driver, step: usize) -> Result<(), Error> {
    driver.report_start(step).then_some(()).ok_or_else(|| driver.cancellation_error())
}

/// The real inner product of each row of `a` with the same row of `b`.
fn row_overlaps<W: Wide>(a: &Mat<W>, b: &Mat<W>) -> Vec<f64> {
    let mut sums = vec![0.0; a.nrows()];
    for r in 0..a.ncols() {
        let column = a.col_as_slice(r).iter().zip(b.col_as_slice(r));
        sums.iter_mut().zip(column).for_each(|(sum, (&a, &b))| *sum += (a * b.conj()).re());
    }
    sums
}

/// `‖residual‖ / ‖data‖` from their squares, where nothing over nothing is no error.
fn relative(squared_error: f64, squared_norm: f64) -> f64 {
    (squared_error.max(0.0) / squared_norm.max(f64::MIN_POSITIVE)).min(f64::MAX).sqrt()
}
