use cpd::WarningKind::{Degenerate, NotUnique, SurplusRank};
use cpd::{DecomposeOptions, Error, compare, decompose};
use tensor_core::linalg::svd;
use tensor_core::random::{gaussian, normal, seeded};
use tensor_core::{Layout, Tensor, c64};

use crate::{assert_honest, fit, low, problem, warns, worst_db};

fn noise(shape: &[usize]) -> Tensor<f64> {
    let rng = &mut seeded(3);
    Tensor::from_fn(shape, Layout::C, |_| normal(rng)).unwrap()
}

fn refusal(tensor: &Tensor<f64>, rank: usize) -> Error {
    decompose(tensor.view(), rank, &DecomposeOptions::default()).unwrap_err()
}

#[test]
fn a_constant_tensor_has_one_component() {
    let found = fit(&Tensor::from_fn(&[2, 3, 4], Layout::C, |_| 1.0).unwrap(), 2);
    assert!(found.relative_error < 1e-10 && warns(&found, SurplusRank));
}

#[test]
fn a_zero_tensor_has_zero_weights() {
    let found = fit(&Tensor::<f64>::zeros(&[3, 4, 5], Layout::C).unwrap(), 2);
    assert_eq!((found.model.weights(), found.relative_error), (&[0.0, 0.0][..], 0.0));
}

#[test]
fn an_exact_tensor_is_fitted_exactly_at_any_scale() {
    let (tensor, truth) = low(&[10, 11, 12], 3);
    for scale in [1.0, 1e-160, 1e160, 1e-15, 1e15] {
        let mut scaled = tensor.clone();
        scaled.data_mut().iter_mut().for_each(|x| *x *= scale);
        let found = fit(&scaled, 3);
        assert!(
            found.relative_error < 1e-9 && worst_db(&truth, &found) > 160.0,
            "{scale}: {found:?}"
        );
        assert!(found.model.weights().iter().all(|weight| (weight / scale - 1.0).abs() < 1e-8));
        assert!(found.warnings.is_empty());
        assert_honest(&scaled, &found);
    }
}

#[test]
fn surplus_components_of_an_exact_tensor_have_no_weight() {
    for (shape, true_rank, rank) in [([10, 11, 12], 3, 5), ([4, 4, 4], 4, 6), ([30, 40, 50], 6, 20)]
    {
        let (tensor, truth) = low(&shape, true_rank);
        let found = fit(&tensor, rank);
        assert!(
            found.relative_error < 1e-9 && worst_db(&truth, &found) > 120.0,
            "{shape:?}: {found:?}"
        );
        assert!(found.model.weights()[true_rank..].iter().all(|&weight| weight == 0.0));
        assert!(warns(&found, SurplusRank));
    }
}

#[test]
fn surplus_components_of_a_noisy_tensor_leave_the_true_ones_alone() {
    let (tensor, truth) = problem::<f64>(gaussian, &[40, 40, 40], 30, 1.0, 30.0);
    let found = fit(&tensor, 36);
    assert!(worst_db(&truth, &found) > 30.0 && warns(&found, SurplusRank));
}

#[test]
fn any_rank_works_with_any_shape() {
    let flat = fit(&noise(&[2, 2, 30]), 5);
    assert!(flat.relative_error < 1e-8 && warns(&flat, NotUnique));
    assert!(fit(&low(&[2, 20, 20], 4).0, 4).relative_error < 1e-8);
    assert!(fit(&noise(&[2, 3, 2]), 500).relative_error < 1e-8);
    assert!(fit(&noise(&[1, 1, 7]), 2).relative_error < 1e-12);
}

#[test]
fn a_matrix_gives_its_truncated_svd() {
    for (shape, rows) in [(&[20, 30][..], 0), (&[1, 20, 30], 1), (&[60, 400], 0)] {
        let tensor = noise(shape);
        let (found, values) =
            (fit(&tensor, 3), svd(tensor.dense().unfold(rows).as_ref()).unwrap().values);
        assert!(found.model.weights().iter().zip(values).all(|(a, b)| (a / b - 1.0).abs() < 1e-5));
        assert!(warns(&found, NotUnique));
        assert_honest(&tensor, &found);
    }
}

#[test]
fn a_zero_slice_gives_a_zero_row() {
    let (mut tensor, _) = problem::<f64>(gaussian, &[20, 21, 22], 3, 1.0, 20.0);
    tensor.data_mut()[4 * 21 * 22..5 * 21 * 22].fill(0.0);
    assert!(fit(&tensor, 3).model.factors()[0].row(4).norm_max() < 1e-14);
}

#[test]
fn complex_factors_are_found() {
    for (shape, rank) in [([6, 7, 8], 3), ([30, 12, 50], 10)] {
        let (tensor, truth) = problem::<c64>(gaussian, &shape, rank, 1.0, f64::INFINITY);
        let found = fit(&tensor, rank);
        assert!(found.relative_error < 1e-9);
        assert!(compare(&truth, &found.model).unwrap().factor_match_score > 1.0 - 1e-9);
    }
}

#[test]
fn a_tensor_with_no_best_fit_is_called_degenerate() {
    let entry = |index: &[usize]| f64::from(index.iter().sum::<usize>() == 1);
    let tensor = Tensor::from_fn(&[2, 2, 2], Layout::C, entry).unwrap();
    let found = fit(&tensor, 2);
    assert!(warns(&found, Degenerate) && found.relative_error < 0.01 && found.iterations < 1000);
}

#[test]
fn weak_components_are_found() {
    for (length, rank, lightest, snr) in [(150, 100, 0.1, 30.0), (20, 10, 0.01, 60.0)] {
        let (tensor, truth) = problem::<f64>(gaussian, &[length; 3], rank, lightest, snr);
        let found = fit(&tensor, rank);
        assert!(worst_db(&truth, &found) > 25.0 && found.warnings.is_empty());
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let mut tensor = noise(&[3, 4, 5]);
    assert!(refusal(&tensor, 0).to_string().contains("rank must be at least 1"));
    assert!(refusal(&tensor, usize::MAX).to_string().contains("[3, 4, 5]"));
    tensor.data_mut()[27] = f64::NEG_INFINITY;
    assert_eq!(refusal(&tensor, 2), Error::Infinite(vec![1, 1, 2]));
    assert_eq!(refusal(&noise(&[3, 0, 5]), 2), Error::Shape(vec![3, 0, 5]));
    assert_eq!(refusal(&noise(&[7]), 1), Error::Shape(vec![7]));
    tensor.data_mut().fill(f64::NAN);
    assert_eq!(refusal(&tensor, 2), Error::NothingObserved);
}
