//! Data of high rank that is no CP model plus noise, such as images and network weights.
//!
//! It has many minima of about equal error, or none at all. So one continuation in the weight
//! penalty is the whole search: further starts and repairs would confirm nothing.

use std::ops::ControlFlow;

use tensor_core::Wide;
use tensor_core::random::Rng;

use super::local::MAX_START_STEPS;
use super::status::{Confidence, SearchResult};
use super::{MAX_EASY_STEPS, Search, draw_random_factors};
use crate::control::{DEFAULT_TOLERANCE, Stop};
use crate::error::Error;
use crate::model::factors::Factors;
use crate::solver::continuation::{Continuation, run_continuation};
use crate::solver::{Candidate, Distance};

/// A rank-one term that holds this fraction of the squared error is a component that the model lacks.
const MIN_COMPONENT_FRACTION: f64 = 0.06;
/// A term that holds a fraction `g` of the squared error gives the slices a dispersion of a few
/// times `g`. A dispersion of this many times `g` is not due to a few terms.
const MAX_TERM_DISPERSION: f64 = 10.0;
/// The variance of a residual inside a compression, over that outside, up to which it is mostly noise.
const MAX_NOISE_RATIO: f64 = 1.5;
/// The weight ratio from which many components cancel each other.
const MIN_CANCELLING_RATIO: f64 = 3.0;
/// The growth of the squared weights, late in a continuation, that shows them to diverge.
const MIN_DIVERGENT_GROWTH: f64 = 1.1;
/// Where a continuation on a compression resumes on the whole tensor.
const RESUMED_PROGRESS: f64 = 0.5;

impl<W: Wide> Search<'_, W> {
    pub(super) fn continue_from_random(
        &self,
        rank: usize,
        rng: &mut Rng,
    ) -> Result<Continuation<W>, Error> {
        let factors = draw_random_factors(self.problem, rank, rng, self.driver)?;
        run_continuation(self.problem, factors, 0.0, self.driver)
    }

    /// Runs a continuation after the earlier `runs`. Ends the search with its result if the residual
    /// is diffuse, and otherwise returns its factors as an ordinary start.
    pub(super) fn try_continuation(
        &self,
        runs: &[Candidate<W>],
        rng: &mut Rng,
    ) -> Result<ControlFlow<SearchResult<W>, Factors<W>>, Error> {
        let mut best = self.continue_from_random(self.rank, rng)?;
        if self.driver.is_cancelled() || !self.is_diffuse(&best, rng)? {
            return Ok(ControlFlow::Continue(best.end.factors));
        }
        let mut start_count = (runs.len() + 1).min(self.plan.max_starts);
        while start_count < self.plan.min_starts && !self.driver.is_cancelled() {
            let next = self.continue_from_random(self.rank, rng)?;
            best = std::cmp::min_by(best, next, |a, b| {
                a.end.objective().total_cmp(&b.end.objective())
            });
            start_count += 1;
        }
        let (best, confidence) = (self.remove_penalty(best)?, Confidence::ManyMinima);
        Ok(ControlFlow::Break(SearchResult { best, start_count, matching_count: 1, confidence }))
    }

    /// Whether a model that is not clean may be one of diffuse data, rather than lack a component.
    pub(super) fn may_be_diffuse(
        &self,
        candidate: &Candidate<W>,
        rng: &mut Rng,
    ) -> Result<bool, Error> {
        Ok(!self.is_near_noise_floor(candidate)
            && self.measure_concentration(candidate, rng)? < MIN_COMPONENT_FRACTION)
    }

    /// Whether the residual is about as large inside a compression as outside, as white noise is.
    /// That of diffuse data is concentrated in the leading directions.
    fn is_near_noise_floor(&self, candidate: &Candidate<W>) -> bool {
        let data = &self.problem.data;
        let inside_count = data.tensor.size() as f64;
        let outside_count = data.full_shape.iter().product::<usize>() as f64 - inside_count;
        let inside_error = candidate.squared_error() - data.discarded;
        inside_error * outside_count < MAX_NOISE_RATIO * data.discarded * inside_count
    }

    /// Whether the residual is neither noise nor a few missing components. At a very high rank it
    /// looks like noise, but then the weights show that the components cancel.
    fn is_diffuse(&self, continuation: &Continuation<W>, rng: &mut Rng) -> Result<bool, Error> {
        let Continuation { end, weight_growth } = continuation;
        if self.problem.data.is_exact(end.squared_error()) {
            return Ok(false);
        }
        let fraction = self.measure_concentration(end, rng)?;
        let is_cancelling = self.compute_weight_ratio(end) > MIN_CANCELLING_RATIO
            && *weight_growth > MIN_DIVERGENT_GROWTH;
        Ok(fraction < MIN_COMPONENT_FRACTION
            && (is_cancelling || self.measure_dispersion(end) > MAX_TERM_DISPERSION * fraction))
    }

    /// The least-squares minimum next to the end of a continuation if there is one, and otherwise
    /// that end.
    fn remove_penalty(
        &self,
        Continuation { end, weight_growth }: Continuation<W>,
    ) -> Result<Candidate<W>, Error> {
        let max_steps = if !self.plan.may_raise_penalty || self.plan.has_cheap_steps {
            MAX_START_STEPS
        } else if weight_growth < MIN_DIVERGENT_GROWTH {
            MAX_EASY_STEPS
        } else {
            return Ok(end);
        };
        let fit = self.descend(end.factors.clone(), Distance::Near, max_steps)?;
        let is_minimum = fit.summary.stop == Stop::Converged && self.measure_divergence(&fit) < 1.0;
        Ok(if is_minimum || !self.plan.may_raise_penalty { fit.after(&end.summary) } else { end })
    }

    /// Finishes a penalized model on the caller's tensor.
    pub(super) fn finish_penalized(
        &self,
        mut model: Candidate<W>,
        was_compressed: bool,
    ) -> Result<Candidate<W>, Error> {
        if was_compressed {
            // Such components are not confined to the leading subspaces.
            model =
                run_continuation(self.problem, model.factors, RESUMED_PROGRESS, self.driver)?.end;
        }
        if self.driver.settings().tolerance < DEFAULT_TOLERANCE {
            let weight_penalty = model.weight_penalty;
            model = self.refine_with_penalty(model, weight_penalty)?;
        }
        Ok(model)
    }
}
