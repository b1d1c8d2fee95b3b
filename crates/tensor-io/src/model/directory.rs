//! Models as directories of CSV files, for spreadsheets.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use tensor_core::{Layout, Tensor, c64};

use super::kruskal::{AnyKruskal, Model};
use crate::any::AnyTensor;
use crate::atomic::fill_file;
use crate::error::{Result, reject, with_path};
use crate::extensions::{Extension, ExtensionKey, Extensions};
use crate::labels::{ModeLabels, parse_number};
use crate::output::{MODES_FILE, WEIGHTS_FILE, get_extension_key, is_factor_file};
use crate::text::{Sheet, read_sheet};
use crate::version::{BASE_VERSION, parse_version};

const MODES_HEADER: [&str; 5] = ["name", "length", "labelled", "nonneg", "format_version"];

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn protect(label: &str) -> String {
    let risky = label.trim_start().starts_with(['=', '+', '-', '@', '\'', '＝', '＋', '－', '＠'])
        || label.starts_with(['\t', '\r', '\n']);
    if risky && parse_number(label).is_none() { format!("'{label}") } else { label.into() }
}

fn restore(cell: &str) -> String {
    cell.strip_prefix('\'').filter(|label| protect(label) == cell).unwrap_or(cell).into()
}

pub(super) fn write(directory: &Path, model: &Model, factors: &[AnyTensor]) -> Result<()> {
    let weights = model.kruskal.weights();
    let rows = weights.iter().enumerate().map(|(r, &weight)| (r.to_string(), vec![weight]));
    write_sheet(&directory.join(WEIGHTS_FILE), "component", &["weight"], rows.collect())?;

    let (unknown, mut modes) = (ModeLabels::default(), Vec::new());
    for (mode, factor) in factors.iter().map(AnyTensor::raw).enumerate() {
        let known = model.labels.get(mode).unwrap_or(&unknown);
        let name = known.name.clone().unwrap_or_default();
        let endings = if factor.scalar.is_complex() { &["_re", "_im"][..] } else { &[""] };
        let header: Vec<String> = (0..weights.len())
            .flat_map(|r| endings.iter().map(move |ending| format!("component_{r}{ending}")))
            .collect();
        let mut values =
            factor.values(Layout::C).flat_map(|z| [z.re, z.im].into_iter().take(endings.len()));
        let rows = (0..factor.shape[0]).map(|i| {
            let label = known.labels.as_ref().map_or_else(|| i.to_string(), |all| all[i].clone());
            (label, values.by_ref().take(header.len()).collect())
        });
        write_sheet(&directory.join(format!("factor_{mode}.csv")), &name, &header, rows.collect())?;

        let (labelled, nonneg) = (known.labels.is_some(), model.nonneg.contains(&mode));
        let facts = [factor.shape[0], labelled.into(), nonneg.into(), model.get_format_version()];
        modes.push((name, facts.map(|fact| fact as f64).to_vec()));
    }
    model.extensions.iter().try_for_each(|(key, value)| write_extension(directory, *key, value))?;
    write_sheet(&directory.join(MODES_FILE), MODES_HEADER[0], &MODES_HEADER[1..], modes)
}

/// An array has one row for each entry, in C order, and a list one row for each item.
fn write_extension(directory: &Path, key: ExtensionKey, value: &Extension) -> Result<()> {
    let path = directory.join(format!("{key}.csv"));
    match value {
        Extension::Text(list) => {
            let rows = list.iter().zip(0..).map(|(text, index)| (text.clone(), vec![index.into()]));
            write_sheet(&path, "value", &["index"], rows.collect())
        }
        Extension::Numbers(array) => {
            let is_complex = array.scalar_type().is_complex();
            let header = if is_complex { &["value_re", "value_im"][..] } else { &["value"] };
            let entries = array.raw().values(Layout::C).enumerate();
            let rows = entries.map(|(i, z)| (i.to_string(), [z.re, z.im][..header.len()].to_vec()));
            write_sheet(&path, "index", header, rows.collect())
        }
    }
}

fn write_sheet(
    path: &Path,
    corner: &str,
    header: &[impl AsRef<str>],
    rows: Vec<(String, Vec<f64>)>,
) -> Result<()> {
    use std::io::Write;
    let text = format_table(corner, header, &rows);
    fill_file(fs::File::create_new(path)?, &mut |out| Ok(out.write_all(text.as_bytes())?))
}

/// Labelled rows of numbers as CSV. No spreadsheet runs `corner` or a label as a formula, and
/// `header` is written as it is.
pub fn format_table(
    corner: &str,
    header: &[impl AsRef<str>],
    rows: &[(String, Vec<f64>)],
) -> String {
    // Always in quotes, so that no choice of separator can make a formula of a label's middle.
    let quote = |label: &str| format!("\"{}\"", protect(label).replace('"', "\"\""));
    // Excel takes a file for UTF-8 only behind a byte-order mark.
    let is_ascii = corner.is_ascii() && rows.iter().all(|(label, _)| label.is_ascii());
    let mut text = String::from(if is_ascii { "" } else { "\u{feff}" }) + &quote(corner);
    header.iter().for_each(|name| _ = write!(text, ",{}", name.as_ref()));
    for (label, values) in rows {
        _ = write!(text, "\n{}", quote(label));
        values.iter().for_each(|value| _ = write!(text, ",{value:?}"));
    }
    text + "\n"
}

pub(super) fn read(directory: &Path) -> Result<Model> {
    let count =
        fs::read_dir(directory)?.flatten().filter(|entry| is_factor_file(&entry.path())).count();
    if count == 0 {
        reject!("this is not a model: the directory has no factor_0.csv");
    }
    let sheet = |name: &str| with_path(&directory.join(name), || read_sheet(&directory.join(name)));
    let (mut factors, mut labels, mut nonneg) = (Vec::new(), Vec::new(), Vec::new());
    for mode in 0..count {
        let sheet = sheet(&format!("factor_{mode}.csv"))?;
        factors.push(convert_to_matrix(&sheet)?);
        labels.push(ModeLabels {
            name: Some(restore(&sheet.header[0])).filter(|name| !name.is_empty()),
            labels: Some(sheet.side.iter().map(|cell| restore(cell)).collect()),
        });
    }

    let mut version = BASE_VERSION;
    if directory.join(MODES_FILE).exists() {
        let modes = sheet(MODES_FILE)?;
        version = modes.values.last().map_or(Ok(version), |&stored| parse_version(stored))?;
        if modes.header != MODES_HEADER || modes.side.len() != count {
            reject!("{MODES_FILE} does not describe the {count} factors beside it");
        }
        for (mode, &[length, labelled, held, _]) in modes.values.as_chunks().0.iter().enumerate() {
            let rows = factors[mode].shape()[0];
            if length != rows as f64 {
                reject!("factor_{mode}.csv has {rows} rows, and {MODES_FILE} says {length}");
            }
            labels[mode].labels.take_if(|_| labelled == 0.0);
            nonneg.extend((held != 0.0).then_some(mode));
        }
    }
    let weights = sheet(WEIGHTS_FILE)?.values;
    let shape = [weights.len()];
    let weights = AnyTensor::F64(Tensor::new(weights, &shape, Layout::C)?);
    let (kruskal, mut extensions) =
        (AnyKruskal::from_arrays(&weights, &factors)?, Extensions::new());
    let keys =
        fs::read_dir(directory)?.flatten().filter_map(|file| get_extension_key(&file.path()));
    for key in keys.filter(|_| version > BASE_VERSION) {
        let sheet = sheet(&format!("{key}.csv"))?;
        let value = match key.holds_text() {
            true => Extension::Text(sheet.side.iter().map(|cell| restore(cell)).collect()),
            false => key.convert_array(&convert_to_matrix(&sheet)?, &kruskal.shape())?,
        };
        extensions.insert(key, value);
    }
    Ok(Model { kruskal, labels, nonneg, history: Vec::new(), extensions })
}

/// A complex column is a pair whose second name ends in `_im`.
fn convert_to_matrix(sheet: &Sheet) -> Result<AnyTensor> {
    let (rows, columns) = (sheet.side.len(), sheet.header.len() - 1);
    Ok(if sheet.header[columns].ends_with("_im") {
        let values = sheet.values.as_chunks().0.iter().map(|&[re, im]| c64::new(re, im));
        AnyTensor::C64(Tensor::new(values.collect(), &[rows, columns / 2], Layout::C)?)
    } else {
        AnyTensor::F64(Tensor::new(sheet.values.clone(), &[rows, columns], Layout::C)?)
    })
}
