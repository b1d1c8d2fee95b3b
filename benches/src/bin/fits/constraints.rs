//! Constrained fits: whether they reach the best minimum, what they gain, and what they cost.

use std::path::PathBuf;
use std::time::Duration;

use cpd::{DecomposeOptions, Fit, Method, add_noise, compare, decompose};
use ranksplit_benches::constrained_suite::{
    ConstrainedProblem, FAMILIES, build_problem, draw_factor,
};
use ranksplit_benches::table::{Table, duration, figure, shape};
use ranksplit_benches::{Peers, Result, Selection, best_time, create_output_directory, median};
use rayon::prelude::*;
use tensor_core::random::{seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor};
use tensor_io::{AnyTensor, ReadOptions, read_tensor, write_tensor};

/// The indices of the planted problems. The search was developed on lower ones.
const INDICES: std::ops::Range<usize> = 1000..1050;
const SNRS: [f64; 5] = [10.0, 20.0, 30.0, 40.0, 20.0];
const LOW_SNR: f64 = 0.0;

fn fit(problem: &ConstrainedProblem, options: &DecomposeOptions<f64>) -> Result<Fit<f64>> {
    Ok(decompose(problem.tensor.view(), problem.truth.rank(), options)?)
}

/// The mean angular error of the components in the constrained mode, in dB.
fn measure_accuracy(problem: &ConstrainedProblem, fit: &Fit<f64>) -> Result<f64> {
    let errors = &compare(&problem.truth, &fit.model)?.angular_error_db[problem.mode];
    // A known column is exact.
    Ok(errors.iter().map(|db| db.min(60.0)).sum::<f64>() / errors.len() as f64)
}

pub fn run_planted(selection: &Selection) -> Result {
    let note = "50 problems of each kind. A fit reaches the minimum if its objective is at most 0.1% \
        above that of a fit from the truth; the next column is its worst loss of accuracy against \
        that fit. The last two are medians at 0 dB, for the constrained mode.";
    let columns = "Knowledge | Reached | Worst loss, dB | Plain fit, dB | With it, dB";
    let mut table = Table::new("Planted constraints", note, columns);
    for family in FAMILIES.into_iter().filter(|family| selection.has_case(family)) {
        let run_trial = |index: usize| -> Result<[f64; 4]> {
            let problem = build_problem(family, index, SNRS[index % SNRS.len()])?;
            let found = fit(&problem, &problem.options)?;
            let reference = fit(&problem, &problem.options.clone().init(&problem.truth))?;
            let noisy = build_problem(family, index, LOW_SNR)?;
            Ok([
                f64::from(found.objective <= 1.001 * reference.objective),
                measure_accuracy(&problem, &reference)? - measure_accuracy(&problem, &found)?,
                measure_accuracy(&noisy, &fit(&noisy, &DecomposeOptions::default())?)?,
                measure_accuracy(&noisy, &fit(&noisy, &noisy.options)?)?,
            ])
        };
        let trials = INDICES.into_par_iter().map(run_trial).collect::<Result<Vec<_>>>()?;
        let column = |index: usize| trials.iter().map(move |trial| trial[index]);
        let (reached, loss) = (column(0).sum::<f64>(), column(1).fold(0.0, f64::max));
        table.row(&format!(
            "{family} | {reached} | {loss:.1} | {:.1} | {:.1}",
            median(column(2)),
            median(column(3))
        ));
    }
    Ok(())
}

fn parse_constraints(list: &str) -> Result<DecomposeOptions<f64>> {
    let mut options = DecomposeOptions::default();
    options.settings.objective.constraints =
        list.split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>()?;
    Ok(options)
}

/// A tensor at 20 dB whose mode 1 satisfies `kind`, with that factor.
fn build_tensor(lengths: [usize; 3], rank: usize, kind: &str) -> Result<(Tensor<f64>, Mat<f64>)> {
    let rng = &mut seeded(0);
    let factors = [0, 1, 2].map(|mode| {
        draw_factor(
            &format!("{} nonneg", if mode == 1 { kind } else { "" }),
            lengths[mode],
            rank,
            rng,
        )
    });
    let mut tensor = Kruskal::from_factors(factors.to_vec())?.to_tensor(Layout::C)?;
    add_noise(&mut tensor, 20.0, rng);
    Ok((tensor, factors[1].clone()))
}

pub fn run_sweeps(_: &Selection) -> Result {
    let (tensor, _) = build_tensor([200; 3], 20, "unimodal")?;
    let rng = &mut seeded(1);
    let init = Kruskal::from_factors(Vec::from([200; 3].map(|length| uniform(length, 20, rng))))?;
    let time_sweep = |options: DecomposeOptions<f64>| {
        let options = options.method(Method::FastAls).tolerance(0.0).init(&init);
        let [short, long] = [5, 25].map(|count| {
            let job = || decompose(tensor.view(), 20, &options.clone().max_iterations(count));
            best_time(Duration::from_millis(50 * count as u64), job).1
        });
        (long - short) / 20.0
    };
    let note = "Sweeps 6 to 25 of `fastals` from a random start, on 200×200×200 at rank 20.";
    let mut table = Table::new(
        "The cost of a constrained sweep",
        note,
        "Constraints | Time | Over a plain sweep",
    );
    let plain = time_sweep(DecomposeOptions::default());
    let mut add_row = |name: &str, options| {
        let seconds = time_sweep(options);
        table.row(&format!("{name} | {} | {:.2}", duration(seconds), seconds / plain));
    };
    for list in [
        "all:nonneg",
        "all:unimodal",
        "all:increasing",
        "all:orthogonal",
        "0:simplex",
        "all:smooth=1",
        "all:l1=0.01",
        "all:nonneg all:unimodal",
        "all:nonneg 1:unimodal 1:smooth=1",
        "all:nonneg all:smooth=1",
    ] {
        add_row(list, parse_constraints(list)?);
    }
    add_row("fix", DecomposeOptions::default().fix(1, &init.factors()[1]));
    add_row("symmetric", DecomposeOptions::default().symmetric([0, 1]));
    Ok(())
}

pub fn run_races(selection: &Selection) -> Result {
    let Some(peers) = Peers::requested() else {
        println!("\nThe races with constraints are skipped without --peers.");
        return Ok(());
    };
    let mut cases = Vec::new();
    for (name, rank) in [("amino", 3), ("dorrit_clean", 4)] {
        let Some(directory) = selection.option::<PathBuf>("data")? else { break };
        let data = read_tensor(&[directory.join(format!("{name}.npy"))], &ReadOptions::default())?;
        let AnyTensor::F64(tensor) = data.tensor else {
            return Err(format!("{name} should hold float64").into());
        };
        cases.extend(
            ["nonneg", "unimodal"]
                .map(|kind| (name.to_string(), rank, kind, (tensor.clone(), Mat::new()))),
        );
    }
    for (lengths, rank) in [([20, 40, 15], 3), ([100, 200, 100], 10)] {
        for kind in ["nonneg", "unimodal", "increasing", "fix"] {
            cases.push((shape(&lengths), rank, kind, build_tensor(lengths, rank, kind)?));
        }
    }

    let note = "Our whole default call, against a lower bound on the time in which any setting of \
        TensorLy, MatCoupLy or tensortools comes within 0.1% of the least error that any reaches.";
    let columns =
        "Data | Constraint | Our error | Time | Their error | Their time | Ratio | Setting";
    let mut table = Table::new("Constrained fits beside other tools", note, columns);
    let (path, cap) = (
        create_output_directory("bench-fits")?.join("constrained.npy"),
        selection.option("cap")?.unwrap_or(2.0),
    );
    for (name, rank, kind, (tensor, known)) in cases {
        if !selection.has_case(&format!("{name} {kind}")) {
            continue;
        }
        let options = match kind {
            "fix" => DecomposeOptions::default().fix(1, &known),
            _ => parse_constraints(&format!("all:nonneg 1:{kind}"))?,
        };
        let (fit, seconds) =
            best_time(Duration::from_millis(200), || decompose(tensor.view(), rank, &options));
        write_tensor(&path, tensor.view())?;
        if kind == "fix" {
            let columns =
                Tensor::from_fn(&[known.nrows(), rank], Layout::C, |i| known[(i[0], i[1])])?;
            write_tensor(path.with_extension("known.npy"), columns.view())?;
        }
        let job = format!("{}\t{rank}\t{kind}\t{cap}", path.display());
        let answer =
            peers.run("constraints.py", &[], rayon::current_num_threads(), job.as_bytes())?;
        let [error, other, setting] = Vec::from_iter(answer.trim().split('\t'))[..] else {
            return Err(format!("unexpected answer to a race: {answer}").into());
        };
        let (error, other): (f64, f64) = (error.parse()?, other.parse()?);
        let ours = format!("{name} | {kind} | {:.5} | {}", fit?.relative_error, duration(seconds));
        table.row(&format!(
            "{ours} | {error:.5} | {} | {} | {setting}",
            duration(other),
            figure(other / seconds)
        ));
    }
    Ok(())
}
