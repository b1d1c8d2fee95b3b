//! `decompose` with its default settings: accuracy, time and memory, beside TensorLy and pyttb.
//!
//! The arguments are a [`Selection`] of the sections in [`SECTIONS`], with these options:
//!
//! | Option | Meaning |
//! |---|---|
//! | `--data=DIR` | The directory of real tensors. Without it, `real` and `high-rank` are skipped. |
//! | `--seeds=N` | At most this many seeds in `families` and `real`. |
//! | `--every=N` | Every Nth problem of `suite`. TensorLy gets every 11th of those. |
//! | `--cap=SECONDS` | The most that one setting of another tool may take in a race; in `high-rank`, a multiple of our time; in `constrained-races`, the length of the longest run. |

mod constraint_figure;
mod constraints;
mod families;
mod high_rank;
mod memory;
mod missing;
mod peers;
mod problems;
mod real;
mod small;
mod speed;
mod suite;
mod wide;

use ranksplit_benches::{Result, Selection};

type Section = fn(&Selection) -> Result;

const SECTIONS: [(&str, Section); 13] = [
    ("speed", speed::run),
    ("memory", memory::run),
    ("real", real::run),
    ("high-rank", high_rank::run),
    ("small", small::run),
    ("missing", missing::run),
    ("wide", wide::run),
    ("suite", suite::run),
    ("families", families::run),
    ("constraints", constraints::run_planted),
    ("constraint-figure", constraint_figure::run),
    ("constrained-sweeps", constraints::run_sweeps),
    ("constrained-races", constraints::run_races),
];

fn main() -> Result {
    let options = ["data", "seeds", "every", "cap", memory::CHILD];
    let selection = Selection::from_arguments(&SECTIONS.map(|(name, _)| name), &options)?;
    if let Some(case) = selection.option(memory::CHILD)? {
        return memory::measure(case);
    }
    let mut chosen = SECTIONS.into_iter().filter(|(name, _)| selection.has_section(name));
    chosen.try_for_each(|(_, run)| run(&selection))
}

/// The distinct warnings of some fits, each with its count.
fn warnings<'a, W: 'a>(fits: impl IntoIterator<Item = &'a cpd::Fit<W>>) -> String {
    let mut counts = std::collections::BTreeMap::new();
    for warning in fits.into_iter().flat_map(|fit| &fit.warnings) {
        *counts.entry(warning.kind.to_string()).or_insert(0) += 1;
    }
    Vec::from_iter(counts.iter().map(|(name, count)| format!("{name} ({count})"))).join(", ")
}

/// How far the squared error of a fit lies above that of a reference, in percent.
fn excess<W>(fit: &cpd::Fit<W>, reference: &cpd::Fit<W>) -> f64 {
    let share = (fit.relative_error / reference.relative_error).powi(2) - 1.0;
    // Rounded to what the tables show; adding zero drops the sign of a negative zero.
    (1e5 * share).round() / 1e3 + 0.0
}

/// `Σ weights² / ‖tensor‖²`.
fn compute_weight_ratio(tensor: tensor_core::TensorRef<f64>, fit: &cpd::Fit<f64>) -> f64 {
    let norm = tensor.compute_statistics().norm;
    fit.model.weights().iter().map(|weight| (weight / norm).powi(2)).sum()
}
