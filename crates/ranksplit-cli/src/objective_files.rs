//! The files that an objective refers to.

use std::path::PathBuf;

use clap::Args;
use ranksplit_job::tensor_io::ReadOptions;
use ranksplit_job::{self as job, ObjectiveData, Result};

use crate::arguments::Inputs;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct ObjectiveFiles {
    /// Known columns of a mode, which as many components keep up to scale. Repeatable
    #[arg(long, value_name = "MODE=FILE", value_parser = parse_fixed)]
    fix: Vec<(usize, PathBuf)>,
    #[command(flatten)]
    weights: WeightFile,
}

#[derive(Debug, Args)]
pub struct WeightFile {
    /// The weight of each entry in the loss, such as 1/variance. The array broadcasts to the tensor
    #[arg(long, value_name = "FILE")]
    entry_weights: Option<PathBuf>,
}

fn parse_fixed(text: &str) -> std::result::Result<(usize, PathBuf), &'static str> {
    let parsed = text
        .split_once('=')
        .and_then(|(mode, path)| Some((mode.trim().parse().ok()?, path.into())));
    parsed.ok_or("expected a mode and a file, such as 1=spectra.csv")
}

impl From<WeightFile> for ObjectiveFiles {
    fn from(weights: WeightFile) -> Self {
        Self { fix: Vec::new(), weights }
    }
}

impl ObjectiveFiles {
    /// Reads the files, and adds them to the `inputs` that no output may replace.
    pub fn read(self, inputs: &mut Inputs, terminal: &mut Terminal) -> Result<ObjectiveData> {
        let Self { fix, weights: WeightFile { entry_weights } } = self;
        inputs.other_paths.extend(fix.iter().map(|(_, path)| path).chain(&entry_weights).cloned());
        if inputs.other_paths.is_empty() {
            return Ok(ObjectiveData::default());
        }
        let (mut options, max_memory) = (ReadOptions::default(), inputs.max_memory);
        options.encoding = inputs.options.to_options().encoding;
        terminal.work("reading", move || {
            let read = |path| job::read_tensor(&[path], &options, max_memory);
            let fixed = fix
                .into_iter()
                .map(|(mode, path)| Ok((mode, read(path)?)))
                .collect::<Result<_>>()?;
            Ok(ObjectiveData { fixed, entry_weights: entry_weights.map(read).transpose()? })
        })
    }
}
