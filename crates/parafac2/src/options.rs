//! The options of a fit.

use cpd::{Control, NonNegative, WeightPenalty};

use crate::Model;

/// The options of a fit that are plain data.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct FitSettings {
    /// Keep all modes non-negative, or these: 0 the scores, 1 the profiles, 2 the loadings
    #[cfg_attr(feature = "clap", arg(long, value_name = "0,2", num_args = 0..=1, require_equals = true))]
    #[cfg_attr(feature = "clap", arg(default_value = "none", default_missing_value = "all"))]
    pub nonneg: NonNegative,
    /// Add X times the sum of the squared weights to the squared error; auto is 0 unless the
    /// weights diverge
    #[cfg_attr(feature = "clap", arg(long, value_name = "auto|X", default_value = "auto"))]
    pub weight_penalty: WeightPenalty,
    /// The number of starts. By default, until several agree
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub starts: Option<usize>,
}

/// The options of [`decompose`](crate::decompose).
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The constraints, the penalty and the number of starts.
    pub settings: FitSettings,
    /// A model of the same slices to refine, in place of the search.
    pub init: Option<Model>,
    /// The seed, the stopping rule and the observer.
    pub control: Control,
}

impl Options {
    /// Sets the non-negative modes: 0 is the scores, 1 the profiles and 2 the loadings.
    pub fn nonneg(mut self, nonneg: NonNegative) -> Self {
        self.settings.nonneg = nonneg;
        self
    }

    /// Sets the coefficient of `Σ weights²`. Zero is plain least squares.
    pub fn weight_penalty(mut self, coefficient: f64) -> Self {
        self.settings.weight_penalty = WeightPenalty::Fixed(coefficient);
        self
    }

    /// Sets the number of starts.
    pub fn starts(mut self, starts: usize) -> Self {
        self.settings.starts = Some(starts);
        self
    }

    /// Sets a model to refine.
    pub fn init(self, model: &Model) -> Self {
        Self { init: Some(model.clone()), ..self }
    }

    cpd::control_setters!();
}
