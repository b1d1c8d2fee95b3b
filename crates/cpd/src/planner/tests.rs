use tensor_core::{Kruskal, Mat};

use super::*;

const CUBE: ProblemStatistics = ProblemStatistics::new(&[40, 50, 60]);

fn default_options() -> DecomposeOptions<f64> {
    DecomposeOptions::default()
}

fn plan_default(statistics: ProblemStatistics, rank: usize) -> FitPlan {
    plan_fit(&statistics, rank, &default_options()).unwrap()
}

#[test]
fn each_kind_of_problem_takes_its_route() {
    let matrix = ProblemStatistics::new(&[40, 50]);
    for (statistics, expected) in [
        (CUBE, Route::Search),
        (ProblemStatistics { is_zero: true, ..CUBE }, Route::Zero),
        (ProblemStatistics { is_resident: false, ..CUBE }, Route::Streamed),
        (matrix, Route::Svd),
        (ProblemStatistics { missing_count: 1, ..matrix }, Route::Search),
        (ProblemStatistics { is_constrained: true, ..matrix }, Route::Search),
    ] {
        let plan = plan_default(statistics, 3);
        assert_eq!((plan.route, plan.search.is_some()), (expected, expected == Route::Search));
    }
}

#[test]
fn a_named_method_or_an_initial_model_skips_the_search_and_the_compression() {
    let factors = CUBE.shape.iter().map(|&length| Mat::ones(length, 3)).collect();
    let init = default_options().init(&Kruskal::from_factors(factors).unwrap());
    for (options, solver) in
        [(default_options().method(Method::Als), SolverKind::Als), (init, SolverKind::Lm)]
    {
        let plan = plan_fit(&CUBE, 3, &options).unwrap();
        assert_eq!((plan.route, plan.solver, plan.core_shape), (Route::Direct, solver, None));
    }
}

#[test]
fn a_compression_must_halve_a_complete_tensor() {
    assert_eq!(plan_default(CUBE, 5).core_shape, Some(vec![10, 10, 10]));
    assert_eq!(plan_default(CUBE, 40).core_shape, None);
    assert_eq!(plan_default(ProblemStatistics { missing_count: 1, ..CUBE }, 5).core_shape, None);
    assert_eq!(plan_default(ProblemStatistics::new(&[15, 15, 15]), 1).core_shape, None);
}

#[test]
fn the_rank_is_limited_to_the_fibres_of_the_longest_mode() {
    assert_eq!(plan_default(ProblemStatistics::new(&[2, 30, 3]), 500).rank, 6);
}

#[test]
fn large_problems_get_fewer_starts_unless_the_caller_sets_them() {
    let large = ProblemStatistics::new(&[300; 3]);
    let get_max_starts = |plan: FitPlan| plan.search.unwrap().max_starts;
    assert_eq!(get_max_starts(plan_default(CUBE, 3)), MAX_START_LIMIT);
    assert_eq!(get_max_starts(plan_default(large, 300)), MIN_START_LIMIT);
    assert_eq!(get_max_starts(plan_fit(&large, 300, &default_options().starts(7)).unwrap()), 7);
}

#[test]
fn the_whitened_start_needs_two_modes_as_long_as_the_rank() {
    let starts_whitened = |rank| {
        plan_default(CUBE, rank).search.unwrap().initializers.contains(&InitializerKind::Whitened)
    };
    assert_eq!([50, 51].map(starts_whitened), [true, false]);
}

#[test]
fn a_method_is_rejected_where_it_does_not_apply() {
    for (statistics, method) in [
        (ProblemStatistics { missing_count: 1, ..CUBE }, Method::Dtld),
        (ProblemStatistics { is_constrained: true, ..CUBE }, Method::Lm),
        (ProblemStatistics { is_resident: false, ..CUBE }, Method::Als),
    ] {
        let error = plan_fit(&statistics, 3, &default_options().method(method)).unwrap_err();
        assert!(
            matches!(error, Error::Unsupported { feature, .. } if feature.ends_with(&method.to_string()))
        );
    }
}
