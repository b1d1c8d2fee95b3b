//! What past steps have shown of the curvature that the Gauss–Newton system leaves out.
//!
//! With a large residual, or with missing entries, that system is only near the Hessian, and its
//! steps converge linearly. These are the updates of L-BFGS, with the system as the first guess.

use std::collections::VecDeque;

use tensor_core::linalg::{column_norms, conjugate};
use tensor_core::{Mat, Wide};

use crate::error::Error;
use crate::model::factors::{Factors, add, dot, rank_of};

const MEMORY: usize = 5;

pub(super) struct LbfgsHistory<W>(VecDeque<Secant<W>>);

struct Secant<W> {
    step: Factors<W>,
    /// What the step took off the descent.
    change: Factors<W>,
    curvature: f64,
}

impl<W: Wide> LbfgsHistory<W> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn record(&mut self, step: Factors<W>, change: Factors<W>) {
        let curvature = dot(&step, &change);
        if curvature > 0.0 {
            self.0.truncate(MEMORY - 1);
            self.0.push_front(Secant { step, change, curvature });
        } else {
            self.clear();
        }
    }

    /// The step from `factors` for `descent`, given the solver of the uncorrected system.
    pub fn step(
        &self,
        factors: &[Mat<W>],
        descent: &[Mat<W>],
        solve: impl Fn(&[Mat<W>]) -> Result<Factors<W>, Error>,
    ) -> Result<Factors<W>, Error> {
        if self.0.is_empty() {
            return solve(descent);
        }
        let mut rest = descent.to_vec();
        let explain = |secant: &Secant<W>| {
            let share = dot(&secant.step, &rest) / secant.curvature;
            add(&mut rest, -share, &secant.change);
            share
        };
        let shares: Vec<_> = self.0.iter().map(explain).collect();
        remove_rescaling(&mut rest, factors);
        let mut step = solve(&rest)?;
        for (secant, share) in self.0.iter().zip(shares).rev() {
            let overshoot = dot(&secant.change, &step) / secant.curvature;
            add(&mut step, share - overshoot, &secant.step);
        }
        Ok(step)
    }
}

/// Takes out the part of `direction` that only moves scale between the modes of a balanced model.
/// The system is singular there, and a gradient from another point is not quite free of it.
fn remove_rescaling<W: Wide>(direction: &mut [Mat<W>], factors: &[Mat<W>]) {
    let (kernels, norms) = (W::kernels(), column_norms(&factors[0]));
    let duals: Vec<_> = factors.iter().map(conjugate).collect();
    for r in (0..rank_of(factors)).filter(|&r| norms[r] > 1e-100) {
        let along =
            |(dual, d): (&Mat<W>, &Mat<W>)| kernels.dot(dual.col_as_slice(r), d.col_as_slice(r));
        let alongs: Vec<_> = duals.iter().zip(&*direction).map(along).collect();
        let mean = alongs.iter().copied().sum::<W>().times((factors.len() as f64).recip());
        for ((direction, factor), along) in direction.iter_mut().zip(factors).zip(alongs) {
            let scale = (mean - along).times(norms[r].powi(-2));
            kernels.add_scaled(direction.col_as_slice_mut(r), scale, factor.col_as_slice(r));
        }
    }
}

#[cfg(test)]
mod tests {
    use tensor_core::random::{gaussian, seeded};

    use super::*;
    use crate::model::factors::{balance, plus};

    /// The condition that defines the update, whatever the first guess and the earlier steps.
    #[test]
    fn the_latest_change_of_descent_gives_the_latest_step() {
        let rng = &mut seeded(0);
        let mut draw = || Vec::from([5, 6, 7].map(|rows| gaussian::<f64>(rows, 2, rng)));
        let (mut factors, mut history) = (draw(), LbfgsHistory::new());
        balance(&mut factors);
        for _ in 0..MEMORY + 2 {
            let step = draw();
            let change = plus(&step, 0.3, &draw());
            history.record(step.clone(), change.clone());
            let found = history.step(&factors, &change, |rhs| Ok(plus(rhs, 2.0, rhs))).unwrap();
            let error = plus(&found, -1.0, &step);
            assert!(dot(&error, &error) < 1e-24);
        }
    }
}
