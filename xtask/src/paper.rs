//! `cargo xtask paper [--quick] [ARGUMENT...]`: the paper's experiments, into `target/paper/`.

use crate::{Result, bench, shell};

pub fn run(arguments: &[String]) -> Result {
    shell::run(bench::program("paper").args(arguments))
}
