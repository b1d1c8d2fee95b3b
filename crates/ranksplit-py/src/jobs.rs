//! The jobs on a tensor.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use ranksplit_job::{self as job, Workload};

use crate::arrays::any_to_array;
use crate::calls::{Call, work};
use crate::convert::{
    self, AnswerParts, BlocksParts, ModelParts, Object, TensorParts, answer_parts, blocks_parts,
    fitted_parts, model_parts, parse_settings, whole, whole_or_none, wholes,
};

type FittedParts<'py> = (ModelParts<'py>, AnswerParts<'py>);

#[pyfunction]
pub fn decompose<'py>(
    py: Python<'py>,
    tensor: TensorParts<'py>,
    rank: i128,
    settings: Bound<'py, PyDict>,
    init: Option<ModelParts<'py>>,
    call: Call<'py>,
) -> PyResult<FittedParts<'py>> {
    let wanted = job::Decompose {
        rank: whole("rank", rank)?,
        settings: parse_settings(&settings)?,
        preprocessing: parse_settings(&settings)?,
        init: convert::start(init)?,
    };
    let fitted = call.run_on(py, tensor, wanted.get_workload(), move |x, control| {
        job::decompose(x, &wanted, control)
    })?;
    fitted_parts(py, fitted)
}

/// The rank, the settings and the start.
type ExtractParts<'py> = (i128, Bound<'py, PyDict>, Option<ModelParts<'py>>);

fn extraction((rank, settings, near): ExtractParts) -> PyResult<job::Extract> {
    Ok(job::Extract {
        rank: whole("rank", rank)?,
        settings: parse_settings(&settings)?,
        preprocessing: parse_settings(&settings)?,
        near: convert::start(near)?,
    })
}

#[pyfunction]
pub fn extract<'py>(
    py: Python<'py>,
    tensor: TensorParts<'py>,
    wanted: ExtractParts<'py>,
    call: Call<'py>,
) -> PyResult<FittedParts<'py>> {
    let wanted = extraction(wanted)?;
    fitted_parts(
        py,
        call.run_on(py, tensor, Workload::Extract(wanted.rank), move |x, control| {
            job::extract(x, &wanted, control)
        })?,
    )
}

#[pyfunction]
pub fn split<'py>(
    py: Python<'py>,
    tensor: TensorParts<'py>,
    wanted: ExtractParts<'py>,
    call: Call<'py>,
) -> PyResult<(BlocksParts<'py>, FittedParts<'py>)> {
    let wanted = extraction(wanted)?;
    let (blocks, fitted) =
        call.run_on(py, tensor, Workload::Split(wanted.rank), move |x, control| {
            job::split(x, &wanted, control)
        })?;
    Ok((blocks_parts(py, blocks)?, fitted_parts(py, fitted)?))
}

#[pyfunction]
pub fn project<'py>(
    py: Python<'py>,
    tensor: TensorParts<'py>,
    model: ModelParts<'py>,
    mode: i128,
    call: Call<'py>,
) -> PyResult<FittedParts<'py>> {
    let (model, mode) = (convert::model(model)?, whole("mode", mode)?);
    let workload = Workload::Project(model.kruskal.weights().len());
    let fitted = call
        .run_on(py, tensor, workload, move |x, control| job::project(x, &model, mode, control))?;
    fitted_parts(py, fitted)
}

fn convert_study(
    rank: usize,
    mode: i128,
    settings: &Bound<PyDict>,
    title: String,
) -> PyResult<job::Study> {
    let (objective, preprocessing) = (parse_settings(settings)?, parse_settings(settings)?);
    Ok(job::Study {
        rank,
        mode: whole("mode", mode)?,
        objective,
        preprocessing,
        title: Some(title),
    })
}

/// Returns the page and the models too.
#[pyfunction]
pub fn select_rank<'py>(
    py: Python<'py>,
    tensor: TensorParts<'py>,
    max_rank: i128,
    mode: i128,
    settings: Bound<'py, PyDict>,
    title: String,
    call: Call<'py>,
) -> PyResult<(AnswerParts<'py>, Option<String>, Vec<ModelParts<'py>>)> {
    let study = convert_study(whole("max_rank", max_rank)?, mode, &settings, title)?;
    let summary =
        call.run_on(py, tensor, Workload::SelectRank(study.rank), move |x, control| {
            job::select_rank(x, &study, control)
        })?;
    let answer = answer_parts(py, &summary)?;
    let models = summary.models.into_iter().map(|model| model_parts(py, model));
    Ok((answer, summary.html, models.collect::<PyResult<_>>()?))
}

/// Returns the page too.
#[pyfunction]
pub fn validate<'py>(
    py: Python<'py>,
    tensor: TensorParts<'py>,
    rank: i128,
    mode: i128,
    settings: Bound<'py, PyDict>,
    title: String,
    call: Call<'py>,
) -> PyResult<(AnswerParts<'py>, Option<String>)> {
    let study = convert_study(whole("rank", rank)?, mode, &settings, title)?;
    let summary =
        call.run_on(py, tensor, Workload::SelectRank(study.rank), move |x, control| {
            job::validate(x, &study, control)
        })?;
    Ok((answer_parts(py, &summary)?, summary.html))
}

#[pyfunction]
pub fn report<'py>(
    py: Python<'py>,
    tensor: Option<TensorParts<'py>>,
    model: ModelParts<'py>,
    title: String,
    warnings: Vec<(String, String)>,
    call: Call<'py>,
) -> PyResult<(AnswerParts<'py>, String)> {
    let (model, warnings) = (convert::model(model)?, convert::parse_warnings(warnings));
    let workload = Workload::Report(model.kruskal.weights().len());
    let page = match tensor {
        Some(tensor) => call.run_on(py, tensor, workload, move |x, control| {
            job::model_page(Some(x), &model, &title, &warnings, control)
        }),
        None => {
            call.run(py, move |control| job::model_page(None, &model, &title, &warnings, control))
        }
    }?;
    Ok((answer_parts(py, &page)?, page.html))
}

#[pyfunction]
pub fn synth<'py>(
    py: Python<'py>,
    rank: i128,
    shape: Option<Vec<i128>>,
    collinearity: Option<f64>,
    snr: Option<f64>,
    seed: Option<i128>,
    dtype: Option<String>,
) -> PyResult<(Object<'py>, ModelParts<'py>)> {
    let (rank, seed) = (whole("rank", rank)?, whole_or_none("seed", seed)?);
    let shape = shape.map(|shape| wholes("the length of a mode", shape)).transpose()?;
    let wanted = job::Synth { rank, shape, collinearity, snr, seed, dtype };
    let (data, truth) = work(py, move || job::synth(&wanted))?;
    Ok((any_to_array(py, data.tensor)?, model_parts(py, truth)?))
}
