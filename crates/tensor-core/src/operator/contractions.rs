//! What a storage format implements so that solvers can iterate on it.

use faer::{Mat, MatMut, MatRef};

use crate::{Error, Layout, Tensor, TensorRef, Wide};

/// How stored entries map to the values that a contraction reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// Unchanged.
    Values,
    /// Zero in place of NaN.
    ZeroFilled,
    /// One where the entry is observed, and zero where it is NaN.
    Mask,
}

/// How one call interprets the stored entries.
#[derive(Debug, Clone, Copy)]
pub struct View<'a> {
    /// The stored shape, or another of the same size over the same entries in storage order.
    pub shape: &'a [usize],
    /// Whether the arithmetic may run in single precision.
    pub single_precision: bool,
    /// The treatment of missing entries.
    pub reading: Reading,
}

/// The result of one scan of every entry.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TensorStatistics {
    /// The Frobenius norm of the finite entries, free of overflow and underflow in their squares.
    pub norm: f64,
    /// The number of NaN entries.
    pub missing: usize,
    /// The index of the first infinite entry in storage order.
    pub infinite: Option<Vec<usize>>,
}

/// The operations of a resident tensor. [`TensorRef`] has a method of the same name for each, which
/// defines it. Arguments and results are host matrices in double precision.
#[expect(missing_docs, reason = "defined on `TensorRef`")]
pub trait Contractions<W: Wide>: Sync {
    fn layout(&self) -> Layout;
    fn stored_epsilon(&self) -> f64;
    fn compute_statistics(&self, view: View) -> TensorStatistics;
    fn squared_norm(&self, view: View) -> f64;
    fn mttkrp(&self, view: View, mode: usize, factors: &[Mat<W>]) -> Mat<W>;
    fn build_tree<'a>(
        &'a self,
        view: View<'a>,
        rank: usize,
        kind: TreeKind,
    ) -> Box<dyn DimensionTree<W> + 'a>;
    fn contract(&self, view: View, mode: usize, matrix: MatRef<W>) -> Result<Tensor<W>, Error>;
    fn gram(&self, view: View, mode: usize) -> Mat<W>;
    fn cross_gram(&self, view: View, mode: usize, other: &Tensor<W>) -> Mat<W>;
    fn unfold(&self, view: View, mode: usize) -> Mat<W>;
    fn squared_distance(&self, view: View, factors: &[Mat<W>]) -> f64;
    fn slice_distances(&self, view: View, factors: &[Mat<W>]) -> Vec<Vec<f64>>;
    fn allocate_imputed<'a>(
        &'a self,
        view: View<'a>,
    ) -> Result<Box<dyn ImputedTensor<W> + 'a>, Error>;

    /// Copies every entry, in storage order, in double precision.
    fn read_wide(&self, view: View, out: &mut [W]);
    /// Copies every entry, in storage order, in single precision.
    fn read_narrow(&self, view: View, out: &mut [W::Narrow]);

    fn check_status(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// Which products a [`DimensionTree`] computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TreeKind {
    /// The MTTKRP of every mode.
    Full,
    /// As `Full`, for factors with `mask_columns` columns after the first `rank`. The first `rank`
    /// are contracted with the zero-filled tensor, and the others with its mask.
    Masked {
        /// The number of additional columns.
        mask_columns: usize,
    },
    /// For a tensor of order three, the MTTKRPs of `first_mode` and of the next mode in storage
    /// order, from one pass. A sweep then costs one and a half passes.
    Pair {
        /// The mode that [`DimensionTree::start`] returns.
        first_mode: usize,
    },
}

/// Maps a block of rows of the leading mode's MTTKRP to the same rows of its factor. The first
/// argument is the index of the block's first row.
pub type RowUpdate<'a, W> = &'a (dyn Fn(usize, MatRef<W>, MatMut<W>) + Sync);

/// Maps the leading mode's whole MTTKRP to its factor.
pub type FactorUpdate<'a, W> = &'a mut dyn FnMut(&Mat<W>, &mut Mat<W>);

/// The MTTKRPs of all modes from two passes over the tensor, with the factors changing in between.
///
/// [`start`](Self::start) with the first of [`modes`](Self::modes), then request the
/// [`mttkrp`](Self::mttkrp) of the others in that order. After each call, the factor of that mode
/// may change.
pub trait DimensionTree<W: Wide> {
    /// The order in which to request the modes.
    fn modes(&self) -> &[usize];

    /// Begins a sweep, and returns the first mode's MTTKRP. `update` is called on blocks of its
    /// rows, possibly in parallel, and may change the same rows of that mode's factor.
    fn start(&mut self, factors: &mut [Mat<W>], update: RowUpdate<W>) -> Mat<W>;

    /// Begins a sweep whose first update couples the rows. That takes more memory, or a third pass.
    fn start_deferred(&mut self, factors: &mut [Mat<W>], update: FactorUpdate<W>);

    /// Begins a sweep that leaves the first factor unchanged.
    fn start_unchanged(&mut self, factors: &[Mat<W>]) -> Mat<W>;

    /// The MTTKRP of a later mode of the sweep.
    fn mttkrp(&mut self, mode: usize, factors: &[Mat<W>]) -> Mat<W>;
}

/// A copy of a tensor, in the same storage, with a model's values in place of its missing entries.
pub trait ImputedTensor<W: Wide>: Send + Sync {
    /// Imputes from the model `factors`, and returns its squared error on the observed entries.
    fn impute(&mut self, factors: &[Mat<W>]) -> f64;

    /// The copy, as of the latest call of [`impute`](Self::impute).
    fn tensor(&self) -> TensorRef<'_, W>;
}
