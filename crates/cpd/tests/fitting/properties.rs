use cpd::{DecomposeOptions, Method, NonNegative, decompose};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tensor_core::random::{normal, seeded};
use tensor_core::{Layout, Scalar, Tensor, Wide, c32, c64};

use crate::{remove_entries, true_error};

#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    rank: usize,
    exponent: i32,
    layout: Layout,
    /// Values are rounded to whole numbers, and most to zero, which makes singular systems.
    sparse: bool,
    missing: bool,
    nonneg: bool,
    method: Method,
}

fn check<T: Scalar>(case: &Case) {
    let rng = &mut seeded(case.rank as u64);
    let scale =
        10f64.powi(case.exponent * if size_of::<T>() == size_of::<T::Wide>() { 8 } else { 1 });
    let mut entry = || match normal::<T::Wide>(rng) {
        value if case.sparse => <T::Wide>::real((0.7 * value.re()).round()),
        value => value,
    };
    let mut tensor =
        Tensor::from_fn(&case.shape, case.layout, |_| T::from_wide(entry().times(scale))).unwrap();
    let flexible = !matches!(case.method, Method::Lm | Method::Dtld);
    remove_entries(&mut tensor, if case.missing && flexible { 0.3 } else { 0.0 });
    tensor.data_mut()[0] = T::from_wide(<T::Wide>::real(scale));
    let nonneg =
        if case.nonneg && flexible && !T::COMPLEX { NonNegative::All } else { NonNegative::None };
    let options = DecomposeOptions::default().method(case.method).nonneg(nonneg);
    let fit = match decompose(tensor.view(), case.rank, &options) {
        Err(error) if error.to_string().starts_with("dtld needs") => return,
        other => other.unwrap(),
    };
    assert_eq!((fit.model.shape(), fit.model.rank()), (case.shape.clone(), case.rank));
    let heaviest = fit.model.weights()[0];
    let actual = if heaviest == 0.0 { 1.0 } else { true_error(&tensor, &fit.model) };
    let allowed = 1e-7 * actual + 1e-13 * (heaviest / scale).max(10.0);
    assert!((fit.relative_error - actual).abs() <= allowed, "{} but {actual}", fit.relative_error);
    // The first entry alone is a feasible rank-one model, which the default must match or beat.
    let norm = tensor.dense().compute_statistics().norm;
    let single_entry_error = (1.0 - (scale / norm).powi(2)).max(0.0).sqrt();
    match case.method {
        Method::Auto => {
            assert!(actual <= single_entry_error + 1e-6, "{actual} > {single_entry_error}")
        }
        _ => assert!(actual < 1.0, "the model explains nothing"),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_small_problem_gives_a_finite_model_and_its_true_error(
        shape in prop::collection::vec(1..6usize, 2..5),
        rank in 1..7usize,
        exponent in prop_oneof![Just(0), -25..25],
        layout in prop_oneof![Just(Layout::C), Just(Layout::Fortran)],
        (sparse, missing, nonneg) in any::<(bool, bool, bool)>(),
        method in prop::sample::select(&[Method::Auto, Method::Auto, Method::Lm, Method::FastAls, Method::Dtld][..]),
        scalar in 0..4usize,
    ) {
        let case = Case { shape, rank, exponent, layout, sparse, missing, nonneg, method };
        [check::<f32>, check::<f64>, check::<c32>, check::<c64>][scalar](&case);
    }
}
