//! The memory that a fit takes beside its tensor.
//!
//! Each fit runs in a process of its own, where no freed memory can hide its needs. That takes
//! Linux. The other tools' figures are the arrays that NumPy holds during one iteration.

use std::fs;
use std::process::Command;

use cpd::{DecomposeOptions, Method, decompose};
use ranksplit_benches::table::{Table, duration};
use ranksplit_benches::{Peers, Result, Selection, time};

use crate::peers::Batch;
use crate::problems::{Factors, Recipe};

/// The option that makes this program measure one case.
pub const CHILD: &str = "memory-case";

fn cases() -> [(Recipe, Method); 7] {
    let gaussian = |shape: &[usize], rank| Recipe::new(shape, rank, Factors::Gaussian);
    [
        (Recipe::paper(300, 0.3), Method::Auto),
        (Recipe::paper(300, 0.3), Method::FastAls),
        (gaussian(&[512, 3, 3, 512], 4), Method::Auto),
        (gaussian(&[12, 3000, 3000], 10), Method::Auto),
        (gaussian(&[15, 40, 70_000], 13), Method::Auto),
        (Recipe { missing: 0.9, ..gaussian(&[100; 3], 10) }, Method::Auto),
        (Recipe { missing: 0.1, ..gaussian(&[200; 3], 10) }, Method::Auto),
    ]
}

pub fn run(selection: &Selection) -> Result {
    if !cfg!(target_os = "linux") {
        println!("\nMemory is measured on Linux only.");
        return Ok(());
    }
    let mut table = Table::new(
        "Memory",
        "The peak beside the tensor, in MB. The other tools run on the tensors below 250 MB.",
        "Problem | Time | Tensor | Extra | Peak / tensor | TensorLy, extra | pyttb, extra",
    );
    for (index, (recipe, method)) in cases().into_iter().enumerate() {
        let name = format!("{} {method}", recipe.name());
        if !selection.has_case(&name) {
            continue;
        }
        let mut child = Command::new(std::env::current_exe()?);
        let output = child.arg(format!("--{CHILD}={index}")).output()?;
        let answer = String::from_utf8(output.stdout)?;
        let failure = || format!("{name}: {}", String::from_utf8_lossy(&output.stderr));
        let (seconds, extra) = answer.trim().split_once(' ').ok_or_else(failure)?;
        let (time, extra) = (duration(seconds.parse()?), extra.parse::<f64>()?);
        let tensor = 8e-6 * recipe.shape.iter().product::<usize>() as f64;

        let mut batch = Batch::new(rayon::current_num_threads())?;
        if Peers::requested().is_some() && method == Method::Auto && tensor < 250.0 {
            let problem = recipe.generate::<f64>(0)?;
            batch.add("memory", problem.tensor.view(), &recipe.rank.to_string())?;
        }
        let mut others = [String::new(), String::new()];
        for (cell, bytes) in others.iter_mut().zip(batch.run()?.concat()) {
            *cell = format!("{:.0}", bytes.parse::<f64>()? / 1e6);
        }
        let (peak, others) = (1.0 + extra / tensor, others.join(" | "));
        table.row(&format!("{name} | {time} | {tensor:.0} | {extra:.1} | {peak:.2} | {others}"));
    }
    Ok(())
}

/// Prints the seconds and the extra megabytes of one case.
pub fn measure(case: usize) -> Result {
    let (recipe, method) = cases().into_iter().nth(case).ok_or("there is no such case")?;
    let problem = recipe.generate::<f64>(0)?;
    let mut options = DecomposeOptions::default().method(method);
    if method == Method::FastAls {
        options = options.max_iterations(3);
    }
    // This lowers the recorded peak to the present size.
    fs::write("/proc/self/clear_refs", "5")?;
    let before = peak_megabytes()?;
    let (fit, seconds) = time(|| decompose(problem.tensor.view(), recipe.rank, &options));
    fit?;
    println!("{seconds} {}", peak_megabytes()? - before);
    Ok(())
}

fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let mut words = status.split_whitespace().skip_while(|&word| word != "VmHWM:");
    Ok(words.nth(1).ok_or("the system reports no peak")?.parse::<f64>()? * 1024e-6)
}
