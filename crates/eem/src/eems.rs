//! A set of excitation-emission matrices on one grid.

use cpd::tensor_core::{Layout, Tensor};
use rayon::prelude::*;
use tensor_io::{AnyTensor, Dataset, ModeLabels};

use crate::error::{Error, Result};
use crate::wavelengths::{interpolate, make_labels};

pub(crate) const EMISSION: &str = "emission";
pub(crate) const EXCITATION: &str = "excitation";

/// Intensities as samples × emission × excitation, with both axes ascending. NaN is missing.
#[derive(Debug, Clone, PartialEq)]
pub struct Eems {
    pub(crate) samples: Vec<String>,
    pub(crate) emission: Vec<f64>,
    pub(crate) excitation: Vec<f64>,
    /// In C order.
    pub(crate) tensor: Tensor<f64>,
    pub(crate) notes: Vec<String>,
}

impl Eems {
    /// The matrices whose entry is `get_entry` of the indices of the sample, the emission and the
    /// excitation. The wavelengths, in nanometres, may have any order.
    pub fn from_fn(
        samples: Vec<String>,
        emission: &[f64],
        excitation: &[f64],
        get_entry: impl Fn([usize; 3]) -> f64 + Sync,
    ) -> Result<Self> {
        let (rows, columns) = (sort_axis(EMISSION, emission)?, sort_axis(EXCITATION, excitation)?);
        if samples.is_empty() {
            return Err(Error::invalid("there is no sample"));
        }
        let mut eems = Self {
            tensor: Tensor::zeros(&[samples.len(), rows.len(), columns.len()], Layout::C)?,
            samples,
            emission: rows.iter().map(|&row| emission[row]).collect(),
            excitation: columns.iter().map(|&column| excitation[column]).collect(),
            notes: Vec::new(),
        };
        eems.update_entries(|[i, j, k], _| get_entry([i, rows[j], columns[k]]));
        match eems.tensor.dense().compute_statistics().infinite {
            None => Ok(eems),
            Some(index) => Err(Error::invalid(format!(
                "sample {} is infinite at emission {} nm and excitation {} nm",
                eems.samples[index[0]], eems.emission[index[1]], eems.excitation[index[2]]
            ))),
        }
    }

    /// The name of each sample.
    pub fn samples(&self) -> &[String] {
        &self.samples
    }

    /// The emission wavelengths.
    pub fn emission(&self) -> &[f64] {
        &self.emission
    }

    /// The excitation wavelengths.
    pub fn excitation(&self) -> &[f64] {
        &self.excitation
    }

    /// The intensities, in C order.
    pub fn tensor(&self) -> &Tensor<f64> {
        &self.tensor
    }

    /// What was left out of the input, and other remarks of the steps so far.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The matrix of one sample, row by row.
    ///
    /// # Panics
    /// If there is no such sample.
    pub fn get_matrix(&self, sample: usize) -> &[f64] {
        &self.tensor.data()[sample * self.matrix_size()..][..self.matrix_size()]
    }

    /// The names and labels of the three modes.
    pub fn to_labels(&self) -> Vec<ModeLabels> {
        vec![
            ModeLabels { name: Some("sample".into()), labels: Some(self.samples.clone()) },
            make_labels(EMISSION, &self.emission),
            make_labels(EXCITATION, &self.excitation),
        ]
    }

    /// The tensor with its labels and notes.
    pub fn into_dataset(self) -> Dataset {
        let labels = self.to_labels();
        Dataset { labels, notes: self.notes, ..Dataset::new(AnyTensor::F64(self.tensor)) }
    }

    /// Divides each sample by the standard deviation of its entries, or by 1 where that is zero.
    /// Returns the divisors.
    pub fn normalize(&mut self) -> Vec<f64> {
        let matrices = self.tensor.data().par_chunks(self.matrix_size());
        let divisors: Vec<_> = matrices.map(|matrix| compute_divisor(matrix.iter())).collect();
        self.update_entries(|[sample, ..], entry| entry / divisors[sample]);
        divisors
    }

    /// A copy without missing entries: each scan is interpolated along emission.
    pub(crate) fn interpolate_missing(&self) -> Tensor<f64> {
        let (mut filled, width) = (self.tensor.clone(), self.excitation.len());
        filled.data_mut().par_chunks_mut(self.matrix_size()).for_each(|matrix| {
            for column in 0..width {
                let scan = self.emission.iter().zip(matrix.iter().skip(column).step_by(width));
                let (axis, values): (Vec<f64>, Vec<f64>) =
                    scan.filter(|(_, x)| !x.is_nan()).unzip();
                let scan = self.emission.iter().zip(matrix.iter_mut().skip(column).step_by(width));
                for (&wavelength, entry) in scan.filter(|(_, x)| x.is_nan()) {
                    let nearest = if axis.first() < Some(&wavelength) {
                        values.last()
                    } else {
                        values.first()
                    };
                    *entry = interpolate(&axis, |i| values[i], wavelength)
                        .or(nearest.copied())
                        .unwrap_or(0.0);
                }
            }
        });
        filled
    }

    pub(crate) fn matrix_size(&self) -> usize {
        self.emission.len() * self.excitation.len()
    }

    /// Replaces each entry by `update` of its indices and its value.
    pub(crate) fn update_entries(&mut self, update: impl Fn([usize; 3], f64) -> f64 + Sync) {
        let (size, width) = (self.matrix_size(), self.excitation.len());
        self.tensor.data_mut().par_chunks_mut(size).enumerate().for_each(|(sample, matrix)| {
            for (row, entries) in matrix.chunks_mut(width).enumerate() {
                for (column, entry) in entries.iter_mut().enumerate() {
                    *entry = update([sample, row, column], *entry);
                }
            }
        });
    }
}

/// The standard deviation of the values that are not NaN, or 1 where that is zero.
pub(crate) fn compute_divisor<'a>(values: impl Iterator<Item = &'a f64> + Clone) -> f64 {
    // In units of the largest value, no square overflows.
    let largest = values.clone().fold(0.0, |largest, x| x.abs().max(largest));
    let scaled = values.map(|x| x / largest);
    let mean = compute_mean(scaled.clone());
    let deviation = largest * compute_mean(scaled.map(|x| (x - mean).powi(2))).sqrt();
    if deviation.is_normal() { deviation } else { 1.0 }
}

/// The mean of the values that are not NaN, or NaN if there are none.
pub(crate) fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let observed = values.filter(|x| !x.is_nan());
    let (sum, count) = observed.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
    sum / count
}

/// The indices of the wavelengths in ascending order.
fn sort_axis(name: &str, wavelengths: &[f64]) -> Result<Vec<usize>> {
    if wavelengths.is_empty() || !wavelengths.iter().all(|x| x.is_finite() && *x > 0.0) {
        return Err(Error::invalid(format!("the {name} axis needs positive wavelengths")));
    }
    let mut indices = Vec::from_iter(0..wavelengths.len());
    indices.sort_by(|&a, &b| wavelengths[a].total_cmp(&wavelengths[b]));
    match indices.windows(2).find(|pair| wavelengths[pair[0]] == wavelengths[pair[1]]) {
        Some(pair) => {
            Err(Error::invalid(format!("{name} {} nm is repeated", wavelengths[pair[0]])))
        }
        None => Ok(indices),
    }
}
