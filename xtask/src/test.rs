//! `cargo xtask test`: every test in the workspace, with the doc tests and the Python package's.

use crate::python::Environment;
use crate::{Result, package, shell};

pub fn run(_: &[String]) -> Result {
    let rust = shell::run(&mut shell::cargo("test --workspace --no-fail-fast"));
    let python = package::build("--workspace --lib --tests", "debug").and_then(|package| {
        shell::run(Environment::prepare("test")?.python("-m pytest").env("PYTHONPATH", package))
    });
    rust.and(python)
}
