//! The least-squares problem of each row of a factor: `Gram · d = conj(m)`, where `d` is the row's
//! conjugate and `m` its row of the MTTKRP.

use tensor_core::linalg::{Cholesky, invert_gram, product};
use tensor_core::{Mat, MatMut, MatRef, Wide};

use super::subproblem::Subproblem;
use crate::error::Error;

/// Below this rank, a product with the inverse is faster than two triangular solves.
const MIN_FACTORED_RANK: usize = 48;

/// The problem of a complete tensor, in which all rows have the same Gram matrix.
pub(super) enum SharedGram<'a, W: Wide> {
    Free { inverse: Mat<W> },
    Factored(Cholesky<W>),
    NonNegative { gram: &'a Mat<W> },
}

impl<'a, W: Wide> SharedGram<'a, W> {
    pub fn new(gram: &'a Mat<W>, row_count: usize, is_nonnegative: bool) -> Result<Self, Error> {
        Ok(match is_nonnegative {
            true => Self::NonNegative { gram },
            false => {
                // The inverse costs as much as solving for several times `rank` rows.
                let has_few_rows =
                    gram.nrows() >= MIN_FACTORED_RANK && row_count <= 2 * gram.nrows();
                match has_few_rows.then(|| Cholesky::new(gram.clone())).flatten() {
                    Some(cholesky) => Self::Factored(cholesky),
                    None => Self::Free { inverse: invert_gram(gram)? },
                }
            }
        })
    }

    pub fn solve(&self, mttkrp: MatRef<W>, mut rows: MatMut<W>) {
        match self {
            Self::Free { inverse } => {
                rows.copy_from(product(mttkrp.conjugate(), inverse.conjugate()))
            }
            Self::Factored(cholesky) => {
                let mut solution = mttkrp.adjoint().to_owned();
                cholesky.solve(&mut solution);
                rows.copy_from(solution.transpose());
            }
            Self::NonNegative { gram } => Subproblem::descend_nonnegative(gram, mttkrp, rows),
        }
    }
}

/// Replaces `factor` by the least-squares solution for `gram` and `mttkrp`, or with `is_nonnegative`
/// moves it towards the non-negative one.
pub fn update_factor(
    gram: &Mat<f64>,
    mttkrp: &Mat<f64>,
    is_nonnegative: bool,
    factor: &mut Mat<f64>,
) -> Result<(), Error> {
    SharedGram::new(gram, factor.nrows(), is_nonnegative)?.solve(mttkrp.as_ref(), factor.as_mut());
    Ok(())
}

/// Each `(r, s)` with `s ≤ r`, in the order of the pair columns.
pub(super) fn pairs(rank: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rank).flat_map(|r| (0..=r).map(move |s| (r, s)))
}

/// The columns `d`, then `conj(d_r)·d_s` for each pair.
pub(crate) fn with_pairs<W: Wide>(dual: &Mat<W>) -> Mat<W> {
    let rank = dual.ncols();
    let mut extended = Mat::zeros(dual.nrows(), rank + pairs(rank).count());
    extended.subcols_mut(0, rank).copy_from(dual);
    for (column, (r, s)) in (rank..).zip(pairs(rank)) {
        let factors = dual.col_as_slice(r).iter().zip(dual.col_as_slice(s));
        extended
            .col_as_slice_mut(column)
            .iter_mut()
            .zip(factors)
            .for_each(|(out, (&a, &b))| *out = a.conj() * b);
    }
    extended
}

/// Solves rows that each have their own Gram matrix. `sums` holds the MTTKRP and then the lower
/// halves of those; `rows` is laid out as by [`with_pairs`]. `ridge` is added to the
/// diagonal of each. Returns `‖Y‖²` less the objective.
pub(crate) fn solve_observed_rows<W: Wide>(
    ridge: &[f64],
    nonneg: bool,
    sums: MatRef<W>,
    mut rows: MatMut<W>,
) -> f64 {
    let rank = ridge.len();
    let mut row = Row::new(rank);
    let mut explained = 0.0;
    for i in 0..sums.nrows() {
        let mut entries = sums.row(i).iter();
        row.rhs.iter_mut().zip(&mut entries).for_each(|(rhs, m)| *rhs = m.conj());
        for ((r, s), &entry) in pairs(rank).zip(entries) {
            (row.gram[s * rank + r], row.gram[r * rank + s]) = (entry.conj(), entry);
        }
        (0..rank).for_each(|r| row.gram[r * rank + r] += W::real(ridge[r]));
        row.solution.iter_mut().zip(rows.as_ref().row(i).iter()).for_each(|(x, &old)| *x = old);
        if nonneg {
            row.solve_nonnegative()
        } else {
            row.solve_free()
        }

        let d = &row.solution;
        explained +=
            (0..rank).map(|r| (d[r].conj() * (row.rhs[r] + row.slack(r))).re()).sum::<f64>();
        let values = d.iter().copied().chain(pairs(rank).map(|(r, s)| d[r].conj() * d[s]));
        rows.as_mut().row_mut(i).iter_mut().zip(values).for_each(|(out, value)| *out = value);
    }
    explained
}

fn clamp_negative<W: Wide>(entry: W) -> W {
    W::real(entry.re().max(0.0))
}

/// One row's system, in buffers that are reused: a library call would cost more than the solve.
struct Row<W> {
    gram: Vec<W>,
    rhs: Vec<W>,
    solution: Vec<W>,
    /// The unknowns that are not held at zero.
    free: Vec<usize>,
    /// The unconstrained solution over those.
    trial: Vec<W>,
    lower: Vec<W>,
}

impl<W: Wide> Row<W> {
    fn new(rank: usize) -> Self {
        let (vector, matrix) = (vec![W::zero(); rank], vec![W::zero(); rank * rank]);
        let (rhs, solution) = (vector.clone(), vector.clone());
        Self {
            gram: matrix.clone(),
            rhs,
            solution,
            free: (0..rank).collect(),
            trial: vector,
            lower: matrix,
        }
    }

    /// Entry `r` of `rhs − Gram · solution`.
    fn slack(&self, r: usize) -> W {
        let row = &self.gram[r * self.rhs.len()..];
        self.rhs[r] - row.iter().zip(&self.solution).map(|(&g, &x)| g * x).sum::<W>()
    }

    fn solve_free(&mut self) {
        self.solve_trial();
        self.solution.copy_from_slice(&self.trial);
    }

    /// Cholesky on the free unknowns. One that the others determine is left at zero.
    fn solve_trial(&mut self) {
        let (rank, count) = (self.rhs.len(), self.free.len());
        let dot = |a: &[W], b: &[W]| a.iter().zip(b).map(|(&a, &b)| a * b.conj()).sum::<W>();
        for (i, &r) in self.free.iter().enumerate() {
            let (done, row) = self.lower.split_at_mut(i * rank);
            for (j, &s) in self.free[..i].iter().enumerate() {
                let earlier = &done[j * rank..=j * rank + j];
                row[j] = (self.gram[r * rank + s] - dot(&row[..j], earlier)) * earlier[j];
            }
            let diagonal = self.gram[r * rank + r].re();
            let pivot = diagonal - dot(&row[..i], row).re();
            // The diagonal holds reciprocals.
            row[i] =
                W::real(if pivot > 1e-12 * diagonal + 1e-280 { pivot.sqrt().recip() } else { 0.0 });
            let known = row[..i].iter().zip(&self.trial).map(|(&l, &y)| l * y).sum::<W>();
            self.trial[i] = (self.rhs[r] - known) * row[i];
        }
        for i in (0..count).rev() {
            let value = self.trial[i] * self.lower[i * rank + i];
            self.trial[i] = value;
            let row = &self.lower[i * rank..i * rank + i];
            self.trial.iter_mut().zip(row).for_each(|(y, &l)| *y -= l.conj() * value);
        }
    }

    /// Lawson and Hanson's active-set method, from the solution as it is.
    fn solve_nonnegative(&mut self) {
        let rank = self.rhs.len();
        self.solution.iter_mut().for_each(|x| *x = clamp_negative(*x));
        self.free.clear();
        self.free.extend((0..rank).filter(|&r| self.solution[r].re() > 0.0));
        for _ in 0..3 * rank + 3 {
            self.solve_trial();
            let unknowns = || self.free.iter().zip(&self.trial);
            let reach = |(&r, trial): (&usize, &W)| {
                let now = self.solution[r].re();
                (now / (now - trial.re()).max(f64::MIN_POSITIVE), r)
            };
            let blocked = unknowns()
                .filter(|(_, trial)| trial.re() <= 0.0)
                .map(reach)
                .min_by(|a, b| a.0.total_cmp(&b.0));
            let length = blocked.map_or(1.0, |(length, _)| length);
            for (&r, &trial) in self.free.iter().zip(&self.trial) {
                self.solution[r] =
                    clamp_negative(self.solution[r].times(1.0 - length) + trial.times(length));
            }
            if let Some((_, r)) = blocked {
                self.solution[r] = W::zero();
                self.free.retain(|&other| other != r);
                continue;
            }
            let held = (0..rank).filter(|&r| self.solution[r] == W::zero());
            let pull = |r: usize| (self.slack(r).re() - 1e-12 * self.rhs[r].re().abs(), r);
            match held.map(pull).max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((pull, r)) if pull > 0.0 && !self.free.contains(&r) => self.free.push(r),
                _ => return,
            }
        }
    }
}
