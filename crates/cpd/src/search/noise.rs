//! Whether a residual is white noise.

use tensor_core::Wide;
use tensor_core::random::Rng;

use super::Search;
use super::prune::{SURPLUS, has_weak_component};
use super::residual::Residual;
use crate::data::count_observed_entries;
use crate::error::Error;
use crate::problem::Problem;
use crate::solver::{Candidate, Distance};

/// What a rank-one term of white noise may gain, over the noise gain.
pub(super) const NOISE_MARGIN: f64 = 1.2;
/// The fraction of the squared error from which a term dominates the residual.
const MIN_DOMINANT_FRACTION: f64 = 0.4;
/// The steps without the penalties on factors that precede a test of the residual.
const DEBIASING_STEPS: usize = 3;

impl<W: Wide> Search<'_, W> {
    /// Whether the residual holds no component, only noise.
    ///
    /// Measured data at a high rank leaves no single term that stands out either. So where the
    /// answer would set components aside, the residual must also be spread evenly over the slices.
    pub(crate) fn is_clean(&self, candidate: &Candidate<W>, rng: &mut Rng) -> Result<bool, Error> {
        if self.problem.objective.has_factor_penalties() {
            // What a penalty takes from a component is no component that the model lacks.
            let mut constraints = self.problem.objective.get_constraints().to_vec();
            constraints.iter_mut().for_each(|mode| (mode.smoothness, mode.sparsity) = (None, None));
            let objective = self.problem.objective.with_constraints(&constraints);
            let problem = Problem { objective, ..*self.problem };
            let search = Search { problem: &problem, plan: self.plan.clone(), ..*self };
            let unbiased =
                search.descend(candidate.factors.clone(), Distance::Near, DEBIASING_STEPS)?;
            return search.is_clean(&unbiased, rng);
        }
        let squared_error = candidate.squared_error();
        if self.problem.data.is_exact(squared_error) {
            return Ok(true);
        }
        let max_gain =
            NOISE_MARGIN * self.problem.estimate_noise_gain(squared_error, candidate.rank());
        let term =
            Residual::new(self.problem, &candidate.factors)?.find_strongest_term(max_gain, rng);
        let needs_all = || candidate.rank() == self.rank && !self.has_surplus(candidate);
        Ok(term.gain <= max_gain && (needs_all() || self.measure_dispersion(candidate) == 0.0))
    }

    /// What the strongest rank-one term of the residual gains beyond a term of white noise.
    pub(crate) fn measure_excess_gain(
        &self,
        candidate: &Candidate<W>,
        rng: &mut Rng,
    ) -> Result<f64, Error> {
        let squared_error = candidate.squared_error();
        if self.problem.data.is_exact(squared_error) {
            return Ok(squared_error);
        }
        let noise_gain = NOISE_MARGIN * self.problem.estimate_noise_gain(squared_error, self.rank);
        Ok((self.measure_concentration(candidate, rng)? * squared_error - noise_gain).max(0.0))
    }

    /// The fraction of the squared error that the strongest rank-one term of the residual holds.
    pub(super) fn measure_concentration(
        &self,
        candidate: &Candidate<W>,
        rng: &mut Rng,
    ) -> Result<f64, Error> {
        let term = Residual::new(self.problem, &candidate.factors)?
            .find_strongest_term(f64::INFINITY, rng);
        Ok(term.gain / candidate.squared_error())
    }

    /// Whether one rank-one term dominates the residual.
    pub(super) fn lacks_component(
        &self,
        candidate: &Candidate<W>,
        rng: &mut Rng,
    ) -> Result<bool, Error> {
        Ok(self.measure_concentration(candidate, rng)? > MIN_DOMINANT_FRACTION)
    }

    /// Whether some component gains no more than a fit to noise would.
    pub(super) fn has_surplus(&self, candidate: &Candidate<W>) -> bool {
        has_weak_component(self.problem, &candidate.factors, candidate.squared_error(), SURPLUS)
    }

    /// The coefficient of variation of the residual's variance over the slices of the caller's
    /// tensor, in the mode where it is largest; zero if white noise would give as much, if
    /// only a compression of that tensor is at hand, or if its entries have weights.
    pub(super) fn measure_dispersion(&self, candidate: &Candidate<W>) -> f64 {
        let original = self.original;
        if original.data.tensor.shape() != original.data.full_shape
            || original.objective.mean_weight < 1.0
        {
            return 0.0;
        }
        let factors = self.expand(&candidate.factors);
        let (statistics, rank) = (original.statistics(), candidate.rank());
        let degrees_of_freedom = statistics.count_degrees_of_freedom(rank);
        // Slices of high leverage are fitted more closely, by up to the parameters' fraction.
        let leverage = 0.5 * (1.0 - degrees_of_freedom / statistics.observed_count() as f64);
        let measure = |(errors, counts): (Vec<f64>, Vec<f64>)| {
            let slices = || {
                errors
                    .iter()
                    .zip(&counts)
                    .map(|(&e, n)| (e, n - rank as f64))
                    .filter(|s| s.1 >= 1.0)
            };
            let (error, count) = slices().fold((0.0, 0.0), |sum, s| (sum.0 + s.0, sum.1 + s.1));
            let deviation = |(e, n): (f64, f64)| n * (e / n * count / error - 1.0).powi(2);
            let variance = slices().map(deviation).sum::<f64>() / count;
            // Twice the mean of the chi-squared statistic, and more for few slices.
            let expected =
                4.0 * (slices().count() as f64 + 8.0) / degrees_of_freedom + leverage * leverage;
            if variance > expected { variance.sqrt() } else { 0.0 }
        };
        let errors = original.data.tensor.slice_distances(&factors);
        let counts = count_observed_entries(original.data.tensor, statistics.is_masked());
        errors.into_iter().zip(counts).map(measure).fold(0.0, f64::max)
    }
}
