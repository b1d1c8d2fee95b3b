//! Seeded problems whose true model satisfies some constraints.

use cpd::{DecomposeOptions, add_noise};
use tensor_core::linalg::{normalize_columns, orthonormalize};
use tensor_core::random::{Rng, gaussian, normal, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor};

/// The constraints on one mode, and the other kinds of knowledge, that the problems have.
pub const FAMILIES: [&str; 19] = [
    "nonneg",
    "unimodal",
    "unimodal nonneg",
    "increasing",
    "decreasing nonneg",
    "orthogonal",
    "orthogonal nonneg",
    "orthogonal smooth=3",
    "simplex",
    "simplex smooth=3",
    "smooth=3",
    "smooth=3 unimodal nonneg",
    "l1=0.05",
    "l1=0.05 nonneg",
    "fix",
    "symmetric",
    "symmetric nonneg",
    "supersymmetric",
    "weights",
];

/// The largest standard deviation of the noise in the family `weights`, over the least.
const NOISE_SPREAD: f64 = 30.0;

/// A tensor, its true model, and the options that state what is known of that.
pub struct ConstrainedProblem {
    /// Every third problem has 30% of its entries missing.
    pub tensor: Tensor<f64>,
    /// The model before the noise.
    pub truth: Kruskal<f64>,
    /// The mode that has the constraints.
    pub mode: usize,
    /// The constraints, known columns or entry weights.
    pub options: DecomposeOptions<f64>,
}

/// The problem of `family` with this `index`, at a signal-to-noise ratio of `snr` dB.
pub fn build_problem(
    family: &str,
    index: usize,
    snr: f64,
) -> Result<ConstrainedProblem, cpd::Error> {
    let rng = &mut seeded(index as u64);
    let mut draw = |low: usize, high: usize| {
        low + (uniform::<f64>(1, 1, rng)[(0, 0)] * (high - low + 1) as f64) as usize
    };
    let (rank, mode) = (draw(2, 6), draw(0, 2));
    let mut shape = [draw(10, 30), draw(10, 30), draw(10, 30)];
    shape[mode] = draw(30, 60);
    let has = |word: &str| family.contains(word);
    let shared = match (has("supersymmetric"), has("symmetric")) {
        (true, _) => vec![0, 1, 2],
        (_, true) => vec![mode, (mode + 1) % 3],
        _ => Vec::new(),
    };
    // Uniform columns are more collinear than Gaussian ones.
    let draw_free = if index.is_multiple_of(2) { gaussian } else { uniform };
    let mut factors = Vec::from(shape.map(|length| draw_free(length, rank, rng)));
    factors.iter_mut().for_each(|factor| _ = normalize_columns(factor));
    factors[mode] = draw_factor(family, shape[mode], rank, rng);
    shared.iter().for_each(|&other| factors[other] = factors[mode].clone());

    let mut options = DecomposeOptions::default();
    for kind in family.split(' ').filter_map(|word| word.parse().ok()) {
        options = options.constraint([mode], kind);
    }
    if has("fix") {
        options = options.fix(mode, &factors[mode].subcols(0, 1 + index % rank).to_owned());
    }
    let weights = (0..rank).map(|r| 0.2f64.powf(r as f64 / (rank - 1) as f64)).rev().collect();
    let truth = Kruskal::new(weights, factors)?;
    let mut tensor = truth.to_tensor::<f64>(Layout::C)?;
    if has("weights") {
        options = options.entry_weights(add_uneven_noise(&mut tensor, snr, index % 4 < 2, rng)?);
    } else {
        add_noise(&mut tensor, snr, rng);
    }
    let draws = uniform::<f64>(tensor.data().len(), 1, rng);
    let entries = tensor.data_mut().iter_mut().zip(draws.col_as_slice(0));
    entries.filter(|&(_, &x)| index % 3 == 2 && x < 0.3).for_each(|(entry, _)| *entry = f64::NAN);
    Ok(ConstrainedProblem { tensor, truth, mode, options: options.symmetric(shared) })
}

/// A factor that satisfies the constraints of `family`.
pub fn draw_factor(family: &str, length: usize, rank: usize, rng: &mut Rng) -> Mat<f64> {
    let has = |word: &str| family.contains(word);
    let (draws, parameters) = (uniform::<f64>(length, rank, rng), uniform::<f64>(2, rank, rng));
    let standardize = |i: usize, r: usize| {
        let center = (r as f64 + 0.25 + 0.5 * parameters[(0, r)]) / rank as f64;
        (i as f64 / length as f64 - center) / (0.06 + 0.1 * parameters[(1, r)])
    };
    let offset = if has("nonneg") || has("simplex") { 0.0 } else { 0.2 };
    let mut factor = Mat::from_fn(length, rank, |i, r| match () {
        _ if has("unimodal") || has("smooth") => (-0.5 * standardize(i, r).powi(2)).exp() - offset,
        _ if has("increasing") => 1.0 / (1.0 + (-3.0 * standardize(i, r)).exp()) - offset,
        _ if has("decreasing") => 1.0 / (1.0 + (3.0 * standardize(i, r)).exp()),
        _ if has("orthogonal nonneg") => f64::from(i % rank == r) * (0.5 + draws[(i, r)]),
        _ if has("l1") => {
            f64::from(draws[(i, r)] < 0.2 || i == r) * (normal::<f64>(rng).abs() + 0.5)
        }
        _ if has("nonneg") => (draws[(i, r)] - 0.4).max(0.0),
        _ if has("simplex") => draws[(i, r)].powi(3),
        _ => normal::<f64>(rng) + 0.5,
    });
    if has("simplex") {
        for row in factor.row_iter_mut() {
            let sum = row.as_ref().sum();
            row.iter_mut().for_each(|x| *x /= sum);
        }
    } else if has("orthogonal") && !has("nonneg") {
        factor = orthonormalize(factor.as_ref());
    } else {
        normalize_columns(&mut factor);
    }
    factor
}

/// Adds noise whose level differs for each slice of mode 0, or else for each entry. Returns the
/// reciprocal variances.
fn add_uneven_noise(
    tensor: &mut Tensor<f64>,
    snr: f64,
    is_by_slice: bool,
    rng: &mut Rng,
) -> Result<Tensor<f64>, cpd::Error> {
    let shape = if is_by_slice { vec![tensor.shape()[0], 1, 1] } else { tensor.shape().to_vec() };
    let exponents = uniform::<f64>(shape.iter().product(), 1, rng);
    let variances: Vec<_> = exponents.col(0).iter().map(|x| NOISE_SPREAD.powf(2.0 * x)).collect();
    let run_length = tensor.data().len() / variances.len();
    let total = variances.iter().sum::<f64>() * run_length as f64;
    let scale = tensor.dense().squared_norm() * 10f64.powf(-0.1 * snr) / total;
    for (run, variance) in tensor.data_mut().chunks_mut(run_length).zip(&variances) {
        run.iter_mut().for_each(|x| *x += (scale * variance).sqrt() * normal::<f64>(rng));
    }
    Ok(Tensor::new(
        variances.iter().map(|variance| (scale * variance).recip()).collect(),
        &shape,
        Layout::C,
    )?)
}
