//! The terminal: progress, Ctrl-C, warnings and the result.

use std::io::{self, ErrorKind, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ranksplit_job::{Answer, Control, Error, Result, Settings, Task, Workers, describe_progress};

use crate::arguments::Common;
use crate::signals::Signals;

/// Wrappers such as `timeout` pass one Ctrl-C on twice, which must not count as a second one.
const ECHO: Duration = Duration::from_secs(1);

pub struct Terminal {
    common: Common,
    workers: Workers,
    pub signals: Signals,
    interrupted: Option<Instant>,
}

impl Terminal {
    pub fn new(common: Common) -> Result<Self> {
        let signals = Signals::register()
            .map_err(|error| Error::System(format!("cannot listen for signals: {error}")))?;
        Ok(Self { workers: Workers::get(common.threads)?, common, signals, interrupted: None })
    }

    /// Work that has nothing to show before it ends, so Ctrl-C abandons it.
    pub fn work<T: Send + 'static>(
        &mut self,
        what: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_not_interrupted()?;
        self.watch(what, self.workers.spawn(Settings::default(), |_| work()), false)
    }

    /// A job that Ctrl-C ends with its best result so far. A second Ctrl-C abandons it.
    pub fn job<T: Send + 'static>(
        &mut self,
        settings: Settings,
        job: impl FnOnce(Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.check_not_interrupted()?;
        self.watch("starting", self.workers.spawn(settings, job), true)
    }

    /// Writing, which Ctrl-C does not cut off.
    pub fn write<E: Into<Error>>(
        &self,
        write: impl FnOnce() -> std::result::Result<(), E> + Send,
    ) -> Result<()> {
        self.workers.run(|| write().map_err(Into::into))
    }

    fn watch<T>(&mut self, what: &str, mut task: Task<T>, wait_for_it: bool) -> Result<T> {
        let bar = self.progress_bar();
        loop {
            if let Some(result) = task.poll() {
                return result;
            }
            if self.signals.poll() {
                let first = self.interrupted.get_or_insert_with(Instant::now);
                if !wait_for_it || first.elapsed() > ECHO {
                    return Err(Error::Interrupted);
                }
                task.interrupt();
            }
            bar.set_message(match task.progress() {
                _ if self.interrupted.is_some() => "stopping; Ctrl-C again drops the result".into(),
                Some(progress) => describe_progress(&progress),
                None => what.to_owned(),
            });
            bar.tick();
        }
    }

    /// It draws only on a terminal. No job knows how long it has to go, so the bar swings.
    fn progress_bar(&self) -> ProgressBar {
        const WIDTH: usize = 12;
        if self.common.quiet {
            return ProgressBar::hidden();
        }
        let frame = |at: usize| format!("[{}==={}]", " ".repeat(at), " ".repeat(WIDTH - at));
        let frames: Vec<_> = (0..WIDTH).chain((0..=WIDTH).rev()).map(frame).collect();
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}")
            .expect("a valid template")
            .tick_strings(&Vec::from_iter(frames.iter().map(String::as_str)));
        ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear)
    }

    pub fn check_not_interrupted(&mut self) -> Result<()> {
        match self.signals.has_received_any() {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    }

    /// Prints the result on standard output, and its warnings on standard error.
    pub fn print(&self, answer: &dyn Answer) -> Result<()> {
        let text =
            if self.common.json { format!("{}\n", answer.to_json()) } else { answer.to_text() };
        let printed = io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
        for warning in answer.warnings().iter().filter(|_| !self.common.quiet) {
            note(&format!("warning: {warning}"));
        }
        match printed {
            // A reader such as `head` may have seen enough.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::System(format!("cannot print the result: {error}")))
            }
            _ => Ok(()),
        }
    }
}

/// A line on standard error. Unlike `eprintln!`, it does not panic where that is closed.
pub fn note(line: &str) {
    drop(writeln!(io::stderr(), "{line}"));
}
