//! The blocks of `JᴴJ`, where `J` is the Jacobian of the observed entries. Unknowns are ordered by
//! mode, row and component.

use tensor_core::{Layout, Mat, Scalar, Tensor, TensorRef, Wide};

use crate::error::Error;
use crate::model::factors::{Factors, product_except, rank_of};
use crate::solver::rows::with_pairs;

/// The sums over observed entries from which `JᴴJ` is made.
pub(crate) trait Information<W> {
    /// The block of one row with itself.
    fn row(&self, mode: usize, index: usize) -> Mat<W>;

    /// Entry `((i, r), (j, s))` sums `conj(cᵣ) cₛ`, multiplied over the modes other than `n` and `m`,
    /// where these have indices `i` and `j`. `lengths` are theirs.
    fn overlaps(&self, n: usize, m: usize, lengths: [usize; 2]) -> Result<Mat<W>, Error>;
}

/// The block of mode `n` with mode `m`. `penalties`, if not empty, is added to the overlap of each
/// component with itself.
pub(crate) fn compute_coupling<W: Wide>(
    factors: &[Mat<W>],
    information: &dyn Information<W>,
    [n, m]: [usize; 2],
    penalties: &[W],
) -> Result<Mat<W>, Error> {
    let (a, b, rank) = (&factors[n], &factors[m], rank_of(factors));
    let mut block = information.overlaps(n, m, [a.nrows(), b.nrows()])?;
    for column in 0..block.ncols() {
        let (j, s) = (column / rank, column % rank);
        for (i, entries) in block.col_as_slice_mut(column).chunks_mut(rank).enumerate() {
            entries[s] += penalties.get(s).copied().unwrap_or(W::zero());
            entries.iter_mut().enumerate().for_each(|(r, x)| *x *= a[(i, s)] * b[(j, r)].conj());
        }
    }
    Ok(block)
}

/// The information in a complete tensor; `grams` holds `Aᵀ conj(A)` for each factor.
pub(crate) struct Complete<W> {
    pub grams: Vec<Mat<W>>,
}

impl<W: Wide> Information<W> for Complete<W> {
    fn row(&self, mode: usize, _: usize) -> Mat<W> {
        product_except(&self.grams, &[mode]).transpose().to_owned()
    }

    fn overlaps(&self, n: usize, m: usize, lengths: [usize; 2]) -> Result<Mat<W>, Error> {
        let (shared, rank) = (product_except(&self.grams, &[n, m]), self.grams[0].nrows());
        let [rows, columns] = lengths.map(|length| length * rank);
        Ok(Mat::from_fn(rows, columns, |a, b| shared[(b % rank, a % rank)]))
    }
}

/// The information in the observed entries.
pub(crate) struct Observed<'a, W: Wide> {
    mask: TensorRef<'a, W>,
    factors: &'a [Mat<W>],
    /// For each mode, the lower half of each row's block, laid out as by [`with_pairs`].
    rows: Factors<W>,
}

impl<'a, W: Wide> Observed<'a, W> {
    /// `mask` holds the weight of each entry.
    pub fn new(mask: TensorRef<'a, W>, factors: &'a [Mat<W>]) -> Self {
        let pairs: Vec<_> = factors.iter().map(with_pairs).collect();
        Self { mask, factors, rows: mask.mttkrps(&pairs) }
    }
}

impl<W: Wide> Information<W> for Observed<'_, W> {
    fn row(&self, mode: usize, index: usize) -> Mat<W> {
        let rank = rank_of(self.factors);
        let lower = |r: usize, s: usize| self.rows[mode][(index, rank + r * (r + 1) / 2 + s)];
        Mat::from_fn(rank, rank, |r, s| if s <= r { lower(r, s) } else { lower(s, r).conj() })
    }

    /// A matrix product sums over the longest other mode, and a walk over the result does the rest.
    fn overlaps(&self, n: usize, m: usize, lengths: [usize; 2]) -> Result<Mat<W>, Error> {
        let (factors, rank) = (self.factors, rank_of(self.factors));
        let mut others: Vec<_> = (0..factors.len()).filter(|&k| k != n && k != m).collect();
        others.sort_by_key(|&k| factors[k].nrows());
        let longest = others.pop();
        let mut sums = Mat::zeros(lengths[0] * rank, lengths[1] * rank);
        for r in 0..rank {
            let pair =
                |k: usize, i: usize, s: usize| factors[k][(i, r)].conj() * factors[k][(i, s)];
            let partial = match longest {
                None => self.mask.to_tensor::<W>()?,
                Some(k) => {
                    let pairs = Mat::from_fn(factors[k].nrows(), rank, |i, s| pair(k, i, s));
                    self.mask.contract(k, pairs.as_ref())?
                }
            };
            for_each_entry(&partial, |index, sum| {
                // A matrix has no other mode, so each of its entries counts for every `s`.
                for s in longest.map_or(0..rank, |k| index[k]..index[k] + 1) {
                    let term = others.iter().fold(sum, |term, &k| term * pair(k, index[k], s));
                    sums[(index[n] * rank + r, index[m] * rank + s)] += term;
                }
            });
        }
        Ok(sums)
    }
}

/// Visits the entries in memory order, each with its index.
pub(crate) fn for_each_entry<T: Scalar>(tensor: &Tensor<T>, mut visit: impl FnMut(&[usize], T)) {
    let mut fastest_first: Vec<_> = tensor.shape().iter().copied().enumerate().collect();
    if tensor.layout() == Layout::C {
        fastest_first.reverse();
    }
    let mut index = vec![0; fastest_first.len()];
    for &entry in tensor.data() {
        visit(&index, entry);
        for &(mode, length) in &fastest_first {
            index[mode] += 1;
            if index[mode] < length {
                break;
            }
            index[mode] = 0;
        }
    }
}
