//! Models, blocks and files.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use ranksplit_job as job;
use ranksplit_job::tensor_io::{self, OutputKind};

use crate::arrays::any_to_array;
use crate::calls::{run_to_completion, work};
use crate::convert::{
    self, AnswerParts, BlocksParts, ModelParts, Object, answer_parts, blocks_parts, exception,
    model_parts, parse_settings,
};

#[pyfunction]
pub fn compare<'py>(
    py: Python<'py>,
    first: ModelParts<'py>,
    second: ModelParts<'py>,
    settings: Bound<'py, PyDict>,
) -> PyResult<AnswerParts<'py>> {
    let (first, second) = (convert::model(first)?, convert::model(second)?);
    let settings = parse_settings(&settings)?;
    answer_parts(py, &work(py, move || job::compare_with(&first, &second, &settings))?)
}

#[pyfunction]
pub fn canonical<'py>(py: Python<'py>, model: ModelParts<'py>) -> PyResult<ModelParts<'py>> {
    let model = convert::model(model)?;
    model_parts(py, work(py, move || job::canonical(model))?)
}

#[pyfunction]
pub fn to_tensor<'py>(py: Python<'py>, model: ModelParts<'py>) -> PyResult<Object<'py>> {
    let model = convert::model(model)?;
    any_to_array(py, work(py, move || job::to_tensor(&model))?)
}

#[pyfunction]
pub fn lift<'py>(
    py: Python<'py>,
    blocks: BlocksParts<'py>,
    model: ModelParts<'py>,
) -> PyResult<ModelParts<'py>> {
    let (blocks, model) = (convert::blocks(blocks)?, convert::model(model)?);
    model_parts(py, work(py, move || job::lift(&blocks, &model))?)
}

#[pyfunction]
pub fn load_model(py: Python<'_>, path: PathBuf) -> PyResult<ModelParts<'_>> {
    model_parts(py, work(py, move || Ok(tensor_io::read_model(path)?))?)
}

#[pyfunction]
pub fn load_blocks(py: Python<'_>, path: PathBuf) -> PyResult<BlocksParts<'_>> {
    blocks_parts(py, work(py, move || Ok(tensor_io::read_blocks(path)?))?)
}

#[pyfunction]
pub fn save_model(py: Python, path: PathBuf, model: ModelParts) -> PyResult<()> {
    let model = convert::model(model)?;
    run_to_completion(py, || Ok(tensor_io::write_model(path, &model)?))
}

#[pyfunction]
pub fn save_blocks(py: Python, path: PathBuf, blocks: BlocksParts) -> PyResult<()> {
    let blocks = convert::blocks(blocks)?;
    run_to_completion(py, || job::write_blocks(&path, &blocks))
}

/// Without `html`, only checks that a page can be written.
#[pyfunction]
pub fn save_page(py: Python, path: PathBuf, html: Option<&str>) -> PyResult<()> {
    tensor_io::check_output(&path, OutputKind::Page, &[] as &[PathBuf]).map_err(exception)?;
    html.map_or(Ok(()), |html| {
        run_to_completion(py, || Ok(tensor_io::write_bytes(path, html.as_bytes())?))
    })
}

#[pyfunction]
pub fn save_figures(py: Python, directory: PathBuf, html: &str) -> PyResult<()> {
    run_to_completion(py, || job::write_figures(&directory, html))
}
