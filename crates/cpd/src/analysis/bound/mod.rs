//! The Cramér–Rao induced bound (CRIB) on each column's squared angular error.
//!
//! With `J` the Jacobian of the observed entries at unit columns, the bound of a column `a` is
//! `noise² / weight²` times its *spread*: the trace of its block of `(JᴴJ)⁺` across `a`. Spreads are
//! held as `[mode][component]`.

mod exact;
mod gaps;
mod sampled;

use tensor_core::linalg::{Cholesky, qr, select_columns};
use tensor_core::{Kruskal, Mat, TensorRef, Wide};

use super::{Normalized, validate_model};
use crate::control::Control;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, grams, product_except, rank_of};
use crate::solver::information::Complete;

/// Added to the diagonal of `JᴴJ`, which is at most one, so that every model has an inverse.
const RIDGE: f64 = 1e-11;
/// A spread that only the ridge keeps finite.
const UNBOUNDED: f64 = 1e-3 / RIDGE;
/// The figure of a column with no error, as in [`compare`](crate::compare).
const PERFECT_DB: f64 = 320.0;

type Spreads = Vec<Vec<f64>>;

/// How much work the bound of a complete tensor gets.
#[derive(Clone, Copy)]
pub(super) enum Precision<'a> {
    /// Every column to 0.3 dB.
    Full,
    /// The columns of these components to about 1 dB. The other figures are upper limits.
    Rough(&'a [usize]),
}

/// The limits of the work for one [`Precision`].
struct Effort {
    /// The most multiply-adds for an exact bound.
    max_operations: f64,
    /// The relative standard error at which sampling ends.
    standard_error: f64,
    /// The most samples, times the cube of the rank.
    max_sampling_cost: usize,
}

/// About a second. Five standard errors are 0.3 dB.
const FULL_EFFORT: Effort =
    Effort { max_operations: 1.2e10, standard_error: 0.014, max_sampling_cost: 2_000_000_000 };
const ROUGH_EFFORT: Effort =
    Effort { max_operations: 2e7, standard_error: 0.1, max_sampling_cost: 50_000_000 };

/// `−10·log10(squared_angle)`, from 0 for an undetermined column up to 320.
pub fn convert_to_db(squared_angle: f64) -> f64 {
    if squared_angle < 1.0 { (-10.0 * squared_angle.max(0.0).log10()).min(PERFECT_DB) } else { 0.0 }
}

/// The least angular error that an unbiased fit can expect under white Gaussian noise. It ignores
/// constraints, which can only help.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Bound {
    /// For each mode and component, `−10·log10(angle²)` with the angle in radians: from 0 for a
    /// column that the data does not determine, up to 320. Below 20 a column is hard to estimate.
    pub db: Vec<Vec<f64>>,
    /// Whether the figures come from the inverse of the Fisher matrix, rather than an estimate.
    pub exact: bool,
}

impl Bound {
    /// The figure of each component in its worst mode.
    pub fn worst_mode_db(&self) -> Vec<f64> {
        let worst = |r: usize| self.db.iter().map(|mode| mode[r]).fold(PERFECT_DB, f64::min);
        (0..self.db[0].len()).map(worst).collect()
    }
}

/// The bound for a complete tensor: `model` plus noise whose standard deviation is `noise`.
/// [`diagnose`](crate::diagnose) takes the noise and the missing entries from a tensor instead.
pub fn cramer_rao_bound<W: Wide>(
    model: &Kruskal<W>,
    noise: f64,
    control: Control,
) -> Result<Bound, Error> {
    validate_model(model)?;
    if !(0.0..f64::INFINITY).contains(&noise) {
        return Err(Error::invalid_value("the noise", "finite and at least 0", noise));
    }
    bound(&Normalized::new(model, 1.0), None, noise, Precision::Full, &Driver::new(&control)?)
}

/// `gaps` is the tensor, if some of its entries are missing.
pub(super) fn bound<W: Wide>(
    model: &Normalized<W>,
    gaps: Option<TensorRef<W>>,
    noise: f64,
    precision: Precision,
    driver: &Driver,
) -> Result<Bound, Error> {
    let rank = model.weights.len();
    let present: Vec<_> = (0..rank).filter(|&r| model.weights[r] > 0.0).collect();
    let units: Factors<W> = model.units.iter().map(|f| select_columns(f, &present)).collect();
    let mut db = vec![vec![0.0; rank]; units.len()];
    let is_matrix = units.iter().filter(|factor| factor.nrows() > 1).count() < 3;
    if present.is_empty() || is_matrix && present.len() > 1 {
        return Ok(Bound { db, exact: true });
    }
    let (spreads, exact) = match gaps {
        None => {
            let (effort, listed) = match precision {
                Precision::Full => (&FULL_EFFORT, &present[..]),
                Precision::Rough(components) => (&ROUGH_EFFORT, components),
            };
            let is_listed = Vec::from_iter(present.iter().map(|r| listed.contains(r)));
            complete_spreads(&units, &is_listed, effort, driver)?
        }
        Some(tensor) => gaps::spreads(tensor, &units, driver)?,
    };
    for (db, spreads) in db.iter_mut().zip(spreads) {
        for (&r, spread) in present.iter().zip(spreads).filter(|&(_, spread)| spread < UNBOUNDED) {
            db[r] = convert_to_db(spread * (noise / model.weights[r]).powi(2));
        }
    }
    Ok(Bound { db, exact })
}

/// The spreads of a complete tensor, and whether they are exact. Outside a factor's span the modes
/// do not interact, so each is cut to at most `rank` rows first.
fn complete_spreads<W: Wide>(
    units: &[Mat<W>],
    is_listed: &[bool],
    effort: &Effort,
    driver: &Driver,
) -> Result<(Spreads, bool), Error> {
    let rank = rank_of(units);
    let short = |f: &Mat<W>| if f.nrows() > rank { qr(f.as_ref()).1 } else { f.clone() };
    let factors: Factors<W> = units.iter().map(short).collect();
    let grams = grams(&factors);
    let inverses: Vec<_> =
        (0..units.len()).map(|mode| ridge_inverse(product_except(&grams, &[mode]))).collect();
    let exact = exact::is_affordable(&Vec::from_iter(factors.iter().map(Mat::nrows)), rank, effort);
    let mut spreads = match exact {
        true => exact::spreads(&factors, &Complete { grams }, driver)?,
        false => sampled::spreads(&factors, &grams, &inverses, is_listed, effort, driver)?,
    };
    for (mode, spreads) in spreads.iter_mut().enumerate() {
        let outside = (units[mode].nrows() - factors[mode].nrows()) as f64;
        (0..rank).for_each(|r| spreads[r] += outside * inverses[mode][(r, r)].re());
    }
    Ok((spreads, exact))
}

/// `L⁻¹` for `matrix + RIDGE = L Lᴴ`, unless rounding has made that indefinite.
fn inverse_root<W: Wide>(mut matrix: Mat<W>) -> Option<Mat<W>> {
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += W::real(RIDGE));
    Some(Cholesky::new(matrix)?.inverse_factor())
}

fn ridge_inverse<W: Wide>(matrix: Mat<W>) -> Mat<W> {
    let size = matrix.nrows();
    let unbounded = || Mat::from_fn(size, size, |i, j| W::real(f64::from(i == j) / RIDGE));
    inverse_root(matrix).map_or_else(unbounded, |root| tensor_core::linalg::gram(&root))
}
