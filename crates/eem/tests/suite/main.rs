//! The steps against their definitions, and the whole analysis against simulated truth.

mod analysis;
mod axes;
mod corrections;
mod instruments;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

/// Writes a file that no other test names.
fn write_file(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("eem").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn make_axis(first: f64, last: f64, step: f64) -> Vec<f64> {
    (0..).map(|index| first + step * f64::from(index)).take_while(|&x| x <= last).collect()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-9 * expected.abs(), "{actual} is not {expected}");
}

#[track_caller]
fn assert_rejected(result: Result<impl Debug, impl ToString>, cause: &str) {
    let message = result.map(|value| format!("{value:?}")).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
