//! The program under memory and file size limits.

use std::io::Write;
use std::process::Stdio;

use ranksplit_job::tensor_core::{Layout, random};

use super::*;

/// Runs `line` after a shell's `ulimit` with these arguments.
fn run_under_ulimit(directory: &TestDirectory, limit: &str, line: &str) -> Output {
    let script = format!("ulimit {limit} && exec \"$0\" {line}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_ranksplit")]).current_dir(&directory.0);
    command.output().unwrap()
}

/// Whether the command succeeded, and its peak resident memory in bytes. A child's `ru_maxrss`
/// includes its parent's, so this reads `VmHWM` while the child waits to print to a full pipe.
fn measure_peak(directory: &TestDirectory, line: &str) -> (bool, usize) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&vec![b' '; rustix::pipe::fcntl_getpipe_size(&reader).unwrap()]).unwrap();
    let mut command = directory.command(line);
    let mut child = command
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    drop(command);
    let read = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", child.id())).unwrap();
    let is_writing = || read("syscall").split(' ').next() == Some(&libc::SYS_write.to_string());
    while !is_writing() {
        assert!(!read("status").contains("zombie"), "`{line}` printed nothing");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let status = read("status");
    let kibibytes = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    let output = std::io::read_to_string(reader).unwrap();
    let code = child.wait().unwrap().code();
    assert!(
        code == Some(0) || code == Some(2) && output.contains("memory"),
        "`{line}`: {}",
        output.trim()
    );
    (code == Some(0), 1024 * kibibytes.parse::<usize>().unwrap())
}

/// Raises the limit by a tenth until the job is accepted, which is where it has the least slack.
fn assert_peak_within_limit(directory: &TestDirectory, line: &str) {
    let mut limit = 24_000_000;
    loop {
        let (is_accepted, peak) =
            measure_peak(directory, &format!("{line} --threads 2 --max-memory {limit}"));
        assert!(peak <= limit, "`{line}` took {peak} bytes of {limit}");
        if is_accepted {
            return;
        }
        limit += limit / 10;
        assert!(limit < 500_000_000, "`{line}` is rejected under every limit");
    }
}

/// `x.npy` with its model `m.npz`, and `missing.npy` without a tenth of the entries.
fn write_problem(shape: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.json(&format!("synth --rank 3 --shape {shape} -o x.npy --truth m.npz"));
    let (mut tensor, rng) = (directory.tensor("x.npy"), &mut random::seeded(0));
    tensor
        .data_mut()
        .iter_mut()
        .filter(|_| random::normal::<f64>(rng) > 1.28)
        .for_each(|x| *x = f64::NAN);
    directory.write("missing.npy", &tensor);
    directory
}

#[test]
fn every_command_stays_within_max_memory() {
    for shape in ["100,110,120", "40000,5,4"] {
        let directory = write_problem(shape);
        for command in [
            "info {}",
            "decompose {} --rank 3 --max-iters 5 -o out.npz",
            "decompose {} --rank 3 --max-iters 5 --nonneg -o out/",
            "extract {} --rank 3 --max-iters 5",
            "split {} --rank 3 --max-iters 5 -o out.npz",
            "rank {} --max 2 --max-iters 3",
            "project {} --model m.npz --mode 0 --json",
            "report {} --model m.npz -o out.html --json",
        ] {
            for input in ["x.npy", "missing.npy"] {
                assert_peak_within_limit(&directory, &command.replace("{}", input));
            }
        }
    }
}

#[test]
fn every_format_stays_within_max_memory() {
    let directory = write_problem("100,110,120");
    let tensor = directory.tensor("x.npy");
    ["x.npz", "x.mat", "x.tns"].iter().for_each(|name| directory.write(name, &tensor));
    fs::create_dir(directory.0.join("samples")).unwrap();
    let mut table = String::from("i,j,k,value\n");
    for (i, sample) in tensor.data().chunks(110 * 120).enumerate() {
        let format_row =
            |row: &[f64]| Vec::from_iter(row.iter().map(|x| format!("{x:.4e}"))).join(",") + "\n";
        fs::write(
            directory.0.join(format!("samples/{i}.csv")),
            String::from_iter(sample.chunks(120).map(format_row)),
        )
        .unwrap();
        table.extend(
            sample
                .iter()
                .enumerate()
                .map(|(n, x)| format!("{i},{},{},{x:.2e}\n", n / 120, n % 120)),
        );
    }
    fs::write(directory.0.join("long.csv"), table).unwrap();
    for input in ["x.npz --var X", "x.mat", "x.tns", "samples", "long.csv", "x.npy --mask x.npz"] {
        assert_peak_within_limit(&directory, &format!("decompose {input} --rank 3 --max-iters 5"));
    }
}

#[test]
fn an_address_space_limit_gives_slabs_or_a_clear_error() {
    let directory = TestDirectory::new();
    directory.json("synth --rank 3 --shape 200,210,220 -o x.npy");
    let mut outcomes = Vec::new();
    for megabytes in (50..3000).step_by(15) {
        let line = "decompose x.npy --rank 3 --threads 2 --json";
        let output = run_under_ulimit(&directory, &format!("-v {}", 1000 * megabytes), line);
        let message = String::from_utf8_lossy(&output.stderr);
        outcomes.push(match output.status.code() {
            Some(0) if String::from_utf8_lossy(&output.stdout).contains("\"passes\"") => "slabs",
            Some(0) => "whole",
            Some(2) if message.contains("memory") && message.lines().count() == 1 => "error",
            _ => panic!("under {megabytes} MB: {}: {message}", output.status),
        });
        if outcomes.last() == Some(&"whole") {
            break;
        }
    }
    outcomes.dedup();
    assert!(outcomes.ends_with(&["slabs", "whole"]), "{outcomes:?}");
}

#[test]
fn a_failed_write_is_one_message_with_the_given_path() {
    let directory = TestDirectory::new();
    directory
        .write("x.npy", &Tensor::from_fn(&[400, 3, 3], Layout::C, |i| (1 + i[0]) as f64).unwrap());
    for name in ["m.npz", "m.mat", "m.tns", "m/"] {
        let output =
            run_under_ulimit(&directory, "-f 1", &format!("decompose x.npy --rank 1 -o {name}"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.starts_with(&format!("error: {name}: File too large")), "{message}");
        assert_eq!((message.lines().count(), fs::read_dir(&directory.0).unwrap().count()), (1, 1));
    }
    directory.assert_rejected("synth --rank 1 --shape 700,700,700 -o big.mat", "holds 2 GB");
}
