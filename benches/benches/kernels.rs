//! The passes over a 300×300×300 tensor on all cores, each beside its limit on this machine.
//!
//! The limit of MTTKRP is the best rate of any matrix product, NumPy's too with `--peers`. That of
//! a thin contraction is the reading speed of a vectorised sum. The table uses the best samples.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use ranksplit_benches::table::Table;
use ranksplit_benches::{Peers, Result};
use rayon::prelude::*;
use tensor_core::random::{gaussian, seeded, uniform};
use tensor_core::{Layout, TensorView};

const LENGTH: usize = 300;
const SHAPE: [usize; 3] = [LENGTH; 3];
const THIN: usize = 4;

/// Billions of `work` per second in the best run, or 0 if criterion's filter leaves it out.
fn rate(criterion: &mut Criterion, name: &str, work: usize, mut job: impl FnMut()) -> f64 {
    let mut best = f64::INFINITY;
    criterion.benchmark_group("kernels").sampling_mode(SamplingMode::Flat).bench_function(
        name,
        |bencher| {
            let mut once = |_| {
                let start = Instant::now();
                job();
                best = best.min(start.elapsed().as_secs_f64());
                start.elapsed()
            };
            bencher.iter_custom(|count| (0..count).map(&mut once).sum());
        },
    );
    work as f64 / best / 1e9
}

fn product_limit(criterion: &mut Criterion, data: &[f64]) -> Result<f64> {
    let square = |size: usize| MatRef::from_column_major_slice(&data[..size * size], size, size);
    let multiply = |out: &mut Mat<f64>, par| {
        let operand = square(out.nrows());
        matmul(out, Accum::Replace, operand, operand, 1.0, par);
    };
    let mut large = Mat::zeros(1500, 1500);
    let mut best = rate(criterion, "limit/one large product", 2 * 1500usize.pow(3), || {
        multiply(&mut large, Par::rayon(0));
    });
    for size in [192usize, 480] {
        let mut outputs = vec![Mat::zeros(size, size); rayon::current_num_threads()];
        let repeats = (1 << 29) / size.pow(3);
        let (name, work) = (format!("limit/products of size {size}"), 2 * repeats * size.pow(3));
        best = best.max(rate(criterion, &name, work * outputs.len(), || {
            outputs
                .par_iter_mut()
                .for_each(|out| (0..repeats).for_each(|_| multiply(out, Par::Seq)));
        }));
    }
    if let Some(peers) = Peers::requested() {
        let numpy = peers.run("kernels.py", &[], rayon::current_num_threads(), &[])?;
        best = best.max(numpy.trim().parse::<f64>()? / 1e9);
    }
    Ok(best)
}

/// Reads `STREAMS` parts of `data` side by side, as a core may fetch several faster than one.
struct Sum<'a, const STREAMS: usize>(&'a [f64]);

impl<const STREAMS: usize> pulp::WithSimd for Sum<'_, STREAMS> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, simd: S) -> f64 {
        let (vectors, _) = S::as_simd_f64s(self.0);
        let (lines, _) = vectors.as_chunks::<4>();
        let length = lines.len() / STREAMS;
        let mut sums = [simd.splat_f64s(0.0); 4];
        for i in 0..length {
            for stream in 0..STREAMS {
                for (sum, &vector) in sums.iter_mut().zip(&lines[stream * length + i]) {
                    *sum = simd.add_f64s(*sum, vector);
                }
            }
        }
        sums.into_iter().map(|sum| simd.reduce_sum_f64s(sum)).sum()
    }
}

fn reading_limit<const STREAMS: usize>(criterion: &mut Criterion, data: &[f64]) -> f64 {
    rate(criterion, &format!("limit/sum of {STREAMS} streams"), size_of_val(data), || {
        let parts = data.par_chunks(1 << 20);
        black_box(parts.map(|part| pulp::Arch::new().dispatch(Sum::<STREAMS>(part))).sum::<f64>());
    })
}

fn main() -> Result {
    let criterion = &mut Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .nresamples(2000)
        .configure_from_args();
    let rng = &mut seeded(0);
    let entries = uniform::<f64>(LENGTH.pow(3), 1, rng);
    let data = entries.col_as_slice(0);
    let factors = SHAPE.map(|length| gaussian::<f64>(length, LENGTH, rng));
    let thin = gaussian::<f64>(LENGTH, THIN, rng);
    let cases = [Layout::C, Layout::Fortran].map(|layout| [0, 1, 2].map(|mode| (layout, mode)));

    let mut rows = Vec::new();
    let limit = product_limit(criterion, data)?;
    for &(layout, mode) in cases.as_flattened() {
        let view = TensorView::new(data, &SHAPE, layout)?;
        let tensor = view.dense();
        let name = format!("MTTKRP at rank {LENGTH}, mode {mode}, {layout:?} order");
        let job = || drop(black_box(tensor.mttkrp(mode, &factors)));
        rows.push((rate(criterion, &name, 2 * LENGTH.pow(4), job), limit, "GFLOP/s", name));
    }
    let plain = reading_limit::<1>(criterion, data);
    let limit = reading_limit::<4>(criterion, data).max(plain);
    rows.push((plain, limit, "GB/s", "A sum that reads one stream per core".into()));
    for &(layout, mode) in cases.as_flattened() {
        let view = TensorView::new(data, &SHAPE, layout)?;
        let tensor = view.dense();
        let name = format!("Contraction with {THIN} columns, mode {mode}, {layout:?} order");
        let job = || drop(black_box(tensor.contract(mode, thin.as_ref())));
        rows.push((rate(criterion, &name, size_of_val(data), job), limit, "GB/s", name));
    }

    let note = format!("300×300×300 in f64, on {} threads.", rayon::current_num_threads());
    let mut table = Table::new("Kernels", &note, "Kernel | Rate | Limit | Share");
    for (rate, limit, unit, name) in rows.into_iter().filter(|row| row.0 > 0.0 && row.1 > 0.0) {
        let share = 100.0 * rate / limit;
        table.row(&format!("{name} | {rate:.1} {unit} | {limit:.1} {unit} | {share:.0}%"));
    }
    Ok(())
}
