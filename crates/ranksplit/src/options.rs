//! What a caller can ask of [`extract`](crate::extract) and [`split`](crate::split).

use cpd::internal::reject_method_name;
use cpd::{Control, Error, ObjectiveSettings, WeightPenalty};
use tensor_core::{Kruskal, Wide};

/// How to split components off. A named method runs alone; `Auto` does what it takes to be right.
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
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = Error, parse_err_fn = reject_method_name::<SplitMethod>)]
#[cfg_attr(feature = "serde", derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr))]
pub enum SplitMethod {
    /// `AsuExact` where that pays and verifies, and otherwise a fit of all components.
    #[default]
    Auto,
    /// Algorithm 1 of Phan, Tichavský and Cichocki: one or two components of a real tensor with
    /// three modes, none shorter than the rank.
    Asu,
    /// The exact subspace update, accelerated. Two modes must be at least as long as the rank.
    AsuExact,
}

/// The options of a split that are plain data.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct SplitSettings {
    /// The number of components to take out. By default those of near, if it has fewer than the
    /// rank; otherwise 2, or 1 below rank 4
    #[cfg_attr(feature = "clap", arg(long, value_name = "K"))]
    pub count: Option<usize>,
    /// auto, asu or asu-exact
    #[cfg_attr(feature = "clap", arg(long, default_value_t))]
    pub method: SplitMethod,
    /// The constraints and penalties, any of which makes a fit of all components necessary.
    #[cfg_attr(feature = "serde", serde(flatten))]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub objective: ObjectiveSettings,
}

/// The options of [`extract`](crate::extract) and [`split`](crate::split).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ExtractOptions<W> {
    /// The number of components and the method.
    pub settings: SplitSettings,
    /// A model whose first K components lie near the requested ones. Without it, the result is the
    /// strongest components where the weights are clearly apart, and any where they are alike.
    pub near: Option<Kruskal<W>>,
    /// The seed, the stopping rule and the observer.
    pub control: Control,
}

impl<W> Default for ExtractOptions<W> {
    fn default() -> Self {
        Self { settings: SplitSettings::default(), near: None, control: Control::default() }
    }
}

impl<W: Wide> ExtractOptions<W> {
    /// Sets the number of components.
    pub fn count(mut self, count: usize) -> Self {
        self.settings.count = Some(count);
        self
    }

    /// Sets the method.
    pub fn method(mut self, method: SplitMethod) -> Self {
        self.settings.method = method;
        self
    }

    /// Sets the coefficient of `Σ weights²` in a fit of all components.
    pub fn weight_penalty(mut self, coefficient: f64) -> Self {
        self.settings.objective.weight_penalty = WeightPenalty::Fixed(coefficient);
        self
    }

    /// Sets the constraints and penalties of a fit of all components.
    pub fn objective(mut self, objective: ObjectiveSettings) -> Self {
        self.settings.objective = objective;
        self
    }

    /// Sets the components to look for.
    pub fn near(self, model: &Kruskal<W>) -> Self {
        Self { near: Some(model.clone()), ..self }
    }

    cpd::control_setters!();

    /// The options of a fit of all components under `control`.
    pub(crate) fn to_fit_options(&self, control: Control) -> cpd::DecomposeOptions<W> {
        let mut options = cpd::DecomposeOptions::default().control(control);
        options.settings.objective = self.settings.objective.clone();
        options
    }
}
