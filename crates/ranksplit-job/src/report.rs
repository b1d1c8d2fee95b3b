//! The HTML page about a model.

use std::borrow::Cow;

use ranksplit::cpd::{self, Diagnostics};
use ranksplit::tensor_core::{Tensor, TensorRef};
use ranksplit_report::{Report, model_page_with_slices};
use serde_json::{Value, json};
use tensor_io::{AnyKruskal, ModeLabels, Model};

use crate::alignment::align_model;
use crate::answer::warning_kinds;
use crate::field::Field;
use crate::input::with_dense;
use crate::objective::{list_stored_constraints, load_objective};
use crate::pages::make_axes;
use crate::preprocessing::apply_stored;
use crate::table::{first_few, number};
use crate::{Answer, Control, Input, InputSummary, Result, Warning, Workload};

/// A page, with the figures behind it.
#[derive(Debug, Clone, PartialEq)]
pub struct Page {
    /// One self-contained document.
    pub html: String,
    /// How the model fits the tensor, if there was one.
    pub diagnostics: Option<Diagnostics>,
    /// The shape and the mode names of that tensor.
    pub input: Option<InputSummary>,
    labels: Vec<ModeLabels>,
}

/// The page about a model, judged against its tensor if that is given. `warnings` are the fit's.
pub fn model_page(
    input: Option<Input>,
    model: &Model,
    title: &str,
    warnings: &[Warning],
    control: Control,
) -> Result<Page> {
    let model = &*match input {
        Some(input) => align_model(model, (input.shape(), input.labels), None)?.0,
        None => Cow::Borrowed(model),
    };
    let mut labels = model.labels.clone();
    labels.resize(model.kruskal.shape().len(), ModeLabels::default());
    for (own, other) in labels.iter_mut().zip(input.iter().flat_map(Input::labels)) {
        own.name = own.name.take().or(other.name);
        own.labels = own.labels.take().or(other.labels);
    }
    let (modes, Model { nonneg, history, .. }) = (&make_axes(&labels), model);
    let constraints = &Vec::from_iter(list_stored_constraints(&model.extensions));
    // A closure cannot be generic over the scalar type.
    macro_rules! make_report {
        ($kruskal:expr) => {
            Report {
                title,
                model: $kruskal,
                diagnostics: None,
                modes,
                nonneg,
                constraints,
                history,
                warnings,
            }
        };
    }
    let (html, diagnostics) = match (input, &model.kruskal) {
        (None, AnyKruskal::Real(kruskal)) => {
            (ranksplit_report::model_page(&make_report!(kruskal))?, None)
        }
        (None, AnyKruskal::Complex(kruskal)) => {
            (ranksplit_report::model_page(&make_report!(kruskal))?, None)
        }
        (Some(input), kruskal) => {
            let input = if model.extensions.is_empty() { input } else { input.reserve_copy()? };
            input.check_memory(Workload::Report(kruskal.weights().len()))?;
            with_dense!(input, |dense| diagnose_and_draw(
                input,
                dense,
                model,
                make_report!(&*Field::model(kruskal)?),
                control
            ))?
        }
    };
    Ok(Page { html, diagnostics, input: input.as_ref().map(Input::summarize), labels })
}

fn diagnose_and_draw<W: Field>(
    input: Input,
    dense: TensorRef<W>,
    model: &Model,
    report: Report<W>,
    control: Control,
) -> Result<(String, Option<Diagnostics>)> {
    let objective = input.complete_objective(&load_objective(model)?)?;
    let (copy, _) = apply_stored(dense, model, None)?;
    let dense = copy.as_ref().map_or(dense, Tensor::dense);
    let mut diagnostics = cpd::diagnose(dense, report.model, objective, control)?;
    diagnostics.warnings.splice(..0, input.check_for_scatter());
    let html =
        model_page_with_slices(&Report { diagnostics: Some(&diagnostics), ..report }, dense)?;
    Ok((html, Some(diagnostics)))
}

impl Answer for Page {
    fn to_json(&self) -> Value {
        let (Some(found), Some(input)) = (&self.diagnostics, &self.input) else { return json!({}) };
        json!({
            "shape": input.shape,
            "mode_names": input.mode_names,
            "notes": input.notes,
            "relative_error": found.relative_error,
            "missing": found.missing,
            "noise": found.noise,
            "explained": found.explained,
            "core_consistency": found.core_consistency,
            "bound_db": found.bound.as_ref().map(|bound| &bound.db),
            "leverage": found.leverage,
            "residual": found.residual,
            "outliers": Vec::from_iter((0..input.shape.len()).map(|mode| found.find_outliers(mode))),
            "warnings": found.warnings,
        })
    }

    fn to_text(&self) -> String {
        let (Some(found), Some(input)) = (&self.diagnostics, &self.input) else {
            return String::new();
        };
        let mut table = input.to_table();
        table.row(["relative error", &number(found.relative_error)]);
        table.row(["noise", &number(found.noise)]);
        table.row(["explained", &first_few(&found.explained, |x| format!("{:.1}%", 100.0 * x))]);
        if let Some(percent) = found.core_consistency {
            table.row(["core consistency", &format!("{percent:.1}%")]);
        }
        for (mode, ModeLabels { name, labels }) in self.labels.iter().enumerate() {
            let get_label = |&index: &usize| {
                labels.as_ref().map_or(index.to_string(), |all| all[index].clone())
            };
            if let outliers @ [_, ..] = &found.find_outliers(mode).residual[..] {
                let name = name.clone().unwrap_or_else(|| format!("mode {mode}"));
                table.row([format!("badly fitted in {name}"), first_few(outliers, get_label)]);
            }
        }
        if !found.warnings.is_empty() {
            table.row(["warnings", &warning_kinds(&found.warnings)]);
        }
        table.to_string()
    }

    fn warnings(&self) -> &[Warning] {
        self.diagnostics.as_ref().map_or(&[], |found| &found.warnings)
    }
}
