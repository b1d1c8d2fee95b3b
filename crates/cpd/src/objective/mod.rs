//! What a fit minimizes: a loss over the observed entries, plus penalties, subject to constraints on
//! each mode. It refers to no tensor and no solver.

mod factor;
mod loss;
mod normalize;
mod penalty;
mod projection;
mod resolve;

pub(crate) use factor::{FactorConstraints, FeasibleSet};
pub(crate) use loss::{Loss, SquaredLoss};
pub(crate) use penalty::{FactorPenalty, Penalties};
pub(crate) use resolve::build_constraints;
use tensor_core::{Mat, Wide};

use crate::error::Error;

#[derive(Clone, Copy)]
pub(crate) struct Objective<'a, W: Wide> {
    pub loss: &'a dyn Loss<W>,
    /// The number of entries that are NaN or have no weight, which the loss skips.
    pub missing_count: usize,
    /// The mean weight of the other entries, of which the largest is 1.
    pub mean_weight: f64,
    /// One for each mode, or empty if no mode has any.
    constraints: &'a [FactorConstraints<W>],
    /// `α`, the coefficient of `Σ weights²`.
    pub weight_penalty: f64,
}

impl<'a, W: Wide> Objective<'a, W> {
    /// The squared loss with equal entry weights and no weight penalty.
    pub fn new(missing_count: usize, constraints: &'a [FactorConstraints<W>]) -> Self {
        let is_constrained = constraints.iter().any(FactorConstraints::is_constrained);
        let constraints = if is_constrained { constraints } else { &[] };
        Self {
            loss: &SquaredLoss,
            missing_count,
            mean_weight: 1.0,
            constraints,
            weight_penalty: 0.0,
        }
    }

    pub fn with_weight_penalty(self, weight_penalty: f64) -> Self {
        Self { weight_penalty, ..self }
    }

    pub fn with_mean_weight(self, mean_weight: f64) -> Self {
        Self { mean_weight, ..self }
    }

    /// The objective of a tensor whose missing entries have been filled in.
    pub fn without_missing_entries(self) -> Self {
        Self { missing_count: 0, mean_weight: 1.0, ..self }
    }

    pub fn without_constraints(self) -> Self {
        self.with_constraints(&[])
    }

    pub fn with_constraints(self, constraints: &'a [FactorConstraints<W>]) -> Self {
        Self { constraints, ..self }
    }

    /// Whether some mode has a roughness or an L1 penalty.
    pub fn has_factor_penalties(&self) -> bool {
        self.constraints.iter().any(|mode| mode.smoothness.is_some() || mode.sparsity.is_some())
    }

    /// Whether the entries count unequally, as some are missing or have a lower weight.
    pub fn is_masked(&self) -> bool {
        self.missing_count > 0 || self.mean_weight < 1.0
    }

    pub fn is_constrained(&self) -> bool {
        !self.constraints.is_empty()
    }

    /// Whether some mode has a constraint or a penalty other than non-negativity.
    pub fn is_general(&self) -> bool {
        self.constraints.iter().any(FactorConstraints::is_general)
    }

    /// The constraints of each mode; none if no mode has any.
    pub fn get_constraints(&self) -> &'a [FactorConstraints<W>] {
        self.constraints
    }

    /// Whether the entries of the factor of `mode` are bounded below by zero.
    pub fn is_nonnegative(&self, mode: usize) -> bool {
        self.constraints.get(mode).is_some_and(|constraints| constraints.is_nonnegative)
    }

    fn list_modes(&self, predicate: impl Fn(&FactorConstraints<W>) -> bool) -> Vec<usize> {
        (0..self.constraints.len()).filter(|&mode| predicate(&self.constraints[mode])).collect()
    }

    pub fn list_nonnegative_modes(&self) -> Vec<usize> {
        self.list_modes(|constraints| constraints.is_nonnegative)
    }

    /// The modes that share one factor.
    pub fn list_shared_modes(&self) -> Vec<usize> {
        self.list_modes(|constraints| constraints.is_shared)
    }

    /// The number of components with a known column, which is the least rank of a feasible model.
    pub fn count_fixed_components(&self) -> usize {
        self.constraints.iter().map(|constraints| constraints.fixed.ncols()).max().unwrap_or(0)
    }

    /// The shortest mode with orthogonal columns, and its length, which limits the rank.
    pub fn find_rank_limit(&self) -> Option<(usize, usize)> {
        let modes = self.list_modes(|constraints| {
            matches!(constraints.set, FeasibleSet::Orthogonal | FeasibleSet::DisjointSupports)
        });
        let lengths = modes.into_iter().map(|mode| (mode, self.constraints[mode].fixed.nrows()));
        lengths.min_by_key(|&(_, length)| length)
    }

    /// Rejects a `rank` at which no model is feasible.
    pub fn validate_rank(&self, rank: usize) -> Result<(), Error> {
        let expected = match (self.count_fixed_components(), self.find_rank_limit()) {
            (count, _) if rank < count => format!("at least {count}, the number of fixed columns"),
            (_, Some((mode, length))) if rank > length => {
                format!("at most {length}, the length of the orthogonal mode {mode}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid_value("the rank", expected, rank))
    }

    /// Adds the weight penalty to an entrywise product of the factors' Gram matrices. The penalty is
    /// the squared norm of each component by itself, so it scales the diagonal by `1 + α`, in the
    /// normal equations of a factor and in every block of the Gauss–Newton matrix alike.
    pub fn penalize_gram(&self, mut gram: Mat<W>) -> Mat<W> {
        (0..gram.nrows())
            .for_each(|r| gram[(r, r)] = gram[(r, r)].times(1.0 + self.weight_penalty));
        gram
    }
}
