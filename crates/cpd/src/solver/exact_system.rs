//! The damped Gauss–Newton system of the observed entries, with bounds on non-negative factors.
//!
//! The unknowns are ordered by mode, row and component. Rows of one mode do not interact, so each
//! has an `R × R` diagonal block, and the inverses of those precondition conjugate gradients.

use tensor_core::linalg::{
    add_scaled, inner, invert_gram, product, scale_columns, stacked, unstacked,
};
use tensor_core::{Mat, Wide};

use super::information::{Complete, Information, Observed, compute_coupling};
use super::point::Step;
use crate::error::Error;
use crate::model::factors::{Factors, product_except, rank_of};
use crate::objective::Objective;
use crate::problem::Problem;
use crate::solver::gauss_newton::GaussNewton;

/// Conjugate gradients end once the preconditioned squared residual has fallen by this factor.
const RESIDUAL_REDUCTION: f64 = 1e-5;
const MAX_CG_ITERATIONS: usize = 200;
/// The solves of one step. Each fixes at zero the unknowns that the one before made negative.
const MAX_ACTIVE_SET_ROUNDS: usize = 3;

pub(super) struct ExactSystem<'a, W: Wide> {
    objective: Objective<'a, W>,
    factors: &'a [Mat<W>],
    /// The damped diagonal block of each row, one after the other and by columns.
    blocks: Vec<W>,
    coupling: Coupling<W>,
    damping: f64,
}

/// The blocks between different modes.
enum Coupling<W: Wide> {
    /// Those of a complete tensor are applied through the factors' Gram matrices.
    Implicit(GaussNewton<W>),
    /// Each block below the diagonal, after the offsets of its first row and column.
    Explicit(Vec<(usize, usize, Mat<W>)>),
}

impl<'a, W: Wide> ExactSystem<'a, W> {
    /// `grams` holds `Aᵀ conj(A)` for each factor.
    pub fn new(
        problem: &Problem<'a, W>,
        factors: &'a [Mat<W>],
        grams: &[Mat<W>],
        damping: f64,
    ) -> Result<Self, Error> {
        let objective = problem.objective;
        let complete = Complete { grams: grams.to_vec() };
        let observed =
            (objective.is_masked()).then(|| Observed::new(problem.data.tensor.mask(), factors));
        let information = observed.as_ref().map_or(&complete as &dyn Information<W>, |o| o);
        let list_penalties = |skipped: &[usize]| {
            let diagonal = product_except(grams, skipped);
            Vec::from_iter(
                diagonal
                    .diagonal()
                    .column_vector()
                    .iter()
                    .map(|x| x.times(objective.weight_penalty)),
            )
        };

        let (mut blocks, mut offsets, mut couplings) = (Vec::new(), Vec::new(), Vec::new());
        for (n, factor) in factors.iter().enumerate() {
            offsets.push(blocks.len() / factor.ncols());
            let penalties = list_penalties(&[n]);
            for row in 0..factor.nrows() {
                let mut block = information.row(n, row);
                for (r, &penalty) in penalties.iter().enumerate() {
                    block[(r, r)] += penalty + W::real(damping);
                    blocks.extend_from_slice(block.col_as_slice(r));
                }
            }
            for m in (0..n).filter(|_| observed.is_some()) {
                let block =
                    compute_coupling(factors, information, [n, m], &list_penalties(&[n, m]))?;
                couplings.push((offsets[n], offsets[m], block));
            }
        }
        let coupling = match observed {
            Some(_) => Coupling::Explicit(couplings),
            None => Coupling::Implicit(GaussNewton::unreduced(&objective, factors, grams)),
        };
        Ok(Self { objective, factors, blocks, coupling, damping })
    }

    /// The step for `descent`, half the negative gradient.
    pub fn solve(&self, descent: &[Mat<W>]) -> Result<Step<W>, Error> {
        let (point, descent) = (flatten(self.factors), flatten(descent));
        let modes = self.factors.iter().enumerate();
        let is_bounded: Vec<_> = modes
            .flat_map(|(n, f)| {
                std::iter::repeat_n(self.objective.is_nonnegative(n), f.nrows() * f.ncols())
            })
            .collect();
        let is_active =
            |k: usize| is_bounded[k] && point[(k, 0)].re() <= 0.0 && descent[(k, 0)].re() <= 0.0;
        let mut is_free: Vec<_> = (0..point.nrows()).map(|k| !is_active(k)).collect();
        let predict_decrease = |step: &Mat<W>| {
            2.0 * inner(step, &descent) - inner(step, &self.multiply(step))
                + self.damping * inner(step, step)
        };

        let (mut step, mut potential_decrease) = (Mat::zeros(point.nrows(), 1), None);
        for _ in 0..MAX_ACTIVE_SET_ROUNDS {
            self.minimize(&mut step, &descent, &is_free)?;
            potential_decrease.get_or_insert_with(|| predict_decrease(&step));
            let is_violated =
                |&k: &usize| is_bounded[k] && (point[(k, 0)] + step[(k, 0)]).re() < 0.0;
            let violated: Vec<_> = (0..point.nrows()).filter(is_violated).collect();
            if violated.is_empty() {
                break;
            }
            for k in violated {
                (step[(k, 0)], is_free[k]) = (-point[(k, 0)], false);
            }
        }
        let potential_decrease = potential_decrease.expect("one round or more");
        let predicted_decrease = Some(predict_decrease(&step)).filter(|&decrease| decrease > 0.0);
        Ok(Step {
            change: self.unflatten(&step),
            predicted_decrease: predicted_decrease.unwrap_or(potential_decrease),
            potential_decrease,
        })
    }

    /// Moves the free unknowns of `step` to the minimum of the damped model.
    fn minimize(&self, step: &mut Mat<W>, descent: &Mat<W>, is_free: &[bool]) -> Result<(), Error> {
        let rank = rank_of(self.factors);
        let mut inverses = Vec::with_capacity(self.blocks.len());
        for (block, is_free) in self.blocks.chunks(rank * rank).zip(is_free.chunks(rank)) {
            let entry = |r: usize, s: usize| match is_free[r] && is_free[s] {
                true => block[s * rank + r],
                false => W::real(f64::from(r == s)),
            };
            let mut inverse = invert_gram(&Mat::from_fn(rank, rank, entry))?;
            scale_columns(&mut inverse, |r| f64::from(is_free[r]));
            (0..rank).for_each(|r| inverses.extend_from_slice(inverse.col_as_slice(r)));
        }

        let mut residual = descent.clone();
        add_scaled(&mut residual, -1.0, &self.multiply(step));
        let mut direction = multiply_blocks(&inverses, &residual);
        let mut size = inner(&residual, &direction);
        let target_size = RESIDUAL_REDUCTION * size;
        for _ in 0..MAX_CG_ITERATIONS {
            let image = self.multiply(&direction);
            let length = size / inner(&direction, &image);
            if size <= target_size || !(length > 0.0 && length.is_finite()) {
                break;
            }
            add_scaled(step, length, &direction);
            add_scaled(&mut residual, -length, &image);
            let mut next = multiply_blocks(&inverses, &residual);
            let previous_size = std::mem::replace(&mut size, inner(&residual, &next));
            add_scaled(&mut next, size / previous_size, &direction);
            direction = next;
        }
        Ok(())
    }

    /// The product of the damped matrix with `vector`.
    fn multiply(&self, vector: &Mat<W>) -> Mat<W> {
        let mut image = multiply_blocks(&self.blocks, vector);
        match &self.coupling {
            Coupling::Implicit(system) => {
                let mut images = self.unflatten(&image);
                system.add_coupling(&mut images, &self.unflatten(vector));
                image = flatten(&images);
            }
            Coupling::Explicit(blocks) => {
                let mut add_at = |offset: usize, part: Mat<W>| {
                    let out = &mut image.col_as_slice_mut(0)[offset..];
                    W::kernels().add_scaled(out, W::one(), part.col_as_slice(0));
                };
                for (top, left, block) in blocks {
                    add_at(*top, product(block, vector.subrows(*left, block.ncols())));
                    add_at(*left, product(block.adjoint(), vector.subrows(*top, block.nrows())));
                }
            }
        }
        image
    }

    fn unflatten(&self, vector: &Mat<W>) -> Factors<W> {
        transpose_all(&unstacked(vector, &transpose_all(self.factors)))
    }
}

fn transpose_all<W: Wide>(matrices: &[Mat<W>]) -> Factors<W> {
    matrices.iter().map(|matrix| matrix.transpose().to_owned()).collect()
}

/// One column with the entries of all factors, in the order of the unknowns.
fn flatten<W: Wide>(factors: &[Mat<W>]) -> Mat<W> {
    stacked(&transpose_all(factors))
}

/// The product of a block-diagonal matrix with `vector`. A library call would cost more than a block.
fn multiply_blocks<W: Wide>(blocks: &[W], vector: &Mat<W>) -> Mat<W> {
    let (rank, mut image) = (blocks.len() / vector.nrows(), Mat::zeros(vector.nrows(), 1));
    let parts = image.col_as_slice_mut(0).chunks_mut(rank).zip(vector.col_as_slice(0).chunks(rank));
    for (block, (out, part)) in blocks.chunks(rank * rank).zip(parts) {
        for (column, &scale) in block.chunks(rank).zip(part) {
            out.iter_mut().zip(column).for_each(|(out, &entry)| *out += entry * scale);
        }
    }
    image
}

#[cfg(test)]
mod tests {
    use tensor_core::random::{gaussian, seeded};
    use tensor_core::{Kruskal, Layout, Tensor, c64};

    use super::*;
    use crate::model::factors::{grams, plus};
    use crate::validation::ValidatedTensor;

    /// Along `p`, the squared distance from the model itself grows as `pᴴ JᴴJ p`, and so does that
    /// of each component from itself, which the penalty's block stands for.
    #[test]
    fn the_matrix_matches_finite_differences() {
        const STEP: f64 = 1e-6;
        const PENALTY: f64 = 0.3;
        let rng = &mut seeded(0);
        let mut draw = || Vec::from([4, 5, 3, 2].map(|length| gaussian::<c64>(length, 2, rng)));
        let (factors, direction) = (draw(), draw());
        let moved = plus(&factors, STEP, &direction);
        let select =
            |factors: &[Mat<c64>], r| Kruskal::from_factors(factors.to_vec()).unwrap().select(&[r]);
        let component_distance = |r| {
            let component: Tensor<c64> = select(&factors, r).to_tensor(Layout::C).unwrap();
            component.dense().squared_distance(select(&moved, r).factors())
        };
        for stride in [3, usize::MAX] {
            let mut tensor: Tensor<c64> =
                Kruskal::from_factors(factors.clone()).unwrap().to_tensor(Layout::C).unwrap();
            tensor.data_mut().iter_mut().step_by(stride).skip(1).for_each(|x| x.re = f64::NAN);
            let validated = ValidatedTensor::new(tensor.dense()).unwrap();
            let objective =
                Objective::new(validated.missing_count(), &[]).with_weight_penalty(PENALTY);
            let problem = Problem { data: validated.to_fit_data(), objective };

            let system = ExactSystem::new(&problem, &factors, &grams(&factors), 0.0).unwrap();
            let actual = inner(&flatten(&direction), &system.multiply(&flatten(&direction)));
            let distance = tensor.dense().squared_distance(&moved);
            let expected =
                (distance + PENALTY * (0..2).map(component_distance).sum::<f64>()) / (STEP * STEP);
            assert!((actual / expected - 1.0).abs() < 1e-4, "{actual} but {expected}");
        }
    }
}
