//! The update of Algorithm 1, for real data: each `σ` by (10), then `[W, V̄]` by steps (16) on
//! problem (15).

use orthoopt::{Objective, Options, minimize};
use tensor_core::linalg::{product, qr, scale_columns, select_columns, side_by_side};
use tensor_core::{Error, Mat, MatMut, MatRef, Wide};

use super::Update;
use super::overlap::{Overlap, Term, best_overlap};
use crate::frame::Frame;
use crate::iterate::ModeProblem;

/// Steps per mode. They do not touch the tensor, and with one the sweeps hardly converge.
const STEPS: usize = 50;

pub(crate) struct Paper;

impl<W: Wide> Update<W> for Paper {
    fn improve(&self, _: usize, problem: &ModeProblem<W>) -> Result<Frame<W>, Error> {
        let (mut objective, point) = FrameObjective::new(problem);
        for r in 0..objective.overlaps.len() {
            let terms: Vec<_> = objective.terms(point.as_ref(), r).collect();
            objective.overlaps[r] = best_overlap(&terms, objective.overlaps[r]);
        }
        let options =
            Options { max_iterations: STEPS, relative_tolerance: 1e-11, ..Options::default() };
        let solution = minimize(&mut objective, point.as_ref(), &options);
        let point = solution.map_err(|_| Error::Decomposition("update of a frame"))?.point;

        let (size, count) = problem.frame.dual.shape();
        let basis = Mat::from_fn(size, count, |i, r| {
            let (xi, sigma) = objective.overlaps[r];
            W::real(xi * point[(i, r)] + sigma * point[(i, count + r)])
        });
        Frame::new(&Mat::from_fn(size, count, |i, r| W::real(point[(i, r)])), &basis)
    }

    fn is_accelerated(&self) -> bool {
        false
    }
}

/// `f(W, V̄)` of (15), whose matrices `Q`, `F` and `K` stay as their factors `t` and `d`.
struct FrameObjective {
    phi: Mat<f64>,
    seen: Mat<f64>,
    own: Mat<f64>,
    separations: Vec<f64>,
    overlaps: Vec<Overlap>,
}

impl FrameObjective {
    /// The objective, and the problem's frame as `X = [W, V̄]`.
    fn new<W: Wide>(problem: &ModeProblem<W>) -> (Self, Mat<f64>) {
        let real = |m: &Mat<W>| Mat::from_fn(m.nrows(), m.ncols(), |i, j| m[(i, j)].re());
        let frame = &problem.frame;
        // Where σ is zero, v is free and the factorisation picks one, so the least σ must come last.
        let count = frame.cosines.len();
        let place = |j: usize| if j < count { j } else { 3 * count - 1 - j };
        let joined = side_by_side(frame.dual.as_ref(), frame.shared().reverse_cols());
        let (mut point, triangle) = qr(real(&joined).as_ref());
        scale_columns(&mut point, |j| triangle[(j, j)].signum());
        let point = select_columns(&point, &Vec::from_iter((0..2 * count).map(place)));
        let sines = (count..2 * count).map(place).map(|j| triangle[(j, j)].abs());
        let objective = Self {
            phi: real(&problem.phi.to_matrix()),
            seen: real(&problem.seen),
            own: real(&problem.own),
            separations: problem.separations.clone(),
            overlaps: frame.cosines.iter().copied().zip(sines).collect(),
        };
        (objective, point)
    }

    /// The terms of (10) for column `r`.
    fn terms(&self, point: MatRef<f64>, r: usize) -> impl Iterator<Item = Term> {
        let dot = move |column: usize, matrix: &Mat<f64>, j: usize| {
            point.col(column).iter().zip(matrix.col_as_slice(j)).map(|(a, b)| a * b).sum()
        };
        self.separations.iter().enumerate().map(move |(j, &gamma)| Term {
            alpha: dot(r, &self.seen, j),
            beta: dot(self.overlaps.len() + r, &self.own, j),
            gamma,
        })
    }
}

impl Objective for FrameObjective {
    /// The gradient is (17).
    fn evaluate(&mut self, point: MatRef<f64>, mut gradient: MatMut<f64>) -> f64 {
        let (size, count) = (point.nrows(), self.overlaps.len());
        let image = product(&self.phi, point.subcols(0, count));
        let mut value = 0.0;
        for (r, &(xi, sigma)) in self.overlaps.iter().enumerate() {
            for i in 0..size {
                value += point[(i, r)] * image[(i, r)];
                (gradient[(i, r)], gradient[(i, count + r)]) = (image[(i, r)], 0.0);
            }
            for (j, term) in self.terms(point, r).enumerate() {
                value -= term.value((xi, sigma));
                let core = term.core((xi, sigma));
                for i in 0..size {
                    gradient[(i, r)] -= xi * core * self.seen[(i, j)];
                    gradient[(i, count + r)] -= sigma * core * self.own[(i, j)];
                }
            }
        }
        value / 2.0
    }
}

#[cfg(test)]
mod tests {
    use tensor_core::Layout;

    use super::*;
    use crate::iterate::Iterate;
    use crate::tests::{error_by_definition, random_point};

    #[test]
    fn equations_8_and_12_give_the_error_of_equation_4() {
        let (tensor, frames) = random_point::<f64>(&[7, 7, 7], 7, 2, Layout::C);
        let expected = error_by_definition(&tensor, &frames);
        for mode in 0..3 {
            let gram = tensor.dense().gram(mode);
            let problem = Iterate::new(tensor.dense(), frames.clone()).mode_problem(mode, &gram);
            let (mut objective, point) = FrameObjective::new(&problem.unwrap());
            let trace: f64 = (0..7).map(|i| objective.phi[(i, i)]).sum();
            let value = objective.evaluate(point.as_ref(), Mat::zeros(7, 4).as_mut());
            let found = tensor.dense().squared_norm() - trace + 2.0 * value;
            assert!((found - expected).abs() < 1e-10 * expected, "{found} against {expected}");
        }
    }

    #[test]
    fn equation_17_matches_finite_differences() {
        let (tensor, frames) = random_point::<f64>(&[7, 7, 7], 7, 2, Layout::C);
        let gram = tensor.dense().gram(1);
        let problem = Iterate::new(tensor.dense(), frames).mode_problem(1, &gram).unwrap();
        let (mut objective, point) = FrameObjective::new(&problem);
        assert!(orthoopt::gradient_error(&mut objective, point.as_ref()).unwrap() < 1e-6);
    }
}
