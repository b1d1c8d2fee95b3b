use cpd::WarningKind::Unobserved;
use cpd::{DecomposeOptions, Fit, Method, NonNegative, decompose};
use tensor_core::random::{gaussian, uniform};
use tensor_core::{Kruskal, Layout, Mat, Scalar, Tensor, Wide, c64};

use crate::{Draw, assert_honest, fit, low, problem, remove_entries, true_error, worst_db};

fn constrained<T: Scalar>(tensor: &Tensor<T>, rank: usize, nonneg: NonNegative) -> Fit<T::Wide> {
    decompose(tensor.view(), rank, &DecomposeOptions::default().nonneg(nonneg)).unwrap()
}

fn is_nonnegative(factor: &Mat<f64>) -> bool {
    factor.col_iter().all(|column| column.iter().all(|&x| x >= 0.0))
}

#[test]
fn one_missing_entry_is_restored() {
    let (mut tensor, _) = low(&[4, 4, 4], 2);
    let removed = std::mem::replace(&mut tensor.data_mut()[21], f64::NAN);
    let found = fit(&tensor, 2);
    assert_eq!(found.missing, 1);
    assert!((found.model.to_tensor::<f64>(Layout::C).unwrap().data()[21] - removed).abs() < 1e-9);
}

#[test]
fn the_fit_and_its_error_are_those_of_the_observed_entries() {
    for (shape, rank, share) in
        [([20, 20, 20], 3, 0.7), ([40, 40, 40], 5, 0.9), ([25, 25, 25], 20, 0.05)]
    {
        let (mut tensor, truth) = problem::<f64>(uniform, &shape, rank, 1.0, 50.0);
        remove_entries(&mut tensor, share);
        let found = fit(&tensor, rank);
        assert_honest(&tensor, &found);
        assert!(
            found.relative_error < true_error(&tensor, &truth) && worst_db(&truth, &found) > 20.0
        );
    }
}

#[test]
fn complex_tensors_can_miss_entries() {
    let (mut tensor, truth) = problem::<c64>(gaussian, &[9, 10, 11], 3, 0.5, f64::INFINITY);
    remove_entries(&mut tensor, 0.4);
    assert!(worst_db(&truth, &fit(&tensor, 3)) > 160.0);
}

#[test]
fn an_unobserved_slice_gives_a_zero_row_and_a_warning() {
    let (mut tensor, _) = low(&[6, 7, 8], 2);
    tensor.data_mut().iter_mut().skip(5).step_by(8).for_each(|x| *x = f64::NAN);
    let found = fit(&tensor, 2);
    assert_eq!(found.model.factors()[2].row(5).norm_max(), 0.0);
    let warning = found.warnings.iter().find(|warning| warning.kind == Unobserved).unwrap();
    assert!(warning.message.contains("mode 2") && warning.message.contains("index 5"));
}

#[test]
fn a_ramp_in_single_precision_is_fitted_honestly() {
    let tensor =
        Tensor::new((0..24_000).map(|x| x as f32).collect(), &[30, 40, 20], Layout::C).unwrap();
    let found = constrained(&tensor, 10, NonNegative::All);
    assert!(found.relative_error < 1e-4 && found.model.factors().iter().all(is_nonnegative));
    assert_honest(&tensor, &found);
}

#[test]
fn only_the_chosen_modes_are_constrained() {
    let (_, positive) = low(&[12, 13, 14], 3);
    let mut factors = positive.factors().to_vec();
    factors[1] = problem::<f64>(gaussian, &[13, 13], 3, 1.0, 0.0).1.factors()[0].clone();
    let truth = Kruskal::from_factors(factors).unwrap();
    let found = constrained(
        &truth.to_tensor::<f64>(Layout::Fortran).unwrap(),
        3,
        NonNegative::Modes(vec![0, 2]),
    );
    let signs: Vec<_> = found.model.factors().iter().map(is_nonnegative).collect();
    assert_eq!(signs, [true, false, true]);
    assert!(found.relative_error < 1e-9);
}

/// At a constrained minimum, no feasible change of one entry lowers the error.
#[test]
fn a_nonnegative_fit_is_a_constrained_minimum() {
    for share in [0.0, 0.3] {
        let (mut tensor, _) = problem::<f64>(uniform, &[6, 7, 8], 3, 1.0, 3.0);
        remove_entries(&mut tensor, share);
        let options = DecomposeOptions::default()
            .nonneg(NonNegative::All)
            .weight_penalty(0.0)
            .tolerance(1e-12);
        let found = decompose(tensor.view(), 3, &options).unwrap();
        let mut bound = 0;
        for (mode, factor) in found.model.factors().iter().enumerate() {
            for (i, r, change) in
                (0..factor.nrows() * 6).map(|k| (k / 6, k % 3, [1e-3, -1e-3][k % 2]))
            {
                let mut factors = found.model.factors().to_vec();
                factors[mode][(i, r)] = (factor[(i, r)] + change).max(0.0);
                bound += usize::from(factor[(i, r)] == 0.0);
                let moved = Kruskal::new(found.model.weights().to_vec(), factors).unwrap();
                assert!(true_error(&tensor, &moved) > found.relative_error - 1e-11);
            }
        }
        assert!(bound > 0 && found.model.factors().iter().all(is_nonnegative));
    }
}

#[test]
fn a_negative_tensor_has_an_empty_nonnegative_model() {
    let tensor = Tensor::from_fn(&[4, 5, 6], Layout::C, |_| -1.0).unwrap();
    let found = constrained(&tensor, 2, NonNegative::All);
    assert_eq!((found.model.weights(), found.relative_error), (&[0.0, 0.0][..], 1.0));
}

/// Exact rows, run far past the default tolerance, show where the minimum is.
#[test]
fn a_fit_with_few_gaps_ends_at_the_minimum() {
    fn check<W: Wide>(draw: Draw<W>) {
        let (mut tensor, _) = problem(draw, &[14, 16, 18], 3, 0.5, 10.0);
        remove_entries(&mut tensor, 0.1);
        // One slice keeps only five entries.
        tensor.data_mut()[5..16 * 18].fill(W::real(f64::NAN));
        let found = fit(&tensor, 3);
        let options = DecomposeOptions::default().method(Method::Als).init(&found.model);
        let best =
            decompose(tensor.view(), 3, &options.tolerance(0.0).max_iterations(300)).unwrap();
        assert_honest(&tensor, &found);
        assert!(found.relative_error < (1.0 + 1e-5) * best.relative_error);
    }
    check::<f64>(uniform);
    check::<c64>(gaussian);
}
