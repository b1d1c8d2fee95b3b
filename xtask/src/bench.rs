//! `cargo xtask bench [--peers] [SUITE [ARGUMENT...]]...`: the suites of `benches/`, in release
//! builds. The words after a suite's name go to that suite.

use std::process::Command;

use crate::python::Environment;
use crate::{Result, package, shell};

enum Kind {
    /// `benches/benches/NAME.rs`
    Criterion,
    /// `benches/src/bin/NAME.rs` or `benches/src/bin/NAME/`
    Program,
    /// `benches/NAME.py`, which times the Python package and the program
    Script,
}

const SUITES: &[(&str, Kind)] = &[
    ("polyroots", Kind::Criterion),
    ("stiefel", Kind::Criterion),
    ("kernels", Kind::Criterion),
    ("fits", Kind::Program),
    ("splitting", Kind::Program),
    ("orthoopt", Kind::Program),
    ("files", Kind::Program),
    ("analysis", Kind::Program),
    ("parafac2", Kind::Program),
    ("interfaces", Kind::Script),
];

/// Tells a suite which interpreter has the other tools; `ranksplit_benches::Peers` reads it.
const PEER_PYTHON: &str = "RANKSPLIT_PEER_PYTHON";

pub fn run(arguments: &[String]) -> Result {
    let (flags, words): (Vec<_>, Vec<_>) = arguments.iter().partition(|a| *a == "--peers");
    let mut chosen: Vec<(&(&str, Kind), Vec<&String>)> = Vec::new();
    for word in words {
        match (SUITES.iter().find(|(name, _)| name == word), chosen.last_mut()) {
            (Some(suite), _) => chosen.push((suite, Vec::new())),
            (None, Some((_, its_arguments))) => its_arguments.push(word),
            (None, None) => {
                let known = Vec::from_iter(SUITES.iter().map(|(name, _)| *name)).join(", ");
                return Err(format!("there is no suite `{word}`; choose from {known}"));
            }
        }
    }
    if chosen.is_empty() {
        chosen.extend(SUITES.iter().map(|suite| (suite, Vec::new())));
    }
    let peers = if flags.is_empty() { None } else { Some(Environment::prepare("peers")?) };
    for ((name, kind), its_arguments) in chosen {
        let mut suite = match kind {
            Kind::Criterion => {
                shell::cargo(&format!("bench --package ranksplit-benches --bench {name} --"))
            }
            Kind::Program => program(name),
            Kind::Script => script(name)?,
        };
        if let Some(peers) = &peers {
            suite.env(PEER_PYTHON, peers.interpreter());
        }
        shell::run(suite.args(its_arguments))?;
    }
    Ok(())
}

/// Builds and runs `benches/src/bin/NAME.rs`. Arguments added to the command go to that program.
pub fn program(name: &str) -> Command {
    shell::cargo(&format!("run --release --package ranksplit-benches --bin {name} --"))
}

fn script(name: &str) -> Result<Command> {
    let package =
        package::build("--release --package ranksplit-py --package ranksplit-cli", "release")?;
    let mut script = Environment::prepare("test")?.python(&format!("benches/{name}.py"));
    script.arg(package::built("release", "ranksplit")?).env("PYTHONPATH", package);
    Ok(script)
}
