//! PARAFAC2 jobs, models and files.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyArray1, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use ranksplit_job::parafac2::{self as job, Fitted, Input};
use ranksplit_job::tensor_core::Mat;
use ranksplit_job::tensor_io::{self, Parafac2Model, ReadOptions, SliceLabels};
use ranksplit_job::{Control, Result};

use crate::arrays::{Shared, to_arrays, to_matrices};
use crate::calls::{Call, run_to_completion, work};
use crate::convert::{
    AnswerParts, Labels, Object, answer_parts, label_parts, mode_labels, parse_settings,
    parse_warnings, whole,
};
use crate::inputs::share;

/// Paths, or else contiguous arrays with their labels; and the read options.
type SliceParts<'py> =
    (Vec<PathBuf>, Vec<(Bound<'py, PyUntypedArray>, Labels)>, Bound<'py, PyDict>);
/// The weights; the scores, the loadings and each slice's profiles; the labels of the modes and of
/// each slice's rows; and the non-negative modes.
type ModelParts<'py> =
    (Object<'py>, Vec<Object<'py>>, Labels, Vec<Option<Vec<String>>>, Vec<usize>);

fn parse_model((weights, matrices, labels, rows, nonneg): ModelParts) -> PyResult<Parafac2Model> {
    let mut matrices = to_matrices(&matrices)?.into_iter();
    let [scores, loadings] = [(); 2].map(|()| matrices.next().unwrap_or_else(Mat::new));
    let mut modes = mode_labels(labels).into_iter();
    let labels =
        SliceLabels { modes: std::array::from_fn(|_| modes.next().unwrap_or_default()), rows };
    Ok(Parafac2Model {
        weights: weights.extract()?,
        scores,
        profiles: matrices.collect(),
        loadings,
        labels,
        nonneg,
    })
}

fn export_model(py: Python<'_>, model: Parafac2Model) -> ModelParts<'_> {
    let matrices =
        [to_arrays(py, &[model.scores, model.loadings]), to_arrays(py, &model.profiles)].concat();
    let weights = PyArray1::from_vec(py, model.weights).into_any();
    (weights, matrices, label_parts(model.labels.modes.into()), model.labels.rows, model.nonneg)
}

fn export_fitted(py: Python<'_>, fitted: Fitted) -> PyResult<(ModelParts<'_>, AnswerParts<'_>)> {
    Ok((export_model(py, fitted.model), answer_parts(py, &fitted.summary)?))
}

/// Runs `job` on the slices. Matrices in double precision that need no change are read in place.
fn run_on_slices<T: Send + 'static>(
    py: Python,
    (paths, arrays, options): SliceParts,
    call: &Call,
    job: impl FnOnce(&Input, Control) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (options, max_memory): (ReadOptions, _) =
        (parse_settings(&options)?, call.get_max_memory()?);
    if !paths.is_empty() {
        return call.run(py, move |control| {
            job(&Input::new(&job::read_slices(&paths, &options, max_memory)?, max_memory), control)
        });
    }
    let arrays = Arc::new(arrays.into_iter().map(share).collect::<PyResult<Vec<_>>>()?);
    call.run_borrowing(py, arrays, move |arrays, control| {
        let matrices: Option<Vec<_>> = arrays.iter().map(Shared::as_plain_matrix).collect();
        if let Some(matrices) = matrices.filter(|_| options == ReadOptions::default()) {
            return job(
                &Input { matrices, labels: &SliceLabels::default(), notes: &[], max_memory },
                control,
            );
        }
        let datasets = arrays.iter().map(Shared::to_dataset).collect::<Result<_>>()?;
        job(&Input::new(&tensor_io::collect_slices(datasets, &options)?, max_memory), control)
    })
}

#[pyfunction]
pub fn fit_parafac2<'py>(
    py: Python<'py>,
    slices: SliceParts<'py>,
    rank: i128,
    settings: Bound<'py, PyDict>,
    init: Option<ModelParts<'py>>,
    call: Call<'py>,
) -> PyResult<(ModelParts<'py>, AnswerParts<'py>)> {
    let (rank, settings, init) =
        (whole("rank", rank)?, parse_settings(&settings)?, init.map(parse_model).transpose()?);
    let fit = move |input: &Input, control| {
        job::decompose(input, rank, &settings, init.as_ref(), control)
    };
    export_fitted(py, run_on_slices(py, slices, &call, fit)?)
}

#[pyfunction]
pub fn project_parafac2<'py>(
    py: Python<'py>,
    slices: SliceParts<'py>,
    model: ModelParts<'py>,
    call: Call<'py>,
) -> PyResult<(ModelParts<'py>, AnswerParts<'py>)> {
    let model = parse_model(model)?;
    export_fitted(
        py,
        run_on_slices(py, slices, &call, move |input, control| {
            job::project(input, &model, control)
        })?,
    )
}

/// Gives the page too.
#[pyfunction]
pub fn tabulate_parafac2_ranks<'py>(
    py: Python<'py>,
    slices: SliceParts<'py>,
    max_rank: i128,
    settings: Bound<'py, PyDict>,
    call: Call<'py>,
) -> PyResult<(AnswerParts<'py>, String)> {
    let (max_rank, settings) = (whole("max_rank", max_rank)?, parse_settings(&settings)?);
    let table = run_on_slices(py, slices, &call, move |input, control| {
        job::tabulate_ranks(input, max_rank, &settings, control)
    })?;
    Ok((answer_parts(py, &table)?, table.render_page("PARAFAC2 ranks")))
}

#[pyfunction]
pub fn render_parafac2_page(
    py: Python,
    model: ModelParts,
    title: String,
    errors: Option<(f64, Vec<f64>)>,
    warnings: Vec<(String, String)>,
) -> PyResult<String> {
    let (model, warnings) = (parse_model(model)?, parse_warnings(warnings));
    work(py, move || {
        job::render_page(
            &model,
            &title,
            errors.as_ref().map(|(all, each)| (*all, &each[..])),
            &warnings,
        )
    })
}

/// The square matrix that all profiles share, and then each slice's orthonormal basis.
#[pyfunction]
pub fn factorize_profiles<'py>(
    py: Python<'py>,
    model: ModelParts<'py>,
) -> PyResult<Vec<Object<'py>>> {
    let model = parse_model(model)?;
    let (shared, bases) = work(py, move || Ok(job::convert_model(&model)?.factorize_profiles()?))?;
    Ok([to_arrays(py, &[shared]), to_arrays(py, &bases)].concat())
}

#[pyfunction]
pub fn load_parafac2(py: Python<'_>, path: PathBuf) -> PyResult<ModelParts<'_>> {
    let model = work(py, move || {
        let model = tensor_io::read_parafac2_model(path)?;
        job::convert_model(&model).map(|_| model)
    })?;
    Ok(export_model(py, model))
}

#[pyfunction]
pub fn save_parafac2(py: Python, path: PathBuf, model: ModelParts) -> PyResult<()> {
    let model = parse_model(model)?;
    run_to_completion(py, || {
        job::convert_model(&model)?;
        Ok(tensor_io::write_parafac2_model(path, &model)?)
    })
}
