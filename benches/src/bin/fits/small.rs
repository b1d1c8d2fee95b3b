//! How often a fit loses a component, on small problems with missing entries and constraints.

use cpd::{DecomposeOptions, Fit, WarningKind, decompose};
use ranksplit_benches::small_suite::{FAMILIES, SIZE, SmallProblem, build_matrix_product_tensor};
use ranksplit_benches::table::Table;
use ranksplit_benches::{Result, Selection};
use rayon::prelude::*;

use crate::{compute_weight_ratio, warnings};

const FAMILY_SIZE: usize = 200;
const EXACT_ERROR: f64 = 1e-9;

struct Trial {
    name: String,
    fit: Fit<f64>,
    has_failed: bool,
}

/// Fits `count` problems. `has_failed` compares the default fit with one started at the truth.
fn run_trials(
    count: usize,
    generate: impl Fn(usize) -> SmallProblem + Sync + Send,
    has_failed: fn(&SmallProblem, &Fit<f64>, &Fit<f64>) -> bool,
) -> Vec<Trial> {
    let run_trial = |problem: SmallProblem| {
        let fit = problem.fit();
        let has_failed = has_failed(&problem, &fit, &problem.fit_from_truth());
        Trial { name: problem.problem.name, fit, has_failed }
    };
    (0..count).into_par_iter().map(generate).map(run_trial).collect()
}

pub fn run(_: &Selection) -> Result {
    let suite = run_trials(SIZE, SmallProblem::new, |small, fit, reference| {
        small.problem.lost(&fit.model, &reference.model) > 0
    });
    let mut sets = vec![("Varied problems", suite)];
    for (family, name) in FAMILIES.into_iter().enumerate() {
        let generate = |seed| SmallProblem::from_family(family, seed);
        sets.push((
            name,
            run_trials(FAMILY_SIZE, generate, |_, fit, reference| {
                fit.relative_error > 1.001 * reference.relative_error + EXACT_ERROR
            }),
        ));
    }

    let note = "A varied problem fails if it loses a component that a fit started at the truth keeps, \
        and one of a family if its error is 0.1% above that fit's.";
    let columns = "Problems | Count | Failed | Failed with no warning | Exact but `unverified`";
    let mut table = Table::new("Small problems", note, columns);
    for (name, trials) in &sets {
        let count =
            |predicate: fn(&Trial) -> bool| trials.iter().filter(|trial| predicate(trial)).count();
        let failed = count(|trial| trial.has_failed);
        let silent = count(|trial| trial.has_failed && trial.fit.warnings.is_empty());
        let unverified = count(|Trial { fit, .. }| {
            fit.relative_error < EXACT_ERROR
                && fit.warnings.iter().any(|w| w.kind == WarningKind::Unverified)
        });
        table.row(&format!("{name} | {} | {failed} | {silent} | {unverified}", trials.len()));
    }
    let mut table = Table::new("Our failures", "Each should warn.", "Problem | Warnings");
    for trial in sets.iter().flat_map(|set| &set.1).filter(|trial| trial.has_failed) {
        table.row(&format!("{} | {}", trial.name, warnings([&trial.fit])));
    }

    let tensor = build_matrix_product_tensor(3);
    let mut table =
        Table::new("The product of 3×3 matrices", "At rank 23.", "Seed | Error | Weight ratio");
    for seed in 0..10 {
        let fit = decompose(&tensor, 23, &DecomposeOptions::default().seed(seed))?;
        let weight_ratio = compute_weight_ratio(tensor.dense(), &fit);
        table.row(&format!("{seed} | {:.1e} | {weight_ratio:.1}", fit.relative_error));
    }
    Ok(())
}
