//! The options of a fit. Each is declared here once: the program derives its arguments from these
//! structures, and Python's keywords are deserialized into them.

mod constraint;
mod modes;
mod objective;

use std::sync::Arc;

pub use constraint::{ConstraintKind, CustomConstraint, ModeConstraint};
pub use modes::ModeSet;
pub use objective::{ObjectiveArrays, ObjectiveSettings, WeightPenalty};
use strum::VariantNames;
use tensor_core::{Kruskal, Mat, Tensor, Wide};

use crate::control::Control;
use crate::error::Error;

/// The error for a method's `name` that is not among those of `M`.
pub fn reject_method_name<M: VariantNames>(name: &str) -> Error {
    Error::UnknownMethod { name: name.into(), known: M::VARIANTS }
}

/// How to fit all components. A named method runs alone; `Auto` does what it takes to be right.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[strum(parse_err_ty = Error, parse_err_fn = reject_method_name::<Method>)]
#[cfg_attr(feature = "serde", derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr))]
pub enum Method {
    /// Compress, search from several starts, repair, and refine.
    #[default]
    Auto,
    /// Levenberg–Marquardt from an initializer that the caller supplies: repeated rank splitting.
    Split,
    /// Levenberg–Marquardt from the whitened start.
    Lm,
    /// Alternating least squares on a dimension tree, from the SVD start.
    FastAls,
    /// The same iterates, with one pass over the tensor for each mode.
    Als,
    /// The direct trilinear decomposition, which does not iterate.
    Dtld,
}

/// The options of a fit that are plain data.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct FitSettings {
    /// auto, split, lm, fastals, als or dtld
    #[cfg_attr(feature = "clap", arg(long, default_value_t))]
    pub method: Method,
    /// The constraints and penalties.
    #[cfg_attr(feature = "serde", serde(flatten))]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub objective: ObjectiveSettings,
    /// The number of starts. By default auto decides, and a named method takes one
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub starts: Option<usize>,
}

/// The options of [`decompose`](crate::decompose).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DecomposeOptions<W> {
    /// The method, the objective and the number of starts.
    pub settings: FitSettings,
    /// A model to refine, in place of the first start. If its rank is lower, components are added.
    pub init: Option<Kruskal<W>>,
    /// The seed, the stopping rule and the observer.
    pub control: Control,
}

impl<W> Default for DecomposeOptions<W> {
    fn default() -> Self {
        Self { settings: FitSettings::default(), init: None, control: Control::default() }
    }
}

impl<W: Wide> DecomposeOptions<W> {
    /// Sets the method.
    pub fn method(mut self, method: Method) -> Self {
        self.settings.method = method;
        self
    }

    /// Sets the non-negative modes.
    pub fn nonneg(mut self, nonneg: ModeSet) -> Self {
        self.settings.objective.nonneg = nonneg;
        self
    }

    /// Adds a constraint or a penalty on `modes`.
    pub fn constraint(mut self, modes: impl Into<ModeSet>, kind: ConstraintKind) -> Self {
        self.settings.objective.constraints.push(ModeConstraint { modes: modes.into(), kind });
        self
    }

    /// Sets known columns of `mode`, which as many components keep up to scale.
    pub fn fix(mut self, mode: usize, columns: &Mat<W>) -> Self {
        self.settings.objective.arrays.fix(mode, columns);
        self
    }

    /// Sets the modes that share one factor.
    pub fn symmetric(mut self, modes: impl Into<ModeSet>) -> Self {
        self.settings.objective.symmetric = modes.into();
        self
    }

    /// Sets the weight of each entry in the loss. `weights` broadcasts to the tensor as in NumPy.
    pub fn entry_weights(mut self, weights: Tensor<f64>) -> Self {
        self.settings.objective.arrays.entry_weights = Some(Arc::new(weights));
        self
    }

    /// Sets the position of each row of `mode`, which smoothness follows.
    pub fn coordinates(mut self, mode: usize, coordinates: Vec<f64>) -> Self {
        self.settings.objective.arrays.coordinates.insert(mode, coordinates);
        self
    }

    /// Sets the coefficient of `Σ weights²`. Zero is plain least squares.
    pub fn weight_penalty(mut self, coefficient: f64) -> Self {
        self.settings.objective.weight_penalty = WeightPenalty::Fixed(coefficient);
        self
    }

    /// Sets the number of starts.
    pub fn starts(mut self, starts: usize) -> Self {
        self.settings.starts = Some(starts);
        self
    }

    /// Sets a model to refine.
    pub fn init(self, model: &Kruskal<W>) -> Self {
        Self { init: Some(model.clone()), ..self }
    }

    crate::control_setters!();
}
