use cpd::{Error, WarningKind, project};
use tensor_core::c64;

use super::*;

/// The regression problem of sample `i`.
fn regression<W: Wide>(
    tensor: &Tensor<W>,
    model: &Kruskal<W>,
    (mode, i): (usize, usize),
) -> (Mat<W>, Vec<(Vec<usize>, W)>) {
    let entries: Vec<_> = observed(tensor).into_iter().filter(|e| e.0[mode] == i).collect();
    let entry = |row: usize, r| term(model, &entries[row].0, r, Some(mode));
    (Mat::from_fn(entries.len(), model.rank(), entry), entries)
}

fn matches_regression<W: Wide>() {
    for (shape, share) in
        [(&[5, 6, 7][..], 0.0), (&[5, 6, 7], 0.4), (&[3, 4, 5, 2], 0.2), (&[9, 8], 0.1)]
    {
        let (tensor, model) = problem::<W>(shape, 3, 0.5, 10.0);
        let model = Kruskal::new(vec![2.0, -3.0, 0.5], model.into_parts().1).unwrap();
        let tensor = with_gaps(tensor, share);
        for mode in 0..shape.len() {
            let found = project(tensor.view(), &model, mode, &[], Control::default()).unwrap();
            for i in 0..shape[mode] {
                let (design, entries) = regression(&tensor, &model, (mode, i));
                let expected = least_squares(&design, &entries);
                let fit = tensor_core::linalg::column_norms(&product(&design, &expected))[0];
                let total: f64 = entries.iter().map(|entry| entry.1.abs2()).sum();
                assert_near(found.residuals[i].powi(2), 1.0 - fit * fit / total, 1e-10);
                for r in 0..3 {
                    let score = found.model.factors()[mode][(i, r)];
                    assert_near((score - expected[(r, 0)]).abs2(), 0.0, 1e-18);
                }
            }
            assert_eq!(found.model.weights(), model.weights());
            for other in (0..shape.len()).filter(|&other| other != mode) {
                assert_eq!(found.model.factors()[other], model.factors()[other]);
            }
            let error = tensor.dense().squared_distance(&found.model.to_weighted_factors());
            assert_near(
                found.relative_error,
                error.sqrt() / tensor.dense().compute_statistics().norm,
                1e-12,
            );
        }
    }
}

#[test]
fn real_scores_are_those_of_a_regression() {
    matches_regression::<f64>();
}

#[test]
fn complex_scores_are_those_of_a_regression() {
    matches_regression::<c64>();
}

#[test]
fn non_negative_scores_meet_the_conditions_of_an_optimum() {
    for share in [0.0, 0.3] {
        let (tensor, model) = problem::<f64>(&[8, 40, 9], 6, 0.8, 10.0);
        let tensor = with_gaps(tensor, share);
        let found = project(tensor.view(), &model, 1, &[1], Control::default()).unwrap();
        let scores = &found.model.factors()[1];
        for i in 0..40 {
            let (design, entries) = regression(&tensor, &model, (1, i));
            let fitted = product(&design, scores.subrows(i, 1).transpose());
            let residual = Mat::from_fn(entries.len(), 1, |e, _| entries[e].1 - fitted[(e, 0)]);
            let pull = product(design.transpose(), residual);
            for r in 0..6 {
                let (score, pull) = (scores[(i, r)], pull[(r, 0)]);
                assert!(score >= 0.0 && pull < 1e-8 && (score * pull).abs() < 1e-8);
            }
        }
        assert!(scores.col_as_slice(0).contains(&0.0));
    }
}

#[test]
fn one_sample_needs_no_mode_of_its_own() {
    let (tensor, model) = problem::<f64>(&[5, 6, 7], 2, 0.0, f64::INFINITY);
    let entry = |index: &[usize]| 1e160 * tensor.view().get(&[index[0], 4, index[1]]);
    let sample = Tensor::from_fn(&[5, 7], Layout::C, entry).unwrap();
    let found = project(sample.view(), &model, 1, &[], Control::default()).unwrap();
    assert_eq!(found.model.shape(), [5, 1, 7]);
    assert_near(found.model.factors()[1][(0, 1)] / 1e160, model.factors()[1][(4, 1)], 1e-12);
}

#[test]
fn odd_samples_are_pointed_out() {
    let (tensor, model) = problem::<f64>(&[5, 6, 7], 2, 0.0, f64::INFINITY);
    let tensor = map(&tensor, |index, x| match index {
        [1, ..] | [2, 1..=9, _] | [2, _, 1..=9] => f64::NAN,
        [3, j, k] => ((j * k) % 3) as f64,
        _ => x,
    });
    let found = project(tensor.view(), &model, 0, &[], Control::default()).unwrap();
    let kinds: Vec<_> = found.warnings.iter().map(|warning| warning.kind).collect();
    assert_eq!(kinds, [WarningKind::Unobserved, WarningKind::NotUnique]);
    assert_eq!(found.model.factors()[0][(1, 0)], 0.0);
    assert!(found.residuals[3] > 0.5 && found.residuals[4] < 1e-12);
}

#[test]
fn wrong_shapes_and_modes_are_refused_and_the_observer_can_cancel() {
    let (tensor, model) = problem::<f64>(&[5, 6, 7], 2, 0.0, 20.0);
    let other = problem::<f64>(&[5, 7, 7], 2, 0.0, 20.0).0;
    let refusal = |mode| project(other.view(), &model, mode, &[], Control::default()).unwrap_err();
    assert!(refusal(0).to_string().contains("[5, 7, 7]"));
    assert!(refusal(3).to_string().contains("no mode 3"));
    assert_eq!(project(tensor.view(), &model, 0, &[], cancelling()), Err(Error::Interrupted));
}
