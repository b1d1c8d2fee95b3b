//! The Gauss–Newton system of the objective from which each `Pₖ` has been eliminated.
//!
//! A sweep holds `Pₖ` fixed, so it overrates the curvature wherever a rotation of `Pₖ` absorbs most
//! of a change. This system leaves those rotations out (Kaufman's variable projection). In the
//! singular vectors of a slice's model, what remains of a change `Δ` is
//! `(σᵢ Δᵢⱼ + σⱼ Δⱼᵢ) / √(σᵢ² + σⱼ²)` for each pair `i < j`, and the diagonal.
//!
//! The loadings move within their span. Across it there is no rotation, and a sweep is exact.

use cpd::Error;
use tensor_core::Mat;
use tensor_core::linalg::{
    Cholesky, Svd, add_product, add_scaled, column_norms, gram, inner, product, qr, scale_columns,
    stacked, svd, unstacked,
};

use crate::iterate::{LOADINGS, PROFILES, SCORES};
use crate::problem::Problem;

/// The least weight by which the damping is scaled, so that a vanished component is damped too.
const MIN_WEIGHT: f64 = 1e-8;

pub(crate) struct Step {
    /// For each factor.
    pub change: Vec<Mat<f64>>,
    pub predicted_decrease: f64,
}

/// The scores of one slice, eliminated from the system.
struct EliminatedScores {
    /// `L⁻¹`, where `L Lᵀ` is their block of the system.
    inverse_factor: Mat<f64>,
    /// `L⁻¹` times their coupling to the shared unknowns.
    coupling: Mat<f64>,
    /// `L⁻¹` times their descent.
    descent: Mat<f64>,
}

/// The damped step from `factors`, where `descent` is half the negative gradient. There is none if
/// the system is singular.
pub(crate) fn compute_step(
    problem: &Problem,
    factors: &[Mat<f64>],
    descent: &[Mat<f64>],
    damping: f64,
) -> Result<Option<Step>, Error> {
    let (scores, rank) = (&factors[SCORES], factors[SCORES].ncols());
    let (span, coordinates) = qr(factors[LOADINGS].as_ref());
    let shared = [factors[PROFILES].clone(), coordinates];
    let size = 2 * rank * rank;
    let weights = Vec::from_iter(column_norms(scores).iter().map(|weight| weight.max(MIN_WEIGHT)));

    let eliminate = |index: usize, system: &mut Mat<f64>| {
        let row = Vec::from_iter(scores.row(index).iter().copied());
        let (mut own, common) = compute_jacobians(&row, &shared, problem.weight_penalty)?;
        let mut own_descent = Mat::from_fn(rank, 1, |r, _| descent[SCORES][(index, r)]);
        for r in 0..rank {
            if problem.is_nonnegative[SCORES] && row[r] <= 0.0 && own_descent[(r, 0)] <= 0.0 {
                own.col_mut(r).fill(0.0);
                own_descent[(r, 0)] = 0.0;
            }
        }
        let mut block = gram(&own);
        (0..rank).for_each(|r| block[(r, r)] += damping);
        let Some(cholesky) = Cholesky::new(block) else { return Ok(None) };
        let inverse_factor = cholesky.inverse_factor();
        let coupling = product(product(&inverse_factor, own.transpose()), &common);
        let mut negated = coupling.clone();
        scale_columns(&mut negated, |_| -1.0);
        add_product(system, common.transpose(), &common);
        add_product(system, negated.transpose(), &coupling);
        let descent = product(&inverse_factor, own_descent);
        Ok::<_, Error>(Some(EliminatedScores { inverse_factor, coupling, descent }))
    };
    let (mut system, slices) =
        problem.sum_over_slices((size, size), size * size * rank * rank / 2, eliminate);
    let Some(slices) = slices.into_iter().collect::<Result<Option<Vec<_>>, _>>()? else {
        return Ok(None);
    };
    for i in 0..size {
        system[(i, i)] += (damping + problem.weight_penalty) * weights[i / rank % rank].powi(2);
    }
    // A loading that is held at zero must leave the span, at the curvature that a sweep has.
    let mut loading_descent = descent[LOADINGS].clone();
    let is_held = |j, r| {
        problem.is_nonnegative[LOADINGS]
            && factors[LOADINGS][(j, r)] <= 0.0
            && descent[LOADINGS][(j, r)] <= 0.0
    };
    let held = Vec::from_iter(
        (0..rank).map(|r| Vec::from_iter((0..span.nrows()).filter(|&j| is_held(j, r)))),
    );
    for (r, rows) in held.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
        let scaled = Mat::from_fn(rows.len(), rank, |i, p| weights[r] * span[(rows[i], p)]);
        let (block, first) = (gram(&scaled), (rank + r) * rank);
        for (p, q) in (0..rank).flat_map(|p| (0..rank).map(move |q| (p, q))) {
            system[(first + p, first + q)] += block[(p, q)];
        }
        rows.iter().for_each(|&j| loading_descent[(j, r)] = 0.0);
    }
    let mut solution =
        stacked(&[descent[PROFILES].clone(), product(span.transpose(), loading_descent)]);
    for slice in &slices {
        add_scaled(&mut solution, -1.0, &product(slice.coupling.transpose(), &slice.descent));
    }
    let Some(cholesky) = Cholesky::new(system) else { return Ok(None) };
    cholesky.solve(&mut solution);

    let mut change = unstacked(&solution, &shared);
    change[1] = product(span, &change[1]);
    for (r, rows) in held.iter().enumerate() {
        rows.iter().for_each(|&j| change[1][(j, r)] = 0.0);
    }
    change.insert(SCORES, Mat::zeros(scores.nrows(), rank));
    for (index, mut slice) in slices.into_iter().enumerate() {
        add_scaled(&mut slice.descent, -1.0, &product(slice.coupling, &solution));
        let row = product(slice.descent.transpose(), slice.inverse_factor);
        change[SCORES].row_mut(index).copy_from(row.row(0));
    }
    let predicted_decrease = change.iter().zip(descent).map(|(a, b)| inner(a, b)).sum();
    Ok(Some(Step { change, predicted_decrease }))
}

/// The Jacobians of a slice's model `H diag(scores) Tᵀ`, less its rotations, and of its penalty: by
/// the scores, and by the entries of `H` and then of `T`, column after column.
fn compute_jacobians(
    scores: &[f64],
    [left, right]: &[Mat<f64>; 2],
    weight_penalty: f64,
) -> Result<(Mat<f64>, Mat<f64>), Error> {
    let rank = scores.len();
    let mut scaled = left.clone();
    scale_columns(&mut scaled, |r| scores[r]);
    let Svd { u, values, v } = svd(product(scaled, right.transpose()).as_ref())?;
    let (u, v) = (u.transpose().to_owned(), v.transpose().to_owned());
    let (rotated_left, rotated_right) = (product(&u, left), product(&v, right));

    // Each pair with the coefficients of `Δᵢⱼ` and `Δⱼᵢ`.
    let weigh_pair = |(i, j): (usize, usize)| match values[i].hypot(values[j]) {
        _ if i == j => (i, j, 1.0, 0.0),
        0.0 => (i, j, 0.0, 0.0),
        norm => (i, j, values[i] / norm, values[j] / norm),
    };
    let pairs =
        Vec::from_iter((0..rank).flat_map(|j| (0..=j).map(move |i| (i, j))).map(weigh_pair));
    // The change `scale · x yᵀ` of the model, with the change of a component's weight.
    let fill =
        |column: &mut [f64], scale: f64, x: &[f64], y: &[f64], (r, weight_change): (usize, f64)| {
            for (entry, &(i, j, upper, lower)) in column.iter_mut().zip(&pairs) {
                *entry = scale * (upper * x[i] * y[j] + lower * x[j] * y[i]);
            }
            column[pairs.len() + r] = scale * weight_penalty.sqrt() * weight_change;
        };
    let mut own = Mat::zeros(pairs.len() + rank, rank);
    let mut common = Mat::zeros(pairs.len() + rank, 2 * rank * rank);
    for (r, &score) in scores.iter().enumerate() {
        let (x, y) = (rotated_left.col_as_slice(r), rotated_right.col_as_slice(r));
        fill(own.col_as_slice_mut(r), 1.0, x, y, (r, 1.0));
        for p in 0..rank {
            let [first, second] = [r, rank + r].map(|column| column * rank + p);
            fill(common.col_as_slice_mut(first), score, u.col_as_slice(p), y, (r, left[(p, r)]));
            fill(common.col_as_slice_mut(second), score, x, v.col_as_slice(p), (r, right[(p, r)]));
        }
    }
    Ok((own, common))
}
