//! Constraints beyond non-negativity, penalties, known columns, symmetry and entry weights.

use cpd::{
    Constraint, ConstraintKind, Control, DecomposeOptions, Fit, Method, ModeSet, Synthetic,
    WarningKind, add_noise, compare, decompose, diagnose, project,
};
use tensor_core::linalg::{gram, normalize_columns};
use tensor_core::random::{gaussian, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor, c64};

const SHAPE: [usize; 3] = [9, 9, 7];
const REQUESTS: [&str; 17] = [
    "0:unimodal",
    "all:unimodal all:nonneg",
    "1:increasing 2:decreasing",
    "all:increasing",
    "0:orthogonal",
    "all:orthogonal",
    "0:orthogonal 0:nonneg",
    "1:orthogonal 1:smooth=2",
    "0:simplex",
    "1,2:simplex 1:smooth=2",
    "all:smooth=0.5",
    "0:l1=0.1 1:smooth=3 1:nonneg",
    "all:l1=0.05 2:nonneg 2:unimodal",
    "symmetric",
    "symmetric 0:nonneg 1:unimodal 2:l1=0.1",
    "symmetric 0:orthogonal",
    "fix 1:nonneg 1:smooth=1",
];

fn get_known_columns() -> Mat<f64> {
    uniform(SHAPE[1], 2, &mut seeded(9))
}

fn parse_options(request: &str) -> DecomposeOptions<f64> {
    request.split(' ').fold(DecomposeOptions::default(), |mut options, word| match word {
        "symmetric" => options.symmetric([0, 1]),
        "fix" => options.fix(1, &get_known_columns()),
        _ => {
            options.settings.objective.constraints.push(word.parse().unwrap());
            options
        }
    })
}

/// Noisy data that satisfies none of the constraints, with missing entries for an odd `seed`.
fn draw_tensor(seed: u64) -> Tensor<f64> {
    let rng = &mut seeded(seed);
    let model =
        Kruskal::from_factors(SHAPE.map(|length| uniform::<f64>(length, 3, rng)).into()).unwrap();
    let mut tensor =
        model.to_tensor(if seed % 4 < 2 { Layout::C } else { Layout::Fortran }).unwrap();
    add_noise(&mut tensor, 10.0, rng);
    tensor.data_mut().iter_mut().step_by(5).filter(|_| seed % 2 == 1).for_each(|x| *x = f64::NAN);
    tensor
}

fn assert_feasible(options: &DecomposeOptions<f64>, fit: &Fit<f64>) {
    let (objective, factors) = (&options.settings.objective, fit.model.factors());
    for (mode, factor) in factors.iter().enumerate() {
        let kinds = objective.list_constraints(mode, 3).unwrap();
        let columns = || (0..factor.ncols()).map(|r| factor.col_as_slice(r));
        let falls = |entries: &[f64]| entries.is_sorted_by(|a, b| a >= b);
        let is_nonnegative = columns().flatten().all(|&x| x >= 0.0);
        for kind in &kinds {
            let holds = match kind {
                ConstraintKind::NonNegative => is_nonnegative,
                ConstraintKind::Increasing => columns().all(<[f64]>::is_sorted),
                ConstraintKind::Decreasing => columns().all(falls),
                ConstraintKind::Unimodal => {
                    columns().all(|c| (0..c.len()).any(|k| c[..=k].is_sorted() && falls(&c[k..])))
                }
                ConstraintKind::Orthogonal => {
                    (gram(factor) - Mat::<f64>::identity(3, 3)).norm_max() < 1e-12
                }
                ConstraintKind::Simplex => {
                    is_nonnegative && factor.row_iter().all(|row| (row.sum() - 1.0).abs() < 1e-12)
                }
                _ => true,
            };
            assert!(holds, "{kind} on mode {mode}: {factor:?}");
        }
        let has_unit_columns =
            factor.col_iter().all(|column| (column.norm_l2() - 1.0).abs() < 1e-12);
        assert!(
            has_unit_columns || kinds.contains(&ConstraintKind::Simplex),
            "{kinds:?}: {factor:?}"
        );
    }
    assert!(objective.symmetric.is_empty() || factors[0] == factors[1]);
    let mut known = get_known_columns();
    normalize_columns(&mut known);
    assert_eq!(fit.fixed_components.len(), 2 * objective.arrays.fixed.len());
    for (k, &r) in fit.fixed_components.iter().enumerate() {
        assert!((factors[1].col(r) - known.col(k)).norm_max() < 1e-12);
    }
}

/// The objective as the documentation defines it, entry by entry.
fn compute_objective(tensor: &Tensor<f64>, options: &DecomposeOptions<f64>, fit: &Fit<f64>) -> f64 {
    let objective = &options.settings.objective;
    let model = fit.model.to_tensor::<f64>(Layout::C).unwrap();
    let indices = || (0..model.data().len()).map(|offset| Layout::C.index_of(&SHAPE, offset));
    let get_weight = |index: &[usize]| {
        objective.arrays.entry_weights.as_ref().map_or(1.0, |w| w.view().get(index))
    };
    let sum_observed = |term: &dyn Fn(f64, f64) -> f64| {
        let terms = indices().filter(|index| !tensor.view().get(index).is_nan());
        terms
            .map(|i| get_weight(&i) * term(tensor.view().get(&i), model.view().get(&i)))
            .sum::<f64>()
    };
    let total_weight = sum_observed(&|_, _| 1.0);
    let (fraction, norm) =
        (total_weight / model.data().len() as f64, sum_observed(&|y, _| y * y).sqrt());
    let observed_count = tensor.data().iter().filter(|x| !x.is_nan()).count() as f64;
    let factors = fit.model.to_weighted_factors();
    let multiply_norms = |r, skipped| {
        (0..3).filter(|&m| m != skipped).map(|m| factors[m].col(r).norm_l2()).product::<f64>()
    };

    let squared_weights: f64 = (0..3).map(|r| multiply_norms(r, 3).powi(2)).sum();
    let mut value = sum_observed(&|y, m| (y - m).powi(2))
        + fit.weight_penalty * total_weight / observed_count * squared_weights;
    for mode in 0..3 {
        let difference = |mut index: Vec<usize>| {
            let mut get_next = || (model.view().get(&index), index[mode] += 1).0;
            (get_next() - 2.0 * get_next() + get_next()).powi(2)
        };
        let roughness: f64 =
            indices().filter(|index| index[mode] + 2 < SHAPE[mode]).map(difference).sum();
        let l1_norm: f64 =
            (0..3).map(|r| multiply_norms(r, mode) * factors[mode].col(r).norm_l1()).sum();
        for kind in objective.list_constraints(mode, 3).unwrap() {
            value += match kind {
                ConstraintKind::Smooth(x) => x * fraction * roughness,
                ConstraintKind::L1(x) => {
                    x * norm * (fraction / SHAPE[mode] as f64).sqrt() * l1_norm
                }
                _ => 0.0,
            };
        }
    }
    value
}

fn draw_weights(seed: u64) -> Tensor<f64> {
    let draws = uniform::<f64>(SHAPE.iter().product(), 1, &mut seeded(seed));
    Tensor::new(draws.col(0).iter().map(|x| 100f64.powf(*x)).collect(), &SHAPE, Layout::C).unwrap()
}

#[test]
fn results_are_feasible_and_report_their_true_objective() {
    for (request, seed) in
        REQUESTS.iter().flat_map(|request| (0..3).map(move |seed| (request, seed)))
    {
        let (tensor, mut options) = (draw_tensor(seed), parse_options(request).starts(2));
        if seed == 2 {
            options = options.entry_weights(draw_weights(seed)).weight_penalty(0.01);
        }
        let fit = decompose(tensor.view(), 3, &options).unwrap();
        assert_feasible(&options, &fit);
        let expected = compute_objective(&tensor, &options, &fit);
        assert!(
            (fit.objective / expected - 1.0).abs() < 1e-8,
            "{request}, seed {seed}: {} but {expected}",
            fit.objective
        );
        let squared_error = tensor.dense().squared_distance(&fit.model.to_weighted_factors());
        assert!(
            (fit.relative_error - squared_error.sqrt() / tensor.dense().compute_statistics().norm)
                .abs()
                < 1e-9
        );
    }
}

#[test]
fn the_objective_never_rises_within_a_run() {
    for (request, seed) in
        REQUESTS.iter().flat_map(|request| (0..4).map(move |seed| (request, seed)))
    {
        let rng = &mut seeded(100 + seed);
        let init =
            Kruskal::from_factors(SHAPE.map(|length| uniform(length, 3, rng)).into()).unwrap();
        let (tensor, mut options) =
            (draw_tensor(seed), parse_options(request).init(&init).tolerance(0.0));
        if seed == 2 {
            options = options.entry_weights(draw_weights(seed)).weight_penalty(0.01);
        }
        let run = |count| {
            let fit = decompose(tensor.view(), 3, &options.clone().max_iterations(count)).unwrap();
            compute_objective(&tensor, &options, &fit)
        };
        let values: Vec<_> = (1..12).map(run).collect();
        assert!(
            values.is_sorted_by(|a, b| *b <= a * (1.0 + 1e-10)) && values[10] < values[0],
            "{request}, seed {seed}: {values:?}"
        );
    }
}

#[test]
fn a_zero_tensor_and_a_strong_penalty_give_feasible_models() {
    let zeros = Tensor::<f64>::zeros(&SHAPE, Layout::C).unwrap();
    for request in REQUESTS {
        let options = parse_options(request);
        assert_feasible(&options, &decompose(zeros.view(), 3, &options).unwrap());
    }
    let options = parse_options("0:l1=1e6 1:increasing 2:orthogonal");
    let fit = decompose(draw_tensor(0).view(), 3, &options).unwrap();
    assert_feasible(&options, &fit);
    assert_eq!(fit.model.weights(), [0.0; 3]);
    assert!(fit.warnings.iter().any(|warning| warning.kind == WarningKind::SurplusRank));
}

#[test]
fn penalties_do_not_depend_on_the_scale_of_the_data() {
    let options = parse_options("0:l1=0.1 1:smooth=3").tolerance(1e-12);
    let fit_scaled = |scale: f64| {
        let mut tensor = draw_tensor(1);
        tensor.data_mut().iter_mut().for_each(|x| *x *= scale);
        decompose(tensor.view(), 2, &options).unwrap().model
    };
    let expected = fit_scaled(1.0);
    for scale in [1e-30, 1e4] {
        let actual = fit_scaled(scale);
        assert!((actual.weights()[0] / scale / expected.weights()[0] - 1.0).abs() < 1e-4);
        assert!((&actual.factors()[1] - &expected.factors()[1]).norm_max() < 1e-4);
    }
}

#[test]
fn smoothness_leaves_a_line_in_the_coordinates_and_fills_a_missing_slice() {
    let coordinates = vec![9.0, 8.0, 7.5, 4.0, 3.0, 0.5];
    let entry = |i: &[usize]| {
        if i[1] == 3 {
            f64::NAN
        } else {
            (1.0 + i[0] as f64) * coordinates[i[1]] * (2.0 - i[2] as f64)
        }
    };
    let tensor = Tensor::from_fn(&[4, 6, 5], Layout::C, entry).unwrap();
    let options = parse_options("1:smooth=100");
    assert!(decompose(tensor.view(), 1, &options).unwrap().relative_error > 0.01);

    let fit = decompose(tensor.view(), 1, &options.coordinates(1, coordinates)).unwrap();
    assert!(fit.relative_error < 1e-6);
    assert!(
        (fit.model.factors()[1][(3, 0)] / fit.model.factors()[1][(0, 0)] - 4.0 / 9.0).abs() < 1e-6
    );
}

#[test]
fn an_integer_weight_counts_as_repeated_slices() {
    let tensor = draw_tensor(1);
    let (counts, rows) =
        (vec![3.0, 0.0, 1.0, 1.0, 2.0, 1.0, 1.0, 1.0, 1.0], [0, 0, 0, 2, 3, 4, 4, 5, 6, 7, 8]);
    let repeated =
        Tensor::from_fn(&[11, 9, 7], Layout::C, |i| tensor.view().get(&[rows[i[0]], i[1], i[2]]))
            .unwrap();
    let options = DecomposeOptions::default().tolerance(1e-12).nonneg(ModeSet::All);
    let expected = decompose(repeated.view(), 2, &options).unwrap();
    let weights = Tensor::new(counts, &[9, 1, 1], Layout::C).unwrap();
    let actual = decompose(tensor.view(), 2, &options.entry_weights(weights)).unwrap();
    assert!((actual.objective / expected.objective - 1.0).abs() < 1e-8);
    assert!(actual.warnings.iter().any(|warning| warning.kind == WarningKind::Unobserved));
}

#[test]
fn a_symmetric_tensor_of_even_order_can_have_a_negative_weight() {
    let mut factor = gaussian::<f64>(6, 3, &mut seeded(0));
    normalize_columns(&mut factor);
    let truth = Kruskal::new(vec![3.0, -2.0, 1.0], vec![factor; 4]).unwrap();
    let options = DecomposeOptions::default().symmetric(ModeSet::All);
    let fit = decompose(truth.to_tensor::<f64>(Layout::C).unwrap().view(), 3, &options).unwrap();
    assert!(fit.model.factors().iter().all(|factor| *factor == fit.model.factors()[0]));
    assert!(fit.model.weights().iter().zip(truth.weights()).all(|(a, b)| (a - b).abs() < 1e-6));
}

#[test]
fn complex_data_takes_known_columns_symmetry_and_penalties() {
    let rng = &mut seeded(0);
    let [shared, other] = [8, 6].map(|length| gaussian::<c64>(length, 3, rng));
    let truth = Kruskal::from_factors(vec![shared.clone(), shared, other.clone()]).unwrap();
    let mut tensor = truth.to_tensor::<c64>(Layout::C).unwrap();
    add_noise(&mut tensor, 40.0, rng);
    for is_masked in [false, true] {
        tensor.data_mut().iter_mut().step_by(7).filter(|_| is_masked).for_each(|x| x.re = f64::NAN);
        let options =
            DecomposeOptions::default().symmetric([0, 1]).fix(2, &other.subcols(1, 2).to_owned());
        let options = options
            .constraint([0], ConstraintKind::L1(1e-4))
            .constraint([2], ConstraintKind::Smooth(1e-4));
        let Fit { model, relative_error, fixed_components, .. } =
            decompose(tensor.view(), 3, &options).unwrap();
        let squared_error = tensor.dense().squared_distance(&model.to_weighted_factors());
        assert!(
            relative_error < 0.0105
                && (squared_error.sqrt() / tensor.dense().compute_statistics().norm
                    - relative_error)
                    .abs()
                    < 1e-9
        );
        assert!(
            model.factors()[0] == model.factors()[1]
                && compare(&truth, &model).unwrap().factor_match_score > 0.99
        );
        let known = model.factors()[2].col(fixed_components[0]);
        assert!((known - other.col(1) / other.col(1).norm_l2()).norm_max() < 1e-12);
    }
}

#[test]
fn an_initial_model_may_have_a_lower_rank() {
    let (tensor, truth) = Synthetic::new(4).shape(&[10, 11, 12]).generate::<f64>().unwrap();
    for method in [Method::Auto, Method::FastAls] {
        let options = DecomposeOptions::default().method(method).init(&truth.select(&[0, 2]));
        let fit = decompose(tensor.view(), 4, &options).unwrap();
        assert!(compare(&truth, &fit.model).unwrap().factor_match_score > 0.98);
    }
}

#[test]
fn projecting_the_fitted_samples_returns_their_scores() {
    for (request, seed) in
        [("0:simplex", 0), ("0:unimodal 1:smooth=2", 1), ("0:l1=0.1 0:smooth=1 2:l1=0.1", 1)]
    {
        let (tensor, options) = (draw_tensor(seed), parse_options(request).tolerance(1e-13));
        let options = options.entry_weights(draw_weights(seed));
        let (fit, objective) =
            (decompose(tensor.view(), 2, &options).unwrap(), options.settings.objective);
        let scored =
            project(tensor.view(), &fit.model, 0, objective.clone(), Control::default()).unwrap();
        assert!(
            (&scored.model.factors()[0] - &fit.model.factors()[0]).norm_max() < 1e-4,
            "{request}"
        );
        assert!((scored.relative_error - fit.relative_error).abs() < 1e-5);
        let diagnostics =
            diagnose(tensor.view(), &fit.model, objective, Control::default()).unwrap();
        assert!(
            diagnostics.next_gain < 1e-6
                && (diagnostics.relative_error - fit.relative_error).abs() < 1e-9
        );
    }
}

#[test]
fn a_custom_constraint_that_returns_nan_gives_no_nan() {
    #[derive(Debug)]
    struct Broken;
    impl Constraint for Broken {
        fn project_column(&self, column: &mut [f64], _: &[f64]) {
            column[0] = f64::NAN;
        }
    }
    let options = DecomposeOptions::default().constraint([0], ConstraintKind::custom(Broken));
    let fit = decompose(draw_tensor(0).view(), 2, &options).unwrap();
    assert!(
        fit.relative_error.is_finite()
            && fit.model.factors().iter().all(|factor| factor.is_all_finite())
    );
}

#[test]
fn bad_requests_name_their_cause() {
    let default = DecomposeOptions::<f64>::default;
    let fill = |value: f64, shape: &[usize]| Tensor::from_fn(shape, Layout::C, |_| value).unwrap();
    let cases = [
        (parse_options("2:orthogonal"), 8, "at most 7, the length of the orthogonal mode 2"),
        (parse_options("fix"), 1, "at least 2, the number of fixed columns"),
        (default().fix(2, &get_known_columns()), 3, "fix for mode 2 needs 7 rows"),
        (default().fix(2, &Mat::zeros(7, 1)), 3, "column 0 is zero"),
        (parse_options("fix 1:increasing"), 3, "satisfy the mode's constraints (increasing)"),
        (parse_options("fix 1:orthogonal"), 3, "both fix and orthogonal"),
        (default().symmetric([0, 2]), 3, "equal length, not modes [0, 2] of lengths [9, 7]"),
        (
            parse_options("0:increasing all:decreasing"),
            3,
            "mode 0 cannot have both increasing and decreasing",
        ),
        (parse_options("symmetric 0:increasing 1:decreasing"), 3, "both increasing and decreasing"),
        (parse_options("0:simplex 0:unimodal"), 3, "both simplex and unimodal"),
        (parse_options("all:simplex"), 3, "a mode without it"),
        (parse_options("3:unimodal"), 3, "there is no mode 3"),
        (default().constraint([0], ConstraintKind::Smooth(-1.0)), 3, "not smooth=-1"),
        (
            parse_options("2:unimodal").coordinates(2, vec![0.0, 1.0, 3.0, 2.0, 4.0, 5.0, 6.0]),
            3,
            "2 follows 3",
        ),
        (parse_options("0:unimodal").method(Method::Lm), 3, "the method lm"),
        (default().entry_weights(fill(-1.0, &[7])), 3, "not negative, not -1 at index [0, 0, 0]"),
        (default().entry_weights(fill(0.0, &[7])), 3, "positive"),
        (default().entry_weights(fill(1.0, &[9])), 3, "broadcasts"),
    ];
    for (options, rank, expected) in cases {
        let message = decompose(draw_tensor(0).view(), rank, &options).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
