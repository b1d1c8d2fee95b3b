//! Arguments and results, between their Python and Rust forms.

use std::collections::BTreeMap;

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArrayDyn};
use pyo3::exceptions::{
    PyKeyboardInterrupt, PyMemoryError, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyList};
use pythonize::{depythonize, pythonize};
use ranksplit_job::tensor_core::{Kruskal, Layout, Tensor, Tucker, Wide, c64};
use ranksplit_job::tensor_io::{
    AnyBlocks, AnyKruskal, AnyTensor, Extension, ModeLabels, Model, Setting, SettingValue,
};
use ranksplit_job::{Answer, Error, Fitted, Warning};
use serde::de::DeserializeOwned;

use crate::arrays::{any_to_array, holds, tensor_to_array, to_arrays, to_matrices};

pub type Object<'py> = Bound<'py, PyAny>;
/// The name and the labels of each mode.
pub type Labels = Vec<(Option<String>, Option<Vec<String>>)>;
/// An array, a list of paths, or a Dask array's `Passes`; the labels; and the read options of paths.
pub type TensorParts<'py> = (Object<'py>, Labels, Bound<'py, PyDict>);
/// The weights, the factors, the labels, the non-negative modes, the history and the extensions.
pub type ModelParts<'py> =
    (Object<'py>, Vec<Object<'py>>, Labels, Vec<usize>, Vec<f64>, BTreeMap<String, Object<'py>>);
/// The core and the bases of each block.
pub type BlocksParts<'py> = [(Object<'py>, Vec<Object<'py>>); 2];
/// The JSON object as a dictionary, and the table.
pub type AnswerParts<'py> = (Object<'py>, String);

pub fn exception(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Input(message) => PyValueError::new_err(message),
        Error::File(error) if error.is_bad_input() => {
            PyValueError::new_err(error.format_with(&format_keywords))
        }
        Error::File(error) => PyOSError::new_err(error.to_string()),
        Error::OutOfMemory(message) => PyMemoryError::new_err(message),
        Error::System(message) => PyOSError::new_err(message),
        Error::Failed(message) => PyRuntimeError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

/// Read options as Python spells them: `key_columns=["a"], header=True`.
fn format_keywords(settings: &[Setting]) -> String {
    let format_keyword = |setting: &Setting| match setting.value {
        SettingValue::Bool(flag) => {
            format!("{}={}", setting.option, if flag { "True" } else { "False" })
        }
        _ => setting.to_string(),
    };
    Vec::from_iter(settings.iter().map(format_keyword)).join(", ")
}

/// PyO3 would answer a negative number with an `OverflowError` that names no argument.
pub fn whole<T: TryFrom<i128>>(name: &str, value: i128) -> PyResult<T> {
    T::try_from(value).map_err(|_| PyValueError::new_err(format!("{name} cannot be {value}")))
}

pub fn whole_or_none<T: TryFrom<i128>>(name: &str, value: Option<i128>) -> PyResult<Option<T>> {
    value.map(|value| whole(name, value)).transpose()
}

pub fn wholes(name: &str, values: Vec<i128>) -> PyResult<Vec<usize>> {
    values.into_iter().map(|value| whole(name, value)).collect()
}

/// Deserializes keyword arguments into settings, each of whose fields has a default.
pub fn parse_settings<T: DeserializeOwned>(keywords: &Bound<PyDict>) -> PyResult<T> {
    depythonize(keywords).or_else(|error| {
        // serde does not name the field of an error, so each is tried alone.
        for (name, value) in keywords {
            let single = [(&name, &value)].into_py_dict(keywords.py())?;
            if let Err(cause) = depythonize::<T>(&single) {
                let value = value.repr()?;
                return Err(PyValueError::new_err(format!("{name} cannot be {value}: {cause}")));
            }
        }
        Err(error.into())
    })
}

/// From pairs of a kind and a message.
pub fn parse_warnings(warnings: Vec<(String, String)>) -> Vec<Warning> {
    let parse =
        |(kind, message): (String, String)| Some(Warning { kind: kind.parse().ok()?, message });
    warnings.into_iter().filter_map(parse).collect()
}

pub fn mode_labels(labels: Labels) -> Vec<ModeLabels> {
    labels.into_iter().map(|(name, labels)| ModeLabels { name, labels }).collect()
}

pub fn label_parts(labels: Vec<ModeLabels>) -> Labels {
    labels.into_iter().map(|mode| (mode.name, mode.labels)).collect()
}

pub fn model(
    (weights, factors, labels, nonneg, history, extensions): ModelParts,
) -> PyResult<Model> {
    let weights = weights.extract()?;
    let kruskal = match factors.iter().any(holds::<c64>) {
        true => Kruskal::new(weights, to_matrices(&factors)?).map(AnyKruskal::Complex),
        false => Kruskal::new(weights, to_matrices(&factors)?).map(AnyKruskal::Real),
    };
    let convert_extension = |(name, value): (String, Object)| {
        let value = match value.is_instance_of::<PyList>() {
            true => Extension::Text(value.extract()?),
            false if holds::<c64>(&value) => {
                Extension::Numbers(AnyTensor::C64(copy_array(&value)?))
            }
            false => Extension::Numbers(AnyTensor::F64(copy_array(&value)?)),
        };
        Ok((name.parse().map_err(exception)?, value))
    };
    let extensions = extensions.into_iter().map(convert_extension).collect::<PyResult<_>>()?;
    let (kruskal, labels) = (kruskal.map_err(exception)?, mode_labels(labels));
    Ok(Model { kruskal, labels, nonneg, history, extensions })
}

pub fn copy_array<W: Wide + Element>(array: &Object) -> PyResult<Tensor<W>> {
    let array: PyReadonlyArrayDyn<W> = array.extract()?;
    let entries = array.as_array().iter().copied().collect();
    Tensor::new(entries, array.shape(), Layout::C).map_err(exception)
}

pub fn start(parts: Option<ModelParts>) -> PyResult<Option<Model>> {
    parts.map(model).transpose()
}

pub fn model_parts(py: Python<'_>, model: Model) -> PyResult<ModelParts<'_>> {
    let factors = match &model.kruskal {
        AnyKruskal::Real(kruskal) => to_arrays(py, kruskal.factors()),
        AnyKruskal::Complex(kruskal) => to_arrays(py, kruskal.factors()),
    };
    let weights = PyArray1::from_slice(py, model.kruskal.weights()).into_any();
    let mut extensions = BTreeMap::new();
    for (key, value) in model.extensions {
        let value = match value {
            Extension::Numbers(array) => any_to_array(py, array)?,
            Extension::Text(list) => PyList::new(py, list)?.into_any(),
        };
        extensions.insert(key.to_string(), value);
    }
    Ok((weights, factors, label_parts(model.labels), model.nonneg, model.history, extensions))
}

pub fn fitted_parts(py: Python<'_>, fitted: Fitted) -> PyResult<(ModelParts<'_>, AnswerParts<'_>)> {
    Ok((model_parts(py, fitted.model)?, answer_parts(py, &fitted.summary)?))
}

pub fn blocks(parts: BlocksParts) -> PyResult<AnyBlocks> {
    fn block<W: Wide + Element>((core, bases): &(Object, Vec<Object>)) -> PyResult<Tucker<W>> {
        Tucker::new(copy_array(core)?, to_matrices(bases)?).map_err(exception)
    }
    Ok(match holds::<c64>(&parts[0].0) {
        true => AnyBlocks::C64([block(&parts[0])?, block(&parts[1])?]),
        false => AnyBlocks::F64([block(&parts[0])?, block(&parts[1])?]),
    })
}

pub fn blocks_parts(py: Python<'_>, blocks: AnyBlocks) -> PyResult<BlocksParts<'_>> {
    macro_rules! parts {
        ($pair:expr) => {
            $pair.map(Tucker::into_parts).map(|(core, bases)| {
                PyResult::Ok((tensor_to_array(py, core)?, to_arrays(py, &bases)))
            })
        };
    }
    let [block, rest] = match blocks {
        AnyBlocks::F32(pair) => parts!(pair),
        AnyBlocks::F64(pair) => parts!(pair),
        AnyBlocks::C32(pair) => parts!(pair),
        AnyBlocks::C64(pair) => parts!(pair),
    };
    Ok([block?, rest?])
}

pub fn answer_parts<'py>(py: Python<'py>, answer: &dyn Answer) -> PyResult<AnswerParts<'py>> {
    Ok((pythonize(py, &answer.to_json())?, answer.to_text()))
}
