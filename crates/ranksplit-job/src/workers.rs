//! The threads that jobs run on.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Control, Error, Progress, Result, Settings};

const MAX_THREADS: usize = 1024;

/// A pool of threads.
///
/// Rayon's global pool hangs in a forked child, which has none of its threads. So all work, reading
/// included, must go through [`run`](Self::run) or [`spawn`](Self::spawn).
#[derive(Debug, Clone)]
pub struct Workers {
    pool: Arc<ThreadPool>,
    threads: Option<usize>,
    process: u32,
}

/// A running job. Dropping it interrupts the job, which then ends by itself.
#[derive(Debug)]
pub struct Task<T> {
    result: Receiver<Result<T>>,
    watch: Arc<Watch>,
    /// Marks the pool as taken.
    _workers: Workers,
}

#[derive(Debug, Default)]
struct Watch {
    progress: Mutex<Option<Progress>>,
    interrupted: AtomicBool,
}

impl Workers {
    /// A pool of so many threads for the caller alone. By default, one that all callers share, of
    /// `RAYON_NUM_THREADS` threads or one for each core. A few pools are kept for later calls.
    pub fn get(threads: Option<usize>) -> Result<Self> {
        const MOST_KEPT: usize = 4;
        static KEPT: Mutex<Vec<Workers>> = Mutex::new(Vec::new());
        // Never wait: a fork may have copied the lock from a thread that is gone.
        let Ok(mut kept) = KEPT.try_lock() else { return Self::new(threads) };
        if kept.first().is_some_and(|workers| workers.process != std::process::id()) {
            // Dropping a parent's pools would signal their threads, through locks that they may hold.
            std::mem::forget(std::mem::take(&mut *kept));
        }
        let is_free = |workers: &Self| threads.is_none() || Arc::strong_count(&workers.pool) == 1;
        let found = kept.iter().position(|workers| workers.threads == threads && is_free(workers));
        let workers = found.map_or_else(|| Self::new(threads), |index| Ok(kept.remove(index)))?;
        kept.insert(0, workers.clone());
        kept.truncate(MOST_KEPT);
        Ok(workers)
    }

    fn new(threads: Option<usize>) -> Result<Self> {
        if let Some(threads) = threads.filter(|threads| !(1..=MAX_THREADS).contains(threads)) {
            return Err(Error::Input(format!(
                "the number of threads must be from 1 to {MAX_THREADS}, not {threads}"
            )));
        }
        crate::memory::configure_allocator();
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads.or_else(crate::memory::limit_thread_count).unwrap_or(0))
            .thread_name(|index| format!("ranksplit-{index}"))
            .build()
            .map_err(|error| Error::System(format!("cannot start threads: {error}")))?;
        Ok(Self { pool: Arc::new(pool), threads, process: std::process::id() })
    }

    /// Does short work, or work that must not be cut off, and waits for it.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.pool.install(|| guarded(work))
    }

    /// Starts a job, and gives it a [`Control`] through which the [`Task`] sees and ends it.
    pub fn spawn<T: Send + 'static>(
        &self,
        settings: Settings,
        job: impl FnOnce(Control) -> Result<T> + Send + 'static,
    ) -> Task<T> {
        let (sender, result) = mpsc::sync_channel(1);
        let task = Task { result, watch: Arc::default(), _workers: self.clone() };
        let watch = task.watch.clone();
        self.pool.spawn(move || {
            let observer = move |progress: &Progress| watch.observe(progress);
            let control = Control { settings, observer: Some(Arc::new(observer)) };
            // Nobody listens if the task was dropped.
            drop(sender.send(guarded(|| job(control))));
        });
        task
    }
}

/// A panic in a pool would abort the process, and with it a user's Python session.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        Err(Error::Failed(format!("internal error: {}", cause.replace('\n', " "))))
    })
}

impl Watch {
    fn observe(&self, progress: &Progress) -> ControlFlow<()> {
        if let Ok(mut latest) = self.progress.try_lock() {
            *latest = Some(*progress);
        }
        match self.interrupted.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}

impl<T> Task<T> {
    /// The result, if it comes within a twentieth of a second: often enough for a caller to draw
    /// progress and to answer Ctrl-C. It is given once.
    pub fn poll(&mut self) -> Option<Result<T>> {
        match self.result.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(Error::Interrupted)),
        }
    }

    /// Waits for the result.
    pub fn join(self) -> Result<T> {
        self.result.recv().unwrap_or(Err(Error::Interrupted))
    }

    /// Interrupts the job, and waits until it no longer uses what it was given.
    pub fn cancel_and_wait(self) {
        self.interrupt();
        drop(self.join());
    }

    /// What the job reported last.
    pub fn progress(&self) -> Option<Progress> {
        *self.watch.progress.lock().ok()?
    }

    /// Asks the job to end with the best that it has.
    pub fn interrupt(&self) {
        self.watch.interrupted.store(true, Ordering::Relaxed);
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.interrupt();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_that_ask_for_one_thread_each_do_not_queue() {
        let [first, second] = [(); 2].map(|()| Workers::get(Some(1)).unwrap());
        let thread = |workers: &Workers| workers.run(|| Ok(std::thread::current().id())).unwrap();
        assert_ne!(thread(&first), thread(&second));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let workers = Workers::get(None).unwrap();
        let task = workers.spawn::<()>(Settings::default(), |_| panic!("oh"));
        assert_eq!(task.join(), Err(Error::Failed("internal error: oh".into())));
    }
}
