//! `verified` and the predicted accuracy, against the true components.

use ranksplit::SplitMethod::{AsuExact, Auto};
use ranksplit::cpd::add_noise;
use ranksplit::tensor_core::linalg::{normalize_columns, orthonormalize};
use ranksplit::tensor_core::random::{gaussian, seeded};
use ranksplit::*;

use crate::{by, worst_db};

/// Gaussian factors with unit columns, which are orthonormal in modes from `orthonormal_from` on.
fn draw_factors(
    shape: [usize; 3],
    rank: usize,
    orthonormal_from: usize,
    seed: u64,
) -> Vec<Mat<f64>> {
    let rng = &mut seeded(seed);
    let draw = |mode: usize| {
        let mut factor = gaussian(shape[mode], rank, rng);
        normalize_columns(&mut factor);
        if mode >= orthonormal_from { orthonormalize(factor.as_ref()) } else { factor }
    };
    (0..3).map(draw).collect()
}

fn build_tensor(truth: &Kruskal<f64>, snr: f64, seed: u64) -> Tensor<f64> {
    let mut tensor = truth.to_tensor(Layout::C).unwrap();
    add_noise(&mut tensor, snr, &mut seeded(1000 + seed));
    tensor
}

/// The mean squared angle of all columns, in dB.
fn compute_mean_db(columns_db: &[f64]) -> f64 {
    let sum: f64 = columns_db.iter().map(|db| 10f64.powf(-db / 10.0)).sum();
    -10.0 * (sum / columns_db.len() as f64).log10()
}

fn assert_prediction_is_close<W: Wide>(shape: &[usize], method: SplitMethod) {
    let (mut predicted, mut actual) = (Vec::new(), Vec::new());
    for seed in 0..4 {
        let problem = Synthetic::new(10).shape(shape).collinearity(0.4).seed(seed);
        let (tensor, truth) = problem.generate::<W>().unwrap();
        let found = extract(tensor.view(), 10, &by(method)).unwrap();
        assert!(found.verified, "{shape:?} {method}");
        predicted.extend(found.accuracy_db.concat());
        actual.extend(compare(&found.model, &truth).unwrap().angular_error_db.concat());
    }
    let margin = compute_mean_db(&actual) - compute_mean_db(&predicted);
    assert!((-1.5..4.0).contains(&margin), "{shape:?} {method}: {margin} dB");
}

#[test]
fn predicted_accuracy_matches_the_true_error_on_both_routes() {
    for method in [Auto, AsuExact] {
        assert_prediction_is_close::<f64>(&[14, 30, 60], method);
        assert_prediction_is_close::<f64>(&[10, 11, 12, 10], method);
        assert_prediction_is_close::<c64>(&[16, 14, 12], method);
    }
}

#[test]
fn mixtures_across_a_short_mode_are_not_verified() {
    for (shape, rank, snr, seed_count) in [([3, 40, 40], 36, 58.0, 10), ([2, 12, 12], 8, 44.0, 40)]
    {
        for (seed, method) in (0..seed_count).flat_map(|seed| [(seed, Auto), (seed, AsuExact)]) {
            let truth = Kruskal::from_factors(draw_factors(shape, rank, 1, seed)).unwrap();
            let found = extract(build_tensor(&truth, snr, seed).view(), rank, &by(method)).unwrap();
            let is_right = worst_db(&found.model, &truth) > 20.0;
            let is_flagged = !found.verified && !found.warnings.is_empty();
            assert!(is_right || is_flagged, "{shape:?} {method}, seed {seed}");
        }
    }
}

#[test]
fn the_sum_of_near_duplicates_is_not_verified() {
    for (seed, method) in (0..6).flat_map(|seed| [(seed, Auto), (seed, AsuExact)]) {
        let mut factors = draw_factors([13; 3], 4, 0, seed);
        for factor in &mut factors {
            (0..13).for_each(|i| factor[(i, 1)] = 0.999 * factor[(i, 0)] + 0.0447 * factor[(i, 1)]);
        }
        let tensor = build_tensor(&Kruskal::from_factors(factors).unwrap(), 50.0, seed);
        let found = extract(tensor.view(), 4, &by(method).count(1)).unwrap();
        assert!(!found.verified || found.model.weights()[0] < 1.2, "{method}, seed {seed}");
    }
}

#[test]
fn an_understated_rank_is_not_verified_by_the_full_fit() {
    let (tensor, truth) =
        Synthetic::new(8).shape(&[40; 3]).collinearity(0.5).generate::<f64>().unwrap();
    let found = extract(tensor.view(), 6, &by(Auto)).unwrap();
    assert!(worst_db(&found.model, &truth) < 20.0 && !found.verified);
}

#[test]
fn the_strongest_are_verified_where_weights_fall_into_the_noise() {
    let weights = (0..20).map(|r| 0.6f64.powi(r)).collect();
    let truth = Kruskal::new(weights, draw_factors([30; 3], 20, 3, 0)).unwrap();
    for method in [Auto, AsuExact] {
        let found = extract(build_tensor(&truth, 55.0, 0).view(), 20, &by(method)).unwrap();
        assert!(found.verified && worst_db(&found.model, &truth) > 50.0, "{found:?}");
    }
}
