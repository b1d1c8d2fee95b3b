//! Bounding weights that diverge, by the weight penalty.
//!
//! The *weight ratio* is `Σ weights² / ‖Y‖²`: near 1 for a sound model, and without limit where
//! components cancel or lie in the missing entries.

use tensor_core::Wide;
use tensor_core::random::Rng;

use super::Search;
use crate::control::Stop;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{cancelling_pair, compute_squared_norm, sum_squared_weights};
use crate::solver::continuation::FINAL_PENALTY_RATIO;
use crate::solver::{Candidate, Distance};

/// The weight ratio from which weights are either determined by the data, or bounded.
pub const MAX_WEIGHT_RATIO: f64 = 30.0;
/// The same for the mean square of all entries of the model, over that of the observed data.
const MAX_MEAN_SQUARE_RATIO: f64 = 2.0;
/// The least coefficient that is tried, for a fit whose error is nearly zero.
const MIN_WEIGHT_PENALTY: f64 = 1e-9;
/// The times that the penalty is raised. Each at least doubles it.
const MAX_ROUNDS: usize = 60;
/// The fractions of the squared error that the penalty of a probe adds at least: where the residual
/// is noise, and where it is not, so that its degrees of freedom overstate the evidence.
const MIN_PROBE_FRACTIONS: [f64; 2] = [1e-4, 1e-2];
/// The squared relative error below which a diverging run may have a bounded exact fit nearby.
const MAX_SWAMP_ERROR: f64 = 2e-3;
/// The penalty ratio and the steps of each round that looks for that fit.
const ESCAPE_PENALTY_RATIO: f64 = 0.2;
const ESCAPE_STEPS: usize = 30;

/// Refines `model` under a penalty that rises from `weight_penalty`, until its divergence is under 1.
pub fn raise_weight_penalty<M>(
    mut model: M,
    weight_penalty: f64,
    driver: &Driver,
    refine: impl Fn(M, f64) -> Result<M, Error>,
    measure_divergence: impl Fn(&M) -> f64,
) -> Result<M, Error> {
    let mut weight_penalty = weight_penalty.max(MIN_WEIGHT_PENALTY);
    for _ in 0..MAX_ROUNDS {
        model = refine(model, weight_penalty)?;
        let excess = measure_divergence(&model);
        if excess < 1.0 || driver.is_cancelled() {
            break;
        }
        // Diverging weights fall as about the square root of the penalty.
        weight_penalty *= (excess * excess).clamp(2.0, 10.0);
    }
    Ok(model)
}

impl<W: Wide> Search<'_, W> {
    pub(super) fn compute_weight_ratio(&self, candidate: &Candidate<W>) -> f64 {
        self.problem.data.normalize(sum_squared_weights(&candidate.factors))
    }

    /// The size of the model over its limit: 1 or more if the weight ratio is too high, or if the
    /// imputed values are far above the observed ones.
    pub(super) fn measure_divergence(&self, candidate: &Candidate<W>) -> f64 {
        let weight_excess = self.compute_weight_ratio(candidate) / MAX_WEIGHT_RATIO;
        if !self.problem.objective.is_masked() {
            return weight_excess;
        }
        let mean_square_ratio =
            self.problem.data.normalize(compute_squared_norm(&candidate.factors))
                * self.problem.statistics().observed_fraction();
        weight_excess.max(mean_square_ratio / MAX_MEAN_SQUARE_RATIO)
    }

    /// The squared distance between cancelling components and the limit that they would reach by
    /// diverging. The relative distance is about a tenth of the reciprocal weight ratio.
    fn estimate_border_error(&self, fit: &Candidate<W>) -> f64 {
        (0.1 / self.compute_weight_ratio(fit)).powi(2) * self.problem.data.squared_norm
    }

    /// Returns `fit` as it is if its weights are moderate, or if the data determine them. Otherwise
    /// returns a fit whose weight ratio is under [`MAX_WEIGHT_RATIO`].
    pub(crate) fn bound_weights(
        &self,
        fit: Candidate<W>,
        rng: &mut Rng,
    ) -> Result<Candidate<W>, Error> {
        let data = &self.problem.data;
        // With large enough weights, a diverging fit passes for an exact one.
        let is_exact = data.is_exact(fit.squared_error())
            && !data.is_exact(1e-4 * self.estimate_border_error(&fit));
        if self.measure_divergence(&fit) < 1.0
            || self.driver.is_cancelled()
            || !is_exact && self.are_weights_determined(&fit, rng)?
        {
            return Ok(fit);
        }
        let bounded = raise_weight_penalty(
            fit.clone(),
            (FINAL_PENALTY_RATIO * data.normalize(fit.squared_error())).max(fit.weight_penalty),
            self.driver,
            |model, weight_penalty| self.refine_with_penalty(model, weight_penalty),
            |model| self.measure_divergence(model),
        )?;

        // The penalty can lead out of a swamp, to where a minimum does exist, or from one of many
        // exact fits to another with small weights.
        if is_exact || bounded.squared_error() < fit.squared_error() {
            let other = self.refine(bounded.clone(), Distance::Near)?;
            let is_minimum = data.is_exact(other.squared_error())
                || !is_exact && other.summary.stop == Stop::Converged;
            if is_minimum && self.measure_divergence(&other) < 1.0 {
                return Ok(other);
            }
        }
        Ok(if is_exact { fit } else { bounded })
    }

    /// Whether `fit` is a minimum whose weights withstand a penalty of ten times the noise variance.
    /// The standard deviation of `Σ weights²` is then under half of its value.
    fn are_weights_determined(&self, fit: &Candidate<W>, rng: &mut Rng) -> Result<bool, Error> {
        let is_exact = self.problem.data.is_exact(fit.squared_error());
        if fit.summary.stop != Stop::Converged || fit.weight_penalty > 0.0 || is_exact {
            return Ok(false);
        }
        let is_clean = self.is_clean(fit, rng)?;
        let degrees_of_freedom = self.problem.statistics().count_degrees_of_freedom(fit.rank());
        let significant_error = 10.0 / degrees_of_freedom * fit.squared_error();
        // No solver follows a very narrow valley, so first: the border error must stand out from
        // the noise, and must not be what the residual consists of.
        let border_error = self.estimate_border_error(fit);
        let is_narrow = border_error < significant_error
            || !is_clean && fit.squared_error() < 100.0 * border_error;
        if is_narrow && cancelling_pair(&fit.factors).is_some() {
            return Ok(false);
        }
        let penalty = significant_error
            .max(MIN_PROBE_FRACTIONS[usize::from(!is_clean)] * fit.squared_error());
        let probe =
            self.refine_with_penalty(fit.clone(), penalty / sum_squared_weights(&fit.factors))?;
        let retained = self.compute_weight_ratio(&probe) / self.compute_weight_ratio(fit);
        Ok(probe.summary.stop == Stop::Converged && retained > 0.5)
    }

    /// Where `run` diverges towards a near-exact fit, looks for a bounded minimum: under a penalty
    /// that follows the error down, for as long as each round halves it.
    pub(super) fn escape_swamp(&self, run: Candidate<W>) -> Result<Candidate<W>, Error> {
        let data = &self.problem.data;
        let is_swamp = run.summary.stop != Stop::Converged
            && data.normalize(run.squared_error()) <= MAX_SWAMP_ERROR
            && self.measure_divergence(&run) >= 1.0;
        if !is_swamp || self.plan.is_large {
            return Ok(run);
        }
        let (mut factors, mut previous_error) = (run.factors.clone(), f64::INFINITY);
        let mut squared_error = MAX_SWAMP_ERROR * data.squared_norm;
        while squared_error < 0.5 * previous_error
            && data.normalize(squared_error) > MIN_WEIGHT_PENALTY
        {
            let problem = self.problem.with_penalty_ratio(ESCAPE_PENALTY_RATIO, squared_error);
            let next = Search::new(&problem, self.rank, self.driver).descend(
                factors,
                Distance::Near,
                ESCAPE_STEPS,
            )?;
            (previous_error, squared_error) = (squared_error, next.squared_error());
            factors = next.factors;
        }
        let escaped = self.converge(factors, Distance::Near)?;
        Ok(if escaped.objective() < run.objective() { escaped } else { run })
    }

    pub(super) fn refine_with_penalty(
        &self,
        start: Candidate<W>,
        weight_penalty: f64,
    ) -> Result<Candidate<W>, Error> {
        let problem = self.problem.with_weight_penalty(weight_penalty);
        Search::new(&problem, self.rank, self.driver).refine(start, Distance::Close)
    }
}
