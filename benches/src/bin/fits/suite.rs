//! How often a fit loses a component, over the five hundred varied problems.

use cpd::{DecomposeOptions, Fit, decompose};
use ranksplit_benches::suite::{Problem, SIZE};
use ranksplit_benches::table::Table;
use ranksplit_benches::{Result, Selection};
use rayon::prelude::*;
use tensor_io::AnyKruskal;

use crate::peers::Batch;
use crate::warnings;

/// Shares no factor with the number of kinds of problem, so TensorLy meets them all.
const PEER_STRIDE: usize = 11;
const PEER_ITERATIONS: usize = 500;

struct Outcome {
    problem: Problem,
    fit: Fit<f64>,
    reference: Fit<f64>,
    lost: usize,
}

fn solve(problem: Problem) -> Result<Outcome> {
    let fit = decompose(problem.tensor.view(), problem.truth.rank(), &DecomposeOptions::default())?;
    let reference = problem.reference();
    Ok(Outcome { lost: problem.lost(&fit.model, &reference.model), problem, fit, reference })
}

pub fn run(selection: &Selection) -> Result {
    let stride = selection.option("every")?.unwrap_or(1).max(1);
    let problems = (0..SIZE).into_par_iter().step_by(stride).map(Problem::new);
    let chosen = problems.filter(|problem| selection.has_case(&problem.name));
    let outcomes = chosen.map(solve).collect::<Result<Vec<_>>>()?;
    if outcomes.is_empty() {
        return Ok(());
    }

    let shared: Vec<_> = outcomes.iter().step_by(PEER_STRIDE).collect();
    // Such small products gain nothing from threads, and no time is reported here.
    let mut batch = Batch::new(1)?;
    for Outcome { problem, .. } in &shared {
        let arguments = format!("{} {PEER_ITERATIONS}", problem.truth.rank());
        batch.add("settle", problem.tensor.view(), &arguments)?;
    }
    let mut peer_losses = Vec::new();
    for (job, Outcome { problem, reference, .. }) in shared[..batch.run()?.len()].iter().enumerate()
    {
        let AnyKruskal::Real(model) = batch.model(job)? else { unreachable!("real data") };
        peer_losses.push(problem.lost(&model, &reference.model));
    }

    let note = format!(
        "A fit fails if a component is below 15 dB that a fit started at the truth keeps at 20 dB. \
         TensorLy gets the SVD start, the line search and {PEER_ITERATIONS} iterations."
    );
    let mut table = Table::new("Varied problems", &note, "Tool | Problems | Failed | Share");
    let mut row = |tool: &str, losses: Vec<usize>| {
        let (all, failed) = (losses.len(), losses.iter().filter(|&&lost| lost > 0).count());
        table.row(&format!(
            "{tool} | {all} | {failed} | {:.1}%",
            100.0 * failed as f64 / all as f64
        ));
    };
    row("ranksplit", outcomes.iter().map(|outcome| outcome.lost).collect());
    if !peer_losses.is_empty() {
        let subset = format!("every {PEER_STRIDE}th");
        row(&format!("ranksplit, {subset}"), shared.iter().map(|outcome| outcome.lost).collect());
        row(&format!("TensorLy, {subset}"), peer_losses);
    }

    let mut table = Table::new("Our failures", "Each should warn.", "Problem | Lost | Warnings");
    for Outcome { problem, fit, lost, .. } in outcomes.iter().filter(|outcome| outcome.lost > 0) {
        table.row(&format!("{} | {lost} | {}", problem.name, warnings([fit])));
    }
    Ok(())
}
