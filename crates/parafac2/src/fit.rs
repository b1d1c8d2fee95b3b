//! The way through a fit: validate, search, bound the weights, put in canonical form, diagnose.

use cpd::internal::Driver;
use cpd::{Control, Error, NonNegative, Stop, Warning, WeightPenalty};
use rayon::prelude::*;
use tensor_core::Mat;
use tensor_core::linalg::scale_columns;
use tensor_core::random::seeded;

use crate::iterate::{Iterate, PROFILES, SCORES, clamp_entries};
use crate::problem::Problem;
use crate::search::{Search, SearchResult};
use crate::signs::{Signs, flip_scores, orient_profiles};
use crate::solver::{solve, solve_with_free_profiles};
use crate::warnings::{check_fit, check_unobserved_entries};
use crate::{Model, Options, Slices};

/// The limit on the times that the scores of new slices are refitted after some have been negated.
const MAX_FLIP_ROUNDS: usize = 8;

/// A fitted model, and how far to trust it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// `‖X − model‖ / ‖X‖` over the observed entries of all slices.
    pub relative_error: f64,
    /// The same for each slice by itself; zero for a slice of zeros.
    pub slice_errors: Vec<f64>,
    /// The minimized value: the squared error, plus the weight penalty.
    pub objective: f64,
    /// The coefficient of `Σ weights²` in `objective`; zero for a least-squares fit.
    pub weight_penalty: f64,
    /// The iterations that led to the model.
    pub iterations: usize,
    /// Why the last run ended.
    pub stop: Stop,
    /// The number of starts that were run.
    pub starts: usize,
    /// How many of them ended at the best error.
    pub agreed: usize,
    /// The modes that were kept non-negative.
    pub nonneg: Vec<usize>,
    /// What the user should know before trusting the model.
    pub warnings: Vec<Warning>,
}

/// Fits a PARAFAC2 model of `rank` components to the entries of `slices` that are not NaN.
pub fn decompose(slices: &Slices, rank: usize, options: &Options) -> Result<Fit, Error> {
    run_pipeline(slices, rank, options, &Driver::new(&options.control)?)
}

pub(crate) fn run_pipeline(
    slices: &Slices,
    rank: usize,
    Options { settings, init, .. }: &Options,
    driver: &Driver,
) -> Result<Fit, Error> {
    slices.check_rank(rank)?;
    if slices.slices.len() == 1 {
        return Err(Error::unsupported(
            "PARAFAC2",
            "two or more slices, but the input is one matrix",
        ));
    }
    if settings.starts == Some(0) {
        return Err(Error::invalid_value("the number of starts", "at least 1", 0));
    }
    let weight_penalty = settings.weight_penalty.get_initial_value()?;
    let problem = &Problem::new(slices, resolve_modes(&settings.nonneg)?, weight_penalty);
    let search = Search { slices, problem, rank, driver };
    let mut result = match init {
        Some(init) if init.rank() != rank => {
            return Err(Error::invalid_value("the rank of init", rank, init.rank()));
        }
        Some(init) => {
            let mut iterate = init.to_iterate(slices)?;
            orient_profiles(problem, &mut iterate)?;
            solve(problem, iterate, driver)?.into()
        }
        None => search.run(settings.starts, &mut seeded(driver.settings().seed))?,
    };
    if settings.weight_penalty == WeightPenalty::Auto && driver.settings().tolerance > 0.0 {
        result.best = search.bound_weights(result.best)?;
    }
    let create_model = |iterate| Model::from_iterate(iterate, slices, problem.is_nonnegative);
    let mut fit = create_fit(&search, &result, create_model)?;
    fit.warnings.splice(..0, check_fit(&search, &result, &fit)?);
    Ok(fit)
}

/// Fits scores and profiles to new `slices`, under the weights, the loadings and the cross product
/// of `model`. `nonneg` gives the constraints with which that was fitted.
pub fn project(
    slices: &Slices,
    model: &Model,
    nonneg: &NonNegative,
    control: Control,
) -> Result<Fit, Error> {
    let (driver, rank) = (&Driver::new(&control)?, model.rank());
    let (expected, actual) = (model.loadings().nrows(), slices.column_count());
    if actual != expected {
        let requirement = format!("{expected} columns, as the model has, but it has {actual}");
        return Err(Error::unsupported(slices.describe(0), requirement));
    }
    slices.check_rank(rank)?;
    let problem = Problem::new(slices, resolve_modes(nonneg)?, 0.0);
    let problem = &Problem { has_fixed_components: true, ..problem };
    let search = Search { slices, problem, rank, driver };

    let mut factors = model.to_factors(slices.norm)?;
    let get_sign = |r| model.scores().col(r).sum().signum();
    let signs = Signs::for_components(&factors[SCORES], (0..rank).map(get_sign).collect());
    let get_score = |k: usize, r: usize| signs.components[r] * slices.slices[k].norm / slices.norm;
    factors[SCORES] = Mat::from_fn(slices.slices.len(), rank, get_score);
    let profiles = problem.compute_profiles(&factors, None)?;
    let mut run = solve_with_free_profiles(problem, Iterate { factors, profiles }, driver)?;
    for _ in 0..MAX_FLIP_ROUNDS {
        let sign_cost = search.compute_sign_cost(&run);
        if !flip_scores(problem, &mut run.iterate, (&signs, sign_cost), driver)? {
            break;
        }
        run = solve_with_free_profiles(problem, run.iterate, driver)?.prepend_history(&run.summary);
    }
    if problem.is_nonnegative[PROFILES] {
        orient_profiles(problem, &mut run.iterate)?;
        run = solve(problem, run.iterate, driver)?.prepend_history(&run.summary);
    }

    create_fit(&search, &run.into(), |Iterate { mut factors, profiles }| {
        let (weights, mut scores) = (model.weights(), factors.swap_remove(SCORES));
        let signs = Signs::for_components(&scores, vec![1.0; rank]);
        scale_columns(
            &mut scores,
            |r| if weights[r] == 0.0 { 0.0 } else { slices.norm / weights[r] },
        );
        let profiles = slices.insert_unobserved_rows(profiles);
        let mut scored = Model::new(weights.to_vec(), scores, profiles, model.loadings().clone())?;
        scored.apply_signs(&signs, problem.is_nonnegative);
        Ok(scored)
    })
}

pub(crate) fn resolve_modes(nonneg: &NonNegative) -> Result<[bool; 3], Error> {
    let modes = nonneg.resolve_modes(3)?;
    Ok(std::array::from_fn(|mode| modes.contains(&mode)))
}

/// Completes the best model with its profiles, and measures its error entry by entry.
fn create_fit(
    &Search { slices, problem, rank, driver }: &Search,
    result: &SearchResult,
    create_model: impl FnOnce(Iterate) -> Result<Model, Error>,
) -> Result<Fit, Error> {
    let mut iterate = result.best.iterate.clone();
    if iterate.profiles.is_empty() {
        iterate.profiles = problem.compute_profiles(&iterate.factors, None)?;
    }
    if problem.is_nonnegative[PROFILES] {
        iterate.profiles.iter_mut().for_each(clamp_entries);
    }
    let compute_error = |k| problem.compute_squared_error(k, &iterate, &iterate.profiles[k]);
    let squared_errors: Vec<_> = problem.iterate_slices(rank).map(compute_error).collect();
    let slice_errors = squared_errors.iter().zip(&slices.slices).map(|(error, slice)| {
        if slice.norm > 0.0 { error.sqrt() * (slices.norm / slice.norm) } else { 0.0 }
    });
    let stop = driver.get_cancellation().unwrap_or(result.best.summary.stop);
    let squared_error: f64 = squared_errors.iter().sum();
    let objective = squared_error + result.best.weight_penalty * iterate.compute_weight_ratio();
    Ok(Fit {
        model: create_model(iterate)?,
        relative_error: squared_error.sqrt(),
        objective: (objective * slices.norm * slices.norm).min(f64::MAX),
        slice_errors: slice_errors.collect(),
        weight_penalty: result.best.weight_penalty,
        iterations: result.best.summary.history.len(),
        stop,
        starts: result.start_count,
        agreed: result.matching_count,
        nonneg: (0..3).filter(|&mode| problem.is_nonnegative[mode]).collect(),
        warnings: Warning::for_stop(stop)
            .into_iter()
            .chain(check_unobserved_entries(slices))
            .collect(),
    })
}
