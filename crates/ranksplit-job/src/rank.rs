//! Choosing the rank.

use ranksplit::cpd::{self, RankOptions};
use ranksplit_report::rank_page_with_models;
use serde::Serialize;
use serde_json::{Value, json};
use tensor_io::Model;

use crate::answer::warning_kinds;
use crate::field::Field;
use crate::input::with_dense;
use crate::objective::store_constraints;
use crate::pages::make_axes;
use crate::table::{format_core_consistency, number};
use crate::{Answer, Control, Input, InputSummary, RankSelection, Result, Study, Table, Warning};

/// The result of [`select_rank`].
#[derive(Debug, Clone, Serialize)]
pub struct RankSummary {
    /// The shape and the mode names of the tensor.
    #[serde(flatten)]
    pub input: InputSummary,
    /// The evidence for each rank, and the suggestion.
    #[serde(flatten)]
    pub selection: RankSelection,
    /// What the user should know about the tensor.
    pub warnings: Vec<Warning>,
    /// The model of each rank that was fitted, in ascending order.
    #[serde(skip)]
    pub models: Vec<Model>,
    /// The page with the evidence and the loadings.
    #[serde(skip)]
    pub html: Option<String>,
}

/// Tries the ranks from 1 to that of `study`, and suggests one.
pub fn select_rank(input: Input, study: &Study, control: Control) -> Result<RankSummary> {
    let labels = input.labels();
    let ((selection, models, html), mut extensions) = study.run(input, |input, objective| {
        let options = RankOptions { objective, mode: study.mode, control };
        with_dense!(input, |dense| {
            let (selection, models) = cpd::fit_ranks(dense, study.rank, &options)?;
            let draw_page =
                |title| rank_page_with_models(title, &selection, &models, &make_axes(&labels));
            let html = study.title.as_deref().map(draw_page).transpose()?;
            Ok((selection, Vec::from_iter(models.into_iter().map(Field::any_model)), html))
        })
    })?;
    let nonneg = study.objective.list_nonnegative_modes(labels.len())?;
    extensions.extend(store_constraints(&study.objective, labels.len(), &[])?);
    let complete_model = |kruskal| Model {
        labels: labels.clone(),
        nonneg: nonneg.clone(),
        extensions: extensions.clone(),
        ..Model::new(kruskal)
    };
    let models = models.into_iter().map(complete_model).collect();
    let warnings = input.check_for_scatter().into_iter().collect();
    Ok(RankSummary { input: input.summarize(), selection, warnings, models, html })
}

impl Answer for RankSummary {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        format!("{}\n{}", self.input.to_table(), describe_selection(&self.selection))
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// The table of the ranks, and the suggestion.
pub(crate) fn describe_selection(selection: &RankSelection) -> String {
    let mut table = Table::default();
    table.row([
        "rank",
        "relative error",
        "held-out error",
        "core consistency",
        "agreement",
        "split-half",
        "warnings",
    ]);
    let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
    for row in selection.ranks.iter().filter(|row| row.relative_error.is_some()) {
        table.row([
            row.rank.to_string(),
            or_dash(row.relative_error.map(number)),
            or_dash(row.held_out_error.map(number)),
            format_core_consistency(row.core_consistency),
            or_dash(row.agreement.map(|agreement| format!("{agreement:.3}"))),
            or_dash(row.split_half.map(|congruence| format!("{congruence:.3}"))),
            warning_kinds(&row.warnings),
        ]);
    }
    let RankSelection { suggested, reason, .. } = selection;
    format!("{table}\nsuggested rank {suggested}: {reason}\n")
}
