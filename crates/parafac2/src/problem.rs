//! The objective on some slices, and the passes over them.

use rayon::prelude::*;
use tensor_core::linalg::{add_scaled, product, scale_columns};
use tensor_core::{Mat, MatRef, Scalar};

use crate::iterate::{Iterate, LOADINGS, PROFILES, SCORES, clamp_entries};
use crate::slices::{Slice, Slices, impute};

/// The multiply-adds below which waking another thread costs more than it saves, and those that
/// the calls for one slice cost.
const MIN_PARALLEL_WORK: usize = 1 << 19;
const SLICE_OVERHEAD: usize = 1 << 14;
/// The weight ratio at which a run that has not converged is diverging.
const MAX_DIVERGING_RATIO: f64 = 1e3;
/// The most partial sums over the slices.
const MAX_PIECES: usize = 16;

/// The term `Σₖ Σᵣ stiffness[k, r] · ‖min(Bₖ − floors[k], 0)[:, r]‖²` of an augmented Lagrangian.
pub(crate) struct FloorPenalty {
    pub stiffness: Mat<f64>,
    pub floors: Vec<Mat<f64>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Problem<'a> {
    pub slices: &'a [Slice<'a>],
    /// The norm of the caller's slices, in the units of these.
    pub norm: f64,
    /// The fraction of the squared norm that a compression discarded.
    pub discarded: f64,
    /// The basis of compressed columns, where the loadings keep their full length.
    pub basis: Option<&'a Mat<f64>>,
    /// For each mode. The profiles are constrained only through `floor_penalty`.
    pub is_nonnegative: [bool; 3],
    pub floor_penalty: Option<&'a FloorPenalty>,
    pub weight_penalty: f64,
    /// Whether `H` and `C` are given.
    pub has_fixed_components: bool,
}

impl<'a> Problem<'a> {
    pub fn new(slices: &'a Slices<'a>, is_nonnegative: [bool; 3], weight_penalty: f64) -> Self {
        Self {
            slices: &slices.slices,
            norm: slices.norm,
            discarded: 0.0,
            basis: None,
            is_nonnegative,
            floor_penalty: None,
            weight_penalty,
            has_fixed_components: false,
        }
    }

    pub fn column_count(&self) -> usize {
        self.slices[0].values().ncols()
    }

    pub fn has_missing_entries(&self) -> bool {
        self.slices.iter().any(|slice| slice.missing_count() > 0)
    }

    /// Whether a sweep depends on the previous profiles.
    pub fn needs_profiles(&self) -> bool {
        self.is_nonnegative[PROFILES] || self.has_missing_entries()
    }

    /// The indices of the slices, in pieces that are worth a thread, for products with `width` columns.
    pub fn iterate_slices(&self, width: usize) -> impl IndexedParallelIterator<Item = usize> {
        let count = self.slices.len();
        let size: usize = self.slices.iter().map(|s| s.values().nrows() * s.values().ncols()).sum();
        let work = size / count * width + SLICE_OVERHEAD;
        (0..count).into_par_iter().with_min_len(MIN_PARALLEL_WORK.div_ceil(work))
    }

    /// The sum of the terms that `add_term` adds for each slice, at `work` multiply-adds each, and
    /// what it returns. The partial sums depend on the problem alone, never on the number of threads.
    pub fn sum_over_slices<T: Send>(
        &self,
        (row_count, column_count): (usize, usize),
        work: usize,
        add_term: impl Fn(usize, &mut Mat<f64>) -> T + Sync,
    ) -> (Mat<f64>, Vec<T>) {
        let count = self.slices.len();
        let length =
            MIN_PARALLEL_WORK.div_ceil(work + SLICE_OVERHEAD).max(count.div_ceil(MAX_PIECES));
        let sum_piece = |indices: Vec<usize>| {
            let mut sum = Mat::zeros(row_count, column_count);
            let outputs =
                Vec::from_iter(indices.into_iter().map(|index| add_term(index, &mut sum)));
            (sum, outputs)
        };
        let pieces: Vec<_> = (0..count).into_par_iter().chunks(length).map(sum_piece).collect();
        let merge = |(mut sum, mut outputs): (Mat<f64>, Vec<T>), (other, others)| {
            add_scaled(&mut sum, 1.0, &other);
            outputs.extend(others);
            (sum, outputs)
        };
        pieces.into_iter().reduce(merge).expect("a slice")
    }

    /// Whether the weights are so large that only a penalty would stop their growth.
    pub fn is_diverging(&self, iterate: &Iterate) -> bool {
        !self.has_fixed_components
            && self.weight_penalty == 0.0
            && iterate.compute_weight_ratio() > MAX_DIVERGING_RATIO
    }

    pub fn clamp_factors(&self, iterate: &mut Iterate) {
        for mode in [SCORES, LOADINGS].into_iter().filter(|&mode| self.is_nonnegative[mode]) {
            clamp_entries(&mut iterate.factors[mode]);
        }
    }

    /// Calls `visit` with a slice whose missing entries are those of `model`, or zero.
    pub fn with_imputed_slice<T>(
        &self,
        index: usize,
        model: Option<&Iterate>,
        visit: impl FnOnce(MatRef<f64>) -> T,
    ) -> T {
        let slice = &self.slices[index];
        let Some(incomplete) = slice.incomplete.as_ref().filter(|slice| slice.missing_count > 0)
        else {
            return visit(slice.values());
        };
        let estimate = match model {
            Some(model) => {
                product(&model.profiles[index], model.scale_loadings(index, self.norm).transpose())
            }
            None => Mat::zeros(incomplete.values.nrows(), incomplete.values.ncols()),
        };
        visit(impute(&incomplete.values, estimate).as_ref())
    }

    /// The squared norm of a slice's imputed `values`, over that of all slices.
    pub fn measure_squared_norm(&self, index: usize, values: MatRef<f64>) -> f64 {
        let slice = &self.slices[index];
        let norm = if slice.missing_count() > 0 { values.norm_l2() } else { slice.norm };
        (norm / self.norm).powi(2)
    }

    /// The squared error over the observed entries of a slice, for these `profiles`.
    pub fn compute_squared_error(&self, index: usize, model: &Iterate, profiles: &Mat<f64>) -> f64 {
        let (values, loadings) = (self.slices[index].values(), model.scale_loadings(index, 1.0));
        // In the layout of the slice, so that it is read in order.
        let (values, estimate) = match values.col_stride() {
            1 => (values.transpose(), product(loadings, profiles.transpose())),
            _ => (values, product(profiles, loadings.transpose())),
        };
        let mut scaled = values.to_owned();
        scale_columns(&mut scaled, |_| self.norm.recip());
        let distance =
            |j| f64::kernels().squared_distance(scaled.col_as_slice(j), estimate.col_as_slice(j));
        (0..scaled.ncols()).map(distance).sum()
    }
}
