//! Sets of matrices from files.

use std::path::Path;

use tensor_io::{ReadOptions, Selection, read_tensor_with};

use crate::axes::AxisRanges;
use crate::eems::Eems;
use crate::error::{Error, Result};
use crate::instruments::read_export;

/// Reads exports, or any tensor of them. Selections apply last, so their modes are `sample`,
/// `emission` and `excitation`, in that order.
pub fn read_eems(
    paths: &[impl AsRef<Path>],
    options: &ReadOptions,
    ranges: &AxisRanges,
) -> Result<Eems> {
    let unselected = ReadOptions { select: Vec::new(), exclude: Vec::new(), ..options.clone() };
    let dataset = read_tensor_with(paths, &unselected, read_export)?;
    let mut eems = Eems::from_dataset(&dataset, ranges)?;
    if let ([path], [_, _]) = (paths, dataset.tensor.shape()) {
        eems.samples = vec![get_stem(path.as_ref())];
    }
    drop(dataset);
    eems.select(&options.select, &options.exclude)
}

/// Reads a blank, or replicates of one, that was exported like the `samples`.
pub fn read_blank(
    paths: &[impl AsRef<Path>],
    options: &ReadOptions,
    ranges: &AxisRanges,
    samples: &Eems,
) -> Result<Eems> {
    let ReadOptions {
        encoding, header, empty_slices, missing_value, max_bytes, mode_names, ..
    } = options.clone();
    let options = ReadOptions {
        encoding,
        header,
        empty_slices,
        missing_value,
        max_bytes,
        ..Default::default()
    };
    let mut dataset = read_tensor_with(paths, &options, read_export)?;
    if let Some(names) = mode_names.as_ref().and_then(|names| names.last_chunk::<2>()) {
        let modes = dataset.labels.iter_mut().rev().zip(names.iter().rev());
        modes.for_each(|(mode, name)| mode.name = Some(name.clone()));
    }
    Eems::from_blank(&dataset, ranges, samples).map_err(|error| match error {
        Error::Input(error) => error.in_file(paths[0].as_ref()).into(),
        other => other,
    })
}

impl Eems {
    /// Keeps the slices in `select` and drops those in `exclude`, as [`ReadOptions`] do.
    pub fn select(self, select: &[Selection], exclude: &[Selection]) -> Result<Self> {
        if select.is_empty() && exclude.is_empty() {
            return Ok(self);
        }
        let options =
            ReadOptions { select: select.into(), exclude: exclude.into(), ..Default::default() };
        Self::from_dataset(
            &tensor_io::apply_options(self.into_dataset(), &options)?,
            &AxisRanges::default(),
        )
    }
}

pub(crate) fn get_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}
