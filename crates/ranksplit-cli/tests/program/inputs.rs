//! The input options, and alignment by label, through the commands.

use super::*;

/// `s1.csv`, `s2.csv` and `s10.csv` in `s/`: 5×4 matrices that form a tensor of rank 2.
fn write_samples(directory: &TestDirectory) {
    fs::create_dir(directory.0.join("s")).unwrap();
    for (sample, scores) in [(1, [1.0, 0.2]), (2, [0.5, 2.0]), (10, [3.0, 1.0])] {
        let mut text = String::from("nm,a,b,c,d\n");
        for row in 1..=5 {
            let get_value = |column: i32| {
                scores[0] * f64::from(row * column)
                    + scores[1] * f64::from((row % 2 + 1) * (5 - column))
            };
            let values = Vec::from_iter((1..=4).map(|column| format!("{:.3}", get_value(column))));
            text += &format!("{},{}\n", 240 + 10 * row, values.join(","));
        }
        fs::write(directory.0.join(format!("s/s{sample}.csv")), text).unwrap();
    }
}

#[test]
fn the_same_labels_in_another_order_are_aligned() {
    let directory = TestDirectory::new();
    write_samples(&directory);
    directory.json("decompose s/s1.csv s/s10.csv s/s2.csv --rank 2 -o shell.npz");
    directory.json("decompose s --rank 2 -o natural.npz");
    let report = directory.json("report s --model shell.npz -o page.html");
    assert!(number(&report["relative_error"]) < 1e-6, "{report}");
    assert!(directory.score("shell.npz", "natural.npz") > 0.9999);
    let refined =
        directory.json("decompose s --rank 2 --init shell.npz --method als --max-iters 1");
    assert!(number(&refined["relative_error"]) < 1e-6, "{refined}");

    let scored = directory.json("project s --model shell.npz --mode 2 -o scores.npz");
    assert!(number(&scored["relative_error"]) < 1e-6, "{scored}");
    let [scores, original] = ["scores.npz", "shell.npz"].map(|name| directory.model(name));
    assert_eq!(scores.factors()[0], original.factors()[0]);
    directory.assert_rejected(
        "report s --select sample=s1,s2 --model shell.npz -o page.html",
        "\"s10\"",
    );
}

#[test]
fn every_fit_prints_what_it_read() {
    let directory = TestDirectory::new();
    write_samples(&directory);
    let input = "s --mode-names site,nm,ion --select nm=260:290 --exclude ion=b --missing-value -9";
    for command in [
        "decompose {} --rank 2 -o m.npz",
        "extract {} --rank 2",
        "split {} --rank 2 -o b.npz",
        "rank {} --max 2",
        "project {} --model m.npz --mode 0",
        "report {} --model m.npz -o page.html",
    ] {
        let line = command.replace("{}", input);
        let (text, _) = directory.text(&line);
        assert!(text.contains("3×4×3") && text.contains("site × nm × ion"), "{text}");
        assert_eq!(directory.json(&line)["mode_names"], serde_json::json!(["site", "nm", "ion"]));
    }
}

#[test]
fn the_flags_in_an_error_can_be_typed() {
    let directory = TestDirectory::new();
    let rows =
        (0..12).map(|n| format!("{},{},0.{}1,{}.5,7.{n}3\n", n / 3, n % 3, n * n, n * 5 % 12));
    fs::write(
        directory.0.join("x.csv"),
        String::from("mouse,day,a,b,c\n") + &String::from_iter(rows),
    )
    .unwrap();
    let message = String::from_utf8(directory.run("info x.csv").stderr).unwrap();
    let flags = message.split("; ").filter_map(|remedy| remedy.split_once(", use "));
    let shapes =
        flags.map(|(_, flags)| directory.json(&format!("info x.csv {flags}"))["shape"].clone());
    assert_eq!(Value::from_iter(shapes), serde_json::json!([[4, 3, 3], [12, 5]]), "{message}");
    directory.assert_rejected("info x.csv --var X", "--var applies to");
}

#[test]
fn a_mask_is_an_input() {
    let directory = TestDirectory::with_problem();
    let mut mask = directory.tensor("x.npy");
    mask.data_mut()[..7].fill(0.0);
    directory.write("mask.npz", &mask);
    assert_eq!(directory.json("decompose x.npy --rank 5 --mask mask.npz")["missing"], 7);
    directory
        .assert_rejected("decompose x.npy --rank 5 --mask mask.npz -o mask.npz", "would replace");
}

#[cfg(unix)]
#[test]
fn a_model_written_to_the_working_directory_is_there_for_the_shell() {
    let directory = TestDirectory::with_problem();
    fs::create_dir(directory.0.join("out")).unwrap();
    let script = "\"$0\" decompose ../x.npy --rank 5 -o ./ > /dev/null && cat weights.csv";
    let mut command = Command::new("sh");
    command
        .args(["-c", script, env!("CARGO_BIN_EXE_ranksplit")])
        .current_dir(directory.0.join("out"));
    for _ in 0..2 {
        assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap().lines().count(), 6);
    }
}
