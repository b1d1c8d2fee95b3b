//! The paper's claim that one rank-2 block beats two rank-1 deflations on a nearly collinear pair.

use ranksplit::tensor_core::linalg::{add_scaled, normalize_columns, product, side_by_side};
use ranksplit::tensor_core::random::{Rng, fork, gaussian, seeded};
use ranksplit::{ExtractOptions, Kruskal, Mat, SplitMethod, Synthetic, extract, split};
use ranksplit_benches::suite::{Problem, pair_first_columns};
use ranksplit_benches::table::Table;
use ranksplit_benches::{Result, time};

use crate::plot::Panel;
use crate::runs::{Run, SNR, bound_db, summarize};
use crate::{Settings, save};

const RANK: usize = 10;
const COLLINEARITY: f64 = 0.3;
/// The angle in radians between a true column and its start: 20 dB.
const START_ANGLE: f64 = 0.1;
const METHODS: [&str; 4] = ["block, asu", "rank-1, asu", "block, asu-exact", "rank-1, asu-exact"];

pub fn run(settings: &Settings) -> Result {
    let note = format!(
        "The paper's problem at R = {RANK}, c = {COLLINEARITY} and {SNR} dB, with two components \
         turned towards each other in some modes. They are split off as one block, or one after \
         the other, from the same start 20 dB off the truth. A cell has the median accuracy of \
         their columns in dB, and how many of {} runs left one below 15 dB.",
        settings.runs
    );
    let columns = format!("Modes | Cosine | CRIB | {}", METHODS.join(" | "));
    let (mut table, mut panels) = (Table::new("A nearly collinear pair", &note, &columns), vec![]);
    for modes in 1..=3 {
        let mut panel = Panel::accuracy(&format!("Collinear in {modes} of 3 modes"), "cosine");
        for cosine in [0.8, 0.9, 0.95, 0.98, 0.99] {
            if !settings.selection.has_case(&format!("modes={modes} cosine={cosine}")) {
                continue;
            }
            let draw = |seed| draw(modes, cosine, &mut fork(&mut seeded(3_000_000 + seed)));
            let bound = bound_db(&draw(0)?.0.truth, 2)?;
            let all = summarize(settings.runs, |seed| {
                let (problem, start) = draw(seed)?;
                let [asu, exact] = [SplitMethod::Asu, SplitMethod::AsuExact]
                    .map(|method| ExtractOptions::default().method(method).seed(seed));
                Ok([
                    measure(as_block, &problem, &start, &asu)?,
                    measure(one_by_one, &problem, &start, &asu)?,
                    measure(as_block, &problem, &start, &exact)?,
                    measure(one_by_one, &problem, &start, &exact)?,
                ])
            })?;
            let cells =
                all.each_ref().map(|method| format!("{:.1} ({})", method.db, method.failed));
            table.row(&format!("{modes} | {cosine} | {bound:.1} | {}", cells.join(" | ")));
            METHODS.into_iter().zip(&all).for_each(|(name, run)| panel.add(name, cosine, run.db));
            panel.add("CRIB", cosine, bound);
        }
        panels.push(panel);
    }
    save("pair", &table, &panels)
}

/// A problem, and a start for its pair.
fn draw(modes: usize, cosine: f64, rng: &mut Rng) -> Result<(Problem, Kruskal<f64>)> {
    let plain = Synthetic::new(RANK).collinearity(COLLINEARITY);
    let mut factors: Vec<Mat<f64>> = (0..3).map(|_| plain.factor(RANK, rng)).collect();
    factors[..modes].iter_mut().for_each(|factor| pair_first_columns(factor, cosine));
    let problem = Problem::from_model(String::new(), vec![1.0; RANK], factors, SNR, rng);
    let mut start = problem.truth.select(&[0, 1]).into_parts().1;
    for columns in &mut start {
        let mut offset = gaussian(RANK, 2, rng);
        normalize_columns(&mut offset);
        add_scaled(columns, START_ANGLE, &offset);
    }
    Ok((problem, Kruskal::from_factors(start)?))
}

type Found = Result<(Kruskal<f64>, usize)>;
type Way = fn(&Problem, &Kruskal<f64>, &ExtractOptions<f64>) -> Found;

fn measure(
    way: Way,
    problem: &Problem,
    start: &Kruskal<f64>,
    options: &ExtractOptions<f64>,
) -> Result<Run> {
    let (found, seconds) = time(|| way(problem, start, options));
    let (model, sweeps) = found?;
    Run::new(&model, &problem.truth.select(&[0, 1]), seconds, sweeps)
}

fn as_block(problem: &Problem, start: &Kruskal<f64>, options: &ExtractOptions<f64>) -> Found {
    let both = extract(problem.tensor.dense(), RANK, &options.clone().near(start))?;
    Ok((both.model, both.iterations))
}

fn one_by_one(problem: &Problem, start: &Kruskal<f64>, options: &ExtractOptions<f64>) -> Found {
    let first = split(problem.tensor.dense(), RANK, &options.clone().near(&start.select(&[0])))?;
    let bases = first.rest.bases().iter().zip(start.factors());
    let lowered = bases.map(|(basis, pair)| product(basis.transpose(), pair.subcols(1, 1)));
    let near = Kruskal::from_factors(lowered.collect())?;
    let second = extract(first.rest.core().dense(), RANK - 1, &options.clone().near(&near))?;

    let lifted = first.rest.lift(&second.model)?;
    let pairs = first.extraction.model.factors().iter().zip(lifted.factors());
    let both = pairs.map(|(a, b)| side_by_side(a.as_ref(), b.as_ref())).collect();
    Ok((Kruskal::from_factors(both)?, first.extraction.iterations + second.iterations))
}
