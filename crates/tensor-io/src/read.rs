//! Reads the tensor from one or several inputs, and applies the options to it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::align::{Alignment, Axes};
use crate::dataset::Dataset;
use crate::error::{Error, Result, reject, with_path};
use crate::format::Format;
use crate::labels::{ModeLabels, check_labels, set_mode_names};
use crate::limits::Budget;
use crate::listing::list_samples;
use crate::npy::NpyFile;
use crate::options::ReadOptions;
use crate::select::select_slices;
use crate::stack::{Samples, stack_samples};
use crate::text::{self, TextFile, TextReader, TextSource};
use crate::{archive, spreadsheet, tns};

pub(crate) const NO_READER: TextReader = |_| Ok(None);

/// Reads the tensor in one file, or stacks several along a new first mode in the order given.
/// A directory stands for the files in it, in the order of their names.
///
/// Stacks, large `.npy` files and long tables are read on the threads of the current rayon pool.
pub fn read_tensor(inputs: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Dataset> {
    read_tensor_with(inputs, options, NO_READER)
}

/// [`read_tensor`], which first offers each text file to `reader`, unless an option declares the
/// layout of the table.
pub fn read_tensor_with(
    inputs: &[impl AsRef<Path>],
    options: &ReadOptions,
    reader: TextReader,
) -> Result<Dataset> {
    let inputs = Vec::from_iter(inputs.iter().map(AsRef::as_ref));
    apply_options(read_inputs(&inputs, options, reader, Budget::new(options.max_bytes))?, options)
}

/// Reads a table from comma-separated text in memory, by the rules for a file. Only the options
/// that interpret a table are used; [`apply_options`] applies the others.
pub fn parse_table(csv: String, options: &ReadOptions) -> Result<Dataset> {
    let budget = Budget::new(options.max_bytes).reserve(csv.len())?;
    text::read_tensor(&TextSource::from_csv(csv.into_bytes()), options, budget)
}

/// Sets the mode names, marks missing entries and selects slices, as [`read_tensor`] does last.
pub fn apply_options(mut dataset: Dataset, options: &ReadOptions) -> Result<Dataset> {
    check_labels(&dataset.labels, dataset.tensor.shape())?;
    dataset.labels.resize(dataset.tensor.shape().len(), ModeLabels::default());
    if let Some(names) = &options.mode_names {
        set_mode_names(&mut dataset.labels, names)?;
    }
    if let Some(value) = options.missing_value {
        // The comparison is in the stored precision, where -999.9 is another number.
        let value = dataset.tensor.scalar_type().round(value);
        dataset.tensor.mark_missing(|entry| entry == value.into());
    }
    if let Some(path) = &options.mask {
        let budget = Budget::new(options.max_bytes).reserve(dataset.byte_count())?;
        let mask = read_inputs(&[path], &ReadOptions::default(), NO_READER, budget)?;
        with_path(path, || apply_mask(&mut dataset, &mask))?;
    }
    select_slices(&mut dataset, &options.select, &options.exclude)?;
    Ok(dataset)
}

/// Marks the entries of `dataset` as missing where `mask`, aligned to it, is 0 or missing.
pub fn apply_mask(dataset: &mut Dataset, mask: &Dataset) -> Result<()> {
    let source = Axes { description: "the mask", shape: mask.tensor.shape(), labels: &mask.labels };
    let (shape, labels) = (dataset.tensor.shape(), &dataset.labels);
    let alignment =
        Alignment::new(source, Axes { description: "the tensor", shape, labels }, None)?;
    let mut flags = mask.tensor.raw().aligned_values(&alignment, dataset.tensor.raw().layout);
    dataset.tensor.mark_missing(|_| flags.next().is_some_and(|z| z.is_nan() || z == 0.0.into()));
    Ok(())
}

fn read_inputs(
    inputs: &[&Path],
    options: &ReadOptions,
    reader: TextReader,
    budget: Budget,
) -> Result<Dataset> {
    if let [input] = inputs
        && !input.is_dir()
    {
        return read_file(input, options, reader, budget);
    }
    let (paths, notes) = list_files(inputs)?;
    let Some(first) = inputs.first() else { reject!("no input was given") };
    let files = Files { paths: &paths, options, reader };
    let mut stack = with_path(first, || stack_samples(&files, label_samples(&paths), budget))?;
    stack.notes.extend(notes);
    Ok(stack)
}

/// The files that `inputs` stand for, and notes on those that were left out.
pub(crate) fn list_files(inputs: &[&Path]) -> Result<(Vec<PathBuf>, Vec<String>)> {
    let (mut paths, mut notes) = (Vec::new(), Vec::new());
    for &input in inputs {
        if input.is_dir() {
            let listing = with_path(input, || list_samples(input))?;
            paths.extend(listing.samples);
            notes.extend(listing.note);
        } else {
            paths.push(input.to_owned());
        }
    }
    Ok((paths, notes))
}

fn read_file(
    path: &Path,
    options: &ReadOptions,
    reader: TextReader,
    budget: Budget,
) -> Result<Dataset> {
    with_path(path, || {
        let format = Format::detect(path)?;
        options.check_applicable(format.get_options())?;
        let open_text = || TextSource::from_file(path, options.encoding.as_deref());
        match format {
            Format::Text => {
                let file = TextFile { source: open_text()?, budget };
                let is_declared = options.header.is_some()
                    || options.key_columns.is_some()
                    || options.value.is_some();
                let recognized = if is_declared { None } else { reader(&file)? };
                recognized.map_or_else(|| text::read_tensor(&file.source, options, budget), Ok)
            }
            Format::Tns => tns::read_tensor(&open_text()?, options, budget).map(Dataset::new),
            Format::Spreadsheet => spreadsheet::read_tensor(path, options, budget),
            Format::Archive(kind) => {
                archive::read_tensor(kind, path, options.var.as_deref(), budget)
            }
            Format::Npy => {
                let file = NpyFile::open(path)?;
                Ok(Dataset { dtype: file.dtype(), ..Dataset::new(file.read_all(budget)?) })
            }
        }
    })
}

pub(crate) struct Files<'a> {
    pub paths: &'a [PathBuf],
    pub options: &'a ReadOptions,
    pub reader: TextReader,
}

impl Samples for Files<'_> {
    fn count(&self) -> usize {
        self.paths.len()
    }

    fn read(&self, index: usize, budget: Budget) -> Result<Dataset> {
        read_file(&self.paths[index], self.options, self.reader, budget)
    }

    fn describe(&self, index: usize) -> String {
        self.paths[index].display().to_string()
    }

    fn locate(&self, index: usize, error: Error) -> Error {
        let path = &self.paths[index];
        let source = TextSource::from_file(path, self.options.encoding.as_deref());
        match (Format::detect(path), source) {
            (Ok(Format::Text), Ok(source)) => text::locate_mismatch(&source, self.options, error),
            _ => error,
        }
        .in_file(path)
    }
}

/// The file names without their extensions or, where those repeat, the paths.
pub(crate) fn label_samples(paths: &[PathBuf]) -> ModeLabels {
    let get_stem = |path: &PathBuf| path.file_stem().unwrap_or_default().display().to_string();
    let mut labels: Vec<String> = paths.iter().map(get_stem).collect();
    if labels.iter().collect::<HashSet<_>>().len() < labels.len() {
        labels = paths.iter().map(|path| path.display().to_string()).collect();
    }
    ModeLabels::for_samples(labels)
}
