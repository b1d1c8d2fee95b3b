//! The `ranksplit` program. `docs/command-line.md` is its manual.

mod allocator;
mod arguments;
mod commands;
mod demo;
mod fluorescence;
mod objective_files;
mod parafac2;
mod read_arguments;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use ranksplit_job::Error;

use crate::allocator::ExitingAllocator;
use crate::arguments::Arguments;
use crate::read_arguments::format_flags;
use crate::terminal::{Terminal, note};

#[global_allocator]
static ALLOCATOR: ExitingAllocator = ExitingAllocator;

fn main() -> ExitCode {
    let Arguments { command, common } = Arguments::parse();
    let mut terminal = match Terminal::new(common) {
        Ok(terminal) => terminal,
        Err(error) => return report_error(error),
    };
    let result =
        commands::run(command, &mut terminal).and_then(|()| terminal.check_not_interrupted());
    let status = result.map_or_else(report_error, |()| ExitCode::SUCCESS);
    terminal.signals.reraise();
    status
}

fn report_error(error: Error) -> ExitCode {
    match &error {
        Error::File(error) => note(&format!("error: {}", error.format_with(&format_flags))),
        _ => note(&format!("error: {error}")),
    }
    ExitCode::from(match error {
        Error::File(error) if error.is_bad_input() => 2,
        Error::Input(_) | Error::OutOfMemory(_) => 2,
        Error::File(_) | Error::System(_) | Error::Failed(_) => 1,
        Error::Interrupted => 130,
    })
}
