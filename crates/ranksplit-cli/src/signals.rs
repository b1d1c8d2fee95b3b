//! The signals that ask the program to stop.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

/// Records SIGINT and SIGTERM, so that the program can write its result before it dies of them.
#[derive(Default)]
pub struct Signals {
    /// The number of a signal that has not been polled yet, or 0.
    pending: Arc<AtomicUsize>,
    first: Option<c_int>,
}

impl Signals {
    pub fn register() -> io::Result<Self> {
        let signals = Self::default();
        // A shell ignores SIGINT for its background jobs, and they must go on ignoring it.
        for signal in [SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal)) {
            signal_hook::flag::register_usize(signal, signals.pending.clone(), signal as usize)?;
        }
        // With a handler, a write past `ulimit -f` fails instead of killing the process.
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        Ok(signals)
    }

    /// Whether a signal has arrived since the last call.
    pub fn poll(&mut self) -> bool {
        let signal = self.pending.swap(0, Ordering::Relaxed) as c_int;
        self.first = self.first.or((signal != 0).then_some(signal));
        signal != 0
    }

    pub fn has_received_any(&mut self) -> bool {
        self.poll();
        self.first.is_some()
    }

    /// Dies of the first signal received, if any. A shell ends its loop only if its child did so.
    pub fn reraise(&mut self) {
        self.poll();
        #[cfg(unix)]
        if let Some(signal) = self.first {
            drop(signal_hook::low_level::emulate_default_handler(signal));
        }
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null new action makes the call a query.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
