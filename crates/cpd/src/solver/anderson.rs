//! Anderson acceleration of a fixed-point iteration (Walker and Ni 2011). It only proposes a point:
//! the caller rejects one that raises the objective.

use std::cmp::Ordering;
use std::collections::VecDeque;

use tensor_core::linalg::{Cholesky, add_scaled, inner};
use tensor_core::{Mat, Wide};

/// The latest iterations, whose points are single columns.
pub struct Anderson<W> {
    memory: usize,
    latest: Option<Iteration<W>>,
    /// The differences between successive iterations, the newest first.
    changes: VecDeque<Iteration<W>>,
}

struct Iteration<W> {
    end: Mat<W>,
    step: Mat<W>,
}

impl<W: Wide> Anderson<W> {
    /// An empty history that keeps `memory` differences.
    pub fn new(memory: usize) -> Self {
        Self { memory, latest: None, changes: VecDeque::new() }
    }

    /// Records the iteration from `start` to `end`. Returns the end of the combination of the
    /// recorded iterations whose step is shortest, if that is determined.
    pub fn extrapolate(&mut self, start: Mat<W>, end: Mat<W>) -> Option<Mat<W>> {
        let mut step = start;
        add_scaled(&mut step, -1.0, &end);
        let mut change = self.latest.replace(Iteration { end, step })?;
        let Iteration { end, step } = self.latest.as_ref()?;
        add_scaled(&mut change.end, -1.0, end);
        add_scaled(&mut change.step, -1.0, step);
        self.changes.truncate(self.memory - 1);
        self.changes.push_front(change);

        let (changes, count) = (&self.changes, self.changes.len());
        let ridged = |i: usize, j: usize| match i.cmp(&j) {
            Ordering::Less => 0.0,
            Ordering::Equal => (1.0 + 1e-10) * inner(&changes[i].step, &changes[i].step),
            Ordering::Greater => inner(&changes[i].step, &changes[j].step),
        };
        let mut coefficients = Mat::from_fn(count, 1, |i, _| inner(&changes[i].step, step));
        Cholesky::new(Mat::from_fn(count, count, ridged))?.solve(&mut coefficients);
        let mut next = end.clone();
        for (change, &coefficient) in changes.iter().zip(coefficients.col_as_slice(0)) {
            add_scaled(&mut next, -coefficient, &change.end);
        }
        next.is_all_finite().then_some(next)
    }
}
