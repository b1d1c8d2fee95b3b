//! Split-half validation.

use std::time::Instant;

use ranksplit::{ValidateOptions, Validation};
use ranksplit_report::validation_page;
use serde::Serialize;
use serde_json::{Value, json};

use crate::input::with_dense;
use crate::pages::make_axes;
use crate::{Answer, Control, Input, InputSummary, Result, Study, Table, Warning};

/// The result of [`validate`].
#[derive(Debug, Clone, Serialize)]
pub struct ValidationSummary {
    /// The shape and the mode names of the tensor.
    #[serde(flatten)]
    pub input: InputSummary,
    /// The number of components.
    pub rank: usize,
    /// The mode of the samples.
    pub mode: usize,
    /// Whether the model passed, and the congruences.
    #[serde(flatten)]
    pub validation: Validation,
    /// From the tensor being in memory to the finished result.
    pub seconds: f64,
    /// What the user should know before trusting the model.
    pub warnings: Vec<Warning>,
    /// The page that lays the halves' loadings over each other.
    #[serde(skip)]
    pub html: Option<String>,
}

/// Compares the models of three pairs of halves of the samples.
pub fn validate(input: Input, study: &Study, control: Control) -> Result<ValidationSummary> {
    let (started, &Study { rank, mode, .. }) = (Instant::now(), study);
    let ((validation, html), _) = study.run(input, |input, objective| {
        with_dense!(input, |dense| {
            let result =
                ranksplit::validate(dense, rank, &ValidateOptions { mode, objective, control })?;
            let draw_page = |title| validation_page(title, &result, &make_axes(&input.labels()));
            let html = study.title.as_deref().map(draw_page).transpose()?;
            Ok((result.validation, html))
        })
    })?;
    let warnings = input.check_for_scatter().into_iter().chain(validation.get_warning()).collect();
    let seconds = started.elapsed().as_secs_f64();
    Ok(ValidationSummary {
        input: input.summarize(),
        rank,
        mode,
        validation,
        seconds,
        warnings,
        html,
    })
}

/// Whether the model passed, as one cell of a table.
pub(crate) fn describe_verdict(validation: &Validation) -> String {
    let verdict = if validation.passed { "passed" } else { "failed" };
    format!("{verdict} (lowest congruence {:.3})", validation.min_congruence)
}

impl Answer for ValidationSummary {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        let Self { input, validation, .. } = self;
        let mut summary = input.to_table();
        summary.row(["split-half", &describe_verdict(validation)]);
        let name_mode = |&mode: &usize| {
            input.mode_names[mode].clone().unwrap_or_else(|| format!("mode {mode}"))
        };
        let mut table = Table::default();
        table.row(["component".into()].into_iter().chain(validation.modes.iter().map(name_mode)));
        table.first_rows(self.rank, |r| {
            let cells = (0..validation.modes.len())
                .map(|position| format!("{:.4}", validation.get_worst(position, r)));
            [r.to_string()].into_iter().chain(cells).collect()
        });
        format!("{summary}\n{table}")
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
