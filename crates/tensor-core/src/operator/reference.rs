use std::fmt;

use faer::{Mat, MatRef};

use super::{
    Contractions, DimensionTree, ImputedTensor, Reading, TensorStatistics, TreeKind, View,
};
use crate::{Error, Layout, Scalar, Tensor, Wide};

/// A borrowed resident tensor of any storage format and precision, on which the contractions run.
///
/// Arguments and results are in double precision, and so is the arithmetic unless
/// [`in_single_precision`](Self::in_single_precision) says otherwise. No contraction copies or
/// unfolds the tensor.
///
/// # Panics
/// Like matrix products, the contractions panic on a mode or a matrix that does not fit.
#[derive(Clone, Copy)]
pub struct TensorRef<'a, W: Wide> {
    storage: &'a dyn Contractions<W>,
    view: View<'a>,
}

impl<W: Wide> fmt::Debug for TensorRef<'_, W> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("TensorRef").field("view", &self.view).finish_non_exhaustive()
    }
}

impl<'a, W: Wide> TensorRef<'a, W> {
    /// The handle of `storage`, whose modes have the lengths `shape`.
    pub fn new(storage: &'a dyn Contractions<W>, shape: &'a [usize]) -> Self {
        Self { storage, view: View { shape, single_precision: false, reading: Reading::Values } }
    }

    /// The length of each mode.
    pub fn shape(&self) -> &'a [usize] {
        self.view.shape
    }

    /// The number of modes.
    pub fn order(&self) -> usize {
        self.view.shape.len()
    }

    /// The number of entries.
    pub fn size(&self) -> usize {
        self.view.shape.iter().product()
    }

    /// The order of the entries in storage.
    pub fn layout(&self) -> Layout {
        self.storage.layout()
    }

    /// The relative rounding error of the stored entries.
    pub fn stored_epsilon(&self) -> f64 {
        self.storage.stored_epsilon()
    }

    /// The same entries under another shape of the same size.
    pub fn reshaped(self, shape: &'a [usize]) -> Self {
        assert_eq!(shape.iter().product::<usize>(), self.size());
        Self { view: View { shape, ..self.view }, ..self }
    }

    /// Makes contractions twice as fast, and accurate to about 1e-6. The caller must keep the
    /// entries, their squares and the other operands inside the range of `f32`.
    pub fn in_single_precision(self, single_precision: bool) -> Self {
        Self { view: View { single_precision, ..self.view }, ..self }
    }

    /// Whether contractions run in single precision.
    pub fn is_single_precision(&self) -> bool {
        self.view.single_precision
    }

    /// Makes contractions and norms read NaN as zero.
    pub fn zero_filled(self) -> Self {
        Self { view: View { reading: Reading::ZeroFilled, ..self.view }, ..self }
    }

    /// Makes contractions and norms read NaN as zero, and every other entry as one.
    pub fn mask(self) -> Self {
        Self { view: View { reading: Reading::Mask, ..self.view }, ..self }
    }

    /// The norm, and the entries that are missing or infinite.
    pub fn compute_statistics(&self) -> TensorStatistics {
        self.storage.compute_statistics(self.view)
    }

    /// The sum of the squared magnitudes, in double precision.
    pub fn squared_norm(&self) -> f64 {
        self.storage.squared_norm(self.view)
    }

    /// Entry `(i, r)` is slice `i` of `mode` contracted with column `r` of every other factor.
    /// No factor is conjugated, and the values in the factor of `mode` do not matter.
    pub fn mttkrp(&self, mode: usize, factors: &[Mat<W>]) -> Mat<W> {
        self.storage.mttkrp(self.view, mode, factors)
    }

    /// The [`mttkrp`](Self::mttkrp) of every mode, from two passes.
    pub fn mttkrps(&self, factors: &[Mat<W>]) -> Vec<Mat<W>> {
        let mut tree = self.build_tree(factors[0].ncols(), TreeKind::Full);
        let (lead, first) = (tree.modes()[0], tree.start_unchanged(factors));
        let others = (0..self.order()).filter(|&mode| mode != lead);
        let mut all: Vec<_> = others.map(|mode| tree.mttkrp(mode, factors)).collect();
        all.insert(lead, first);
        all
    }

    /// A dimension tree for factors of `rank` columns.
    pub fn build_tree(self, rank: usize, kind: TreeKind) -> Box<dyn DimensionTree<W> + 'a> {
        self.storage.build_tree(self.view, rank, kind)
    }

    /// Contracts `mode` with each column of `matrix`, without conjugating: `Y ×ₙ Mᵀ`. The result
    /// has this tensor's layout.
    pub fn contract(&self, mode: usize, matrix: MatRef<W>) -> Result<Tensor<W>, Error> {
        assert_eq!(matrix.nrows(), self.shape()[mode], "the matrix does not fit mode {mode}");
        self.storage.contract(self.view, mode, matrix)
    }

    /// [`contract`](Self::contract)s each listed mode, the one that shrinks most first.
    pub fn contract_modes(&self, matrices: &[(usize, MatRef<W>)]) -> Result<Tensor<W>, Error> {
        let mut matrices = matrices.to_vec();
        matrices.sort_by(|(_, a), (_, b)| (a.ncols() * b.nrows()).cmp(&(b.ncols() * a.nrows())));
        let Some((&(mode, matrix), rest)) = matrices.split_first() else {
            return self.to_tensor();
        };
        rest.iter().try_fold(self.contract(mode, matrix)?, |tensor, &(mode, matrix)| {
            tensor.dense().in_single_precision(self.is_single_precision()).contract(mode, matrix)
        })
    }

    /// The Gram matrix of the slices of `mode`: `Y₍ₙ₎ Y₍ₙ₎ᴴ`.
    pub fn gram(&self, mode: usize) -> Mat<W> {
        self.storage.gram(self.view, mode)
    }

    /// `Y₍ₙ₎ Z₍ₙ₎ᴴ`, for a tensor `Z` of the same layout that differs in the length of `mode` alone.
    pub fn cross_gram(&self, mode: usize, other: &Tensor<W>) -> Mat<W> {
        let fits = |m: usize| m == mode || other.shape()[m] == self.shape()[m];
        assert!(other.layout() == self.layout() && other.shape().len() == self.order());
        assert!((0..self.order()).all(fits), "the tensors differ outside mode {mode}");
        self.storage.cross_gram(self.view, mode, other)
    }

    /// A copy with the fibres of `mode` as its columns, in storage order. For small tensors.
    pub fn unfold(&self, mode: usize) -> Mat<W> {
        self.storage.unfold(self.view, mode)
    }

    /// `‖Y − model‖²` over the entries that are not NaN, from the differences themselves and in
    /// double precision. The model's weights are in its factors.
    pub fn squared_distance(&self, factors: &[Mat<W>]) -> f64 {
        self.storage.squared_distance(self.view, factors)
    }

    /// [`squared_distance`](Self::squared_distance) within each slice of each mode.
    pub fn slice_distances(&self, factors: &[Mat<W>]) -> Vec<Vec<f64>> {
        self.storage.slice_distances(self.view, factors)
    }

    /// Allocates an imputed copy, in single precision if the entries or the arithmetic are.
    pub fn allocate_imputed(self) -> Result<Box<dyn ImputedTensor<W> + 'a>, Error> {
        self.storage.allocate_imputed(self.view)
    }

    /// A copy in memory of the entries as the contractions read them.
    pub fn to_tensor<T: Scalar<Wide = W>>(&self) -> Result<Tensor<T>, Error> {
        let mut tensor = Tensor::zeros(self.shape(), self.layout())?;
        if size_of::<T>() == size_of::<W>() {
            self.storage.read_wide(self.view, bytemuck::cast_slice_mut(tensor.data_mut()));
        } else {
            self.storage.read_narrow(self.view, bytemuck::cast_slice_mut(tensor.data_mut()));
        }
        Ok(tensor)
    }

    /// The first failure of any earlier operation. Storage that can fail, such as a device, returns
    /// zeros from then on, so a job must call this before it returns a result.
    pub fn check_status(&self) -> Result<(), Error> {
        self.storage.check_status()
    }
}
