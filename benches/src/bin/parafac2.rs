//! PARAFAC2: `cargo xtask bench [--peers] parafac2 [planted] [scaling] [peers] [--data=DIRECTORY]`.
//!
//! The other tools fit a large simulated set, and the real data in DIRECTORY. A filter such as
//! `etch` or `large,tensorly` keeps some of those cases.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use parafac2::{Fit, Mat, NonNegative, Options, ShiftedPeaks, Slices, decompose};
use ranksplit_benches::table::{Table, duration, figure};
use ranksplit_benches::{Peers, Result, Selection};

const TOOLS: [&str; 3] = ["tensorly", "matcouply", "package"];
/// Each problem's name, file and rank. The simulated one has no file.
const PROBLEMS: [(&str, &str, usize); 5] = [
    ("hplc2", "hplc.npy", 2),
    ("hplc3", "hplc.npy", 3),
    ("etch", "etch.npz", 2),
    ("bike3", "bike3.npz", 4),
    ("large", "", 10),
];
/// An error counts as reached within this fraction of it.
const MAX_EXCESS: f64 = 1e-4;

/// Each error of a fit with its time, which ends with the result.
type Trace = [(f64, f64)];

fn main() -> Result<()> {
    let selection = Selection::from_arguments(&["planted", "scaling", "peers"], &["data"])?;
    if selection.has_section("planted") {
        fit_planted_problems()?;
    }
    if selection.has_section("scaling") {
        measure_scaling()?;
    }
    let Some(peers) = Peers::requested().filter(|_| selection.has_section("peers")) else {
        return Ok(());
    };
    let mut table = Table::new(
        "Beside other tools",
        "The time to each tool's own best error, and that of our whole default call.",
        "Problem | Tool | Its error | Its time | Our time to it | Ratio | Our error | Our whole call | Ratio",
    );
    for (name, file, rank) in PROBLEMS {
        let tools = Vec::from_iter(
            TOOLS.into_iter().filter(|tool| selection.has_case(&format!("{name} {tool}"))),
        );
        let matrices = match selection.option::<PathBuf>("data")? {
            _ if tools.is_empty() => continue,
            _ if file.is_empty() => generate_large(1000)?,
            Some(directory) => {
                tensor_io::read_slices(&[directory.join(file)], &Default::default())?.matrices
            }
            None => continue,
        };
        compare_tools(&peers, &tools, (name, &matrices, rank), &mut table)?;
    }
    Ok(())
}

fn generate_large(slice_count: usize) -> Result<Vec<Mat<f64>>> {
    Ok(ShiftedPeaks { shape: [slice_count, 476, 200], noise: 0.1, ..ShiftedPeaks::new(10) }
        .generate()?
        .0)
}

/// The fit, and the seconds that it took.
fn time_fit(matrices: &[Mat<f64>], rank: usize, options: &Options) -> Result<(Fit, f64)> {
    let started = Instant::now();
    let fit = decompose(&Slices::new(matrices.iter().map(Mat::as_ref))?, rank, options)?;
    Ok((fit, started.elapsed().as_secs_f64()))
}

fn fit_planted_problems() -> Result<()> {
    let mut table = Table::new(
        "Planted problems",
        "100 sets of shifted peaks, of rank 2 to 5, with 8 to 30 slices and 1% to 20% noise.",
        "Non-negative | Missing | Within 0.1% of the fit from the truth | Within 0.01% | Mean time",
    );
    for (nonneg, missing_fraction) in
        [NonNegative::None, NonNegative::All].iter().flat_map(|n| [(n, 0.0), (n, 0.2)])
    {
        let (mut excesses, mut seconds) = (Vec::new(), 0.0);
        for index in 1000..1100 {
            let (rank, shape) = (2 + index % 4, [[8, 12, 16, 20, 30][index % 5], 60, 30]);
            let (noise, seed) = ([0.01, 0.05, 0.2][index % 3], index as u64);
            let (matrices, truth) =
                ShiftedPeaks { rank, shape, noise, missing_fraction, seed }.generate()?;
            let options = Options::default().nonneg(nonneg.clone()).seed(seed % 10);
            let (fit, time) = time_fit(&matrices, rank, &options)?;
            let reference = time_fit(&matrices, rank, &options.init(&truth))?.0;
            excesses.push(fit.relative_error / reference.relative_error - 1.0);
            seconds += time;
        }
        let [loose, tight] =
            [1e-3, 1e-4].map(|limit| excesses.iter().filter(|&&x| x <= limit).count());
        let mean = duration(seconds / excesses.len() as f64);
        table.row(&format!(
            "{nonneg:?} | {}% | {loose} | {tight} | {mean}",
            100.0 * missing_fraction
        ));
    }
    Ok(())
}

fn measure_scaling() -> Result<()> {
    let mut table =
        Table::new("Growth", "Slices of about 500×200, at rank 10.", "Slices | Time | Per slice");
    for slice_count in [125, 250, 500, 1000, 2000] {
        let seconds = time_fit(&generate_large(slice_count)?, 10, &Options::default())?.1;
        table.row(&format!(
            "{slice_count} | {} | {}",
            duration(seconds),
            duration(seconds / slice_count as f64)
        ));
    }
    Ok(())
}

fn compare_tools(
    peers: &Peers,
    tools: &[&str],
    (name, matrices, rank): (&str, &[Mat<f64>], usize),
    table: &mut Table,
) -> Result<()> {
    let mut input = Vec::new();
    for matrix in matrices {
        input.extend(matrix.row_iter().flat_map(|row| row.iter().flat_map(|x| x.to_ne_bytes())));
    }
    let lengths = [rank, matrices[0].ncols()].into_iter().chain(matrices.iter().map(Mat::nrows));
    let lengths = Vec::from_iter(lengths.map(|length| length.to_string()));

    let trace_fit = |seed| {
        let (trace, started) = (Arc::new(Mutex::new(Vec::new())), Instant::now());
        let shared = trace.clone();
        let options = Options::default().seed(seed).observer(move |progress| {
            let point =
                progress.relative_error.map(|error| (error, started.elapsed().as_secs_f64()));
            shared.lock().expect("no observer panics").extend(point);
            ControlFlow::Continue(())
        });
        let (fit, seconds) = time_fit(matrices, rank, &options)?;
        let trace = trace.lock().expect("no observer panics");
        Ok([&trace[..], &[(fit.relative_error, seconds)]].concat())
    };
    let seed_count = if input.len() > 1 << 26 { 2 } else { 10 };
    let traces = (0..seed_count).map(trace_fit).collect::<Result<Vec<_>>>()?;
    let compute_mean = |get_time: &dyn Fn(&Trace) -> f64| {
        traces.iter().map(|trace| get_time(trace)).sum::<f64>() / seed_count as f64
    };
    let whole = compute_mean(&|trace| trace[trace.len() - 1].1);
    let our_error = traces.iter().map(|trace| trace[trace.len() - 1].0).fold(0.0, f64::max);

    for tool in tools {
        let arguments = [&[tool.to_string(), MAX_EXCESS.to_string()], &lengths[..]].concat();
        let output =
            peers.run("parafac2_tools.py", &arguments, rayon::current_num_threads(), &input)?;
        let [error, seconds] = output
            .split_whitespace()
            .map(str::parse)
            .collect::<std::result::Result<Vec<f64>, _>>()?[..]
        else {
            table.row(&format!("{name} | {tool} | not installed | | | | | |"));
            continue;
        };
        let ours = compute_mean(&|trace| {
            trace
                .iter()
                .find(|point| point.0 <= (1.0 + MAX_EXCESS) * error)
                .map_or(f64::INFINITY, |point| point.1)
        });
        let ([theirs, to_error, all], [ratio, whole_ratio]) = (
            [seconds, ours, whole].map(duration),
            [ours, whole].map(|time| figure(seconds / time)),
        );
        table.row(&format!("{name} | {tool} | {error:.7} | {theirs} | {to_error} | {ratio} | {our_error:.7} | {all} | {whole_ratio}"));
    }
    Ok(())
}
