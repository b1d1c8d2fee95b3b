//! Example 1 (Figure 2): two components of small tensors, against the bound and the baseline.

use ranksplit::tensor_core::linalg::gram;
use ranksplit::{DecomposeOptions, ExtractOptions, Kruskal, Method, SplitMethod, Synthetic};
use ranksplit::{cpd, extract};
use ranksplit_benches::table::{Table, duration, figure};
use ranksplit_benches::{Result, time};

use crate::plot::Panel;
use crate::rule::under_rule;
use crate::runs::{Run, SNR, bound_db, summarize};
use crate::{Settings, block_term, save};

const METHODS: [&str; 3] = ["ASU", "block-term ALS", "default extract"];

pub fn run(settings: &Settings) -> Result {
    let note = format!(
        "R×R×R of rank R at {SNR} dB; medians of {} runs on one thread. ASU and the block-term ALS \
         start from the same DTLD model, whose time is left out, and stop by the paper's rule. The \
         default is the whole call of `extract`. Three figures in a cell are for ASU, ALS and the \
         default. A run fails if a column is below 15 dB.",
        settings.runs
    );
    let columns = "R | c | CRIB, dB | ASU, dB | ALS, dB | Default, dB | Failed runs | Sweeps | \
        ASU | ALS | Default | ALS / ASU | ALS / default";
    let mut table = Table::new("Example 1", &note, columns);
    let (mut accuracies, mut times) = (Vec::new(), Vec::new());
    for rank in [10, 20, 30] {
        let mut accuracy = Panel::accuracy(&format!("R = {rank}"), "collinearity c");
        let mut speed = Panel::time(&format!("R = {rank}"), "collinearity c");
        for c in (0..10).map(|tenths| f64::from(tenths) / 10.0) {
            if !settings.selection.has_case(&format!("R={rank} c={c}")) {
                continue;
            }
            let problem = Synthetic::new(rank).collinearity(c).snr(SNR);
            // The bound depends on the factors' inner products alone, and so not on the seed.
            let bound = bound_db(&problem.generate::<f64>()?.1, rank)?;
            let all = summarize(settings.runs, |seed| trial(&problem.clone().seed(seed)))?;
            let [asu, als, default] = &all;
            let cells = [
                format!("{rank} | {c} | {bound:.1}"),
                all.each_ref().map(|method| format!("{:.1}", method.db)).join(" | "),
                all.each_ref().map(|method| method.failed.to_string()).join(", "),
                all.each_ref().map(|method| format!("{:.0}", method.sweeps)).join(", "),
                all.each_ref().map(|method| duration(method.seconds)).join(" | "),
                [asu, default].map(|method| figure(als.seconds / method.seconds)).join(" | "),
            ];
            table.row(&cells.join(" | "));
            for (name, method) in METHODS.into_iter().zip(&all) {
                accuracy.add(name, c, method.db);
                speed.add(name, c, method.seconds);
            }
            accuracy.add("CRIB", c, bound);
        }
        accuracies.push(accuracy);
        times.push(speed);
    }
    accuracies.append(&mut times);
    save("example1", &table, &accuracies)
}

fn trial(problem: &Synthetic) -> Result<[Run; 3]> {
    let ((tensor, truth), &Synthetic { rank, seed, .. }) = (problem.generate::<f64>()?, problem);
    let direct = DecomposeOptions::default().method(Method::Dtld).seed(seed);
    let [pair, rest] = divide(&cpd::decompose(tensor.dense(), rank, &direct)?.model);

    let asu = under_rule(seed, f64::INFINITY, |control| {
        let options = ExtractOptions::default().method(SplitMethod::Asu).near(&pair);
        extract(tensor.dense(), rank, &options.control(control))
    });
    let by_asu = asu.result?;

    let als = under_rule(seed, f64::INFINITY, |control| {
        block_term::fit(tensor.dense(), [&pair, &rest], control)
    });
    let (block, sweeps) = als.result?;
    let by_als =
        block.lift(&cpd::decompose(block.core().dense(), 2, &Default::default())?.model)?;

    let options = ExtractOptions::default().seed(seed);
    let (by_default, seconds) = time(|| extract(tensor.dense(), rank, &options));
    let by_default = by_default?;
    Ok([
        Run::new(&by_asu.model, &truth, asu.seconds, by_asu.iterations)?,
        Run::new(&by_als, &truth, als.seconds, sweeps)?,
        Run::new(&by_default.model, &truth, seconds, by_default.iterations)?,
    ])
}

/// The two components that are least like any other, and the rest. DTLD's failures come as
/// look-alike pairs.
fn divide(model: &Kruskal<f64>) -> [Kruskal<f64>; 2] {
    let cosines: Vec<_> = model.factors().iter().map(gram).collect();
    let likeness = |r: usize| {
        let congruence = |s: usize| cosines.iter().map(|mode| mode[(r, s)].abs()).product();
        (0..model.rank()).filter(|&s| s != r).map(congruence).fold(0.0, f64::max)
    };
    let mut order: Vec<_> = (0..model.rank()).collect();
    order.sort_by(|&r, &s| likeness(r).total_cmp(&likeness(s)));
    [model.select(&order[..2]), model.select(&order[2..])]
}
