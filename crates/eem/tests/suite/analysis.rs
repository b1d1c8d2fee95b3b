use std::ops::ControlFlow;
use std::sync::Arc;

use cpd::tensor_core::{Kruskal, Layout};
use cpd::{Control, WarningKind};
use eem::{Analysis, Corrections, Eems, Scatter, ScatterWidths, Settings, Simulation, analyze};

use super::*;

const RANK_3: Settings =
    Settings { rank: Some(3), max_rank: None, raman_units: false, scatter: Scatter::Auto };

fn run(eems: Eems, settings: Settings) -> Analysis {
    analyze(eems, &Corrections::default(), &settings, Control::default()).unwrap()
}

/// The lowest congruence of a spectrum, and the largest relative error of an Fmax.
fn measure_accuracy(analysis: &Analysis, truth: &Kruskal<f64>) -> (f64, f64) {
    let comparison = cpd::compare(truth, &analysis.model).unwrap();
    let (fmax, mut worst_error) = (analysis.compute_fmax(), 0.0);
    for (r, &s) in comparison.permutation.iter().enumerate() {
        let component = truth.select(&[r]).to_tensor::<f64>(Layout::C).unwrap();
        for (sample, matrix) in
            component.data().chunks(component.data().len() / fmax.nrows()).enumerate()
        {
            let expected = matrix.iter().copied().fold(0.0, f64::max);
            worst_error = (fmax[(sample, s)] / expected - 1.0).abs().max(worst_error);
        }
    }
    (comparison.congruence[1..].iter().flatten().copied().fold(1.0, f64::min), worst_error)
}

#[test]
fn spectra_and_fmax_are_recovered_at_any_scatter_width_and_grid() {
    // The steps of the emission and the excitation, then the deviation and the height of a ridge.
    let cases = [
        (4.0, 5.0, 3.5, 10.0),
        (2.0, 10.0, 1.5, 50.0),
        (3.3, 7.0, 5.0, 2.0),
        (5.0, 5.0, 6.5, 20.0),
        (1.0, 10.0, 2.5, 1.0),
        (10.0, 10.0, 4.0, 100.0),
    ];
    for (seed, (emission_step, excitation_step, ridge_deviation, ridge_height)) in (0..).zip(cases)
    {
        let simulation = Simulation {
            sample_count: 16,
            emission: make_axis(290.0, 600.0, emission_step),
            excitation: make_axis(230.0, 430.0, excitation_step),
            ridge_deviation,
            ridge_height,
            seed,
            ..Simulation::default()
        };
        let (eems, truth) = simulation.generate().unwrap();
        let analysis = run(eems, RANK_3);
        let (congruence, fmax_error) = measure_accuracy(&analysis, &truth);
        println!(
            "{seed}: {congruence:.4}, {fmax_error:.4}, {:?} {:?}",
            analysis.scatter, analysis.warnings
        );
        assert!(congruence >= 0.99 && fmax_error <= 0.05, "{seed}: {congruence}, {fmax_error}");
        assert!(analysis.split_half.unwrap().validation.passed, "{seed}");
    }
}

#[test]
fn scatter_that_is_left_in_ruins_the_model() {
    let (eems, truth) = Simulation { sample_count: 4, ..Default::default() }.generate().unwrap();
    let analysis = run(eems, Settings { scatter: Scatter::None, ..RANK_3 });
    assert!(analysis.scatter.is_none() && measure_accuracy(&analysis, &truth).0 < 0.9);
}

#[test]
fn bands_lie_on_the_four_ridges() {
    let emission = make_axis(200.0, 700.0, 1.0);
    let mut eems = Eems::from_fn(vec!["a".into()], &emission, &[300.0], |_| 1.0).unwrap();
    eems.remove_scatter(ScatterWidths([5.0, 3.0, 2.0, 1.0]));
    let list_where = |is_match: fn(f64) -> bool| {
        let points = emission.iter().zip(eems.get_matrix(0));
        Vec::from_iter(
            points.filter(|(_, x)| is_match(**x)).map(|(&wavelength, _)| wavelength as u32),
        )
    };
    // The Raman line of 300 nm lies at 333.9 nm.
    assert_eq!(
        list_where(f64::is_nan),
        Vec::from_iter((280..=305).chain(331..=336).chain(598..=602).chain(667..=668))
    );
    assert_eq!(list_where(|x| x == 0.0), Vec::from_iter(200..280));
}

#[test]
fn a_narrow_peak_on_a_coarse_grid_does_not_hide_the_first_ridge() {
    let (emission, excitation) = (make_axis(200.0, 500.0, 10.0), make_axis(200.0, 400.0, 10.0));
    let get_entry = |[_, j, k]: [usize; 3]| {
        let peak = (-((emission[j] - 280.0) / 15.0).powi(2)
            - ((excitation[k] - 215.0) / 20.0).powi(2))
        .exp();
        0.01 * ((7 * j * j + k) % 5) as f64 + 20.0 * peak + f64::from(j == k)
    };
    let eems = Eems::from_fn(vec!["a".into()], &emission, &excitation, get_entry).unwrap();
    assert_eq!(eems.measure_scatter().0[0], 10.0);
}

#[test]
fn data_without_scatter_keeps_its_entries() {
    let (eems, _) = Simulation { ridge_height: 0.0, ..Default::default() }.generate().unwrap();
    assert_eq!(eems.measure_scatter(), ScatterWidths([0.0; 4]));
}

#[test]
fn an_outlier_is_named_and_kept_and_the_rank_is_found() {
    let (eems, _) =
        Simulation { contaminant_height: 0.5, ..Default::default() }.generate().unwrap();
    let analysis = run(eems.clone(), RANK_3);
    assert_eq!((&analysis.outliers[..], analysis.model.shape()[0]), (&[6][..], 24));
    let peaks =
        Vec::from_iter(analysis.find_peaks().iter().map(|peak| (peak.excitation, peak.emission)));
    assert!(peaks.contains(&(315.0, 416.0)) && peaks.contains(&(365.0, 476.0)), "{peaks:?}");

    let clean = eems.select(&[], &["sample=site_07".parse().unwrap()]).unwrap();
    let analysis = run(clean, Settings { rank: None, max_rank: Some(5), ..RANK_3 });
    assert_eq!(analysis.model.rank(), 3, "{:#?}", analysis.ranks.unwrap().0);
    assert!(
        analysis.outliers.is_empty() && analysis.warnings.is_empty(),
        "{:?}",
        analysis.warnings
    );
}

#[test]
fn the_openfluor_file_has_its_fields_and_both_spectra() {
    let (eems, _) = Simulation { sample_count: 8, ..Default::default() }.generate().unwrap();
    let analysis = run(eems, RANK_3);
    let text = analysis.format_openfluor();
    let rows = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split('\t'))));
    assert_eq!(
        (&rows[1][..], &rows[12][..]),
        (&["# Fluorescence Model"][..], &["nSample", "8"][..])
    );
    assert_eq!(
        (rows.len(), rows[23][0], rows[23][1], rows[23].len()),
        (23 + 41 + 76, "Ex", "240", 5)
    );
    let peak = &analysis.find_peaks()[1];
    let row = rows.iter().find(|row| row.starts_with(&["Em", &peak.emission.to_string()])).unwrap();
    assert_eq!(row[3], "1.00000000");
}

#[test]
fn a_sample_without_values_is_named() {
    let get_entry = |[sample, ..]: [usize; 3]| [1.0, f64::NAN][sample];
    let eems = Eems::from_fn(vec!["a".into(), "b".into()], &[300.0, 400.0], &[350.0], get_entry);
    assert_rejected(
        analyze(eems.unwrap(), &Corrections::default(), &RANK_3, Control::default()),
        "sample b has no values",
    );
}

#[test]
fn a_job_that_cannot_validate_says_so() {
    let simulate =
        |sample_count| Simulation { sample_count, ..Default::default() }.generate().unwrap().0;
    let stop =
        Control { observer: Some(Arc::new(|_| ControlFlow::Break(()))), ..Default::default() };
    for (eems, control, cause) in
        [(simulate(3), Control::default(), "4 samples"), (simulate(8), stop, "ended")]
    {
        let analysis = analyze(eems, &Corrections::default(), &RANK_3, control).unwrap();
        let warning = analysis.warnings.last().unwrap();
        assert!(
            warning.kind == WarningKind::Unverified && warning.message.contains(cause),
            "{warning}"
        );
    }
}
