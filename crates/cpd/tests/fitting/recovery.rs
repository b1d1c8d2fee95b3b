//! Components that alternating least squares loses: weak ones, collinear ones and dead ones.

use cpd::WarningKind::{Degenerate, Unverified};
use cpd::{Control, DecomposeOptions, Method, NonNegative, add_noise, decompose, diagnose};
use tensor_core::linalg::normalize_columns;
use tensor_core::random::{Rng, gaussian, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor};

use crate::{Draw, fit, low, problem, true_error, warns};

/// A tensor whose weights fall from 1 to 0.01.
fn generate(
    draw: Draw<f64>,
    shape: [usize; 3],
    rank: usize,
    rng: &mut Rng,
) -> (Tensor<f64>, Kruskal<f64>) {
    let mut factors = shape.map(|length| draw(length, rank, rng));
    factors.iter_mut().for_each(|factor| _ = normalize_columns(factor));
    let weights = (0..rank).map(|r| 0.01f64.powf(r as f64 / (rank - 1) as f64)).collect();
    let truth = Kruskal::new(weights, factors.into()).unwrap();
    (truth.to_tensor(Layout::C).unwrap(), truth)
}

fn nonneg_options() -> DecomposeOptions<f64> {
    DecomposeOptions::default().nonneg(NonNegative::All)
}

#[test]
fn weak_components_are_found_with_half_of_the_entries_missing() {
    for seed in 0..10 {
        let rng = &mut seeded(100 + seed);
        let (mut tensor, _) = generate(gaussian, [11, 3, 16], 4, rng);
        let draws = uniform::<f64>(tensor.data().len(), 1, rng);
        let entries = tensor.data_mut().iter_mut().zip(draws.col_as_slice(0));
        entries.filter(|(_, draw)| **draw < 0.5).for_each(|(entry, _)| *entry = f64::NAN);
        let found = fit(&tensor, 4);
        assert!(found.relative_error < 1e-9 && !warns(&found, Unverified), "seed {seed}");
    }
}

#[test]
fn weak_components_are_found_with_a_triangle_missing() {
    for seed in 0..5 {
        let rng = &mut seeded(200 + seed);
        let (mut complete, truth) = generate(gaussian, [15, 30, 20], 3, rng);
        add_noise(&mut complete, 60.0, rng);
        let is_missing = |index: &[usize]| index[2] as f64 / 20.0 - index[1] as f64 / 30.0 > 0.35;
        let entry =
            |index: &[usize]| if is_missing(index) { f64::NAN } else { complete.view().get(index) };
        let tensor = Tensor::from_fn(complete.shape(), Layout::C, entry).unwrap();
        assert!(fit(&tensor, 3).relative_error < true_error(&tensor, &truth), "seed {seed}");
    }
}

#[test]
fn collinear_nonnegative_factors_are_fitted_exactly() {
    let draw: Draw<f64> =
        |length, rank, rng| uniform::<f64>(length, rank, rng) + Mat::<f64>::ones(length, rank);
    for seed in 0..3 {
        let (tensor, _) = generate(draw, [10, 12, 14], 5, &mut seeded(300 + seed));
        assert!(
            decompose(&tensor, 5, &nonneg_options()).unwrap().relative_error < 1e-9,
            "seed {seed}"
        );
    }
}

#[test]
fn each_entry_of_a_sparse_tensor_becomes_a_component() {
    let mut tensor = Tensor::<f64>::zeros(&[9; 4], Layout::C).unwrap();
    for &draw in uniform::<f64>(12, 1, &mut seeded(0)).col_as_slice(0) {
        tensor.data_mut()[(draw * 6561.0) as usize] = 1.0;
    }
    assert!(decompose(&tensor, 12, &nonneg_options()).unwrap().relative_error < 1e-8);
}

#[test]
fn every_method_revives_a_dead_component() {
    let (tensor, truth) = problem::<f64>(uniform, &[7, 8, 9], 3, 0.3, f64::INFINITY);
    let init = Kruskal::new(vec![1.0, 0.0, 0.0], truth.factors().to_vec()).unwrap();
    for (method, nonneg) in [
        (Method::Auto, NonNegative::None),
        (Method::Lm, NonNegative::None),
        (Method::Auto, NonNegative::All),
        (Method::Als, NonNegative::All),
        (Method::FastAls, NonNegative::All),
    ] {
        let options = DecomposeOptions::default().method(method).nonneg(nonneg).init(&init);
        let found = decompose(&tensor, 3, &options).unwrap();
        assert!(found.relative_error < 1e-3 && found.model.weights()[2] > 0.1, "{method}");
    }
    for seed in 0..20 {
        let (tensor, _) = generate(uniform, [7, 4, 10], 3, &mut seeded(400 + seed));
        let found = decompose(&tensor, 3, &nonneg_options().method(Method::Als)).unwrap();
        assert!(found.relative_error < 0.01 && found.model.weights()[2] > 0.0, "seed {seed}");
    }
}

#[test]
fn an_initial_model_may_have_any_scale() {
    let (mut tensor, truth) = low(&[6, 7, 8], 3);
    tensor.data_mut().iter_mut().for_each(|entry| *entry *= 1e-200);
    let found = decompose(&tensor, 3, &nonneg_options().init(&truth)).unwrap();
    assert!(found.relative_error < 1e-9);
    assert!(found.model.weights().iter().all(|weight| (weight / 1e-200 - 1.0).abs() < 1e-6));
}

#[test]
fn the_history_falls_to_the_error_of_the_returned_model() {
    for (seed, nonneg) in (0..10).zip([NonNegative::None, NonNegative::All].iter().cycle()) {
        let rng = &mut seeded(500 + seed);
        let (mut tensor, _) = generate(uniform, [8, 9, 10], 2, rng);
        add_noise(&mut tensor, 6.0, rng);
        let found =
            decompose(&tensor, 4, &DecomposeOptions::default().nonneg(nonneg.clone())).unwrap();
        let last = *found.history.last().unwrap();
        assert!((last / found.relative_error - 1.0).abs() < 1e-9, "seed {seed}");
        let is_falling =
            found.history.is_sorted_by(|earlier, later| *later <= earlier * (1.0 + 1e-5));
        assert!(is_falling || found.weight_penalty > 0.0, "seed {seed}: {:?}", found.history);
    }
}

#[test]
fn warnings_name_components_by_their_index_in_the_model() {
    let (tensor, truth) = low(&[5, 6, 7], 2);
    let factors = truth.select(&[0, 1, 0, 0]).into_parts().1;
    let model = Kruskal::new(vec![0.0, 1.0, 3.0, -2.0], factors).unwrap();
    let warnings = diagnose(&tensor, &model, &[], Control::default()).unwrap().warnings;
    let warning = warnings.iter().find(|warning| warning.kind == Degenerate).unwrap();
    assert!(warning.message.starts_with("components 2 and 3 "), "{warning}");
}
