//! The four ridges of scattered light: their widths, and their removal.
//!
//! Fluorescence is smooth along emission and a ridge is not. So a ridge ends where the third
//! differences of the scans have fallen to those of its surroundings.

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;

use crate::eems::{Eems, compute_divisor, compute_mean};

/// The Raman shift of water, in 1/cm.
const RAMAN_SHIFT: f64 = 3382.0;
/// The least distance below the first ridge at which entries become zero, in nm. Closer to it, a
/// trilinear model need not vanish.
const MIN_ZERO_DISTANCE: f64 = 20.0;
/// The spacing of a third difference, in nm. A finer one would show mostly noise.
const STENCIL_SPACING: f64 = 4.0;
/// The resolution of a width, where the grid is finer, in nm.
const MIN_BIN_WIDTH: f64 = 2.0;
/// The distance from a ridge up to which roughness is measured, in nm.
const MAX_DISTANCE: f64 = 48.0;
/// The length of the smooth stretch that ends a ridge, in nm. Third differences also vanish at
/// single points on its flank.
const SMOOTH_LENGTH: f64 = 6.0;
/// The half-width of a ridge before it has been measured, in nm.
const INITIAL_WIDTH: f64 = 12.0;
/// Roughness belongs to a ridge above this multiple of the background, and this fraction of a
/// sample's standard deviation.
const THRESHOLDS: (f64, f64) = (3.0, 0.005);
/// The same for a ridge that is certain to distort a fit.
const STRONG_THRESHOLDS: (f64, f64) = (20.0, 0.2);
/// The same slits shape all ridges, so one that is too weak to measure is still nearly as wide as
/// the first. This is the least ratio of a Raman width to that.
const MIN_RAMAN_RATIO: f64 = 0.85;
/// Samples that are spread over a larger set measure its ridges as well as all do.
const MAX_SAMPLE_COUNT: usize = 512;

/// The half-widths in nm of the bands around first-order Rayleigh and Raman scatter, and around
/// second-order Rayleigh and Raman scatter. A band of width 0 is left in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ScatterWidths(pub [f64; 4]);

impl fmt::Display for ScatterWidths {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "±{} nm", self.0.map(|width| width.to_string()).join(", "))
    }
}

/// The emission wavelengths of the four ridges, in the order of [`ScatterWidths`].
pub(crate) fn locate_ridges(excitation: f64) -> [f64; 4] {
    let raman = 1e7 / (1e7 / excitation - RAMAN_SHIFT);
    [excitation, raman, 2.0 * excitation, 2.0 * raman]
}

/// A third difference along emission.
struct Stencil {
    /// From each ridge to the nearest of its points, in nm. Negative where it spans the ridge.
    distances: [f64; 4],
    /// The magnitude of its mean over the samples.
    mean: f64,
    /// Its root mean square over the samples.
    spread: f64,
}

/// How the stencils at one distance from a ridge give one value.
#[derive(Clone, Copy)]
enum Statistic {
    /// The root mean square of their means. It averages noise away, and shows a ridge in a few scans.
    Pooled,
    /// The median of their spreads. It shows a ridge in a few samples, and ignores narrow peaks.
    Robust,
}

/// The roughness of all scans.
struct Roughness {
    stencils: Vec<Stencil>,
    bin_width: f64,
}

impl Eems {
    /// Measures how far each ridge reaches.
    pub fn measure_scatter(&self) -> ScatterWidths {
        let roughness = Roughness::new(self);
        let [first, second] = [Statistic::Pooled, Statistic::Robust]
            .map(|statistic| roughness.measure_widths(statistic));
        let [rayleigh, raman, rayleigh_2, raman_2] = [0, 1, 2, 3].map(|k| first[k].max(second[k]));
        let raman = raman.max(MIN_RAMAN_RATIO * rayleigh);
        let widths = [rayleigh, raman, rayleigh_2.max(rayleigh), raman_2.max(raman)];
        ScatterWidths(widths.map(|width| (2.0 * width).ceil() / 2.0))
    }

    /// Makes the entries in the four bands missing. Below the first band nothing fluoresces, so
    /// from 20 nm below the ridge the entries become zero, which stabilizes a fit.
    pub fn remove_scatter(&mut self, ScatterWidths(widths): ScatterWidths) {
        let ridges = Vec::from_iter(self.excitation.iter().copied().map(locate_ridges));
        let emission = self.emission.clone();
        self.update_entries(|[_, row, column], entry| {
            let offsets = ridges[column].map(|ridge| emission[row] - ridge);
            let is_in_band = |k: usize| widths[k] > 0.0 && offsets[k].abs() <= widths[k];
            if offsets[0] < -widths[0].max(MIN_ZERO_DISTANCE) {
                0.0
            } else if offsets[0] < -widths[0] || (0..4).any(is_in_band) {
                f64::NAN
            } else {
                entry
            }
        });
    }

    /// Whether some ridge stands far above the fluorescence around it.
    pub(crate) fn has_strong_ridge(&self) -> bool {
        let roughness = Roughness::new(self);
        let is_strong = |ridge: usize, statistic: Statistic| {
            let profile = roughness.compute_profile(ridge, statistic, [INITIAL_WIDTH; 4]);
            let threshold = compute_threshold(&profile, STRONG_THRESHOLDS);
            profile.iter().take(2).any(|&value| value > threshold)
        };
        (0..4)
            .any(|ridge| is_strong(ridge, Statistic::Pooled) || is_strong(ridge, Statistic::Robust))
    }
}

impl Roughness {
    fn new(eems: &Eems) -> Self {
        let Eems { emission, excitation, .. } = eems;
        let step = find_quantile(emission.array_windows().map(|[a, b]| b - a), 0.5)
            .unwrap_or(STENCIL_SPACING);
        let stride = ((STENCIL_SPACING / step).round() as usize).clamp(1, emission.len());

        let ridges = Vec::from_iter(excitation.iter().copied().map(locate_ridges));
        let is_clear =
            |em: f64| ridges.iter().map(move |r| r.iter().all(|r| (em - r).abs() > INITIAL_WIDTH));
        let is_clear = Vec::from_iter(emission.iter().copied().flat_map(is_clear));
        let sample_count = eems.samples.len();
        let samples =
            (0..sample_count).into_par_iter().step_by(sample_count.div_ceil(MAX_SAMPLE_COUNT));
        let samples: Vec<_> = samples
            .map(|sample| {
                let matrix = eems.get_matrix(sample);
                let clear = matrix.iter().zip(&is_clear).filter(|(_, is_clear)| **is_clear);
                (matrix, compute_divisor(clear.map(|(entry, _)| entry)).recip())
            })
            .collect();

        let measure_row = |first: usize| {
            let rows = [0, 1, 2, 3].map(|point| first + point * stride);
            let coefficients = compute_coefficients(rows.map(|row| emission[row]));
            let samples = &samples;
            ridges.iter().enumerate().filter_map(move |(column, ridges)| {
                let differences = samples.iter().map(|(matrix, scale)| {
                    let get_term =
                        |k: usize| coefficients[k] * matrix[rows[k] * excitation.len() + column];
                    scale * (0..4).map(get_term).sum::<f64>()
                });
                let (mean, spread) = (
                    compute_mean(differences.clone()).abs(),
                    compute_root_mean_square(differences),
                );
                let distances = ridges.map(|r| (emission[rows[0]] - r).max(r - emission[rows[3]]));
                // Entries that an instrument has set to zero say nothing about the background.
                (spread > 0.0).then_some(Stencil { distances, mean, spread })
            })
        };
        let firsts = (0..emission.len().saturating_sub(3 * stride)).into_par_iter();
        Self {
            stencils: firsts.flat_map_iter(measure_row).collect(),
            bin_width: step.max(MIN_BIN_WIDTH),
        }
    }

    /// Each ridge is measured outside the bands of the others, so all are measured a few times.
    fn measure_widths(&self, statistic: Statistic) -> [f64; 4] {
        let smooth_count = (SMOOTH_LENGTH / self.bin_width).ceil() as usize;
        let mut widths = [INITIAL_WIDTH; 4];
        for ridge in [0, 2, 1, 3].repeat(3) {
            let profile = self.compute_profile(ridge, statistic, widths);
            let threshold = compute_threshold(&profile, THRESHOLDS);
            let is_rough =
                |&bin: &usize| profile[bin..].iter().take(smooth_count).any(|&x| x > threshold);
            widths[ridge] = (0..profile.len()).take_while(is_rough).count() as f64 * self.bin_width;
        }
        widths
    }

    /// The roughness in each bin of distance from `ridge`, outside the
    /// other ridges' bands of these `widths`. An empty bin has NaN.
    fn compute_profile(&self, ridge: usize, statistic: Statistic, widths: [f64; 4]) -> Vec<f64> {
        let mut bins = vec![Vec::new(); (MAX_DISTANCE / self.bin_width).ceil() as usize];
        for stencil @ Stencil { distances, .. } in &self.stencils {
            let is_clear = (0..4)
                .all(|k| if k == ridge { distances[k] >= 0.0 } else { distances[k] > widths[k] });
            if is_clear
                && let Some(bin) = bins.get_mut((distances[ridge] / self.bin_width) as usize)
            {
                bin.push(stencil);
            }
        }
        let summarize = |bin: Vec<&Stencil>| match statistic {
            Statistic::Pooled => compute_root_mean_square(bin.iter().map(|stencil| stencil.mean)),
            Statistic::Robust => {
                find_quantile(bin.iter().map(|stencil| stencil.spread), 0.5).unwrap_or(f64::NAN)
            }
        };
        bins.into_iter().map(summarize).collect()
    }
}

/// The third divided difference at these points, scaled so that the first has weight 1.
fn compute_coefficients(points: [f64; 4]) -> [f64; 4] {
    let products = [0, 1, 2, 3].map(|k| {
        (0..4).filter(|&other| other != k).map(|other| points[k] - points[other]).product::<f64>()
    });
    products.map(|product| products[0] / product)
}

/// The background is the lower quartile of the profile.
fn compute_threshold(profile: &[f64], (multiple, floor): (f64, f64)) -> f64 {
    find_quantile(profile.iter().copied(), 0.25)
        .map_or(floor, |background| floor.max(multiple * background))
}

/// Of the values that are not NaN.
fn find_quantile(values: impl Iterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values = Vec::from_iter(values.filter(|value| !value.is_nan()));
    values.sort_by(f64::total_cmp);
    values.get((fraction * values.len() as f64) as usize).copied()
}

fn compute_root_mean_square(values: impl Iterator<Item = f64>) -> f64 {
    compute_mean(values.map(|x| x * x)).sqrt()
}
