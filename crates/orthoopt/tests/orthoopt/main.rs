//! The solver against known optima, and the step against its definition.

use faer::{Mat, MatMut, MatRef, Scale};
use orthoopt::problems::{Eigenspace, Procrustes};
use orthoopt::{Error, Objective, Options, Stop, cayley_step, gradient_error, minimize};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

struct Random(TestRng);

impl Random {
    fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    fn matrix(&mut self, rows: usize, columns: usize) -> Mat<f64> {
        Mat::from_fn(rows, columns, |_, _| f64::from(self.0.next_u32() as i32) / 2f64.powi(31))
    }

    /// Gram–Schmidt, run twice.
    fn frame(&mut self, rows: usize, columns: usize) -> Mat<f64> {
        let mut frame = self.matrix(rows, columns);
        for j in (0..columns).flat_map(|j| [j, j]) {
            let earlier = frame.subcols(0, j);
            let column =
                frame.subcols(j, 1) - earlier * (earlier.transpose() * frame.subcols(j, 1));
            frame.subcols_mut(j, 1).copy_from(&column * Scale(column.norm_l2().recip()));
        }
        frame
    }

    /// A matrix with the eigenvalues `shift`, `shift` + 1, …, and its eigenvectors.
    fn symmetric(&mut self, order: usize, shift: f64) -> (Mat<f64>, Mat<f64>) {
        let vectors = self.frame(order, order);
        let scaled = Mat::from_fn(order, order, |i, j| vectors[(i, j)] * (shift + j as f64));
        (scaled * vectors.transpose(), vectors)
    }
}

fn drift(frame: MatRef<'_, f64>) -> f64 {
    (frame.transpose() * frame - Mat::<f64>::identity(frame.ncols(), frame.ncols())).norm_l2()
}

fn value_at(objective: &mut dyn Objective, point: &Mat<f64>) -> f64 {
    objective.evaluate(point.as_ref(), point.clone().as_mut())
}

/// Σ sin(wᵢⱼxᵢⱼ), which has many local minima.
fn rugged(weights: Mat<f64>) -> impl FnMut(MatRef<'_, f64>, MatMut<'_, f64>) -> f64 {
    move |x, mut gradient| {
        let mut value = 0.0;
        for (i, j) in (0..x.nrows()).flat_map(|i| (0..x.ncols()).map(move |j| (i, j))) {
            let weight = 20.0 * weights[(i, j)];
            value += (weight * x[(i, j)]).sin();
            gradient[(i, j)] = weight * (weight * x[(i, j)]).cos();
        }
        value
    }
}

/// Shapes with many single columns and square frames among them.
fn shapes() -> impl Strategy<Value = (usize, usize)> {
    (1..=24usize).prop_flat_map(|n| (Just(n), prop_oneof![Just(1), Just(n), 1..=n]))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_step_is_the_dense_cayley_transform((n, p) in shapes(), seed: u8, power in -6.0..2.0) {
        let mut random = Random::new(seed);
        let (x, g, length) = (random.frame(n, p), random.matrix(n, p), 10f64.powf(power));
        let y = cayley_step(x.as_ref(), g.as_ref(), length).unwrap();
        // (I + ½τW)Y = (I − ½τW)X. No singular value of I + ½τW is below 1, so this bounds the error.
        let half_step = (&g * x.transpose() - &x * g.transpose()) * Scale(0.5 * length);
        let residual = &y - &x + half_step * (&y + &x);
        prop_assert!(residual.norm_l2() < 1e-12 * (1.0 + length).powi(2));
    }

    #[test]
    fn iterates_stay_orthonormal((n, p) in shapes(), seed: u8, power in 0..8) {
        let mut random = Random::new(seed);
        // A shift puts most of the gradient inside the frame, which is what feeds drift.
        let mut problem = Eigenspace::new(random.symmetric(n, 10f64.powi(power)).0.as_ref(), p).unwrap();
        let mut worst = 0f64;
        let mut watched = |x: MatRef<'_, f64>, gradient: MatMut<'_, f64>| {
            worst = worst.max(drift(x));
            problem.evaluate(x, gradient)
        };
        let options = Options { max_iterations: 200, relative_tolerance: 0.0, ..Options::default() };
        let solution = minimize(&mut watched, random.frame(n, p).as_ref(), &options).unwrap();
        prop_assert!(worst.max(drift(solution.point.as_ref())) < 1e-12);
    }

    #[test]
    fn the_result_is_never_worse_than_the_start((n, p) in shapes(), seed: u8, steps in 0..40usize) {
        let mut random = Random::new(seed);
        let (mut objective, start) = (rugged(random.matrix(n, p)), random.frame(n, p));
        let options = Options { max_iterations: steps, ..Options::default() };
        let solution = minimize(&mut objective, start.as_ref(), &options).unwrap();
        prop_assert!(solution.iterations <= steps);
        prop_assert!(solution.value <= value_at(&mut objective, &start));
        prop_assert_eq!(solution.value, value_at(&mut objective, &solution.point));
    }

    #[test]
    fn finds_the_lowest_eigenspace_at_any_scale((n, p) in shapes(), seed: u8, power in -200..200) {
        let mut random = Random::new(seed);
        let (matrix, vectors) = random.symmetric(n, -3.0);
        let mut problem = Eigenspace::new((matrix * Scale(10f64.powi(power))).as_ref(), p).unwrap();
        let solution = minimize(&mut problem, random.frame(n, p).as_ref(), &Options::default()).unwrap();
        prop_assert_eq!(solution.stop, Stop::Converged);
        prop_assert!((vectors.subcols(p, n - p).transpose() * solution.point).norm_l2() < 1e-7);
    }

    #[test]
    fn finds_the_polar_factor((n, p) in shapes(), seed: u8) {
        let mut random = Random::new(seed);
        // With an orthogonal A and B = AQH, H positive definite, the one minimum is Q.
        let (source, start) = (random.frame(n, n), random.frame(n, p));
        // A point along a curve from the start, so that square frames have the same determinant.
        let optimum = cayley_step(start.as_ref(), random.matrix(n, p).as_ref(), 1.0).unwrap();
        let target = &source * &optimum * random.symmetric(p, 1.0).0;
        let mut problem = Procrustes::new(source.as_ref(), target.as_ref()).unwrap();
        let solution = minimize(&mut problem, start.as_ref(), &Options::default()).unwrap();
        prop_assert_eq!(solution.stop, Stop::Converged);
        prop_assert!((solution.point - optimum).norm_l2() < 1e-7);
    }

    #[test]
    fn the_checker_passes_right_gradients_only((n, p) in shapes(), seed: u8) {
        let mut random = Random::new(seed);
        let (point, source) = (random.frame(n, p), random.matrix(n + 2, n));
        let objectives: [&mut dyn Objective; 2] = [
            &mut Eigenspace::new(random.matrix(n, n).as_ref(), p).unwrap(),
            &mut Procrustes::new(source.as_ref(), random.matrix(n + 2, p).as_ref()).unwrap(),
        ];
        for objective in objectives {
            prop_assert!(gradient_error(objective, point.as_ref()).unwrap() < 1e-7);
            let mut doubled = |x: MatRef<'_, f64>, g: MatMut<'_, f64>| 2.0 * objective.evaluate(x, g);
            prop_assert!((gradient_error(&mut doubled, point.as_ref()).unwrap() - 0.5).abs() < 1e-6);
        }
    }

    #[test]
    fn nan_at_any_call_is_an_error(seed: u8, spoiled_call in 1..10, in_gradient: bool) {
        let mut random = Random::new(seed);
        let mut problem = Eigenspace::new(random.symmetric(12, 0.0).0.as_ref(), 3).unwrap();
        let mut calls = 0;
        let mut spoiled = |x: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>| {
            let mut value = problem.evaluate(x, gradient.as_mut());
            calls += 1;
            if calls >= spoiled_call {
                *(if in_gradient { &mut gradient[(5, 1)] } else { &mut value }) = f64::NAN;
            }
            value
        };
        let result = minimize(&mut spoiled, random.frame(12, 3).as_ref(), &Options::default());
        let expected = if in_gradient { Error::GradientNotFinite } else { Error::ValueNotFinite };
        prop_assert_eq!(result.unwrap_err(), expected);
    }
}

#[test]
fn fits_a_consistent_procrustes_problem_exactly() {
    let mut random = Random::new(0);
    let (source, optimum) = (random.matrix(120, 30), random.frame(30, 4));
    let mut problem = Procrustes::new(source.as_ref(), (&source * &optimum).as_ref()).unwrap();
    let solution = minimize(&mut problem, random.frame(30, 4).as_ref(), &Options::default());
    assert!((solution.unwrap().point - optimum).norm_l2() < 1e-8);
}

#[test]
fn the_example_objectives_follow_their_definitions() {
    let mut random = Random::new(0);
    let (a, b, x) = (random.matrix(110, 110), random.matrix(110, 3), random.frame(110, 3));
    let mut gradient = random.matrix(110, 3);

    let value = Eigenspace::new(a.as_ref(), 3).unwrap().evaluate(x.as_ref(), gradient.as_mut());
    let trace = (x.transpose() * &a * &x).diagonal().column_vector().sum();
    assert!((value - 0.5 * trace).abs() < 1e-12);
    assert!((&gradient - (&a + a.transpose()) * &x * Scale(0.5)).norm_l2() < 1e-12);

    let mut procrustes = Procrustes::new(a.as_ref(), b.as_ref()).unwrap();
    let (value, residual) = (procrustes.evaluate(x.as_ref(), gradient.as_mut()), &a * &x - &b);
    assert!((value - 0.5 * residual.squared_norm_l2()).abs() < 1e-11);
    assert!((&gradient - a.transpose() * residual).norm_l2() < 1e-11);
}

#[test]
fn backs_away_from_refused_points() {
    // −x₁ − 0.1 log x₀ on the circle, where x₀ > 0. At the minimum, x₁² + 0.1x₁ = 1.
    let mut barrier = |x: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>| {
        (gradient[(0, 0)], gradient[(1, 0)]) = (-0.1 / x[(0, 0)], -1.0);
        -x[(1, 0)] - 0.1 * x[(0, 0)].max(0.0).ln()
    };
    let solution = minimize(&mut barrier, Mat::identity(2, 1).as_ref(), &Options::default());
    assert!((solution.unwrap().point[(1, 0)] - (1.0025f64.sqrt() - 0.05)).abs() < 1e-9);
}

#[test]
fn a_gradient_that_points_uphill_stalls() {
    let mut uphill = |x: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>| {
        (gradient[(0, 0)], gradient[(1, 0)]) = (0.0, -1.0);
        x[(1, 0)]
    };
    let solution =
        minimize(&mut uphill, Mat::identity(2, 1).as_ref(), &Options::default()).unwrap();
    assert_eq!(solution.stop, Stop::Stalled);
    assert!(solution.value < 1e-12);
}

#[test]
fn a_start_rounded_to_single_precision_is_repaired() {
    let mut random = Random::new(0);
    let exact = random.frame(20, 4);
    let start = Mat::from_fn(20, 4, |i, j| f64::from(exact[(i, j)] as f32));
    let options = Options { max_iterations: 0, ..Options::default() };
    let solution = minimize(&mut rugged(random.matrix(20, 4)), start.as_ref(), &options).unwrap();
    assert!(drift(solution.point.as_ref()) < 1e-12 && (solution.point - exact).norm_l2() < 1e-6);
}

#[test]
fn bad_input_is_named() {
    let too_many = Eigenspace::new(Mat::identity(4, 4).as_ref(), 5).unwrap_err();
    assert_eq!(too_many, Error::NotAFrame { rows: 4, columns: 5 });
    let mut problem = Eigenspace::new(Mat::identity(4, 4).as_ref(), 2).unwrap();
    let mut message = |start: Mat<f64>, gradient_tolerance| {
        let options = Options { gradient_tolerance, ..Options::default() };
        minimize(&mut problem, start.as_ref(), &options).unwrap_err().to_string()
    };
    assert!(message(Mat::identity(2, 4), 0.0).contains("this one is 2×4"));
    assert!(message(Mat::identity(4, 0), 0.0).contains("this one is 4×0"));
    assert!(message(Mat::identity(5, 2), 0.0).contains("is 5×2, but must be 4×2"));
    assert!(message(Mat::ones(4, 2), 0.0).contains("not orthonormal"));
    assert!(message(Mat::full(4, 2, f64::NAN), 0.0).contains("not orthonormal"));
    assert!(message(Mat::identity(4, 2), f64::NAN).contains("tolerance"));
}
