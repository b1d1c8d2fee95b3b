//! What missing entries cost.

use std::time::Duration;

use cpd::{DecomposeOptions, decompose};
use ranksplit_benches::suite::LOST_DB;
use ranksplit_benches::table::{Table, duration, figure};
use ranksplit_benches::{Result, Selection, best_time, median};

use crate::problems::{Factors, Recipe};

const SEEDS: u64 = 3;

pub fn run(_: &Selection) -> Result {
    let mut table = Table::new(
        "Missing entries",
        &format!("100×100×100 of rank 10 at 30 dB, Gaussian factors, {SEEDS} seeds."),
        "Missing | Lost | Median time | Times the complete tensor's",
    );
    let mut complete = None;
    for missing in [0.0, 0.01, 0.1, 0.5, 0.9] {
        let recipe = Recipe { missing, ..Recipe::new(&[100; 3], 10, Factors::Gaussian) };
        let (mut times, mut lost) = (Vec::new(), 0);
        for seed in 0..SEEDS {
            let problem = recipe.generate::<f64>(seed)?;
            let options = DecomposeOptions::default().seed(seed);
            let job = || decompose(problem.tensor.view(), recipe.rank, &options);
            let (fit, seconds) = best_time(Duration::from_millis(100), job);
            lost += problem.accuracy(&fit?.model).iter().filter(|&&db| db < LOST_DB).count();
            times.push(seconds);
        }
        let seconds = median(times);
        let ratio = figure(seconds / *complete.get_or_insert(seconds));
        table.row(&format!("{:.0}% | {lost} | {} | {ratio}", 100.0 * missing, duration(seconds)));
    }
    Ok(())
}
