//! Holds the program's default fits of real tensors to the best that are known, and its
//! fluorescence analysis to a published model.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use crate::python::Environment;
use crate::{Result, shell};

pub fn check(folder: &Path) -> Result {
    // With the features that examples and tests select, this reuses what they compiled.
    shell::run(&mut shell::cargo("build --workspace --bin ranksplit --examples"))?;
    let xtask = std::env::current_exe().map_err(|error| error.to_string())?;
    let program = xtask.with_file_name(format!("ranksplit{EXE_SUFFIX}"));
    let environment = Environment::prepare("peers")?;
    let run_script = |name: &str| {
        shell::run(
            environment.python(&format!("-B xtask/real_data/{name}.py")).arg(&program).arg(folder),
        )
    };
    run_script("fluorescence").and(run_script("best_fits"))
}
