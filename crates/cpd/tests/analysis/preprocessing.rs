use cpd::{NonNegative as Modes, PreprocessingSettings, preprocess};
use tensor_core::c64;

use super::*;

fn make_settings(center: &[usize], scale: &[usize]) -> PreprocessingSettings {
    PreprocessingSettings { center: Modes::Modes(center.into()), scale: Modes::Modes(scale.into()) }
}

fn assert_equal_entries<W: Wide>(actual: &Tensor<W>, expected: &Tensor<W>) {
    assert_eq!(observed(actual).len(), observed(expected).len());
    for (index, entry) in observed(actual) {
        assert_near((entry - expected.view().get(&index)).abs2().sqrt(), 0.0, 1e-7);
    }
}

#[test]
fn fibres_have_mean_zero_and_slices_mean_square_one() {
    // The two ranks give the two layouts.
    for (rank, center, scale) in [(2, &[0][..], &[1, 2][..]), (3, &[0, 1], &[2])] {
        let tensor = with_gaps(problem::<c64>(&[9, 7, 8], rank, 2.0, 20.0).0, 0.1);
        let (centred, _) = preprocess(tensor.view(), &make_settings(center, &[])).unwrap();
        for (&mode, (index, _)) in center.iter().cycle().zip(observed(&centred)) {
            let is_in_fibre = |other: &[usize]| (0..3).all(|m| m == mode || other[m] == index[m]);
            let fibre = observed(&centred).into_iter().filter(|(other, _)| is_in_fibre(other));
            assert_near(fibre.map(|(_, x)| x).sum::<c64>().norm(), 0.0, 1e-6);
        }

        let (mut scaled, stored) =
            preprocess(tensor.view(), &make_settings(center, scale)).unwrap();
        for (&mode, slice) in scale.iter().flat_map(|mode| (0..7).map(move |slice| (mode, slice))) {
            let entries = observed(&scaled).into_iter().filter(|(index, _)| index[mode] == slice);
            let squares = Vec::from_iter(entries.map(|(_, x)| x.abs2()));
            assert_near(squares.iter().sum::<f64>() / squares.len() as f64, 1.0, 1e-8);
        }
        for sample_mode in [None, Some(0), Some(1), Some(2)] {
            assert_equal_entries(&stored.apply(tensor.view(), sample_mode).unwrap().0, &scaled);
        }
        stored.restore(&mut scaled).unwrap();
        assert_equal_entries(&scaled, &tensor);
    }
}

#[test]
fn a_constant_slice_stays_zero_and_extreme_values_stay_finite() {
    let tensor = problem::<f64>(&[9, 7, 8], 2, 0.0, 20.0).0;
    let tensor = map(&tensor, |index, x| 1e200 * if index[1] == 3 { 0.1 } else { x });
    let (scaled, stored) = preprocess(tensor.view(), &make_settings(&[0], &[1])).unwrap();
    assert_eq!(stored.scales[&1][3], 1.0);
    assert_near(scaled.dense().squared_norm(), 9.0 * 6.0 * 8.0, 1e-8);
}

#[test]
fn a_centred_mode_cannot_be_nonnegative() {
    let error = make_settings(&[0], &[]).check_nonneg(&Modes::All, 3).unwrap_err().to_string();
    assert!(error.contains("center") && error.contains("nonneg"), "{error}");
    make_settings(&[0], &[]).check_nonneg(&Modes::Modes(vec![1, 2]), 3).unwrap();
}
