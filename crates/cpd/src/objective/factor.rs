//! All that the objective asks of one factor.

use std::sync::Arc;

use tensor_core::{Mat, Wide};

use crate::constraint::{Constraint, NonNegativity, Smoothness, Sparsity};

/// The intersection of the constraints on a factor.
#[derive(Debug, Clone)]
pub(crate) enum FeasibleSet {
    Unconstrained,
    /// Non-negativity alone. Its entries are independent, so rows can be solved exactly.
    Orthant,
    /// Any other set for each column.
    Cone(Arc<dyn Constraint>),
    Simplex,
    Orthogonal,
    DisjointSupports,
}

/// The constraints and penalties on one factor, checked against each other and against its length.
#[derive(Debug, Clone)]
pub(crate) struct FactorConstraints<W> {
    pub set: FeasibleSet,
    /// Whether `set` has no negative entry.
    pub is_nonnegative: bool,
    pub smoothness: Option<Smoothness>,
    pub sparsity: Option<Sparsity>,
    /// Unit columns, of which the first components' columns are multiples.
    pub fixed: Mat<W>,
    /// Whether this is one of the modes that share a factor.
    pub is_shared: bool,
    /// Whether solvers may also use the negative of a feasible column, whose sign another mode then
    /// takes. Otherwise a column that starts with the wrong sign is trapped.
    pub allows_reflection: bool,
}

impl<W: Wide> FactorConstraints<W> {
    /// Non-negativity alone, or nothing, on a factor of `length` rows.
    pub fn new(length: usize, is_nonnegative: bool) -> Self {
        Self {
            set: if is_nonnegative { FeasibleSet::Orthant } else { FeasibleSet::Unconstrained },
            is_nonnegative,
            smoothness: None,
            sparsity: None,
            fixed: Mat::zeros(length, 0),
            is_shared: false,
            allows_reflection: false,
        }
    }

    pub fn is_constrained(&self) -> bool {
        self.is_nonnegative || self.is_general()
    }

    /// Whether there is anything but non-negativity.
    pub fn is_general(&self) -> bool {
        self.is_shared || !self.has_exact_rows()
    }

    /// Whether each row is a least-squares problem of its own, with or without bounds.
    pub fn has_exact_rows(&self) -> bool {
        matches!(self.set, FeasibleSet::Unconstrained | FeasibleSet::Orthant)
            && self.smoothness.is_none()
            && self.sparsity.is_none()
            && self.fixed.ncols() == 0
    }

    /// Whether a column stays feasible under a change of sign or phase.
    pub fn is_sign_free(&self) -> bool {
        matches!(self.set, FeasibleSet::Unconstrained | FeasibleSet::Orthogonal)
    }

    /// Whether this mode can take the sign of any component by itself.
    pub fn can_carry_signs(&self) -> bool {
        self.is_sign_free() && !self.is_shared
    }

    pub fn is_simplex(&self) -> bool {
        matches!(self.set, FeasibleSet::Simplex)
    }

    /// The proximal map of what `set` asks of each column by itself, plus `l1_coefficient · ‖x‖₁`.
    pub fn project_column(&self, column: &mut [W], weights: &[f64], l1_coefficient: f64) {
        if l1_coefficient > 0.0 {
            for (x, &weight) in column.iter_mut().zip(weights) {
                // On non-negative entries the penalty is linear.
                *x = match self.is_nonnegative {
                    true => *x - W::real(0.5 * l1_coefficient / weight),
                    false => Sparsity::shrink_entry(*x, weight, l1_coefficient),
                };
            }
        }
        if !self.allows_reflection {
            return self.project_signed_column(column, weights, 1.0);
        }
        let (target, mut reflected) = (column.to_vec(), column.to_vec());
        self.project_signed_column(column, weights, 1.0);
        self.project_signed_column(&mut reflected, weights, -1.0);
        if compute_distance(&reflected, &target, weights)
            < compute_distance(column, &target, weights)
        {
            column.copy_from_slice(&reflected);
        }
    }

    /// -1 if the negative of `column` lies nearer to the feasible set than `column`, and otherwise 1.
    pub fn find_orientation(&self, column: &[W]) -> f64 {
        let weights = vec![1.0; column.len()];
        let [kept, flipped] = [1.0, -1.0].map(|sign| {
            let mut projected = column.to_vec();
            self.project_signed_column(&mut projected, &weights, sign);
            compute_distance(&projected, column, &weights)
        });
        if flipped < kept { -1.0 } else { 1.0 }
    }

    /// Projects `column` on `sign` times the feasible set.
    fn project_signed_column(&self, column: &mut [W], weights: &[f64], sign: f64) {
        let flip = |column: &mut [W]| {
            if sign < 0.0 {
                column.iter_mut().for_each(|x| *x = -*x);
            }
        };
        flip(column);
        match &self.set {
            FeasibleSet::Unconstrained | FeasibleSet::Orthogonal => {}
            FeasibleSet::Cone(cone) => {
                let column: &mut [f64] = bytemuck::cast_slice_mut(column);
                cone.project_column(column, weights);
                // A caller's own constraint must not spread NaN. Zero lies in every cone.
                if !column.iter().all(|x| x.is_finite()) {
                    column.fill(0.0);
                }
            }
            _ => NonNegativity.project_column(bytemuck::cast_slice_mut(column), weights),
        }
        flip(column);
    }
}

fn compute_distance<W: Wide>(a: &[W], b: &[W], weights: &[f64]) -> f64 {
    a.iter().zip(b).zip(weights).map(|((&a, &b), weight)| weight * (a - b).abs2()).sum()
}
