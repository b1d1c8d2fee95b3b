use ranksplit_job::tensor_core::Layout;

use super::*;

#[test]
fn bad_input_gets_one_line_and_status_2() {
    let directory = TestDirectory::with_problem();
    let mut tensor = directory.tensor("x.npy");
    tensor.data_mut()[13] = f64::INFINITY;
    directory.write("infinite.npy", &tensor);
    directory.write("vector.npy", &Tensor::new(vec![1.0; 4], &[4], Layout::C).unwrap());
    directory.write("empty.npy", &Tensor::zeros(&[3, 0, 2], Layout::C).unwrap());
    fs::write(directory.0.join("short.npy"), &directory.bytes("x.npy")[..500]).unwrap();
    directory.json("synth --rank 5 --shape 9,10,11 --dtype complex128 -o z.npy --truth z.npz");
    for (line, cause) in [
        ("info absent.npy", "absent.npy: no such file"),
        ("info short.npy", "cut short"),
        ("decompose infinite.npy --rank 2", "[0, 1, 2] is infinite"),
        ("decompose vector.npy --rank 1", "two or more modes"),
        ("extract empty.npy --rank 2", "[3, 0, 2]"),
        ("decompose x.npy --rank 0", "rank"),
        ("decompose x.npy --rank 99999999", "at most 10000"),
        ("decompose x.npy --rank 2 --nonneg=3", "mode 3"),
        ("decompose x.npy --rank 2 --nonneg 0,2", "--nonneg=0,2"),
        ("decompose x.npy --rank 2 --tol -1", "tolerance"),
        ("decompose x.npy --rank 2 --threads 0", "threads"),
        ("decompose x.npy --rank 2 --init truth.npz", "rank 5"),
        ("decompose x.npy --rank 5 --init z.npz", "complex"),
        ("decompose z.npy --rank 5 -o m.tns", "complex"),
        ("extract x.npy --rank 5 --count 0", "count"),
        ("synth --rank 3 --collinearity 1 -o y.npy", "collinearity"),
        ("synth --rank 3 --dtype int8 -o y.npy", "float32"),
        ("synth --rank 3 -o y.npz --truth ./y.npz", "two different files"),
        ("compare x.npy truth.npz", "not a model"),
        ("project x.npy --model truth.npz --mode 3", "mode 3"),
    ] {
        directory.assert_rejected(line, cause);
    }
    assert_eq!(directory.json("info empty.npy")["norm"], 0.0);
}

#[test]
fn wrong_usage_gets_status_2() {
    let directory = TestDirectory::with_problem();
    for line in ["", "fit", "decompose x.npy", "decompose x.npy --rank 2 --method best"] {
        let output = directory.run(line);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "`{line}`");
    }
}

#[test]
fn the_output_is_checked_before_the_input_is_read() {
    let directory = TestDirectory::with_problem();
    for (command, ending) in [
        ("decompose --rank 2", "npz"),
        ("extract --rank 5", "npz"),
        ("split --rank 5", "npz"),
        ("project --model truth.npz --mode 0", "npz"),
        ("rank --max 3", "html"),
        ("report --model truth.npz", "html"),
    ] {
        directory
            .assert_rejected(&format!("{command} absent.npy -o nowhere/out.{ending}"), "nowhere");
        directory.assert_rejected(&format!("{command} absent.npy -o out.xlsx"), "ends in");
    }
    directory.assert_rejected("synth --rank 3 -o y.npy --truth nowhere/t.npz", "nowhere");
    assert_eq!(fs::read_dir(&directory.0).unwrap().count(), 2, "something was left behind");
}

#[test]
fn no_output_replaces_an_input() {
    let directory = TestDirectory::with_problem();
    directory.write("x.npz", &directory.tensor("x.npy"));
    let before = ["x.npz", "truth.npz"].map(|name| directory.bytes(name));
    for line in [
        "decompose x.npz --rank 5 -o ./x.npz",
        "split x.npz --rank 5 -o x.npz",
        "decompose x.npz --rank 5 --init truth.npz -o truth.npz",
        "extract x.npz --rank 5 --near truth.npz -o truth.npz",
        "split x.npz --rank 5 --near truth.npz -o truth.npz",
        "project x.npz --model truth.npz --mode 0 -o truth.npz",
    ] {
        directory.assert_rejected(line, "would replace the input");
    }
    assert_eq!(["x.npz", "truth.npz"].map(|name| directory.bytes(name)), before);
}

#[test]
#[cfg(target_os = "linux")]
fn a_failure_of_the_system_gets_status_1() {
    let directory = TestDirectory::with_problem();
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let output = directory.command("info x.npy").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().starts_with("error: cannot print"));
}
