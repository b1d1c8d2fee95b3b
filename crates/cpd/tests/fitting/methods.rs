use cpd::{DecomposeOptions, Method, Synthetic, canonical, compare, decompose};
use tensor_core::linalg::gram;
use tensor_core::random::{gaussian, seeded};
use tensor_core::{Kruskal, Layout, Mat, Tensor, Wide, c64};

use crate::{assert_honest, fit, problem, true_error, worst_db};

fn with<W: Wide>(method: Method) -> DecomposeOptions<W> {
    DecomposeOptions::default().method(method)
}

#[test]
fn fastals_has_the_iterates_of_als() {
    for (shape, rank) in
        [(&[7, 8, 9][..], 3), (&[5, 6, 4, 7], 3), (&[3, 4, 3, 5, 4], 3), (&[20, 37, 29], 34)]
    {
        let (tensor, _) = problem::<c64>(gaussian, shape, rank, 0.5, 10.0);
        let [plain, fast] = [Method::Als, Method::FastAls].map(|method| {
            decompose(tensor.view(), rank, &with(method).tolerance(0.0).max_iterations(5)).unwrap()
        });
        assert!(plain.history.iter().zip(&fast.history).all(|(a, b)| (a - b).abs() < 1e-12));
        assert!(plain.history.is_sorted_by(|a, b| a >= b) && worst_db(&plain.model, &fast) > 200.0);
        assert_honest(&tensor, &fast);
    }
}

#[test]
fn every_method_solves_an_exact_problem() {
    fn check<W: Wide>(shape: &[usize]) {
        let (tensor, truth) = problem::<W>(gaussian, shape, 4, 0.5, f64::INFINITY);
        for method in [Method::Lm, Method::FastAls, Method::Dtld] {
            let found = decompose(tensor.view(), 4, &with(method)).unwrap();
            assert!(
                found.relative_error < 1e-9 && worst_db(&truth, &found) > 150.0,
                "{method} {shape:?}"
            );
        }
    }
    for shape in [&[9, 10, 11][..], &[3, 60, 12], &[5, 6, 7, 8]] {
        check::<f64>(shape);
        check::<c64>(shape);
    }
}

#[test]
fn dtld_gives_a_real_model_for_a_complex_pair_of_eigenvalues() {
    // The identity and a quarter turn: rank 3 over the reals, whose best rank-1 fit leaves √(3/4).
    let tensor =
        Tensor::new(vec![1.0, 0.0, 0.0, 1.0, 0.0, -1.0, 1.0, 0.0], &[2, 2, 2], Layout::C).unwrap();
    let found = decompose(tensor.view(), 2, &with(Method::Dtld)).unwrap();
    assert!(found.relative_error <= 0.75f64.sqrt() + 1e-9);
    assert_honest(&tensor, &found);
}

#[test]
fn the_default_reaches_the_minimum_next_to_the_truth() {
    let problems = [
        Synthetic::new(30).collinearity(0.6),
        Synthetic::new(20).collinearity(0.8),
        Synthetic::new(20).shape(&[10, 10, 10]).snr(50.0),
        Synthetic::new(5).shape(&[6, 5, 4, 3, 4, 5, 3, 2]),
    ];
    for problem in problems {
        let (tensor, truth) = problem.generate::<f64>().unwrap();
        let options = with(Method::FastAls).init(&truth).tolerance(1e-9);
        let (reference, found) =
            (decompose(tensor.view(), truth.rank(), &options).unwrap(), fit(&tensor, truth.rank()));
        assert!(found.relative_error < reference.relative_error * 1.00001, "{problem:?}");
        assert!(worst_db(&truth, &found) > 15.0 && found.warnings.is_empty(), "{problem:?}");
    }
}

#[test]
fn the_synthetic_problem_has_its_collinearity_and_noise() {
    let (tensor, truth) = Synthetic::new(6)
        .shape(&[40, 50, 60])
        .collinearity(0.7)
        .snr(20.0)
        .generate::<f64>()
        .unwrap();
    for cosines in truth.factors().iter().map(gram) {
        assert!(
            (0..36).all(|k| (cosines[(k / 6, k % 6)].abs() - if k % 7 == 0 { 1.0 } else { 0.7 })
                .abs()
                < 1e-12)
        );
    }
    assert!((true_error(&tensor, &truth) / (0.01f64 / 1.01).sqrt() - 1.0).abs() < 0.01);
}

#[test]
fn the_canonical_form_is_the_same_tensor_under_the_stated_rule() {
    let rng = &mut seeded(0);
    let factors = [4, 5, 6].map(|length| gaussian::<c64>(length, 3, rng));
    let model = Kruskal::new(vec![0.1, -7.0, 2.0], factors.into()).unwrap();
    let tidy = canonical(model.clone(), &[]).unwrap();
    assert!(true_error(&model.to_tensor::<c64>(Layout::C).unwrap(), &tidy) < 1e-14);
    assert!(tidy.weights().is_sorted_by(|a, b| a >= b && *b > 0.0));
    for column in tidy.factors()[1..].iter().flat_map(Mat::col_iter) {
        let largest = column.iter().max_by(|a, b| a.norm().total_cmp(&b.norm())).unwrap();
        assert!(largest.im == 0.0 && largest.re > 0.0 && (column.norm_l2() - 1.0).abs() < 1e-14);
    }
}

#[test]
fn matching_finds_the_permutation_and_the_angle() {
    let angle = 1e-9f64;
    let turned =
        Mat::from_fn(3, 2, |i, r| [[0.0, angle.cos()], [0.0, angle.sin()], [-1.0, 0.0]][i][r]);
    let plain = Mat::from_fn(3, 2, |i, r| f64::from(i == 2 - 2 * r));
    let found = Kruskal::new(vec![1.0, 0.5], vec![plain, turned]).unwrap();
    let truth = Kruskal::from_factors(vec![Mat::<f64>::identity(3, 3); 2]).unwrap();
    let comparison = compare(&truth, &found).unwrap();
    assert_eq!(comparison.permutation, [2, 0]);
    assert!((comparison.angular_error_db[1][1] - 180.0).abs() < 1e-6);
    assert!((comparison.factor_match_score - 0.75).abs() < 1e-12);
}
