//! The products of one pass, and their sum over the blocks of a tensor.

use crate::linalg::conjugate;
use crate::{Error, Layout, Mat, Tensor, TensorRef, TensorStatistics, Wide};

/// What to compute in one pass, besides the [`TensorStatistics`]. Each list has one matrix per mode, with one
/// row per index, or is empty where that product is not requested.
#[derive(Debug, Clone, PartialEq)]
pub struct PassRequest<W> {
    /// The factors for the [`mttkrps`](TensorRef::mttkrps).
    pub probes: Vec<Mat<W>>,
    /// The bases `Uₙ` of the core `Y ×₀ U₀ᴴ ×₁ U₁ᴴ …`.
    pub bases: Vec<Mat<W>>,
    /// The factors for the [`squared_distance`](TensorRef::squared_distance).
    pub model: Vec<Mat<W>>,
}

/// The result of a [`PassRequest`].
#[derive(Debug, Clone, PartialEq)]
pub struct PassResult<W> {
    /// The norm, and the entries that are missing or infinite.
    pub statistics: TensorStatistics,
    /// One for each of the probes.
    pub mttkrps: Vec<Mat<W>>,
    /// The core, if there were bases.
    pub core: Option<Tensor<W>>,
    /// The squared distance from the model, or zero if there was none.
    pub squared_distance: f64,
}

impl<W> Default for PassRequest<W> {
    /// Requests the statistics alone.
    fn default() -> Self {
        Self { probes: Vec::new(), bases: Vec::new(), model: Vec::new() }
    }
}

impl<W: Wide> PassRequest<W> {
    /// The request for the block of this shape whose first entry has the index `origin`.
    pub fn restrict_to_block(&self, origin: &[usize], shape: &[usize]) -> Self {
        let rows = |matrices: &[Mat<W>]| {
            let of =
                |(mode, all): (usize, &Mat<W>)| all.subrows(origin[mode], shape[mode]).cloned();
            matrices.iter().enumerate().map(of).collect()
        };
        Self { probes: rows(&self.probes), bases: rows(&self.bases), model: rows(&self.model) }
    }

    /// Whether products are requested, and a missing or infinite entry makes them meaningless.
    pub fn is_invalidated_by(&self, statistics: &TensorStatistics) -> bool {
        self.lists().iter().any(|list| !list.is_empty())
            && (statistics.missing > 0 || statistics.infinite.is_some())
    }

    /// The result for a resident tensor.
    pub fn evaluate(&self, tensor: TensorRef<W>) -> Result<PassResult<W>, Error> {
        let shape = tensor.shape();
        let fits = |list: &[Mat<W>]| list.iter().map(Mat::nrows).eq(shape.iter().copied());
        if !self.lists().into_iter().all(|list| list.is_empty() || fits(list)) {
            return Err(Error::Mismatch(format!("the request does not fit shape {shape:?}")));
        }
        let mut result =
            PassResult { statistics: tensor.compute_statistics(), ..PassResult::zero(self) };
        if tensor.size() == 0 || self.is_invalidated_by(&result.statistics) {
            return Ok(result);
        }
        if !self.probes.is_empty() {
            result.mttkrps = tensor.mttkrps(&self.probes);
        }
        if !self.bases.is_empty() {
            let duals: Vec<_> = self.bases.iter().map(conjugate).collect();
            let modes: Vec<_> = duals.iter().map(Mat::as_ref).enumerate().collect();
            result.core = Some(tensor.contract_modes(&modes)?);
        }
        if !self.model.is_empty() {
            result.squared_distance = tensor.squared_distance(&self.model);
        }
        tensor.check_status()?;
        Ok(result)
    }

    fn lists(&self) -> [&[Mat<W>]; 3] {
        [&self.probes, &self.bases, &self.model]
    }
}

impl<W: Wide> PassResult<W> {
    /// The result of `request` before any block has been added.
    pub fn zero(request: &PassRequest<W>) -> Self {
        Self {
            statistics: TensorStatistics::default(),
            mttkrps: request.probes.iter().map(|p| Mat::zeros(p.nrows(), p.ncols())).collect(),
            core: None,
            squared_distance: 0.0,
        }
    }

    /// Adds the result of the block at `origin`.
    ///
    /// # Panics
    /// If the block lies outside the tensor, or blocks differ in their [`Layout`].
    pub fn add_block(&mut self, block: Self, origin: &[usize]) {
        let TensorStatistics { norm, missing, infinite } = block.statistics;
        self.statistics.norm = self.statistics.norm.hypot(norm);
        self.statistics.missing += missing;
        let infinite = infinite.map(|index| index.iter().zip(origin).map(|(i, o)| i + o).collect());
        self.statistics.infinite = self.statistics.infinite.take().or(infinite);
        self.squared_distance += block.squared_distance;

        let add = |out: &mut [W], part: &[W]| W::kernels().add_scaled(out, W::one(), part);
        for ((total, part), &first) in self.mttkrps.iter_mut().zip(&block.mttkrps).zip(origin) {
            for r in 0..part.ncols() {
                add(&mut total.col_as_slice_mut(r)[first..][..part.nrows()], part.col_as_slice(r));
            }
        }
        match (&mut self.core, block.core) {
            (Some(total), Some(part)) => {
                assert!(total.shape() == part.shape() && total.layout() == part.layout());
                add(total.data_mut(), part.data());
            }
            (total, part) => *total = total.take().or(part),
        }
    }
}

/// Cuts a tensor into blocks of at max_size `max_size` entries that follow each other in memory, and gives
/// the origin and the shape of each.
pub fn slabs(
    shape: &[usize],
    layout: Layout,
    max_size: usize,
) -> impl Iterator<Item = (Vec<usize>, Vec<usize>)> + use<> {
    let (shape, size) = (shape.to_vec(), shape.iter().product::<usize>());
    // The fast modes are whole, one mode is cut into near-equal runs, and slower ones into slices.
    let (mut steps, mut remaining) = (shape.clone(), max_size.max(1));
    for mode in (0..shape.len()).rev().map(|axis| layout.axis(axis, shape.len())) {
        let length = shape[mode].max(1);
        steps[mode] = length.div_ceil(length.div_ceil(remaining));
        remaining = (remaining / length).max(1);
    }
    let mut offset = 0;
    std::iter::from_fn(move || {
        let origin = (offset < size).then(|| layout.index_of(&shape, offset))?;
        let lengths = (0..shape.len()).map(|mode| steps[mode].min(shape[mode] - origin[mode]));
        let block: Vec<_> = lengths.collect();
        offset += block.iter().product::<usize>();
        Some((origin, block))
    })
}
