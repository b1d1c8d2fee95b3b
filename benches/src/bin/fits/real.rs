//! Time to the best known errors on public data sets.

use std::path::PathBuf;
use std::time::Duration;

use cpd::{DecomposeOptions, NonNegative, decompose};
use ranksplit_benches::table::{Table, duration};
use ranksplit_benches::{Result, Selection, best_time, median};
use tensor_io::{AnyTensor, ReadOptions, read_tensor};

use crate::peers::{Batch, Race};
use crate::warnings;

/// The file, the rank, non-negativity, and the lowest error of many tight runs of TensorLy and
/// pyttb. A degenerate fit has none.
const CASES: [(&str, usize, bool, Option<f64>); 13] = [
    ("amino", 3, false, Some(0.0250485)),
    ("bread", 2, false, Some(0.4867108)),
    ("covid", 2, false, Some(0.5058983)),
    ("dorrit_clean", 4, false, Some(0.2983686)),
    ("dorrit_includ", 4, false, Some(0.3038327)),
    ("sugar", 4, false, Some(0.0312406)),
    ("amino", 3, true, Some(0.0251411)),
    ("dorrit_clean", 4, true, Some(0.3013486)),
    ("dorrit_includ", 4, true, Some(0.3055643)),
    ("sugar", 4, true, Some(0.0342855)),
    ("il2", 3, true, Some(0.2497895)),
    ("il2", 3, false, None),
    ("eeg_erp", 3, false, None),
];

pub fn run(selection: &Selection) -> Result {
    let Some(folder) = selection.option::<PathBuf>("data")? else {
        println!("\nReal data is skipped without --data=DIR.");
        return Ok(());
    };
    let seeds = selection.option("seeds")?.unwrap_or(10u64).clamp(1, 10);
    let cap = selection.option("cap")?.unwrap_or(2.0);
    let (mut batch, mut rows) = (Batch::new(rayon::current_num_threads())?, Vec::new());
    for (file, rank, nonneg, best_known) in CASES {
        let name = format!("{file} R={rank}{}", if nonneg { " nonneg" } else { "" });
        if !selection.has_case(&name) {
            continue;
        }
        let dataset = read_tensor(&[folder.join(format!("{file}.npy"))], &ReadOptions::default())?;
        let AnyTensor::F64(tensor) = dataset.tensor else {
            return Err(format!("{file}.npy should hold float64 or integers").into());
        };
        let (mut fits, mut times) = (Vec::new(), Vec::new());
        for seed in 0..seeds {
            let constraint = if nonneg { NonNegative::All } else { NonNegative::None };
            let options = DecomposeOptions::default().nonneg(constraint).seed(seed);
            let job = || decompose(tensor.view(), rank, &options);
            let (fit, seconds) = best_time(Duration::from_millis(30), job);
            fits.push(fit?);
            times.push(seconds);
        }
        let margin = if nonneg || fits[0].missing > 0 { 1.0001 } else { 1.00001 };
        let errors = || fits.iter().map(|fit| fit.relative_error);
        let mut reached = String::new();
        if let Some(target) = best_known.map(|error| error * margin) {
            batch.add("race", tensor.view(), &Race::arguments(rank, target, cap, nonneg))?;
            reached = format!("{} of {seeds}", errors().filter(|&error| error <= target).count());
        }
        let (worst, warnings) = (errors().fold(0.0, f64::max), warnings(&fits));
        rows.push((format!("{name} | {worst:.7} | {reached} | {warnings}"), median(times)));
    }

    let note = "The target is the best known error times 1.00001, or 1.0001 with missing entries \
        or non-negativity. Our time is the median over the seeds of the whole call.";
    let columns = format!("Data | Worst error | Reached | Warnings | Time | {}", Race::COLUMNS);
    let mut table = Table::new("Real data", &format!("{note} {}", Race::NOTE), &columns);
    // The cases without a target come last, so the answers line up with the rows.
    let answers = batch.run()?;
    for (job, (cells, seconds)) in rows.into_iter().enumerate() {
        let other = Race::cells(Race::from_answer(answers.get(job))?.as_ref(), seconds);
        table.row(&format!("{cells} | {} | {other}", duration(seconds)));
    }
    Ok(())
}
