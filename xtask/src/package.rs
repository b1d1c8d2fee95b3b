//! The Python package, built without maturin. That would select other features than the rest of the
//! workspace does, and so compile faer a second time.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Result, shell};

/// Runs `cargo build ARGUMENTS`, and returns the folder to import the package from.
pub fn build(arguments: &str, profile: &str) -> Result<PathBuf> {
    let mut build = shell::cargo(&format!("build {arguments}"));
    shell::run(build.env("PYO3_BUILD_EXTENSION_MODULE", "1"))?;
    let library = built(profile, &format!("{DLL_PREFIX}_native{DLL_SUFFIX}"))?;
    let folder = shell::root().join("target/python/package").join(profile);
    assemble(&folder.join("ranksplit"), &library)
        .map_err(|error| format!("cannot fill {}: {error}", folder.display()))?;
    Ok(folder)
}

/// Where cargo puts a file of that profile.
pub fn built(profile: &str, name: &str) -> Result<PathBuf> {
    let own = std::env::current_exe().map_err(|error| format!("cannot find xtask: {error}"))?;
    Ok(own.ancestors().nth(2).ok_or("xtask is not in a target folder")?.join(profile).join(name))
}

fn assemble(package: &Path, library: &Path) -> io::Result<()> {
    if package.exists() {
        fs::remove_dir_all(package)?;
    }
    fs::create_dir_all(package)?;
    for entry in fs::read_dir(shell::root().join("crates/ranksplit-py/python/ranksplit"))? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), package.join(entry.file_name()))?;
        }
    }
    fs::copy(library, package.join(if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" }))?;
    Ok(())
}
