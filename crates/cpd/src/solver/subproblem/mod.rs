//! The objective as a function of one factor, and its minimum over that factor's feasible set.
//!
//! As in [`rows`](super::rows), the unknowns are the conjugates of the factor's entries.

mod column;
mod descent;
mod orthogonal;
#[cfg(test)]
mod tests;

use tensor_core::linalg::{add_scaled, conjugate, product, scale_columns, side_by_side};
use tensor_core::{Mat, MatMut, MatRef, Wide};

use super::rows::{SharedGram, pairs, solve_observed_rows, with_pairs};
use crate::constraint::DisjointSupports;
use crate::error::Error;
use crate::model::factors::product_except;
use crate::objective::{FactorConstraints, FactorPenalty, FeasibleSet};
use crate::problem::Problem;

/// A ridge, over the largest curvature, that gives a row with no observed entry a minimum.
const MIN_CURVATURE: f64 = 1e-14;

/// `⟨A, H A⟩ − 2⟨rhs, A⟩ + Σᵣ l1_coefficients[r] · ‖aᵣ‖₁`, where `H` multiplies each row by its Gram
/// matrix, and adds `L A smoothingᵀ` for the mode's roughness penalty `L`.
#[derive(Clone)]
pub(crate) struct Subproblem<'a, W: Wide> {
    constraints: &'a FactorConstraints<W>,
    rhs: Mat<W>,
    /// One matrix for all rows, or with `is_masked` the lower half of each row's own, by [`pairs`].
    grams: Mat<W>,
    is_masked: bool,
    smoothing: Mat<W>,
    l1_coefficients: Vec<f64>,
}

impl<'a, W: Wide> Subproblem<'a, W> {
    /// `sums` holds the MTTKRP of `mode`, and then the rows' own Gram matrices if they have any.
    /// `grams` holds the Gram matrix of each of `duals`.
    pub fn new(
        problem: &Problem<'a, W>,
        mode: usize,
        (duals, grams): (&[Mat<W>], &[Mat<W>]),
        sums: &Mat<W>,
    ) -> Self {
        let FactorPenalty { mut gram, smoothing, l1_coefficients } =
            problem.get_penalties().restrict_to_mode(mode, duals, grams);
        let (mttkrp, own) = sums.as_ref().split_at_col(gram.ncols());
        let is_masked = own.ncols() > 0;
        let grams = if is_masked {
            let mut own = own.to_owned();
            for (index, (r, s)) in pairs(gram.ncols()).enumerate() {
                let ridge = if r == s { MIN_CURVATURE * own.col(index).norm_max() } else { 0.0 };
                own.col_as_slice_mut(index)
                    .iter_mut()
                    .for_each(|x| *x += gram[(r, s)] + W::real(ridge));
            }
            own
        } else {
            add_scaled(&mut gram, 1.0, &product_except(grams, &[mode]));
            gram
        };
        let (constraints, rhs) =
            (&problem.objective.get_constraints()[mode], mttkrp.conjugate().to_owned());
        Self { constraints, rhs, grams, is_masked, smoothing, l1_coefficients }
    }

    /// Moves the non-negative `rows` towards the minimum for one `gram`.
    pub fn descend_nonnegative(gram: &Mat<W>, mttkrp: MatRef<W>, mut rows: MatMut<W>) {
        let subproblem = Subproblem {
            constraints: &FactorConstraints::new(rows.nrows(), true),
            rhs: mttkrp.to_owned(),
            grams: gram.clone(),
            is_masked: false,
            smoothing: Mat::new(),
            l1_coefficients: vec![0.0; gram.ncols()],
        };
        let mut factor = rows.to_owned();
        subproblem.descend_columns(&mut factor);
        rows.copy_from(factor);
    }

    /// Lowers the value of the feasible `factor`; to the minimum, where that has a closed form.
    pub fn solve(&self, factor: &mut Mat<W>) -> Result<(), Error> {
        let (constraints, rank) = (self.constraints, factor.ncols());
        match constraints.set {
            _ if constraints.has_exact_rows() && self.is_masked => {
                let sums = side_by_side(conjugate(&self.rhs).as_ref(), self.grams.as_ref());
                let mut rows = with_pairs(factor);
                solve_observed_rows(
                    &vec![0.0; rank],
                    constraints.is_nonnegative,
                    sums.as_ref(),
                    rows.as_mut(),
                );
                factor.copy_from(rows.subcols(0, rank));
            }
            FeasibleSet::Unconstrained if constraints.has_exact_rows() => {
                let shared = SharedGram::new(&self.grams, factor.nrows(), false)?;
                shared.solve(conjugate(&self.rhs).as_ref(), factor.as_mut());
            }
            FeasibleSet::Orthogonal => self.solve_orthogonal(factor)?,
            FeasibleSet::DisjointSupports => {
                let get_weight = |i, r| self.get_gram_entry(i, r, r).re().max(f64::MIN_POSITIVE);
                let get_target = |i, r| self.rhs[(i, r)].times(get_weight(i, r).recip());
                let target = Mat::from_fn(factor.nrows(), rank, get_target);
                DisjointSupports::reassign_rows(factor, &target, get_weight);
            }
            _ => self.descend_columns(factor),
        }
        Ok(())
    }

    /// The same function of a factor whose columns have been multiplied by `signs`.
    pub fn flip_columns(&mut self, signs: &[f64]) {
        let flip_square = |matrix: &Mat<W>| {
            Mat::from_fn(signs.len(), signs.len(), |r, s| matrix[(r, s)].times(signs[r] * signs[s]))
        };
        scale_columns(&mut self.rhs, |r| signs[r]);
        self.smoothing = flip_square(&self.smoothing);
        if self.is_masked {
            let products: Vec<_> = pairs(signs.len()).map(|(r, s)| signs[r] * signs[s]).collect();
            scale_columns(&mut self.grams, |index| products[index]);
        } else {
            self.grams = flip_square(&self.grams);
        }
    }

    /// The sum with another function of the same factor.
    pub fn add(mut self, other: Self) -> Self {
        add_scaled(&mut self.rhs, 1.0, &other.rhs);
        add_scaled(&mut self.grams, 1.0, &other.grams);
        add_scaled(&mut self.smoothing, 1.0, &other.smoothing);
        self.l1_coefficients.iter_mut().zip(other.l1_coefficients).for_each(|(a, b)| *a += b);
        self
    }

    /// The function with the same gradient at `factor`, and `damping` times the curvature.
    pub fn with_damping(&self, damping: f64, factor: &Mat<W>) -> Self {
        let mut damped = self.clone();
        add_scaled(&mut damped.rhs, damping - 1.0, &self.multiply(factor));
        scale_columns(&mut damped.grams, |_| damping);
        scale_columns(&mut damped.smoothing, |_| damping);
        damped
    }

    /// Entry `(r, s)` of the Gram matrix of row `i`, for `s ≤ r`.
    fn get_gram_entry(&self, i: usize, r: usize, s: usize) -> W {
        self.grams[if self.is_masked { (i, r * (r + 1) / 2 + s) } else { (r, s) }]
    }

    /// `H · factor`.
    fn multiply(&self, factor: &Mat<W>) -> Mat<W> {
        if !self.is_masked && self.constraints.smoothness.is_none() {
            return product(factor, self.grams.transpose());
        }
        let mut image = Mat::zeros(factor.nrows(), factor.ncols());
        (0..factor.ncols())
            .for_each(|r| self.add_image(&mut image, 1.0, r, factor.col_as_slice(r)));
        image
    }

    /// Adds `scale · H · A`, for the factor `A` whose only nonzero column is `column`, at index `r`.
    fn add_image(&self, out: &mut Mat<W>, scale: f64, r: usize, column: &[W]) {
        let (kernels, rank) = (W::kernels(), out.ncols());
        for s in 0..rank {
            let out = out.col_as_slice_mut(s);
            if self.is_masked {
                let entries = self.grams.col_as_slice(r.max(s) * (r.max(s) + 1) / 2 + r.min(s));
                for ((out, &entry), &x) in out.iter_mut().zip(entries).zip(column) {
                    *out += (if s < r { entry.conj() } else { entry } * x).times(scale);
                }
            } else {
                kernels.add_scaled(out, self.grams[(s, r)].times(scale), column);
            }
        }
        if let Some(smoothness) = &self.constraints.smoothness {
            let image = smoothness.multiply(column);
            for s in 0..rank {
                kernels.add_scaled(
                    out.col_as_slice_mut(s),
                    self.smoothing[(s, r)].times(scale),
                    &image,
                );
            }
        }
    }
}
