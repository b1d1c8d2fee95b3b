//! Time to a gradient norm of 1e-6 on eigenspace and Procrustes problems, beside Pymanopt.
//!
//! Both get the same matrices, the same start and one thread. Our gradient norm is never below the
//! one that Pymanopt stops on. Arguments, if any, keep only the sizes with those numbers of rows.

use std::time::Duration;

use faer::{Mat, Scale};
use orthoopt::problems::{Eigenspace, Procrustes};
use orthoopt::{Objective, Options, Stop, minimize};
use ranksplit_benches::{Peers, Result, best_time};
use tensor_core::linalg::orthonormalize;
use tensor_core::random::{Rng, gaussian, seeded};

const TOLERANCE: f64 = 1e-6;
/// Rows, columns, and how many seeds.
const SIZES: [(usize, usize, u64); 4] = [(50, 4, 3), (200, 8, 2), (500, 10, 2), (2000, 20, 3)];
/// Each solver is repeated for this long, and its best time counts.
const REPEAT_FOR: Duration = Duration::from_millis(100);

fn main() -> Result {
    let chosen: Vec<usize> =
        std::env::args().skip(1).map(|a| a.parse()).collect::<std::result::Result<_, _>>()?;
    println!(
        "| Problem | Size | Seed | Evaluations | orthoopt, ms | Pymanopt, ms | Ratio | Its fastest solver |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (n, p, seeds) in
        SIZES.into_iter().filter(|size| chosen.is_empty() || chosen.contains(&size.0))
    {
        for seed in 0..seeds {
            let rng = &mut seeded(seed);
            let start = orthonormalize(matrix(n, p, rng).as_ref());

            let square = matrix(n, n, rng);
            let symmetric = &square + square.transpose();
            let mut eigenspace = Eigenspace::new(symmetric.as_ref(), p)?;
            compare("eigenspace", seed, &mut eigenspace, &start, &[&symmetric])?;

            let source = matrix(2 * n, n, rng);
            let target = &source * orthonormalize(matrix(n, p, rng).as_ref())
                + matrix(2 * n, p, rng) * Scale(0.1);
            let mut procrustes = Procrustes::new(source.as_ref(), target.as_ref())?;
            compare("procrustes", seed, &mut procrustes, &start, &[&source, &target])?;
        }
    }
    Ok(())
}

/// A Gaussian matrix whose columns have a norm near 1.
fn matrix(rows: usize, columns: usize, rng: &mut Rng) -> Mat<f64> {
    gaussian::<f64>(rows, columns, rng) * Scale((rows as f64).sqrt().recip())
}

fn compare(
    problem: &str,
    seed: u64,
    objective: &mut dyn Objective,
    start: &Mat<f64>,
    data: &[&Mat<f64>],
) -> Result {
    let options =
        Options { gradient_tolerance: TOLERANCE, relative_tolerance: 0.0, ..Options::default() };
    let (solution, seconds) =
        best_time(REPEAT_FOR, || minimize(objective, start.as_ref(), &options));
    let solution = solution?;
    if solution.stop != Stop::Converged {
        return Err(format!("{problem}: orthoopt ended with {:?}", solution.stop).into());
    }
    let mut peer_cells = "| |".to_owned();
    if let Some(peers) = Peers::requested() {
        let arguments =
            [problem.into(), TOLERANCE.to_string(), REPEAT_FOR.as_secs_f64().to_string()];
        let input: Vec<u8> = [&[start], data].concat().into_iter().flat_map(encode).collect();
        let answer = peers.run("stiefel.py", &arguments, 1, &input)?;
        let [peer_seconds, value, solver] = answer.trim().split('\t').collect::<Vec<_>>()[..]
        else {
            return Err(format!("unexpected answer from Pymanopt: {answer}").into());
        };
        if solution.value > value.parse::<f64>()? + TOLERANCE {
            return Err(
                format!("{problem}: Pymanopt reached {value}, we {}", solution.value).into()
            );
        }
        let peer_seconds: f64 = peer_seconds.parse()?;
        peer_cells =
            format!("{:.2} | {:.1} | {solver}", 1e3 * peer_seconds, peer_seconds / seconds);
    }
    let ((n, p), evaluations) = (start.shape(), solution.evaluations);
    println!(
        "| {problem} | {n}×{p} | {seed} | {evaluations} | {:.2} | {peer_cells} |",
        1e3 * seconds
    );
    Ok(())
}

/// The shape, then the entries column by column, all as little-endian doubles.
fn encode(matrix: &Mat<f64>) -> impl Iterator<Item = u8> {
    let entries = (0..matrix.ncols()).flat_map(|j| matrix.col_as_slice(j)).copied();
    let shape = [matrix.nrows() as f64, matrix.ncols() as f64];
    shape.into_iter().chain(entries).flat_map(f64::to_le_bytes)
}
