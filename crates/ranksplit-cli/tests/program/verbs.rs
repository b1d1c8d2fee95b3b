use ranksplit_job::tensor_core::Layout;
use ranksplit_job::tensor_io::AnyBlocks;
use serde_json::json;

use super::*;

fn check_summary(summary: &Value) {
    assert_eq!(summary["shape"], json!([9, 10, 11]));
    assert_eq!((&summary["rank"], &summary["missing"]), (&json!(5), &json!(0)));
    assert_eq!((&summary["stop"], &summary["warnings"]), (&json!("converged"), &json!([])));
    assert!(summary["method"].is_string() && summary["method"] != "auto");
    assert!(summary["iterations"].is_u64() && number(&summary["seconds"]) > 0.0);
}

#[test]
fn the_demo_finds_the_true_components() {
    let directory = TestDirectory::new();
    let demo = directory.json("demo --rank 20");
    for (verb, count) in [("extract", 2), ("decompose", 20)] {
        assert_eq!(demo[verb]["weights"].as_array().unwrap().len(), count);
        assert!(number(&demo[verb]["worst_angular_error_db"]) > 30.0, "{demo}");
    }
    assert!(directory.text("demo --rank 6").0.contains("6×6×6"));
}

#[test]
fn info_counts_missing_entries_and_leaves_them_out_of_the_norm() {
    let directory = TestDirectory::new();
    directory.write(
        "x.mat",
        &Tensor::new(vec![3.0, f64::NAN, 0.0, 4.0], &[2, 1, 2], Layout::C).unwrap(),
    );
    let info = directory.json("info x.mat");
    let found = ["shape", "dtype", "missing", "norm"].map(|key| &info[key]);
    assert_eq!(json!(found), json!([[2, 1, 2], "float64", 1, 5.0]));
    assert!(directory.text("info x.mat").0.contains("1 (25.00%)"));
    assert_eq!(directory.json("info x.mat x.mat x.mat")["shape"], json!([3, 2, 1, 2]));
}

#[test]
fn decompose_reports_the_error_of_the_model_that_it_writes() {
    let directory = TestDirectory::with_problem();
    for name in ["m.npz", "m.mat", "m.tns", "m/"] {
        let summary = directory.json(&format!("decompose x.npy --rank 5 -o {name}"));
        check_summary(&summary);
        let model = directory.model(name);
        let error = relative_error(&directory.tensor("x.npy"), |index| entry(&model, index));
        assert!((error - number(&summary["relative_error"])).abs() < 1e-9, "{name}");
        assert!(directory.score(name, "truth.npz") > 0.99);
    }
}

#[test]
fn every_scalar_type_goes_through_every_verb() {
    let directory = TestDirectory::new();
    for dtype in ["float32", "complex64", "complex128"] {
        let synth = format!("synth --rank 5 --snr 60 --dtype {dtype} -o x.npy --truth t.npz");
        assert_eq!(directory.json(&synth)["dtype"], dtype);
        for verb in ["decompose", "extract"] {
            directory.json(&format!("{verb} x.npy --rank 5 -o m.npz"));
            assert!(directory.score("m.npz", "t.npz") > 0.99, "{verb} on {dtype}");
        }
        assert!(number(&directory.json("split x.npy --rank 5 -o b.npz")["relative_error"]) < 0.01);
    }
}

#[test]
fn a_named_method_is_the_one_that_runs() {
    let directory = TestDirectory::with_problem();
    let named = ["split", "lm", "fastals", "als", "dtld"].map(|method| ("decompose", method));
    // The summary repeats the name that was asked for, so the results must tell the methods apart.
    let mut results: Vec<(&str, f64)> = Vec::new();
    for (verb, method) in named.into_iter().chain([("extract", "asu"), ("extract", "asu-exact")]) {
        let line = format!("{verb} x.npy --rank 5 --method {method} --tol 0 --max-iters 1");
        let summary = directory.json(&line);
        assert_eq!(summary["method"], method);
        let error = number(&summary["relative_error"]);
        let duplicate = results.iter().find(|(_, other)| (other - error).abs() < 1e-13);
        // These two make the same sweeps, and differ only in speed.
        let expected = (method == "als").then_some("fastals");
        assert_eq!(duplicate.map(|(name, _)| *name), expected, "{method}");
        results.push((method, error));
    }
    assert_eq!(directory.json("decompose x.npy --rank 5 --method als --starts 3")["starts"], 3);
}

#[test]
fn tolerance_zero_runs_exactly_the_limit() {
    let directory = TestDirectory::with_problem();
    for verb in ["decompose", "decompose --method fastals", "extract --method asu-exact"] {
        let summary = directory.json(&format!("{verb} x.npy --rank 5 --tol 0 --max-iters 37"));
        assert_eq!(summary["iterations"], 37, "{verb}");
        assert_eq!(summary["stop"], "max-iterations", "{verb}");
    }
}

#[test]
fn the_blocks_add_up_to_the_tensor_and_the_rest_is_the_next_input() {
    let directory = TestDirectory::with_problem();
    let summary = directory.json("split x.npy --rank 5 -o b.npz");
    check_summary(&summary);
    let AnyBlocks::F64(blocks) = tensor_io::read_blocks(directory.0.join("b.npz")).unwrap() else {
        panic!("the blocks are not in double precision")
    };
    assert_eq!(blocks.each_ref().map(|block| block.core().shape()), [[2; 3], [3; 3]]);
    let [g, h] = blocks.map(|block| block.to_tensor().unwrap());
    let error = relative_error(&directory.tensor("x.npy"), |i| g.view().get(i) + h.view().get(i));
    assert!((error - number(&summary["relative_error"])).abs() < 1e-9);
    assert!(number(&directory.json("decompose b.npz --var h --rank 3")["relative_error"]) < 0.01);
}

#[test]
fn near_picks_the_components() {
    let directory = TestDirectory::with_problem();
    for wanted in [[0, 3], [1, 4]] {
        let near =
            tensor_io::Model::new(AnyKruskal::Real(directory.model("truth.npz").select(&wanted)));
        tensor_io::write_model(directory.0.join("near.npz"), &near).unwrap();
        check_summary(&directory.json("extract x.npy --rank 5 --near near.npz -o m.npz"));
        assert!(directory.score("m.npz", "near.npz") > 0.99);
    }
    assert_eq!(directory.json("extract x.npy --rank 5 --count 3")["count"], 3);
}

#[test]
fn init_is_where_the_fit_starts() {
    let directory = TestDirectory::with_problem();
    let one_sweep = "decompose x.npy --rank 5 --method als --max-iters 1";
    let error = |line: &str| number(&directory.json(line)["relative_error"]);
    assert!(error(&format!("{one_sweep} --init truth.npz")) < 0.011);
    assert!(error(one_sweep) > 0.011);
}

#[test]
fn nonneg_holds_for_the_modes_that_are_named() {
    let directory = TestDirectory::with_problem();
    for (option, wanted) in [("--nonneg", [true; 3]), ("--nonneg=0,2", [true, false, true])] {
        directory.json(&format!("decompose {option} x.npy --rank 3 -o m.npz"));
        let model = directory.model("m.npz");
        let found = model.factors().iter().map(|factor| factor.as_ref().min().unwrap() >= 0.0);
        assert_eq!(Vec::from_iter(found), wanted);
    }
}

#[test]
fn the_seed_decides_the_bits_and_the_threads_do_not() {
    let directory = TestDirectory::new();
    directory.json("synth --rank 12 --shape 70,80,90 --collinearity 0.5 -o x.npy");
    let fit = |options: &str| {
        directory.json(&format!("decompose x.npy --rank 12 -o m.npz {options}"));
        directory.model("m.npz")
    };
    assert_eq!(fit("--threads 1"), fit("--threads 3 --seed 0"));
    assert_ne!(fit("--seed 1"), fit("--seed 2"));
}

#[test]
fn warnings_go_to_standard_error_and_leave_the_status_at_zero() {
    let directory = TestDirectory::with_problem();
    assert_eq!(directory.text("decompose x.npy --rank 5").1, "");
    let line = "decompose x.npy --rank 5 --method als --max-iters 2";
    let (table, notes) = directory.text(line);
    assert!(table.contains("relative error") && notes.starts_with("warning: not-converged: "));
    let (table, notes) = directory.text(&format!("{line} --quiet"));
    assert!(table.contains("not-converged") && notes.is_empty());
    let warning = &directory.json(line)["warnings"][0];
    assert!(warning["kind"] == "not-converged" && warning["message"].is_string());
}

#[test]
fn compare_finds_a_permutation() {
    let directory = TestDirectory::with_problem();
    let shuffled = AnyKruskal::Real(directory.model("truth.npz").select(&[4, 0, 2]));
    tensor_io::write_model(directory.0.join("m.npz"), &tensor_io::Model::new(shuffled)).unwrap();
    let comparison = directory.json("compare m.npz truth.npz");
    assert_eq!(comparison["permutation"], json!([4, 0, 2]));
    assert!(number(&comparison["angular_error_db"][2][2]) > 200.0);
    assert!(directory.text("compare m.npz truth.npz").0.starts_with("factor match score 1.0"));
}

#[test]
fn the_summary_has_the_plan_and_default_values_change_nothing() {
    let directory = TestDirectory::with_problem();
    let run = |options: &str| {
        let mut summary = directory.json(&format!("decompose x.npy --rank 7{options}"));
        summary["seconds"].take();
        summary
    };
    let summary = run("");
    assert_eq!(
        (&summary["plan"]["route"], &summary["loss"]),
        (&json!("search"), &json!("squared"))
    );
    assert_eq!(summary, run(" --max-iters 1000 --tol 1e-6 --weight-penalty auto"));
    assert_eq!(run(" --weight-penalty 0.5")["weight_penalty"], 0.5);
    assert_eq!(run(" --max-time 1e-9")["stop"], "max-time");
    directory.assert_rejected("decompose x.npy --rank 2 --weight-penalty -1", "weight penalty");
    directory.assert_rejected("decompose x.npy --rank 2 --max-time 0", "max_time");
}
