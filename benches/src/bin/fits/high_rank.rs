//! Measured data at ranks where it is no CP model plus noise, on one thread.

use std::path::PathBuf;

use cpd::{DecomposeOptions, decompose};
use ranksplit_benches::table::{Table, duration, figure};
use ranksplit_benches::{Result, Selection, median, time};
use tensor_io::{AnyTensor, ReadOptions, read_tensor};

use crate::compute_weight_ratio;
use crate::peers::Batch;

/// Each file and rank. A file that the directory lacks is skipped.
const CASES: [(&str, usize); 11] = [
    ("kernel_64", 32),
    ("kernel_64", 64),
    ("kernel_64", 150),
    ("kernel_128", 200),
    ("kernel_256", 300),
    ("layer1_0_conv1", 48),
    ("layer2_0_conv1", 100),
    ("faces", 30),
    ("faces", 80),
    ("indian_pines", 15),
    ("indian_pines", 40),
];

pub fn run(selection: &Selection) -> Result {
    let Some(directory) = selection.option::<PathBuf>("data")? else {
        println!("\nHigh ranks are skipped without --data=DIR.");
        return Ok(());
    };
    let seed_count = selection.option("seeds")?.unwrap_or(5u64).max(1);
    let time_ratio = selection.option("cap")?.unwrap_or(10.0);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let note = "One thread. TensorLy runs each of its settings for a multiple of our time, which \
        `--cap` sets; the table has the least error that any reached.";
    let columns = "Data | Worst error | Worst weight ratio | Time | TensorLy's error | Its time over ours | Its setting";
    let mut table = Table::new("Measured data at high rank", note, columns);
    for (file, rank) in CASES {
        let (name, path) = (format!("{file} R={rank}"), directory.join(format!("{file}.npy")));
        if !selection.has_case(&name) || !path.exists() {
            continue;
        }
        let (dataset, mut batch) = (read_tensor(&[path], &ReadOptions::default())?, Batch::new(1)?);
        let tensor = match &dataset.tensor {
            AnyTensor::F32(tensor) => tensor.dense(),
            AnyTensor::F64(tensor) => tensor.dense(),
            _ => return Err(format!("{file}.npy should be real").into()),
        };
        let (mut error, mut weight_ratio, mut times) = (0f64, 0f64, Vec::new());
        for seed in 0..seed_count {
            let options = DecomposeOptions::default().seed(seed);
            let (fit, seconds) = pool.install(|| time(|| decompose(tensor, rank, &options)));
            let fit = fit?;
            error = error.max(fit.relative_error);
            weight_ratio = weight_ratio.max(compute_weight_ratio(tensor, &fit));
            times.push(seconds);
        }
        let seconds = median(times);
        let arguments = format!("{rank} {error} {}", time_ratio * seconds);
        batch.add("approximate", tensor.to_tensor::<f32>()?.view(), &arguments)?;
        let peer = match batch.run()?.first().map(Vec::as_slice) {
            Some([error, peer_seconds, setting]) => {
                let ratio = figure(peer_seconds.parse::<f64>()? / seconds);
                format!("{:.4} | {ratio} | {setting}", error.parse::<f64>()?)
            }
            _ => " |  | ".into(),
        };
        table.row(&format!(
            "{name} | {error:.4} | {weight_ratio:.1} | {} | {peer}",
            duration(seconds)
        ));
    }
    Ok(())
}
