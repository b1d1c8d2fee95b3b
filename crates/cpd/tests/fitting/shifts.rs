//! The warning that suggests PARAFAC2.

use cpd::{DecomposeOptions, WarningKind, decompose};
use tensor_core::{Layout, Tensor};

fn compute_peak(position: usize, center: f64) -> f64 {
    (-(position as f64 - center).powi(2) / 18.0).exp()
}

fn suggests_parafac2(get_entry: impl Fn(usize, usize, usize) -> f64) -> bool {
    let tensor = Tensor::from_fn(&[6, 60, 20], Layout::C, |i| get_entry(i[0], i[1], i[2])).unwrap();
    let warnings = decompose(tensor.view(), 2, &DecomposeOptions::default()).unwrap().warnings;
    warnings.iter().any(|w| w.kind == WarningKind::NotTrilinear && w.message.contains("PARAFAC2"))
}

#[test]
fn a_shifting_peak_suggests_parafac2() {
    for shift in [2.0, 4.0] {
        let get_entry = |k: usize, i, j| {
            compute_peak(i, 18.0 + shift * k as f64)
                * (0.1 + compute_peak(j, 8.0 + 0.05 * k as f64))
        };
        assert!(suggests_parafac2(get_entry), "shift {shift}");
    }
}

#[test]
fn two_fixed_peaks_do_not() {
    assert!(!suggests_parafac2(|k, i, j| {
        (1 + k) as f64 * compute_peak(i, 20.0) * compute_peak(j, 6.0)
            + (6 - k) as f64 * compute_peak(i, 26.0) * compute_peak(j, 11.0)
    }));
}
