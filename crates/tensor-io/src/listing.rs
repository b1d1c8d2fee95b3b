//! The samples in a directory.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, format_list, reject, with_path};
use crate::file::get_extension;

/// Files of different groups are never stacked together.
const EXTENSION_GROUPS: [&[&str]; 3] = [
    &["csv", "tsv", "txt", "dat"],
    &["xlsx", "xlsm", "xlsb", "xls", "ods"],
    &["npy", "npz", "mat", "h5", "hdf5", "nc", "nc4", "tns"],
];

pub(crate) struct Listing {
    /// Sorted by name, with `s2` before `s10`.
    pub samples: Vec<PathBuf>,
    /// Names the files of other groups.
    pub note: Option<String>,
}

/// The files that `directory` stands for as an input, in order.
pub fn list_directory(directory: &Path) -> Result<Vec<PathBuf>> {
    with_path(directory, || Ok(list_samples(directory)?.samples))
}

/// The samples are the only group of files or, of several, the only one with more than one file.
pub(crate) fn list_samples(directory: &Path) -> Result<Listing> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if !name.starts_with(['.', '~']) && !name.starts_with("readme") && !entry.path().is_dir() {
            files.push((make_sort_key(&name), entry.path()));
        }
    }
    files.sort();
    let mut groups = Vec::from_iter(EXTENSION_GROUPS.map(|extensions| {
        let paths = files.iter().map(|(_, path)| path.clone());
        Vec::from_iter(paths.filter(|path| extensions.contains(&&*get_extension(path))))
    }));
    groups.retain(|group| !group.is_empty());
    groups.sort_by_key(Vec::len);
    let Some(samples) = groups.pop() else {
        reject!(
            "the directory has no file that ends in .{}",
            EXTENSION_GROUPS.concat().join(", .")
        );
    };
    let get_name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
    let others = format_list(&Vec::from_iter(groups.iter().flatten().map(get_name)));
    if groups.iter().any(|group| group.len() > 1 || samples.len() == 1) {
        return Err(Error::ambiguous(format!(
            "the samples could be the .{0} files or {others}; list the files, as in {1}",
            get_extension(&samples[0]),
            directory.join("*").with_extension(get_extension(&samples[0])).display()
        )));
    }
    let note = (!groups.is_empty()).then(|| {
        format!("left out {others}: the other files of the directory have another format")
    });
    Ok(Listing { samples, note })
}

/// Pads each run of digits with zeros, so that names sort by their numbers.
fn make_sort_key(name: &str) -> Vec<u8> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let pad_run = |run: &[u8]| {
        let zeros = if run[0].is_ascii_digit() { 32usize.saturating_sub(run.len()) } else { 0 };
        [&vec![b'0'; zeros], run].concat()
    };
    runs.flat_map(pad_run).collect()
}
