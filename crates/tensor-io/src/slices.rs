//! Matrices with equal columns, whose rows may differ: the input of PARAFAC2.

use std::path::Path;

use rayon::prelude::*;
use tensor_core::{Layout, Mat, Scalar, Tensor};

use crate::align::{Alignment, Axes};
use crate::any::AnyTensor;
use crate::dataset::Dataset;
use crate::error::{Error, Result, Setting, format_shape, reject, with_path};
use crate::format::Format;
use crate::labels::{ModeLabels, set_mode_names};
use crate::limits::Budget;
use crate::options::{ReadOptions, Selection};
use crate::read::{Files, NO_READER, apply_options, label_samples, list_files, read_tensor};
use crate::stack::Samples;
use crate::text::{self, TextSource};
use crate::{archive, spreadsheet};

/// Real matrices, with what their files say about them. NaN marks a missing entry.
#[derive(Debug, Clone, PartialEq)]
pub struct SliceSet {
    /// One for each slice.
    pub matrices: Vec<Mat<f64>>,
    /// Their names and labels.
    pub labels: SliceLabels,
    /// The parts of the input that were left out without an option asking for it.
    pub notes: Vec<String>,
}

/// The labels of a [`SliceSet`], or of its model.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SliceLabels {
    /// The slices, the rows and the columns. The rows have only a name here.
    pub modes: [ModeLabels; 3],
    /// The row labels of each slice that has any. The list may be empty.
    pub rows: Vec<Option<Vec<String>>>,
}

/// Matrices as they were read, before the options are applied.
pub(crate) struct Matrices {
    pub datasets: Vec<Dataset>,
    pub slice_mode: ModeLabels,
    pub notes: Vec<String>,
}

/// Reads slices: those along mode 0 of a tensor or a table, or the matrices of several files, a
/// directory, an archive, a cell array or a workbook. Columns are aligned by their labels.
pub fn read_slices(inputs: &[impl AsRef<Path>], options: &ReadOptions) -> Result<SliceSet> {
    let (inputs, budget) =
        (Vec::from_iter(inputs.iter().map(AsRef::as_ref)), Budget::new(options.max_bytes));
    match inputs[..] {
        [] => reject!("no input was given"),
        [path] if !path.is_dir() => {
            with_path(path, || match read_matrices(path, options, budget)? {
                Some(matrices) => matrices.into_slices(options),
                None => split_tensor(
                    read_tensor(&inputs, options).map_err(|error| suggest_keys(error, options))?,
                    budget,
                ),
            })
        }
        _ => {
            let (paths, notes) = list_files(&inputs)?;
            let datasets =
                read_samples(&Files { paths: &paths, options, reader: NO_READER }, budget)?;
            Matrices { datasets, slice_mode: label_samples(&paths), notes }.into_slices(options)
        }
    }
}

/// Adds a remedy to an error in a line of a table that was read as one matrix.
fn suggest_keys(error: Error, options: &ReadOptions) -> Error {
    if error.line().is_none() || options.key_columns.is_some() || !error.remedies().is_empty() {
        return error;
    }
    error.with_remedy(
        "if two columns label the slices and the rows",
        [Setting::unspecified("key_columns")],
    )
}

/// [`read_slices`] for data in memory: one tensor of three modes, or matrices.
pub fn collect_slices(mut datasets: Vec<Dataset>, options: &ReadOptions) -> Result<SliceSet> {
    options.check_no_format_options()?;
    match &datasets[..] {
        [only] if only.tensor.shape().len() == 3 => {
            split_tensor(apply_options(datasets.remove(0), options)?, Budget::UNLIMITED)
        }
        _ => Matrices { datasets, slice_mode: ModeLabels::default(), notes: Vec::new() }
            .into_slices(options),
    }
}

/// The matrices of one file. There are none if it is to be read as a tensor, as it is under a mask.
fn read_matrices(path: &Path, options: &ReadOptions, budget: Budget) -> Result<Option<Matrices>> {
    let format = Format::detect(path)?;
    options.check_applicable(format.get_options())?;
    match format {
        _ if options.mask.is_some() => Ok(None),
        Format::Archive(kind) => archive::read_matrices(kind, path, options.var.as_deref(), budget),
        Format::Text => text::read_matrices(
            &TextSource::from_file(path, options.encoding.as_deref())?,
            options,
            budget,
        ),
        Format::Spreadsheet => {
            let (sheets, notes) =
                spreadsheet::with_sheets(path, options, budget, |sheets, names, budget| {
                    (names.len() > 1)
                        .then(|| Ok((read_samples(sheets, budget)?, names)))
                        .transpose()
                })?;
            Ok(sheets.map(|(datasets, names)| Matrices {
                datasets,
                slice_mode: ModeLabels::for_samples(names),
                notes,
            }))
        }
        Format::Npy | Format::Tns => Ok(None),
    }
}

fn read_samples(samples: &dyn Samples, mut budget: Budget) -> Result<Vec<Dataset>> {
    let (mut datasets, thread_count) = (Vec::new(), rayon::current_num_threads());
    for first in (0..samples.count()).step_by(thread_count) {
        let indices = (first..samples.count().min(first + thread_count)).into_par_iter();
        // Collected in order, so that the error does not depend on the thread count.
        let group: Vec<_> =
            indices.map(|index| samples.read(index, budget.divide(thread_count))).collect();
        for dataset in group {
            budget = budget.reserve(datasets.push_mut(dataset?).byte_count())?;
        }
    }
    Ok(datasets)
}

/// A matrix is one slice. Where rows have labels, a slice keeps those that have an observed entry.
fn split_tensor(
    Dataset { mut tensor, mut labels, notes, .. }: Dataset,
    budget: Budget,
) -> Result<SliceSet> {
    if let &[row_count, column_count] = tensor.shape() {
        tensor.reshape(&[1, row_count, column_count], tensor.raw().layout)?;
        labels.insert(0, ModeLabels::default());
    }
    let Ok(mut modes): std::result::Result<[ModeLabels; 3], _> = labels.try_into() else {
        let shape = format_shape(tensor.shape());
        reject!("slices need a tensor of three modes, or matrices, and this has shape {shape}");
    };
    budget.reserve(tensor.raw().bytes.len() + tensor.raw().len() * size_of::<f64>())?;
    let row_labels = modes[1].labels.take();
    let extract = |index| {
        let matrix = extract_slice(&tensor, index)?;
        let Some(row_labels) = &row_labels else { return Ok((matrix, None)) };
        let is_observed = |&i: &usize| matrix.row(i).iter().any(|x| !x.is_nan());
        let rows = Vec::from_iter((0..matrix.nrows()).filter(is_observed));
        let kept = Mat::from_fn(rows.len(), matrix.ncols(), |i, j| matrix[(rows[i], j)]);
        Ok((kept, Some(rows.iter().map(|&i| row_labels[i].clone()).collect())))
    };
    let (matrices, rows) =
        (0..tensor.shape()[0]).into_par_iter().map(extract).collect::<Result<_>>()?;
    Ok(SliceSet { matrices, labels: SliceLabels { modes, rows }, notes })
}

/// Slice `index` along mode 0 of a tensor of three modes.
fn extract_slice(tensor: &AnyTensor, index: usize) -> Result<Mat<f64>> {
    fn extract<T: Scalar<Wide = f64>>(tensor: &Tensor<T>, index: usize) -> Mat<f64> {
        let (entries, &[count, rows, columns]) = (tensor.data(), tensor.shape()) else {
            unreachable!("the tensor has three modes")
        };
        Mat::from_fn(rows, columns, |i, j| match tensor.layout() {
            Layout::C => entries[(index * rows + i) * columns + j].widen(),
            Layout::Fortran => entries[(j * rows + i) * count + index].widen(),
        })
    }
    match tensor {
        AnyTensor::F32(tensor) => Ok(extract(tensor, index)),
        AnyTensor::F64(tensor) => Ok(extract(tensor, index)),
        _ => reject!("slices must be real, not complex"),
    }
}

impl Matrices {
    fn into_slices(self, options: &ReadOptions) -> Result<SliceSet> {
        let Self { datasets, slice_mode, mut notes } = self;
        if options.mask.is_some() {
            return Err(Error::invalid_option(
                "mask",
                "applies to one tensor, not to separate matrices",
            ));
        }
        let Some(first) = datasets.first() else { reject!("there are no slices") };
        let get_name = |mode: usize| ModeLabels {
            name: first.labels.get(mode).and_then(|axis| axis.name.clone()),
            labels: None,
        };
        let mut modes = [slice_mode, get_name(0), get_name(1)];
        options.mode_names.iter().try_for_each(|names| set_mode_names(&mut modes, names))?;
        notes.extend(datasets.iter().flat_map(|dataset| dataset.notes.clone()));
        notes.sort();
        notes.dedup();

        // The slices are selected in a tensor of their indices, and the rest in each slice.
        let filter_options = |selects_slices: bool| {
            let is_kept = |s: &&Selection| {
                selects_slices == (s.mode == "0" || modes[0].name.as_ref() == Some(&s.mode))
            };
            let [select, exclude] = [&options.select, &options.exclude]
                .map(|all| all.iter().filter(is_kept).cloned().collect());
            let missing_value = options.missing_value.filter(|_| !selects_slices);
            ReadOptions { select, exclude, missing_value, ..ReadOptions::default() }
        };
        let indices = Tensor::from_fn(&[datasets.len(), 1, 1], Layout::C, |index| index[0] as f64)?;
        let indices = Dataset { labels: modes.to_vec(), ..Dataset::new(AnyTensor::F64(indices)) };
        let mut selected = apply_options(indices, &filter_options(true))?;
        let is_selected: foldhash::HashSet<_> =
            selected.tensor.raw().reals().map(|x| x as usize).collect();

        let describe = |index: usize| match &modes[0].labels {
            Some(labels) => format!("slice {index} ({})", labels[index]),
            None => format!("slice {index}"),
        };
        let (slice_options, mut columns) = (filter_options(false), None);
        let convert = |(index, dataset)| {
            let (matrix, [rows, own_columns]) = convert_matrix(dataset, &modes, &slice_options)
                .map_err(|error| error.in_member(describe(index)))?;
            let (first, first_columns) =
                columns.get_or_insert_with(|| (describe(index), own_columns.clone()));
            let aligned =
                align_columns(matrix, (&describe(index), &own_columns), (first, first_columns))?;
            Ok((aligned, rows.labels))
        };
        let kept =
            datasets.into_iter().enumerate().filter(|(index, _)| is_selected.contains(index));
        let (matrices, rows) = kept.map(convert).collect::<Result<_>>()?;
        modes[0] = selected.labels.swap_remove(0);
        modes[2].labels = columns.and_then(|(_, columns)| columns.labels);
        Ok(SliceSet { matrices, labels: SliceLabels { modes, rows }, notes })
    }
}

/// The entries of a matrix that `options` keep, with the labels of its rows and its columns.
fn convert_matrix(
    mut dataset: Dataset,
    modes: &[ModeLabels; 3],
    options: &ReadOptions,
) -> Result<(Mat<f64>, [ModeLabels; 2])> {
    let &[row_count, column_count] = dataset.tensor.shape() else {
        reject!("a slice must be a matrix, not of shape {}", format_shape(dataset.tensor.shape()));
    };
    dataset.tensor.reshape(&[1, row_count, column_count], dataset.tensor.raw().layout)?;
    dataset.labels.insert(0, ModeLabels::default());
    dataset.labels.iter_mut().zip(modes).for_each(|(own, mode)| own.name = mode.name.clone());
    let Dataset { tensor, mut labels, .. } = apply_options(dataset, options)?;
    Ok((extract_slice(&tensor, 0)?, [1, 2].map(|mode| std::mem::take(&mut labels[mode]))))
}

/// The order in which `source`'s columns match `target`'s, if both have labels and it is another.
/// Each side is how messages refer to it, and its columns.
pub fn match_columns(
    source: (&str, &ModeLabels),
    target: (&str, &ModeLabels),
) -> Result<Option<Vec<usize>>> {
    let [(Some(source_shape), source_modes), (Some(target_shape), target_modes)] =
        [source.1, target.1].map(|columns| {
            let labels = ModeLabels { name: None, labels: columns.labels.clone() };
            (
                columns.labels.as_ref().map(|labels| [1, 1, labels.len()]),
                [ModeLabels::default(), ModeLabels::default(), labels],
            )
        })
    else {
        return Ok(None);
    };
    let source = Axes { description: source.0, shape: &source_shape, labels: &source_modes };
    let target = Axes { description: target.0, shape: &target_shape, labels: &target_modes };
    Ok(Alignment::new(source, target, None)?.indices.swap_remove(2))
}

fn align_columns(
    matrix: Mat<f64>,
    source: (&str, &ModeLabels),
    target: (&str, &ModeLabels),
) -> Result<Mat<f64>> {
    if source.1.labels.is_some() != target.1.labels.is_some() {
        reject!("only one of {} and {} has column labels", source.0, target.0);
    }
    Ok(match match_columns(source, target)? {
        Some(order) => tensor_core::linalg::select_columns(&matrix, &order),
        None => matrix,
    })
}
