//! The canonical form of a constrained model.

use tensor_core::linalg::normalize_columns;
use tensor_core::{Kruskal, Mat, Wide};

use super::projection::{get_phase, take_root};
use super::{FactorConstraints, FeasibleSet, Objective};
use crate::constraint::{Orthogonality, Simplex};
use crate::error::Error;
use crate::model::canonical::{canonical, find_largest_entry};
use crate::model::factors::{Factors, compute_overlap, rank_of};

impl<W: Wide> Objective<'_, W> {
    /// The [`canonical`] form of feasible `factors`, as far as the constraints allow it, and the
    /// index there of each component with a known column.
    ///
    /// A simplex factor keeps its row sums, and a known column its sign. The first other mode that is
    /// neither shared nor constrained in sign takes a component's sign; with none, its weight does.
    pub fn normalize(&self, mut factors: Factors<W>) -> Result<(Kruskal<W>, Vec<usize>), Error> {
        if !self.is_general() {
            let nonneg = self.list_nonnegative_modes();
            return Ok((canonical(Kruskal::from_factors(factors)?, &nonneg)?, Vec::new()));
        }
        if self.constraints.iter().any(|constraints| constraints.allows_reflection) {
            self.orient_columns(&mut factors);
        }
        let rank = rank_of(&factors);
        let mut weights = vec![1.0; rank];
        for (factor, constraints) in factors.iter_mut().zip(self.constraints) {
            if !constraints.is_simplex() {
                weights.iter_mut().zip(normalize_columns(factor)).for_each(|(w, norm)| *w *= norm);
            } else {
                let has_entries = |r: usize| f64::from(factor.col(r).norm_max() > 0.0);
                weights.iter_mut().enumerate().for_each(|(r, weight)| *weight *= has_entries(r));
            }
        }
        for (factor, constraints) in factors.iter_mut().zip(self.constraints) {
            fill_empty_columns(factor, constraints)?;
        }
        for (r, weight) in weights.iter_mut().enumerate() {
            let sign = self.normalize_phases(&mut factors, r);
            *weight = if *weight > 0.0 { sign * *weight } else { 0.0 };
        }
        if let [first, others @ ..] = &self.list_shared_modes()[..] {
            others.iter().for_each(|&mode| factors[mode] = factors[*first].clone());
        }
        let mut order: Vec<_> = (0..rank).collect();
        order.sort_by(|&r, &s| weights[s].abs().total_cmp(&weights[r].abs()));
        let find_index = |k| order.iter().position(|&r| r == k).expect("a permutation");
        let fixed_components = (0..self.count_fixed_components()).map(find_index).collect();
        Ok((Kruskal::new(weights, factors)?.select(&order), fixed_components))
    }

    /// Gives the columns of component `r` their stated phases. Returns the sign left for its weight.
    fn normalize_phases(&self, factors: &mut [Mat<W>], r: usize) -> f64 {
        let rotate = |factor: &mut Mat<W>, phase: W| {
            factor.col_as_slice_mut(r).iter_mut().for_each(|x| *x *= phase);
        };
        let (mut phase, shared) = (W::one(), self.list_shared_modes());
        for (mode, constraints) in self.constraints.iter().enumerate() {
            let column = factors[mode].col_as_slice(r);
            let reference = match shared.first() {
                _ if r < constraints.fixed.ncols() => Some(constraints.fixed.col_as_slice(r)),
                Some(&first) if constraints.is_shared && mode != first => {
                    Some(factors[first].col_as_slice(r))
                }
                _ => None,
            };
            let own_phase = get_phase(match reference {
                Some(reference) => compute_overlap(reference, column),
                None if constraints.is_sign_free() => column[find_largest_entry(column)],
                None => W::one(),
            });
            rotate(&mut factors[mode], own_phase.conj());
            phase *= own_phase;
        }
        let free_modes = self.list_modes(|c| c.is_sign_free() && r >= c.fixed.ncols());
        let carrier = free_modes.iter().find(|mode| !shared.contains(mode));
        // A real weight cannot take a complex phase, so then a known column does.
        let carriers = match carrier {
            Some(&mode) => vec![mode],
            None if W::COMPLEX => {
                if shared.is_empty() {
                    vec![0]
                } else {
                    shared
                }
            }
            None if free_modes.len() % 2 == 1 => shared,
            None => return phase.re(),
        };
        let root = if W::COMPLEX { take_root(phase, carriers.len()) } else { phase };
        carriers.into_iter().for_each(|mode| rotate(&mut factors[mode], root));
        1.0
    }
}

/// Gives a factor of unit or zero columns feasible unit columns in place of the zero ones, where
/// there are any.
fn fill_empty_columns<W: Wide>(
    factor: &mut Mat<W>,
    constraints: &FactorConstraints<W>,
) -> Result<(), Error> {
    let length = factor.nrows();
    for r in Vec::from_iter((0..factor.ncols()).filter(|&r| factor.col(r).norm_max() == 0.0)) {
        match constraints.set {
            FeasibleSet::Simplex if factor.norm_max() == 0.0 => Simplex::project_rows(factor),
            FeasibleSet::Simplex => {}
            FeasibleSet::Orthogonal => {
                return Orthogonality::solve_procrustes(factor).map(|q| *factor = q);
            }
            FeasibleSet::DisjointSupports => {
                if let Some(i) = (0..length).find(|&i| factor.row(i).norm_max() == 0.0) {
                    factor[(i, r)] = W::one();
                }
            }
            _ if r < constraints.fixed.ncols() => {
                factor.col_mut(r).copy_from(constraints.fixed.col(r))
            }
            _ => {
                let mut column = Mat::ones(length, 1);
                constraints.project_column(column.col_as_slice_mut(0), &vec![1.0; length], 0.0);
                normalize_columns(&mut column);
                factor.col_mut(r).copy_from(column.col(0));
            }
        }
    }
    Ok(())
}
