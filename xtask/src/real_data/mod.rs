//! `cargo xtask real-data DIR`: checks against real files, which are no part of this repository.

mod best_fits;
mod formats;

use std::path::Path;

use crate::Result;

pub fn run(arguments: &[String]) -> Result {
    let [folder] = arguments else { return Err("`real-data` takes one folder".into()) };
    // The checks run in the workspace's top folder, wherever this was started.
    let folder = Path::new(folder).canonicalize().map_err(|error| format!("{folder}: {error}"))?;
    let formats = formats::check(&folder.join("formats"));
    best_fits::check(&folder).and(formats)
}
