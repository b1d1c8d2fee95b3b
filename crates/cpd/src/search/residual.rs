//! Looking for a component in what a model leaves unexplained.

use tensor_core::linalg::{
    add_product, add_scaled, column_norms, conjugate, normalize_columns, product, scale_columns,
    select_columns,
};
use tensor_core::random::{Rng, gaussian, uniform};
use tensor_core::{Mat, TensorRef, TreeKind, Wide};

use crate::data::{FitData, Imputed, compute_observed_norms, impute};
use crate::error::Error;
use crate::model::factors::{
    Factors, add, conjugates, joined, plus, product_except, rank_of, unit, weights,
};
use crate::problem::Problem;

/// Power iterations that run side by side; the passes are limited by reading, so these are free.
const PROBES: usize = 4;
/// The power iterations that find how to divide a component.
const DIVISION_SWEEPS: usize = 12;

/// The tensor less a model. It is never formed: its MTTKRP is the tensor's less the model's.
pub(super) struct Residual<'a, W: Wide> {
    problem: &'a Problem<'a, W>,
    model: &'a [Mat<W>],
    imputed: Option<Imputed<'a, W>>,
}

/// A rank-one tensor to add to a model.
pub(super) struct Term<W> {
    pub factors: Factors<W>,
    /// What adding it takes off the squared error.
    pub gain: f64,
}

impl<'a, W: Wide> Residual<'a, W> {
    pub fn new(problem: &'a Problem<'a, W>, model: &'a [Mat<W>]) -> Result<Self, Error> {
        let needs_copy = problem.objective.is_masked() && rank_of(model) > 0;
        // A term only has to be roughly right, so half the memory will do.
        let tensor = problem.data.tensor.in_single_precision(problem.data.suits_single_precision);
        let imputed = needs_copy.then(|| impute(tensor, model)).transpose()?;
        Ok(Self { problem, model, imputed })
    }

    fn tensor(&self) -> TensorRef<'_, W> {
        self.imputed.as_ref().map_or(self.problem.relaxed().data.tensor, |imputed| imputed.tensor())
    }

    /// The model's factor of `mode` times this is what the model takes off that MTTKRP.
    fn shares(&self, mode: usize, duals: &[Mat<W>]) -> Mat<W> {
        let others = (0..duals.len()).filter(|&other| other != mode);
        let overlaps: Vec<_> =
            others.map(|other| product(self.model[other].transpose(), &duals[other])).collect();
        let mut shares = product_except(&overlaps, &[]);
        scale_columns(&mut shares, |_| -1.0);
        shares
    }

    fn mttkrp(&self, mode: usize, duals: &[Mat<W>]) -> Mat<W> {
        let mut image = FitData { tensor: self.tensor(), ..self.problem.data }.mttkrp(mode, duals);
        add_product(&mut image, &self.model[mode], self.shares(mode, duals));
        image
    }

    /// One power iteration on each probe. Returns the residual's product with each.
    fn power_sweep(&self, duals: &mut Factors<W>) -> Vec<f64> {
        let (problem, mut sizes) = (self.problem, Vec::new());
        let mut turn_to = |image: &Mat<W>, mode: usize, duals: &mut Factors<W>| {
            duals[mode] = conjugate(image);
            problem.objective.project_columns(duals);
            sizes = normalize_columns(&mut duals[mode]);
        };
        if problem.objective.is_constrained() {
            (0..duals.len()).for_each(|mode| turn_to(&self.mttkrp(mode, duals), mode, duals));
            return sizes;
        }
        let mut tree = self.tensor().build_tree(PROBES, TreeKind::Full);
        let modes = tree.modes().to_vec();
        let (lead, shares) = (modes[0], self.shares(modes[0], duals));
        tree.start(duals, &|first, image, mut rows| {
            let mut image = image.to_owned();
            add_product(&mut image, self.model[lead].subrows(first, rows.nrows()), &shares);
            rows.copy_from(image.conjugate());
        });
        for &mode in &modes[1..] {
            let mut image = tree.mttkrp(mode, duals);
            add_product(&mut image, &self.model[mode], self.shares(mode, duals));
            turn_to(&image, mode, duals);
        }
        // The tree has seen the leading mode's columns at the length that they have now.
        let lengths = normalize_columns(&mut duals[lead]);
        sizes
            .iter()
            .zip(lengths)
            .map(|(size, length)| size / length.max(f64::MIN_POSITIVE))
            .collect()
    }

    /// The best rank-one fit that a few power iterations find. They end once its gain passes `enough`.
    pub fn find_strongest_term(&self, enough: f64, rng: &mut Rng) -> Term<W> {
        let problem = self.problem;
        // A projected Gaussian probe is half zeros, and would miss most entries of a sparse residual.
        let draw = |(mode, &length): (usize, &usize)| match problem.objective.is_nonnegative(mode) {
            true => unit(&uniform(length, PROBES, rng)),
            false => unit(&gaussian(length, PROBES, rng)),
        };
        let mut duals: Factors<W> =
            problem.data.factor_lengths().iter().enumerate().map(draw).collect();
        let (mut sizes, mut best) = (vec![0.0; PROBES], 0.0);
        let sweeps =
            if problem.statistics().count_pass_operations(PROBES) > 20_000_000 { 4 } else { 10 };
        for sweep in 0..sweeps {
            sizes = self.power_sweep(&mut duals);
            let before = std::mem::replace(&mut best, sizes.iter().copied().fold(0.0, f64::max));
            if best * best > enough || sweep > 1 && best < 1.01 * before {
                break;
            }
        }
        let winner = sizes.iter().position(|&size| size == best).unwrap_or(0);
        let mut factors: Factors<W> =
            conjugates(&duals).iter().map(|f| select_columns(f, &[winner])).collect();
        let observed = self.observed_squared_norm(&factors);
        scale_columns(&mut factors[0], |_| best / observed);
        Term { factors, gain: best * best / observed }
    }

    /// The part of a unit rank-one tensor's squared norm that lies on observed entries.
    fn observed_squared_norm(&self, term: &[Mat<W>]) -> f64 {
        if !self.problem.objective.is_masked() {
            return 1.0;
        }
        compute_observed_norms(self.problem.data.tensor, term)[0].max(1e-6)
    }

    /// The model with the `count` components that gain most from it each divided in two.
    ///
    /// Two nearly collinear components, fitted as one with columns `u`, leave a residual that is
    /// of second order in their difference, where no rank-one term stands out. Halves at `u ± d`
    /// gain most for the `d` that leads the residual's Hessian at `u`; power iterations find that
    /// for all components at once.
    pub fn divided(&self, count: usize, rng: &mut Rng) -> Factors<W> {
        const NUDGE: f64 = 1e-3;
        let (rank, modes) = (rank_of(self.model), 0..self.model.len());
        let columns: Factors<W> = self.model.iter().map(unit).collect();
        let gradient = |point: &[Mat<W>]| {
            let duals = conjugates(point);
            Vec::from_iter(modes.clone().map(|mode| self.mttkrp(mode, &duals)))
        };
        let at_model = gradient(&columns);
        let mut directions: Factors<W> =
            columns.iter().map(|u| gaussian(u.nrows(), rank, rng)).collect();
        let mut strengths = vec![0.0; rank];
        for _ in 0..DIVISION_SWEEPS {
            normalize_across(&mut directions, &columns);
            let mut images = plus(&gradient(&plus(&columns, NUDGE, &directions)), -1.0, &at_model);
            strengths = normalize_across(&mut images, &columns);
            // The shift favours the positive end of the spectrum.
            add(&mut images, 0.5, &directions);
            directions = images;
        }
        normalize_across(&mut directions, &columns);

        let weights = weights(self.model);
        let spread = |r: usize| {
            (1.5 * strengths[r]
                / NUDGE
                / (self.problem.statistics().observed_fraction() * weights[r]))
                .sqrt()
        };
        let mut chosen: Vec<_> = (0..rank).filter(|&r| spread(r) < 1.0).collect();
        chosen
            .sort_by(|&r, &s| (strengths[s] * weights[s]).total_cmp(&(strengths[r] * weights[r])));
        chosen.truncate(count);
        for direction in &mut directions {
            scale_columns(direction, |r| if chosen.contains(&r) { spread(r) } else { 0.0 });
        }
        let [kept, other] = [1.0, -1.0].map(|side| {
            let mut half = columns.clone();
            half.iter_mut()
                .zip(&directions)
                .for_each(|(half, direction)| add_scaled(half, side, direction));
            scale_columns(&mut half[0], |r| {
                weights[r] * if chosen.contains(&r) { 0.5 } else { 1.0 }
            });
            half
        });
        joined(&kept, &Vec::from_iter(other.iter().map(|factor| select_columns(factor, &chosen))))
    }
}

/// Takes from each direction its part along the same unit column, and scales each component's
/// directions to unit norm over all modes together. Returns the norms that they had.
fn normalize_across<W: Wide>(directions: &mut [Mat<W>], columns: &[Mat<W>]) -> Vec<f64> {
    let mut squares = vec![0.0; rank_of(columns)];
    for (direction, column) in directions.iter_mut().zip(columns) {
        let dual = conjugate(column);
        for r in 0..column.ncols() {
            let along = W::kernels().dot(dual.col_as_slice(r), direction.col_as_slice(r));
            W::kernels().add_scaled(direction.col_as_slice_mut(r), -along, column.col_as_slice(r));
        }
        squares.iter_mut().zip(column_norms(direction)).for_each(|(sum, norm)| *sum += norm * norm);
    }
    directions.iter_mut().for_each(|d| scale_columns(d, |r| squares[r].sqrt().max(1e-150).recip()));
    squares.into_iter().map(f64::sqrt).collect()
}
