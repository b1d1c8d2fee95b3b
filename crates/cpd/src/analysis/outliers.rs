//! The slices that stand out from the others of their mode.

use super::Diagnostics;

/// Multiples of the median residual. Below the first no slice is an outlier, and above the second
/// each is, however much the others vary.
const RESIDUAL_RATIOS: (f64, f64) = (1.5, 3.5);
/// Below this relative error, residuals are rounding error.
const EXACT_ERROR: f64 = 1e-6;

/// The outliers of one mode, as indices, the most extreme first.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Outliers {
    /// The slices that the model fits badly.
    pub residual: Vec<usize>,
    /// The slices that decide much of their own fit.
    pub leverage: Vec<usize>,
}

impl Diagnostics {
    /// The outliers of `mode`.
    ///
    /// # Panics
    /// If the model has no such mode.
    pub fn find_outliers(&self, mode: usize) -> Outliers {
        let (residual, leverage) = (&self.residual[mode], &self.leverage[mode]);
        let is_exact = self.relative_error < EXACT_ERROR;
        let residual_limit =
            if is_exact { f64::INFINITY } else { compute_residual_limit(residual) };
        Outliers {
            residual: find_above(residual, residual_limit),
            leverage: find_above(leverage, compute_leverage_limit(leverage)),
        }
    }
}

/// The indices of the values above `limit`, highest first.
fn find_above(values: &[f64], limit: f64) -> Vec<usize> {
    let mut indices: Vec<_> = (0..values.len()).filter(|&index| values[index] > limit).collect();
    indices.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    indices
}

/// The largest value that a log-normal distribution of this spread is likely to give.
fn compute_residual_limit(residual: &[f64]) -> f64 {
    let logs =
        Vec::from_iter(residual.iter().filter(|&&value| value > 0.0).map(|value| value.ln()));
    let median = compute_median(logs.clone());
    let deviation = 1.4826 * compute_median(logs.iter().map(|log| (log - median).abs()).collect());
    let max_score = 1.0 + (2.0 * (residual.len() as f64).ln()).sqrt();
    median.exp() * (max_score * deviation).exp().clamp(RESIDUAL_RATIOS.0, RESIDUAL_RATIOS.1)
}

/// More than any row of a Gaussian factor is likely to have, by the tail bound of χ².
fn compute_leverage_limit(leverage: &[f64]) -> f64 {
    let (length, rank) = (leverage.len() as f64, leverage.iter().sum::<f64>());
    let log_odds = length.ln() + 1.0;
    (rank + 2.0 * (rank * log_odds).sqrt() + 2.0 * log_odds) / length
}

fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let middle = [values.len().saturating_sub(1) / 2, values.len() / 2];
    middle.iter().filter_map(|&index| values.get(index)).sum::<f64>() / 2.0
}
