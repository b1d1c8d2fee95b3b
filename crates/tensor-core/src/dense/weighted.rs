//! A tensor whose entries have weights.

use faer::{Mat, MatRef};

use super::Dense;
use super::model::{sum_runs, sum_slices, write_runs};
use super::tree::DenseTree;
use crate::{
    Contractions, DimensionTree, Error, ImputedTensor, Layout, Reading, Tensor, TensorRef,
    TensorStatistics, TreeKind, View, Wide,
};

/// Entries `y` with weights `w` from 0 to 1, which generalize the mask of the missing entries.
///
/// The [mask](TensorRef::mask) reads `w`, and every other contraction reads `w·y`. Norms and
/// distances are sums of `w·|·|²`. An imputed copy holds `w·y + (1 − w)·model`, whose squared distance
/// majorizes the weighted one (Kiers 1997). An entry of weight 0 counts as missing.
#[derive(Debug, Clone)]
pub struct WeightedTensor<W> {
    weights: Tensor<W>,
    products: Tensor<W>,
    statistics: TensorStatistics,
}

impl<W: Wide> WeightedTensor<W> {
    /// Takes the entries, and weights of the same shape and layout. A NaN entry gets the weight 0.
    ///
    /// # Panics
    /// If the shapes or the layouts differ.
    pub fn new(mut values: Tensor<W>, mut weights: Tensor<W>) -> Self {
        assert!(values.shape() == weights.shape() && values.layout() == weights.layout());
        let (mut squared_norm, mut missing) = (0.0, 0);
        for (value, weight) in values.data_mut().iter_mut().zip(weights.data_mut()) {
            if value.is_missing() || *weight == W::zero() {
                (*value, *weight) = (W::zero(), W::zero());
                missing += 1;
            }
            squared_norm += weight.re() * value.abs2();
            *value *= *weight;
        }
        let statistics = TensorStatistics { norm: squared_norm.sqrt(), missing, infinite: None };
        Self { weights, products: values, statistics }
    }

    /// The handle on which the contractions run.
    pub fn as_tensor(&self) -> TensorRef<'_, W> {
        TensorRef::new(self, self.weights.shape())
    }

    /// `‖Y − model‖ / ‖Y‖` over the entries of positive weight, each of which counts once.
    pub fn compute_unweighted_error(&self, factors: &[Mat<W>]) -> f64 {
        let sum = |term: fn(W, W) -> W| {
            sum_runs(self.weights.shape(), self.layout(), factors, &|offset, model| {
                let entries = self.list_entries(offset).zip(model).filter(|((w, _), _)| *w > 0.0);
                entries.map(|((w, wy), &m)| term(wy.times(w.recip()), m).abs2()).sum()
            })
        };
        (sum(|y, m| y - m) / sum(|y, _| y).max(f64::MIN_POSITIVE)).sqrt()
    }

    /// `(w, w·y)` for the entries from `offset` on.
    fn list_entries(&self, offset: usize) -> impl Iterator<Item = (f64, W)> {
        let weights = self.weights.data()[offset..].iter().map(|weight| weight.re());
        weights.zip(self.products.data()[offset..].iter().copied())
    }

    /// `w·|y − model|²` for a run of the model's entries.
    fn list_errors(&self, offset: usize, model: &[W]) -> impl Iterator<Item = f64> {
        let entries = self.list_entries(offset).zip(model);
        entries.map(|((w, wy), m)| (wy - m.times(w)).abs2() / w.max(f64::MIN_POSITIVE))
    }

    fn apply_view<'a>(&'a self, view: View<'a>) -> Dense<'a, W> {
        let stored = if view.reading == Reading::Mask { &self.weights } else { &self.products };
        Dense::new(stored.view(), View { reading: Reading::Values, ..view })
    }
}

impl<W: Wide> Contractions<W> for WeightedTensor<W> {
    fn layout(&self) -> Layout {
        self.weights.layout()
    }

    fn stored_epsilon(&self) -> f64 {
        f64::EPSILON
    }

    fn compute_statistics(&self, _: View) -> TensorStatistics {
        self.statistics.clone()
    }

    fn squared_norm(&self, view: View) -> f64 {
        match view.reading {
            Reading::Mask => self.weights.data().iter().map(|weight| weight.re()).sum(),
            _ => self.statistics.norm.powi(2),
        }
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
        sum_runs(view.shape, self.layout(), factors, &|offset, model| {
            self.list_errors(offset, model).sum()
        })
    }

    fn slice_distances(&self, view: View, factors: &[Mat<W>]) -> Vec<Vec<f64>> {
        sum_slices(view.shape, self.layout(), factors, &|offset, model, errors| {
            errors.iter_mut().zip(self.list_errors(offset, model)).for_each(|(out, x)| *out = x);
        })
    }

    fn allocate_imputed<'a>(
        &'a self,
        view: View<'a>,
    ) -> Result<Box<dyn ImputedTensor<W> + 'a>, Error> {
        Ok(Box::new(ImputedCopy { source: self, copy: Tensor::zeros(view.shape, self.layout())? }))
    }

    fn read_wide(&self, view: View, out: &mut [W]) {
        self.apply_view(view).read_all(out);
    }

    fn read_narrow(&self, view: View, out: &mut [W::Narrow]) {
        self.apply_view(view).read_all(out);
    }
}

struct ImputedCopy<'a, W> {
    source: &'a WeightedTensor<W>,
    copy: Tensor<W>,
}

impl<W: Wide> ImputedTensor<W> for ImputedCopy<'_, W> {
    fn impute(&mut self, factors: &[Mat<W>]) -> f64 {
        let source = self.source;
        write_runs(&mut self.copy, factors, &|offset, model, out| {
            let entries = source.list_entries(offset).zip(model);
            out.iter_mut()
                .zip(entries)
                .for_each(|(out, ((w, wy), m))| *out = wy + m.times(1.0 - w));
            source.list_errors(offset, model).sum()
        })
    }

    fn tensor(&self) -> TensorRef<'_, W> {
        self.copy.dense()
    }
}
