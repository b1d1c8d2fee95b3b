//! The multilinear singular values, and the rank that they show.

use rayon::prelude::*;
use tensor_core::linalg::hermitian_eigen;
use tensor_core::{Mat, TensorRef, Wide};

use crate::error::Error;

/// The eigendecomposition of each mode's Gram matrix.
#[derive(Debug, Clone)]
pub struct Spectra<W> {
    /// For each mode, the falling squared singular values, raised to their rounding error.
    pub values: Vec<Vec<f64>>,
    /// For each mode, their vectors.
    pub vectors: Vec<Mat<W>>,
}

impl<W: Wide> Spectra<W> {
    /// Forms and decomposes every Gram matrix, so no mode should be long.
    pub fn new(tensor: TensorRef<W>) -> Result<Self, Error> {
        let grams: Vec<_> = (0..tensor.order()).map(|mode| tensor.gram(mode)).collect();
        Self::from_grams(&grams, tensor.is_single_precision())
    }

    /// Decomposes Gram matrices that were formed in single or double precision.
    pub fn from_grams(grams: &[Mat<W>], single_precision: bool) -> Result<Self, Error> {
        let rounding = if single_precision { 3e-7 } else { 1e-14 };
        let decompose = |gram: &Mat<W>| {
            let (values, vectors) = hermitian_eigen(gram.as_ref())?;
            let floor = (rounding * values[0]).max(f64::MIN_POSITIVE);
            Ok((values.into_iter().map(|value| value.max(floor)).collect(), vectors))
        };
        let both: Result<_, Error> = if grams.iter().any(|gram| gram.nrows() > 40) {
            grams.par_iter().map(decompose).collect()
        } else {
            grams.iter().map(decompose).collect()
        };
        let (values, vectors) = both?;
        Ok(Self { values, vectors })
    }

    /// The rank to fit first: `rank`, or less where every mode that could show it has a gap.
    pub fn supported_rank(&self, rank: usize) -> usize {
        let longest = self.values.iter().map(Vec::len).max().unwrap_or(0);
        let shown = |values: &Vec<f64>| rank_at_gap(values).unwrap_or(values.len());
        let found = self.values.iter().map(shown).max().unwrap_or(rank);
        // Collinear factors put a gap after their mean direction, far below the rank.
        let noiseless =
            |values: &Vec<f64>| values.get(found).is_none_or(|&next| next <= 1e-13 * values[0]);
        let credible = 2 * found > rank || self.values.iter().all(noiseless);
        if found < longest && credible { found.min(rank) } else { rank }
    }
}

/// The number of falling squared singular values that stand clear of a flat tail, if there is one.
pub fn rank_at_gap(values: &[f64]) -> Option<usize> {
    const GAP: f64 = 3.0;
    const FLAT: f64 = 3.0;
    let least = *values.last()?;
    (1..values.len())
        .rev()
        .take_while(|&k| values[k] <= FLAT * least)
        .find(|&k| values[k - 1] > GAP * values[k])
}
