//! Which modes of a tensor are the samples, the emission and the excitation.

use std::str::FromStr;

use cpd::tensor_core::{Mat, Scalar, Tensor, TensorRef};
use cpd::{Warning, WarningKind};
use serde::Deserialize;
use tensor_io::{AnyTensor, Dataset, ModeLabels};

use crate::eems::{EMISSION, EXCITATION, Eems, compute_mean};
use crate::error::{Error, Result};
use crate::wavelengths::{PLAUSIBLE, TOLERANCE, find_wavelength, interpolate, parse_wavelengths};

/// Entries closer than this to the diagonal, in nm, may be Rayleigh scatter.
const DIAGONAL_MARGIN: f64 = 20.0;
/// The difference in [`compute_anti_stokes_fraction`] that decides between two orientations.
const DECISIVE_DIFFERENCE: f64 = 0.2;
/// The ratio in [`measure_diagonal`] that does.
const DECISIVE_RATIO: f64 = 3.0;

/// The first and last wavelength of an evenly spaced axis, in nm. It parses from `250:450`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct WavelengthRange(pub f64, pub f64);

impl FromStr for WavelengthRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse =
            |(a, b): (&str, &str)| Some(Self(a.trim().parse().ok()?, b.trim().parse().ok()?));
        let range = text.split_once(':').and_then(parse);
        range.ok_or_else(|| Error::invalid("expected the first and last wavelength, as in 250:450"))
    }
}

/// The axes that the input lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct AxisRanges {
    /// The first and last excitation wavelength, where the files lack them
    #[cfg_attr(feature = "clap", arg(long, value_name = "A:B"))]
    pub excitation: Option<WavelengthRange>,
    /// The first and last emission wavelength, where the files lack them
    #[cfg_attr(feature = "clap", arg(long, value_name = "A:B"))]
    pub emission: Option<WavelengthRange>,
}

/// One assignment of the modes.
#[derive(Clone)]
struct Candidate {
    /// The modes of the emission and the excitation.
    modes: [usize; 2],
    /// Their wavelengths, in the tensor's order.
    axes: [Vec<f64>; 2],
}

impl Eems {
    /// Finds the axes of one matrix, or of a tensor of samples. The names of the modes tell emission
    /// from excitation, and otherwise the data does: light is emitted above its excitation.
    pub fn from_dataset(dataset: &Dataset, ranges: &AxisRanges) -> Result<Self> {
        Self::arrange(dataset, ranges, None)
    }

    /// As [`from_dataset`](Self::from_dataset), for a blank. Its axes must hold those of `samples`.
    pub fn from_blank(dataset: &Dataset, ranges: &AxisRanges, samples: &Self) -> Result<Self> {
        Self::arrange(dataset, ranges, Some(samples))
    }

    fn arrange(dataset: &Dataset, ranges: &AxisRanges, samples: Option<&Self>) -> Result<Self> {
        match &dataset.tensor {
            AnyTensor::F32(tensor) => Self::arrange_entries(tensor, dataset, ranges, samples),
            AnyTensor::F64(tensor) => Self::arrange_entries(tensor, dataset, ranges, samples),
            _ => Err(Error::invalid("fluorescence intensities cannot be complex")),
        }
    }

    fn arrange_entries<T: Scalar<Wide = f64>>(
        entries: &Tensor<T>,
        dataset: &Dataset,
        ranges: &AxisRanges,
        samples: Option<&Self>,
    ) -> Result<Self> {
        let tensor = entries.dense();
        let mut candidates = list_candidates(tensor.shape(), &dataset.labels, ranges)?;
        if let Some(samples) = samples.filter(|s| candidates.iter().any(|c| c.covers(s))) {
            candidates.retain(|candidate| candidate.covers(samples));
        }
        let Candidate { modes, axes } = choose_candidate(candidates, tensor, &dataset.labels)?;
        let sample_mode = find_sample_mode(modes);
        let count = tensor.shape().get(sample_mode).copied().unwrap_or(1);
        let names = dataset.labels.get(sample_mode).and_then(|mode| mode.labels.clone());
        let names = names.unwrap_or_else(|| (0..count).map(|index| index.to_string()).collect());
        let eems = Self::from_fn(names, &axes[0], &axes[1], |[sample, row, column]| {
            let mut index = [sample; 3];
            (index[modes[0]], index[modes[1]]) = (row, column);
            entries.view().get(&index[..tensor.order()]).widen()
        })?;
        Ok(Self { notes: dataset.notes.clone(), ..eems })
    }
}

/// The warning for a tensor with two modes of wavelengths and a ridge of scatter.
pub fn check_for_scatter(tensor: TensorRef<f64>, labels: &[ModeLabels]) -> Option<Warning> {
    let candidates = list_candidates(tensor.shape(), labels, &AxisRanges::default()).ok()?;
    let mean = choose_candidate(candidates, tensor, labels).ok()?.average_samples(tensor).ok()?;
    let message = "this looks like fluorescence data with its scatter still in, which will become \
                   components; `ranksplit eem` removes it first, as does ranksplit.eem in Python";
    mean.has_strong_ridge().then(|| Warning { kind: WarningKind::Scatter, message: message.into() })
}

/// The third mode, which a single matrix lacks.
fn find_sample_mode(modes: [usize; 2]) -> usize {
    3 - modes[0] - modes[1]
}

/// 0 for a name such as `Em (nm)`, and 1 for one such as `excitation`.
fn parse_axis_name(mode: Option<&ModeLabels>) -> Option<usize> {
    let name = mode?.name.as_ref()?.to_lowercase();
    let has_word =
        |known: &[&str]| name.split(|c: char| !c.is_alphabetic()).any(|word| known.contains(&word));
    match (has_word(&["em", EMISSION]), has_word(&["ex", "exc", EXCITATION])) {
        (true, false) => Some(0),
        (false, true) => Some(1),
        _ => None,
    }
}

/// The one or two assignments that the names, the labels and `ranges` allow.
fn list_candidates(
    shape: &[usize],
    labels: &[ModeLabels],
    ranges: &AxisRanges,
) -> Result<Vec<Candidate>> {
    if !matches!(shape.len(), 2 | 3) || shape.contains(&0) {
        return Err(Error::invalid(format!(
            "fluorescence data is a matrix or a stack of matrices, and this has shape {shape:?}"
        )));
    }
    let find_named =
        |axis| (0..shape.len()).find(|&mode| parse_axis_name(labels.get(mode)) == Some(axis));
    let holds_wavelengths = |&mode: &usize| {
        labels.get(mode).is_some_and(|axis| {
            axis.name.as_deref() != Some("sample") && parse_wavelengths(axis).is_some()
        })
    };
    let assignments = match (find_named(0), find_named(1)) {
        (Some(emission), Some(excitation)) => vec![[emission, excitation]],
        _ => {
            let last_two = [shape.len() - 2, shape.len() - 1];
            let mut pairs = [last_two, [0, 1], [0, 2]].into_iter();
            let [a, b] = pairs.find(|pair| pair.iter().all(holds_wavelengths)).unwrap_or(last_two);
            // The first assignment gives the error, so it takes a lone labelled mode for the emission.
            if holds_wavelengths(&b) && !holds_wavelengths(&a) {
                vec![[b, a], [a, b]]
            } else {
                vec![[a, b], [b, a]]
            }
        }
    };
    let make_candidate = |modes: [usize; 2]| -> Result<Candidate> {
        let resolve =
            |mode: usize, name, range| resolve_axis(labels.get(mode), shape[mode], name, range);
        let axes = [
            resolve(modes[0], EMISSION, ranges.emission)?,
            resolve(modes[1], EXCITATION, ranges.excitation)?,
        ];
        Ok(Candidate { modes, axes })
    };
    let mut results = Vec::from_iter(assignments.into_iter().map(make_candidate));
    if results.iter().any(Result::is_ok) {
        results.retain(Result::is_ok);
    }
    results.into_iter().collect()
}

fn resolve_axis(
    mode: Option<&ModeLabels>,
    length: usize,
    name: &'static str,
    range: Option<WavelengthRange>,
) -> Result<Vec<f64>> {
    let reject = |detail: String| Err(Error::invalid_option(name, detail));
    match (mode.and_then(parse_wavelengths), range) {
        (Some(axis), None) => Ok(axis),
        (Some(axis), Some(WavelengthRange(first, last))) => {
            let ends = (axis[0], axis[length - 1]);
            if (ends.0 - first).abs().max((ends.1 - last).abs()) <= TOLERANCE {
                return Ok(axis);
            }
            reject(format!(
                "gives an axis that the input lacks, but the input has {}:{}; to crop it, select {name}={first}:{last}",
                ends.0, ends.1
            ))
        }
        (None, None) => reject(format!(
            "must give the first and last wavelength, as the input does not hold those of its {length} {name} steps"
        )),
        (None, Some(WavelengthRange(first, last)))
            if PLAUSIBLE.contains(&first) && PLAUSIBLE.contains(&last) =>
        {
            let step = (last - first) / (length - 1).max(1) as f64;
            Ok((0..length)
                .map(|index| (1e6 * (first + step * index as f64)).round() / 1e6)
                .collect())
        }
        (None, Some(_)) => {
            reject(format!("must lie from {} to {} nm", PLAUSIBLE.start(), PLAUSIBLE.end()))
        }
    }
}

fn choose_candidate(
    mut candidates: Vec<Candidate>,
    tensor: TensorRef<f64>,
    labels: &[ModeLabels],
) -> Result<Candidate> {
    let [first, second] = &candidates[..] else { return Ok(candidates.swap_remove(0)) };
    let means = [first.average_samples(tensor)?, second.average_samples(tensor)?];
    let difference =
        compute_anti_stokes_fraction(&means[0]) - compute_anti_stokes_fraction(&means[1]);
    let find_only = |flags: [bool; 2]| (flags[0] != flags[1]).then_some(usize::from(flags[1]));
    let is_named =
        |c: &Candidate| (0..2).any(|axis| parse_axis_name(labels.get(c.modes[axis])) == Some(axis));
    // Where both axes come from options, a wrong assignment displaces the Rayleigh ridge.
    let has_own_ridge = |index: usize| {
        let [own, other] = [index, 1 - index].map(|index| measure_diagonal(&means[index]));
        first.axes[0] != second.axes[1]
            && own > DECISIVE_RATIO * other.abs()
            && means[index].has_strong_ridge()
    };
    let index = find_only([difference < -DECISIVE_DIFFERENCE, difference > DECISIVE_DIFFERENCE])
        .or_else(|| find_only([is_named(first), is_named(second)]))
        .or_else(|| find_only([0, 1].map(has_own_ridge)));
    let index = index.ok_or_else(|| {
        let detail =
            "must name the modes emission and excitation, as the data does not tell them apart";
        Error::invalid_option("mode_names", detail)
    })?;
    Ok(candidates.swap_remove(index))
}

/// The fraction of the intensity that is emitted below its excitation: near 0 for fluorescence.
fn compute_anti_stokes_fraction(mean: &Eems) -> f64 {
    let shifts = mean.emission.iter().flat_map(|em| mean.excitation.iter().map(move |ex| em - ex));
    let mut sums = [0.0; 2];
    for (shift, entry) in shifts.zip(mean.get_matrix(0)) {
        if shift.abs() > DIAGONAL_MARGIN && !entry.is_nan() {
            sums[usize::from(shift > 0.0)] += entry;
        }
    }
    sums[0].abs() / (sums[0].abs() + sums[1].abs())
}

/// The mean intensity where the emission equals the excitation.
fn measure_diagonal(mean: &Eems) -> f64 {
    let get_entry = |(column, &wavelength): (usize, &f64)| {
        interpolate(&mean.emission, |row| mean.tensor.view().get(&[0, row, column]), wavelength)
    };
    compute_mean(mean.excitation.iter().enumerate().filter_map(get_entry))
}

impl Candidate {
    fn covers(&self, samples: &Eems) -> bool {
        self.axes.iter().zip([&samples.emission, &samples.excitation]).all(|(axis, required)| {
            let mut axis = axis.clone();
            axis.sort_by(f64::total_cmp);
            required.iter().all(|&wavelength| find_wavelength(&axis, wavelength).is_some())
        })
    }

    /// The mean of the samples, as a set of one. It is missing where all of them are.
    fn average_samples(&self, tensor: TensorRef<f64>) -> Result<Eems> {
        let mode = find_sample_mode(self.modes);
        let sum = |tensor: TensorRef<f64>| -> Result<Tensor<f64>> {
            Ok(match tensor.shape().get(mode) {
                Some(&count) => tensor.contract(mode, Mat::ones(count, 1).as_ref())?,
                None => tensor.to_tensor()?,
            })
        };
        let (sums, counts) = (sum(tensor.zero_filled())?, sum(tensor.mask())?);
        Eems::from_fn(vec![String::new()], &self.axes[0], &self.axes[1], |[_, row, column]| {
            let mut index = [0; 3];
            (index[self.modes[0]], index[self.modes[1]]) = (row, column);
            let index = &index[..tensor.order()];
            Some(sums.view().get(index) / counts.view().get(index))
                .filter(|x| x.is_finite())
                .unwrap_or(f64::NAN)
        })
    }
}
