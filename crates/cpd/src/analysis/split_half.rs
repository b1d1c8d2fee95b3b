//! Split-half validation: whether independent sets of samples give the same components.

use tensor_core::{Kruskal, Mat, Tensor, TensorOperator, TensorRef, Wide};

use super::guided::{decompose_guided, impute};
use super::runs::select_slices;
use crate::control::Control;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::compare::{CompareOptions, compare_with};
use crate::model::factors::compute_overlap;
use crate::options::{DecomposeOptions, ObjectiveSettings};
use crate::pipeline::decompose;
use crate::validation::require_resident;
use crate::warnings::{Warning, WarningKind};

/// The samples are dealt in turn into this many groups: A, B, C and D.
const GROUP_COUNT: usize = 4;
/// The observed fraction from which the halves are searched on an imputed copy.
const MIN_GUIDED_FRACTION: f64 = 0.6;
/// The fraction of the objective that the fit of a half may leave, if the caller asks for less.
const MIN_TOLERANCE: f64 = 1e-5;

/// The options of [`validate`].
#[derive(Debug, Clone, Default)]
pub struct ValidateOptions {
    /// The mode of the samples.
    pub mode: usize,
    /// The constraints and penalties of each fit.
    pub objective: ObjectiveSettings,
    /// The seed, the stopping rule of each fit, and the observer.
    pub control: Control,
}

/// How well the halves agree. Components are in the order of the model of all samples.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Validation {
    /// Whether `min_congruence` is above [`Validation::THRESHOLD`].
    pub passed: bool,
    /// The lowest value in `congruence`.
    pub min_congruence: f64,
    /// The modes that are compared: all but that of the samples.
    pub modes: Vec<usize>,
    /// The absolute value of Tucker's congruence, for each of [`Validation::PAIRS`], each of
    /// `modes`, and each component.
    pub congruence: Vec<Vec<Vec<f64>>>,
}

impl Validation {
    /// The congruence above which two loadings count as equal.
    pub const THRESHOLD: f64 = 0.95;
    /// The groups in each pair of halves.
    pub const PAIRS: [[&str; 2]; 3] = [["AB", "CD"], ["AC", "BD"], ["AD", "BC"]];
    /// The fewest samples that can be validated.
    pub const MIN_SAMPLE_COUNT: usize = GROUP_COUNT;

    /// The lowest congruence of `component` in the mode `modes[position]`, over all pairs.
    pub fn get_worst(&self, position: usize, component: usize) -> f64 {
        self.congruence.iter().map(|pair| pair[position][component]).fold(1.0, f64::min)
    }

    /// The warning for a model that did not pass.
    pub fn get_warning(&self) -> Option<Warning> {
        let message = format!(
            "halves of the samples give different components (congruence {:.3}, and {} is \
             needed); try a lower rank, or exclude outliers",
            self.min_congruence,
            Self::THRESHOLD
        );
        (!self.passed).then_some(Warning { kind: WarningKind::NotReproducible, message })
    }
}

/// The result of [`validate`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SplitHalf<W> {
    /// Whether the model passed, and the congruences.
    pub validation: Validation,
    /// The model of all samples.
    pub model: Kruskal<W>,
    /// The models of each pair of halves, with the order and the signs of `model`.
    pub halves: Vec<[Kruskal<W>; 2]>,
}

/// Fits all samples and three pairs of halves of them, and compares the halves of each pair.
///
/// ```
/// use cpd::{Synthetic, ValidateOptions, validate};
///
/// let (tensor, _) = Synthetic::new(3).shape(&[20, 12, 14]).generate::<f64>()?;
/// assert!(validate(tensor.view(), 3, &ValidateOptions::default())?.validation.passed);
/// assert!(!validate(tensor.view(), 5, &ValidateOptions::default())?.validation.passed);
/// # Ok::<(), cpd::Error>(())
/// ```
pub fn validate<W: Wide>(
    tensor: impl TensorOperator<W>,
    rank: usize,
    options: &ValidateOptions,
) -> Result<SplitHalf<W>, Error> {
    let tensor = require_resident(&tensor)?;
    check_samples(tensor.shape(), options.mode)?;
    let driver = Driver::new(&options.control)?;
    let options = ValidateOptions { control: driver.create_nested_control(), ..options.clone() };
    let model = decompose(tensor, rank, &options.to_fit_options(0))?.model;
    validate_halves(&tensor.to_tensor()?, model, &options)
        .map_err(|error| driver.explain_cancellation(error))
}

/// [`validate`] where `model`, that of all samples, has been fitted already.
pub fn validate_halves<W: Wide>(
    tensor: &Tensor<W>,
    model: Kruskal<W>,
    options: &ValidateOptions,
) -> Result<SplitHalf<W>, Error> {
    let (mode, shape) = (options.mode, tensor.shape());
    check_samples(shape, mode)?;
    if model.shape() != shape {
        return Err(Error::shape_mismatch("the model", shape, &model.shape()));
    }
    let driver = Driver::new(&options.control)?;
    let options = ValidateOptions { control: driver.create_nested_control(), ..options.clone() };
    let observed_fraction =
        1.0 - tensor.dense().compute_statistics().missing as f64 / tensor.data().len() as f64;
    let is_guided = (MIN_GUIDED_FRACTION..1.0).contains(&observed_fraction);
    let guide = is_guided.then(|| impute(tensor, &model)).transpose()?;

    // The first half of pair `p` holds the groups 0 and `p + 1`.
    let fit_half = |pair: usize, side: usize| {
        let is_member = |i: &usize| [0, pair + 1].contains(&(i % GROUP_COUNT)) == (side == 0);
        let indices = Vec::from_iter((0..shape[mode]).filter(is_member));
        let half = select_slices(tensor, mode, &indices)?;
        let guide = guide.as_ref().map(|guide| select_slices(guide, mode, &indices)).transpose()?;
        let mut options = options.to_fit_options((1 + 2 * pair + side) as u64);
        restrict_objective(&mut options.settings.objective, shape.len(), mode, &indices)?;
        let tolerance = &mut options.control.settings.tolerance;
        *tolerance = tolerance.max(MIN_TOLERANCE);
        let guide: Option<TensorRef<W>> = guide.as_ref().map(Tensor::dense);
        decompose_guided(half.dense(), guide, model.rank(), &options).map(|fit| fit.model)
    };
    let compare_options = CompareOptions { skipped_modes: vec![mode], ignore_weights: true };
    let modes = Vec::from_iter((0..shape.len()).filter(|&other| other != mode));
    let (mut halves, mut congruence) = (Vec::new(), Vec::new());
    for pair in 0..Validation::PAIRS.len() {
        let (first, second) = rayon::join(|| fit_half(pair, 0), || fit_half(pair, 1));
        if driver.is_cancelled() {
            return Err(driver.cancellation_error());
        }
        let (first, second) = (first?, second?);
        let first = first.select(&compare_with(&model, &first, &compare_options)?.permutation);
        let comparison = compare_with(&first, &second, &compare_options)?;
        let second = second.select(&comparison.permutation);
        congruence.push(comparison.congruence);
        halves.push([align_signs(first, &model, mode)?, align_signs(second, &model, mode)?]);
    }
    let min_congruence = congruence.iter().flatten().flatten().copied().fold(1.0, f64::min);
    let passed = min_congruence > Validation::THRESHOLD;
    Ok(SplitHalf {
        validation: Validation { passed, min_congruence, modes, congruence },
        model,
        halves,
    })
}

impl ValidateOptions {
    fn to_fit_options<W: Wide>(&self, seed_offset: u64) -> DecomposeOptions<W> {
        let mut options = DecomposeOptions::default().control(self.control.clone());
        options.settings.objective = self.objective.clone();
        options.seed(self.control.settings.seed.wrapping_add(seed_offset))
    }
}

/// Keeps the parts of the objective's arrays that belong to the samples with these `indices`.
fn restrict_objective(
    objective: &mut ObjectiveSettings,
    order: usize,
    mode: usize,
    indices: &[usize],
) -> Result<(), Error> {
    if objective.symmetric.resolve_modes(order)?.contains(&mode) {
        return Err(Error::unsupported(
            "split-half validation",
            format!("a mode of samples that is not symmetric, unlike mode {mode}"),
        ));
    }
    let arrays = &mut objective.arrays;
    if let Some(columns) = arrays.fixed.get_mut(&mode) {
        *columns = Mat::from_fn(indices.len(), columns.ncols(), |i, k| columns[(indices[i], k)]);
    }
    if let Some(positions) = arrays.coordinates.get_mut(&mode) {
        *positions = indices.iter().map(|&index| positions[index]).collect();
    }
    // The weights' axes are the last modes, and one of length 1 holds for all samples.
    if let Some(weights) = &mut arrays.entry_weights
        && let Some(axis) = (mode + weights.shape().len()).checked_sub(order)
        && weights.shape()[axis] > 1
    {
        *weights = select_slices(weights, axis, indices)?.into();
    }
    Ok(())
}

fn check_samples(shape: &[usize], mode: usize) -> Result<(), Error> {
    match shape.get(mode) {
        None => Err(Error::InvalidMode { mode, order: shape.len().max(1) }),
        Some(&count @ ..Validation::MIN_SAMPLE_COUNT) => Err(Error::unsupported(
            "split-half validation",
            format!("at least {GROUP_COUNT} samples, and mode {mode} has {count}"),
        )),
        Some(_) => Ok(()),
    }
}

/// Gives each column the sign or phase of that in `reference`. `sample_mode` makes up for it.
fn align_signs<W: Wide>(
    half: Kruskal<W>,
    reference: &Kruskal<W>,
    sample_mode: usize,
) -> Result<Kruskal<W>, Error> {
    let (weights, mut factors) = half.into_parts();
    for mode in (0..factors.len()).filter(|&mode| mode != sample_mode) {
        for r in 0..weights.len() {
            let overlap = compute_overlap(
                factors[mode].col_as_slice(r),
                reference.factors()[mode].col_as_slice(r),
            );
            if overlap.abs2().is_normal() {
                let phase = overlap.times(overlap.abs2().sqrt().recip());
                factors[mode].col_as_slice_mut(r).iter_mut().for_each(|x| *x *= phase);
                factors[sample_mode]
                    .col_as_slice_mut(r)
                    .iter_mut()
                    .for_each(|x| *x *= phase.conj());
            }
        }
    }
    Ok(Kruskal::new(weights, factors)?)
}
