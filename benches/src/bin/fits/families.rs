//! Whether the default fit finds every component at high rank.

use cpd::{DecomposeOptions, decompose};
use ranksplit_benches::suite::LOST_DB;
use ranksplit_benches::table::{Table, duration};
use ranksplit_benches::{Result, Selection, median, time};

use crate::problems::{Factors, Recipe};
use crate::{excess, warnings};

fn families() -> Vec<Recipe> {
    let paper = |rank| {
        let tenths = (1..=6).chain((rank <= 100).then_some(8));
        tenths.map(move |tenths| Recipe::paper(rank, f64::from(tenths) / 10.0))
    };
    let others = [
        Recipe::new(&[100; 3], 100, Factors::Gaussian),
        Recipe::new(&[150; 3], 100, Factors::Uniform),
        Recipe { spread: 10.0, ..Recipe::new(&[100; 3], 100, Factors::Gaussian) },
        Recipe::new(&[20; 3], 40, Factors::Gaussian),
        Recipe::new(&[30; 4], 30, Factors::Gaussian),
    ];
    paper(30).chain(paper(100)).chain(others).chain(paper(300)).chain(paper(500)).collect()
}

pub fn run(selection: &Selection) -> Result {
    let most_seeds = selection.option("seeds")?.unwrap_or(usize::MAX).max(1);
    let mut table = Table::new(
        "Finding every component",
        "At 30 dB; 20 seeds where a fit takes under a second, and otherwise 3. A component is lost \
         below 15 dB in any mode. The excess is that of the squared error over a fit started at \
         the truth.",
        "Problem | Seeds | Lost | Lost from the truth | Worst excess | Median time | Warnings",
    );
    for recipe in families().into_iter().filter(|recipe| selection.has_case(&recipe.name())) {
        let (mut fits, mut times, mut lost, mut worst) = (vec![], vec![], [0, 0], f64::MIN);
        let seeds = |times: &[f64]| if times.first() >= Some(&1.0) { 3 } else { 20 };
        while fits.len() < seeds(&times).min(most_seeds) {
            let seed = fits.len() as u64;
            let problem = recipe.generate::<f64>(seed)?;
            let options = DecomposeOptions::default().seed(seed);
            let (fit, seconds) = time(|| decompose(problem.tensor.view(), recipe.rank, &options));
            let (fit, reference) = (fit?, problem.reference());
            for (lost, model) in lost.iter_mut().zip([&fit.model, &reference.model]) {
                *lost += problem.accuracy(model).iter().filter(|&&db| db < LOST_DB).count();
            }
            worst = worst.max(excess(&fit, &reference));
            fits.push(fit);
            times.push(seconds);
        }
        let (name, seeds, time) = (recipe.name(), fits.len(), duration(median(times)));
        let ([lost, unavoidable], warnings) = (lost, warnings(&fits));
        table.row(&format!(
            "{name} | {seeds} | {lost} | {unavoidable} | {worst:.3}% | {time} | {warnings}"
        ));
    }
    Ok(())
}
