//! Compares our readers and writers with NumPy, SciPy, h5py and pyttb, through `tensor-io`'s
//! `convert` example.

use std::path::Path;

use crate::python::Environment;
use crate::{Result, shell};

pub fn check(folder: &Path) -> Result {
    if !folder.is_dir() {
        return Err(format!("{} is not a folder", folder.display()));
    }
    // With the whole workspace's features, this reuses what `cargo xtask test` compiled.
    shell::run(&mut shell::cargo("build --workspace --example convert"))?;
    let xtask = std::env::current_exe().map_err(|error| error.to_string())?;
    let convert = xtask.with_file_name("examples").join("convert");
    let mut script = Environment::prepare("peers")?.python("xtask/real_data/formats.py");
    shell::run(script.arg(convert).arg(folder))
}
