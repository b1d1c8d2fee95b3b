//! Jobs for `peers/fits.py`. They go in batches, as Python takes a second to load the tools.

use std::fs;
use std::path::PathBuf;

use ranksplit_benches::table::{bound_sign, duration, figure};
use ranksplit_benches::{Peers, Result, create_output_directory};
use tensor_core::{Scalar, TensorView};
use tensor_io::{AnyKruskal, read_model, write_tensor};

/// Without `--peers`, a batch takes no jobs and has no answers.
pub struct Batch {
    peers: Option<Peers>,
    threads: usize,
    folder: PathBuf,
    jobs: Vec<String>,
}

impl Batch {
    pub fn new(threads: usize) -> Result<Self> {
        let folder =
            create_output_directory(&format!("bench-fits/{}-{threads}", std::process::id()))?;
        Ok(Self { peers: Peers::requested(), threads, folder, jobs: Vec::new() })
    }

    /// Adds a job. `arguments` are the rank and what follows it, separated by spaces.
    pub fn add<T: Scalar>(&mut self, task: &str, tensor: TensorView<T>, arguments: &str) -> Result {
        if self.peers.is_some() {
            let path = self.folder.join(format!("{}.npy", self.jobs.len()));
            write_tensor(&path, tensor)?;
            let arguments = arguments.replace(' ', "\t");
            self.jobs.push(format!("{task}\t{}\t{arguments}\n", path.display()));
        }
        Ok(())
    }

    /// The fields of each job's answer.
    pub fn run(&self) -> Result<Vec<Vec<String>>> {
        let Some(peers) = self.peers.as_ref().filter(|_| !self.jobs.is_empty()) else {
            return Ok(Vec::new());
        };
        let answers = peers.run("fits.py", &[], self.threads, self.jobs.concat().as_bytes())?;
        Ok(answers.lines().map(|line| line.split('\t').map(String::from).collect()).collect())
    }

    /// The model that a finished job left.
    pub fn model(&self, job: usize) -> Result<AnyKruskal> {
        Ok(read_model(self.folder.join(format!("{job}.model.npz")))?.kruskal)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}

/// The answer to a race: the least time of any setting of the other tools.
pub struct Race {
    pub seconds: f64,
    pub reached: bool,
    setting: String,
}

impl Race {
    pub const COLUMNS: &str = "Best other tool | Ratio | Its setting";
    pub const NOTE: &str = "The other tools stop as soon as they reach the error. \
        A figure after `>` is a lower bound: no setting got there in that time.";

    pub fn arguments(rank: usize, target: f64, cap: f64, nonneg: bool) -> String {
        format!("{rank} {target} {cap} {}", if nonneg { "nonneg" } else { "" })
    }

    pub fn from_answer(answer: Option<&Vec<String>>) -> Result<Option<Self>> {
        let Some(fields) = answer else { return Ok(None) };
        let [seconds, reached, setting] = &fields[..] else {
            return Err(format!("unexpected answer to a race: {fields:?}").into());
        };
        Ok(Some(Self {
            seconds: seconds.parse()?,
            reached: reached == "1",
            setting: setting.into(),
        }))
    }

    /// The cells under [`COLUMNS`](Self::COLUMNS), beside our time.
    pub fn cells(race: Option<&Self>, ours: f64) -> String {
        race.map_or(" |  | ".into(), |&Self { seconds, reached, ref setting }| {
            let (sign, setting) = (bound_sign(!reached), if reached { setting } else { "" });
            format!("{sign}{} | {sign}{} | {setting}", duration(seconds), figure(seconds / ours))
        })
    }
}
