use tensor_core::linalg::{conjugate, eigen, identity, invert_gram, product, pseudo_inverse};
use tensor_core::random::{Rng, gaussian};
use tensor_core::{Mat, TensorRef, Wide, leading_vectors};

use super::{Initializer, full_rank_pair};
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{conjugates, grams, product_except, unit};

/// The direct trilinear decomposition of Sanchez and Kowalski: exact without noise, and poor with
/// much of it. Two modes must be at least as long as the rank.
///
/// Two mixtures of the slices are `A D₁ Bᵀ` and `A D₂ Bᵀ`, so `A` holds the eigenvectors of their
/// quotient. A complex pair in real data gives the real and imaginary parts of its vector.
#[derive(Debug, Clone, Copy)]
pub struct Dtld;

impl<W: Wide> Initializer<W> for Dtld {
    fn initialize(
        &self,
        tensor: TensorRef<W>,
        rank: usize,
        rng: &mut Rng,
        _: &Driver,
    ) -> Result<Vec<Mat<W>>, Error> {
        let shape = tensor.shape();
        let (first, second) = full_rank_pair(shape, rank).ok_or_else(|| {
            let requirement =
                format!("two modes of length {rank} or more, but the shape is {shape:?}");
            Error::unsupported("dtld", requirement)
        })?;
        let mut bases = Vec::new();
        for (mode, &length) in shape.iter().enumerate() {
            let count = if mode == first || mode == second { rank } else { 2 };
            bases.push(match length <= count {
                true => identity(length),
                false => leading_vectors(tensor, mode, count, rng)?.1,
            });
        }
        let duals = conjugates(&bases);
        let small =
            tensor.contract_modes(&Vec::from_iter(duals.iter().map(Mat::as_ref).enumerate()))?;
        let mut mixture = || {
            let others = (0..shape.len()).filter(|&mode| mode != first && mode != second);
            let mixes: Vec<_> =
                others.map(|mode| (mode, gaussian(bases[mode].ncols(), 1, rng))).collect();
            let mixes: Vec<_> = mixes.iter().map(|(mode, mix)| (*mode, mix.as_ref())).collect();
            small.dense().contract_modes(&mixes).map(|slice| slice.dense().unfold(first))
        };
        let (top, bottom) = (mixture()?, mixture()?);
        let (_, vectors) = eigen(product(top, pseudo_inverse(bottom.as_ref())?).as_ref())?;
        let inverse = pseudo_inverse(vectors.as_ref())?;

        // Contracted with one row of A⁻¹, the tensor is rank one; power iterations find its columns.
        let mut probes: Vec<_> = shape.iter().map(|&length| gaussian(length, rank, rng)).collect();
        probes[first] = product(&duals[first], inverse.transpose());
        probes[second] =
            conjugate(&unit(&product(&bases[second], product(&inverse, bottom).transpose())));
        let others = (0..shape.len()).filter(|&mode| mode != first && mode != second);
        for mode in others.clone().chain([second]).chain(others) {
            probes[mode] = conjugate(&unit(&tensor.mttkrp(mode, &probes)));
        }
        let mut factors = conjugates(&probes);
        let inverse_gram = invert_gram(&product_except(&grams(&factors), &[first]))?;
        factors[first] = product(tensor.mttkrp(first, &probes), inverse_gram);
        Ok(factors)
    }
}
