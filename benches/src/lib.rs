//! What the benchmark suites share. `cargo xtask bench` runs them.
//!
//! Criterion benchmarks are in `benches/`, suites that print their own tables in `src/bin/`, and
//! the scripts that time other tools in `peers/`.

pub mod constrained_suite;
mod peers;
mod selection;
pub mod small_suite;
pub mod suite;
pub mod table;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use peers::Peers;

pub use selection::Selection;

/// The allocator of the program and the Python package.
#[cfg(not(feature = "system-allocator"))]
#[global_allocator]
static ALLOCATOR: ranksplit_job::PaddingAllocator = ranksplit_job::PaddingAllocator;

/// The result of a suite: any error ends it with a message.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs `job` once, and again until `budget` is spent. Returns its result and its best seconds.
pub fn best_time<T>(budget: Duration, mut job: impl FnMut() -> T) -> (T, f64) {
    let (began, mut best) = (Instant::now(), Duration::MAX);
    loop {
        let start = Instant::now();
        let result = std::hint::black_box(job());
        best = best.min(start.elapsed());
        if began.elapsed() >= budget {
            return (result, best.as_secs_f64());
        }
    }
}

/// The middle value, or the mean of the two in the middle.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// Runs `job` once. Returns its result and its seconds.
pub fn time<T>(job: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (job(), start.elapsed().as_secs_f64())
}

/// The folder `target/NAME` of the workspace, made if need be.
pub fn create_output_directory(name: &str) -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("inside the workspace");
    let folder = root.join("target").join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}
