//! The exact subspace update: the joint optimum over `W`, `V̄` and `σ`, for a fixed core.
//!
//! The parts of `U` outside and inside the span of `W` are separate least-squares problems, with
//! solutions `u₁` and `u₂` and right-hand sides `m₁` and `m₂`. What is left of the cost is
//! `tr Wᴴ(Φ + u₁m₁ᴴ − u₂m₂ᴴ)W`, so `W` is that matrix's lowest eigenvectors.

use tensor_core::linalg::{
    add_product, add_scaled, invert_gram, product, scale_columns, side_by_side,
};
use tensor_core::{Error, Mat, Wide};

use super::Update;
use crate::davidson::{lowest, lowest_from, pays};
use crate::frame::Frame;
use crate::grams::Grams;
use crate::iterate::ModeProblem;

/// Davidson steps from the last `W`. The matrix differs from the Gram matrix, which preconditions
/// it, by little more than a term of the block's rank, so a few are enough.
const STEPS: usize = 4;

pub(crate) struct Exact<'a, W> {
    pub grams: &'a Grams<W>,
}

impl<W: Wide> Update<W> for Exact<'_, W> {
    fn improve(&self, mode: usize, problem: &ModeProblem<W>) -> Result<Frame<W>, Error> {
        let ModeProblem { frame, seen, own, separations, core, phi } = problem;
        let mut own_core = core.clone();
        scale_columns(&mut own_core, |j| separations[j]);
        let (m1, m2) = (product(own, core.adjoint()), product(seen, core.adjoint()));
        let outside = product(&m1, invert_gram(&product(&own_core, core.adjoint()))?);
        if !frame.has_dual() {
            return Frame::new(&frame.dual, &outside);
        }
        let inside = product(&m2, invert_gram(&product(core, core.adjoint()))?);

        let (size, count) = frame.dual.shape();
        let mut left = side_by_side(outside.as_ref(), inside.as_ref());
        scale_columns(&mut left, |j| if j < count { 1.0 } else { -1.0 });
        let right = side_by_side(m1.as_ref(), m2.as_ref());
        let (_, dual) = if pays(size, count, STEPS) {
            let apply = |vectors: &Mat<W>| {
                let mut image = phi.apply(vectors);
                add_product(&mut image, &left, product(right.adjoint(), vectors));
                image
            };
            lowest_from(&frame.dual, &apply, &|vectors| self.grams.solve(mode, vectors), STEPS)?
        } else {
            let mut matrix = phi.to_matrix();
            add_product(&mut matrix, &left, right.adjoint());
            lowest(&matrix, count)?
        };

        let (mut basis, mut change) = (outside, inside);
        add_scaled(&mut change, -1.0, &basis);
        add_product(&mut basis, &dual, product(dual.adjoint(), &change));
        Frame::new(&dual, &basis)
    }

    fn is_accelerated(&self) -> bool {
        true
    }
}
