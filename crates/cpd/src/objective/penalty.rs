//! The penalties as functions of the whole model, and of one factor.

use tensor_core::linalg::{add_scaled, column_norms, conjugate, gram, inner, scale_columns};
use tensor_core::{Mat, Wide};

use super::Objective;
use crate::constraint::Sparsity;
use crate::model::factors::{product_except, rank_of, sum_squared_weights};

/// The largest ridge that stands for an L1 penalty, over the curvature of the loss.
const MAX_RIDGE: f64 = 1e8;

/// The penalties of an objective, in the units of its loss.
pub(crate) struct Penalties<'a, W: Wide> {
    pub objective: Objective<'a, W>,
    /// The mean weight of all entries, where a missing one has none.
    pub observed_fraction: f64,
    /// The squared norm of the observed entries.
    pub squared_norm: f64,
}

/// The penalties as a function of one factor `A`: `tr(AᴴA · gram) + tr(AᴴLA · smoothing)`, plus each
/// column's L1 norm times its coefficient. But for a constant, that is equal to them at the present
/// factor, and nowhere below them.
pub(crate) struct FactorPenalty<W> {
    pub gram: Mat<W>,
    pub smoothing: Mat<W>,
    pub l1_coefficients: Vec<f64>,
}

impl<W: Wide> Penalties<'_, W> {
    /// The sum of all penalties.
    pub fn evaluate(&self, factors: &[Mat<W>]) -> f64 {
        let weight_penalty = self.objective.weight_penalty;
        let mut total =
            if weight_penalty > 0.0 { weight_penalty * sum_squared_weights(factors) } else { 0.0 };
        for (mode, constraints) in self.objective.constraints.iter().enumerate() {
            if let Some(smoothness) = &constraints.smoothness {
                let grams: Vec<_> = factors.iter().map(gram).collect();
                let roughness = gram(&smoothness.differentiate(&factors[mode]));
                let others = conjugate(&product_except(&grams, &[mode]));
                total += self.observed_fraction * inner(&others, &roughness);
            }
            if constraints.sparsity.is_some() {
                let coefficients = self.list_l1_coefficients(mode, factors).into_iter().enumerate();
                let term = |(r, c)| c * Sparsity::compute_l1_norm(factors[mode].col_as_slice(r));
                total += coefficients.map(term).sum::<f64>();
            }
        }
        total
    }

    /// `grams` holds the Gram matrix of each factor.
    pub fn restrict_to_mode(
        &self,
        mode: usize,
        factors: &[Mat<W>],
        grams: &[Mat<W>],
    ) -> FactorPenalty<W> {
        let (rank, others) = (rank_of(factors), product_except(grams, &[mode]));
        let mut ridges: Vec<_> =
            (0..rank).map(|r| self.objective.weight_penalty * others[(r, r)].re()).collect();
        let mut penalty_gram = Mat::zeros(rank, rank);
        for (other, constraints) in self.objective.constraints.iter().enumerate() {
            if let Some(smoothness) = constraints.smoothness.as_ref().filter(|_| other != mode) {
                let mut grams = grams.to_vec();
                grams[other] = gram(&smoothness.differentiate(&factors[other]));
                add_scaled(
                    &mut penalty_gram,
                    self.observed_fraction,
                    &product_except(&grams, &[mode]),
                );
            }
            if constraints.sparsity.is_some() && other != mode {
                // That term is `c‖a‖` for a column `a` here, and `‖a‖ ≤ (‖a‖² + ‖a₀‖²) / (2‖a₀‖)`.
                for (r, coefficient) in
                    self.list_l1_coefficients(other, factors).into_iter().enumerate()
                {
                    let term =
                        coefficient * Sparsity::compute_l1_norm(factors[other].col_as_slice(r));
                    let ridge = term / (2.0 * grams[mode][(r, r)].re());
                    // A zero column gives NaN, which the minimum skips.
                    ridges[r] += ridge.min(MAX_RIDGE * others[(r, r)].re());
                }
            }
        }
        (0..rank).for_each(|r| penalty_gram[(r, r)] += W::real(ridges[r]));
        let mut smoothing = others;
        scale_columns(&mut smoothing, |_| self.observed_fraction);
        FactorPenalty {
            gram: penalty_gram,
            smoothing,
            l1_coefficients: self.list_l1_coefficients(mode, factors),
        }
    }

    /// What multiplies the L1 norm of each column of `mode`.
    fn list_l1_coefficients(&self, mode: usize, factors: &[Mat<W>]) -> Vec<f64> {
        let Some(Sparsity { strength }) = self.objective.constraints[mode].sparsity else {
            return vec![0.0; rank_of(factors)];
        };
        let scale = self.observed_fraction * self.squared_norm / factors[mode].nrows() as f64;
        let mut coefficients = vec![strength * scale.sqrt(); rank_of(factors)];
        for (_, factor) in factors.iter().enumerate().filter(|&(other, _)| other != mode) {
            coefficients.iter_mut().zip(column_norms(factor)).for_each(|(c, norm)| *c *= norm);
        }
        coefficients
    }
}
