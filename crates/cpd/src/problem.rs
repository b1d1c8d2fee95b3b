//! An objective on some data.

use tensor_core::random::Rng;
use tensor_core::{Mat, TensorRef, Tucker, Wide, compress};

use crate::data::FitData;
use crate::driver::Evaluation;
use crate::error::Error;
use crate::model::factors::rank_of;
use crate::objective::{FactorConstraints, Objective, Penalties};
use crate::planner::{ProblemStatistics, plan_compression, prefers_single_precision};
use crate::validation::ValidatedTensor;

#[derive(Clone, Copy)]
pub(crate) struct Problem<'a, W: Wide> {
    pub data: FitData<'a, W>,
    pub objective: Objective<'a, W>,
}

impl<'a, W: Wide> Problem<'a, W> {
    /// The squared loss on `tensor`, with no weight penalty.
    pub fn new(tensor: &'a ValidatedTensor<W>, constraints: &'a [FactorConstraints<W>]) -> Self {
        let objective = Objective::new(tensor.missing_count(), constraints);
        Self {
            data: tensor.to_fit_data(),
            objective: objective.with_mean_weight(tensor.mean_weight()),
        }
    }

    /// All that the planner knows of the problem.
    pub fn statistics(&self) -> ProblemStatistics<'a> {
        ProblemStatistics {
            shape: self.data.full_shape,
            working_shape: self.data.tensor.shape(),
            missing_count: self.objective.missing_count,
            mean_weight: self.objective.mean_weight,
            is_general: self.objective.is_general(),
            is_constrained: self.objective.is_constrained(),
            has_bases: self.data.bases.is_some(),
            is_zero: self.data.squared_norm == 0.0,
            is_resident: true,
        }
    }

    /// The same objective on a compression of the tensor. A constraint holds in the caller's
    /// coordinates, so constrained factors keep their full length.
    pub fn on_core(&self, tucker: &'a Tucker<W>) -> Self {
        Self { data: self.data.compressed_to(tucker, self.objective.is_constrained()), ..*self }
    }

    /// The compression that the planner chooses for a model of `rank` components, if any.
    pub fn compress(&self, rank: usize, rng: &mut Rng) -> Result<Option<Tucker<W>>, Error> {
        let core_shape = plan_compression(&self.statistics(), rank);
        Ok(core_shape.map(|shape| compress(self.data.tensor, &shape, rng)).transpose()?)
    }

    /// The problem with no constraints, and with zero for the missing entries.
    pub fn relaxed(&self) -> Self {
        let FitData { tensor, .. } = self.data;
        let tensor = if self.objective.is_masked() { tensor.zero_filled() } else { tensor };
        Self {
            data: FitData { tensor, bases: None, ..self.data },
            objective: self.objective.without_constraints().without_missing_entries(),
        }
    }

    pub fn with_weight_penalty(&self, weight_penalty: f64) -> Self {
        Self { objective: self.objective.with_weight_penalty(weight_penalty), ..*self }
    }

    /// The problem with a weight penalty of `ratio · (relative error)²`, which vanishes for an exact
    /// fit, or with its own if that is higher.
    pub fn with_penalty_ratio(&self, ratio: f64, squared_error: f64) -> Self {
        let weight_penalty = ratio * self.data.normalize(squared_error).min(1.0);
        self.with_weight_penalty(weight_penalty.max(self.objective.weight_penalty))
    }

    /// The tensor, in single precision where that is safe and saves time at `rank`.
    pub fn select_precision(&self, rank: usize) -> TensorRef<'a, W> {
        let is_faster = prefers_single_precision(&self.statistics(), rank);
        self.data.tensor.in_single_precision(is_faster && self.data.suits_single_precision)
    }

    pub fn get_penalties(&self) -> Penalties<'a, W> {
        Penalties {
            objective: self.objective,
            observed_fraction: self.statistics().observed_fraction(),
            squared_norm: self.data.squared_norm,
        }
    }

    /// The value of the model `factors`, whose squared error is known.
    pub fn add_penalty(&self, squared_error: f64, factors: &[Mat<W>]) -> Evaluation {
        let objective = squared_error + self.get_penalties().evaluate(factors);
        Evaluation { objective, squared_error }
    }

    /// The value of a model that no solver has measured.
    pub fn evaluate(&self, factors: &[Mat<W>]) -> Evaluation {
        let loss = match (rank_of(factors), self.data.bases) {
            (0, _) => self.data.squared_norm,
            (_, None) => {
                self.objective.loss.evaluate(self.data.tensor, factors) + self.data.discarded
            }
            (_, Some(_)) => self.data.compute_squared_error(factors),
        };
        self.add_penalty(loss, factors)
    }

    /// See [`ProblemStatistics::estimate_noise_gain`].
    pub fn estimate_noise_gain(&self, squared_error: f64, rank: usize) -> f64 {
        self.statistics().estimate_noise_gain(squared_error, rank)
    }
}
