use std::fs;

use ranksplit_job::tensor_core::{Layout, Tensor};
use serde_json::json;

use crate::{TestDirectory, number};

#[test]
fn known_columns_and_weights_come_from_files() {
    let directory = TestDirectory::with_problem();
    let known = directory.model("truth.npz").factors()[1].clone();
    let rows = known.row_iter().map(|row| format!("{};{}\n", row[3], row[0]));
    fs::write(directory.0.join("known.csv"), format!("first;second\n{}", String::from_iter(rows)))
        .unwrap();
    directory
        .write("w.npy", &Tensor::from_fn(&[9, 1, 1], Layout::C, |i| 1.0 + i[0] as f64).unwrap());

    let line =
        "decompose x.npy --rank 5 --fix 1=known.csv --entry-weights w.npy --constraint 0,2:l1=1e-4";
    let summary = directory.json(&format!("{line} -o m.npz"));
    assert!(directory.score("truth.npz", "m.npz") > 0.99);
    assert_eq!(summary["constraints"]["2"], json!(["l1=0.0001"]));
    let fixed = summary["constraints"]["1"][0].as_str().unwrap().strip_prefix("fixed=").unwrap();
    for (r, k) in fixed.split(',').zip([3, 0]) {
        let model = directory.model("m.npz");
        assert!((model.factors()[1].col(r.parse().unwrap()) - known.col(k)).norm_max() < 1e-12);
    }
    for job in ["project x.npy --mode 0", "report x.npy -o page.html"] {
        let again = directory.json(&format!("{job} --model m.npz --entry-weights w.npy"));
        assert!(
            (number(&again["relative_error"]) / number(&summary["relative_error"]) - 1.0).abs()
                < 1e-3
        );
    }
    let table = directory.json("rank x.npy --max 7 --fix 1=known.csv --entry-weights w.npy");
    assert_eq!(table["suggested"], 5);

    directory.assert_rejected(&format!("{line} -o m.tns"), "m.tns");
    fs::copy(directory.0.join("w.npy"), directory.0.join("w.npz")).unwrap();
    directory.assert_rejected("decompose x.npy --rank 5 --entry-weights w.npz -o w.npz", "w.npz");
}

#[test]
fn non_negativity_alone_keeps_format_version_1() {
    let directory = TestDirectory::with_problem();
    directory.json("decompose x.npy --rank 2 --constraint 1:nonneg -o a.npz");
    directory.json("decompose x.npy --rank 2 --nonneg=1 -o b.npz");
    assert_eq!(directory.bytes("a.npz"), directory.bytes("b.npz"));
}

#[test]
fn rank_stops_at_the_length_of_an_orthogonal_mode() {
    let directory = TestDirectory::with_problem();
    assert_eq!(directory.json("rank x.npy --max 7 --constraint 0:orthogonal")["suggested"], 5);
    directory.assert_rejected("rank x.npy --max 10 --constraint 0:orthogonal", "at most 9");
}
