//! How a PARAFAC2 job went, as JSON and as a table.

use parafac2::{Fit, RankRow, Slices, Stop};
use serde::Serialize;
use serde_json::{Value, json};

use super::Input;
use crate::answer::warning_kinds;
use crate::table::{first_few, format_core_consistency, missing, number};
use crate::{Answer, Table, Warning};

/// What was read, so that a user can see at once whether these are the slices that were meant.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SliceSummary {
    /// The number of rows of each slice.
    pub rows: Vec<usize>,
    /// The number of columns.
    pub columns: usize,
    /// The name of each mode that has one.
    pub mode_names: [Option<String>; 3],
    /// The label of each slice, if they have any.
    pub slice_labels: Option<Vec<String>>,
    /// The number of missing entries.
    pub missing: usize,
    /// The parts of the files that were left out.
    pub notes: Vec<String>,
}

impl SliceSummary {
    pub(super) fn new(input: &Input, slices: &Slices) -> Self {
        Self {
            rows: slices.list_row_counts(),
            columns: slices.column_count(),
            mode_names: input.labels.modes.each_ref().map(|mode| mode.name.clone()),
            slice_labels: input.labels.modes[0].labels.clone(),
            missing: slices.count_missing_entries(),
            notes: input.notes.to_vec(),
        }
    }

    fn to_table(&self) -> Table {
        let Self { rows, columns, .. } = self;
        let lengths = match [rows.iter().min(), rows.iter().max()].map(|count| *count.unwrap_or(&0))
        {
            [least, most] if least == most => least.to_string(),
            [least, most] => format!("{least} to {most}"),
        };
        let mut table = Table::default();
        table.row([
            "slices",
            &format!("{}, each of {lengths} rows and {columns} columns", rows.len()),
        ]);
        if self.mode_names.iter().any(Option::is_some) {
            table.row([
                "modes",
                &self.mode_names.each_ref().map(|name| name.as_deref().unwrap_or("-")).join(" × "),
            ]);
        }
        self.notes.iter().for_each(|note| table.row(["note", note]));
        if self.missing > 0 {
            table.row(["missing", &missing(self.missing, &[rows.iter().sum(), *columns])]);
        }
        table
    }
}

/// What [`decompose`](super::decompose) and [`project`](super::project) say about their result. The
/// fields are those of [`Fit`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    input: SliceSummary,
    rank: usize,
    /// `‖X − model‖ / ‖X‖` over the observed entries.
    pub relative_error: f64,
    /// The same for each slice.
    pub slice_errors: Vec<f64>,
    loss: &'static str,
    objective: f64,
    weight_penalty: f64,
    nonneg: Vec<usize>,
    iterations: usize,
    stop: Stop,
    starts: usize,
    agreed: usize,
    seconds: f64,
    weights: Vec<f64>,
    scores: Vec<Vec<f64>>,
    warnings: Vec<Warning>,
}

impl Summary {
    pub(super) fn new(fit: &Fit, input: SliceSummary, seconds: f64) -> Self {
        Self {
            input,
            rank: fit.model.rank(),
            relative_error: fit.relative_error,
            slice_errors: fit.slice_errors.clone(),
            loss: "squared",
            objective: fit.objective,
            weight_penalty: fit.weight_penalty,
            nonneg: fit.nonneg.clone(),
            iterations: fit.iterations,
            stop: fit.stop,
            starts: fit.starts,
            agreed: fit.agreed,
            seconds,
            weights: fit.model.weights().to_vec(),
            scores: fit
                .model
                .scores()
                .row_iter()
                .map(|row| row.iter().copied().collect())
                .collect(),
            warnings: fit.warnings.clone(),
        }
    }
}

impl Answer for Summary {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        let mut table = self.input.to_table();
        table.row(["rank", &self.rank.to_string()]);
        table.row(["relative error", &number(self.relative_error)]);
        if !self.nonneg.is_empty() {
            table.row(["non-negative modes", &first_few(&self.nonneg, usize::to_string)]);
        }
        if self.weight_penalty > 0.0 {
            table.row(["weight penalty", &number(self.weight_penalty)]);
        }
        table.row(["iterations", &format!("{} ({})", self.iterations, self.stop)]);
        table.row(["starts", &format!("{} ({} reached this fit)", self.starts, self.agreed)]);
        table.row(["seconds", &format!("{:.3}", self.seconds)]);
        table.row(["weights", &first_few(&self.weights, |&weight| number(weight))]);
        if !self.warnings.is_empty() {
            table.row(["warnings", &warning_kinds(&self.warnings)]);
        }

        let (labels, format_score) =
            (self.input.slice_labels.as_deref(), |k: usize, r: usize| number(self.scores[k][r]));
        let scores = Table::for_scores(labels, &self.slice_errors, self.rank, format_score);
        format!("{table}\n{scores}")
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// The result of [`tabulate_ranks`](super::tabulate_ranks).
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RankTable {
    /// The slices.
    #[serde(flatten)]
    pub input: SliceSummary,
    /// The evidence for each rank.
    pub ranks: Vec<RankRow>,
}

impl RankTable {
    /// The table with its plots, as a page.
    pub fn render_page(&self, title: &str) -> String {
        ranksplit_report::parafac2_rank_page(title, &self.ranks)
    }
}

impl Answer for RankTable {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        let mut table = Table::default();
        table.row(["rank", "relative error", "core consistency", "starts that agree", "warnings"]);
        for row in &self.ranks {
            table.row([
                row.rank.to_string(),
                number(row.relative_error),
                format_core_consistency(row.core_consistency),
                format!("{} of {}", row.agreed, row.starts),
                warning_kinds(&row.warnings),
            ]);
        }
        format!("{}\n{table}", self.input.to_table())
    }
}
