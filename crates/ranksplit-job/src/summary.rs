//! How a fit went, as JSON and as a table.

use ranksplit::tensor_core::c64;
use ranksplit::{ExtractionMethod, Method, SplitMethod, Stop};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

use crate::answer::warning_kinds;
use crate::table::{first_few, missing, number};
use crate::{Answer, FitPlan, InputSummary, Table, Warning};

/// What `decompose`, `extract`, `split` and `project` say about their result.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    /// The shape and the mode names of the tensor.
    #[serde(flatten)]
    pub input: InputSummary,
    /// The rank of the whole tensor's model.
    pub rank: usize,
    /// The number of missing entries.
    pub missing: usize,
    /// What produced the result, after any fallback.
    #[serde(serialize_with = "serialize_display")]
    pub method: ResultMethod,
    /// `‖X − model‖ / ‖X‖` over the observed entries. The model of a split is its two blocks.
    pub relative_error: f64,
    /// The iterations that led to the result.
    pub iterations: usize,
    /// Why they ended.
    pub stop: Stop,
    /// The passes over a tensor outside memory; zero for one inside.
    #[serde(skip_serializing_if = "is_zero")]
    pub passes: usize,
    /// From the tensor being in memory, or from the first pass, to the finished result.
    pub seconds: f64,
    /// The weight of each component found.
    pub weights: Vec<f64>,
    /// The fit of all components, if there was one.
    #[serde(flatten)]
    pub fit: Option<FitDetails>,
    /// What only this kind of job has to say.
    #[serde(flatten)]
    pub details: Details,
    /// What the user should know before trusting the result.
    pub warnings: Vec<Warning>,
}

/// What produced a result. It prints as the method's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum ResultMethod {
    /// A fit of all components.
    #[strum(to_string = "{0}")]
    Fit(Method),
    /// A split.
    #[strum(to_string = "{0}")]
    Split(SplitMethod),
    /// A projection of new samples.
    #[strum(to_string = "least-squares")]
    LeastSquares,
}

impl From<ExtractionMethod> for ResultMethod {
    fn from(method: ExtractionMethod) -> Self {
        match method {
            ExtractionMethod::FullFit(method) => Self::Fit(method),
            ExtractionMethod::Split(method) => Self::Split(method),
        }
    }
}

/// The part of a [`Summary`] that every fit of all components has.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FitDetails {
    /// The coefficient of `Σ weights²` that the fit ended with.
    pub weight_penalty: f64,
    /// The route, and its reason.
    pub plan: FitPlan,
}

/// A score of a new sample: a number in JSON, or `[re, im]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Score {
    /// Under a real model.
    Real(f64),
    /// Under a complex model.
    Complex(f64, f64),
}

/// The part of a [`Summary`] that depends on the job.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Details {
    /// From `decompose`.
    Fit {
        /// The name of the loss.
        loss: &'static str,
        /// The minimized value: the loss plus the penalties.
        objective: f64,
        /// The modes that were kept non-negative.
        nonneg: Vec<usize>,
        /// The other constraints of each mode that has any.
        constraints: BTreeMap<usize, Vec<String>>,
        /// The number of starts that were run.
        starts: usize,
        /// How many of them ended at the best error.
        agreed: usize,
    },
    /// From `extract` and `split`.
    Extraction {
        /// The number of components taken out.
        count: usize,
        /// Whether the components passed the check.
        verified: bool,
        /// See [`Extraction::slice_ratios`](ranksplit::Extraction::slice_ratios).
        slice_ratios: Vec<f64>,
        /// See [`Extraction::accuracy_db`](ranksplit::Extraction::accuracy_db).
        accuracy_db: Vec<Vec<f64>>,
    },
    /// From `project`.
    Projection {
        /// The mode of the samples.
        mode: usize,
        /// The label of each sample, if they have any.
        #[serde(skip)]
        labels: Option<Vec<String>>,
        /// One row for each sample.
        scores: Vec<Vec<Score>>,
        /// The relative error of each sample.
        residuals: Vec<f64>,
    },
}

impl Answer for Summary {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        let mut table = self.input.to_table();
        table.row(["rank", &self.rank.to_string()]);
        table.row(["missing", &missing(self.missing, &self.input.shape)]);
        table.row(["method", &self.method.to_string()]);
        table.row(["relative error", &number(self.relative_error)]);
        if let Some(fit) = self.fit.as_ref().filter(|fit| fit.weight_penalty > 0.0) {
            table.row(["weight penalty", &number(fit.weight_penalty)]);
        }
        table.row(["iterations", &format!("{} ({})", self.iterations, self.stop)]);
        if self.passes > 0 {
            table.row(["passes", &self.passes.to_string()]);
        }
        table.row(["seconds", &format!("{:.3}", self.seconds)]);
        table.row(["weights", &first_few(&self.weights, |&weight| number(weight))]);
        match &self.details {
            Details::Fit { nonneg, constraints, starts, agreed, .. } => {
                if !nonneg.is_empty() {
                    table.row(["non-negative modes", &first_few(nonneg, usize::to_string)]);
                }
                for (mode, names) in constraints {
                    table.row([format!("mode {mode}"), names.join(", ")]);
                }
                table.row(["starts", &format!("{starts} ({agreed} reached this fit)")]);
            }
            Details::Extraction { count, verified, slice_ratios, accuracy_db } => {
                table.row(["verified", if *verified { "yes" } else { "no" }]);
                if !accuracy_db.is_empty() {
                    let format_worst = |&r: &usize| {
                        format!(
                            "{:.0}",
                            accuracy_db.iter().map(|mode| mode[r]).fold(f64::INFINITY, f64::min)
                        )
                    };
                    table.row([
                        "accuracy, dB",
                        &first_few(&Vec::from_iter(0..*count), format_worst),
                    ]);
                }
                if !slice_ratios.is_empty() {
                    table.row(["slice ratios", &first_few(slice_ratios, |&ratio| number(ratio))]);
                }
            }
            Details::Projection { .. } => {}
        }
        if !self.warnings.is_empty() {
            table.row(["warnings", &warning_kinds(&self.warnings)]);
        }
        match self.scores() {
            Some(scores) => format!("{table}\n{scores}"),
            None => table.to_string(),
        }
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Summary {
    fn scores(&self) -> Option<Table> {
        let Details::Projection { labels, scores, residuals, .. } = &self.details else {
            return None;
        };
        let format_score = |sample: usize, r: usize| match scores[sample][r] {
            Score::Real(value) => number(value),
            Score::Complex(re, im) => format!("{:.3e}", c64::new(re, im)),
        };
        Some(Table::for_scores(labels.as_deref(), residuals, self.rank, format_score))
    }
}

fn serialize_display<S: serde::Serializer>(
    method: &ResultMethod,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(method)
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
