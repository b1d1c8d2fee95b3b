//! How near the methods come to the best that the data allows, on the paper's problem.

use std::time::Instant;

use ranksplit::SplitMethod::{Asu, AsuExact, Auto};
use ranksplit::{
    DecomposeOptions, Kruskal, Mat, Method, Synthetic, Wide, c64, decompose, extract, split,
};
use ranksplit_benches::Result;
use ranksplit_benches::suite::{LOST_DB, Problem};
use tensor_core::linalg::{add_scaled, normalize_columns, orthonormalize, product, scale_columns};
use tensor_core::random::{Rng, gaussian, seeded};

use crate::{COLLINEARITIES, Scope, by, columns_db, least, median, reference, table};

/// How far below the bound, or a fit started at the truth, a median may lie.
const MARGIN_DB: f64 = 1.5;

/// The Cramér–Rao induced bound in dB, from the dense Fisher matrix, at these collinearities.
const BOUND_AT: [f64; 6] = [0.0, 0.1, 0.3, 0.5, 0.6, 0.7];
const BOUNDS: [(usize, [f64; 6]); 3] = [
    (10, [40.46, 40.33, 38.65, 34.63, 31.87, 28.56]),
    (20, [43.23, 43.06, 40.55, 35.38, 32.27, 28.75]),
    (30, [44.92, 44.70, 41.51, 35.70, 32.44, 28.84]),
];

pub fn paper(scope: &Scope) -> Result {
    table(
        "The paper's update against the bound; then relative errors without noise, the worst of 3 seeds",
        "R | c | Median, dB | Bound | Sweeps | From 20 dB off | From its own start | Default split",
    );
    for (rank, bounds) in BOUNDS.into_iter().filter(|(rank, _)| *rank <= scope.highest_rank) {
        for (c, bound) in BOUND_AT.into_iter().zip(bounds) {
            let problem = |seed| Synthetic::new(rank).collinearity(c).seed(seed);
            let (mut db, mut sweeps, mut errors) = (Vec::new(), Vec::new(), [0.0f64; 3]);
            for seed in scope.seeds(20) {
                let (tensor, truth) = problem(seed).generate::<f64>()?;
                let found = extract(tensor.view(), rank, &by(Asu))?;
                db.extend(columns_db(&found.model, &truth)?);
                sweeps.push(found.iterations as f64);
            }
            for seed in scope.seeds(3) {
                let (tensor, truth) = problem(seed).snr(f64::INFINITY).generate::<f64>()?;
                let near = turned(&truth.select(&[0, 1]), 0.1, &mut seeded(seed))?;
                for (worst, options) in
                    errors.iter_mut().zip([by(Asu).near(&near), by(Asu), by(Auto)])
                {
                    *worst =
                        worst.max(split(tensor.view(), rank, &options)?.extraction.relative_error);
                }
            }
            let (db, sweeps, [near, own, auto]) = (median(&db), median(&sweeps), errors);
            scope.row(
                format!("{rank} | {c} | {db:.2} | {bound} | {sweeps} | {near:.0e} | {own:.0e} | {auto:.0e}"),
                db > bound - MARGIN_DB && near < 1e-6 && own.max(auto) < 1e-9,
            );
        }
    }
    Ok(())
}

/// The model with each column turned by `angle` in a random direction.
fn turned(model: &Kruskal<f64>, angle: f64, rng: &mut Rng) -> Result<Kruskal<f64>> {
    let mut factors = model.factors().to_vec();
    for factor in &mut factors {
        let mut away = gaussian(factor.nrows(), factor.ncols(), rng);
        let (along, mut inside) = (product(factor.transpose(), &away), factor.clone());
        scale_columns(&mut inside, |r| along[(r, r)]);
        add_scaled(&mut away, -1.0, &inside);
        normalize_columns(&mut away);
        add_scaled(factor, angle.tan(), &away);
    }
    Ok(Kruskal::from_factors(factors)?)
}

const EXACT_COLUMNS: &str = "Problem | c | K | Verified, with no warning | Median, dB | Worst | Fit from the truth, median | Sweeps";

pub fn exact(scope: &Scope) -> Result {
    table("The exact update", EXACT_COLUMNS);
    for rank in scope.ranks([30, 100, 300]) {
        let seeds = if rank < 300 { 20 } else { 3 };
        exact_rows::<f64>(scope, Synthetic::new(rank), &[2, 1, 6, rank / 2], seeds)?;
    }
    Ok(())
}

pub fn shapes(scope: &Scope) -> Result {
    table("The exact update on other shapes and on complex factors", EXACT_COLUMNS);
    for (rank, shape) in [(20, &[20; 4][..]), (40, &[40, 40, 10]), (60, &[150, 120, 100])] {
        exact_rows::<f64>(scope, Synthetic::new(rank).shape(shape), &[2], 20)?;
    }
    exact_rows::<c64>(scope, Synthetic::new(30), &[2], 20)
}

fn exact_rows<W: Wide>(scope: &Scope, problem: Synthetic, counts: &[usize], seeds: u64) -> Result {
    let (name, rank) =
        (format!("{:?} {}, R = {}", problem.shape, W::NAME, problem.rank), problem.rank);
    for c in COLLINEARITIES {
        let (mut best, mut rows) = (Vec::new(), vec![(0, Vec::new(), Vec::new()); counts.len()]);
        for seed in scope.seeds(seeds) {
            let (tensor, truth) = problem.clone().collinearity(c).seed(seed).generate::<W>()?;
            best.extend(columns_db(&reference(&tensor, &truth)?.model, &truth)?);
            for (&count, (verified, db, sweeps)) in counts.iter().zip(&mut rows) {
                let found = extract(tensor.view(), rank, &by(AsuExact).count(count))?;
                *verified += usize::from(found.verified && found.warnings.is_empty());
                db.extend(columns_db(&found.model, &truth)?);
                sweeps.push(found.iterations as f64);
            }
        }
        for (count, (verified, db, sweeps)) in counts.iter().zip(rows) {
            let (runs, best, worst, db) = (sweeps.len(), median(&best), least(&db), median(&db));
            let sweeps = median(&sweeps);
            scope.row(
                format!("{name} | {c} | {count} | {verified} of {runs} | {db:.2} | {worst:.1} | {best:.2} | {sweeps}"),
                verified == runs && worst >= LOST_DB && db > best - MARGIN_DB,
            );
        }
    }
    Ok(())
}

pub fn deflation(scope: &Scope) -> Result {
    table(
        "All components by repeated splitting",
        "R | c | Worst column, dB | Squared error over a fit from the truth | Warnings | Seconds | Seconds, auto",
    );
    let rank = scope.highest_rank.min(100);
    for c in COLLINEARITIES {
        let (mut db, mut excess, mut warnings, mut seconds) =
            (Vec::new(), 0.0f64, 0, [vec![], vec![]]);
        for seed in scope.seeds(3) {
            let (tensor, truth) =
                Synthetic::new(rank).collinearity(c).seed(seed).generate::<f64>()?;
            let mut timed = |slot: usize, method| {
                let began = Instant::now();
                let fit =
                    decompose(tensor.view(), rank, &DecomposeOptions::default().method(method));
                seconds[slot].push(began.elapsed().as_secs_f64());
                fit
            };
            let (fit, _) = (timed(0, Method::Split)?, timed(1, Method::Auto)?);
            db.extend(columns_db(&fit.model, &truth)?);
            excess = excess
                .max((fit.relative_error / reference(&tensor, &truth)?.relative_error).powi(2));
            warnings += fit.warnings.len();
        }
        let (worst, [split, auto]) = (least(&db), seconds.map(|seconds| median(&seconds)));
        scope.row(
            format!(
                "{rank} | {c} | {worst:.1} | {excess:.6} | {warnings} | {split:.2} | {auto:.2}"
            ),
            worst >= LOST_DB && excess < 1.001 && warnings == 0,
        );
    }
    Ok(())
}

pub fn near(scope: &Scope) -> Result {
    table(
        "Two components followed through 50 steps of 1°, with fresh noise; mean sweeps, the start's included",
        "R | c | Worst column, dB | Sweeps, near | Sweeps, cold",
    );
    for (rank, c) in scope.ranks([30, 100]).flat_map(|rank| [0.1, 0.3, 0.6].map(|c| (rank, c))) {
        let (rng, problem) = (&mut seeded(0), Synthetic::new(rank).collinearity(c));
        let mut factors: Vec<Mat<f64>> = (0..3).map(|_| problem.factor(rank, rng)).collect();
        let turns: Vec<_> = (0..3).map(|_| rotation(rank, 1f64.to_radians(), rng)).collect();
        let mut followed = Kruskal::from_factors(factors.clone())?.select(&[3, 7]);
        let (mut db, mut counts) = (Vec::new(), [0; 2]);
        let steps = scope.seeds(50).count();
        for _ in 0..steps {
            factors =
                turns.iter().zip(&factors).map(|(turn, factor)| product(turn, factor)).collect();
            let Problem { tensor, truth, .. } =
                Problem::from_model(String::new(), vec![1.0; rank], factors.clone(), 30.0, rng);
            let found = extract(tensor.view(), rank, &by(AsuExact).near(&followed))?;
            counts[0] += found.iterations;
            followed = found.model;
            db.extend(columns_db(&followed, &truth.select(&[3, 7]))?);
            counts[1] += extract(tensor.view(), rank, &by(AsuExact))?.iterations;
        }
        let (worst, [near, cold]) = (least(&db), counts.map(|count| count as f64 / steps as f64));
        scope.row(
            format!("{rank} | {c} | {worst:.1} | {near:.1} | {cold:.1}"),
            worst >= 25.0 && 2.0 * near <= cold,
        );
    }
    Ok(())
}

/// A rotation that turns every vector by `angle`, in an even number of dimensions.
fn rotation(size: usize, angle: f64, rng: &mut Rng) -> Mat<f64> {
    let planes = orthonormalize(gaussian::<f64>(size, size, rng).as_ref());
    let (sine, cosine) = angle.sin_cos();
    let in_plane = [[cosine, -sine], [sine, cosine]];
    let turn =
        Mat::from_fn(size, size, |i, j| if i / 2 == j / 2 { in_plane[i % 2][j % 2] } else { 0.0 });
    product(product(&planes, turn), planes.transpose())
}
