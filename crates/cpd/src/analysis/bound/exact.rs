//! Spreads from the inverse of `JᴴJ`, whose unknowns are ordered by mode, row and component.
//!
//! The rows of one mode do not interact, so the longest mode is eliminated row by row, and only the
//! Schur complement of the others is factored.

use tensor_core::linalg::{add_product, gram, product};
use tensor_core::{Mat, MatRef, Wide};

use super::{Effort, Spreads, inverse_root};
use crate::analysis::checkpoint;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::rank_of;
use crate::solver::information::{Information, compute_coupling};

/// Whether [`spreads`] is within the limit of `effort`.
pub(super) fn is_affordable(shape: &[usize], rank: usize, effort: &Effort) -> bool {
    let unknowns = shape.iter().map(|length| (length * rank) as f64);
    let eliminated = unknowns.clone().fold(0.0, f64::max);
    let kept = unknowns.sum::<f64>() - eliminated;
    let multiply_adds = kept * kept * (kept / 3.0 + 2.0 * eliminated);
    multiply_adds <= effort.max_operations && kept * eliminated <= 8e6
}

pub(super) fn spreads<W: Wide>(
    factors: &[Mat<W>],
    information: &dyn Information<W>,
    driver: &Driver,
) -> Result<Spreads, Error> {
    let rank = rank_of(factors);
    let lead = (0..factors.len()).max_by_key(|&mode| factors[mode].nrows()).expect("a mode");
    let (mut kept, mut size) = (Vec::new(), 0);
    for mode in (0..factors.len()).filter(|&mode| mode != lead) {
        kept.push((mode, size));
        size += factors[mode].nrows() * rank;
    }
    let mut schur = Mat::zeros(size, size);
    let mut border = Mat::zeros(size, factors[lead].nrows() * rank);
    for (place, &(n, top)) in kept.iter().enumerate() {
        checkpoint(driver, place)?;
        let height = factors[n].nrows() * rank;
        border.subrows_mut(top, height).copy_from(compute_coupling(
            factors,
            information,
            [n, lead],
            &[],
        )?);
        schur.submatrix_mut(top, top, height, height).copy_from(own(factors, information, n));
        for &(m, left) in &kept[..place] {
            let block = compute_coupling(factors, information, [n, m], &[])?;
            schur.submatrix_mut(top, left, height, block.ncols()).copy_from(block);
        }
    }

    let mut spreads = vec![vec![0.0; rank]; factors.len()];
    let unbounded = vec![vec![f64::INFINITY; rank]; factors.len()];
    let mut solved = Mat::zeros(size, border.ncols());
    for i in 0..factors[lead].nrows() {
        let row = information.row(lead, i);
        if is_unobserved(&row) {
            continue;
        }
        let Some(root) = inverse_root(row) else { return Ok(unbounded) };
        let whitened = product(border.subcols(i * rank, rank), root.adjoint());
        solved.subcols_mut(i * rank, rank).copy_from(product(&whitened, &root));
        border.subcols_mut(i * rank, rank).copy_from(whitened);
        let inverse = gram(&root);
        for (r, spread) in spreads[lead].iter_mut().enumerate() {
            *spread += (1.0 - factors[lead][(i, r)].abs2()) * inverse[(r, r)].re();
        }
    }
    add_product(&mut schur, -&border, border.adjoint());
    drop(border);
    checkpoint(driver, kept.len())?;
    let Some(root) = inverse_root(schur) else { return Ok(unbounded) };

    add_spreads(&mut spreads[lead], product(&root, solved).as_ref(), &factors[lead]);
    for (mode, left) in kept {
        let columns = root.subcols(left, factors[mode].nrows() * rank);
        add_spreads(&mut spreads[mode], columns, &factors[mode]);
    }
    Ok(spreads)
}

pub(super) fn is_unobserved<W: Wide>(row: &Mat<W>) -> bool {
    (0..row.nrows()).all(|r| row[(r, r)] == W::zero())
}

/// The block of mode `n` with itself. A penalty on the length of each column leaves the scale of
/// its component to the eliminated mode, and a heavy one holds the rows that nothing observes.
fn own<W: Wide>(factors: &[Mat<W>], information: &dyn Information<W>, n: usize) -> Mat<W> {
    let (factor, (length, rank)) = (&factors[n], factors[n].shape());
    let mut block = Mat::zeros(length * rank, length * rank);
    for i in 0..length {
        let row = information.row(n, i);
        let held = if is_unobserved(&row) { 1e12 } else { 0.0 };
        block.submatrix_mut(i * rank, i * rank, rank, rank).copy_from(row);
        for r in 0..rank {
            block[(i * rank + r, i * rank + r)] += W::real(held);
            for j in 0..length {
                block[(j * rank + r, i * rank + r)] += factor[(j, r)] * factor[(i, r)].conj();
            }
        }
    }
    block
}

/// Adds the trace, across each column of `factor`, of that column's block of `rootᴴ root`.
fn add_spreads<W: Wide>(spreads: &mut [f64], root: MatRef<W>, factor: &Mat<W>) {
    let kernels = W::kernels();
    for (r, spread) in spreads.iter_mut().enumerate() {
        let mut along = vec![W::zero(); root.nrows()];
        for (i, &entry) in factor.col_as_slice(r).iter().enumerate() {
            let column = root.col(i * factor.ncols() + r);
            let column = column.try_as_col_major().expect("a column-major matrix").as_slice();
            *spread += kernels.squared_norm(column);
            kernels.add_scaled(&mut along, entry, column);
        }
        *spread -= kernels.squared_norm(&along);
    }
}
