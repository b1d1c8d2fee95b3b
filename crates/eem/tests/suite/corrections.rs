use eem::{Absorbance, Corrections, Eems, Settings, Simulation, analyze};

use super::*;

fn make_samples(names: &[&str], value: f64) -> Eems {
    let names = names.iter().map(|&name| name.into()).collect();
    Eems::from_fn(names, &[400.0, 450.0], &[250.0, 350.0], |_| value).unwrap()
}

/// At excitation 350 nm, it is 2 plus a triangle of height 10 from emission 380 to 420 nm.
fn make_blank(excitation: &[f64]) -> Eems {
    let emission = make_axis(360.0, 460.0, 10.0);
    let get_entry = |[replicate, j, k]: [usize; 3]| {
        let triangle = (10.0 - (emission[j] - 400.0).abs() / 2.0).max(0.0);
        (1.0 + 2.0 * replicate as f64 + triangle) * excitation[k] / 350.0
    };
    Eems::from_fn(vec!["1".into(), "2".into()], &emission, excitation, get_entry).unwrap()
}

#[test]
fn the_inner_filter_factor_follows_its_definition() {
    let table =
        write_file("absorbance.csv", "Absorbance\nnm;B;a\n500;0;0,1\n400;0,2;0,1\n200;0,6;0,5\n");
    write_file("absorbance/a.txt", "wavelength\tA\n200\t0.5\n400\t0.1\n500\t0.1\n");
    let files = write_file("absorbance/b.txt", "200 0.6\n400 0.2\n500 0\n");
    for path in [&*table, files.parent().unwrap()] {
        let (mut eems, absorbance) =
            (make_samples(&["a", "b"], 3.0), Absorbance::read(path, None).unwrap());
        eems.correct_inner_filter(&absorbance).unwrap();
        // Sample a absorbs 0.4 at 250 nm and 0.1 at 400 nm. Sample b absorbs 0.3 at 350 nm and 0.1 at 450 nm.
        assert_near(eems.get_matrix(0)[0], 3.0 * 1.778_279_410_039);
        assert_near(eems.get_matrix(1)[3], 3.0 * 1.584_893_192_461);
        assert_rejected(
            make_samples(&["a", "c"], 3.0).correct_inner_filter(&absorbance),
            "has 0 for \"c\"",
        );
    }
    let mut short = Absorbance::default();
    short.insert("a", [(200.0, 0.1), (420.0, 0.0)]);
    assert_rejected(
        make_samples(&["a"], 3.0).correct_inner_filter(&short),
        "does not reach 450 nm",
    );
}

#[test]
fn the_mean_blank_is_subtracted_at_equal_wavelengths() {
    let mut eems = make_samples(&["a"], 20.0);
    eems.subtract_blank(&make_blank(&[250.0, 300.0, 350.0])).unwrap();
    assert_near(eems.get_matrix(0)[1], 8.0);
    assert_near(eems.get_matrix(0)[2], 20.0 - 2.0 * 250.0 / 350.0);
    assert_rejected(
        eems.subtract_blank(&make_blank(&[250.0, 340.0])),
        "lacks the samples' excitation of 350 nm",
    );
}

#[test]
fn raman_units_divide_by_the_area_under_the_blank() {
    // 57 nm of baseline, and the triangle.
    let expected = 2.0 * 57.0 + 0.5 * 40.0 * 10.0;
    for excitation in [[250.0, 350.0], [348.0, 354.0]] {
        let mut eems = make_samples(&["a"], 20.0);
        assert_near(eems.convert_to_raman_units(&make_blank(&excitation)).unwrap(), expected);
        assert_near(eems.get_matrix(0)[0], 20.0 / expected);
    }
    assert_rejected(
        make_samples(&["a"], 1.0).convert_to_raman_units(&make_blank(&[250.0, 300.0])),
        "missing there",
    );
}

#[test]
fn normalization_divides_by_the_standard_deviation() {
    let get_entry = |[i, j, _]: [usize; 3]| [[1.0, 5.0, f64::NAN], [7.0; 3]][i][j];
    let mut eems =
        Eems::from_fn(vec!["a".into(), "b".into()], &[400.0, 410.0, 420.0], &[300.0], get_entry)
            .unwrap();
    assert_eq!(eems.normalize(), [2.0, 1.0]);
    assert_eq!(eems.get_matrix(0)[..2], [0.5, 2.5]);
}

#[test]
fn an_analysis_undoes_a_blank_and_an_inner_filter() {
    let (clean, _) = Simulation { sample_count: 8, ..Default::default() }.generate().unwrap();
    let (names, emission, excitation) = (clean.samples(), clean.emission(), clean.excitation());
    let get_absorbance =
        |sample: usize, wavelength: f64| sample as f64 * (600.0 - wavelength) / 8000.0;
    // The last sample is the blank itself, of the constant 2, so that its Raman area is 114.
    let all_names = [names, &["water".into()]].concat();
    let raw = Eems::from_fn(all_names, emission, excitation, |[i, j, k]| match i {
        8 => 2.0,
        _ => {
            (2.0 + 114.0 * clean.tensor().view().get(&[i, j, k]))
                / 10f64
                    .powf((get_absorbance(i, emission[j]) + get_absorbance(i, excitation[k])) / 2.0)
        }
    });
    let mut absorbance = Absorbance::default();
    for (index, name) in names.iter().enumerate() {
        absorbance.insert(name, [200.0, 600.0].map(|x| (x, get_absorbance(index, x))));
    }
    let blank = Eems::from_fn(vec!["water".into()], emission, excitation, |_| 2.0).unwrap();
    let corrections = Corrections { absorbance: Some(absorbance), blank: Some(blank) };
    let settings = Settings { rank: Some(3), ..Default::default() };
    let in_raman_units = Settings { raman_units: true, ..settings };
    let actual = analyze(raw.unwrap(), &corrections, &in_raman_units, Default::default()).unwrap();
    let expected =
        analyze(clean.clone(), &Corrections::default(), &settings, Default::default()).unwrap();
    assert!((actual.compute_fmax() - expected.compute_fmax()).norm_max() < 1e-3);
    assert_eq!(actual.normalized.notes(), ["left out water: it is the blank"]);
    assert_rejected(
        analyze(clean, &Corrections::default(), &in_raman_units, Default::default()),
        "blank= is required",
    );
}
