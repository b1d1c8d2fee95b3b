//! How well a model describes a tensor.

use tensor_core::linalg::{gram, invert_gram, product};
use tensor_core::{Kruskal, Mat, TensorOperator, TensorRef, Wide};

use super::bound::{Precision, bound};
use super::core_consistency::core_consistency;
use super::{Bound, Normalized, checkpoint, relative, row_overlaps, validate_model};
use crate::control::Control;
use crate::data::{compute_observed_norms, count_observed_entries};
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{congruences, weights};
use crate::objective::build_constraints;
use crate::options::ObjectiveSettings;
use crate::planner::SolverKind;
use crate::problem::Problem;
use crate::solver::{Distance, solve};
use crate::validation::{ValidatedTensor, require_resident};
use crate::warnings::{Warning, check_model, check_unobserved_slices};

/// What [`diagnose`] finds. Components keep the model's order, and sums run over observed entries.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Diagnostics {
    /// `‖Y − model‖ / ‖Y‖`.
    pub relative_error: f64,
    /// The number of missing entries.
    pub missing: usize,
    /// The standard deviation of the noise, if the residual is all noise.
    pub noise: f64,
    /// Each component's sum of squares over the tensor's. Components overlap, so these need not
    /// add up to what the model explains.
    pub explained: Vec<f64>,
    /// In percent: near 100 where the components do not interact. There is none for a matrix, or
    /// where a factor has dependent columns, as when the rank exceeds the length of a mode.
    pub core_consistency: Option<f64>,
    /// The two components whose cosine, as tensors, is lowest, and that cosine. Near −1 they cancel.
    pub worst_pair: Option<(usize, usize, f64)>,
    /// For each mode and index, from 0 to 1, how much that slice decides its own fit.
    pub leverage: Vec<Vec<f64>>,
    /// For each mode and index, the root mean square of that slice's residual.
    pub residual: Vec<Vec<f64>>,
    /// How well each column is determined, unless too few entries are observed to tell the noise.
    pub bound: Option<Bound>,
    /// The share of the objective that one more sweep of alternating least squares removes:
    /// nearly 0 where the model is a converged fit to this tensor.
    pub next_gain: f64,
    /// What the user should know before trusting the model.
    pub warnings: Vec<Warning>,
}

/// Judges `model` against the entries of `tensor` that are not NaN. `objective` is that of the fit,
/// or a reference to the list of its non-negative modes.
///
/// ```
/// use cpd::{Control, DecomposeOptions, Synthetic, decompose, diagnose};
///
/// let (tensor, _) = Synthetic::new(4).shape(&[20, 30, 40]).generate::<f64>()?;
/// let fit = decompose(tensor.view(), 4, &DecomposeOptions::default())?;
/// let found = diagnose(tensor.view(), &fit.model, &[], Control::default())?;
///
/// assert!(found.core_consistency.unwrap() > 99.0);
/// assert!(found.bound.unwrap().worst_mode_db().iter().all(|&db| db > 40.0));
/// # Ok::<(), cpd::Error>(())
/// ```
pub fn diagnose<W: Wide>(
    tensor: impl TensorOperator<W>,
    model: &Kruskal<W>,
    objective: impl Into<ObjectiveSettings>,
    control: Control,
) -> Result<Diagnostics, Error> {
    diagnose_resident(require_resident(&tensor)?, model, &objective.into(), &Driver::new(&control)?)
}

fn diagnose_resident<W: Wide>(
    tensor: TensorRef<W>,
    model: &Kruskal<W>,
    settings: &ObjectiveSettings,
    driver: &Driver,
) -> Result<Diagnostics, Error> {
    validate_model(model)?;
    let (shape, model_shape) = (tensor.shape(), model.shape());
    if shape != model_shape {
        return Err(Error::shape_mismatch("the model", shape, &model_shape));
    }
    let constraints = build_constraints(settings, shape)?;
    let validated =
        ValidatedTensor::new(tensor)?.with_weights(settings.arrays.entry_weights.as_deref())?;
    validated.check_rank(model.rank())?;
    let problem = Problem::new(&validated, &constraints);
    problem.objective.validate_rank(model.rank())?;
    let model = Normalized::new(model, validated.scale());
    let largest_weight = model.weights.iter().copied().fold(0.0, f64::max);
    if largest_weight > 1e50 * problem.data.squared_norm.sqrt() {
        let actual = format!("{:.1e}", largest_weight * validated.scale());
        return Err(Error::invalid_value(
            "a weight of the model",
            "at most 1e50 times the tensor's norm",
            actual,
        ));
    }
    let factors = model.balanced();

    checkpoint(driver, 0)?;
    let errors = problem.data.tensor.slice_distances(&factors);
    let squared_error: f64 = errors[0].iter().sum();
    let counts = count_observed_entries(problem.data.tensor, problem.objective.is_masked());
    let root_mean_squares = |(errors, counts): (&Vec<f64>, &Vec<f64>)| {
        let each = errors.iter().zip(counts);
        each.map(|(error, count)| validated.scale() * (error / count.max(f64::MIN_POSITIVE)).sqrt())
            .collect()
    };
    let present: Vec<_> = (0..model.weights.len()).filter(|&r| model.weights[r] > 0.0).collect();
    let freedom =
        problem.statistics().observed_count().saturating_sub(parameters(&problem, present.len()));
    let noise = (squared_error / freedom.max(1) as f64).sqrt();
    let gaps = (problem.objective.is_masked()).then_some(problem.data.tensor);

    let mut warnings = check_model(&problem, &factors, squared_error);
    warnings.extend(gaps.into_iter().flat_map(check_unobserved_slices));
    Ok(Diagnostics {
        relative_error: validated
            .compute_unweighted_error(&factors)
            .unwrap_or(relative(squared_error, problem.data.squared_norm)),
        missing: problem.objective.missing_count,
        noise: noise * validated.scale(),
        explained: explained(&problem, &model),
        core_consistency: core_consistency(&problem, &model, driver)?,
        worst_pair: worst_pair(&factors, &present),
        leverage: factors.iter().map(leverage).collect::<Result<_, _>>()?,
        residual: errors.iter().zip(&counts).map(root_mean_squares).collect(),
        next_gain: next_gain(&problem, &factors, squared_error, driver)?,
        bound: (freedom > 0)
            .then(|| bound(&model, gaps, noise, Precision::Full, driver))
            .transpose()?,
        warnings,
    })
}

/// The components of a matrix can be mixed freely, which takes parameters away.
fn parameters<W: Wide>(problem: &Problem<W>, rank: usize) -> usize {
    let is_matrix = problem.data.full_shape.iter().filter(|&&length| length > 1).count() < 3;
    problem.statistics().count_parameters(rank).saturating_sub(if is_matrix {
        rank * rank - rank
    } else {
        0
    })
}

fn explained<W: Wide>(problem: &Problem<W>, model: &Normalized<W>) -> Vec<f64> {
    let has_missing_entries = problem.objective.is_masked();
    let observed =
        has_missing_entries.then(|| compute_observed_norms(problem.data.tensor, &model.units));
    let share = |(r, weight): (usize, &f64)| {
        let observed = observed.as_ref().map_or(1.0, |sums| sums[r]);
        observed * weight * weight / problem.data.squared_norm.max(f64::MIN_POSITIVE)
    };
    model.weights.iter().enumerate().map(share).collect()
}

fn worst_pair<W: Wide>(factors: &[Mat<W>], present: &[usize]) -> Option<(usize, usize, f64)> {
    let cosines = congruences(factors);
    let pairs = present.iter().flat_map(|&s| present.iter().map(move |&r| (r, s)));
    let scored = pairs.filter(|(r, s)| r < s).map(|(r, s)| (r, s, cosines[(r, s)].re()));
    scored.min_by(|a, b| a.2.total_cmp(&b.2))
}

/// The diagonal of the projector on the factor's span.
fn leverage<W: Wide>(factor: &Mat<W>) -> Result<Vec<f64>, Error> {
    let dual = product(factor, invert_gram(&gram(factor))?);
    Ok(row_overlaps(&dual, factor).into_iter().map(|sum| sum.clamp(0.0, 1.0)).collect())
}

fn next_gain<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    squared_error: f64,
    driver: &Driver,
) -> Result<f64, Error> {
    if problem.data.is_exact(squared_error) || weights(factors).iter().all(|&weight| weight == 0.0)
    {
        return Ok(f64::from(!problem.data.is_exact(squared_error)));
    }
    let once = driver.preliminary(1);
    let swept = solve(problem, SolverKind::FastAls, factors.to_vec(), Distance::Close, &once)?;
    checkpoint(driver, 1)?;
    Ok((1.0 - swept.objective() / problem.add_penalty(squared_error, factors).objective).max(0.0))
}
