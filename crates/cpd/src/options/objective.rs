//! What a caller can ask a fit to minimize.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;

use tensor_core::{Mat, Tensor, Wide, c64};

use super::{ConstraintKind, ModeConstraint, ModeSet};
use crate::error::Error;

/// The coefficient of `Σ weights²` in the objective. It parses from `auto` or a number.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase", expecting = "\"auto\" or a number"))]
pub enum WeightPenalty {
    /// Zero where a least-squares fit exists, and otherwise enough to bound the weights.
    #[default]
    Auto,
    /// This value. Zero is plain least squares.
    #[cfg_attr(feature = "serde", serde(untagged))]
    Fixed(f64),
}

impl WeightPenalty {
    /// The largest fixed coefficient. At 1 the penalty already halves every weight.
    const MAX: f64 = 1e6;

    /// The coefficient that a fit begins with.
    #[doc(hidden)]
    pub fn get_initial_value(self) -> Result<f64, Error> {
        match self {
            Self::Auto => Ok(0.0),
            Self::Fixed(value @ 0.0..=Self::MAX) => Ok(value),
            Self::Fixed(value) => Err(Self::reject(value)),
        }
    }

    fn reject(actual: impl std::fmt::Display) -> Error {
        let expected = format!("`auto` or from 0 to {:e}", Self::MAX);
        Error::invalid_value("the weight penalty", expected, actual)
    }
}

impl FromStr for WeightPenalty {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "auto" => Ok(Self::Auto),
            _ => text.parse().map(Self::Fixed).map_err(|_| Self::reject(text)),
        }
    }
}

/// The constraints and penalties of the objective.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct ObjectiveSettings {
    /// Keep the factors of all modes, or of these, non-negative
    #[cfg_attr(feature = "clap", arg(long, value_name = "0,2", num_args = 0..=1, require_equals = true))]
    #[cfg_attr(feature = "clap", arg(default_value = "none", default_missing_value = "all"))]
    pub nonneg: ModeSet,
    /// Constrain or penalize these modes: nonneg, unimodal, increasing, decreasing, orthogonal,
    /// simplex, smooth=X or l1=X. Repeatable
    #[cfg_attr(feature = "clap", arg(long = "constraint", value_name = "MODES:KIND"))]
    pub constraints: Vec<ModeConstraint>,
    /// These modes share one factor
    #[cfg_attr(feature = "clap", arg(long, value_name = "MODES", default_value = "none"))]
    pub symmetric: ModeSet,
    /// Add X times the sum of the squared weights to the squared error; auto is 0 unless the
    /// weights diverge
    #[cfg_attr(feature = "clap", arg(long, value_name = "auto|X", default_value = "auto"))]
    pub weight_penalty: WeightPenalty,
    /// The parts of the objective that are arrays.
    #[cfg_attr(feature = "serde", serde(skip))]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub arrays: ObjectiveArrays,
}

impl ObjectiveSettings {
    /// Whether there is a constraint, a penalty on a factor, or entry weights.
    pub fn is_constrained(&self) -> bool {
        self.is_general() || !self.nonneg.is_empty() || !self.constraints.is_empty()
    }

    /// Whether there is any of those but non-negativity.
    pub fn is_general(&self) -> bool {
        self.constraints.iter().any(|constraint| constraint.kind != ConstraintKind::NonNegative)
            || !self.symmetric.is_empty()
            || !self.arrays.fixed.is_empty()
            || self.arrays.entry_weights.is_some()
    }

    /// The constraints and penalties on `mode` of a tensor with `order` modes, each listed once.
    /// What is asked of one mode of a shared factor holds for all of them.
    pub fn list_constraints(
        &self,
        mode: usize,
        order: usize,
    ) -> Result<Vec<ConstraintKind>, Error> {
        let shared = self.symmetric.resolve_modes(order)?;
        let group = if shared.contains(&mode) { shared } else { vec![mode] };
        let named = self.constraints.iter().map(|constraint| (&constraint.modes, &constraint.kind));
        let mut kinds = Vec::new();
        for (modes, kind) in [(&self.nonneg, &ConstraintKind::NonNegative)].into_iter().chain(named)
        {
            kind.validate()?;
            if modes.resolve_modes(order)?.iter().any(|mode| group.contains(mode))
                && !kinds.contains(kind)
            {
                kinds.push(kind.clone());
            }
        }
        Ok(kinds)
    }

    /// The modes whose factors have no negative entry, in a tensor with `order` modes.
    pub fn list_nonnegative_modes(&self, order: usize) -> Result<Vec<usize>, Error> {
        let mut modes = Vec::new();
        for mode in 0..order {
            if self.list_constraints(mode, order)?.iter().any(ConstraintKind::is_nonnegative) {
                modes.push(mode);
            }
        }
        Ok(modes)
    }
}

/// The parts of an objective that are arrays.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ObjectiveArrays {
    /// Known columns for some modes, which as many components keep up to scale. Column `k` of each
    /// mode belongs to the same component.
    pub fixed: BTreeMap<usize, Mat<c64>>,
    /// The weight of each entry in the loss. It broadcasts to the tensor as in NumPy.
    pub entry_weights: Option<Arc<Tensor<f64>>>,
    /// The position of each row of some modes, which smoothness follows. By default the rows are
    /// evenly spaced.
    pub coordinates: BTreeMap<usize, Vec<f64>>,
}

impl ObjectiveArrays {
    /// Sets the known columns of `mode`.
    pub fn fix<W: Wide>(&mut self, mode: usize, columns: &Mat<W>) {
        let convert = |i, k| c64::new(columns[(i, k)].re(), columns[(i, k)].im());
        self.fixed.insert(mode, Mat::from_fn(columns.nrows(), columns.ncols(), convert));
    }
}

/// The objective in which these modes are non-negative.
impl<T: AsRef<[usize]> + ?Sized> From<&T> for ObjectiveSettings {
    fn from(nonneg: &T) -> Self {
        Self { nonneg: ModeSet::Modes(nonneg.as_ref().to_vec()), ..Self::default() }
    }
}
