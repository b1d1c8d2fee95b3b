use tensor_core::linalg::normalize_columns;
use tensor_core::{Kruskal, Wide};

use crate::error::Error;

/// The same model in its one stated form.
///
/// Columns have unit norm, and weights are not negative and fall. The entry of largest magnitude
/// in each column is real and positive, except in the first mode that is not listed in `nonneg`,
/// which carries the sign or phase. A component of no weight has the columns `(1, 0, …)`.
pub fn canonical<W: Wide>(model: Kruskal<W>, nonneg: &[usize]) -> Result<Kruskal<W>, Error> {
    let (mut weights, mut factors) = model.into_parts();
    let carrier = (0..factors.len()).find(|mode| !nonneg.contains(mode)).unwrap_or(0);
    let mut phases: Vec<_> = weights.iter().map(|weight| W::real(weight.signum())).collect();
    for (mode, factor) in factors.iter_mut().enumerate() {
        for (r, norm) in normalize_columns(factor).into_iter().enumerate() {
            weights[r] = weights[r].abs() * norm;
            let column = factor.col_as_slice_mut(r);
            let largest = find_largest_entry(column);
            if mode != carrier && column.get(largest).is_some_and(|&x| x != W::zero()) {
                let size = column[largest].abs2().sqrt();
                let phase = W::from_parts(column[largest].re() / size, column[largest].im() / size);
                column.iter_mut().for_each(|x| *x *= phase.conj());
                column[largest] = W::real(size);
                phases[r] *= phase;
            }
        }
    }
    for (r, phase) in phases.into_iter().enumerate() {
        factors[carrier].col_as_slice_mut(r).iter_mut().for_each(|x| *x *= phase);
        for factor in factors.iter_mut().filter(|_| weights[r] == 0.0) {
            let entries = factor.col_as_slice_mut(r).iter_mut().enumerate();
            entries.for_each(|(i, x)| *x = W::real(f64::from(i == 0)));
        }
    }
    let mut order: Vec<_> = (0..weights.len()).collect();
    order.sort_by(|&r, &s| weights[s].total_cmp(&weights[r]));
    Ok(Kruskal::new(weights, factors)?.select(&order))
}

/// The index of the entry of largest magnitude.
pub(crate) fn find_largest_entry<W: Wide>(column: &[W]) -> usize {
    (0..column.len()).max_by(|&i, &j| column[i].abs2().total_cmp(&column[j].abs2())).unwrap_or(0)
}
