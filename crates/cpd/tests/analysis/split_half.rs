use cpd::{
    CompareOptions, DecomposeOptions, Error, RankOptions, Synthetic, ValidateOptions, compare_with,
    decompose, diagnose, fit_ranks, validate,
};
use tensor_core::c64;

use super::*;

fn compute_congruence(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b).abs() / (dot(a, a) * dot(b, b)).sqrt()
}

#[test]
fn the_true_rank_passes_and_two_more_fail() {
    let is_right = |&seed: &u64| {
        let (rank, snr) = (2 + seed as usize % 4, 15.0 + 5.0 * (seed % 3) as f64);
        let synthetic = Synthetic::new(rank).shape(&[32, 20, 16]).snr(snr).seed(seed);
        let (tensor, _) =
            synthetic.collinearity(0.15 * (seed % 5) as f64).generate::<f64>().unwrap();
        let tensor = if seed % 5 == 1 { with_gaps(tensor, 0.2) } else { tensor };
        let passes = |rank| {
            validate(tensor.view(), rank, &ValidateOptions::default()).unwrap().validation.passed
        };
        passes(rank) && !passes(rank + 2)
    };
    let right_count = (0..20).filter(is_right).count();
    println!("{right_count} of 20");
    assert!(right_count >= 19, "{right_count} of 20");
}

#[test]
fn the_congruence_is_that_of_separate_fits_to_the_dealt_samples() {
    let tensor = problem::<f64>(&[9, 10, 14], 2, 0.0, 5.0).0;
    let options = ValidateOptions { mode: 2, ..Default::default() };
    let validation = validate(tensor.view(), 2, &options).unwrap().validation;
    let [first, second] = [[0, 2, 4, 6, 8, 10, 12], [1, 3, 5, 7, 9, 11, 13]].map(|samples| {
        let get_entry = |i: &[usize]| tensor.view().get(&[i[0], i[1], samples[i[2]]]);
        let half = Tensor::from_fn(&[9, 10, 7], Layout::C, get_entry).unwrap();
        decompose(half.view(), 2, &DecomposeOptions::default()).unwrap().model
    });
    assert_eq!(validation.modes, [0, 1]);
    for (mode, actual) in validation.congruence[1].iter().enumerate() {
        let get_column = |model: &Kruskal<f64>, r| model.factors()[mode].col_as_slice(r).to_vec();
        let pairs = [(0, 0), (0, 1), (1, 0), (1, 1)];
        let all =
            pairs.map(|(r, s)| compute_congruence(&get_column(&first, r), &get_column(&second, s)));
        assert_near(actual[0] + actual[1], (all[0] + all[3]).max(all[1] + all[2]), 1e-3);
    }
}

#[test]
fn halves_keep_their_tensor_and_take_the_phases_of_the_whole() {
    let tensor = problem::<c64>(&[12, 7, 8], 3, 0.0, 60.0).0;
    let result = validate(tensor.view(), 3, &ValidateOptions::default()).unwrap();
    let half = &result.halves[1][1];
    assert!((&half.factors()[2] - &result.model.factors()[2]).norm_max() < 0.01);
    let entry = half.to_tensor::<c64>(Layout::C).unwrap().view().get(&[1, 2, 3]);
    assert!((entry - tensor.view().get(&[3, 2, 3])).norm() < 0.02);
}

#[test]
fn each_half_keeps_the_weights_of_its_samples() {
    let tensor = problem::<f64>(&[8, 13, 9], 2, 0.0, 40.0).0;
    let corrupted = map(&tensor, |index, x| x + 50.0 * f64::from(index == [1, 6, 2]));
    let weights = Tensor::from_fn(&[13, 1], Layout::C, |index| f64::from(index[0] != 6)).unwrap();
    let mut options = ValidateOptions { mode: 1, ..Default::default() };
    assert!(!validate(corrupted.view(), 2, &options).unwrap().validation.passed);
    options.objective.arrays.entry_weights = Some(weights.into());
    assert!(validate(corrupted.view(), 2, &options).unwrap().validation.passed);
}

#[test]
fn too_few_samples_and_cancellation_are_errors() {
    let tensor = problem::<f64>(&[3, 7, 8], 2, 0.0, 20.0).0;
    let error = validate(tensor.view(), 2, &ValidateOptions::default()).unwrap_err();
    assert!(error.to_string().contains("at least 4 samples, and mode 0 has 3"), "{error}");
    let options = ValidateOptions { mode: 1, control: cancelling(), ..Default::default() };
    assert_eq!(validate(tensor.view(), 2, &options), Err(Error::Interrupted));
    let mut options = ValidateOptions { mode: 1, ..Default::default() };
    options.control.settings.max_time = Some(1e-12);
    assert_eq!(validate(tensor.view(), 2, &options), Err(Error::Timeout));
}

#[test]
fn a_comparison_skips_modes_and_ignores_weights() {
    let model = problem::<f64>(&[5, 6, 7], 2, 0.0, 20.0).1;
    let mut factors = model.select(&[1, 0]).factors().to_vec();
    factors[0] = Mat::ones(9, 2);
    factors[1][(0, 1)] += 1.0;
    let other = Kruskal::new(vec![7.0, 9.0], factors).unwrap();
    let options = CompareOptions { skipped_modes: vec![0], ignore_weights: true };
    let comparison = compare_with(&model, &other, &options).unwrap();
    let expected =
        compute_congruence(model.factors()[1].col_as_slice(0), other.factors()[1].col_as_slice(1));
    assert_eq!((comparison.permutation, comparison.modes), (vec![1, 0], vec![1, 2]));
    assert_near(comparison.congruence[0][0], expected, 1e-12);
    assert_near(comparison.factor_match_score, (1.0 + expected) / 2.0, 1e-12);
}

#[test]
fn halves_choose_the_rank_where_each_sample_has_its_own_artefact() {
    // Weights that fall gradually leave no elbow.
    let rng = &mut seeded(3);
    let mut draw = |rank| [24, 20, 18].map(|length| gaussian::<f64>(length, rank, rng)).to_vec();
    let model = Kruskal::new(vec![1.0, 0.7, 0.5], draw(3)).unwrap();
    let mut artefacts = draw(24);
    artefacts[0] = Mat::identity(24, 24);
    let artefacts =
        Kruskal::new(vec![1.2; 24], artefacts).unwrap().to_tensor::<f64>(Layout::C).unwrap();
    let tensor = map(&model.to_tensor(Layout::C).unwrap(), |index, x: f64| {
        x + artefacts.view().get(index) * if index[0] % 8 == 1 { 1.3 } else { 0.2 }
    });
    let (selection, models) = fit_ranks(tensor.view(), 5, &RankOptions::default()).unwrap();
    assert!(selection.suggested == 3 && selection.reason.contains("halves"), "{selection:#?}");
    assert_eq!(Vec::from_iter(models.iter().map(Kruskal::rank)), [1, 2, 3, 4, 5]);
}

#[test]
fn the_models_of_a_shared_compression_are_those_of_the_tensor() {
    let (tensor, _) = Synthetic::new(3).shape(&[40, 70, 50]).generate::<f64>().unwrap();
    let (selection, models) = fit_ranks(tensor.view(), 4, &RankOptions::default()).unwrap();
    assert_eq!(models.len(), 4);
    for (row, model) in selection.ranks.iter().zip(models) {
        let distance = tensor.dense().squared_distance(&model.to_weighted_factors());
        assert_near(
            (distance / tensor.dense().squared_norm()).sqrt(),
            row.relative_error.unwrap(),
            1e-6,
        );
    }
}

#[test]
fn an_obvious_outlier_is_named_however_much_the_others_vary() {
    let (tensor, model) = problem::<f64>(&[7, 8, 9], 2, 0.0, 20.0);
    let mut diagnostics = diagnose(tensor.view(), &model, &[], Control::default()).unwrap();
    assert!(diagnostics.find_outliers(0).residual.is_empty());
    diagnostics.residual[0] = vec![0.3, 0.5, 4.7, 1.0, 1.6, 0.7, 2.0];
    assert_eq!(diagnostics.find_outliers(0).residual, [2]);
}
