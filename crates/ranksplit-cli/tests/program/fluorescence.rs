use super::*;

/// The commands of a manual's first shell block, without the program's name.
fn list_commands(manual: &str) -> Vec<&str> {
    let block = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    block.lines().map(|line| line.strip_prefix("ranksplit ").unwrap()).collect()
}

fn list_files(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn the_tutorial_goes_from_exports_to_figures() {
    let (directory, manual) =
        (TestDirectory::new(), include_str!("../../../../docs/fluorescence.md"));
    let [_, first, second] =
        Vec::from_iter(list_commands(manual).into_iter().map(|line| directory.json(line)))
            .try_into()
            .unwrap();
    assert_eq!(first["outliers"], serde_json::json!(["site_07"]));
    assert!(second["rank"] == 3 && second["validation"]["passed"] == true, "{second}");
    let peak = &second["peaks"][0];
    assert!(manual.contains(&format!("C1         {}", number(&peak["excitation"]))), "{peak}");

    let model = directory.model("results/model.npz");
    let table = String::from_utf8(directory.bytes("results/fmax.csv")).unwrap();
    let rows = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split(','))));
    assert_eq!(
        (rows.len(), &rows[0][..], rows[7][0]),
        (24, &["\"sample\"", "C1", "C2", "C3"][..], "\"site_08\"")
    );
    let [scores, emission, excitation] = [0, 1, 2].map(|mode| model.factors()[mode].col(1));
    let expected = model.weights()[1] * scores[6] * emission.norm_max() * excitation.norm_max();
    assert!((rows[7][2].parse::<f64>().unwrap() / expected - 1.0).abs() < 1e-12);
    let figures = list_files(&directory.0.join("results/figures"));
    assert!(
        figures.contains(&"c3-contours.svg".into())
            && directory.0.join("results/openfluor.txt").exists()
    );
    // The first run drew the outlier, and the second has replaced its figures.
    assert!(!figures.iter().any(|name| name.contains("site-07")), "{figures:?}");
}

#[test]
fn other_commands_point_to_eem_and_bad_options_are_named() {
    let directory = TestDirectory::new();
    directory.json("synth-eem -o exports");
    for line in [
        "decompose --rank 1 -o m.npz",
        "rank --max 1",
        "validate --rank 1",
        "report --model m.npz -o r.html",
    ] {
        let warning = &directory.json(&format!("{line} exports"))["warnings"][0];
        assert!(
            warning["kind"] == "scatter"
                && warning["message"].as_str().unwrap().contains("ranksplit eem"),
            "{line}"
        );
    }

    directory.assert_rejected("eem exports --rank 3 -o exports", "replace the input");
    directory.assert_rejected("eem exports --rank 3 --raman-units -o out", "--blank is required");
    directory.assert_rejected(
        "eem exports --rank 3 --emission 300:500 -o out",
        "--emission gives an axis",
    );
    directory.json("synth --rank 2 --shape 6,7,8 -o x.npy");
    directory
        .assert_rejected("eem x.npy --rank 2 --emission 300:500 -o out", "--excitation must give");
    assert!(!directory.0.join("out").exists());
    let cropped = directory
        .json("eem exports --rank 3 --select emission=300:500 --scatter 15,10,15,0 -o out");
    assert_eq!((number(&cropped["shape"][1]), number(&cropped["scatter"][1])), (51.0, 10.0));
}

#[test]
fn validate_compare_and_figures() {
    let directory = TestDirectory::new();
    directory.json("synth --rank 3 --shape 10,24,11 -o x.npy");
    let result =
        directory.json("validate x.npy --rank 3 --mode 1 --scale 2 -o v.html --figures halves");
    assert!(result["passed"] == true && result["modes"] == serde_json::json!([0, 2]), "{result}");
    assert_eq!(list_files(&directory.0.join("halves")).len(), 6);
    assert_eq!(
        directory.json("validate x.npy --rank 5 --mode 1")["warnings"][0]["kind"],
        "not-reproducible"
    );

    directory.json("decompose x.npy --rank 3 -o all.npz");
    directory.json("decompose x.npy --rank 3 --select 1=0:7 -o part.npz");
    directory.assert_rejected("compare all.npz part.npz", "must have shape");
    let comparison = directory.json("compare all.npz part.npz --skip-mode 1 --ignore-weights");
    assert!(
        number(&comparison["factor_match_score"]) > 0.99
            && number(&comparison["congruence"][1][2]) > 0.99
    );

    directory.json("report x.npy --model all.npz --figures .");
    assert!(directory.bytes("loadings-of-mode-1.svg").starts_with(b"<svg xmlns="));
    directory.assert_rejected("decompose x.npy --rank 3 --center 1 -o m.tns", "preprocessing");
}
