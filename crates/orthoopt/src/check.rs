//! Checking a gradient against finite differences.

use faer::{Mat, MatRef};

use crate::objective::evaluate_checked;
use crate::{Error, Objective};

/// Near ε^⅓, where truncation and rounding in a central difference balance.
const SPACING: f64 = 1e-5;

/// How far the objective's gradient at `point` is from central differences of its value, relative
/// to the larger of the two. A right gradient gives about 1e-7 or less, unless it is near zero.
///
/// Each entry is moved in turn, so this takes 2np evaluations, slightly off the manifold.
pub fn gradient_error(objective: &mut dyn Objective, point: MatRef<'_, f64>) -> Result<f64, Error> {
    let (_, gradient) = evaluate_checked(objective, point)?;
    let mut moved = point.to_owned();
    let mut differences = Mat::<f64>::zeros(point.nrows(), point.ncols());
    for j in 0..point.ncols() {
        for i in 0..point.nrows() {
            for offset in [SPACING, -SPACING] {
                moved[(i, j)] = point[(i, j)] + offset;
                differences[(i, j)] +=
                    evaluate_checked(objective, moved.as_ref())?.0 / (2.0 * offset);
            }
            moved[(i, j)] = point[(i, j)];
        }
    }
    let size = gradient.norm_l2().max(differences.norm_l2()).max(f64::MIN_POSITIVE);
    Ok((gradient - differences).norm_l2() / size)
}
