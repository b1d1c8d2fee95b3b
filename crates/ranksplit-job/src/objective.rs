//! The arrays that an objective refers to, and the stored form of its constraints.

use std::sync::Arc;

use ranksplit::tensor_core::{Layout, Mat, Tensor, c64};
use ranksplit::{ConstraintKind, ModeConstraint, cpd};
use tensor_io::{Dataset, Extension, ExtensionKey, ExtensionKind, Extensions, Model};

use crate::field::Field;
use crate::{Error, Input, ObjectiveSettings, Result};

/// How a model's file marks a mode of a shared factor, and one with known columns, whose components
/// follow.
const SYMMETRIC: &str = "symmetric";
const FIXED: &str = "fixed=";

/// Known columns and entry weights as they were read. A job matches their labels to its tensor's.
#[derive(Debug, Clone, Default)]
pub struct ObjectiveData {
    /// For some modes, a matrix of known columns, or a vector.
    pub fixed: Vec<(usize, Dataset)>,
    /// An axis with the name of a mode belongs to it. The others broadcast as in NumPy.
    pub entry_weights: Option<Dataset>,
}

impl ObjectiveData {
    /// Whether a model fitted with these arrays and `settings` needs format version 2.
    pub fn needs_extensions(&self, settings: &ObjectiveSettings) -> bool {
        settings.is_general() || !self.fixed.is_empty()
    }
}

impl Input<'_> {
    /// `settings` with the input's known columns and entry weights, and with the numeric labels of
    /// its modes as coordinates.
    pub(crate) fn complete_objective(
        &self,
        settings: &ObjectiveSettings,
    ) -> Result<ObjectiveSettings> {
        let mut settings = settings.clone();
        if !settings.constraints.is_empty() {
            let numbers = self.labels.iter().map(|mode| mode.numbers()).enumerate();
            settings.arrays.coordinates.extend(numbers.filter_map(|(mode, x)| Some((mode, x?))));
        }
        let Some(data) = self.objective_data else { return Ok(settings) };
        for (mode, columns) in &data.fixed {
            if settings.arrays.fixed.insert(*mode, self.align_columns(*mode, columns)?).is_some() {
                return Err(Error::Input(format!(
                    "fix names mode {mode} twice; put its columns in one matrix"
                )));
            }
        }
        if let Some(weights) = &data.entry_weights {
            settings.arrays.entry_weights = Some(Arc::new(self.align_weights(weights)?));
        }
        Ok(settings)
    }

    fn align_columns(&self, mode: usize, data: &Dataset) -> Result<Mat<c64>> {
        let (tensor, order) = (c64::convert_tensor(&data.tensor)?, self.shape().len());
        if mode >= order {
            return Err(cpd::Error::InvalidMode { mode, order }.into());
        }
        let (&[_] | &[_, _]) = tensor.shape() else {
            let shape = tensor.shape();
            return Err(Error::Input(format!(
                "fix for mode {mode} needs a matrix, not shape {shape:?}"
            )));
        };
        let rows = self.match_rows(mode, data, 0, "the fixed columns")?;
        let get_entry = |i: usize, k| tensor.view().get(&[rows[i], k][..tensor.shape().len()]);
        Ok(Mat::from_fn(rows.len(), tensor.shape().get(1).copied().unwrap_or(1), get_entry))
    }

    fn align_weights(&self, data: &Dataset) -> Result<Tensor<f64>> {
        if data.tensor.scalar_type().is_complex() {
            return Err(Error::Input("the entry weights must be real, not complex".into()));
        }
        let (weights, order) = (f64::convert_tensor(&data.tensor)?, self.shape().len());
        let axis_count = weights.shape().len();
        let has_labels =
            data.labels.iter().any(|axis| axis.name.is_some() || axis.labels.is_some());
        if !has_labels || axis_count > order {
            return Ok(weights);
        }
        let (mut shape, mut axes) = (vec![1; order], Vec::new());
        for axis in (0..axis_count).filter(|&axis| weights.shape()[axis] != 1) {
            let name = data.labels[axis].name.as_ref();
            let named =
                self.labels.iter().position(|mode| name.is_some() && mode.name.as_ref() == name);
            let mode = named.unwrap_or(order - axis_count + axis);
            let rows = self.match_rows(mode, data, axis, "the entry weights")?;
            if std::mem::replace(&mut shape[mode], rows.len()) != 1 {
                return Err(Error::Input(format!(
                    "two axes of the entry weights belong to mode {mode}"
                )));
            }
            axes.push((axis, mode, rows));
        }
        let mut source_index = vec![0; axis_count];
        Ok(Tensor::from_fn(&shape, Layout::C, |index| {
            axes.iter().for_each(|(axis, mode, rows)| source_index[*axis] = rows[index[*mode]]);
            weights.view().get(&source_index)
        })?)
    }

    /// The index along `axis` of `data` of each row of `mode`. Without labels on both sides, these are
    /// all indices of that axis in order.
    fn match_rows(
        &self,
        mode: usize,
        data: &Dataset,
        axis: usize,
        subject: &str,
    ) -> Result<Vec<usize>> {
        let found = data
            .labels
            .get(axis)
            .zip(self.labels.get(mode))
            .and_then(|(own, target)| own.find_indices(target));
        let reject = |label| {
            Error::Input(format!("{subject} lack the label {label:?} of the tensor's mode {mode}"))
        };
        found.map_or_else(
            || Ok((0..data.tensor.shape()[axis]).collect()),
            |found| found.map_err(reject),
        )
    }
}

/// What a model stores of `settings`, beside its non-negative modes.
pub(crate) fn store_constraints(
    settings: &ObjectiveSettings,
    order: usize,
    fixed_components: &[usize],
) -> Result<Extensions> {
    let (mut extensions, shared) = (Extensions::new(), settings.symmetric.resolve_modes(order)?);
    for mode in 0..order {
        let kinds = settings.list_constraints(mode, order)?.into_iter();
        let mut names: Vec<_> = kinds
            .filter(|kind| *kind != ConstraintKind::NonNegative)
            .map(|kind| kind.to_string())
            .collect();
        names.extend(shared.contains(&mode).then(|| SYMMETRIC.into()));
        if let Some(components) =
            settings.arrays.fixed.get(&mode).and_then(|known| fixed_components.get(..known.ncols()))
        {
            names.push(format!(
                "{FIXED}{}",
                Vec::from_iter(components.iter().map(usize::to_string)).join(",")
            ));
        }
        if !names.is_empty() {
            extensions.insert(
                ExtensionKey { kind: ExtensionKind::Constraints, mode },
                Extension::Text(names),
            );
        }
    }
    Ok(extensions)
}

/// The stored constraints of each mode that has any, beside non-negativity.
pub(crate) fn list_stored_constraints(
    extensions: &Extensions,
) -> impl Iterator<Item = (usize, &[String])> {
    extensions.iter().filter_map(|(key, value)| match (key.kind, value) {
        (ExtensionKind::Constraints, Extension::Text(names)) => Some((key.mode, &names[..])),
        _ => None,
    })
}

/// The objective that `model` was fitted under, without entry weights.
pub(crate) fn load_objective(model: &Model) -> Result<ObjectiveSettings> {
    model.validate()?;
    let (mut settings, mut shared) = (ObjectiveSettings::from(&model.nonneg), Vec::new());
    for (mode, names) in list_stored_constraints(&model.extensions) {
        for name in names {
            if name == SYMMETRIC {
                shared.push(mode);
            } else if let Some(list) = name.strip_prefix(FIXED) {
                let kruskal = c64::model(&model.kruskal)?;
                let parse = |text: &str| text.parse().ok().filter(|&r| r < kruskal.rank());
                let components: Option<Vec<_>> = list.split(',').map(parse).collect();
                let components = components
                    .ok_or_else(|| Error::Input(format!("the model has no components {list}")))?;
                settings.arrays.fix(mode, &kruskal.select(&components).factors()[mode]);
            } else {
                settings
                    .constraints
                    .push(ModeConstraint { modes: [mode].into(), kind: name.parse()? });
            }
        }
    }
    settings.symmetric = shared.into();
    Ok(settings)
}

/// Removes the stored constraints that do not hold for new samples along `sample_mode`.
pub(crate) fn retain_for_new_samples(extensions: &mut Extensions, sample_mode: usize) {
    let is_shared = list_stored_constraints(extensions)
        .any(|(mode, names)| mode == sample_mode && names.iter().any(|name| name == SYMMETRIC));
    extensions.retain(|key, value| {
        let Extension::Text(names) = value else { return true };
        names.retain(|name| {
            let is_about_rows =
                name.starts_with(FIXED) || *name == ConstraintKind::Orthogonal.to_string();
            !(is_shared && name == SYMMETRIC || key.mode == sample_mode && is_about_rows)
        });
        !names.is_empty()
    });
}
