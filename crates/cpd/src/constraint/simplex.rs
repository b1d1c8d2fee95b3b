use tensor_core::{Mat, Wide};

/// Each row is non-negative and sums to 1. Its projection is `max(xᵣ − θ, 0)`, with the threshold
/// `θ` from the sorted row (Held, Wolfe and Crowder 1974).
pub(crate) struct Simplex;

impl Simplex {
    pub fn project_rows<W: Wide>(factor: &mut Mat<W>) {
        let mut sorted = Vec::new();
        for row in factor.row_iter_mut() {
            sorted.clear();
            sorted.extend(row.as_ref().iter().map(|entry| entry.re()));
            sorted.sort_unstable_by(|a, b| b.total_cmp(a));
            // Relative to the largest entry, the sum is exact for entries of any size.
            let (largest, mut sum, mut threshold) = (sorted[0], 0.0, f64::NEG_INFINITY);
            for (count, entry) in (1..).zip(&sorted) {
                sum += entry - largest;
                threshold = threshold.max((sum - 1.0) / f64::from(count));
            }
            row.iter_mut().for_each(|x| *x = W::real((x.re() - largest - threshold).max(0.0)));
        }
    }
}
