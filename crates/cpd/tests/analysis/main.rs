//! Projection, diagnostics and the choice of rank, against their definitions.

mod bound;
mod diagnostics;
mod preprocessing;
mod project;
mod rank;
mod split_half;

use std::ops::ControlFlow;

use cpd::{Control, Progress, add_noise};
use tensor_core::linalg::{product, pseudo_inverse};
use tensor_core::random::{gaussian, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor, Wide};

/// A model with Gaussian factors, each entry raised by `mean`, and its tensor with noise.
fn problem<W: Wide>(shape: &[usize], rank: usize, mean: f64, snr: f64) -> (Tensor<W>, Kruskal<W>) {
    let rng = &mut seeded((shape.iter().sum::<usize>() + 1000 * rank) as u64);
    let factor = |&length: &usize| {
        let draw = gaussian::<W>(length, rank, rng);
        Mat::from_fn(length, rank, |i, r| draw[(i, r)] + W::real(mean))
    };
    let weights = (0..rank).map(|r| 2.0 - r as f64 / rank as f64).collect();
    let model = Kruskal::new(weights, shape.iter().map(factor).collect()).unwrap();
    let layout = if rank.is_multiple_of(2) { Layout::C } else { Layout::Fortran };
    let mut tensor = model.to_tensor(layout).unwrap();
    add_noise(&mut tensor, snr, rng);
    (tensor, model)
}

/// The tensor with NaN for a random `share` of its entries.
fn with_gaps<W: Wide>(mut tensor: Tensor<W>, share: f64) -> Tensor<W> {
    let draws = uniform::<f64>(tensor.data().len(), 1, &mut seeded(99));
    let hidden = tensor.data_mut().iter_mut().zip(draws.col_as_slice(0));
    hidden.filter(|&(_, &draw)| draw < share).for_each(|(entry, _)| *entry = W::real(f64::NAN));
    tensor
}

fn map<W: Wide>(tensor: &Tensor<W>, change: impl Fn(&[usize], W) -> W) -> Tensor<W> {
    let entry = |index: &[usize]| change(index, tensor.view().get(index));
    Tensor::from_fn(tensor.shape(), tensor.layout(), entry).unwrap()
}

/// The entries that are not NaN, each with its index.
fn observed<W: Wide>(tensor: &Tensor<W>) -> Vec<(Vec<usize>, W)> {
    let entries = tensor.data().iter().enumerate().filter(|(_, x)| !x.is_missing());
    entries.map(|(offset, &x)| (tensor.layout().index_of(tensor.shape(), offset), x)).collect()
}

/// Component `r` at `index`, without the mode `skipped`.
fn term<W: Wide>(model: &Kruskal<W>, index: &[usize], r: usize, skipped: Option<usize>) -> W {
    let modes = (0..index.len()).filter(|&mode| Some(mode) != skipped);
    modes.fold(W::real(model.weights()[r]), |x, mode| x * model.factors()[mode][(index[mode], r)])
}

fn least_squares<W: Wide>(design: &Mat<W>, entries: &[(Vec<usize>, W)]) -> Mat<W> {
    let values = Mat::from_fn(entries.len(), 1, |i, _| entries[i].1);
    product(pseudo_inverse(design.as_ref()).unwrap(), values)
}

fn cancelling() -> Control {
    Control {
        observer: Some(std::sync::Arc::new(|_: &Progress| ControlFlow::Break(()))),
        ..Control::default()
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found - expected).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
