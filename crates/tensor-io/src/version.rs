//! The version of model and blocks files.

use crate::error::{ErrorKind, Result};

/// The version of blocks, and of a model without extensions.
pub(crate) const BASE_VERSION: usize = 1;
/// The version of a model with extensions.
pub(crate) const EXTENDED_VERSION: usize = 2;

/// Rejects a file of a later release.
pub(crate) fn parse_version(version: f64) -> Result<usize> {
    (BASE_VERSION..=EXTENDED_VERSION).find(|&known| known as f64 == version).ok_or_else(|| {
        ErrorKind::FormatVersion { actual: version.to_string(), supported: EXTENDED_VERSION }.into()
    })
}
