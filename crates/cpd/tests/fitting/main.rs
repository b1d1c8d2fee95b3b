//! `decompose` against definitions, known optima, and inputs that break other tools.

mod constraints;
mod control;
mod divergence;
mod hard_inputs;
mod layers;
mod methods;
mod objectives;
mod properties;
mod recovery;
mod shifts;

use cpd::{DecomposeOptions, Fit, WarningKind, add_noise, compare, decompose};
use tensor_core::linalg::normalize_columns;
use tensor_core::random::{Rng, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Scalar, Tensor, Wide};

type Draw<W> = fn(usize, usize, &mut Rng) -> Mat<W>;

/// A tensor and its model: unit columns from `draw`, and weights falling from 1 to `lightest`.
fn problem<W: Wide>(
    draw: Draw<W>,
    shape: &[usize],
    rank: usize,
    lightest: f64,
    snr: f64,
) -> (Tensor<W>, Kruskal<W>) {
    let rng = &mut seeded(41);
    let mut factors: Vec<_> = shape.iter().map(|&length| draw(length, rank, rng)).collect();
    factors.iter_mut().for_each(|factor| _ = normalize_columns(factor));
    let weights = (0..rank).map(|r| lightest.powf(r as f64 / (rank - 1).max(1) as f64)).collect();
    let truth = Kruskal::new(weights, factors).unwrap();
    let mut tensor = truth.to_tensor(Layout::C).unwrap();
    add_noise(&mut tensor, snr, rng);
    (tensor, truth)
}

/// An exact tensor with uniform factors.
fn low(shape: &[usize], rank: usize) -> (Tensor<f64>, Kruskal<f64>) {
    problem(uniform, shape, rank, 1.0, f64::INFINITY)
}

fn fit<T: Scalar>(tensor: &Tensor<T>, rank: usize) -> Fit<T::Wide> {
    decompose(tensor.view(), rank, &DecomposeOptions::default()).unwrap()
}

fn warns<W>(fit: &Fit<W>, kind: WarningKind) -> bool {
    fit.warnings.iter().any(|warning| warning.kind == kind)
}

/// The worst accuracy in dB of the true components among as many of the heaviest found.
fn worst_db<W: Wide>(truth: &Kruskal<W>, fit: &Fit<W>) -> f64 {
    let heaviest = fit.model.select(&Vec::from_iter(0..truth.rank()));
    compare(truth, &heaviest).unwrap().worst_mode_db().into_iter().fold(f64::INFINITY, f64::min)
}

/// The relative error on the observed entries, from the definition.
fn true_error<T: Scalar>(tensor: &Tensor<T>, model: &Kruskal<T::Wide>) -> f64 {
    let (mut error, mut total) = (0.0, 0.0);
    let scale = 1.0 / model.weights()[0].max(1e-300);
    for (offset, x) in tensor.data().iter().enumerate().filter(|(_, x)| !x.is_missing()) {
        let index = tensor.layout().index_of(tensor.shape(), offset);
        let term = |(r, weight): (usize, &f64)| {
            let entries = model.factors().iter().zip(&index).map(|(factor, &i)| factor[(i, r)]);
            entries.fold(<T::Wide>::real(weight * scale), |term, entry| term * entry)
        };
        let value: T::Wide = model.weights().iter().enumerate().map(term).sum();
        error += (x.widen().times(scale) - value).abs2();
        total += x.widen().times(scale).abs2();
    }
    (error / total).sqrt()
}

fn assert_honest<T: Scalar>(tensor: &Tensor<T>, fit: &Fit<T::Wide>) {
    let (reported, actual) = (fit.relative_error, true_error(tensor, &fit.model));
    assert!(
        (reported - actual).abs() <= 1e-7 * actual + 1e-12,
        "reported {reported}, but it is {actual}"
    );
}

fn remove_entries<T: Scalar>(tensor: &mut Tensor<T>, share: f64) {
    let draws = uniform::<f64>(tensor.data().len(), 1, &mut seeded(5));
    for (x, _) in
        tensor.data_mut().iter_mut().zip(draws.col_as_slice(0)).filter(|(_, u)| **u < share)
    {
        *x = T::from_wide(<T::Wide>::real(f64::NAN));
    }
}
