//! The damped Gauss–Newton system `(JᴴJ + μI) p = g` of a complete tensor, from the factors alone.
//!
//! With `Γ` the entrywise product of the Gram matrices outside its subscripts, `JᴴJ` takes `P` to
//! `Pₙ Γₙ + Aₙ Σₘ (Pₘᵀ conj(Aₘ)) ⊛ Γₙₘ`. Outside the span of `Aₙ` only the first term acts, so a long
//! mode is solved there at once and the rest has at most `rank²` unknowns per mode.

use tensor_core::linalg::{
    Cholesky, add_product, add_scaled, invert_gram, multiply_entries, product, qr, scale_columns,
    stacked, unstacked,
};
use tensor_core::{Mat, Wide};

use crate::error::Error;
use crate::model::factors::{Factors, add, dot, product_except, rank_of};
use crate::objective::Objective;

/// The size up to which a Cholesky factorisation beats conjugate gradients.
const DIRECT_UNKNOWNS: usize = 110;

pub(crate) struct GaussNewton<W> {
    /// An orthonormal basis of each long mode's span.
    spans: Vec<Option<Mat<W>>>,
    /// The factors, the long ones in their span.
    factors: Factors<W>,
    /// `Γₙ`.
    blocks: Vec<Mat<W>>,
    /// `Γₙₘ` for `m < n`.
    couplings: Vec<Vec<Mat<W>>>,
    direct: bool,
}

impl<W: Wide> GaussNewton<W> {
    /// `grams` holds `Aᵀ conj(A)` for each factor.
    pub fn new(objective: &Objective<W>, factors: &[Mat<W>], grams: &[Mat<W>]) -> Self {
        let rank = rank_of(factors);
        let unknowns: usize = factors.iter().map(|factor| factor.nrows().min(rank) * rank).sum();
        let direct = unknowns <= DIRECT_UNKNOWNS;
        let all_unknowns: usize = factors.iter().map(|factor| factor.nrows() * rank).sum();
        let reduce = |factor: &Mat<W>| {
            let long = factor.nrows() > if direct { rank } else { 2 * rank };
            if long && all_unknowns > 64 {
                let (span, triangle) = qr(factor.as_ref());
                (Some(span), triangle)
            } else {
                (None, factor.clone())
            }
        };
        let (spans, factors) = factors.iter().map(reduce).unzip();
        Self { spans, factors, direct, ..Self::unreduced(objective, &[], grams) }
    }

    /// The system with every mode at its full length, for [`add_coupling`](Self::add_coupling).
    pub fn unreduced(objective: &Objective<W>, factors: &[Mat<W>], grams: &[Mat<W>]) -> Self {
        let block = |skipped: &[usize]| objective.penalize_gram(product_except(grams, skipped));
        let modes = 0..grams.len();
        Self {
            spans: vec![None; factors.len()],
            factors: factors.to_vec(),
            blocks: modes.clone().map(|n| block(&[n])).collect(),
            couplings: modes.map(|n| (0..n).map(|m| block(&[n, m])).collect()).collect(),
            direct: false,
        }
    }

    /// Solves directly where the system is small. Otherwise conjugate gradients run until an
    /// iteration adds less than `accuracy` of the mean gain of those before it.
    pub fn solve(&self, rhs: &[Mat<W>], damping: f64, accuracy: f64) -> Result<Factors<W>, Error> {
        let inverse = |block: &Mat<W>| invert_gram(&damped(block.clone(), damping));
        let inverses = self.blocks.iter().map(inverse).collect::<Result<Vec<_>, _>>()?;
        let within = |(rhs, span): (&Mat<W>, &Option<Mat<W>>)| match span {
            Some(span) => product(span.adjoint(), rhs),
            None => rhs.clone(),
        };
        let reduced: Vec<_> = rhs.iter().zip(&self.spans).map(within).collect();
        let mut step = match self.direct.then(|| self.solve_directly(&reduced, damping)).flatten() {
            Some(step) => step,
            None => self.conjugate_gradients(&reduced, &inverses, accuracy),
        };
        for (n, span) in self.spans.iter().enumerate() {
            if let Some(span) = span {
                add_scaled(&mut step[n], -1.0, &product(&reduced[n], &inverses[n]));
                step[n] = product(span, &step[n]);
                add_product(&mut step[n], &rhs[n], &inverses[n]);
            }
        }
        Ok(step)
    }

    fn coupling(&self, n: usize, m: usize) -> &Mat<W> {
        &self.couplings[n.max(m)][n.min(m)]
    }

    /// The lower half of `JᴴJ`, with the unknowns ordered by mode, column and row.
    fn matrix(&self) -> Mat<W> {
        let rank = rank_of(&self.factors);
        let first =
            |n: usize| self.factors[..n].iter().map(|factor| factor.nrows() * rank).sum::<usize>();
        let size = first(self.factors.len());
        let mut matrix = Mat::zeros(size, size);
        for (m, other) in self.factors.iter().enumerate() {
            for (s, j) in (0..rank).flat_map(|s| (0..other.nrows()).map(move |j| (s, j))) {
                let column = matrix.col_as_slice_mut(first(m) + s * other.nrows() + j);
                for (r, rows) in
                    column[first(m)..first(m + 1)].chunks_mut(other.nrows()).enumerate()
                {
                    rows[j] = self.blocks[m][(s, r)];
                }
                for (n, factor) in self.factors.iter().enumerate().skip(m + 1) {
                    for (r, rows) in
                        column[first(n)..first(n + 1)].chunks_mut(factor.nrows()).enumerate()
                    {
                        let scale = other[(j, r)].conj() * self.coupling(n, m)[(s, r)];
                        rows.iter_mut()
                            .zip(factor.col_as_slice(s))
                            .for_each(|(out, &a)| *out = a * scale);
                    }
                }
            }
        }
        matrix
    }

    fn solve_directly(&self, rhs: &[Mat<W>], damping: f64) -> Option<Factors<W>> {
        let mut flat = stacked(rhs);
        Cholesky::new(damped(self.matrix(), damping))?.solve(&mut flat);
        Some(unstacked(&flat, rhs))
    }

    /// Preconditioned by the damped diagonal blocks. Their product with the direction follows from
    /// a recurrence, which saves a quarter of the work.
    fn conjugate_gradients(
        &self,
        rhs: &[Mat<W>],
        inverses: &[Mat<W>],
        accuracy: f64,
    ) -> Factors<W> {
        let zeros: Factors<W> = rhs.iter().map(|m| Mat::zeros(m.nrows(), m.ncols())).collect();
        let (mut step, mut direction, mut diagonal_image) = (zeros.clone(), zeros.clone(), zeros);
        let mut residual = rhs.to_vec();
        let (mut size_before, mut gain) = (f64::INFINITY, 0.0);
        let limit = (2.0 / accuracy).min(2000.0) as usize;
        for iteration in 1..=limit {
            let mut next: Factors<W> =
                residual.iter().zip(inverses).map(|(r, inverse)| product(r, inverse)).collect();
            let size = dot(&residual, &next);
            let carried = size / size_before;
            add(&mut next, carried, &direction);
            (direction, size_before) = (next, size);
            diagonal_image.iter_mut().for_each(|image| scale_columns(image, |_| carried));
            add(&mut diagonal_image, 1.0, &residual);

            let mut image = diagonal_image.clone();
            self.add_coupling(&mut image, &direction);
            let length = size / dot(&direction, &image);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            add(&mut step, length, &direction);
            add(&mut residual, -length, &image);
            gain += length * size;
            if iteration as f64 * length * size <= accuracy * gain || iteration == limit {
                break;
            }
        }
        step
    }

    /// Adds the product of the blocks off the diagonal with `direction`.
    pub fn add_coupling(&self, out: &mut [Mat<W>], direction: &[Mat<W>]) {
        let cross = |(p, factor): (&Mat<W>, &Mat<W>)| product(p.transpose(), factor.conjugate());
        let crosses: Vec<_> = direction.iter().zip(&self.factors).map(cross).collect();
        for (n, out) in out.iter_mut().enumerate() {
            let mut sum = Mat::zeros(out.ncols(), out.ncols());
            for (m, cross) in crosses.iter().enumerate().filter(|&(m, _)| m != n) {
                let mut term = cross.clone();
                multiply_entries(&mut term, self.coupling(n, m));
                add_scaled(&mut sum, 1.0, &term);
            }
            add_product(out, &self.factors[n], sum);
        }
    }
}

fn damped<W: Wide>(mut matrix: Mat<W>, damping: f64) -> Mat<W> {
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += W::real(damping));
    matrix
}
