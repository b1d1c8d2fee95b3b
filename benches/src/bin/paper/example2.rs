//! Example 2 (Table 1): two components of a large tensor by ASU, against all of them by FastALS.

use ranksplit::{DecomposeOptions, ExtractOptions, Kruskal, Method, SplitMethod, Synthetic};
use ranksplit::{compare, cpd, extract};
use ranksplit_benches::suite::LOST_DB;
use ranksplit_benches::table::{Table, bound_sign, duration, figure};
use ranksplit_benches::{Result, time};

use crate::plot::Panel;
use crate::rule::under_rule;
use crate::runs::SNR;
use crate::{Settings, save};

/// The paper's seconds for ASU and for FastALS, for c from 0.1 to 0.6.
const PUBLISHED: [(usize, [f64; 6], [f64; 6]); 2] = [
    (300, [3.81, 3.66, 3.76, 3.82, 3.89, 3.77], [530.6, 543.5, 537.6, 537.6, 541.9, 539.2]),
    (500, [38.4, 16.7, 16.5, 16.9, 16.8, 17.1], [3658.0, 3672.0, 3679.0, 3693.0, 3678.0, 3669.0]),
];

pub fn run(settings: &Settings) -> Result {
    let Settings { cap, quick, .. } = *settings;
    let note = format!(
        "R×R×R of rank R at {SNR} dB; one run each on {} threads, starts included. The paper sets \
         two components (ASU) against all R (FastALS), so its ratio compares unequal jobs; and its \
         FastALS took the same time for every c, far longer than one needs. Here ASU has the \
         whitened start, as DTLD fails at this size, and FastALS the SVD start. Both stop by the \
         paper's rule or after {cap} s; `>` marks what that cap makes a lower bound. `extract` (two \
         components) and `decompose` (all) have their default settings. Lost components, below \
         15 dB, are listed for the four methods in order.",
        rayon::current_num_threads()
    );
    let columns = "R | c | ASU | FastALS | `extract` | `decompose` | Sweeps of ASU, FastALS | Lost | \
        FastALS / ASU | In the paper | FastALS / `extract` | `decompose` / `extract`";
    let (mut table, mut panels) = (Table::new("Example 2", &note, columns), Vec::new());
    for (rank, published_asu, published_als) in PUBLISHED {
        let mut panel = Panel::time(&format!("R = {rank}"), "collinearity c");
        for (index, c) in (1..=6).map(|tenths| f64::from(tenths) / 10.0).enumerate() {
            let left_out = quick && (rank > 300 || ![0.3, 0.6].contains(&c));
            if left_out || !settings.selection.has_case(&format!("R={rank} c={c}")) {
                continue;
            }
            let (tensor, truth) =
                Synthetic::new(rank).collinearity(c).snr(SNR).generate::<f64>()?;
            let asu = under_rule(0, cap, |control| {
                let options = ExtractOptions::default().method(SplitMethod::Asu).control(control);
                extract(tensor.dense(), rank, &options)
            });
            let als = under_rule(0, cap, |control| {
                let options = DecomposeOptions::default().method(Method::FastAls).control(control);
                cpd::decompose(tensor.dense(), rank, &options)
            });
            let (pair, pair_seconds) = time(|| extract(tensor.dense(), rank, &Default::default()));
            let (all, all_seconds) =
                time(|| cpd::decompose(tensor.dense(), rank, &Default::default()));

            let (by_asu, by_als) = (asu.result?, als.result?);
            let lost = |model: &Kruskal<f64>| -> Result<String> {
                let accuracy = compare(model, &truth)?.worst_mode_db();
                Ok(accuracy.iter().filter(|&&db| db < LOST_DB).count().to_string())
            };
            let models = [&by_asu.model, &by_als.model, &pair?.model, &all?.model];
            let sign = bound_sign(als.capped);
            let cells = [
                format!("{rank} | {c}"),
                format!("{}{}", bound_sign(asu.capped), duration(asu.seconds)),
                format!("{sign}{}", duration(als.seconds)),
                format!("{} | {}", duration(pair_seconds), duration(all_seconds)),
                format!("{}, {}", by_asu.iterations, by_als.iterations),
                models.into_iter().map(lost).collect::<Result<Vec<_>>>()?.join(", "),
                match asu.capped {
                    true => "unknown".into(),
                    false => format!("{sign}{}", figure(als.seconds / asu.seconds)),
                },
                figure(published_als[index] / published_asu[index]),
                format!("{sign}{}", figure(als.seconds / pair_seconds)),
                figure(all_seconds / pair_seconds),
            ];
            table.row(&cells.join(" | "));
            panel.add("ASU, two components", c, asu.seconds);
            panel.add("FastALS, all (up to the cap)", c, als.seconds);
            panel.add("default extract, two", c, pair_seconds);
            panel.add("default decompose, all", c, all_seconds);
        }
        panels.push(panel);
    }
    save("example2", &table, &panels)
}
