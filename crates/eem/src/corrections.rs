//! The corrections that need a second measurement: inner filter, blank and Raman units.

use crate::absorbance::Absorbance;
use crate::eems::{Eems, compute_mean};
use crate::error::{Error, Result};
use crate::wavelengths::{find_wavelength, interpolate};

/// The excitation, and the range of emission, of the Raman peak that defines the unit, in nm.
const RAMAN_EXCITATION: f64 = 350.0;
const RAMAN_EMISSION: [f64; 2] = [371.0, 428.0];
/// The sum of both absorbances above which the correction is no longer accurate.
const MAX_RELIABLE_ABSORBANCE: f64 = 1.5;
/// No light passes at this sum, so the values are in another unit.
const MAX_ABSORBANCE: f64 = 20.0;

/// The measurements that correct the samples. Each correction applies if its measurement is given.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Corrections {
    /// For [`Eems::correct_inner_filter`].
    pub absorbance: Option<Absorbance>,
    /// For [`Eems::subtract_blank`] and [`Eems::convert_to_raman_units`].
    pub blank: Option<Eems>,
}

impl Eems {
    /// Multiplies each entry by `10^((A(ex) + A(em)) / 2)`, for its sample's absorbance `A`.
    pub fn correct_inner_filter(&mut self, absorbance: &Absorbance) -> Result<()> {
        let (mut factors, mut opaque_count) = (Vec::new(), 0);
        for (spectrum, sample) in
            absorbance.match_samples(&self.samples)?.into_iter().zip(&self.samples)
        {
            let axes = [spectrum.resample(&self.emission)?, spectrum.resample(&self.excitation)?];
            let total: f64 =
                axes.iter().map(|axis| axis.iter().fold(0.0, |max, a| a.abs().max(max))).sum();
            if total > MAX_ABSORBANCE {
                let detail = format!(
                    "must be decadic and for a cell of 1 cm, but adds up to {total} for {sample:?}"
                );
                return Err(Error::invalid_option("absorbance", detail));
            }
            opaque_count += usize::from(total > MAX_RELIABLE_ABSORBANCE);
            factors.push(
                axes.map(|axis| Vec::from_iter(axis.into_iter().map(|a| 10f64.powf(a / 2.0)))),
            );
        }
        if opaque_count > 0 {
            self.notes.push(format!(
                "the absorbance adds up to over {MAX_RELIABLE_ABSORBANCE} in {opaque_count} of the \
                 samples, where the inner-filter correction is inaccurate"
            ));
        }
        self.update_entries(|[sample, row, column], x| {
            x * factors[sample][0][row] * factors[sample][1][column]
        });
        Ok(())
    }

    /// Subtracts the mean of the replicates in `blank`, whose axes must hold these wavelengths.
    pub fn subtract_blank(&mut self, blank: &Self) -> Result<()> {
        let offsets = self.locate_in_blank(blank)?;
        let (mean, width) = (blank.average_replicates(), self.excitation.len());
        self.update_entries(|[_, row, column], entry| entry - mean[offsets[row * width + column]]);
        Ok(())
    }

    /// Divides by the trapezoid integral of `blank` at excitation 350 nm, over emission 371 to
    /// 428 nm. Returns that integral.
    pub fn convert_to_raman_units(&mut self, blank: &Self) -> Result<f64> {
        let (mean, width, [start, end]) =
            (blank.average_replicates(), blank.excitation.len(), RAMAN_EMISSION);
        let get_intensity = |row: usize| {
            interpolate(&blank.excitation, |column| mean[row * width + column], RAMAN_EXCITATION)
                .unwrap_or(f64::NAN)
        };
        let inner = blank.emission.iter().copied().filter(|&x| start < x && x < end);
        let points = [start].into_iter().chain(inner).chain([end]);
        let points = Vec::from_iter(
            points.map(|x| (x, interpolate(&blank.emission, get_intensity, x).unwrap_or(f64::NAN))),
        );
        let area: f64 = points.array_windows().map(|[a, b]| (b.0 - a.0) * (a.1 + b.1) / 2.0).sum();
        if !area.is_normal() || area < 0.0 {
            let detail = format!(
                "needs a blank with the Raman peak at excitation {RAMAN_EXCITATION} nm and emission \
                 {start} to {end} nm, but {}",
                if area.is_nan() {
                    "values are missing there".into()
                } else {
                    format!("its area is {area}")
                }
            );
            return Err(Error::invalid_option("raman_units", detail));
        }
        self.update_entries(|_, entry| entry / area);
        Ok(area)
    }

    /// Drops the samples that are a replicate of `blank`, as where both are in one directory.
    pub(crate) fn drop_blanks(self, blank: &Self) -> Result<Self> {
        let offsets = self.locate_in_blank(blank)?;
        let is_blank = |&sample: &usize| {
            (0..blank.samples.len()).map(|index| blank.get_matrix(index)).any(|replicate| {
                let mut pairs = self.get_matrix(sample).iter().zip(&offsets);
                pairs.all(|(entry, &offset)| entry.to_bits() == replicate[offset].to_bits())
            })
        };
        let (dropped, kept): (Vec<_>, Vec<_>) = (0..self.samples.len()).partition(is_blank);
        if dropped.is_empty() {
            return Ok(self);
        }
        let get_names =
            |indices: &[usize]| Vec::from_iter(indices.iter().map(|&i| self.samples[i].clone()));
        let get_entry = |[i, j, k]: [usize; 3]| self.tensor.view().get(&[kept[i], j, k]);
        let eems = Self::from_fn(get_names(&kept), &self.emission, &self.excitation, get_entry)?;
        let note = format!("left out {}: it is the blank", get_names(&dropped).join(", "));
        Ok(Self { notes: [self.notes, vec![note]].concat(), ..eems })
    }

    /// For each entry of a matrix, its offset in a matrix of `blank`.
    fn locate_in_blank(&self, blank: &Self) -> Result<Vec<usize>> {
        let locate = |name: &str, own: &[f64], other: &[f64]| -> Result<Vec<usize>> {
            let reject =
                |x| Error::invalid_option("blank", format!("lacks the samples' {name} of {x} nm"));
            own.iter().map(|&x| find_wavelength(other, x).ok_or_else(|| reject(x))).collect()
        };
        let rows = locate("emission", &self.emission, &blank.emission)?;
        let columns = locate("excitation", &self.excitation, &blank.excitation)?;
        Ok(rows
            .iter()
            .flat_map(|row| columns.iter().map(move |column| row * blank.excitation.len() + column))
            .collect())
    }

    fn average_replicates(&self) -> Vec<f64> {
        let (entries, size) = (self.tensor.data(), self.matrix_size());
        (0..size)
            .map(|offset| compute_mean(entries[offset..].iter().step_by(size).copied()))
            .collect()
    }
}
