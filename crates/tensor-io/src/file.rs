//! Opening input files.

use std::fs::File;
use std::path::Path;

use crate::error::{Result, reject};

/// Opens a regular file. Readers seek and make several passes, which a pipe does not allow.
pub(crate) fn open_file(path: &Path) -> Result<File> {
    if !path.metadata()?.is_file() {
        reject!("this is not a plain file");
    }
    Ok(File::open(path)?)
}

/// In lower case; empty if there is none.
pub(crate) fn get_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
