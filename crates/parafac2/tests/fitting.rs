//! Fits against the model's definition, planted optima and bad input.

use std::ops::ControlFlow;

use parafac2::{
    Control, Fit, Mat, Model, NonNegative, Options, ShiftedPeaks, Slices, Stop, WarningKind,
    decompose, project, tabulate_ranks,
};
use tensor_core::linalg::{gram, identity, inner, normalize_columns, product};
use tensor_core::random::{gaussian, seeded};

fn validate(matrices: &[Mat<f64>]) -> Slices<'_> {
    Slices::new(matrices.iter().map(Mat::as_ref)).unwrap()
}

fn generate(rank: usize, noise: f64, missing_fraction: f64, seed: u64) -> (Vec<Mat<f64>>, Model) {
    ShiftedPeaks { rank, shape: [8, 40, 22], noise, missing_fraction, seed }.generate().unwrap()
}

/// The relative error from its definition, over the entries that are not NaN.
fn compute_error(matrices: &[Mat<f64>], model: &Model) -> f64 {
    let (mut error, mut norm) = (0.0, 0.0);
    for (k, matrix) in matrices.iter().enumerate() {
        let positions = (0..matrix.nrows()).flat_map(|i| (0..matrix.ncols()).map(move |j| (i, j)));
        for (i, j) in positions.filter(|&at| !matrix[at].is_nan()) {
            let get_term = |r: usize| {
                model.weights()[r]
                    * model.scores()[(k, r)]
                    * model.profiles()[k][(i, r)]
                    * model.loadings()[(j, r)]
            };
            error += (matrix[(i, j)] - (0..model.rank()).map(get_term).sum::<f64>()).powi(2);
            norm += matrix[(i, j)].powi(2);
        }
    }
    (error / norm).sqrt()
}

/// Checks that the reported error is the true one, and that the cross products are equal.
fn check_definition(matrices: &[Mat<f64>], fit: &Fit) {
    let error = compute_error(matrices, &fit.model);
    assert!((fit.relative_error - error).abs() < 1e-12, "{} is not {error}", fit.relative_error);
    let tolerance = if fit.nonneg.contains(&1) { 1e-5 } else { 1e-9 };
    let first = gram(&fit.model.profiles()[0]);
    assert!(
        fit.model.profiles().iter().all(|b| (gram(b) - &first).norm_max() < tolerance),
        "{fit:?}"
    );
}

fn is_nonnegative(matrix: &Mat<f64>) -> bool {
    matrix.as_ref().min().unwrap() >= 0.0
}

fn list_kinds(fit: &Fit) -> Vec<WarningKind> {
    fit.warnings.iter().map(|warning| warning.kind).collect()
}

#[test]
fn exact_slices_give_the_true_components_with_consistent_signs() {
    for seed in 0..3 {
        let (matrices, truth) = generate(3, 0.0, 0.0, seed);
        let fit = decompose(&validate(&matrices), 3, &Options::default().seed(seed)).unwrap();
        check_definition(&matrices, &fit);
        assert!(fit.relative_error < 1e-6 && fit.warnings.is_empty(), "{:?}", fit.warnings);
        assert!(
            fit.model.weights().is_sorted_by(|a, b| a >= b) && is_nonnegative(fit.model.scores())
        );
        for (actual, expected) in fit.model.profiles().iter().zip(truth.profiles()) {
            let cosines = product(actual.transpose(), expected);
            assert!(cosines.col_iter().all(|column| column.max().unwrap() > 0.9999), "{cosines:?}");
        }
    }
}

#[test]
fn every_set_of_constraints_reaches_the_fit_from_the_truth() {
    for (index, modes) in
        [&[][..], &[0], &[1], &[2], &[0, 1], &[0, 2], &[1, 2], &[0, 1, 2]].iter().enumerate()
    {
        for missing_fraction in [0.0, 0.2] {
            let (matrices, truth) = generate(3, 0.05, missing_fraction, index as u64);
            let (slices, options) = (
                validate(&matrices),
                Options::default().nonneg(NonNegative::Modes(modes.to_vec())),
            );
            let fit = decompose(&slices, 3, &options).unwrap();
            check_definition(&matrices, &fit);
            let reference = decompose(&slices, 3, &options.init(&truth)).unwrap().relative_error;
            assert!(reference < compute_error(&matrices, &truth));
            assert!(fit.relative_error < 1.001 * reference, "{modes:?}, {missing_fraction}");
            let model = &fit.model;
            let flags = [
                is_nonnegative(model.scores()),
                model.profiles().iter().all(is_nonnegative),
                is_nonnegative(model.loadings()),
            ];
            assert!(modes.iter().all(|&mode| flags[mode]), "{modes:?}: {flags:?}");
            assert_eq!(fit.stop, Stop::Converged);
        }
    }
}

#[test]
fn the_residual_is_orthogonal_to_a_change_of_scores_or_loadings() {
    let (matrices, _) = generate(3, 0.2, 0.0, 4);
    let model =
        decompose(&validate(&matrices), 3, &Options::default().tolerance(1e-13)).unwrap().model;
    let mut loading_gradient = Mat::<f64>::zeros(22, 3);
    for (k, matrix) in matrices.iter().enumerate() {
        let projected = product((matrix - model.to_slice(k)).transpose(), &model.profiles()[k]);
        for r in 0..3 {
            let [a, b] = [&projected, model.loadings()].map(|m| m.subcols(r, 1).to_owned());
            assert!(inner(&a, &b).abs() < 1e-5);
            (0..22).for_each(|j| loading_gradient[(j, r)] += model.scores()[(k, r)] * a[(j, 0)]);
        }
    }
    assert!(loading_gradient.norm_max() < 1e-5);
}

#[test]
fn noise_turns_no_separate_peak_upside_down() {
    let (rng, slice_count) = (&mut seeded(0), 30);
    let mut profiles =
        Mat::from_fn(40, 2, |i, r| (-(i as f64 - 10.0 - 20.0 * r as f64).powi(2) / 8.0).exp());
    normalize_columns(&mut profiles);
    let (_, template) =
        ShiftedPeaks { shape: [slice_count, 40, 20], ..ShiftedPeaks::new(2) }.generate().unwrap();
    let (weights, scores, _, loadings) = template.into_parts();
    let truth = Model::new(weights, scores, vec![profiles; slice_count], loadings).unwrap();
    let matrices = Vec::from_iter(
        (0..slice_count).map(|k| truth.to_slice(k) + gaussian::<f64>(40, 20, rng) * 0.005),
    );
    let model = decompose(&validate(&matrices), 2, &Options::default()).unwrap().model;
    assert!(is_nonnegative(model.scores()));
    assert!(model.profiles().iter().all(|b| b.col_iter().all(|column| column.sum() > 2.0)));
}

#[test]
fn a_score_of_the_other_sign_is_found_and_reported() {
    let (weights, mut scores, profiles, loadings) = generate(2, 0.0, 0.0, 1).1.into_parts();
    scores[(3, 1)] *= -1.0;
    let truth = Model::new(weights, scores, profiles, loadings).unwrap();
    let matrices = Vec::from_iter((0..8).map(|k| truth.to_slice(k)));
    let slices = validate(&matrices);
    let fit = decompose(&slices, 2, &Options::default()).unwrap();
    assert!(fit.relative_error < 1e-6);
    assert_eq!(list_kinds(&fit), [WarningKind::MixedSigns]);
    assert!(
        project(&slices, &fit.model, &NonNegative::None, Control::default())
            .unwrap()
            .relative_error
            < 1e-5
    );
}

#[test]
fn diverging_weights_are_bounded_by_a_penalty() {
    // The derivative of a rank-one model is a limit of models of rank two, but is none itself.
    let rng = &mut seeded(3);
    let [a, b, c] = [12, 9, 7].map(|length| gaussian::<f64>(length, 2, rng));
    let get_entry = |k, i, j| {
        let score = 4.0 + a[(k, 0)];
        a[(k, 1)] * b[(i, 0)] * c[(j, 0)] + score * (b[(i, 1)] * c[(j, 0)] + b[(i, 0)] * c[(j, 1)])
    };
    let matrices = Vec::from_iter((0..12).map(|k| Mat::from_fn(9, 7, |i, j| get_entry(k, i, j))));
    let (slices, squared_norm) =
        (validate(&matrices), matrices.iter().map(|m| m.squared_norm_l2()).sum::<f64>());
    let compute_ratio =
        |fit: &Fit| fit.model.weights().iter().map(|w| w * w).sum::<f64>() / squared_norm;
    assert!(
        compute_ratio(&decompose(&slices, 2, &Options::default().weight_penalty(0.0)).unwrap())
            > 100.0
    );
    let fit = decompose(&slices, 2, &Options::default()).unwrap();
    check_definition(&matrices, &fit);
    assert!(compute_ratio(&fit) < 30.0 && fit.weight_penalty > 0.0 && fit.relative_error < 0.01);
    assert!(list_kinds(&fit).contains(&WarningKind::Degenerate));
}

#[test]
fn new_slices_get_their_true_scores() {
    for (nonneg, missing_fraction) in [(NonNegative::None, 0.0), (NonNegative::All, 0.2)] {
        let (matrices, truth) = generate(3, 0.001, missing_fraction, 2);
        let fit = project(&validate(&matrices[5..]), &truth, &nonneg, Control::default()).unwrap();
        check_definition(&matrices[5..], &fit);
        assert!((fit.model.scores() - truth.scores().get(5.., ..)).norm_max() < 0.005);
        assert_eq!(fit.model.loadings(), truth.loadings());
    }
}

#[test]
fn the_rank_table_shows_the_true_rank() {
    let (matrices, _) = generate(2, 0.02, 0.0, 0);
    let rows = tabulate_ranks(&validate(&matrices), 3, &Options::default()).unwrap();
    assert!(rows[0].relative_error > 0.1 && rows[1].relative_error < 0.02);
    assert!(rows[1].core_consistency.unwrap() > 99.0 && rows[1].warnings.is_empty());
    assert!(rows[2].warnings.iter().any(|warning| warning.kind == WarningKind::SurplusRank));
}

#[test]
fn the_profiles_factorize_into_orthonormal_bases() {
    let (_, truth) = generate(3, 0.0, 0.0, 0);
    let (shared, bases) = truth.factorize_profiles().unwrap();
    for (basis, profiles) in bases.iter().zip(truth.profiles()) {
        assert!((gram(basis) - identity::<f64>(3)).norm_max() < 1e-9);
        assert!((product(basis, &shared) - profiles).norm_max() < 1e-3);
    }
}

#[test]
fn padding_and_scale_do_not_change_the_fit() {
    let (matrices, _) = generate(2, 0.05, 0.0, 0);
    let expected = decompose(&validate(&matrices), 2, &Options::default()).unwrap();
    for scale in [1e-200, 1.0, 1e200] {
        let pad = |m: &Mat<f64>| {
            Mat::from_fn(50, 22, |i, j| if i < m.nrows() { scale * m[(i, j)] } else { f64::NAN })
        };
        let fit =
            decompose(&validate(&Vec::from_iter(matrices.iter().map(pad))), 2, &Options::default())
                .unwrap();
        assert!(
            (fit.relative_error - expected.relative_error).abs() < 1e-7 && fit.warnings.is_empty()
        );
        assert!((fit.model.weights()[0] / scale / expected.model.weights()[0] - 1.0).abs() < 1e-2);
        assert_eq!(fit.model.profiles()[0][(49, 0)], 0.0);
    }
}

#[test]
fn degenerate_slices_give_a_finite_model() {
    let rng = &mut seeded(0);
    let mut draw = |count, rows, columns| {
        Vec::from_iter((0..count).map(|_| gaussian::<f64>(rows, columns, rng)))
    };
    let mut with_zeros = draw(5, 6, 4);
    with_zeros[2].fill(0.0);
    let mut with_gaps = draw(5, 6, 4);
    with_gaps.iter_mut().for_each(|matrix| matrix.col_mut(1).fill(f64::NAN));
    with_gaps[3].row_mut(2).fill(f64::NAN);
    let cases = [
        (vec![Mat::ones(5, 4); 4], 3),
        (vec![-Mat::<f64>::ones(5, 4); 4], 2),
        (draw(2, 3, 3), 3),
        (draw(3, 1, 1), 1),
        (with_zeros, 2),
        (with_gaps, 2),
    ];
    for (matrices, rank) in &cases {
        for nonneg in [NonNegative::None, NonNegative::All] {
            let fit =
                decompose(&validate(matrices), *rank, &Options::default().nonneg(nonneg)).unwrap();
            check_definition(matrices, &fit);
            assert!(fit.relative_error <= 1.0 + 1e-12);
        }
    }
    let fit = decompose(&validate(&cases[5].0), 2, &Options::default()).unwrap();
    assert_eq!(list_kinds(&fit).iter().filter(|&&kind| kind == WarningKind::Unobserved).count(), 2);
}

#[test]
fn the_result_does_not_depend_on_the_thread_count() {
    let problem =
        ShiftedPeaks { shape: [70, 30, 25], missing_fraction: 0.05, ..ShiftedPeaks::new(3) };
    for problem in [problem, ShiftedPeaks { missing_fraction: 0.0, ..problem }] {
        let matrices = problem.generate().unwrap().0;
        let [one, three] = [1, 3].map(|count| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
            pool.install(|| decompose(&validate(&matrices), 3, &Options::default()).unwrap())
        });
        assert_eq!(one, three);
    }
}

#[test]
fn an_interrupted_fit_has_a_model() {
    let (matrices, _) = generate(3, 0.05, 0.1, 0);
    let options = Options::default().observer(|_| ControlFlow::Break(()));
    let fit = decompose(&validate(&matrices), 3, &options).unwrap();
    check_definition(&matrices, &fit);
    assert_eq!((fit.stop, fit.starts), (Stop::Interrupted, 1));
    assert_eq!(tabulate_ranks(&validate(&matrices), 3, &options).unwrap().len(), 1);
}

#[test]
fn an_error_names_the_slice() {
    let get_message = |last: Mat<f64>, rank| {
        let matrices = [Mat::ones(5, 4), last];
        let slices =
            Slices::with_names(matrices.iter().map(Mat::as_ref), vec!["a".into(), "b".into()]);
        slices
            .and_then(|slices| decompose(&slices, rank, &Options::default()))
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        get_message(Mat::ones(2, 4), 3),
        "slice 1 (b) needs as many rows as the rank, 3, but it has 2"
    );
    assert_eq!(
        get_message(Mat::ones(5, 3), 2),
        "slice 1 (b) needs 4 columns, as slice 0 (a) has, but it has 3"
    );
    assert!(
        get_message(Mat::full(5, 4, f64::NAN), 1)
            .starts_with("slice 1 (b) needs as many observed rows")
    );
    assert!(
        get_message(Mat::full(5, 4, f64::INFINITY), 1).ends_with("row 0, column 0 is infinite")
    );
    assert!(get_message(Mat::ones(5, 4), 5).contains("at most the number of columns, 4"));
}
