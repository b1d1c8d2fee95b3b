//! The time and memory that two components take, and how a sweep grows with the rank.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ranksplit::SplitMethod::{AsuExact, Auto};
use ranksplit::{DecomposeOptions, Progress, Stage, Synthetic, Tensor, decompose, extract};
use ranksplit_benches::{Peers, Result, best_time};
use tensor_core::Scalar;

use crate::{Scope, by, median, table};

/// The rank, the collinearity, and the products P that `extract` and `decompose` may take.
const TARGETS: [(usize, f64, [f64; 2]); 5] = [
    (300, 0.1, [5.0, 16.0]),
    (300, 0.3, [5.0, 16.0]),
    (300, 0.6, [6.5, 20.0]),
    (500, 0.3, [4.0, 16.0]),
    (1000, 0.3, [4.0, 16.0]),
];
const MAX_MEMORY_RATIO: f64 = 1.6;
/// The rank from which the tensor is in single precision.
const MIN_SINGLE_RANK: usize = 1000;

pub fn two_components(scope: &Scope) -> Result {
    table(
        "The default jobs in units of P, NumPy's float32 product of the R² × R unfolding with an R × R matrix",
        "R | c | P, s | `extract`, s | In P | Sweeps | Peak memory over the tensor | `decompose`, s | In P",
    );
    for (rank, c, limits) in TARGETS.into_iter().filter(|target| target.0 <= scope.highest_rank) {
        let threads = rayon::current_num_threads();
        let time_product =
            |peers: Peers| peers.run("product.py", &[rank.to_string()], threads, &[]);
        let unit = Peers::requested().map(time_product).transpose()?;
        let unit = unit.map_or(Ok(f64::NAN), |text| text.trim().parse())?;
        let problem = Synthetic::new(rank).collinearity(c);
        let (cells, is_met) = match rank < MIN_SINGLE_RANK {
            true => time_jobs(&problem.generate::<f64>()?.0, unit, limits)?,
            false => time_jobs(&problem.generate::<f32>()?.0, unit, limits)?,
        };
        scope.row(format!("{rank} | {c} | {unit:.3} | {cells}"), is_met);
    }
    Ok(())
}

/// The cells from `extract` on, and whether the jobs are within their `limits`, in this `unit`.
fn time_jobs<T: Scalar<Wide = f64>>(
    tensor: &Tensor<T>,
    unit: f64,
    limits: [f64; 2],
) -> Result<(String, bool)> {
    let (rank, budget) = (tensor.shape()[0], Duration::from_secs(3));
    reset_peak_memory();
    let (found, split) = best_time(budget, || extract(tensor.view(), rank, &by(Auto)));
    let memory = peak_memory().map_or(f64::NAN, |peak| peak / size_of_val(tensor.data()) as f64);
    let (fit, whole) =
        best_time(budget, || decompose(tensor.view(), rank, &DecomposeOptions::default()));
    let (found, ratios) = (found?, [split / unit, whole / unit]);
    let is_missed = memory >= MAX_MEMORY_RATIO || ratios[0] > limits[0] || ratios[1] > limits[1];
    let cells = format!(
        "{split:.3} | {:.1} | {} | {memory:.2} | {whole:.2} | {:.1}",
        ratios[0], found.iterations, ratios[1]
    );
    Ok((cells, found.verified && fit?.warnings.is_empty() && !is_missed))
}

pub fn growth(scope: &Scope) -> Result {
    table("One sweep of the exact update, c = 0.3", "R | Milliseconds | Nanoseconds over R³");
    let mut first = None;
    for rank in scope.ranks([100, 200, 300, 400, 500, 600]) {
        let (tensor, _) = Synthetic::new(rank).collinearity(0.3).generate::<f64>()?;
        let ends = Arc::new(Mutex::new(Vec::new()));
        let recorded = ends.clone();
        let note = move |progress: &Progress| {
            if progress.stage == Stage::Fit {
                recorded.lock().expect("no panic holds the lock").push(Instant::now());
            }
            ControlFlow::Continue(())
        };
        extract(tensor.view(), rank, &by(AsuExact).observer(note))?;
        let sweeps: Vec<_> = ends
            .lock()
            .expect("no panic holds the lock")
            .windows(2)
            .map(|w| (w[1] - w[0]).as_secs_f64())
            .collect();
        let (seconds, cube) = (median(&sweeps), rank.pow(3) as f64);
        // Over this range R⁴ would rise sixfold.
        let level = *first.get_or_insert(seconds / cube);
        scope.row(
            format!("{rank} | {:.1} | {:.2}", 1e3 * seconds, 1e9 * seconds / cube),
            seconds / cube < 1.5 * level,
        );
    }
    Ok(())
}

/// What `auto`'s choice between a split and a full fit rests on.
pub fn crossover(scope: &Scope) -> Result {
    table("A split beside a full fit, c = 0.3", "R | K | Split, ms | Full fit, ms | auto takes");
    for rank in scope.ranks([10, 20, 30, 50, 100]) {
        let (tensor, _) = Synthetic::new(rank).collinearity(0.3).generate::<f64>()?;
        let budget = Duration::from_millis(100);
        let (_, full) =
            best_time(budget, || decompose(tensor.view(), rank, &DecomposeOptions::default()));
        for count in [2, 4, 8] {
            let (_, split) =
                best_time(budget, || extract(tensor.view(), rank, &by(AsuExact).count(count)));
            let method = extract(tensor.view(), rank, &by(Auto).count(count))?.method;
            let cells =
                format!("{rank} | {count} | {:.1} | {:.1} | {method}", 1e3 * split, 1e3 * full);
            println!("| {cells} | none |");
        }
    }
    Ok(())
}

/// Where the system cannot, the peak stays that of the whole process.
fn reset_peak_memory() {
    _ = std::fs::write("/proc/self/clear_refs", "5");
}

/// The process's peak resident bytes, where the system tells.
fn peak_memory() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(1024.0 * status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<f64>().ok()?)
}
