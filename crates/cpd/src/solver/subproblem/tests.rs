//! Each proximal map, as the solver applies it, against a search that shares none of its code.

use tensor_core::linalg::{gram, inner, invert_gram, orthonormalize, product, scale_columns};
use tensor_core::random::{Rng, gaussian, seeded, uniform};

use super::*;
use crate::constraint::Simplex;
use crate::objective::build_constraints;
use crate::options::ObjectiveSettings;

const LENGTH: usize = 6;
const COORDINATES: [f64; LENGTH] = [0.0, 1.0, 3.0, 3.5, 4.5, 8.0];
const L1_COEFFICIENT: f64 = 0.7;

/// `Σᵢᵣ weightsᵢᵣ (Xᵢᵣ − targetᵢᵣ)²`, plus the penalties that `kinds` name.
struct Instance {
    kinds: &'static str,
    target: Mat<f64>,
    weights: Mat<f64>,
}

impl Instance {
    fn draw(kinds: &'static str, rank: usize, is_weighted: bool, rng: &mut Rng) -> Self {
        let draws = uniform::<f64>(LENGTH, rank, rng);
        let weights = Mat::from_fn(LENGTH, rank, |i, r| {
            20f64.powf(draws[(if is_weighted { i } else { 0 }, r)] - 0.5)
        });
        Self { kinds, target: gaussian(LENGTH, rank, rng), weights }
    }

    fn has(&self, kind: &str) -> bool {
        self.kinds.contains(kind)
    }

    /// `∫ (x″)²` by divided differences, as a matrix. The median spacing is 1.
    fn build_roughness(&self) -> Mat<f64> {
        let x = COORDINATES;
        let difference = |row: usize, i: usize| {
            let others = (row..row + 3).filter(|&j| j != i).map(|j| x[i] - x[j]);
            let weight = f64::from(self.has("smooth") && (row..row + 3).contains(&i));
            weight * ((x[row + 2] - x[row]) / 2.0).sqrt() * 2.0 / others.product::<f64>()
        };
        gram(&Mat::from_fn(LENGTH - 2, LENGTH, difference))
    }

    fn evaluate(&self, x: &Mat<f64>) -> f64 {
        let entries = (0..LENGTH).flat_map(|i| (0..x.ncols()).map(move |r| (i, r)));
        let l1 = f64::from(self.has("l1")) * L1_COEFFICIENT;
        let term = |at| self.weights[at] * (x[at] - self.target[at]).powi(2) + l1 * x[at].abs();
        entries.map(term).sum::<f64>() + inner(x, &product(self.build_roughness(), x))
    }

    fn is_feasible(&self, x: &Mat<f64>) -> bool {
        let rises = |entries: &[f64]| entries.is_sorted_by(|a, b| *a <= b + 1e-12);
        let falls = |entries: &[f64]| entries.is_sorted_by(|a, b| *b <= a + 1e-12);
        let has_shape = |column: &[f64]| {
            (!self.has("increasing") || rises(column))
                && (!self.has("decreasing") || falls(column))
                && (!self.has("unimodal")
                    || (0..LENGTH).any(|k| rises(&column[..=k]) && falls(&column[k..])))
                && (!self.has("nonneg") && !self.has("simplex")
                    || column.iter().all(|&x| x >= -1e-12))
        };
        (0..x.ncols()).all(|r| has_shape(x.col_as_slice(r)))
            && (!self.has("simplex") || x.row_iter().all(|row| (row.sum() - 1.0).abs() < 1e-12))
            && (!self.has("orthogonal") || gram(x)[(0, 1)].abs() < 1e-12)
    }

    /// The point at which repeated solves from `start` end. None of them may raise the value.
    fn solve(&self, mut start: Mat<f64>, is_masked: bool) -> Mat<f64> {
        let mut settings = ObjectiveSettings::default();
        settings
            .constraints
            .extend(self.kinds.split(' ').map(|kind| format!("0:{kind}").parse().unwrap()));
        settings.arrays.coordinates.insert(0, COORDINATES.into());
        let mut constraints = build_constraints(&settings, &[LENGTH, 2]).unwrap().remove(0);
        constraints.allows_reflection = false;
        constraints.project_factor(&mut start).unwrap();

        let (rank, indices) = (start.ncols(), Vec::from_iter(pairs(start.ncols())));
        let get_entry = |i, (r, s)| f64::from(r == s) * self.weights[(i, r)];
        let subproblem = Subproblem {
            constraints: &constraints,
            rhs: Mat::from_fn(LENGTH, rank, |i, r| self.weights[(i, r)] * self.target[(i, r)]),
            grams: match is_masked {
                true => {
                    Mat::from_fn(LENGTH, indices.len(), |i, index| get_entry(i, indices[index]))
                }
                false => Mat::from_fn(rank, rank, |r, s| get_entry(0, (r, s))),
            },
            is_masked,
            smoothing: Mat::identity(rank, rank),
            l1_coefficients: vec![f64::from(self.has("l1")) * L1_COEFFICIENT; rank],
        };
        for _ in 0..40 {
            let previous = self.evaluate(&start);
            subproblem.solve(&mut start).unwrap();
            assert!(
                self.evaluate(&start) <= previous + 1e-12 && self.is_feasible(&start),
                "{}",
                self.kinds
            );
        }
        start
    }

    /// The least value of a feasible column. Each entry of the minimum equals the one before, or is
    /// zero, or starts a block of either sign, and on each such face the problem is a linear system.
    fn search_faces(&self) -> f64 {
        let solve_face = |code: usize| {
            let (mut basis, mut signs) = (Mat::<f64>::zeros(LENGTH, LENGTH), [0.0; LENGTH]);
            let mut block = 0;
            for i in 0..LENGTH {
                let digit = code >> (2 * i) & 3;
                if digit < 3 {
                    (block, signs[i]) = (i, digit as f64 - 1.0);
                }
                signs[i] = signs[block];
                basis[(i, block)] = signs[i].abs();
            }
            let mut hessian = self.build_roughness();
            (0..LENGTH).for_each(|i| hessian[(i, i)] += self.weights[(i, 0)]);
            let l1 = f64::from(self.has("l1")) * L1_COEFFICIENT / 2.0;
            let rhs = Mat::from_fn(LENGTH, 1, |i, _| {
                self.weights[(i, 0)] * self.target[(i, 0)] - l1 * signs[i]
            });
            let inverse =
                invert_gram(&product(basis.transpose(), product(hessian, &basis))).unwrap();
            product(&basis, product(inverse, product(basis.transpose(), rhs)))
        };
        let has_sign =
            |code: &usize| self.has("l1") || (0..LENGTH).all(|i| code >> (2 * i) & 3 != 0);
        let feasible =
            (0..1 << (2 * LENGTH)).filter(has_sign).map(solve_face).filter(|x| self.is_feasible(x));
        feasible.map(|x| self.evaluate(&x)).fold(f64::INFINITY, f64::min)
    }
}

#[test]
fn column_maps_match_an_exhaustive_search() {
    let rng = &mut seeded(0);
    for kinds in [
        "nonneg",
        "increasing",
        "decreasing",
        "unimodal",
        "increasing nonneg",
        "unimodal nonneg",
        "l1=1",
        "l1=1 nonneg unimodal",
        "smooth=1",
        "smooth=1 nonneg",
        "smooth=1 decreasing",
        "smooth=1 l1=1",
    ] {
        for is_weighted in [false, true, true, true] {
            let instance = Instance::draw(kinds, 1, is_weighted, rng);
            let actual = instance.evaluate(&instance.solve(gaussian(LENGTH, 1, rng), is_weighted));
            let expected = instance.search_faces();
            assert!((actual - expected).abs() < 1e-8, "{kinds}: {actual} but {expected}");
        }
    }
}

#[test]
fn simplex_maps_satisfy_the_variational_inequality() {
    let rng = &mut seeded(1);
    for trial in 0..24 {
        let mut instance =
            Instance::draw(["simplex", "simplex smooth=1"][trial % 2], 3, trial % 4 > 1, rng);
        let mut x = instance.solve(gaussian(LENGTH, 3, rng), trial % 4 > 1);
        if trial % 8 == 0 {
            (instance.weights, x) = (Mat::ones(LENGTH, 3), instance.target.clone());
            Simplex::project_rows(&mut x);
        }
        // The value is convex, so at its minimum no move of a row towards a vertex lowers it.
        for (i, vertex) in (0..LENGTH).flat_map(|i| (0..3).map(move |r| (i, r))) {
            let mut moved = x.clone();
            (0..3).for_each(|r| moved[(i, r)] += 1e-4 * (f64::from(r == vertex) - x[(i, r)]));
            assert!(
                instance.is_feasible(&x)
                    && instance.evaluate(&moved) > instance.evaluate(&x) - 1e-9
            );
        }
    }
}

#[test]
fn disjoint_supports_match_an_exhaustive_search() {
    let rng = &mut seeded(2);
    for _ in 0..10 {
        let instance = Instance::draw("orthogonal nonneg", 2, true, rng);
        let assign = |code: usize| {
            Mat::from_fn(LENGTH, 2, |i, r| {
                f64::from(code >> i & 1 == r) * instance.target[(i, r)].max(0.0)
            })
        };
        let expected = (0..1 << LENGTH)
            .map(|code| instance.evaluate(&assign(code)))
            .fold(f64::INFINITY, f64::min);
        let actual = instance.evaluate(&instance.solve(gaussian(LENGTH, 2, rng), true));
        assert!((actual - expected).abs() < 1e-12);
    }
}

#[test]
fn no_nearby_orthogonal_factor_is_better() {
    let rng = &mut seeded(3);
    for trial in 0..12 {
        let instance =
            Instance::draw(["orthogonal", "orthogonal smooth=1"][trial % 2], 2, trial % 4 > 1, rng);
        let x = instance.solve(instance.target.clone(), trial % 4 > 1);
        for _ in 0..200 {
            let mut moved = x.clone();
            add_scaled(&mut moved, 1e-2, &gaussian(LENGTH, 2, rng));
            let mut frame = orthonormalize(moved.as_ref());
            let scales = product(frame.transpose(), moved);
            scale_columns(&mut frame, |r| scales[(r, r)]);
            assert!(instance.evaluate(&frame) > instance.evaluate(&x), "trial {trial}");
        }
    }
}
