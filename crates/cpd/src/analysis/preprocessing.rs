//! Centring across modes, then scaling within modes (Bro and Smilde 2003).
//!
//! The data is `Σ offsets + scales ∘ Y`, and a model is fitted to `Y`. Missing entries are skipped.

use std::collections::BTreeMap;

use tensor_core::{Tensor, TensorOperator, TensorRef, Wide};

use super::runs::for_each_run;
use crate::error::Error;
use crate::options::ModeSet;
use crate::validation::{ValidatedTensor, require_resident};

/// Several modes interact, so they are repeated until a sweep changes less than this fraction.
const TOLERANCE: f64 = 1e-10;
const MAX_SWEEPS: usize = 100;

/// The modes to centre and to scale.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct PreprocessingSettings {
    /// Subtract the mean across these modes, such as 0 for the samples
    #[cfg_attr(feature = "clap", arg(long, value_name = "MODES", default_value = "none"))]
    pub center: ModeSet,
    /// After centring, divide each slice of these modes by its root mean square
    #[cfg_attr(feature = "clap", arg(long, value_name = "MODES", default_value = "none"))]
    pub scale: ModeSet,
}

impl PreprocessingSettings {
    /// Rejects a mode that is both centred and in `nonneg`, as its loadings must sum to zero.
    pub fn check_nonneg(&self, nonneg: &ModeSet, order: usize) -> Result<(), Error> {
        let nonneg = nonneg.resolve_modes(order)?;
        match self.center.resolve_modes(order)?.into_iter().find(|mode| nonneg.contains(mode)) {
            None => Ok(()),
            Some(mode) => Err(Error::unsupported(
                format!("center across mode {mode}"),
                "negative loadings in that mode, so leave the mode out of nonneg",
            )),
        }
    }
}

/// The offsets and scales that were taken out of a tensor, each under its mode.
#[derive(Debug, Clone, PartialEq)]
pub struct Preprocessing<W> {
    /// The means across a mode: a tensor of the data's shape, with length 1 in that mode.
    pub offsets: BTreeMap<usize, Tensor<W>>,
    /// The divisor of each slice of a mode. That of a slice of zeros is 1.
    pub scales: BTreeMap<usize, Vec<f64>>,
}

impl<W> Default for Preprocessing<W> {
    fn default() -> Self {
        Self { offsets: BTreeMap::new(), scales: BTreeMap::new() }
    }
}

/// A centred and scaled copy of `tensor`, and what was taken out.
///
/// ```
/// use cpd::{ModeSet, PreprocessingSettings, Synthetic, preprocess};
///
/// let (tensor, _) = Synthetic::new(2).shape(&[8, 9, 10]).generate::<f64>()?;
/// let settings = PreprocessingSettings { center: ModeSet::Modes(vec![0]), scale: ModeSet::Modes(vec![1]) };
/// let (mut scaled, preprocessing) = preprocess(tensor.view(), &settings)?;
/// assert!((scaled.dense().squared_norm() - 720.0).abs() < 1e-9);
///
/// preprocessing.restore(&mut scaled)?;
/// assert!((scaled.data()[0] - tensor.data()[0]).abs() < 1e-12);
/// # Ok::<(), cpd::Error>(())
/// ```
pub fn preprocess<W: Wide>(
    tensor: impl TensorOperator<W>,
    settings: &PreprocessingSettings,
) -> Result<(Tensor<W>, Preprocessing<W>), Error> {
    let tensor = require_resident(&tensor)?;
    let center_modes = settings.center.resolve_modes(tensor.order())?;
    let scale_modes = settings.scale.resolve_modes(tensor.order())?;
    if let Some(mode) = center_modes.iter().find(|&&mode| tensor.shape()[mode] == 1) {
        return Err(Error::unsupported(format!("center across mode {mode}"), "two or more slices"));
    }
    Preprocessing::default().complete(tensor, &center_modes, &scale_modes)
}

impl<W: Wide> Preprocessing<W> {
    /// The same steps on another tensor. If its slices along `sample_mode` are new samples, they
    /// get their own scales and their own means across the other modes, which the result holds.
    pub fn apply(
        &self,
        tensor: impl TensorOperator<W>,
        sample_mode: Option<usize>,
    ) -> Result<(Tensor<W>, Self), Error> {
        let mut known = self.clone();
        let offsets =
            known.offsets.extract_if(.., |&mode, _| sample_mode.is_some_and(|m| m != mode));
        let center_modes = Vec::from_iter(offsets.map(|(mode, _)| mode));
        let scale_mode = sample_mode.filter(|mode| known.scales.remove(mode).is_some());
        known.complete(require_resident(&tensor)?, &center_modes, scale_mode.as_slice())
    }

    /// Takes `tensor`, such as a model's entries, back to the units of the data.
    pub fn restore(&self, tensor: &mut Tensor<W>) -> Result<(), Error> {
        self.check_shape(tensor.shape())?;
        for (&mode, scales) in &self.scales {
            for_each_run(tensor, mode, |index, _, run| {
                run.iter_mut().for_each(|x| *x = x.times(scales[index]));
            });
        }
        self.offsets.iter().try_for_each(|(&mode, offsets)| add_offsets(tensor, mode, offsets, 1.0))
    }

    /// Applies the offsets and scales in `self`, and estimates those of the listed modes.
    fn complete(
        mut self,
        original: TensorRef<W>,
        center_modes: &[usize],
        scale_modes: &[usize],
    ) -> Result<(Tensor<W>, Self), Error> {
        let validated = ValidatedTensor::new(original)?;
        self.check_shape(original.shape())?;
        let mut tensor = original.to_tensor::<W>()?;
        for (&mode, offsets) in &self.offsets {
            add_offsets(&mut tensor, mode, offsets, -1.0)?;
        }
        let is_exact = center_modes.len() < 2 || validated.missing_count() == 0;
        self.estimate_offsets(&mut tensor, center_modes, if is_exact { 1 } else { MAX_SWEEPS })?;
        self.scales.iter().for_each(|(&mode, scales)| divide_slices(&mut tensor, mode, scales));
        self.estimate_scales(&mut tensor, scale_modes);
        Ok((tensor, self))
    }

    fn estimate_offsets(
        &mut self,
        tensor: &mut Tensor<W>,
        modes: &[usize],
        max_sweeps: usize,
    ) -> Result<(), Error> {
        for _ in 0..max_sweeps {
            let mut change = 0.0;
            for &mode in modes {
                let means = compute_means(tensor, mode)?;
                add_offsets(tensor, mode, &means, -1.0)?;
                change += compute_norm(&means);
                match self.offsets.get_mut(&mode) {
                    Some(offsets) => add_offsets(offsets, mode, &means, 1.0)?,
                    None => _ = self.offsets.insert(mode, means),
                }
            }
            if max_sweeps > 1 && change <= TOLERANCE * compute_norm(tensor) {
                break;
            }
        }
        Ok(())
    }

    fn estimate_scales(&mut self, tensor: &mut Tensor<W>, modes: &[usize]) {
        for _ in 0..MAX_SWEEPS {
            let mut has_converged = true;
            for &mode in modes {
                let divisors = compute_divisors(tensor, mode);
                divide_slices(tensor, mode, &divisors);
                has_converged &= divisors.iter().all(|divisor| (divisor - 1.0).abs() <= TOLERANCE);
                let scales = self.scales.entry(mode).or_insert_with(|| vec![1.0; divisors.len()]);
                scales.iter_mut().zip(divisors).for_each(|(scale, divisor)| *scale *= divisor);
            }
            if has_converged || modes.len() < 2 {
                break;
            }
        }
    }

    fn check_shape(&self, shape: &[usize]) -> Result<(), Error> {
        let order = shape.len();
        let mut modes = self.offsets.keys().chain(self.scales.keys());
        if let Some(&mode) = modes.find(|&&mode| mode >= order) {
            return Err(Error::InvalidMode { mode, order });
        }
        for (&mode, offsets) in &self.offsets {
            let expected = collapse_mode(shape, mode);
            if offsets.shape() != expected {
                return Err(Error::shape_mismatch("the offsets", &expected, offsets.shape()));
            }
        }
        match self.scales.iter().find(|(mode, scales)| scales.len() != shape[**mode]) {
            Some((&mode, scales)) => {
                Err(Error::shape_mismatch("the scales", &[shape[mode]], &[scales.len()]))
            }
            None => Ok(()),
        }
    }
}

fn collapse_mode(shape: &[usize], mode: usize) -> Vec<usize> {
    [&shape[..mode], &[1], &shape[mode + 1..]].concat()
}

fn compute_norm<W: Wide>(tensor: &Tensor<W>) -> f64 {
    tensor.dense().compute_statistics().norm
}

/// A running mean is exact for a constant fibre, so scaling cannot amplify its rounding error.
fn compute_means<W: Wide>(tensor: &mut Tensor<W>, mode: usize) -> Result<Tensor<W>, Error> {
    let mut means = Tensor::<W>::zeros(&collapse_mode(tensor.shape(), mode), tensor.layout())?;
    let mut counts = vec![0.0; means.data().len()];
    for_each_run(tensor, mode, |_, offset, run| {
        let accumulators = means.data_mut()[offset..].iter_mut().zip(&mut counts[offset..]);
        for (&x, (mean, count)) in run.iter().zip(accumulators).filter(|(x, _)| !x.is_missing()) {
            *count += 1.0;
            *mean += (x - *mean).times(1.0 / *count);
        }
    });
    Ok(means)
}

fn add_offsets<W: Wide>(
    tensor: &mut Tensor<W>,
    mode: usize,
    offsets: &Tensor<W>,
    sign: f64,
) -> Result<(), Error> {
    let offsets = Tensor::from_fn(offsets.shape(), tensor.layout(), |i| offsets.view().get(i))?;
    for_each_run(tensor, mode, |_, offset, run| {
        run.iter_mut().zip(&offsets.data()[offset..]).for_each(|(x, y)| *x += y.times(sign));
    });
    Ok(())
}

/// The root mean square of each slice, or 1 where that is zero.
fn compute_divisors<W: Wide>(tensor: &mut Tensor<W>, mode: usize) -> Vec<f64> {
    // In units of the norm, no square overflows.
    let norm = compute_norm(tensor).max(f64::MIN_POSITIVE);
    let mut sums = vec![(0.0, 0.0); tensor.shape()[mode]];
    for_each_run(tensor, mode, |index, _, run| {
        let squares = run.iter().filter(|x| !x.is_missing()).map(|x| x.times(1.0 / norm).abs2());
        sums[index] = squares.fold(sums[index], |(sum, count), x| (sum + x, count + 1.0));
    });
    let divisors = sums.into_iter().map(|(sum, count)| norm * (sum / count).sqrt());
    divisors.map(|divisor| if divisor.is_normal() { divisor } else { 1.0 }).collect()
}

fn divide_slices<W: Wide>(tensor: &mut Tensor<W>, mode: usize, divisors: &[f64]) {
    for_each_run(tensor, mode, |index, _, run| {
        run.iter_mut().for_each(|x| *x = x.times(1.0 / divisors[index]));
    });
}
