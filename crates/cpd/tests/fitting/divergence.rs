//! The weight penalty, and the default where weights diverge.

use cpd::WarningKind::{Degenerate, SurplusRank, Unverified};
use cpd::{DecomposeOptions, Fit, Method, NonNegative, Stop, add_noise, decompose};
use tensor_core::linalg::normalize_columns;
use tensor_core::random::{gaussian, normal, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor, Wide, c64};

use crate::{assert_honest, fit, problem, remove_entries, true_error, warns, worst_db};

fn compute_weight_ratio(tensor: &Tensor<f64>, fit: &Fit<f64>) -> f64 {
    let norm = tensor.dense().compute_statistics().norm;
    fit.model.weights().iter().map(|weight| (weight / norm).powi(2)).sum()
}

/// The objective from its definition.
fn compute_objective<W: Wide>(tensor: &Tensor<W>, model: &Kruskal<W>, weight_penalty: f64) -> f64 {
    let error = true_error(tensor, model) * tensor.dense().compute_statistics().norm;
    let weights = cpd::canonical(model.clone(), &[]).unwrap().into_parts().0;
    error * error + weight_penalty * weights.iter().map(|weight| weight * weight).sum::<f64>()
}

/// No change of one entry of a factor lowers the objective, in any solver.
#[test]
fn a_fixed_penalty_gives_a_minimum_of_the_penalized_objective() {
    const WEIGHT_PENALTY: f64 = 0.2;
    fn check<W: Wide>(tensor: &Tensor<W>, method: Method, nonneg: NonNegative) {
        let is_bounded = nonneg == NonNegative::All;
        let options = DecomposeOptions::default().method(method).nonneg(nonneg);
        let fit =
            decompose(tensor, 2, &options.weight_penalty(WEIGHT_PENALTY).tolerance(1e-12)).unwrap();
        let objective = compute_objective(tensor, &fit.model, WEIGHT_PENALTY);
        assert_honest(tensor, &fit);
        assert!(
            (fit.objective / objective - 1.0).abs() < 1e-9 && fit.weight_penalty == WEIGHT_PENALTY
        );
        for (mode, factor) in fit.model.factors().iter().enumerate() {
            for index in 0..4 * factor.nrows() {
                let (mut factors, entry) = (fit.model.factors().to_vec(), (index / 4, index % 2));
                factors[mode][entry] += W::real([1e-3, -1e-3][index / 2 % 2]);
                if !is_bounded || factors[mode][entry].re() >= 0.0 {
                    let moved = Kruskal::new(fit.model.weights().to_vec(), factors).unwrap();
                    let other = compute_objective(tensor, &moved, WEIGHT_PENALTY);
                    assert!(other > objective * (1.0 - 1e-9), "{method}: {other} < {objective}");
                }
            }
        }
    }
    let complete = problem::<f64>(gaussian, &[5, 6, 7], 2, 0.7, 20.0).0;
    let complex = problem::<c64>(gaussian, &[5, 6, 7], 2, 0.7, 20.0).0;
    let mut incomplete = complete.clone();
    remove_entries(&mut incomplete, 0.3);
    for method in [Method::Auto, Method::Lm, Method::FastAls, Method::Als] {
        check(&complete, method, NonNegative::None);
        check(&complex, method, NonNegative::None);
    }
    for method in [Method::Auto, Method::Als] {
        check(&incomplete, method, NonNegative::None);
        check(&incomplete, method, NonNegative::All);
        check(&complete, method, NonNegative::All);
    }
}

#[test]
fn cancelling_weights_are_bounded_unless_the_penalty_is_zero() {
    let entry = |index: &[usize]| f64::from(index.iter().sum::<usize>() == 1);
    let tensor = Tensor::from_fn(&[2, 2, 2], Layout::C, entry).unwrap();
    for method in [Method::Auto, Method::Lm] {
        let options = DecomposeOptions::default().method(method);
        let bounded = decompose(&tensor, 2, &options).unwrap();
        assert!(compute_weight_ratio(&tensor, &bounded) < 30.0 && bounded.weight_penalty > 0.0);
        assert!(warns(&bounded, Degenerate));
        let plain = decompose(&tensor, 2, &options.weight_penalty(0.0)).unwrap();
        assert!(compute_weight_ratio(&tensor, &plain) > 30.0 && plain.weight_penalty == 0.0);
        assert!(plain.relative_error < bounded.relative_error);
    }
}

#[test]
fn a_cancelling_pair_that_the_data_determine_keeps_its_weights() {
    let rng = &mut seeded(2);
    let draw_pair = |length: usize| {
        let draws = gaussian::<f64>(length, 2, rng);
        let mut factor =
            Mat::from_fn(length, 2, |i, r| draws[(i, 0)] + 0.07 * r as f64 * draws[(i, 1)]);
        normalize_columns(&mut factor);
        factor
    };
    let truth = Kruskal::new(vec![1.0, -1.0], [20, 21, 22].map(draw_pair).into()).unwrap();
    let mut tensor = truth.to_tensor::<f64>(Layout::C).unwrap();
    add_noise(&mut tensor, 60.0, rng);
    let found = fit(&tensor, 2);
    assert!(found.weight_penalty == 0.0 && compute_weight_ratio(&tensor, &found) > 100.0);
    assert!(found.model.weights().iter().all(|weight| (weight - 1.0).abs() < 0.05));
    assert!(worst_db(&truth, &found) > 40.0);
}

#[test]
fn no_component_hides_in_the_missing_entries() {
    let mut bounded_count = 0;
    for seed in 0..20 {
        let rng = &mut seeded(seed);
        let mut tensor = Tensor::from_fn(&[4, 4, 4], Layout::C, |_| normal::<f64>(rng)).unwrap();
        tensor.data_mut().iter_mut().step_by(11).for_each(|entry| *entry = f64::NAN);
        let found = fit(&tensor, 3);
        let imputed = found.model.to_tensor::<f64>(Layout::C).unwrap();
        assert!(compute_weight_ratio(&tensor, &found) < 30.0, "seed {seed}");
        assert!(imputed.data().iter().all(|entry| entry.abs() < 12.0), "seed {seed}");
        assert!(found.weight_penalty == 0.0 || warns(&found, Degenerate));
        assert_honest(&tensor, &found);
        bounded_count += usize::from(found.weight_penalty > 0.0);
    }
    assert!(bounded_count > 0, "no seed diverges, so the test shows nothing");
}

/// Gaussian entries whose scale differs between slices, like the weights of a network.
fn generate_unstructured_tensor() -> Tensor<f64> {
    let rng = &mut seeded(0);
    let scales = uniform::<f64>(28, 2, rng);
    let entry =
        |i: &[usize]| (0.2 + scales[(i[0], 0)]) * (0.2 + scales[(i[1], 1)]) * normal::<f64>(rng);
    Tensor::from_fn(&[28, 28, 9], Layout::C, entry).unwrap()
}

#[test]
fn unstructured_data_of_high_rank_uses_every_component_and_beats_plain_sweeps() {
    let tensor = generate_unstructured_tensor();
    for rank in [26, 50] {
        let found = fit(&tensor, rank);
        let options = DecomposeOptions::default().method(Method::FastAls).weight_penalty(0.0);
        let plain = decompose(&tensor, rank, &options.max_iterations(300)).unwrap();
        assert!(found.relative_error < plain.relative_error && found.starts <= 2, "rank {rank}");
        assert!(compute_weight_ratio(&tensor, &found) < 30.0 && found.weight_penalty > 0.0);
        assert!(
            warns(&found, Degenerate) && warns(&found, Unverified) && !warns(&found, SurplusRank)
        );
        assert_honest(&tensor, &found);
    }
}

#[test]
fn an_expired_max_time_gives_a_model_and_its_true_error() {
    let tensor = generate_unstructured_tensor();
    let options = DecomposeOptions::default().max_time(std::time::Duration::from_nanos(1));
    for rank in [3, 26, 50] {
        let found = decompose(&tensor, rank, &options).unwrap();
        assert!(found.stop == Stop::MaxTime && found.relative_error < 1.0);
        assert_honest(&tensor, &found);
    }
}
