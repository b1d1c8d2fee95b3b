//! Puts a model in the order of a tensor or of another model.

use std::borrow::Cow;

use tensor_io::{Alignment, Axes, ErrorKind, ModeLabels, Model};

use crate::Result;

/// Fails where the labels differ, except in the model's `free_mode`. Returns that mode's new index.
/// Different orders are left for the job to report.
pub(crate) fn align_model<'a>(
    model: &'a Model,
    (shape, labels): (&[usize], &[ModeLabels]),
    free_mode: Option<usize>,
) -> Result<(Cow<'a, Model>, Option<usize>)> {
    let source =
        Axes { description: "the model", shape: &model.kruskal.shape(), labels: &model.labels };
    if source.shape.len() != shape.len() {
        return Ok((Cow::Borrowed(model), free_mode));
    }
    let alignment =
        Alignment::new(source, Axes { description: "the tensor", shape, labels }, free_mode)?;
    let new_mode = alignment.modes.iter().position(|&mode| Some(mode) == free_mode);
    let model = if alignment.is_identity() {
        Cow::Borrowed(model)
    } else {
        Cow::Owned(model.permute(&alignment)?)
    };
    Ok((model, new_mode))
}

/// For a model of other data, such as a start or the other side of a comparison: a mode whose
/// labels are not the same set is matched by position. Different shapes are left for the job to report.
pub(crate) fn align_related_model<'a>(
    model: &'a Model,
    shape: &[usize],
    labels: &[ModeLabels],
) -> Result<Cow<'a, Model>> {
    let (model_shape, mut model_labels) = (model.kruskal.shape(), model.labels.clone());
    loop {
        let source = Axes { description: "", shape: &model_shape, labels: &model_labels };
        match Alignment::new(source, Axes { description: "", shape, labels }, None) {
            Ok(alignment) if alignment.is_identity() => return Ok(Cow::Borrowed(model)),
            Ok(alignment) => return Ok(Cow::Owned(model.permute(&alignment)?)),
            Err(error) => {
                let &ErrorKind::AxisMismatch { mode, .. } = error.kind() else {
                    return Err(error.into());
                };
                if model_labels.get_mut(mode).and_then(|axis| axis.labels.take()).is_none() {
                    return Ok(Cow::Borrowed(model));
                }
            }
        }
    }
}
