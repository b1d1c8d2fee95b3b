use tensor_core::Kruskal;

use crate::control::Stop;
use crate::options::Method;
use crate::planner::FitPlan;
use crate::warnings::{Warning, WarningKind};

/// A fitted model, and how far to trust it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fit<W> {
    /// The model, in [`canonical`](crate::canonical) form as far as its constraints allow.
    pub model: Kruskal<W>,
    /// `‖Y − model‖ / ‖Y‖` over the observed entries of the caller's tensor.
    pub relative_error: f64,
    /// The name of the loss.
    pub loss: &'static str,
    /// The minimized value: the loss over the observed entries, times their weights, plus the penalties.
    pub objective: f64,
    /// The coefficient of `Σ weights²` in `objective`; zero for a least-squares fit.
    pub weight_penalty: f64,
    /// The route that was taken, and its settings.
    pub plan: FitPlan,
    /// The method that produced the model; never `Auto`.
    pub method: Method,
    /// The iterations that led to the model. At most `max_iterations` are counted.
    pub iterations: usize,
    /// The relative error after each of them, under the entry weights if there are any.
    pub history: Vec<f64>,
    /// Why the last run ended.
    pub stop: Stop,
    /// The number of starts that were run.
    pub starts: usize,
    /// How many of them ended at the best error.
    pub agreed: usize,
    /// The passes over a tensor outside memory; zero for one inside.
    pub passes: usize,
    /// The number of missing entries.
    pub missing: usize,
    /// The modes whose factors were kept non-negative.
    pub nonneg: Vec<usize>,
    /// For each known column, the index of the component that has it.
    pub fixed_components: Vec<usize>,
    /// What the user should know before trusting the model.
    pub warnings: Vec<Warning>,
}

impl<W> Fit<W> {
    /// Replaces `stop`, and the warning that goes with it.
    #[doc(hidden)]
    pub fn set_stop(&mut self, stop: Stop) {
        self.stop = stop;
        self.warnings.retain(|warning| warning.kind != WarningKind::NotConverged);
        self.warnings.extend(Warning::for_stop(stop));
    }
}
