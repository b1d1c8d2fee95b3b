//! Coordinate descent on whole columns (HALS; Cichocki, Zdunek and Amari 2007).

use tensor_core::linalg::add_scaled;
use tensor_core::{Mat, Wide};

use super::Subproblem;
use super::column::ColumnProblem;
use crate::constraint::Smoothness;
use crate::model::factors::component_pairs;

/// The limits on passes of coordinate descent between two passes over the tensor: where a column's
/// update is a clamp, and where it costs more.
const MAX_CHEAP_PASSES: usize = 20;
const MAX_COSTLY_PASSES: usize = 3;
/// A pass that gains less than this fraction of the first one is the last.
const MIN_GAIN_FRACTION: f64 = 1e-3;
/// The curvature below which a component has vanished in another mode.
const MIN_CURVATURE: f64 = 1e-200;

/// A factor during the descent.
pub(super) struct Descent<'a, W: Wide> {
    subproblem: &'a Subproblem<'a, W>,
    factor: &'a mut Mat<W>,
    /// `rhs − H · factor`.
    slack: Mat<W>,
    /// The curvature of each entry along the column being updated, without the smoothing.
    weights: Vec<f64>,
    /// The next value of that column.
    next: Vec<W>,
}

impl<W: Wide> Subproblem<'_, W> {
    pub(super) fn descend_columns(&self, factor: &mut Mat<W>) {
        let (constraints, rank) = (self.constraints, factor.ncols());
        let (mut descent, mut first_gain) = (Descent::new(self, factor), None);
        let max_passes =
            if constraints.has_exact_rows() { MAX_CHEAP_PASSES } else { MAX_COSTLY_PASSES };
        for _ in 0..max_passes {
            let gain: f64 = if constraints.is_simplex() {
                component_pairs(rank).map(|(r, s)| descent.exchange_mass(r, s)).sum()
            } else {
                let directions = &constraints.fixed;
                let update = |r| {
                    descent.update_column(
                        r,
                        (r < directions.ncols()).then(|| directions.col_as_slice(r)),
                    )
                };
                (0..rank).map(update).sum()
            };
            if gain <= MIN_GAIN_FRACTION * *first_gain.get_or_insert(gain) {
                break;
            }
        }
    }

    /// The roughness penalty, and its multiple along the combination of columns that `get_scale` sums.
    fn get_smoothing(&self, get_scale: impl Fn(&Mat<W>) -> W) -> Option<(&Smoothness, f64)> {
        let smoothness = self.constraints.smoothness.as_ref()?;
        Some((smoothness, get_scale(&self.smoothing).re().max(0.0)))
    }
}

impl<'a, W: Wide> Descent<'a, W> {
    pub fn new(subproblem: &'a Subproblem<'a, W>, factor: &'a mut Mat<W>) -> Self {
        let mut slack = subproblem.rhs.clone();
        add_scaled(&mut slack, -1.0, &subproblem.multiply(factor));
        let (weights, next) = (vec![0.0; factor.nrows()], vec![W::zero(); factor.nrows()]);
        Self { subproblem, factor, slack, weights, next }
    }

    /// Minimizes over column `r`, or over the multiples of the conjugate of `direction` if there is
    /// one. Returns a measure of the gain.
    pub fn update_column(&mut self, r: usize, direction: Option<&[W]>) -> f64 {
        let Subproblem { constraints, grams, is_masked, l1_coefficients, .. } = self.subproblem;
        if *is_masked {
            let weights = self.weights.iter_mut().enumerate();
            weights.for_each(|(i, weight)| *weight = self.subproblem.get_gram_entry(i, r, r).re());
        } else {
            self.weights.fill(grams[(r, r)].re());
        }
        if self.weights[0] < MIN_CURVATURE {
            return 0.0;
        }
        let problem = ColumnProblem {
            current: self.factor.col_as_slice(r),
            descent: self.slack.col_as_slice(r),
            weights: &self.weights,
            smoothing: self.subproblem.get_smoothing(|matrix| matrix[(r, r)]),
            l1_coefficient: l1_coefficients[r],
        };
        match direction {
            Some(direction) => {
                problem.minimize_along(direction, constraints.is_sign_free(), &mut self.next)
            }
            None => problem.minimize(
                &|column, weights| constraints.project_column(column, weights, l1_coefficients[r]),
                &mut self.next,
            ),
        }
        self.replace_column(r)
    }

    /// Minimizes over the columns `r < s` of a simplex factor, whose sum stays the same.
    fn exchange_mass(&mut self, r: usize, s: usize) -> f64 {
        for (i, weight) in self.weights.iter_mut().enumerate() {
            let get_entry = |r, s| self.subproblem.get_gram_entry(i, r, s).re();
            let diagonal = get_entry(r, r) + get_entry(s, s);
            *weight = (diagonal - 2.0 * get_entry(s, r)).max(1e-12 * diagonal);
        }
        if self.weights[0] < MIN_CURVATURE {
            return 0.0;
        }
        let combine = |matrix: &Mat<W>, sign: f64| {
            let entries = matrix.col_as_slice(r).iter().zip(matrix.col_as_slice(s));
            Vec::from_iter(entries.map(|(&a, b)| a + b.times(sign)))
        };
        let totals = combine(self.factor, 1.0);
        let problem = ColumnProblem {
            current: self.factor.col_as_slice(r),
            descent: &combine(&self.slack, -1.0),
            weights: &self.weights,
            smoothing: self
                .subproblem
                .get_smoothing(|m| m[(r, r)] + m[(s, s)] - m[(r, s)].times(2.0)),
            l1_coefficient: 0.0,
        };
        let clamp = |column: &mut [W], _: &[f64]| {
            column
                .iter_mut()
                .zip(&totals)
                .for_each(|(x, total)| *x = W::real(x.re().min(total.re()).max(0.0)));
        };
        problem.minimize(&clamp, &mut self.next);
        let gain = self.replace_column(r);
        let remainders = totals.iter().zip(self.factor.col_as_slice(r));
        self.next.iter_mut().zip(remainders).for_each(|(next, (&total, &x))| *next = total - x);
        gain + self.replace_column(s)
    }

    /// Sets column `r` to `next`. Returns the squared change, times the curvature of the first row.
    fn replace_column(&mut self, r: usize) -> f64 {
        for (x, next) in self.factor.col_as_slice_mut(r).iter_mut().zip(&mut self.next) {
            (*x, *next) = (*next, *next - *x);
        }
        self.subproblem.add_image(&mut self.slack, -1.0, r, &self.next);
        self.weights[0] * W::kernels().squared_norm(&self.next)
    }
}
