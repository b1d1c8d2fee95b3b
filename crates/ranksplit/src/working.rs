//! The tensor that the sweeps run on, cut to the rank that the data shows, and its Gram matrices.

use cpd::internal::rank_at_gap;
use tensor_core::linalg::product;
use tensor_core::{Mat, Tensor, TensorRef, Wide};

use crate::Error;
use crate::algebra::project;
use crate::grams::Grams;
use crate::verify::MIN_WEIGHT_GAP;

/// Multiply-adds in a Gram matrix from which single precision is worth its risk of a second run.
const SINGLE_FROM: usize = 50_000_000;
/// The smallest eigenvalue, over the largest, that a single-precision Gram matrix resolves.
const SINGLE_RESOLUTION: f64 = 1.5e-6;
/// How far above the largest eigenvalue of noise a direction must stand to be kept.
const NOISE_MARGIN: f64 = 1.5;

/// The part of the caller's tensor that a compression left out, which should hold only noise.
#[derive(Clone, Copy)]
pub(crate) struct Discarded {
    pub squared_norm: f64,
    pub entry_count: usize,
}

/// A tensor with no mode longer than its stated rank.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a, W: Wide> {
    pub tensor: TensorRef<'a, W>,
    pub rank: usize,
    /// The rank is never cut below this.
    pub least_rank: usize,
    pub discarded: Discarded,
}

pub(crate) struct Working<'a, W: Wide> {
    source: TensorRef<'a, W>,
    /// The projection on the leading directions, and their bases, where the data shows a lower rank.
    cut: Option<(Tensor<W>, Vec<Mat<W>>)>,
    /// Whether the Gram matrices were formed in single precision.
    single: bool,
    /// The last eigenvalue before any cut, in the mode where that is largest.
    weakest: f64,
    /// Whether the eigenvalues before any cut drop abruptly, in every mode of full rank.
    pub has_gap: bool,
    pub discarded: Discarded,
    pub grams: Grams<W>,
    pub rank: usize,
    /// Whether each mode's factor has full column rank, and so has dual vectors.
    pub full: Vec<bool>,
}

impl<'a, W: Wide> Working<'a, W> {
    pub fn new(source: Source<'a, W>, allow_single: bool) -> Result<Self, Error> {
        let Source { tensor, discarded, .. } = source;
        let single = allow_single && tensor.size() * source.rank >= SINGLE_FROM;
        let grams = Grams::new(tensor.in_single_precision(single))?;
        if single && grams.extremes().any(|(most, least)| least < SINGLE_RESOLUTION * most) {
            return Self::new(source, false);
        }
        let (rank, full) = shown_rank(source, &grams.spectra.values);
        let full_modes = grams.extremes().zip(&full).filter(|(_, full)| **full);
        let weakest = full_modes.map(|((_, least), _)| least).fold(0.0, f64::max);
        let is_gap = |[a, b]: &[f64; 2]| *a > MIN_WEIGHT_GAP * MIN_WEIGHT_GAP * b;
        let mut spectra = grams.spectra.values.iter().zip(&full);
        let has_gap = spectra.all(|(values, full)| !full || values.array_windows().any(is_gap));
        let (source, cut, grams) = if tensor.shape().iter().all(|&length| length <= rank) {
            // Thin passes are limited by reading, so only single-precision entries gain.
            let is_stored_single = tensor.stored_epsilon() > f64::EPSILON;
            (tensor.in_single_precision(single && is_stored_single), None, grams)
        } else {
            let leading =
                |vectors: &Mat<W>| vectors.subcols(0, rank.min(vectors.ncols())).to_owned();
            let bases: Vec<_> = grams.spectra.vectors.iter().map(leading).collect();
            let cut = project(tensor, bases.iter().enumerate())?;
            let grams = Grams::new(cut.dense())?;
            (tensor, Some((cut, bases)), grams)
        };
        Ok(Self { source, cut, single, weakest, has_gap, discarded, grams, rank, full })
    }

    pub fn tensor(&self) -> TensorRef<'_, W> {
        self.cut.as_ref().map_or(self.source, |(cut, _)| cut.dense())
    }

    pub fn squared_norm(&self) -> f64 {
        self.grams.spectra.values[0].iter().sum()
    }

    /// The bases of this tensor in the source, if they differ.
    pub fn bases(&self) -> Option<&[Mat<W>]> {
        self.cut.as_ref().map(|(_, bases)| &bases[..])
    }

    /// Whether a component could be two that nearly coincide, given the size of the second term in
    /// its slices, and the error of its split. Their difference would be a direction about as weak
    /// as that term in every mode, and their sum would stand out among equal weights.
    pub fn could_hide_pair(
        &self,
        second_term: f64,
        count: usize,
        squared_error: f64,
    ) -> Result<bool, Error> {
        let noise = squared_error / (count * self.full.iter().filter(|&&full| full).count()) as f64;
        let weak = self.weakest < NOISE_MARGIN * noise + 4.0 * second_term * second_term;
        Ok((weak || self.cut.is_some()) && !self.weights_are_alike()?)
    }

    /// Whether single precision, rather than noise, limits a split of `count` components that
    /// ended with this error.
    pub fn is_too_coarse(&self, count: usize, squared_error: f64) -> bool {
        let rank = self.rank as f64;
        let noise =
            squared_error * rank / (count * self.source.order() * self.source.size()) as f64;
        // What the rounding of a Gram matrix, and what noise, do to a dual vector.
        let too_coarse = |(most, least): (f64, f64)| {
            let rounding = 2e-7 * most;
            rounding * rounding / (least * rank) > 0.02 * noise * rank
        };
        self.single
            && (squared_error < 1e-9 * self.squared_norm() || self.grams.extremes().any(too_coarse))
    }
}

/// The rank to split at, and the modes that have it. A direction that holds only noise would
/// draw the dual vectors to itself.
fn shown_rank<W: Wide>(source: Source<W>, spectra: &[Vec<f64>]) -> (usize, Vec<bool>) {
    let Source { tensor, rank, least_rank, discarded } = source;
    let noise = discarded.squared_norm / discarded.entry_count.max(1) as f64;
    let noise_edge =
        |values: &[f64]| compute_noise_edge(noise, (values.len(), tensor.size() / values.len()));
    let at_gap = |values: &Vec<f64>| {
        // Collinear factors put a gap after their mean direction, far below the rank, and two
        // components that nearly coincide put one before the last direction.
        let credible = |&found: &usize| {
            let is_noise = if noise > 0.0 {
                values[found] < noise_edge(values)
            } else {
                found + 1 < values.len()
            };
            (is_noise && 2 * found > rank) || values[found] <= 1e-13 * values[0]
        };
        rank_at_gap(values).filter(credible).unwrap_or(values.len())
    };
    let above_noise = |values: &Vec<f64>| {
        let found = values.partition_point(|&value| value > noise_edge(values));
        if found > least_rank { found } else { values.len() }
    };
    let ranks: Vec<_> = spectra.iter().map(at_gap).collect();
    let shown = second_largest(&ranks);
    let shown = shown.min(second_largest(&Vec::from_iter(spectra.iter().map(above_noise))));
    let rank = shown.max(least_rank);
    let full =
        ranks.iter().zip(tensor.shape()).map(|(&own, &length)| own >= shown && length >= rank);
    (rank, full.collect())
}

/// The squared singular value above which a direction is more than white noise of this `variance`,
/// in a matrix of this `shape`.
pub(crate) fn compute_noise_edge(variance: f64, shape: (usize, usize)) -> f64 {
    let root_sum = (shape.0 as f64).sqrt() + (shape.1 as f64).sqrt();
    NOISE_MARGIN * variance * root_sum * root_sum
}

/// The highest rank that two modes reach.
pub(crate) fn second_largest(values: &[usize]) -> usize {
    let mut values = values.to_vec();
    values.sort_unstable();
    values[values.len() - 2]
}

/// `Bₙ · Mₙ` for each mode, where there are bases.
pub(crate) fn lifted<W: Wide>(bases: Option<&[Mat<W>]>, matrices: Vec<Mat<W>>) -> Vec<Mat<W>> {
    let Some(bases) = bases else { return matrices };
    bases.iter().zip(&matrices).map(|(basis, matrix)| product(basis, matrix)).collect()
}

/// `Bₙᴴ · Mₙ` for each mode, where there are bases.
pub(crate) fn lowered<W: Wide>(bases: Option<&[Mat<W>]>, matrices: Vec<Mat<W>>) -> Vec<Mat<W>> {
    let Some(bases) = bases else { return matrices };
    bases.iter().zip(&matrices).map(|(basis, matrix)| product(basis.adjoint(), matrix)).collect()
}
