use std::fmt::Write;

use serde_json::json;

use super::*;

/// Writes a sample with two known spectra in the given amounts, as a spectrometer would.
fn write_sample(directory: &TestDirectory, name: &str, amounts: [f64; 2], first_wavelength: usize) {
    let peak = |at: usize, centre: f64| (-(at as f64 - centre).powi(2) / 6.0).exp();
    let mut text = String::from(",250,260,270,280,290,300\n");
    for i in 0..8 {
        write!(text, "{}", first_wavelength + 10 * i).unwrap();
        for j in 0..6 {
            let value =
                amounts[0] * peak(i, 2.0) * peak(j, 1.0) + amounts[1] * peak(i, 5.0) * peak(j, 4.0);
            write!(text, ",{value}").unwrap();
        }
        text.push('\n');
    }
    fs::write(directory.0.join(name), text).unwrap();
}

fn with_samples() -> TestDirectory {
    let directory = TestDirectory::new();
    for (name, amounts) in [("a.csv", [1.0, 0.5]), ("b.csv", [0.2, 3.0]), ("c.csv", [2.0, 2.5])] {
        write_sample(&directory, name, amounts, 400);
    }
    directory.json("decompose a.csv b.csv c.csv --rank 2 --nonneg -o m.npz");
    directory
}

#[test]
fn new_samples_are_scored_on_the_scale_of_the_old() {
    let directory = with_samples();
    write_sample(&directory, "double.csv", [2.0, 1.0], 400);
    let before = directory.model("m.npz");
    for (inputs, count) in [("double.csv", 1), ("double.csv b.csv", 2)] {
        let summary = directory.json(&format!("project {inputs} --model m.npz --mode 0 -o p.npz"));
        assert_eq!(summary["shape"], json!([count, 8, 6]));
        assert!(number(&summary["relative_error"]) < 1e-5);
        let after = directory.model("p.npz");
        assert_eq!(after.factors()[1..], before.factors()[1..]);
        for r in 0..2 {
            assert!((after.factors()[0][(0, r)] - 2.0 * before.factors()[0][(0, r)]).abs() < 1e-5);
            assert!((after.factors()[0][(0, r)] - number(&summary["scores"][0][r])).abs() < 1e-12);
        }
    }
    let saved = tensor_io::read_model(directory.0.join("p.npz")).unwrap();
    assert_eq!(saved.nonneg, [0, 1, 2]);
    assert_eq!(saved.labels[1].numbers().unwrap()[7], 470.0);
    assert!(
        directory.text("project double.csv b.csv --model m.npz --mode 0").0.contains("\ndouble")
    );
}

#[test]
fn samples_on_other_axes_are_refused() {
    let directory = with_samples();
    write_sample(&directory, "shifted.csv", [2.0, 1.0], 405);
    directory.assert_rejected("project shifted.csv --model m.npz --mode 0", "405");
    directory.assert_rejected("report b.csv a.csv a.csv --model m.npz -o page.html", "in mode 0");
}

#[test]
fn rank_suggests_the_true_rank() {
    let directory = TestDirectory::with_problem();
    let found = directory.json("rank x.npy --max 7 -o page.html");
    assert_eq!(found["suggested"], 5);
    let ranks = found["ranks"].as_array().unwrap().iter().map(|row| number(&row["rank"]));
    assert!(ranks.eq((1..=7).map(f64::from)));
    assert!(String::from_utf8(directory.bytes("page.html")).unwrap().contains("<svg"));
    assert!(directory.text("rank x.npy --max 7").0.contains("suggested rank 5: "));
}

#[test]
fn the_report_has_the_labels_and_the_error_of_the_fit() {
    let directory = with_samples();
    fs::rename(directory.0.join("c.csv"), directory.0.join("river&lake.csv")).unwrap();
    let inputs = "a.csv b.csv river&lake.csv";
    let fit = directory.json(&format!("decompose {inputs} --rank 1 -o m.npz"));
    let report = directory.json(&format!("report {inputs} --model m.npz -o page.html"));
    assert!((number(&report["relative_error"]) - number(&fit["relative_error"])).abs() < 1e-9);
    let page = String::from_utf8(directory.bytes("page.html")).unwrap();
    assert!(page.contains("<svg") && page.contains("river&amp;lake"));
}
