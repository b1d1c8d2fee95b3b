//! Making any model feasible, with as little change as is cheap to find.

use tensor_core::linalg::{
    column_norms, gram, invert_gram, normalize_columns, product, scale_columns, select_columns,
};
use tensor_core::{Mat, Wide, c64};

use super::{FactorConstraints, FeasibleSet, Objective};
use crate::constraint::{DisjointSupports, Orthogonality, Simplex};
use crate::error::Error;
use crate::model::factors::{balance, compute_overlap, pad_with_zeros, rank_of, unit};

/// The least norm of a column that enters a simplex, over the largest.
const MIN_SIMPLEX_SHARE: f64 = 0.05;
/// How well a component of no weight matches a known column: worse only than a true match.
const EMPTY_MATCH: f64 = 0.99;

impl<W: Wide> Objective<'_, W> {
    /// Makes `factors` feasible. The components with known columns come first, and are added if the
    /// rank is too low for them. Feasible factors keep their model and their order.
    pub fn project(&self, factors: &mut [Mat<W>]) -> Result<(), Error> {
        if !self.is_general() {
            self.project_columns(factors);
            return Ok(());
        }
        self.match_fixed_columns(factors)?;
        self.rescale_simplices(factors)?;
        self.symmetrize(factors);
        for (factor, constraints) in factors.iter_mut().zip(self.constraints) {
            constraints.project_factor(factor)?;
        }
        Ok(())
    }

    /// Applies the constraints that each column has by itself.
    pub fn project_columns(&self, factors: &mut [Mat<W>]) {
        for (factor, constraints) in factors.iter_mut().zip(self.constraints) {
            project_columns(factor, constraints, 0);
        }
    }

    /// Flips each column whose negative lies nearer to its feasible set. A mode whose sign is free,
    /// if there is one, takes the signs.
    pub fn orient_columns(&self, factors: &mut [Mat<W>]) {
        let carrier = self.constraints.iter().position(FactorConstraints::can_carry_signs);
        for mode in self.list_modes(|constraints| !constraints.is_sign_free()) {
            let find_sign =
                |r| self.constraints[mode].find_orientation(factors[mode].col_as_slice(r));
            let signs: Vec<_> = (0..rank_of(factors)).map(find_sign).collect();
            for mode in [mode].into_iter().chain(carrier) {
                scale_columns(&mut factors[mode], |r| signs[r]);
            }
        }
    }

    /// Gives each component the same norm in every mode whose scale is free.
    pub fn balance(&self, factors: &mut [Mat<W>]) {
        if !self.constraints.iter().any(FactorConstraints::is_simplex) {
            return balance(factors);
        }
        let modes = self.list_modes(|constraints| !constraints.is_simplex());
        let mut scalable: Vec<_> = modes.iter().map(|&mode| factors[mode].clone()).collect();
        balance(&mut scalable);
        modes.into_iter().zip(scalable).for_each(|(mode, factor)| factors[mode] = factor);
    }

    /// Moves to the front the components that are most like the known ones.
    fn match_fixed_columns(&self, factors: &mut [Mat<W>]) -> Result<(), Error> {
        let count = self.count_fixed_components();
        if count == 0 {
            return Ok(());
        }
        let rank = rank_of(factors).max(count);
        let mut scores = vec![1.0; count * rank];
        let padded = pad_with_zeros(factors, rank);
        for (factor, constraints) in padded.iter().zip(self.constraints) {
            let (cosines, norms) =
                (product(constraints.fixed.adjoint(), unit(factor)), column_norms(factor));
            for (k, r) in (0..cosines.nrows()).flat_map(|k| (0..rank).map(move |r| (k, r))) {
                scores[k * rank + r] *=
                    if norms[r] > 0.0 { cosines[(k, r)].abs2() } else { EMPTY_MATCH };
            }
        }
        // Ties keep the order.
        (0..count).for_each(|k| scores[k * rank + k] += 1e-9);
        let (_, mut order) = lsap::solve(count, rank, &scores, true)
            .map_err(|_| tensor_core::Error::Decomposition("matching of the known columns"))?;
        order.extend(Vec::from_iter((0..rank).filter(|r| !order.contains(r))));
        factors
            .iter_mut()
            .zip(&padded)
            .for_each(|(out, factor)| *out = select_columns(factor, &order));
        Ok(())
    }

    /// Scales the columns of each simplex factor so that its rows sum to about 1. Another mode takes
    /// the inverse scales.
    fn rescale_simplices(&self, factors: &mut [Mat<W>]) -> Result<(), Error> {
        let carrier = self.list_modes(|constraints| !constraints.is_simplex())[0];
        for mode in self.list_modes(FactorConstraints::is_simplex) {
            let factor = &mut factors[mode];
            if factor.row_iter().all(|row| (row.sum().re() - 1.0).abs() < 1e-9) {
                continue;
            }
            project_columns(factor, &self.constraints[mode], 0);
            let norms = normalize_columns(factor);
            let sums = product(factor.transpose(), Mat::<W>::ones(factor.nrows(), 1));
            let solution = product(invert_gram(&gram(factor))?, sums);
            let least = MIN_SIMPLEX_SHARE * solution.norm_max().max(1.0);
            let get_scale = |r: usize| solution[(r, 0)].re().max(least);
            scale_columns(factor, get_scale);
            scale_columns(&mut factors[carrier], |r| norms[r] / get_scale(r));
        }
        Ok(())
    }

    /// Replaces the shared modes' columns by their mean direction. The first of these modes keeps
    /// the sign of a real component, which an even power cannot absorb.
    fn symmetrize(&self, factors: &mut [Mat<W>]) {
        let modes = self.list_shared_modes();
        let Some(&first) = modes.first() else { return };
        for r in 0..rank_of(factors) {
            let reference = factors[first].col_as_slice(r).to_vec();
            let (mut mean, mut scale) = (vec![W::zero(); reference.len()], W::one());
            for &mode in &modes {
                let column = factors[mode].col_as_slice(r);
                let overlap = compute_overlap(&reference, column);
                let (phase, norm) = (get_phase(overlap), W::kernels().squared_norm(column).sqrt());
                W::kernels().add_scaled(
                    &mut mean,
                    phase.conj().times(norm.max(1e-150).recip()),
                    column,
                );
                scale *= phase.times(norm);
            }
            let root = match W::COMPLEX {
                true => take_root(scale, modes.len()),
                false => W::real(scale.re().abs().powf((modes.len() as f64).recip())),
            };
            let root = root.times(W::kernels().squared_norm(&mean).sqrt().max(1e-150).recip());
            let keeps_sign =
                !W::COMPLEX && scale.re() < 0.0 && self.constraints[first].is_sign_free();
            for &mode in &modes {
                let root = if mode == first && keeps_sign { -root } else { root };
                factors[mode]
                    .col_as_slice_mut(r)
                    .iter_mut()
                    .zip(&mean)
                    .for_each(|(x, &m)| *x = m * root);
            }
        }
    }
}

/// `value / |value|`, or 1 for zero.
pub(super) fn get_phase<W: Wide>(value: W) -> W {
    let magnitude = value.re().hypot(value.im());
    if magnitude > 0.0 {
        W::from_parts(value.re() / magnitude, value.im() / magnitude)
    } else {
        W::one()
    }
}

/// The principal root of a complex `value`.
pub(super) fn take_root<W: Wide>(value: W, degree: usize) -> W {
    let root = c64::new(value.re(), value.im()).powf((degree as f64).recip());
    W::from_parts(root.re, root.im)
}

/// Projects the columns from `first` on, each by itself.
fn project_columns<W: Wide>(factor: &mut Mat<W>, constraints: &FactorConstraints<W>, first: usize) {
    if !constraints.is_sign_free() {
        let weights = vec![1.0; factor.nrows()];
        for r in first..factor.ncols() {
            constraints.project_column(factor.col_as_slice_mut(r), &weights, 0.0);
        }
    }
}

impl<W: Wide> FactorConstraints<W> {
    /// Makes one factor feasible by itself. Its known columns come first.
    pub fn project_factor(&self, factor: &mut Mat<W>) -> Result<(), Error> {
        let directions = match self.set {
            FeasibleSet::Simplex => {
                Simplex::project_rows(factor);
                return Ok(());
            }
            FeasibleSet::DisjointSupports => {
                DisjointSupports::assign_rows(factor);
                return Ok(());
            }
            FeasibleSet::Orthogonal => &Orthogonality::solve_procrustes(factor)?,
            _ => &self.fixed,
        };
        for r in 0..directions.ncols() {
            let (direction, column) = (directions.col_as_slice(r), factor.col_as_slice_mut(r));
            let overlap = compute_overlap(direction, column);
            let scale = if self.is_sign_free() { overlap } else { W::real(overlap.re().abs()) };
            column.iter_mut().zip(direction).for_each(|(x, &d)| *x = d * scale);
        }
        project_columns(factor, self, directions.ncols());
        Ok(())
    }
}
