//! [`Tensor`] and [`TensorView`] as tensor operators.

use faer::{Mat, MatRef};

use super::Dense;
use super::tree::DenseTree;
use crate::operator::impl_resident_operator;
use crate::{
    Contractions, DimensionTree, Error, ImputedTensor, Layout, Scalar, Tensor, TensorRef,
    TensorStatistics, TensorView, TreeKind, View, Wide,
};

/// Entries in contiguous memory.
pub(crate) trait DenseStorage: Sync {
    type Scalar: Scalar;

    fn as_view(&self) -> TensorView<'_, Self::Scalar>;

    fn apply_view<'a>(&'a self, view: View<'a>) -> Dense<'a, <Self::Scalar as Scalar>::Wide> {
        Dense::new(self.as_view(), view)
    }
}

impl<T: Scalar> DenseStorage for Tensor<T> {
    type Scalar = T;

    fn as_view(&self) -> TensorView<'_, T> {
        self.view()
    }
}

impl<T: Scalar> DenseStorage for TensorView<'_, T> {
    type Scalar = T;

    fn as_view(&self) -> TensorView<'_, T> {
        *self
    }
}

impl_resident_operator!(Tensor<T> where T, |self| self.dense());
impl_resident_operator!(TensorView<'_, T> where T, |self| self.dense());

impl<W: Wide, S: DenseStorage<Scalar: Scalar<Wide = W>>> Contractions<W> for S {
    fn layout(&self) -> Layout {
        self.as_view().layout()
    }

    fn stored_epsilon(&self) -> f64 {
        if super::is_wide::<S::Scalar>() { f64::EPSILON } else { f32::EPSILON.into() }
    }

    fn compute_statistics(&self, view: View) -> TensorStatistics {
        self.apply_view(view).compute_statistics()
    }

    fn squared_norm(&self, view: View) -> f64 {
        self.apply_view(view).squared_norm()
    }

    fn mttkrp(&self, view: View, mode: usize, factors: &[Mat<W>]) -> Mat<W> {
        self.apply_view(view).mttkrp(mode, factors)
    }

    fn build_tree<'a>(
        &'a self,
        view: View<'a>,
        rank: usize,
        kind: TreeKind,
    ) -> Box<dyn DimensionTree<W> + 'a> {
        Box::new(DenseTree::new(
            &|reading| self.apply_view(View { reading, ..view }),
            view.reading,
            rank,
            kind,
        ))
    }

    fn contract(&self, view: View, mode: usize, matrix: MatRef<W>) -> Result<Tensor<W>, Error> {
        self.apply_view(view).contract(mode, matrix)
    }

    fn gram(&self, view: View, mode: usize) -> Mat<W> {
        self.apply_view(view).gram(mode)
    }

    fn cross_gram(&self, view: View, mode: usize, other: &Tensor<W>) -> Mat<W> {
        self.apply_view(view).cross_gram(mode, other)
    }

    fn unfold(&self, view: View, mode: usize) -> Mat<W> {
        self.apply_view(view).unfold(mode)
    }

    fn squared_distance(&self, view: View, factors: &[Mat<W>]) -> f64 {
        self.apply_view(view).squared_distance(factors)
    }

    fn slice_distances(&self, view: View, factors: &[Mat<W>]) -> Vec<Vec<f64>> {
        self.apply_view(view).slice_distances(factors)
    }

    fn allocate_imputed<'a>(
        &'a self,
        view: View<'a>,
    ) -> Result<Box<dyn ImputedTensor<W> + 'a>, Error> {
        let source = self.apply_view(view);
        Ok(if view.single_precision || !super::is_wide::<S::Scalar>() {
            Box::new(ImputedCopy::<W::Narrow>::new(source)?)
        } else {
            Box::new(ImputedCopy::<W>::new(source)?)
        })
    }

    fn read_wide(&self, view: View, out: &mut [W]) {
        self.apply_view(view).read_all(out);
    }

    fn read_narrow(&self, view: View, out: &mut [W::Narrow]) {
        self.apply_view(view).read_all(out);
    }
}

struct ImputedCopy<'a, T: Scalar> {
    source: Dense<'a, T::Wide>,
    copy: Tensor<T>,
}

impl<'a, T: Scalar> ImputedCopy<'a, T> {
    fn new(source: Dense<'a, T::Wide>) -> Result<Self, Error> {
        Ok(Self { source, copy: Tensor::zeros(source.shape, source.layout)? })
    }
}

impl<W: Wide, T: Scalar<Wide = W>> ImputedTensor<W> for ImputedCopy<'_, T> {
    fn impute(&mut self, factors: &[Mat<W>]) -> f64 {
        self.source.impute(factors, &mut self.copy)
    }

    fn tensor(&self) -> TensorRef<'_, W> {
        self.copy.dense()
    }
}
