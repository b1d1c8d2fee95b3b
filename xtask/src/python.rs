//! Python virtual environments under `target/python/`, one for each file in `xtask/requirements/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{Result, shell};

pub struct Environment {
    folder: PathBuf,
}

impl Environment {
    /// The environment for `xtask/requirements/NAME.txt`, made afresh if that file has changed.
    /// The variable `PYTHON` names the interpreter to make it from.
    pub fn prepare(name: &str) -> Result<Self> {
        let requirements = shell::root().join(format!("xtask/requirements/{name}.txt"));
        let wanted = fs::read(&requirements)
            .map_err(|error| format!("cannot read {}: {error}", requirements.display()))?;
        let environment = Self { folder: shell::root().join("target/python").join(name) };
        // Written last, so that an interrupted install is done again.
        let stamp = environment.folder.join("installed.txt");
        if !environment.interpreter().exists() || fs::read(&stamp).ok().as_ref() != Some(&wanted) {
            let default = if cfg!(windows) { "python" } else { "python3" };
            let base = std::env::var_os("PYTHON").unwrap_or(default.into());
            shell::run(shell::command(base, "-m venv --clear").arg(&environment.folder))?;
            let install = "-m pip install --quiet --disable-pip-version-check --requirement";
            shell::run(environment.python(install).arg(requirements))?;
            fs::write(&stamp, wanted)
                .map_err(|error| format!("cannot write {}: {error}", stamp.display()))?;
        }
        Ok(environment)
    }

    pub fn interpreter(&self) -> PathBuf {
        self.folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" })
    }

    /// A call of this environment's interpreter, such as `python("-m pytest")`.
    pub fn python(&self, arguments: &str) -> Command {
        let mut command = shell::command(self.interpreter(), arguments);
        command.env("VIRTUAL_ENV", &self.folder);
        command
    }
}
