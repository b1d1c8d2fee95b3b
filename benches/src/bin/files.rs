//! Time and peak memory to read large files from the page cache, beside NumPy, SciPy and h5py.
//!
//! The other tools write the binary files and the directories of CSV files, so without `--peers` only the long tables are read.
//! The files stay in `target/bench-files/` for the next run. Arguments, if any, name the files.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rand::seq::SliceRandom;
use ranksplit_benches::{Peers, Result};
use tensor_core::random::{normal, seeded};
use tensor_io::{AnyTensor, ReadOptions, read_tensor};

const REPEATS: usize = 3;
const FILES: [&str; 11] = [
    "noise.npy",
    "noise.mat",
    "counts.mat",
    "counts.npz",
    "counts.h5",
    "long.csv",
    "long-short-values.csv",
    "long-shuffled.csv",
    "samples",
    "samples-short-values",
    "samples-labelled",
];

fn main() -> Result {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, path] = &chosen[..]
        && flag == "--measure"
    {
        return measure(path);
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/bench-files");
    fs::create_dir_all(&folder)?;
    println!("| File | MB | Seconds | MB/s | Peak memory / tensor | Other tool, s | Ratio |");
    println!("|---|---|---|---|---|---|---|");
    for name in
        FILES.into_iter().filter(|name| chosen.is_empty() || chosen.iter().any(|c| c == name))
    {
        let (path, partial) = (folder.join(name), folder.join(format!("partial-{name}")));
        let is_table = name.ends_with(".csv");
        let peers = Peers::requested().filter(|_| !is_table);
        let ask = |peers: &Peers, verb: &str, path: &Path| {
            peers.run("files.py", &[verb.into(), path.display().to_string()], 1, &[])
        };
        if !path.exists() {
            match &peers {
                Some(peers) => drop(ask(peers, "write", &partial)?),
                None if is_table => write_table(&partial, name)?,
                None => continue,
            }
            File::open(&partial)?.sync_all()?;
            fs::rename(partial, &path)?;
        }

        // A process of its own, so that its peak memory is this reader's alone.
        let ours = Command::new(std::env::current_exe()?).arg("--measure").arg(&path).output()?;
        let [seconds, sum, memory] = numbers(&String::from_utf8(ours.stdout)?)
            .map_err(|_| String::from_utf8_lossy(&ours.stderr).into_owned())?;
        let mut peer_cells = "|".to_owned();
        if let Some(peers) = &peers {
            let [peer_seconds, peer_sum] = numbers(&ask(peers, "read", &path)?)?;
            if (sum - peer_sum).abs() > 1e-9 * peer_sum {
                return Err(
                    format!("{name}: our entries sum to {sum}, theirs to {peer_sum}").into()
                );
            }
            peer_cells = format!("{peer_seconds:.3} | {:.1}", peer_seconds / seconds);
        }
        let megabytes = count_bytes(&path)? as f64 / 1e6;
        let rate = megabytes / seconds;
        println!(
            "| {name} | {megabytes:.0} | {seconds:.3} | {rate:.0} | {memory:.2} | {peer_cells} |"
        );
    }
    Ok(())
}

/// Of a file, or of the files in a directory.
fn count_bytes(path: &Path) -> Result<u64> {
    if !path.is_dir() {
        return Ok(path.metadata()?.len());
    }
    fs::read_dir(path)?.map(|entry| count_bytes(&entry?.path())).sum()
}

fn numbers<const N: usize>(line: &str) -> Result<[f64; N]> {
    let numbers: Vec<f64> = line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    Ok(numbers.try_into().map_err(|_| format!("unexpected answer: {line}"))?)
}

/// Prints the best seconds, the sum of the entries, and peak memory over the tensor's size.
fn measure(path: &str) -> Result {
    let (mut best, mut sum, mut memory) = (f64::INFINITY, 0.0, None);
    for _ in 0..REPEATS {
        let start = Instant::now();
        let data = read_tensor(&[path], &ReadOptions::default())?;
        best = best.min(start.elapsed().as_secs_f64());
        let AnyTensor::F64(tensor) = data.tensor else { return Err("expected doubles".into()) };
        sum = tensor.data().iter().sum();
        memory.get_or_insert(peak_bytes().unwrap_or(f64::NAN) / size_of_val(tensor.data()) as f64);
    }
    println!("{best} {sum} {}", memory.unwrap_or(f64::NAN));
    Ok(())
}

/// Known on Linux only.
fn peak_bytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(1024.0 * kilobytes.parse::<f64>().ok()?)
}

/// Ten million rows: 200 subjects, 500 times and 100 channels.
fn write_table(path: &Path, name: &str) -> Result {
    let mut rows: Vec<u32> = (0..10_000_000).collect();
    if name.contains("shuffled") {
        rows.shuffle(&mut seeded(0));
    }
    let digits = if name.contains("short") { 2 } else { 15 };
    let (mut out, mut random) = (BufWriter::new(File::create(path)?), seeded(0));
    writeln!(out, "subject,time,channel,value")?;
    for row in rows {
        let (subject, time, channel) = (row / 50_000, row / 100 % 500, row % 100);
        writeln!(out, "s{subject},{time},c{channel},{:.digits$}", normal::<f64>(&mut random))?;
    }
    Ok(out.flush()?)
}
