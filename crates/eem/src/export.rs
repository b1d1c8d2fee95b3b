//! The results that a paper reports: Fmax, peak positions, and the file for the OpenFluor database.

use cpd::tensor_core::Mat;
use serde::Serialize;

use crate::analysis::Analysis;
use crate::eems::Eems;

/// A secondary peak is the highest point within this distance, in nm.
const PEAK_RADIUS: f64 = 20.0;
/// It also reaches this fraction of the highest peak.
const MIN_PEAK_FRACTION: f64 = 0.2;

/// The positions of a component's maxima, in nm.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Peak {
    /// `C1`, `C2`, ….
    pub component: String,
    /// The maximum of the excitation spectrum.
    pub excitation: f64,
    /// The maximum of the emission spectrum.
    pub emission: f64,
    /// The other maxima of the excitation spectrum.
    pub secondary_excitation: Vec<f64>,
}

/// The name of the component with this `index`: `C1` for 0.
pub fn name_component(index: usize) -> String {
    format!("C{}", index + 1)
}

impl Analysis {
    /// The intensity of each component at its maximum, as samples × components, in the units of the
    /// corrected samples.
    pub fn compute_fmax(&self) -> Mat<f64> {
        let (weights, factors) = (self.model.weights(), self.model.factors());
        let get_height =
            |r: usize| weights[r] * factors[1].col(r).norm_max() * factors[2].col(r).norm_max();
        let heights = Vec::from_iter((0..weights.len()).map(get_height));
        Mat::from_fn(factors[0].nrows(), weights.len(), |sample, r| {
            heights[r] * factors[0][(sample, r)]
        })
    }

    /// The steps before the fit, in words.
    pub fn list_steps(&self) -> Vec<String> {
        let mut steps = Vec::from_iter(self.corrections.iter().map(ToString::to_string));
        steps.extend(self.scatter.map(|widths| format!("scatter removal ({widths})")));
        steps.push("normalization to unit variance".into());
        steps
    }

    /// The peaks of each component.
    pub fn find_peaks(&self) -> Vec<Peak> {
        let find = |r: usize| {
            let get_spectrum = |mode: usize| self.model.factors()[mode].col_as_slice(r);
            let mut excitation = find_maxima(self.normalized.excitation(), get_spectrum(2));
            Peak {
                component: name_component(r),
                emission: find_maxima(self.normalized.emission(), get_spectrum(1))[0],
                excitation: excitation.remove(0),
                secondary_excitation: excitation,
            }
        };
        (0..self.model.rank()).map(find).collect()
    }

    /// The spectra in OpenFluor's format, each scaled to a maximum of 1. The fields that only the
    /// author knows are empty.
    pub fn format_openfluor(&self) -> String {
        let validation = match &self.split_half {
            Some(result) if result.validation.passed => "split-half, 4 groups in 3 pairs",
            _ => "",
        };
        let fields = [
            ("name", ""),
            ("creator", ""),
            ("email", ""),
            ("doi", ""),
            ("reference", ""),
            ("unit", if self.raman_area.is_some() { "RU" } else { "" }),
            ("toolbox", concat!("ranksplit ", env!("CARGO_PKG_VERSION"))),
            ("date", ""),
            ("fluorometer", ""),
            ("nSample", &self.normalized.samples().len().to_string()),
            ("constraints", "non-negative"),
            ("validation", validation),
            ("methods", "PARAFAC"),
            ("preprocess", &self.list_steps().join("; ").replace('±', "+/-")),
            ("sources", ""),
            ("ecozones", ""),
            ("description", ""),
        ];
        let mut text = String::from("#\n# Fluorescence Model\n#\n");
        text.extend(fields.map(|(key, value)| format!("{key}\t{value}\n")));
        text += "#\n# Excitation/Emission (Ex, Em), wavelength (nm), component[n] (intensity)\n#\n";
        let axes = [("Ex", 2, self.normalized.excitation()), ("Em", 1, self.normalized.emission())];
        for (name, mode, wavelengths) in axes {
            let factor = &self.model.factors()[mode];
            let maxima = Vec::from_iter(factor.col_iter().map(|spectrum| spectrum.norm_max()));
            for (row, wavelength) in factor.row_iter().zip(wavelengths) {
                let cells =
                    row.iter().zip(&maxima).map(|(x, max)| format!("\t{:.8}", x.abs() / max));
                text += &format!("{name}\t{wavelength}{}\n", String::from_iter(cells));
            }
        }
        text
    }
}

impl Eems {
    /// One sample as CSV, with a row for each emission and a column for each excitation.
    ///
    /// # Panics
    /// If there is no such sample.
    pub fn format_sample(&self, sample: usize) -> String {
        let header = Vec::from_iter(self.excitation.iter().map(f64::to_string));
        let rows = self.get_matrix(sample).chunks(header.len()).map(<[f64]>::to_vec);
        tensor_io::format_table(
            "",
            &header,
            &Vec::from_iter(self.emission.iter().map(f64::to_string).zip(rows)),
        )
    }
}

/// The wavelengths of the maxima of a spectrum that is not negative, the highest first.
fn find_maxima(axis: &[f64], spectrum: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter(0..axis.len());
    order.sort_by(|&a, &b| spectrum[b].total_cmp(&spectrum[a]));
    let is_maximum = |&(position, &index): &(usize, &usize)| {
        let is_distant = |&higher: &usize| {
            higher.abs_diff(index) > 1 && (axis[higher] - axis[index]).abs() > PEAK_RADIUS
        };
        spectrum[index] >= MIN_PEAK_FRACTION * spectrum[order[0]]
            && order[..position].iter().all(is_distant)
    };
    order.iter().enumerate().filter(is_maximum).map(|(_, &index)| axis[index]).collect()
}
