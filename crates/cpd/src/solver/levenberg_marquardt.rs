//! Levenberg–Marquardt. Each step costs two passes over the tensor; its linear solve costs none.

use tensor_core::linalg::scale_columns;
use tensor_core::{Mat, TensorRef, Wide};

use super::als::sweep_once;
use super::exact_system::ExactSystem;
use super::gauss_newton::GaussNewton;
use super::lbfgs::LbfgsHistory;
use super::point::{Point, Step};
use super::{Candidate, Distance};
use crate::data::{FitData, Imputed};
use crate::driver::{Evaluation, Solver, SolverSummary};
use crate::error::Error;
use crate::model::factors::{Factors, balance, dot, plus, rank_of};
use crate::planner::SolverKind;
use crate::problem::Problem;

/// Rejected steps in a row after which the damping is too high for any progress.
const MAX_REJECTIONS: usize = 8;
/// The fraction of the squared norm below which single precision cannot compare two errors.
const SINGLE_ERROR_NOISE: f64 = 3e-6;
/// The fraction of the squared norm below which its gradients cannot be trusted to give a decrease.
const SINGLE_GRADIENT_NOISE: f64 = 1e-10;
/// See [`GaussNewton::solve`].
const SOLVE_ACCURACY: f64 = 0.02;
/// The least that a step's decrease is expected to be, as a fraction of the one before.
const FASTEST_RATE: f64 = 1e-3;
/// The fraction of the error that a step must remove for Gauss–Newton to need no L-BFGS correction.
const FAST_DECREASE: f64 = 0.01;
/// The sweeps that correct a is_poor step.
const CORRECTIONS: usize = 2;

pub(super) struct Lm<'a, W: Wide> {
    passes: Passes<'a, W>,
    /// In single precision, where that pays, until the end is near.
    tensor: TensorRef<'a, W>,
    point: Point<W>,
    history: LbfgsHistory<W>,
    /// Relative to the mean of the system's diagonal.
    damping: f64,
    tolerance: f64,
    latest_decrease: f64,
    next: Option<Step<W>>,
    has_started: bool,
    is_stalled: bool,
}

/// The work that touches the tensor.
struct Passes<'a, W: Wide> {
    problem: &'a Problem<'a, W>,
    /// Where entries are missing, filled in by the latest point.
    imputed: Option<Imputed<'a, W>>,
    /// Whether steps come from the [`ExactSystem`], rather than from that of a complete tensor.
    is_exact: bool,
}

impl<W: Wide> Passes<'_, W> {
    fn point(&mut self, tensor: TensorRef<W>, factors: &[Mat<W>]) -> Result<Point<W>, Error> {
        match &mut self.imputed {
            Some(imputed) => Ok(Point::incomplete(self.problem, imputed, factors)),
            None => Point::complete(self.problem, tensor, factors),
        }
    }

    fn sweep(&self, tensor: TensorRef<W>, factors: &[Mat<W>]) -> Result<Factors<W>, Error> {
        if self.is_exact {
            return sweep_once(self.problem, factors);
        }
        let tensor = self.imputed.as_ref().map_or(tensor, |imputed| imputed.tensor());
        let objective = self.problem.objective.without_missing_entries();
        sweep_once(&Problem { data: FitData { tensor, ..self.problem.data }, objective }, factors)
    }
}

impl<'a, W: Wide> Lm<'a, W> {
    pub fn new(
        problem: &'a Problem<'a, W>,
        mut factors: Factors<W>,
        kind: SolverKind,
        distance: Distance,
        tolerance: f64,
    ) -> Result<Self, Error> {
        let (complete, is_exact) = (!problem.objective.is_masked(), kind == SolverKind::ExactLm);
        let fast = if complete && !is_exact {
            problem.select_precision(rank_of(&factors))
        } else {
            problem.data.tensor
        };
        let (tensor, damping) = match distance {
            Distance::Far => (fast, 1.0),
            Distance::Near => (fast, 1e-3),
            Distance::Close => (problem.data.tensor, 1e-8),
        };
        let imputed = (!complete).then(|| tensor.allocate_imputed()).transpose()?;
        let mut passes = Passes { problem, imputed, is_exact };
        problem.objective.project_columns(&mut factors);
        balance(&mut factors);
        if distance == Distance::Far && complete {
            factors = passes.sweep(tensor, &factors)?;
            balance(&mut factors);
        }
        Ok(Self {
            point: passes.point(tensor, &factors)?.balanced(),
            passes,
            tensor,
            history: LbfgsHistory::new(),
            damping,
            tolerance,
            latest_decrease: f64::INFINITY,
            next: None,
            has_started: false,
            is_stalled: false,
        })
    }

    /// The model, with its error in double precision however the run ended.
    pub fn finish(self, kind: SolverKind, mut summary: SolverSummary) -> Candidate<W> {
        let factors = self.point.factors;
        if self.tensor.is_single_precision() {
            summary.value = self.passes.problem.evaluate(&factors);
        }
        Candidate::new(self.passes.problem, kind, factors, summary)
    }

    fn compute_step(&mut self) -> Result<Step<W>, Error> {
        if let Some(step) = self.next.take() {
            return Ok(step);
        }
        let Point { factors, grams, descent, .. } = &self.point;
        let damping = self.damping * self.point.curvature();
        let problem = self.passes.problem;
        let fraction = problem.statistics().observed_fraction();
        let change = if self.passes.is_exact {
            let system = ExactSystem::new(problem, factors, grams, fraction * damping)?;
            if problem.objective.is_constrained() {
                return system.solve(descent);
            }
            self.history.step(factors, descent, |rhs| Ok(system.solve(rhs)?.change))?
        } else {
            // With missing entries, the complete tensor's system is scaled by the observed fraction.
            let objective =
                problem.objective.with_weight_penalty(problem.objective.weight_penalty / fraction);
            let system = GaussNewton::new(&objective, factors, grams);
            self.history.step(factors, descent, |rhs| {
                let mut change = system.solve(rhs, damping, SOLVE_ACCURACY)?;
                change.iter_mut().for_each(|change| scale_columns(change, |_| fraction.recip()));
                Ok(change)
            })?
        };
        let predicted_decrease = dot(&change, descent) + fraction * damping * dot(&change, &change);
        Ok(Step { change, predicted_decrease, potential_decrease: predicted_decrease })
    }

    /// Whether the decrease that will be left after this step is too small for single precision, or
    /// for the tolerance.
    fn is_final_step(&self, step: &Step<W>) -> bool {
        let rate = (step.predicted_decrease / self.latest_decrease).clamp(FASTEST_RATE, 1.0);
        rate * step.predicted_decrease <= self.tolerance * self.point.value.objective
            || step.predicted_decrease
                <= SINGLE_GRADIENT_NOISE * self.passes.problem.data.squared_norm
    }

    /// Takes the step if it lowers the error, and returns the ratio of the actual to the predicted decrease.
    fn try_step(&mut self, step: &Step<W>) -> Result<f64, Error> {
        let (problem, single) = (self.passes.problem, self.tensor.is_single_precision());
        let is_comparable =
            !single || step.predicted_decrease > SINGLE_ERROR_NOISE * problem.data.squared_norm;
        let tensor = self.tensor.in_single_precision(single && !self.is_final_step(step));

        let mut trial = self.passes.point(tensor, &plus(&self.point.factors, 1.0, &step.change))?;
        // A straight step leaves a curved valley; alternating sweeps lead back into it, further on.
        let is_poor = is_comparable
            && self.point.value.objective - trial.value.objective < 0.5 * step.predicted_decrease;
        if is_poor {
            let mut factors = trial.factors;
            for _ in 0..CORRECTIONS {
                factors = self.passes.sweep(tensor, &factors)?;
            }
            trial = self.passes.point(tensor, &factors)?;
        }
        let decrease = if is_comparable {
            self.point.value.objective - trial.value.objective
        } else {
            dot(&step.change, &self.point.descent) + dot(&step.change, &trial.descent)
        };
        let is_informative =
            !is_poor && decrease > 0.0 && decrease < FAST_DECREASE * self.point.value.objective;
        if !is_informative {
            self.history.clear();
        }
        if decrease > 0.0 {
            let mut next = trial.balanced();
            if tensor.is_single_precision() && !is_comparable {
                let penalty = next.value.objective - next.value.squared_error;
                let objective = self.point.value.objective - decrease;
                next.value = Evaluation { objective, squared_error: objective - penalty };
            }
            next.value = raise_to(next.value, 0.0);
            if is_informative {
                let Point { factors, descent, .. } = &self.point;
                self.history
                    .record(plus(&next.factors, -1.0, factors), plus(descent, -1.0, &next.descent));
            }
            (self.point, self.tensor, self.latest_decrease) = (next, tensor, decrease);
        } else if !is_comparable {
            self.tensor = problem.data.tensor;
            self.point = self.passes.point(self.tensor, &self.point.factors)?;
        }
        Ok(decrease / step.predicted_decrease)
    }
}

impl<W: Wide> Solver for Lm<'_, W> {
    /// The first step only measures the start.
    fn step(&mut self) -> Result<Evaluation, Error> {
        if std::mem::replace(&mut self.has_started, true) && !self.is_stalled {
            self.is_stalled = true;
            for rejections in 1..=MAX_REJECTIONS {
                let step = self.compute_step()?;
                let gain_ratio = self.try_step(&step)?;
                if gain_ratio > 0.0 {
                    let change = (1.0 - (2.0 * gain_ratio - 1.0).powi(3)).max(0.2);
                    (self.damping, self.is_stalled) = ((self.damping * change).max(1e-15), false);
                    break;
                }
                self.damping = self.damping.max(1e-10) * 2f64.powi(rejections as i32);
            }
        }
        // An error in single precision must not pass for an exact fit.
        let floor = if self.tensor.is_single_precision() {
            1e-7 * self.passes.problem.data.squared_norm
        } else {
            0.0
        };
        Ok(raise_to(self.point.value, floor))
    }

    fn predict_decrease(&mut self) -> Result<Option<f64>, Error> {
        if self.is_stalled && self.passes.problem.data.is_exact(self.point.value.squared_error) {
            return Ok(Some(0.0));
        }
        let step = self.compute_step()?;
        let decrease = self.next.insert(step).potential_decrease;
        // Only double precision may declare convergence.
        Ok(Some(if self.tensor.is_single_precision() { f64::INFINITY } else { decrease }))
    }

    fn is_stalled(&self) -> bool {
        self.is_stalled
    }
}

fn raise_to(value: Evaluation, floor: f64) -> Evaluation {
    Evaluation {
        objective: value.objective.max(floor),
        squared_error: value.squared_error.max(floor),
    }
}
