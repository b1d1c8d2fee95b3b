//! Scoring new samples on a model.

use std::time::Instant;

use ranksplit::tensor_core::{Tensor, TensorRef};
use ranksplit::{Stop, cpd};
use tensor_io::{ModeLabels, Model};

use crate::alignment::align_model;
use crate::field::Field;
use crate::input::with_dense;
use crate::objective::{load_objective, retain_for_new_samples};
use crate::preprocessing::apply_stored;
use crate::summary::Score;
use crate::{
    Control, Details, Fitted, Input, InputSummary, Result, ResultMethod, Summary, Workload,
};

/// The model with the scores of new samples as its factor `mode`. A tensor that lacks that mode is
/// one sample. The other modes are aligned by name and label, and keep the model's order.
pub fn project(input: Input, model: &Model, mode: usize, control: Control) -> Result<Fitted> {
    let input = if model.extensions.is_empty() { input } else { input.reserve_copy()? };
    input.check_memory(Workload::Project(model.kruskal.weights().len()))?;
    with_dense!(input, |dense| run(dense, input, model, mode, control))
}

fn run<W: Field>(
    dense: TensorRef<W>,
    input: Input,
    model: &Model,
    mode: usize,
    control: Control,
) -> Result<Fitted> {
    let started = Instant::now();
    let (mut shape, mut new_labels) = (input.shape().to_vec(), input.labels());
    let (mut labels, mut model_shape) = (model.labels.clone(), model.kruskal.shape());
    if mode >= model_shape.len() {
        return Err(cpd::Error::InvalidMode { mode, order: model_shape.len() }.into());
    }
    labels.resize(model_shape.len(), ModeLabels::default());
    if shape.len() + 1 == model_shape.len() {
        shape.insert(mode, 1);
        new_labels.insert(mode, ModeLabels { name: labels[mode].name.clone(), labels: None });
    }
    let (aligned, new_mode) = align_model(model, (&shape, &new_labels), Some(mode))?;
    let new_mode = new_mode.unwrap_or(mode);
    let (copy, mut extensions) = apply_stored(dense.reshaped(&shape), &aligned, Some(new_mode))?;
    retain_for_new_samples(&mut extensions, new_mode);
    let dense = copy.as_ref().map_or(dense, Tensor::dense);
    let samples = input.with_entries(W::to_input(dense.reshaped(&shape))).labelled(&new_labels);
    let objective = samples.complete_objective(&load_objective(&aligned)?)?;
    let found = cpd::project(dense, &*W::model(&aligned.kruskal)?, new_mode, objective, control)?;
    labels[mode].labels = new_labels.swap_remove(new_mode).labels;
    model_shape[mode] = found.model.shape()[new_mode];

    let score =
        |z: W| if W::COMPLEX { Score::Complex(z.re(), z.im()) } else { Score::Real(z.re()) };
    let rows = found.model.factors()[new_mode].row_iter();
    let scores = rows.map(|row| row.iter().map(|z| score(*z)).collect()).collect();
    let mode_names = labels.iter().map(|axis| axis.name.clone()).collect();
    let summary = Summary {
        input: InputSummary { shape: model_shape.clone(), mode_names, ..input.summarize() },
        rank: found.model.rank(),
        missing: found.missing,
        method: ResultMethod::LeastSquares,
        relative_error: found.relative_error,
        iterations: 1,
        stop: Stop::Converged,
        passes: 0,
        seconds: started.elapsed().as_secs_f64(),
        fit: None,
        weights: found.model.weights().to_vec(),
        details: Details::Projection {
            mode,
            labels: labels[mode].labels.clone(),
            scores,
            residuals: found.residuals,
        },
        warnings: input.check_for_scatter().into_iter().chain(found.warnings).collect(),
    };
    let mut scored = Model {
        labels: aligned.labels.clone(),
        extensions,
        ..Model::new(W::any_model(found.model))
    };
    scored.labels.get_mut(new_mode).into_iter().for_each(|axis| axis.labels = None);
    let scored = align_model(&scored, (&model_shape, &labels), None)?.0.into_owned();
    Ok(Fitted { model: Model { labels, nonneg: model.nonneg.clone(), ..scored }, summary })
}
