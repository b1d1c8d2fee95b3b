//! What every iterative job lets its caller set and observe.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::error::Error;

pub(crate) const DEFAULT_TOLERANCE: f64 = 1e-6;
pub(crate) const DEFAULT_MAX_ITERATIONS: usize = 1000;

/// The seed and the stopping rule.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
#[non_exhaustive]
pub struct Settings {
    /// Fixes every random choice
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", default_value_t))]
    pub seed: u64,
    /// A run ends when its remaining decrease is at most this fraction of the objective; 0 runs to
    /// the limit on iterations
    #[cfg_attr(feature = "serde", serde(rename = "tol"))]
    #[cfg_attr(feature = "clap", arg(long = "tol", value_name = "X", default_value_t = DEFAULT_TOLERANCE))]
    pub tolerance: f64,
    /// The limit on the iterations of each run
    #[cfg_attr(feature = "serde", serde(rename = "max_iters"))]
    #[cfg_attr(feature = "clap", arg(long = "max-iters", value_name = "N", default_value_t = DEFAULT_MAX_ITERATIONS))]
    pub max_iterations: usize,
    /// End the whole job after so many seconds, with its best model so far
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS"))]
    pub max_time: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        let (tolerance, max_iterations) = (DEFAULT_TOLERANCE, DEFAULT_MAX_ITERATIONS);
        Self { seed: 0, tolerance, max_iterations, max_time: None }
    }
}

impl Settings {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if !(0.0..1.0).contains(&self.tolerance) {
            Err(Error::invalid_value("the tolerance", "in [0, 1)", self.tolerance))
        } else if self.max_iterations == 0 {
            Err(Error::invalid_value("the limit on iterations", "at least 1", 0))
        } else if let Some(seconds) = self.max_time.filter(|s| s.is_nan() || *s <= 0.0) {
            Err(Error::invalid_value("max_time", "above 0 seconds", seconds))
        } else {
            Ok(())
        }
    }
}

/// Is called after every iteration, from any thread. `Break` ends the job with its best model.
pub type Observer = Arc<dyn Fn(&Progress) -> ControlFlow<()> + Send + Sync>;

/// The settings and the observer of a job.
#[derive(Clone, Default)]
pub struct Control {
    /// The seed and the stopping rule.
    pub settings: Settings,
    /// Receives the progress, and can end the job.
    pub observer: Option<Observer>,
}

impl fmt::Debug for Control {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Control").field("settings", &self.settings).finish_non_exhaustive()
    }
}

/// The setters of an options type that has a field `control`.
#[doc(hidden)]
#[macro_export]
macro_rules! control_setters {
    () => {
        /// Sets all of `control` at once.
        pub fn control(self, control: $crate::Control) -> Self {
            Self { control, ..self }
        }

        /// Sets the seed of every random choice. The default is 0.
        pub fn seed(mut self, seed: u64) -> Self {
            self.control.settings.seed = seed;
            self
        }

        /// Sets the fraction of the objective that may remain to be gained. The default is 1e-6.
        pub fn tolerance(mut self, tolerance: f64) -> Self {
            self.control.settings.tolerance = tolerance;
            self
        }

        /// Sets the limit on the iterations of each run. The default is 1000.
        pub fn max_iterations(mut self, max_iterations: usize) -> Self {
            self.control.settings.max_iterations = max_iterations;
            self
        }

        /// Sets the limit on the time of the whole job.
        pub fn max_time(mut self, max_time: ::std::time::Duration) -> Self {
            self.control.settings.max_time = Some(max_time.as_secs_f64());
            self
        }

        /// Sets a function that receives the progress, and can end the job with `Break`.
        pub fn observer(
            mut self,
            observer: impl Fn(&$crate::Progress) -> ::std::ops::ControlFlow<()> + Send + Sync + 'static,
        ) -> Self {
            self.control.observer = Some(::std::sync::Arc::new(observer));
            self
        }
    };
}

/// The part of a job that is running. It prints as a word for a progress display.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Stage {
    /// A pass over a tensor that is not in memory; passes count as iterations.
    #[strum(to_string = "reading")]
    Pass,
    /// Computing initial factors.
    #[strum(to_string = "starting")]
    Start,
    /// A preliminary run, whose result may be discarded or refined.
    #[strum(to_string = "searching")]
    Search,
    /// The run that gives the result.
    #[strum(to_string = "fitting")]
    Fit,
}

/// What an [`Observer`] receives.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress {
    /// The part of the job.
    pub stage: Stage,
    /// The iterations of this run so far.
    pub iteration: usize,
    /// The relative error of this run's model; an initializer has none.
    pub relative_error: Option<f64>,
}

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum Stop {
    /// It met the tolerance.
    Converged,
    /// It reached the limit on iterations.
    MaxIterations,
    /// It makes no useful progress, but did not meet the tolerance.
    Stalled,
    /// The observer ended the job.
    Interrupted,
    /// The job reached `max_time`.
    MaxTime,
}
