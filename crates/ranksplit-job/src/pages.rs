//! What all pages share: their labels, and their files.

use std::path::Path;

use ranksplit_report::{Axis, extract_figures};
use tensor_io::ModeLabels;

use crate::Result;

pub(crate) fn make_axes(labels: &[ModeLabels]) -> Vec<Axis<'_>> {
    Vec::from_iter(labels.iter().map(|mode| Axis {
        name: mode.name.as_deref().unwrap_or_default(),
        labels: mode.labels.as_deref().unwrap_or_default(),
    }))
}

/// Writes each chart of `page` as an SVG file in `directory`, which is created if necessary.
pub fn write_figures(directory: &Path, page: &str) -> Result<()> {
    Ok(tensor_io::write_files(directory, extract_figures(page))?)
}
