//! The one way through a fit: validate, plan, execute the plan's route, put the model in canonical
//! form, and diagnose it.

mod fit;
mod routes;
mod streamed;

pub use fit::Fit;
use tensor_core::linalg::scale_columns;
use tensor_core::random::seeded;
use tensor_core::{Kruskal, Mat, TensorOperator, Wide};

use self::routes::Job;
use crate::data::FitData;
use crate::driver::Driver;
use crate::error::Error;
use crate::init::Initializer;
use crate::model::factors::{Factors, pad_with_zeros};
use crate::objective::{Objective, build_constraints};
use crate::options::{DecomposeOptions, Method};
use crate::planner::{SolverKind, plan_fit};
use crate::problem::Problem;
use crate::search::{Confidence, SearchResult};
use crate::solver::Candidate;
use crate::validation::{ValidatedTensor, validate_shape};
use crate::warnings::{Warning, WarningKind, check_model, check_unobserved_slices};

/// Fits a CP model of `rank` components to the entries of `tensor` that are not NaN.
///
/// A tensor outside memory is fitted as by [`decompose_streamed`], with no limit on memory.
pub fn decompose<W: Wide>(
    tensor: impl TensorOperator<W>,
    rank: usize,
    options: &DecomposeOptions<W>,
) -> Result<Fit<W>, Error> {
    run_pipeline(&tensor, rank, usize::MAX, None, options)
}

/// [`decompose`] with `initializer` in place of the method's own, as [`Method::Split`] needs.
pub fn decompose_from<W: Wide>(
    tensor: &dyn TensorOperator<W>,
    rank: usize,
    initializer: &dyn Initializer<W>,
    options: &DecomposeOptions<W>,
) -> Result<Fit<W>, Error> {
    run_pipeline(tensor, rank, usize::MAX, Some(initializer), options)
}

/// [`decompose`] for a tensor that may be outside memory. Returns the fit, whose error is that on
/// the whole tensor, and its [`passes`](Fit::passes): as a rule four or five.
///
/// For such a tensor, the core and the factors stay within `max_memory` bytes, the method must be
/// `Auto`, and no entry may be missing.
pub fn decompose_streamed<W: Wide>(
    tensor: &dyn TensorOperator<W>,
    rank: usize,
    max_memory: usize,
    options: &DecomposeOptions<W>,
) -> Result<(Fit<W>, usize), Error> {
    let fit = run_pipeline(tensor, rank, max_memory, None, options)?;
    let passes = fit.passes;
    Ok((fit, passes))
}

fn run_pipeline<W: Wide>(
    tensor: &dyn TensorOperator<W>,
    rank: usize,
    max_memory: usize,
    initializer: Option<&dyn Initializer<W>>,
    options: &DecomposeOptions<W>,
) -> Result<Fit<W>, Error> {
    let (driver, shape) = (Driver::new(&options.control)?, tensor.shape());
    validate_shape(shape)?;
    validate_start(shape, rank, initializer.is_some(), options)?;
    let settings = &options.settings.objective;
    let constraints = build_constraints(settings, shape)?;
    let weight_penalty = settings.weight_penalty.get_initial_value()?;
    let objective = Objective::new(0, &constraints).with_weight_penalty(weight_penalty);
    objective.validate_rank(rank)?;
    let Some(resident) = tensor.as_resident() else {
        return streamed::fit_in_passes(tensor, objective, rank, max_memory, options, &driver);
    };

    let validated =
        ValidatedTensor::new(resident)?.with_weights(settings.arrays.entry_weights.as_deref())?;
    validated.check_rank(rank)?;
    let problem = Problem::new(&validated, &constraints);
    let problem = problem.with_weight_penalty(weight_penalty * problem.objective.mean_weight);
    let fit = fit_problem(&problem, validated.scale(), rank, initializer, options, &driver);
    let unobserved =
        (validated.missing_count() > 0).then(|| check_unobserved_slices(validated.tensor()));
    resident.check_status()?;
    let mut fit = fit?;
    fit.warnings.extend(unobserved.into_iter().flatten());
    fit.objective = (fit.objective * validated.max_weight()).min(f64::MAX);
    if settings.arrays.entry_weights.is_some() {
        let mut factors = fit.model.to_weighted_factors();
        scale_columns(&mut factors[0], |_| validated.scale().recip());
        fit.relative_error =
            validated.compute_unweighted_error(&factors).unwrap_or(fit.relative_error);
    }
    Ok(fit)
}

fn validate_start<W: Wide>(
    shape: &[usize],
    rank: usize,
    has_initializer: bool,
    options: &DecomposeOptions<W>,
) -> Result<(), Error> {
    match &options.init {
        Some(init) if init.shape() != shape => {
            Err(Error::shape_mismatch("init", shape, &init.shape()))
        }
        Some(init) if !(1..=rank).contains(&init.rank()) => Err(Error::invalid_value(
            "init",
            format!("of rank {rank} or lower"),
            format!("rank {}", init.rank()),
        )),
        _ if options.settings.method == Method::Split && !has_initializer => {
            Err(Error::unsupported("the method split", "a caller that supplies its start"))
        }
        _ => Ok(()),
    }
}

/// Plans and executes the fit of the caller's tensor, or its core, which has been divided by `scale`.
pub(crate) fn fit_problem<W: Wide>(
    original: &Problem<W>,
    scale: f64,
    rank: usize,
    initializer: Option<&dyn Initializer<W>>,
    options: &DecomposeOptions<W>,
    driver: &Driver,
) -> Result<Fit<W>, Error> {
    let Problem { data, objective } = *original;
    let tensor = data.tensor;
    // A mode of length one adds nothing, unless it carries a constraint or a given start.
    let mut modes: Vec<_> = (0..tensor.order()).filter(|&mode| tensor.shape()[mode] > 1).collect();
    if modes.len() < 2 || objective.is_constrained() || options.init.is_some() {
        modes = (0..tensor.order()).collect();
    }
    let [shape, full_shape] = [tensor.shape(), data.full_shape]
        .map(|lengths| Vec::from_iter(modes.iter().map(|&mode| lengths[mode])));
    let squeezed = FitData { tensor: tensor.reshaped(&shape), full_shape: &full_shape, ..data };
    let problem = Problem { data: squeezed, objective };

    let plan = plan_fit(&problem.statistics(), rank, options)?;
    let job = Job { problem: &problem, plan: &plan, options, initializer, scale, driver };
    let result = job.execute(&mut seeded(driver.settings().seed))?;

    let SearchResult { best, start_count, matching_count, confidence } = result;
    let Candidate { factors: fitted, summary, weight_penalty, solver } = best;
    let mut factors: Factors<W> = tensor.shape().iter().map(|_| Mat::ones(1, rank)).collect();
    for (mode, factor) in modes.into_iter().zip(pad_with_zeros(&fitted, rank)) {
        factors[mode] = factor;
    }
    let (model, fixed_components) = objective.normalize(factors)?;
    let stop = driver.get_cancellation().unwrap_or(summary.stop);

    let squared_error = summary.value.squared_error;
    let mut warnings = check_model(original, &model.to_weighted_factors(), squared_error);
    warnings.extend(Warning::for_stop(stop));
    if confidence == Confidence::ManyMinima || driver.is_cancelled() {
        // That test presumes a residual of white noise.
        warnings.retain(|warning| warning.kind != WarningKind::SurplusRank);
    }
    let is_bounded = weight_penalty > objective.weight_penalty;
    let weight_penalty = weight_penalty / objective.mean_weight;
    if is_bounded {
        warnings.retain(|warning| warning.kind != WarningKind::Degenerate);
        warnings
            .insert(0, Warning::for_bounded_weights(&model.to_weighted_factors(), weight_penalty));
    }
    if !driver.is_cancelled() && !data.is_exact(squared_error) {
        warnings.extend(Warning::for_confidence(confidence, matching_count, start_count));
    }
    let relative_error = data.normalize(squared_error).sqrt();
    let mut history = summary.history;
    history.drain(..history.len().saturating_sub(driver.settings().max_iterations));
    let (weights, factors) = model.into_parts();
    Ok(Fit {
        model: Kruskal::new(weights.iter().map(|weight| weight * scale).collect(), factors)?,
        relative_error,
        loss: objective.loss.name(),
        objective: (summary.value.objective * scale * scale).min(f64::MAX),
        weight_penalty,
        method: match (options.settings.method, solver) {
            (Method::Auto, SolverKind::Lm | SolverKind::ExactLm) => Method::Lm,
            (Method::Auto, _) => Method::FastAls,
            (named, _) => named,
        },
        plan,
        iterations: history.len(),
        history,
        stop,
        starts: start_count,
        agreed: matching_count,
        passes: 0,
        missing: objective.missing_count,
        nonneg: objective.list_nonnegative_modes(),
        fixed_components,
        warnings,
    })
}
