//! The workspace's chores: `cargo xtask COMMAND`.
//!
//! Each command is a module and a line of [`COMMANDS`]. This crate only starts other programs, so
//! that it compiles at once; code that measures lives in `benches/`.

mod bench;
mod lint;
mod package;
mod paper;
mod python;
mod real_data;
mod shell;
mod test;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, String>;

struct Chore {
    name: &'static str,
    arguments: &'static str,
    about: &'static str,
    run: fn(&[String]) -> Result,
}

#[rustfmt::skip]
const COMMANDS: &[Chore] = &[
    Chore { name: "test", arguments: "", about: "run all tests", run: test::run },
    Chore { name: "lint", arguments: "", about: "check formatting, lints, docs and types", run: lint::run },
    Chore { name: "bench", arguments: "[--peers] [SUITE [ARG...]]...", about: "run benchmarks; --peers times other tools too", run: bench::run },
    Chore { name: "paper", arguments: "[--quick] [--cap=S] [SECTION...]", about: "reproduce the experiments of the paper", run: paper::run },
    Chore { name: "real-data", arguments: "DIR", about: "check against the users' files in DIR", run: real_data::run },
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match dispatch(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(arguments: &[String]) -> Result {
    if arguments.is_empty() || arguments.iter().any(|a| matches!(&**a, "help" | "-h" | "--help")) {
        println!("{}", usage());
        return Ok(());
    }
    let (name, rest) = (&arguments[0], &arguments[1..]);
    match COMMANDS.iter().find(|chore| chore.name == name) {
        None => Err(format!("there is no command `{name}`\n\n{}", usage())),
        Some(Chore { arguments: "", .. }) if !rest.is_empty() => {
            Err(format!("`{name}` takes no arguments"))
        }
        Some(chore) => (chore.run)(rest),
    }
}

fn usage() -> String {
    COMMANDS.iter().fold("Usage: cargo xtask COMMAND\n".into(), |text, chore| {
        let synopsis = format!("{} {}", chore.name, chore.arguments);
        format!("{text}\n  {synopsis:<38}{}", chore.about)
    })
}
