//! Simulated chromatograms, for tests and benchmarks.

use cpd::Error;
use tensor_core::Mat;
use tensor_core::linalg::{add_scaled, normalize_columns};
use tensor_core::random::{gaussian, seeded, uniform};

use crate::Model;

/// Slices whose profiles are overlapping Gaussian peaks. All peaks of a slice shift together, by up
/// to a tenth of its length, and the slices differ in length by as much. No factor is negative.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ShiftedPeaks {
    /// The number of components.
    pub rank: usize,
    /// The number of slices, their least row count, and their column count.
    pub shape: [usize; 3],
    /// The norm of the Gaussian noise over that of the model.
    pub noise: f64,
    /// The probability that an entry is missing.
    pub missing_fraction: f64,
    /// Fixes every random choice.
    pub seed: u64,
}

impl ShiftedPeaks {
    /// Twelve slices of about 60×30 with 5% noise and no missing entries.
    pub fn new(rank: usize) -> Self {
        Self { rank, shape: [12, 60, 30], noise: 0.05, missing_fraction: 0.0, seed: 0 }
    }

    /// The slices, and their true model.
    pub fn generate(&self) -> Result<(Vec<Mat<f64>>, Model), Error> {
        let (rank, [slice_count, length, column_count]) = (self.rank, self.shape);
        let rng = &mut seeded(self.seed);
        let [peaks, slices] = [rank, slice_count].map(|count| uniform::<f64>(count, 2, rng));
        let compute_profiles = |k| {
            let row_count = length + (0.1 * length as f64 * slices[(k, 0)]) as usize;
            let mut profiles = Mat::from_fn(row_count, rank, |i, r| {
                let center = 0.3 + 0.4 * (r as f64 + 0.2 + 0.6 * peaks[(r, 0)]) / rank as f64;
                let width = 0.03 + 0.03 * peaks[(r, 1)];
                let position = i as f64 / length as f64 - 0.2 * (slices[(k, 1)] - 0.5);
                (-0.5 * ((position - center) / width).powi(2)).exp()
            });
            normalize_columns(&mut profiles);
            profiles
        };
        let profiles = (0..slice_count).map(compute_profiles).collect();
        let [scores, loadings] =
            [slice_count, column_count].map(|rows| uniform::<f64>(rows, rank, rng));
        let scores = Mat::from_fn(slice_count, rank, |k, r| 0.1 + scores[(k, r)]);
        let loadings = Mat::from_fn(column_count, rank, |j, r| loadings[(j, r)].powi(2));
        let model = Model::new(vec![1.0; rank], scores, profiles, loadings)?;

        let mut matrices = Vec::from_iter((0..slice_count).map(|k| model.to_slice(k)));
        let size: usize = matrices.iter().map(|matrix| matrix.nrows() * column_count).sum();
        let mean_square = matrices.iter().map(|m| m.squared_norm_l2()).sum::<f64>() / size as f64;
        for matrix in &mut matrices {
            let row_count = matrix.nrows();
            add_scaled(
                matrix,
                self.noise * mean_square.sqrt(),
                &gaussian(row_count, column_count, rng),
            );
            for j in (0..column_count).filter(|_| self.missing_fraction > 0.0) {
                let draws = uniform::<f64>(row_count, 1, rng);
                let missing = (0..row_count).filter(|&i| draws[(i, 0)] < self.missing_fraction);
                missing.for_each(|i| matrix[(i, j)] = f64::NAN);
            }
        }
        Ok((matrices, model))
    }
}
