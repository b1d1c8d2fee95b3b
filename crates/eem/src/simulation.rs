//! Simulated samples with a known model, for tutorials and tests.

use cpd::tensor_core::random::{gaussian, seeded, uniform};
use cpd::tensor_core::{Kruskal, Layout, Mat};

use crate::eems::Eems;
use crate::error::Result;
use crate::scatter::locate_ridges;

/// The excitation peak and the emission peak of each fluorophore, in nm.
const PEAKS: [(f64, f64); 3] = [(275.0, 345.0), (315.0, 415.0), (365.0, 475.0)];
/// The sample that can be contaminated, and the peaks of the contaminant.
const CONTAMINATED_SAMPLE: usize = 6;
const CONTAMINANT_PEAKS: (f64, f64) = (300.0, 520.0);
/// The height and the width of each ridge, over those of the first.
const RIDGES: [(f64, f64); 4] = [(1.0, 1.0), (0.06, 1.1), (0.25, 1.3), (0.012, 1.3)];

/// Mixtures of three fluorophores, with Gaussian ridges of scatter and white noise. Heights are
/// relative to the peaks of a typical sample, which are about 1.
#[derive(Debug, Clone, PartialEq)]
pub struct Simulation {
    /// The number of samples.
    pub sample_count: usize,
    /// The emission wavelengths, ascending.
    pub emission: Vec<f64>,
    /// The excitation wavelengths, ascending.
    pub excitation: Vec<f64>,
    /// The standard deviation of the first ridge, in nm.
    pub ridge_deviation: f64,
    /// The height of the first ridge.
    pub ridge_height: f64,
    /// The standard deviation of the noise.
    pub noise: f64,
    /// The height of a fourth fluorophore, which only the seventh sample holds.
    pub contaminant_height: f64,
    /// Fixes the concentrations and the noise.
    pub seed: u64,
}

impl Default for Simulation {
    fn default() -> Self {
        Self {
            sample_count: 24,
            emission: (280..=580).step_by(4).map(f64::from).collect(),
            excitation: (240..=440).step_by(5).map(f64::from).collect(),
            ridge_deviation: 3.5,
            ridge_height: 10.0,
            noise: 0.003,
            contaminant_height: 0.0,
            seed: 0,
        }
    }
}

impl Simulation {
    /// The samples, and the model of their fluorescence.
    pub fn generate(&self) -> Result<(Eems, Kruskal<f64>)> {
        let Self { sample_count, ref emission, ref excitation, .. } = *self;
        let (rng, rank) = (&mut seeded(self.seed), PEAKS.len());
        let compute_band =
            |x: f64, centre: f64, deviation: f64| (-0.5 * ((x - centre) / deviation).powi(2)).exp();
        // The further columns are each sample's dilution, and the height of each of its ridges.
        let draws = uniform::<f64>(sample_count, rank + 1 + RIDGES.len(), rng);
        let model = Kruskal::from_factors(vec![
            Mat::from_fn(sample_count, rank, |i, r| {
                (0.2 + draws[(i, r)]) * (0.5 + 2.0 * draws[(i, rank)])
            }),
            Mat::from_fn(emission.len(), rank, |j, r| {
                let deviation =
                    (18.0 + 5.0 * r as f64) * if emission[j] > PEAKS[r].1 { 1.4 } else { 1.0 };
                compute_band(emission[j], PEAKS[r].1, deviation)
            }),
            Mat::from_fn(excitation.len(), rank, |k, r| {
                compute_band(excitation[k], PEAKS[r].0, 16.0 + 3.0 * r as f64)
                    + 0.6 * compute_band(excitation[k], 240.0, 12.0)
            }),
        ])?;
        let fluorescence = model.to_tensor::<f64>(Layout::C)?;
        let noise = gaussian::<f64>(emission.len() * excitation.len(), sample_count, rng);
        let names = (1..=sample_count).map(|number| format!("site_{number:02}")).collect();
        let eems = Eems::from_fn(names, emission, excitation, |[i, j, k]| {
            let ridges = locate_ridges(excitation[k]).into_iter().zip(RIDGES).zip(rank + 1..);
            let scatter = ridges.map(|((centre, (height, width)), column)| {
                height
                    * (0.5 + draws[(i, column)])
                    * compute_band(emission[j], centre, width * self.ridge_deviation)
            });
            let contaminant = compute_band(excitation[k], CONTAMINANT_PEAKS.0, 12.0)
                * compute_band(emission[j], CONTAMINANT_PEAKS.1, 15.0);
            fluorescence.view().get(&[i, j, k])
                + f64::from(i == CONTAMINATED_SAMPLE) * self.contaminant_height * contaminant
                + self.ridge_height * scatter.sum::<f64>()
                + self.noise * noise[(j * excitation.len() + k, i)]
        })?;
        Ok((eems, cpd::canonical(model, &[0, 1, 2])?))
    }
}
