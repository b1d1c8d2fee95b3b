//! The conventions by which chemometrics toolboxes describe an array in other variables.

use std::collections::HashMap;

use tensor_core::Layout;

use super::member::{Member, Members};
use crate::dataset::Dataset;
use crate::error::{Result, format_shape, reject};
use crate::labels::ModeLabels;
use crate::limits::entry_count;

/// The N-way Toolbox's name for the shape of an array that is stored unfolded.
const FOLDED_SHAPE: &str = "DimX";
/// Its names for the axes of fluorescence data, and the names of their modes.
const AXES: [(&str, &str); 2] = [("EmAx", "emission"), ("ExAx", "excitation")];
/// The cells in which a PLS_Toolbox `dataset` keeps labels: a row per mode, values then name.
const LABEL_CELLS: [&str; 2] = ["label", "axisscale"];
/// Its cell of the indices, from 1, that are analyzed in each mode. The name depends on the release.
const INCLUDE_CELLS: [&str; 2] = ["includ", "include"];

/// The name of the container, with its separator, and the name within it.
pub(super) fn split_name(name: &str) -> (&str, &str) {
    name.split_at(name.rfind(['.', '/']).map_or(0, |separator| separator + 1))
}

/// Whether the array may describe another.
pub(super) fn is_metadata(member: &Member) -> bool {
    let (container, field) = split_name(&member.name);
    let cell = field.split_once('{').filter(|_| !container.is_empty()).map(|(cell, _)| cell);
    let is_known = field == FOLDED_SHAPE
        || AXES.iter().any(|&(axis, _)| field == axis)
        || cell.is_some_and(|cell| LABEL_CELLS.contains(&cell) || INCLUDE_CELLS.contains(&cell));
    is_known && !member.is_matrix_or_more()
}

/// The value of `DimX` in each container.
pub(super) struct FoldedShapes<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> FoldedShapes<'a> {
    pub fn new(members: &'a Members) -> Self {
        let get_entry =
            |member: &'a Member| Some((member.name.strip_suffix(FOLDED_SHAPE)?, member.indices()?));
        Self(members.0.iter().filter_map(get_entry).collect())
    }

    /// The shape given beside a matrix, if it fits: workspaces often hold a stale one.
    pub fn get_shape(&self, name: &str, unfolded: &[usize]) -> Option<&[usize]> {
        let &[rows @ (2..), columns @ (2..)] = unfolded else { return None };
        let shape = self.0.get(split_name(name).0)?;
        (shape.len() >= 3 && shape[0] == rows && entry_count(&shape[1..]) == Ok(columns))
            .then_some(shape)
    }
}

/// Folds and labels the array `name`. If `use_include`, also drops the slices that its object excludes.
pub(super) fn apply(
    mut dataset: Dataset,
    name: &str,
    members: &Members,
    use_include: bool,
) -> Result<Dataset> {
    if let Some(shape) = FoldedShapes::new(members).get_shape(name, dataset.tensor.shape()) {
        if dataset.tensor.raw().layout != Layout::Fortran {
            reject!("{name} is unfolded beside {FOLDED_SHAPE}, but not stored in column order");
        }
        dataset.tensor.reshape(shape, Layout::Fortran)?;
        dataset.labels = vec![ModeLabels::default(); shape.len()];
    }
    let ((container, field), shape) = (split_name(name), dataset.tensor.shape().to_vec());
    for (axis, mode_name) in AXES {
        let Some(labels) = members.labels(&format!("{container}{axis}")) else { continue };
        let mut modes = (0..shape.len()).filter(|&mode| shape[mode] == labels.len());
        if let (Some(mode), None, 3..) = (modes.next(), modes.next(), shape.len()) {
            dataset.labels[mode] =
                ModeLabels { name: Some(mode_name.into()), labels: Some(labels) };
        }
    }
    if field != "data" {
        return Ok(dataset);
    }
    for (mode, &length) in shape.iter().enumerate() {
        let name_cell = |cell: &str, index: usize| format!("{container}{cell}{{{index}}}");
        let get_name = |cell| {
            members
                .labels(&name_cell(cell, mode + 1 + shape.len()))?
                .pop()
                .filter(|n| !n.is_empty())
        };
        let get_labels = |cell| {
            let labels = members.labels(&name_cell(cell, mode + 1));
            labels.filter(|labels| labels.len() == length && labels != &[""])
        };
        let axis = &mut dataset.labels[mode];
        axis.labels = LABEL_CELLS.into_iter().find_map(get_labels).or(axis.labels.take());
        axis.name = LABEL_CELLS.into_iter().find_map(get_name).or(axis.name.take());

        let included =
            INCLUDE_CELLS.iter().find_map(|cell| members.indices(&name_cell(cell, mode + 1)));
        let Some(included) = included.filter(|list| use_include && !list.is_empty()) else {
            continue;
        };
        let mut is_kept = vec![false; length];
        for index in included {
            match is_kept.get_mut(index.wrapping_sub(1)) {
                Some(flag) => *flag = true,
                None => reject!("{name} includes index {index} of a mode of length {length}"),
            }
        }
        dataset.retain_slices(mode, &is_kept);
    }
    if dataset.tensor.shape() != shape {
        dataset.notes.push(format!(
            "left out the slices that the object's include lists omit: {} of {} remain; \
             the array {name} has all of them",
            format_shape(dataset.tensor.shape()),
            format_shape(&shape),
        ));
    }
    Ok(dataset)
}
