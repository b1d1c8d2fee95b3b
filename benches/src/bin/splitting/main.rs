//! The accuracy and the speed of rank splitting.
//!
//! Arguments name the sections to run; with none, all run. `--seeds=N` and `--rank=N` cap the seeds
//! and the ranks, for a quick look. Each row says whether it meets its target.

mod accuracy;
mod reliability;
mod speed;
mod verification;

use std::cell::Cell;
use std::ops::Range;

use ranksplit::{
    DecomposeOptions, ExtractOptions, Fit, Kruskal, Method, SplitMethod, Tensor, Wide, compare,
    decompose,
};
use ranksplit_benches::{Result, Selection};

type Section = fn(&Scope) -> Result;

const SECTIONS: [(&str, Section); 13] = [
    ("speed", speed::two_components),
    ("growth", speed::growth),
    ("crossover", speed::crossover),
    ("paper", accuracy::paper),
    ("exact", accuracy::exact),
    ("shapes", accuracy::shapes),
    ("deflation", accuracy::deflation),
    ("near", accuracy::near),
    ("suite", reliability::suite),
    ("collinear", reliability::collinear),
    ("overstated", reliability::overstated),
    ("strongest", reliability::strongest),
    ("verification", verification::run_suite),
];
const COLLINEARITIES: [f64; 6] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6];

struct Scope {
    most_seeds: u64,
    highest_rank: usize,
    misses: Cell<usize>,
}

impl Scope {
    fn seeds(&self, count: u64) -> Range<u64> {
        0..count.min(self.most_seeds)
    }

    fn ranks<const N: usize>(&self, ranks: [usize; N]) -> impl Iterator<Item = usize> {
        ranks.into_iter().filter(|&rank| rank <= self.highest_rank)
    }

    /// Prints a row of a table, with whether it meets its target.
    fn row(&self, cells: String, met: bool) {
        self.misses.set(self.misses.get() + usize::from(!met));
        println!("| {cells} | {} |", if met { "met" } else { "MISSED" });
    }
}

fn main() -> Result {
    let selection = Selection::from_arguments(&SECTIONS.map(|(name, _)| name), &["seeds", "rank"])?;
    let scope = Scope {
        most_seeds: selection.option("seeds")?.unwrap_or(u64::MAX).max(1),
        highest_rank: selection.option("rank")?.unwrap_or(usize::MAX),
        misses: Cell::new(0),
    };
    for (_, section) in SECTIONS.into_iter().filter(|(name, _)| selection.has_section(name)) {
        section(&scope)?;
    }
    println!("\n{} rows missed their target.", scope.misses.get());
    Ok(())
}

fn table(title: &str, columns: &str) {
    println!("\n## {title}\n\n| {columns} | Target |");
    println!("|{}", "---|".repeat(columns.split('|').count() + 1));
}

fn by<W: tensor_core::Wide>(method: SplitMethod) -> ExtractOptions<W> {
    ExtractOptions::default().method(method)
}

/// A fit started at the truth, which shows what can be reached.
fn reference<W: Wide>(tensor: &Tensor<W>, truth: &Kruskal<W>) -> Result<Fit<W>> {
    let options = DecomposeOptions::default().method(Method::Lm).init(truth).max_iterations(100);
    Ok(decompose(tensor.view(), truth.rank(), &options)?)
}

/// The accuracy in dB of every column of `found`.
fn columns_db<W: Wide>(found: &Kruskal<W>, truth: &Kruskal<W>) -> Result<Vec<f64>> {
    Ok(compare(found, truth)?.angular_error_db.concat())
}

fn median(values: &[f64]) -> f64 {
    ranksplit_benches::median(values.iter().copied())
}

fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::INFINITY, f64::min)
}
