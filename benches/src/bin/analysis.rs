//! The bound against its known values, the choice of rank on known problems, and the time of each
//! analysis. Arguments choose among the parts `bound`, `rank` and `time`.

use std::time::Instant;

use cpd::tensor_core::random::{gaussian, seeded, uniform};
use cpd::tensor_core::{Kruskal, Layout, Tensor};
use cpd::{
    Bound, Control, RankOptions, Synthetic, add_noise, canonical, cramer_rao_bound, diagnose,
    project, select_rank,
};
use ranksplit_benches::Result;

const COLLINEARITIES: [f64; 8] = [0.0, 0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9];
/// From the pseudo-inverse of the dense Fisher matrix, in dB.
const KNOWN_BOUNDS: [(usize, [f64; 8]); 3] = [
    (10, [40.46, 40.33, 38.65, 34.63, 31.87, 28.56, 24.31, 17.70]),
    (20, [43.23, 43.06, 40.55, 35.38, 32.27, 28.75, 24.40, 17.76]),
    (30, [44.92, 44.70, 41.51, 35.70, 32.44, 28.84, 24.45, 17.82]),
];
/// By symmetry a column's block of the inverse has two eigenvalues, so two exact solves give these.
const KNOWN_AT_300: [(f64, f64); 4] = [(0.1, 53.541), (0.3, 44.282), (0.6, 32.803), (0.9, 17.992)];

fn main() -> Result {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let parts = [("bound", bounds as fn() -> Result), ("rank", ranks), ("time", times)];
    let wanted = |name: &str| chosen.is_empty() || chosen.iter().any(|chosen| chosen == name);
    parts.into_iter().filter(|(name, _)| wanted(name)).try_for_each(|(_, part)| part())
}

fn timed<T>(job: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (job(), start.elapsed().as_secs_f64())
}

/// The bound of the paper's problem at 30 dB, and its seconds.
fn bound(rank: usize, c: f64) -> Result<(Bound, f64)> {
    let (problem, rng) = (Synthetic::new(rank).collinearity(c), &mut seeded(0));
    let model = Kruskal::<f64>::from_factors((0..3).map(|_| problem.factor(rank, rng)).collect())?;
    let r = rank as f64;
    let noise = (1e-3 * (r + r * (r - 1.0) * c.powi(3)) / r.powi(3)).sqrt();
    let (bound, seconds) = timed(|| cramer_rao_bound(&model, noise, Control::default()));
    Ok((bound?, seconds))
}

fn furthest(bound: &Bound, db: f64) -> f64 {
    bound.db.iter().flatten().map(|found| (found - db).abs()).fold(0.0, f64::max)
}

fn bounds() -> Result {
    println!("The exact bound: the column furthest from the known value, over 8 collinearities");
    for (rank, known) in KNOWN_BOUNDS {
        let (mut worst, mut slowest) = (0f64, 0f64);
        for (c, db) in COLLINEARITIES.into_iter().zip(known) {
            let (bound, seconds) = bound(rank, c)?;
            (worst, slowest) = (worst.max(furthest(&bound, db)), slowest.max(seconds));
        }
        println!("  rank {rank}: {worst:.3} dB, {slowest:.3} s");
    }
    println!("The estimate at rank 300: the column furthest from the known value");
    for (c, db) in KNOWN_AT_300 {
        let (bound, seconds) = bound(300, c)?;
        println!("  c = {c}: {:.2} dB from {db:.2}, {seconds:.1} s", furthest(&bound, db));
    }
    Ok(())
}

/// A tensor with Gaussian factors and noise, and its model.
fn problem(
    shape: &[usize],
    rank: usize,
    snr: f64,
    seed: u64,
) -> Result<(Tensor<f64>, Kruskal<f64>)> {
    let rng = &mut seeded(1000 + seed);
    let factors = shape.iter().map(|&length| gaussian(length, rank, rng)).collect();
    let model = canonical(Kruskal::from_factors(factors)?, &[])?;
    let mut tensor = model.to_tensor(Layout::C)?;
    add_noise(&mut tensor, snr, rng);
    Ok((tensor, model))
}

fn ranks() -> Result {
    let suggest = |length: usize, rank, max_rank, seed| -> Result<(usize, f64)> {
        let (tensor, _) = problem(&[length; 3], rank, 20.0, seed)?;
        let (found, seconds) =
            timed(|| select_rank(tensor.view(), max_rank, &RankOptions::default()));
        Ok((found?.suggested, seconds))
    };
    println!("The suggested rank, with Gaussian factors at 20 dB");
    let (mut right, mut total) = (0, 0.0);
    for seed in 0..20 {
        let rank = 12 - seed % 11;
        let (suggested, seconds) = suggest(30, rank, 14, seed as u64)?;
        (right, total) = (right + usize::from(suggested == rank), total + seconds);
    }
    println!("  30³, ranks 2 to 12, up to 14: {right} of 20 right, {:.2} s each", total / 20.0);
    let (suggested, seconds) = suggest(150, 100, 150, 0)?;
    println!("  150³, rank 100, up to 150: {suggested}, {seconds:.2} s");
    Ok(())
}

fn times() -> Result {
    let cases: [(&[usize], usize, f64); 8] = [
        (&[5, 200, 60], 3, 0.0),
        (&[270, 50, 7], 4, 0.05),
        (&[100, 100, 100], 10, 0.9),
        (&[100, 100, 100], 100, 0.0),
        (&[200, 200, 200], 20, 0.2),
        (&[100_000, 15, 20], 10, 0.0),
        (&[100_000, 15, 20], 10, 0.2),
        (&[512, 3, 3, 512], 4, 0.0),
    ];
    println!(
        "Seconds\n  shape                rank  missing  project  non-negative  diagnose  bound"
    );
    for (shape, rank, share) in cases {
        let (mut tensor, model) = problem(shape, rank, 30.0, 0)?;
        let draws = uniform::<f64>(tensor.data().len(), 1, &mut seeded(0));
        let entries = tensor.data_mut().iter_mut().zip(draws.col_as_slice(0));
        entries.filter(|&(_, &draw)| draw < share).for_each(|(entry, _)| *entry = f64::NAN);
        let view = tensor.view();
        let [free, nonneg] = [&[][..], &[0]].map(|nonneg| {
            let (scored, seconds) = timed(|| project(view, &model, 0, nonneg, Control::default()));
            scored.map(|_| seconds)
        });
        let (found, seconds) = timed(|| diagnose(view, &model, &[], Control::default()));
        let kind = if found?.bound.is_some_and(|bound| bound.exact) { "exact" } else { "estimate" };
        let (shape, free, nonneg) = (format!("{shape:?}"), free?, nonneg?);
        println!(
            "  {shape:20} {rank:4} {share:8.2} {free:8.4} {nonneg:13.4} {seconds:9.4}  {kind}"
        );
    }
    Ok(())
}
