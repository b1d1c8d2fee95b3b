//! `cargo xtask lint`: formatting, lints, docs and types, with warnings denied.

use crate::Result;
use crate::python::Environment;
use crate::shell::{self, cargo};

pub fn run(_: &[String]) -> Result {
    shell::run(&mut cargo("fmt --all --check"))?;

    let tools = Environment::prepare("lint")?;
    shell::run(&mut tools.python("-m ruff check"))?;
    shell::run(&mut tools.python("-m ruff format --check"))?;
    shell::run(&mut tools.python("-m mypy"))?;

    shell::run(&mut cargo("clippy --workspace --all-targets -- -D warnings"))?;
    // Libraries only: a program's page would overwrite that of a library with the same name.
    shell::run(cargo("doc --workspace --lib --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
}
