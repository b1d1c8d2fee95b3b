//! The program as users run it.

mod analysis;
mod constraints;
mod fluorescence;
mod inputs;
mod large;
#[cfg(target_os = "linux")]
mod limits;
mod parafac2;
mod refusals;
#[cfg(unix)]
mod signals;
mod verbs;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};

use ranksplit_job::tensor_core::{Kruskal, Tensor};
use ranksplit_job::tensor_io::{self, AnyKruskal, AnyTensor, ReadOptions};
use serde_json::Value;

/// An empty working directory, removed on drop.
struct TestDirectory(PathBuf);

impl TestDirectory {
    fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    /// With `x.npy`, of rank 5 at 40 dB, and its true model `truth.npz`.
    fn with_problem() -> Self {
        let directory = Self::new();
        directory.json("synth --rank 5 --shape 9,10,11 --snr 40 -o x.npy --truth truth.npz");
        directory
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ranksplit"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Standard output and standard error of a command that must succeed.
    fn text(&self, line: &str) -> (String, String) {
        let output = self.run(line);
        let [out, err] = [output.stdout, output.stderr].map(|s| String::from_utf8(s).unwrap());
        assert!(output.status.success(), "`{line}` gave {}: {err}", output.status);
        (out, err)
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json")).0).unwrap()
    }

    /// Checks for status 2, no result, and one line that holds `cause`.
    fn assert_rejected(&self, line: &str, cause: &str) {
        let output = self.run(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "`{line}`: {message}");
        assert!(output.stdout.is_empty(), "`{line}`");
        assert!(message.contains(cause) && message.lines().count() == 1, "`{line}`: {message}");
    }

    fn tensor(&self, name: &str) -> Tensor<f64> {
        match tensor_io::read_tensor(&[self.0.join(name)], &ReadOptions::default()).unwrap().tensor
        {
            AnyTensor::F64(tensor) => tensor,
            other => panic!("{name} holds {:?}", other.scalar_type()),
        }
    }

    fn model(&self, name: &str) -> Kruskal<f64> {
        match tensor_io::read_model(self.0.join(name)).unwrap().kruskal {
            AnyKruskal::Real(model) => model,
            AnyKruskal::Complex(_) => panic!("{name} is complex"),
        }
    }

    fn write(&self, name: &str, tensor: &Tensor<f64>) {
        tensor_io::write_tensor(self.0.join(name), tensor.view()).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }

    fn score(&self, first: &str, second: &str) -> f64 {
        number(&self.json(&format!("compare {first} {second}"))["factor_match_score"])
    }
}

impl Drop for TestDirectory {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// The relative error from its definition, over the entries that are not NaN.
fn relative_error(tensor: &Tensor<f64>, model: impl Fn(&[usize]) -> f64) -> f64 {
    let (mut error, mut norm) = (0.0, 0.0);
    for (offset, x) in tensor.data().iter().enumerate().filter(|(_, x)| !x.is_nan()) {
        error += (x - model(&tensor.layout().index_of(tensor.shape(), offset))).powi(2);
        norm += x * x;
    }
    (error / norm).sqrt()
}

fn entry(model: &Kruskal<f64>, index: &[usize]) -> f64 {
    let term = |r| model.factors().iter().zip(index).map(|(f, &i)| f[(i, r)]).product::<f64>();
    model.weights().iter().enumerate().map(|(r, weight)| weight * term(r)).sum()
}
