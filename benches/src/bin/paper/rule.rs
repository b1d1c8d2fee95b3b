//! The paper's stopping rule.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use ranksplit::{Control, Progress, Stage};

/// A run ends when its squared error changes by no more than this share.
const CHANGE: f64 = 1e-6;
const MAX_ITERATIONS: usize = 1000;

pub struct Timed<T> {
    pub result: T,
    pub seconds: f64,
    /// Whether the cap ended the run before the rule did.
    pub capped: bool,
}

/// Runs `job` with a control that stops it by the rule, or after `cap` seconds.
pub fn under_rule<T>(seed: u64, cap: f64, job: impl FnOnce(Control) -> T) -> Timed<T> {
    let (began, state) = (Instant::now(), Arc::new(Mutex::new((f64::NAN, false))));
    let shared = state.clone();
    let observer = move |progress: &Progress| {
        let (before, capped) = &mut *shared.lock().expect("no panic");
        if let (Stage::Fit, Some(error)) = (progress.stage, progress.relative_error) {
            if progress.iteration > 1 && (*before - error * error).abs() <= CHANGE * *before {
                return ControlFlow::Break(());
            }
            *before = error * error;
        }
        *capped = began.elapsed().as_secs_f64() > cap;
        if *capped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut control = Control { observer: Some(Arc::new(observer)), ..Control::default() };
    let settings = &mut control.settings;
    (settings.seed, settings.tolerance, settings.max_iterations) = (seed, 0.0, MAX_ITERATIONS);
    let result = job(control);
    let (seconds, capped) = (began.elapsed().as_secs_f64(), state.lock().expect("no panic").1);
    Timed { result, seconds, capped }
}
