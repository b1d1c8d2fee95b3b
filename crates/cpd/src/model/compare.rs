//! Matching the components of two models.

use tensor_core::linalg::product;
use tensor_core::{Kruskal, Mat, Wide};

use crate::error::Error;
use crate::model::factors::{product_except, unit, weights};

/// The options of [`compare_with`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CompareOptions {
    /// The modes to leave out, such as that of the samples. Their lengths may differ.
    pub skipped_modes: Vec<usize>,
    /// Whether the factor match score leaves out the ratio of the weights.
    pub ignore_weights: bool,
}

/// How well the components of two models match.
///
/// Every list has one entry for each component of the model with fewer, or of the first if they
/// have as many.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Comparison {
    /// The mean over matched pairs of the product of the columns' absolute cosines, times the
    /// smaller weight over the larger: 1 for equal models.
    pub factor_match_score: f64,
    /// The matching component of the other model.
    pub permutation: Vec<usize>,
    /// The modes that were compared.
    pub modes: Vec<usize>,
    /// For each of them, the absolute value of Tucker's congruence `a·b / (‖a‖‖b‖)` between the
    /// matched columns. That of a component without weight is 0.
    pub congruence: Vec<Vec<f64>>,
    /// For each of them, `−10·log10(angle²)` between the matched columns, with the angle in radians
    /// and blind to sign and phase. Higher is better, up to 320.
    pub angular_error_db: Vec<Vec<f64>>,
}

impl Comparison {
    /// The angular error of each component in its worst mode.
    pub fn worst_mode_db(&self) -> Vec<f64> {
        let worst = |r: usize| {
            self.angular_error_db.iter().map(|mode| mode[r]).fold(f64::INFINITY, f64::min)
        };
        (0..self.permutation.len()).map(worst).collect()
    }
}

/// Matches the components so that the sum of their congruences is greatest.
pub fn compare<W: Wide>(first: &Kruskal<W>, second: &Kruskal<W>) -> Result<Comparison, Error> {
    compare_with(first, second, &CompareOptions::default())
}

/// [`compare`] without some modes, or without the weights.
pub fn compare_with<W: Wide>(
    first: &Kruskal<W>,
    second: &Kruskal<W>,
    options: &CompareOptions,
) -> Result<Comparison, Error> {
    let (shape, other_shape, order) = (first.shape(), second.shape(), first.factors().len());
    if let Some(&mode) = options.skipped_modes.iter().find(|&&mode| mode >= order) {
        return Err(Error::InvalidMode { mode, order });
    }
    let modes = Vec::from_iter((0..order).filter(|mode| !options.skipped_modes.contains(mode)));
    if modes.is_empty() {
        return Err(Error::unsupported("a comparison", "a mode that is not skipped"));
    }
    if other_shape.len() != order || modes.iter().any(|&mode| shape[mode] != other_shape[mode]) {
        return Err(Error::shape_mismatch("the second model", &shape, &other_shape));
    }
    if first.rank().min(second.rank()) == 0 {
        return Err(Error::invalid_value("the rank of a model", "at least 1", 0));
    }
    let models = if first.rank() <= second.rank() { [first, second] } else { [second, first] };
    let [few, many] =
        models.map(|model| Vec::from_iter(modes.iter().map(|&mode| unit(&model.factors()[mode]))));
    let [few_weights, many_weights] = models.map(|model| weights(&model.to_weighted_factors()));
    let cosines: Vec<_> = few.iter().zip(&many).map(|(a, b)| product(a.adjoint(), b)).collect();
    let congruences = product_except(&cosines, &[]);
    let (rows, columns) = congruences.shape();
    let congruence = |r: usize, s: usize| congruences[(r, s)].abs2().sqrt().min(1.0);
    let scores = (0..rows * columns).map(|i| congruence(i / columns, i % columns)).collect();
    let (_, permutation) = lsap::solve(rows, columns, &scores, true)
        .map_err(|_| tensor_core::Error::Decomposition("matching of the components"))?;

    let pairs = || permutation.iter().copied().enumerate();
    let score = |(r, s): (usize, usize)| {
        let (a, b) = (few_weights[r], many_weights[s]);
        congruence(r, s) * if a == b || options.ignore_weights { 1.0 } else { a.min(b) / a.max(b) }
    };
    let angles = |mode: usize| {
        pairs().map(|pair| angle_db(&few[mode], &many[mode], cosines[mode][pair], pair)).collect()
    };
    let compute_congruences = |cosines: &Mat<W>| {
        let is_present = |(r, s): (usize, usize)| few_weights[r] > 0.0 && many_weights[s] > 0.0;
        pairs()
            .map(|pair| f64::from(is_present(pair)) * cosines[pair].abs2().sqrt().min(1.0))
            .collect()
    };
    Ok(Comparison {
        congruence: cosines.iter().map(compute_congruences).collect(),
        modes,
        factor_match_score: pairs().map(score).sum::<f64>() / rows as f64,
        angular_error_db: (0..few.len()).map(angles).collect(),
        permutation,
    })
}

/// The sine comes from the difference itself, as the arccosine loses small angles.
fn angle_db<W: Wide>(a: &Mat<W>, b: &Mat<W>, cosine: W, (r, s): (usize, usize)) -> f64 {
    let differences =
        a.col_as_slice(r).iter().zip(b.col_as_slice(s)).map(|(&a, &b)| b - a * cosine);
    let sine = if cosine == W::zero() { 1.0 } else { differences.map(W::abs2).sum::<f64>().sqrt() };
    -20.0 * sine.atan2(cosine.abs2().sqrt()).max(1e-16).log10()
}
