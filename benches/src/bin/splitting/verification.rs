//! Whether `verified` can be trusted, on problems that are built to mislead it.

use ranksplit::SplitMethod::{AsuExact, Auto};
use ranksplit::{Error, Synthetic, Tensor, extract};
use ranksplit_benches::Result;
use ranksplit_benches::suite::{KEPT_DB, Problem, pair_first_columns};
use rayon::prelude::*;
use tensor_core::Mat;
use tensor_core::linalg::{normalize_columns, orthonormalize};
use tensor_core::random::{Rng, fork, gaussian, seeded, uniform};

use crate::{Scope, by, columns_db, least, median, table};

const KINDS: [&str; 5] =
    ["A short mode", "Near-duplicates", "Overstated rank", "Understated rank", "Coloured noise"];
const PROBLEM_COUNT: u64 = 2000;

/// The least true accuracy of an extraction's columns, and the least predicted one.
struct Outcome {
    is_verified: bool,
    true_db: f64,
    predicted_db: f64,
}

/// Problem `index`, and the rank to state: a true rank of 3 to 30 (16 with a short mode), and 10 to 80 dB.
fn generate_problem(index: u64) -> Result<(Problem, usize)> {
    let rng = &mut fork(&mut seeded(3_000_000 + index));
    let draws = uniform::<f64>(10, 1, rng);
    let pick = |draw: usize, count: usize| (draws[(draw, 0)] * count as f64) as usize;
    let kind = index as usize % KINDS.len();
    let rank = 3 + pick(0, if kind == 0 { 14 } else { 28 });
    let snr = 10.0 + 70.0 * draws[(1, 0)];
    let mut shape = [2, 3, 4].map(|draw| rank + pick(draw, rank + 4));
    if kind == 0 {
        shape[0] = 2 + pick(5, 4);
    }
    let factors = shape.map(|length| {
        let mut factor = match pick(6, 3) {
            0 if length >= rank => orthonormalize(gaussian(length, rank, rng).as_ref()),
            1 if length >= rank => {
                Synthetic::new(rank).collinearity(0.7 * draws[(7, 0)]).factor(length, rng)
            }
            _ => gaussian(length, rank, rng),
        };
        normalize_columns(&mut factor);
        if kind == 1 {
            pair_first_columns(&mut factor, 1.0 - 10f64.powf(-1.0 - 3.0 * draws[(5, 0)]));
        }
        factor
    });
    let spread: f64 = [1.0, 3.0, 30.0][pick(8, 3)];
    let weights = (0..rank).map(|r| spread.powf(-(r as f64) / rank as f64)).collect();
    let rank_error = 1 + pick(9, rank / 3);
    let stated_rank = [rank, rank, rank + rank_error, rank - rank_error, rank][kind];
    let name =
        format!("#{index} {shape:?} R={rank} as {stated_rank}, {snr:.0} dB, spread {spread}");
    let white_snr = if kind == 4 { f64::INFINITY } else { snr };
    let mut problem = Problem::from_model(name, weights, factors.into(), white_snr, rng);
    if kind == 4 {
        add_coloured_noise(&mut problem.tensor, snr, 0.5 + 0.49 * draws[(5, 0)], rng)?;
    }
    Ok((problem, stated_rank))
}

/// Adds noise that decays as `correlation` to the power of the distance, along every mode.
fn add_coloured_noise(
    tensor: &mut Tensor<f64>,
    snr: f64,
    correlation: f64,
    rng: &mut Rng,
) -> Result {
    let white = gaussian::<f64>(tensor.data().len(), 1, rng).col_as_slice(0).to_vec();
    let mut noise = Tensor::new(white, tensor.shape(), tensor.layout())?;
    for (mode, &length) in tensor.shape().iter().enumerate() {
        let filter = Mat::from_fn(length, length, |i, j| match j.checked_sub(i) {
            Some(lag) => correlation.powi(lag as i32),
            None => 0.0,
        });
        noise = noise.dense().contract(mode, filter.as_ref())?;
    }
    let ratio = tensor.dense().squared_norm() / noise.dense().squared_norm();
    let scale = (ratio / 10f64.powf(snr / 10.0)).sqrt();
    tensor.data_mut().iter_mut().zip(noise.data()).for_each(|(entry, x)| *entry += scale * x);
    Ok(())
}

/// The outcomes of `auto` and `asu-exact`; `None` where the method rejects the shape.
fn run_problem(index: u64) -> Result<[Option<Outcome>; 2]> {
    let (problem, rank) = generate_problem(index)?;
    let [auto, named] = [Auto, AsuExact].map(|method| -> Result<_> {
        let found = match extract(problem.tensor.view(), rank, &by(method)) {
            Err(Error::Unsupported { .. }) => return Ok(None),
            found => found?,
        };
        let true_db = least(&columns_db(&found.model, &problem.truth)?);
        let predicted_db = least(&found.accuracy_db.concat());
        if found.verified && true_db < KEPT_DB {
            let name = &problem.name;
            eprintln!("{name}: {} has {true_db:.1} dB, predicted {predicted_db:.1}", found.method);
        }
        Ok(Some(Outcome { is_verified: found.verified, true_db, predicted_db }))
    });
    Ok([auto?, named?])
}

pub fn run_suite(scope: &Scope) -> Result {
    let run = |index| run_problem(index).map_err(|error| format!("problem {index}: {error}"));
    let outcomes: Vec<_> = scope
        .seeds(PROBLEM_COUNT)
        .into_par_iter()
        .map(run)
        .collect::<std::result::Result<_, _>>()?;
    table(
        "Verification",
        "Kind | Method | Results | At 30 dB | Verified | Worst verified column, dB | Median of true less predicted, dB",
    );
    for (kind, name) in KINDS.iter().enumerate() {
        for (column, method) in [Auto, AsuExact].iter().enumerate() {
            let of_kind = outcomes.iter().skip(kind).step_by(KINDS.len());
            let results = Vec::from_iter(of_kind.filter_map(|pair| pair[column].as_ref()));
            let accurate_count = results.iter().filter(|result| result.true_db >= 30.0).count();
            let verified = results.iter().filter(|result| result.is_verified);
            let (true_db, margins): (Vec<_>, Vec<_>) = verified
                .map(|result| (result.true_db, result.true_db - result.predicted_db))
                .unzip();
            let (count, verified_count, worst) = (results.len(), true_db.len(), least(&true_db));
            let margin = if margins.is_empty() { 0.0 } else { median(&margins) };
            scope.row(
                format!("{name} | {method} | {count} | {accurate_count} | {verified_count} | {worst:.1} | {margin:.1}"),
                worst >= KEPT_DB,
            );
        }
    }
    Ok(())
}
