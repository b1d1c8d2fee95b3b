use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use super::*;

const ENDLESS: &str = "--tol 0 --max-iters 1000000000 --json";

/// Starts `line` with this `disposition` of SIGINT, and sends each signal after `delay`.
fn send_signals(
    directory: &TestDirectory,
    disposition: libc::sighandler_t,
    line: &str,
    signals: &[i32],
    delay: Duration,
) -> Output {
    use std::os::unix::process::CommandExt;
    let mut command = directory.command(line);
    // SAFETY: `signal` is async-signal-safe, and neither disposition is a function.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGINT, disposition);
            Ok(())
        });
    }
    let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    for signal in signals {
        std::thread::sleep(delay);
        let kill = format!("kill -{signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
    child.wait_with_output().unwrap()
}

/// Nothing shows from outside that the fit has begun, so a run that gets the signal earlier, and
/// has no model yet, is repeated with a longer delay.
fn interrupt_fit(directory: &TestDirectory, line: &str, signal: i32) -> Value {
    for delay in [200, 1000, 5000].map(Duration::from_millis) {
        let output =
            send_signals(directory, libc::SIG_DFL, &format!("{line} {ENDLESS}"), &[signal], delay);
        assert_eq!(output.status.signal(), Some(signal), "a shell's loop ends only on this status");
        if !output.stdout.is_empty() {
            return serde_json::from_slice(&output.stdout).unwrap();
        }
    }
    panic!("`{line}` gave no result after signal {signal}");
}

#[test]
fn a_signal_is_raised_again_after_the_best_model_is_written() {
    let directory = TestDirectory::with_problem();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        for verb in ["decompose", "extract --method asu-exact"] {
            let summary =
                interrupt_fit(&directory, &format!("{verb} x.npy --rank 5 -o m.npz"), signal);
            assert_eq!(summary["stop"], "interrupted");
            assert!(directory.score("m.npz", "truth.npz") > 0.9);
            fs::remove_file(directory.0.join("m.npz")).unwrap();
        }
    }
}

#[test]
fn an_ignored_sigint_stays_ignored() {
    let line = format!("decompose x.npy --rank 5 {ENDLESS}");
    let (signals, delay) = ([libc::SIGINT, libc::SIGTERM], Duration::from_millis(300));
    let output =
        send_signals(&TestDirectory::with_problem(), libc::SIG_IGN, &line, &signals, delay);
    assert_eq!(output.status.signal(), Some(libc::SIGTERM));
}

#[test]
fn ctrl_c_during_a_pass_writes_the_model_of_the_pass_before() {
    let directory = TestDirectory::new();
    directory.json("synth --rank 3 --shape 150,150,150 -o x.npy --truth truth.npz");
    // With these options nearly all the time goes to the passes, which run to their limit.
    let line = "decompose x.npy --rank 3 --max-memory 1M -o m.npz --tol 0 --max-iters 20 --json";
    for delay in (0..12).map(|step| Duration::from_millis(20 << step)) {
        let output = send_signals(&directory, libc::SIG_DFL, line, &[libc::SIGINT], delay);
        assert_eq!(output.status.signal(), Some(libc::SIGINT), "the fit ended before {delay:?}");
        assert_eq!(directory.0.join("m.npz").exists(), !output.stdout.is_empty());
        if let Ok(summary) = serde_json::from_slice::<Value>(&output.stdout) {
            assert!(summary["stop"] == "interrupted" && number(&summary["passes"]) >= 2.0);
            return assert!(directory.score("m.npz", "truth.npz") > 0.9);
        }
    }
    panic!("no run had a model");
}
