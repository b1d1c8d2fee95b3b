//! Alternating sweeps with Anderson acceleration.

use cpd::Error;
use cpd::internal::{Anderson, Evaluation, Solver};
use tensor_core::Mat;
use tensor_core::linalg::{add_scaled, inner, scale_columns, stacked, unstacked};

use crate::iterate::Iterate;
use crate::problem::Problem;

/// The iterations that an extrapolation combines.
const MEMORY: usize = 8;
/// The factors by which an extrapolation is shortened after a rejection, and lengthened otherwise.
const STRIDE_FACTORS: [f64; 2] = [0.3, 2.0];

pub(crate) struct AcceleratedSweeps<'a> {
    problem: Problem<'a>,
    /// The end of the latest sweep, which is at least as good as its start.
    pub iterate: Iterate,
    /// The start of that sweep, and its value.
    latest: Option<(Mat<f64>, Evaluation)>,
    history: Anderson<f64>,
    /// The fraction of an extrapolation that is taken.
    stride: f64,
}

impl<'a> AcceleratedSweeps<'a> {
    pub fn new(problem: Problem<'a>, mut iterate: Iterate) -> Self {
        problem.clamp_factors(&mut iterate);
        if !problem.needs_profiles() {
            iterate.profiles.clear();
        }
        Self { problem, iterate, latest: None, history: Anderson::new(MEMORY), stride: 1.0 }
    }

    /// A point beyond `end`, where the sweep from `start` has ended.
    fn extrapolate(&mut self, start: Mat<f64>, end: &Mat<f64>) -> Option<Iterate> {
        let mut step = end.clone();
        add_scaled(&mut step, -1.0, &start);
        let mut change = self.history.extrapolate(start, end.clone())?;
        add_scaled(&mut change, -1.0, end);
        // Under negative curvature the extrapolation leads back, to a saddle point.
        let sign = (inner(&change, &step) + inner(&step, &step)).signum();
        let mut point = end.clone();
        add_scaled(&mut point, sign * self.stride, &change);
        let mut iterate = unflatten(&point, &self.iterate);
        self.problem.clamp_factors(&mut iterate);
        Some(iterate)
    }
}

impl Solver for AcceleratedSweeps<'_> {
    fn step(&mut self) -> Result<Evaluation, Error> {
        let (problem, end) = (self.problem, flatten(&self.iterate));
        if let Some((start, previous)) = self.latest.take()
            && let Some(trial) = self.extrapolate(start, &end)
        {
            let projection = problem.project(&trial)?;
            let value = problem.evaluate(&trial, &projection);
            let is_accepted = value.objective < previous.objective;
            self.stride = (self.stride * STRIDE_FACTORS[usize::from(is_accepted)]).min(1.0);
            if is_accepted {
                self.iterate = problem.sweep(&trial, projection)?;
                self.latest = Some((flatten(&trial), value));
                return Ok(value);
            }
        }
        let projection = problem.project(&self.iterate)?;
        let value = problem.evaluate(&self.iterate, &projection);
        (self.iterate, self.latest) =
            (problem.sweep(&self.iterate, projection)?, Some((end, value)));
        Ok(value)
    }

    fn is_stalled(&self) -> bool {
        self.problem.is_diverging(&self.iterate)
    }
}

/// One column, in which the profiles of all slices together weigh as much as one factor.
fn flatten(iterate: &Iterate) -> Mat<f64> {
    let scale = (iterate.profiles.len() as f64).sqrt().recip();
    let mut matrices = [&iterate.factors[..], &iterate.profiles].concat();
    matrices[iterate.factors.len()..]
        .iter_mut()
        .for_each(|matrix| scale_columns(matrix, |_| scale));
    stacked(&matrices)
}

fn unflatten(column: &Mat<f64>, template: &Iterate) -> Iterate {
    let scale = (template.profiles.len() as f64).sqrt();
    let mut factors = unstacked(column, &[&template.factors[..], &template.profiles].concat());
    let mut profiles = factors.split_off(template.factors.len());
    profiles.iter_mut().for_each(|matrix| scale_columns(matrix, |_| scale));
    Iterate { factors, profiles }
}
