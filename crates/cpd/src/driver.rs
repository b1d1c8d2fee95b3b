//! The one loop that owns stopping, progress and cancellation.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::control::{
    Control, DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, Observer, Progress, Settings, Stage, Stop,
};
use crate::error::Error;

/// A change of the objective, over the tensor's squared norm, that is all rounding.
const ROUNDING: f64 = 1e-28;

/// The value of an iterate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Evaluation {
    /// What the solver minimizes: the loss and the penalties. It may be negative.
    pub objective: f64,
    /// `‖Y − model‖²` over the observed entries, which is only reported.
    pub squared_error: f64,
}

impl Evaluation {
    /// The value under the squared loss with no penalty.
    pub fn from_squared_error(squared_error: f64) -> Self {
        Self { objective: squared_error, squared_error }
    }
}

/// An iterative method.
pub trait Solver {
    /// Takes a step, and evaluates the new iterate.
    fn step(&mut self) -> Result<Evaluation, Error>;

    /// The decrease of the objective in the next step, if that is known without taking it.
    fn predict_decrease(&mut self) -> Result<Option<f64>, Error> {
        Ok(None)
    }

    /// Whether further steps are useless, although the tolerance is not met.
    fn is_stalled(&self) -> bool {
        false
    }
}

/// The course of one run.
#[derive(Debug, Clone, PartialEq)]
pub struct SolverSummary {
    /// The relative error after each iteration; there is at least one.
    pub history: Vec<f64>,
    /// The value of the last iterate.
    pub value: Evaluation,
    /// Why the run ended.
    pub stop: Stop,
}

/// What all runs of one job share.
struct JobState {
    observer: Option<Observer>,
    deadline: Option<Instant>,
    cancellation: OnceLock<Stop>,
}

impl JobState {
    fn get_cancellation(&self) -> Option<Stop> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.cancellation.get_or_init(|| Stop::MaxTime);
        }
        self.cancellation.get().copied()
    }

    fn report(&self, progress: &Progress) -> ControlFlow<()> {
        if self.observer.as_ref().is_some_and(|observer| observer(progress).is_break()) {
            self.cancellation.get_or_init(|| Stop::Interrupted);
        }
        self.get_cancellation().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }
}

/// Runs solvers under a [`Control`]. Once the job is cancelled, this driver and all that derive from
/// it end every run after one step.
#[derive(Clone)]
pub struct Driver {
    settings: Settings,
    stage: Stage,
    /// An iteration, and the relative error above which a run ends there.
    cutoff: Option<(usize, f64)>,
    job: Arc<JobState>,
}

impl Driver {
    /// Validates the settings, and starts the clock of `max_time`.
    pub fn new(Control { settings, observer }: &Control) -> Result<Self, Error> {
        settings.validate()?;
        let timeout = settings.max_time.and_then(|time| Duration::try_from_secs_f64(time).ok());
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let job = JobState { observer: observer.clone(), deadline, cancellation: OnceLock::new() };
        let settings = Settings { max_time: None, ..*settings };
        Ok(Self { settings, stage: Stage::Fit, cutoff: None, job: Arc::new(job) })
    }

    /// The settings in force.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// The control of a nested job. It shares this job's observer, deadline and cancellation.
    pub fn create_nested_control(&self) -> Control {
        let job = self.job.clone();
        let observer = Arc::new(move |progress: &Progress| job.report(progress));
        Control { settings: self.settings, observer: Some(observer) }
    }

    /// A driver for preliminary runs of at most `max_iterations`, with no less than the default
    /// tolerance.
    pub fn preliminary(&self, max_iterations: usize) -> Self {
        let mut driver = self.clone().with_min_tolerance(DEFAULT_TOLERANCE);
        driver.settings.max_iterations = self.settings.max_iterations.min(max_iterations);
        Self { stage: Stage::Search, ..driver }
    }

    /// This driver, with a tolerance of at least `tolerance`.
    pub fn with_min_tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = self.settings.tolerance.max(tolerance);
        self
    }

    /// This driver, whose runs end at `iteration` if their relative error is above `max_error`.
    pub(crate) fn with_cutoff(&self, iteration: usize, max_error: f64) -> Self {
        Self { cutoff: Some((iteration, max_error)), ..self.clone() }
    }

    /// This driver with at most `max_iterations`, unless the caller has asked for long runs: by a
    /// limit above the default, or by a tolerance of 0.
    pub fn with_soft_limit(&self, max_iterations: usize) -> Self {
        let mut driver = self.clone();
        if self.settings.tolerance > 0.0 && self.settings.max_iterations <= DEFAULT_MAX_ITERATIONS {
            driver.settings.max_iterations = self.settings.max_iterations.min(max_iterations);
        }
        driver
    }

    /// [`Stop::Interrupted`] or [`Stop::MaxTime`], once the job has been cancelled.
    pub fn get_cancellation(&self) -> Option<Stop> {
        self.job.get_cancellation()
    }

    /// Whether the observer or the deadline has ended the job.
    pub fn is_cancelled(&self) -> bool {
        self.get_cancellation().is_some()
    }

    /// The error of a job that was cancelled before it had a result.
    pub(crate) fn cancellation_error(&self) -> Error {
        match self.get_cancellation() {
            Some(Stop::MaxTime) => Error::Timeout,
            _ => Error::Interrupted,
        }
    }

    /// A nested job takes this job's deadline for an interruption. Its `error` then becomes a timeout.
    pub fn explain_cancellation(&self, error: Error) -> Error {
        if error == Error::Interrupted { self.cancellation_error() } else { error }
    }

    /// Reports an iteration of an initializer, and returns whether to continue.
    pub fn report_start(&self, iteration: usize) -> bool {
        self.report(Progress { stage: Stage::Start, iteration, relative_error: None })
    }

    pub(crate) fn report(&self, progress: Progress) -> bool {
        self.job.report(&progress).is_continue()
    }

    /// Steps `solver` until it stops. `squared_norm` is that of the tensor.
    pub fn run(&self, solver: &mut dyn Solver, squared_norm: f64) -> Result<SolverSummary, Error> {
        let Settings { tolerance, max_iterations, .. } = self.settings;
        let (mut history, mut objectives) = (Vec::new(), Vec::new());
        loop {
            let value = solver.step()?;
            let relative_error = (value.squared_error / squared_norm.max(f64::MIN_POSITIVE)).sqrt();
            history.push(relative_error);
            objectives.push(value.objective);
            let mut has_converged = || -> Result<bool, Error> {
                let (magnitude, rounding) = (value.objective.abs(), ROUNDING * squared_norm);
                Ok(magnitude <= rounding
                    || estimate_remaining_decrease(&objectives, solver.predict_decrease()?)
                        <= tolerance * magnitude + rounding)
            };
            let (stage, iteration) = (self.stage, history.len());
            let progress = Progress { stage, iteration, relative_error: Some(relative_error) };
            let stop = if !self.report(progress) {
                self.get_cancellation()
            } else if tolerance > 0.0 && has_converged()? {
                Some(Stop::Converged)
            } else if tolerance > 0.0 && solver.is_stalled() {
                Some(Stop::Stalled)
            } else {
                let is_cut_off = self
                    .cutoff
                    .is_some_and(|(at, max_error)| iteration >= at && relative_error > max_error);
                (iteration >= max_iterations || is_cut_off).then_some(Stop::MaxIterations)
            };
            if let Some(stop) = stop {
                return Ok(SolverSummary { history, value, stop });
            }
        }
    }
}

/// The sum of a geometric series of decreases, so that slow progress does not pass for convergence.
/// An unknown or rising rate counts as a slow one.
fn estimate_remaining_decrease(objectives: &[f64], prediction: Option<f64>) -> f64 {
    const MAX_RATE: f64 = 0.99;
    let back = |steps: usize| objectives.iter().rev().nth(steps).copied().unwrap_or(f64::INFINITY);
    // Decreases can come in bursts, so a long run is evaluated over several iterations.
    let span = (objectives.len() / 4).clamp(1, 5);
    let (previous, next) = match prediction {
        Some(next) => (back(1) - back(0), next),
        None => (back(2 * span) - back(span), back(span) - back(0)),
    };
    let is_known = previous.is_finite() && previous > 0.0;
    next / (1.0 - if is_known { (next / previous).clamp(0.0, MAX_RATE) } else { MAX_RATE })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Halves its distance to an objective of −5 in each step.
    struct Geometric(f64);

    impl Solver for Geometric {
        fn step(&mut self) -> Result<Evaluation, Error> {
            self.0 /= 2.0;
            Ok(Evaluation { objective: self.0 - 5.0, squared_error: 1.0 })
        }
    }

    #[test]
    fn a_negative_objective_converges_to_the_tolerance() {
        let summary = Driver::new(&Control::default()).unwrap().run(&mut Geometric(1.0), 1.0);
        let SolverSummary { value, stop, .. } = summary.unwrap();
        assert_eq!(stop, Stop::Converged);
        assert!((1e-9..5e-6).contains(&(value.objective + 5.0)), "{value:?}");
    }
}
