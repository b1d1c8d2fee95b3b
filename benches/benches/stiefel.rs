//! The solver's own cost: 50 steps on an R×4 frame, as in one ASU update, with a cheap objective.

use criterion::Criterion;
use faer::{MatMut, MatRef};
use orthoopt::{Options, minimize};
use tensor_core::linalg::orthonormalize;
use tensor_core::random::{gaussian, seeded};

/// ½ tr(XᵀDX) with D = diag(0, 1, 2, …).
fn diagonal_trace(point: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>) -> f64 {
    let mut trace = 0.0;
    for j in 0..point.ncols() {
        for i in 0..point.nrows() {
            gradient[(i, j)] = i as f64 * point[(i, j)];
            trace += gradient[(i, j)] * point[(i, j)];
        }
    }
    0.5 * trace
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let options = Options { max_iterations: 50, relative_tolerance: 0.0, ..Options::default() };
    for rows in [30, 300] {
        let start = orthonormalize(gaussian::<f64>(rows, 4, &mut seeded(0)).as_ref());
        let solve = || minimize(&mut diagonal_trace, start.as_ref(), &options).unwrap();
        assert_eq!(solve().iterations, options.max_iterations);
        criterion.bench_function(&format!("stiefel/50 steps/{rows}x4"), |b| b.iter(solve));
    }
    criterion.final_summary();
}
