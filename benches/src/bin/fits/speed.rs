//! Time at R = 300, counted in iterations of TensorLy's `parafac`.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use cpd::{DecomposeOptions, Method, Progress, Stage, decompose};
use ranksplit_benches::suite::{LOST_DB, Problem};
use ranksplit_benches::table::{Table, duration, figure};
use ranksplit_benches::{Result, Selection, time};

use crate::peers::Batch;
use crate::problems::Recipe;

const RANK: usize = 300;

pub fn run(selection: &Selection) -> Result {
    let problem = Recipe::paper(RANK, 0.3).generate(0)?;
    let mut batch = Batch::new(rayon::current_num_threads())?;
    batch.add("iterate", problem.tensor.view(), &RANK.to_string())?;
    let iteration: Option<f64> =
        batch.run()?.first().map(|answer| answer[0].parse()).transpose()?;
    let cells = |seconds: f64| {
        let iterations = iteration.map(|iteration| figure(seconds / iteration));
        format!("{} | {}", duration(seconds), iterations.unwrap_or_default())
    };

    let mut table = Table::new(
        "Speed at rank 300",
        "The paper's problem, 300×300×300 in f64. An iteration costs the same for every c.",
        "Job | Time | In TensorLy iterations | Lost",
    );
    if let Some(iteration) = iteration {
        table.row(&format!("One iteration of TensorLy's `parafac` | {} | ", cells(iteration)));
    }
    table.row(&format!("One `fastals` sweep | {} | ", cells(fastest_sweep(&problem)?)));
    for c in (1..=6).map(|tenths| f64::from(tenths) / 10.0) {
        if selection.has_case(&format!("c={c}")) {
            let problem = Recipe::paper(RANK, c).generate::<f64>(0)?;
            let (fit, seconds) =
                time(|| decompose(problem.tensor.view(), RANK, &Default::default()));
            let lost = problem.accuracy(&fit?.model).iter().filter(|&&db| db < LOST_DB).count();
            table.row(&format!("The whole fit, c={c} | {} | {lost}", cells(seconds)));
        }
    }
    Ok(())
}

/// The best of three, as for TensorLy. Sweeps take one pass and two in turn, so each is a pair's mean.
fn fastest_sweep(problem: &Problem) -> Result<f64> {
    let ends = Arc::new(Mutex::new(Vec::new()));
    let recorded = ends.clone();
    let observer = move |progress: &Progress| {
        recorded
            .lock()
            .expect("no panic")
            .extend((progress.stage == Stage::Fit).then(Instant::now));
        ControlFlow::Continue(())
    };
    let options = DecomposeOptions::default().method(Method::FastAls).init(&problem.truth);
    let options = options.tolerance(0.0).max_iterations(5).observer(observer);
    decompose(problem.tensor.view(), RANK, &options)?;
    let ends = ends.lock().expect("no panic");
    let sweeps = ends.windows(3).map(|ends| (ends[2] - ends[0]) / 2);
    Ok(sweeps.min().ok_or("the observer saw no sweep")?.as_secs_f64())
}
