//! Models as named arrays, in `.npz` and `.mat` files.

use std::path::Path;

use tensor_core::{Layout, TensorView};

use super::kruskal::{AnyKruskal, Model};
use crate::any::AnyTensor;
use crate::archive::mat_writer::{self, Value};
use crate::archive::{Archive, Members, npz};
use crate::atomic::Sink;
use crate::error::{Result, reject};
use crate::extensions::{Extension, ExtensionKey, Extensions};
use crate::labels::ModeLabels;
use crate::limits::Budget;
use crate::output::is_factor;
use crate::version::BASE_VERSION;

pub(super) fn read(archive: Archive, path: &Path) -> Result<Model> {
    // A workspace may hold the data too, which is not needed here.
    let mut members = archive.scan(path, Budget::UNLIMITED, &mut |member| {
        member.shape.len() <= 2 || member.name.parse::<ExtensionKey>().is_ok()
    })?;
    let version = members.get_version()?;

    // The weights are `weights` or `lambda`, alone or in a `ktensor` object.
    let has = |name: &str| members.numbers(name).is_some();
    let prefixes: Vec<String> = members
        .names()
        .filter_map(|name| name.strip_suffix("lambda"))
        .filter(|prefix| prefix.is_empty() || prefix.ends_with('.'))
        .filter(|prefix| has(&format!("{prefix}U{{1}}")) || has(&format!("{prefix}u{{1}}")))
        .map(str::to_owned)
        .collect();
    let (weights, names): (String, Vec<String>) = match &prefixes[..] {
        _ if has("profiles_0") => {
            reject!("this is a PARAFAC2 model; use `parafac2 --model`, or load_parafac2 in Python")
        }
        _ if has("factor_0") => {
            let count = members.names().filter(|name| is_factor(name)).count();
            ("weights".into(), (0..count).map(|mode| format!("factor_{mode}")).collect())
        }
        [prefix] => {
            let cell =
                format!("{prefix}{}{{", if has(&format!("{prefix}U{{1}}")) { 'U' } else { 'u' });
            let count = members.names().filter(|name| name.starts_with(&cell)).count();
            (
                format!("{prefix}lambda"),
                (1..=count.max(1)).map(|mode| format!("{cell}{mode}}}")).collect(),
            )
        }
        [] => reject!("this is not a model: it has neither weights and factor_0 nor lambda and U"),
        _ => reject!("it holds {} models; save one of them alone", prefixes.len()),
    };
    let mut take = |name: &String| match members.take_numbers(name) {
        Some(array) => Ok(array),
        None => reject!("the model has no matrix or vector of numbers named {name}"),
    };
    let weights = take(&weights)?;
    let factors = names.iter().map(take).collect::<Result<Vec<_>>>()?;
    let kruskal = AnyKruskal::from_arrays(&weights, &factors)?;

    let mode_names = members.labels("mode_names").unwrap_or_default();
    let labels = (0..factors.len()).map(|mode| ModeLabels {
        name: mode_names.get(mode).filter(|name| !name.is_empty()).cloned(),
        labels: members.labels(&format!("labels_{mode}")),
    });
    let nonneg = match members.indices("nonneg") {
        None if members.names().any(|name| name == "nonneg") => {
            reject!("nonneg is no list of modes")
        }
        modes => modes.unwrap_or_default(),
    };
    let history = members.numbers("history").map(|errors| errors.raw().reals().collect());
    let extensions = match version {
        BASE_VERSION => Extensions::new(),
        _ => read_extensions(&members, &kruskal.shape())?,
    };
    let (labels, history) = (labels.collect(), history.unwrap_or_default());
    Ok(Model { kruskal, labels, nonneg, history, extensions })
}

fn read_extensions(members: &Members, shape: &[usize]) -> Result<Extensions> {
    // A MAT file lists text as the cells `name{1}`, `name{2}`, ….
    let keys = members.names().filter_map(|name| name.split('{').next()?.parse().ok());
    let read_value = |key: ExtensionKey| match members.numbers(&key.to_string()) {
        Some(array) => Ok((key, key.convert_array(array, shape)?)),
        None => Ok((key, Extension::Text(members.labels(&key.to_string()).unwrap_or_default()))),
    };
    keys.map(read_value).collect()
}

/// The lists of text that a model has, each with its name in the file.
fn text_lists(model: &Model) -> Vec<(String, Vec<String>)> {
    let mut lists = Vec::new();
    if model.labels.iter().any(|mode| mode.name.is_some()) {
        let names = model.labels.iter().map(|mode| mode.name.clone().unwrap_or_default());
        lists.push(("mode_names".into(), names.collect()));
    }
    let labelled = model.labels.iter().enumerate();
    lists.extend(
        labelled.filter_map(|(m, mode)| Some((format!("labels_{m}"), mode.labels.clone()?))),
    );
    lists
}

pub(super) fn write_npz(out: &mut Sink, model: &Model, factors: &[AnyTensor]) -> Result<()> {
    let weights = model.kruskal.weights();
    let mut archive = npz::Writer::new(out);
    archive.integers("format_version", &[], &[model.get_format_version()])?;
    archive.numbers("weights", TensorView::new(weights, &[weights.len()], Layout::C)?.into())?;
    for (mode, factor) in factors.iter().enumerate() {
        archive.numbers(&format!("factor_{mode}"), factor.raw())?;
    }
    for (name, list) in text_lists(model) {
        archive.text(&name, &list)?;
    }
    for (key, value) in &model.extensions {
        match value {
            Extension::Numbers(array) => archive.numbers(&key.to_string(), array.raw())?,
            Extension::Text(list) => archive.text(&key.to_string(), list)?,
        }
    }
    if !model.nonneg.is_empty() {
        archive.integers("nonneg", &[model.nonneg.len()], &model.nonneg)?;
    }
    if !model.history.is_empty() {
        let shape = [model.history.len()];
        archive.numbers("history", TensorView::new(&model.history, &shape, Layout::C)?.into())?;
    }
    archive.finish()
}

pub(super) fn write_mat(out: &mut Sink, model: &Model, factors: &[AnyTensor]) -> Result<()> {
    let nonneg: Vec<f64> = model.nonneg.iter().map(|&mode| mode as f64).collect();
    let version = [model.get_format_version() as f64];
    let vectors = [
        ("format_version", &version[..]),
        ("nonneg", &nonneg),
        ("history", &model.history),
        ("lambda", model.kruskal.weights()),
    ]
    .map(|(name, values)| (name, values, [values.len()]));
    let lists = text_lists(model);

    let mut variables = Vec::new();
    for (name, list) in &lists {
        variables.push((name.clone(), make_cells(list)));
    }
    variables.extend(model.extensions.iter().map(|(key, value)| match value {
        Extension::Numbers(array) => (key.to_string(), Value::Numbers(array.raw())),
        Extension::Text(list) => (key.to_string(), make_cells(list)),
    }));
    for (name, values, shape) in vectors.iter().filter(|(_, values, _)| !values.is_empty()) {
        let vector = TensorView::new(values, shape, Layout::C)?;
        variables.push((name.to_string(), Value::Numbers(vector.into())));
    }
    // The format has no end mark. With the factors last, a file that is cut short is no model.
    let cells = factors.iter().map(|factor| Value::Numbers(factor.raw())).collect();
    variables.push(("U".into(), Value::Cells(cells)));
    mat_writer::write(out, &variables)
}

fn make_cells(list: &[String]) -> Value<'_> {
    Value::Cells(list.iter().map(|text| Value::Text(text)).collect())
}
