//! The signs of the scores.
//!
//! Negating a slice's scores and its profiles changes nothing. Negating one score leads to another
//! minimum, which is about as good where that profile is orthogonal to the others. So noise alone
//! would turn profiles upside down, and a sign that differs from the other slices' has a cost.

use cpd::Error;
use cpd::internal::Driver;
use tensor_core::Mat;
use tensor_core::linalg::{gram, hermitian_eigen, normalize_columns, scale_columns};

use crate::iterate::{Iterate, LOADINGS, PROFILES, SCORES};
use crate::problem::Problem;

/// The sweeps that adapt a slice's scores to a negated one.
const REFIT_SWEEPS: usize = 2;
/// The least gain for which a score is negated, as a fraction of the cost of a deviating sign.
const MIN_FLIP_GAIN: f64 = 0.01;

/// A sign for each slice and each component.
pub(crate) struct Signs {
    pub slices: Vec<f64>,
    pub components: Vec<f64>,
}

impl Signs {
    /// The signs that make `matrix`, of slices by components, as positive as a rank-one pattern can.
    pub fn new(matrix: &Mat<f64>) -> Result<Self, Error> {
        let mut unit = matrix.clone();
        normalize_columns(&mut unit);
        // The offset gives the same sign to components that share no slice.
        let cosines = gram(&unit) + Mat::full(unit.ncols(), unit.ncols(), 1e-9);
        let vectors = hermitian_eigen(cosines.as_ref())?.1;
        let components = vectors.col(0).iter().map(|x| x.signum()).collect();
        Ok(Self::for_components(matrix, components))
    }

    /// The signs of the slices that make the sum of each row's signed squares positive.
    pub fn for_components(matrix: &Mat<f64>, components: Vec<f64>) -> Self {
        let get_sign = |k| {
            let entries = matrix.row(k).iter().zip(&components);
            entries.map(|(x, sign)| sign * x * x.abs()).sum::<f64>().signum()
        };
        Self { slices: (0..matrix.nrows()).map(get_sign).collect(), components }
    }

    /// The number of entries of `matrix` that deviate from its own signs.
    pub fn count_all_deviations(matrix: &Mat<f64>) -> Result<usize, Error> {
        Ok(Self::new(matrix)?.count_deviations(matrix).iter().sum())
    }

    /// For each slice, the entries that these signs leave negative, or positive if those are fewer.
    pub fn count_deviations(&self, matrix: &Mat<f64>) -> Vec<usize> {
        let count = |k| {
            let entries = || matrix.row(k).iter().zip(&self.components);
            let count = |sign: f64| entries().filter(|&(x, s)| sign * x * s > 0.0).count();
            count(-1.0).min(count(1.0))
        };
        (0..matrix.nrows()).map(count).collect()
    }
}

/// Negates each score with which its slice fits better, at `sign_cost` for each deviation from
/// `signs`. Returns whether there was any.
pub(crate) fn flip_scores(
    problem: &Problem,
    iterate: &mut Iterate,
    (signs, sign_cost): (&Signs, f64),
    driver: &Driver,
) -> Result<bool, Error> {
    if problem.is_nonnegative[SCORES] || iterate.rank() == 1 {
        return Ok(false);
    }
    let problem = Problem { has_fixed_components: true, ..*problem };
    let refit = |mut trial: Iterate| {
        for _ in 0..REFIT_SWEEPS {
            trial = problem.sweep(&trial, problem.project(&trial)?)?;
        }
        let deviations = signs.count_deviations(&trial.factors[SCORES]);
        let values = problem.project(&trial)?.slices.into_iter().zip(deviations);
        let costs = values.map(|(slice, count)| slice.value.objective + sign_cost * count as f64);
        Ok::<_, Error>((Vec::from_iter(costs), trial))
    };
    let (mut costs, refitted) = refit(iterate.clone())?;
    *iterate = refitted;
    let mut has_flipped = false;
    for component in (0..iterate.rank()).take_while(|_| !driver.is_cancelled()) {
        let mut trial = iterate.clone();
        for matrix in std::iter::once(&mut trial.factors[SCORES]).chain(&mut trial.profiles) {
            scale_columns(matrix, |r| if r == component { -1.0 } else { 1.0 });
        }
        let (trial_costs, mut trial) = refit(trial)?;
        for (k, cost) in costs.iter_mut().enumerate() {
            let [old, new] = [&*iterate, &trial].map(|model| model.factors[SCORES][(k, component)]);
            if old * new < 0.0 && trial_costs[k] < *cost - MIN_FLIP_GAIN * sign_cost {
                iterate.factors[SCORES].row_mut(k).copy_from(trial.factors[SCORES].row(k));
                if let Some(profiles) = trial.profiles.get_mut(k) {
                    std::mem::swap(profiles, &mut iterate.profiles[k]);
                }
                (*cost, has_flipped) = (trial_costs[k], true);
            }
        }
    }
    Ok(has_flipped)
}

/// Makes constrained profiles as positive as the free signs allow, and leaves the slices as they are.
pub(crate) fn orient_profiles(problem: &Problem, iterate: &mut Iterate) -> Result<(), Error> {
    if !problem.is_nonnegative[PROFILES] {
        return Ok(());
    }
    let Iterate { factors, profiles } = iterate;
    let rank = factors[SCORES].ncols();
    let sum_signed_squares = |k: usize, r| profiles[k].col(r).iter().map(|x| x * x.abs()).sum();
    let sums = Mat::<f64>::from_fn(profiles.len(), rank, sum_signed_squares);
    let carrier = [LOADINGS, SCORES]
        .into_iter()
        .find(|&mode| !problem.is_nonnegative[mode])
        .filter(|_| !problem.has_fixed_components);
    let mut signs = match carrier {
        Some(_) => Signs::new(&sums)?,
        None => Signs::for_components(&sums, vec![1.0; rank]),
    };
    if problem.is_nonnegative[SCORES] {
        signs.slices.fill(1.0);
        signs.components =
            (0..rank).map(|r| carrier.map_or(1.0, |_| sums.col(r).sum().signum())).collect();
    }
    for mode in carrier.into_iter().chain([PROFILES]) {
        scale_columns(&mut factors[mode], |r| signs.components[r]);
    }
    for (k, profiles) in profiles.iter_mut().enumerate() {
        scale_columns(profiles, |r| signs.slices[k] * signs.components[r]);
        (0..rank).for_each(|r| factors[SCORES][(k, r)] *= signs.slices[k]);
    }
    Ok(())
}
