use tensor_core::linalg::{product, svd};
use tensor_core::{Mat, Wide};

use crate::error::Error;

/// The columns are mutually orthogonal. The orthonormal `Q` that maximizes `⟨Q, B⟩` is `U Vᴴ`, for
/// the singular value decomposition `B = U Σ Vᴴ` (Schönemann 1966).
pub(crate) struct Orthogonality;

impl Orthogonality {
    pub fn solve_procrustes<W: Wide>(target: &Mat<W>) -> Result<Mat<W>, Error> {
        let svd = svd(target.as_ref())?;
        Ok(product(&svd.u, svd.v.adjoint()))
    }
}

/// The columns are orthogonal and non-negative, so each row has at most one positive entry
/// (Pompili et al. 2014). The projection keeps the entry of each row that gains most.
pub(crate) struct DisjointSupports;

impl DisjointSupports {
    /// Replaces `factor` by the feasible `X` that minimizes `Σ get_weight(i, r) · (Xᵢᵣ − factorᵢᵣ)²`.
    fn project_rows<W: Wide>(factor: &mut Mat<W>, get_weight: impl Fn(usize, usize) -> f64) {
        for (i, row) in factor.row_iter_mut().enumerate() {
            let entries = row.as_ref().iter().map(|entry| entry.re().max(0.0)).enumerate();
            let gains = entries.map(|(r, entry)| (get_weight(i, r) * entry * entry, r, entry));
            let Some((_, best, entry)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) else { return };
            row.iter_mut()
                .enumerate()
                .for_each(|(r, x)| *x = W::real(f64::from(r == best) * entry));
        }
    }

    /// Replaces the feasible `factor` by the projection of `target`, except that a column which would
    /// lose all its rows keeps its largest. Rows are independent, so the distance does not rise.
    pub fn reassign_rows<W: Wide>(
        factor: &mut Mat<W>,
        target: &Mat<W>,
        get_weight: impl Fn(usize, usize) -> f64,
    ) {
        let (previous, mut kept) = (factor.clone(), Vec::new());
        loop {
            factor.copy_from(target);
            let is_allowed = |i, r| kept.iter().all(|&(row, column)| row != i || column == r);
            Self::project_rows(factor, |i, r| f64::from(is_allowed(i, r)) * get_weight(i, r));
            let emptied = (0..factor.ncols()).filter(|&r| factor.col(r).norm_max() == 0.0);
            let find_largest = |r| {
                (0..previous.nrows())
                    .map(|i| (i, r))
                    .max_by(|&a, &b| previous[a].re().total_cmp(&previous[b].re()))
            };
            let mut largest = emptied.filter_map(find_largest);
            match largest.find(|entry| previous[*entry].re() > 0.0 && !kept.contains(entry)) {
                Some(entry) => kept.push(entry),
                None => return,
            }
        }
    }

    /// Makes `factor` feasible, and leaves a row to each column that has a positive entry: one that
    /// loses all its rows takes the row where it came closest, unless that is another's last.
    pub fn assign_rows<W: Wide>(factor: &mut Mat<W>) {
        let given = factor.clone();
        Self::project_rows(factor, |_, _| 1.0);
        for r in 0..factor.ncols() {
            let count_rows = |s: usize| factor.col(s).iter().filter(|x| x.re() > 0.0).count();
            if count_rows(r) > 0 {
                continue;
            }
            let row_counts: Vec<_> = (0..factor.ncols()).map(count_rows).collect();
            let is_available = |&i: &usize| {
                given[(i, r)].re() > 0.0
                    && factor
                        .row(i)
                        .iter()
                        .zip(&row_counts)
                        .all(|(x, &count)| x.re() == 0.0 || count > 1)
            };
            let get_closeness = |&i: &usize| given[(i, r)].re() / factor.row(i).norm_max();
            let rows = (0..factor.nrows()).filter(is_available);
            if let Some(i) = rows.max_by(|i, j| get_closeness(i).total_cmp(&get_closeness(j))) {
                factor.row_mut(i).fill(W::zero());
                factor[(i, r)] = given[(i, r)];
            }
        }
    }
}
