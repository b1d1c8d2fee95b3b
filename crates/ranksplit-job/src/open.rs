//! The choice between reading files whole and reading one in slabs.

use std::path::{Path, PathBuf};

use tensor_io::{Dataset, ModeLabels, Model, NpyFile, ReadOptions, Slabs};

use crate::memory::MemoryLimit;
use crate::{AnySource, Bytes, Error, Input, Result, Streamed, Workload};

/// Larger slabs are no faster.
const MAX_SLAB_BYTES: usize = 64 << 20;
/// The memory of a pass in slabs: two buffers, and their products in double precision.
const SLABS_HELD: usize = 6;

/// The tensor of some files.
#[derive(Debug)]
pub enum Opened {
    /// Read whole, for a job that may use this much memory.
    Whole(Dataset, Option<Bytes>),
    /// Left in its file, which stores entries of this type.
    InSlabs(Streamed, &'static str, Vec<ModeLabels>),
}

impl Opened {
    /// NumPy's name for the stored type.
    pub fn dtype(&self) -> &'static str {
        match self {
            Self::Whole(data, _) => data.dtype,
            Self::InSlabs(_, dtype, _) => dtype,
        }
    }
}

impl<'a> From<&'a Opened> for Input<'a> {
    fn from(opened: &'a Opened) -> Self {
        match opened {
            Opened::Whole(data, max_memory) => Self::from(data).limited_to(*max_memory),
            Opened::InSlabs(streamed, _, labels) => Self::from(streamed).labelled(labels),
        }
    }
}

/// Reads a model, if the size of its file shows that it fits in `max_memory`.
pub fn read_model(path: &Path, max_memory: Option<Bytes>) -> Result<Model> {
    // The arrays as they are stored, and as matrices.
    const COPY_COUNT: u64 = 2;
    let stored = path.metadata().map_or(0, |file| file.len());
    let required = usize::try_from(COPY_COUNT * stored).unwrap_or(usize::MAX);
    MemoryLimit::new(max_memory, 0).check(&format!("the model {}", path.display()), required)?;
    Ok(tensor_io::read_model(path)?)
}

/// Reads a tensor whole, within `max_memory` or by default the memory available.
pub fn read_tensor(
    paths: &[PathBuf],
    options: &ReadOptions,
    max_memory: Option<Bytes>,
) -> Result<Dataset> {
    read_within(options, max_memory, |options| {
        Ok(tensor_io::read_tensor_with(paths, options, eem::read_export)?)
    })
}

/// Calls `read` with the options limited to `max_memory`, or by default to the memory available.
pub fn read_within<T>(
    options: &ReadOptions,
    max_memory: Option<Bytes>,
    read: impl FnOnce(&ReadOptions) -> eem::Result<T>,
) -> Result<T> {
    let limit = MemoryLimit::new(max_memory, 0);
    read(&ReadOptions { max_bytes: Some(limit.remaining), ..options.clone() }).map_err(|error| {
        match error {
            eem::Error::Input(error) => limit.explain(error),
            other => other.into(),
        }
    })
}

/// As [`read_tensor`], except for a single `.npy` file that does not fit together with the working
/// memory of `workload`. That is left to be read in slabs.
pub fn open(
    paths: &[PathBuf],
    options: &ReadOptions,
    max_memory: Option<Bytes>,
    workload: Workload,
) -> Result<Opened> {
    // What is wrong with a file is for the reader to report.
    if let [path] = paths
        && !options.modifies_entries()
        && options.check_no_format_options().is_ok()
        && let Ok(file) = NpyFile::open(path)
    {
        let (scalar, dtype, limit) =
            (file.scalar_type(), file.dtype(), workload.get_limit(max_memory, 0));
        let tensor_bytes = file.shape().iter().product::<usize>() * scalar.size();
        let required = tensor_bytes.saturating_add(workload.estimate_bytes(
            file.shape(),
            scalar.is_complex(),
            false,
        ));
        if required > limit.remaining {
            let reason = limit.describe_excess(&workload.describe(), required);
            if !workload.supports_slabs() {
                return Err(Error::OutOfMemory(format!(
                    "{reason}; only info, decompose and extract can read in slabs"
                )));
            }
            let mut labels = vec![ModeLabels::default(); file.shape().len()];
            options
                .mode_names
                .iter()
                .try_for_each(|names| tensor_io::set_mode_names(&mut labels, names))?;
            let slab_bytes =
                (limit.remaining / (3 * SLABS_HELD)).min(MAX_SLAB_BYTES).min(tensor_bytes);
            if slab_bytes < scalar.size() {
                return Err(Error::OutOfMemory(reason));
            }
            let slabs = Box::new(Slabs::new(file, slab_bytes));
            let source = if scalar.is_complex() {
                AnySource::Complex(slabs)
            } else {
                AnySource::Real(slabs)
            };
            let memory = limit.remaining - SLABS_HELD * slab_bytes;
            return Ok(Opened::InSlabs(Streamed { source, memory, reason }, dtype, labels));
        }
    }
    match read_tensor(paths, options, max_memory) {
        Ok(data) => Ok(Opened::Whole(data, max_memory)),
        Err(Error::OutOfMemory(message)) => Err(Error::OutOfMemory(format!(
            "{message}; only a single .npy file, with no selection or mask, can be read in slabs"
        ))),
        Err(error) => Err(error),
    }
}
