//! The command `parafac2`.

use std::fmt::Write;
use std::fs;

use ranksplit_job::tensor_io::read_parafac2_model;
use serde_json::json;

use crate::{TestDirectory, number};

const SLICE_COUNT: usize = 6;

/// The rows of a slice of two shifted peaks, each with its time. No two slices share a time.
fn list_rows(slice: usize) -> Vec<(f64, [f64; 3])> {
    let create_row = |i: usize| {
        let [first, second] =
            [10, 14].map(|center| (-((i as f64 - (center + slice) as f64) / 2.0).powi(2)).exp());
        let (first, second) = ((1 + slice) as f64 * first, (1 + slice * slice % 5) as f64 * second);
        (i as f64 + 0.125 * slice as f64, [first, first + second, 0.2 * first + 3.0 * second])
    };
    (0..30 + slice).map(create_row).collect()
}

/// A directory with a file for each slice, and one table of them all.
fn write_slices() -> TestDirectory {
    let (directory, mut table) = (TestDirectory::new(), String::from("run,time,a,b,c\n"));
    fs::create_dir(directory.0.join("runs")).unwrap();
    for slice in 0..SLICE_COUNT {
        // The odd files have their columns in another order.
        let mut file = String::from([",a,b,c\n", ",c,a,b\n"][slice % 2]);
        for (time, [a, b, c]) in list_rows(slice) {
            writeln!(table, "<r{slice}>,{time},{a},{b},{c}").unwrap();
            let [x, y, z] = [[a, b, c], [c, a, b]][slice % 2];
            writeln!(file, "{time},{x},{y},{z}").unwrap();
        }
        fs::write(directory.0.join(format!("runs/r{slice}.csv")), file).unwrap();
    }
    fs::write(directory.0.join("table.csv"), table).unwrap();
    directory
}

#[test]
fn files_and_a_table_give_the_model_of_the_slices() {
    let directory = write_slices();
    for input in ["runs", "table.csv --key-columns run,time"] {
        let summary =
            directory.json(&format!("parafac2 {input} --rank 2 -o model.npz --report page.html"));
        assert_eq!(summary["rows"], json!([30, 31, 32, 33, 34, 35]));
        let model = read_parafac2_model(directory.0.join("model.npz")).unwrap();
        assert_eq!(model.labels.rows[2].as_ref().unwrap()[1], "1.25");
        for (k, profiles) in model.profiles.iter().enumerate() {
            for (i, (_, row)) in list_rows(k).into_iter().enumerate() {
                let get_term = |r: usize| {
                    model.weights[r]
                        * model.scores[(k, r)]
                        * profiles[(i, r)]
                        * model.loadings[(2, r)]
                };
                assert!((get_term(0) + get_term(1) - row[2]).abs() < 1e-5);
            }
        }
    }
    let page = String::from_utf8(directory.bytes("page.html")).unwrap();
    assert!(
        page.contains("The profiles of component 1")
            && page.contains("&lt;r3&gt;")
            && !page.contains("<r3>")
    );
}

#[test]
fn a_new_slice_is_aligned_and_scored() {
    let directory = write_slices();
    let fitted = directory.json("parafac2 runs --rank 2 -o model.npz");
    let scored = directory.json("parafac2 runs/r3.csv --model model.npz");
    for r in 0..2 {
        assert!((number(&scored["scores"][0][r]) - number(&fitted["scores"][3][r])).abs() < 1e-4);
    }
}

#[test]
fn selections_and_the_rank_table_work() {
    let directory = write_slices();
    let table = directory.json("parafac2 runs --max 2 --exclude sample=r1 --select 1=0:28 --exclude 2=b --report ranks.html");
    assert_eq!((&table["rows"], &table["columns"]), (&json!([29, 28, 28, 28, 28]), &json!(2)));
    assert!(number(&table["ranks"][0]["relative_error"]) > 0.1);
    assert!(number(&table["ranks"][1]["relative_error"]) < 1e-4);
    assert!(String::from_utf8(directory.bytes("ranks.html")).unwrap().contains("Core consistency"));
}

#[test]
fn bad_input_is_named() {
    let directory = write_slices();
    directory.json("parafac2 runs --rank 2 -o model.npz");
    fs::write(directory.0.join("short.csv"), ",a,b,c\n0,1,2,3\n1,4,5,7\n").unwrap();
    fs::write(directory.0.join("narrow.csv"), ",a,b\n0,1,2\n1,4,5\n2,1,1\n").unwrap();
    directory.assert_rejected(
        "parafac2 runs short.csv --rank 3",
        "slice 6 (short) needs as many rows as the rank",
    );
    directory.assert_rejected("parafac2 runs narrow.csv --rank 2", "slice 6 (narrow) does not");
    directory.assert_rejected("parafac2 narrow.csv --model model.npz", "the input does not");
    directory.assert_rejected("parafac2 short.csv --rank 1", "two or more slices");
    directory.assert_rejected("parafac2 runs --rank 2 -o model.mat", "ends in .npz");
    directory.assert_rejected("parafac2 runs --model model.npz -o model.npz", "model.npz");
    directory.assert_rejected("compare model.npz model.npz", "this is a PARAFAC2 model");
}
