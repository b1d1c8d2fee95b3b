//! The kernels against their definitions.

mod compression;
mod contractions;
mod linalg;
mod weighted;

use tensor_core::random::{Rng, normal};
use tensor_core::{Layout, Mat, Scalar, Tensor, Wide};

fn random_tensor<T: Scalar>(shape: &[usize], layout: Layout, rng: &mut Rng) -> Tensor<T> {
    Tensor::from_fn(shape, layout, |_| T::from_wide(normal(rng))).unwrap()
}

fn assert_close<W: Wide>(found: &Mat<W>, wanted: &Mat<W>, tolerance: f64) {
    assert_eq!(found.shape(), wanted.shape());
    let error = (found - wanted).norm_l2();
    assert!(error <= tolerance * wanted.norm_l2().max(1.0), "off by {error}");
}
