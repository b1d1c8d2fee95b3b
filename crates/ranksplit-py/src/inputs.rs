//! Tensors from files, tables and arrays, with the read options applied.

use std::path::PathBuf;

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use ranksplit_job::tensor_io::{self, Dataset, ModeLabels, ReadOptions};
use ranksplit_job::{self as job, Result};

use crate::arrays::{Shared, any_to_array};
use crate::calls::{run_to_completion, work};
use crate::convert::{Labels, Object, exception, label_parts, mode_labels, parse_settings};

/// A contiguous array, and its labels.
pub type ArrayParts<'py> = (Bound<'py, PyUntypedArray>, Labels);
/// The array, the labels and the notes.
pub type DatasetParts<'py> = (Object<'py>, Labels, Vec<String>);

pub fn share((array, labels): ArrayParts) -> PyResult<Shared> {
    Shared::new(array, mode_labels(labels))
}

pub fn to_parts(py: Python<'_>, data: Dataset) -> PyResult<DatasetParts<'_>> {
    Ok((any_to_array(py, data.tensor)?, label_parts(data.labels), data.notes))
}

#[pyfunction]
pub fn load_tensor<'py>(
    py: Python<'py>,
    paths: Vec<PathBuf>,
    options: Bound<'py, PyDict>,
) -> PyResult<DatasetParts<'py>> {
    let options = parse_settings(&options)?;
    to_parts(py, work(py, move || job::read_tensor(&paths, &options, None))?)
}

#[pyfunction]
pub fn parse_table<'py>(
    py: Python<'py>,
    csv: String,
    options: Bound<'py, PyDict>,
) -> PyResult<DatasetParts<'py>> {
    let options = parse_settings(&options)?;
    to_parts(py, work(py, move || Ok(tensor_io::parse_table(csv, &options)?))?)
}

#[pyfunction]
pub fn stack_tensors<'py>(
    py: Python<'py>,
    samples: Vec<ArrayParts<'py>>,
) -> PyResult<DatasetParts<'py>> {
    let samples = samples.into_iter().map(share).collect::<PyResult<Vec<_>>>()?;
    let stack = run_to_completion(py, || {
        let samples = samples.iter().map(Shared::to_dataset).collect::<Result<Vec<_>>>()?;
        Ok(tensor_io::stack_tensors(&samples)?)
    })?;
    to_parts(py, stack)
}

/// A copy of an array, with the options and a mask in memory applied.
#[pyfunction]
pub fn apply_options<'py>(
    py: Python<'py>,
    tensor: ArrayParts<'py>,
    mask: Option<ArrayParts<'py>>,
    options: Bound<'py, PyDict>,
) -> PyResult<DatasetParts<'py>> {
    let (tensor, mask) = (share(tensor)?, mask.map(share).transpose()?);
    let options: ReadOptions = parse_settings(&options)?;
    let data = run_to_completion(py, || {
        let mut data = tensor.to_dataset()?;
        name_modes(&mut data.labels, tensor.order(), &options)?;
        if let Some(mask) = &mask {
            tensor_io::apply_mask(&mut data, &mask.to_dataset()?)?;
        }
        Ok(tensor_io::apply_options(data, &options)?)
    })?;
    to_parts(py, data)
}

/// The labels with `mode_names` applied, for a tensor that is not copied.
#[pyfunction]
pub fn rename_modes(labels: Labels, order: usize, options: Bound<PyDict>) -> PyResult<Labels> {
    let mut labels = mode_labels(labels);
    name_modes(&mut labels, order, &parse_settings(&options)?).map_err(exception)?;
    Ok(label_parts(labels))
}

/// Also rejects the options of files.
fn name_modes(labels: &mut Vec<ModeLabels>, order: usize, options: &ReadOptions) -> Result<()> {
    options.check_no_format_options()?;
    labels.resize(order, ModeLabels::default());
    Ok(options.mode_names.iter().try_for_each(|names| tensor_io::set_mode_names(labels, names))?)
}
