//! The scores of new samples under a fixed model.

use std::collections::BTreeMap;

use rayon::prelude::*;
use tensor_core::linalg::{add_scaled, conjugate, gram, invert_gram, product, scale_columns};
use tensor_core::{Kruskal, Mat, TensorOperator, TensorRef, Wide};

use super::{Normalized, checkpoint, relative, validate_model};
use crate::control::Control;
use crate::data::count_observed_entries;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{conjugates, product_except};
use crate::objective::build_constraints;
use crate::options::{ConstraintKind, ModeConstraint, ObjectiveArrays, ObjectiveSettings};
use crate::problem::Problem;
use crate::solver::general_sweep::GeneralSweep;
use crate::solver::rows::{solve_observed_rows, with_pairs};
use crate::validation::{ValidatedTensor, require_resident};
use crate::warnings::{Warning, WarningKind};

/// The updates of constrained scores end at this relative change, or at this count.
const SCORE_TOLERANCE: f64 = 1e-9;
const MAX_SCORE_UPDATES: usize = 2000;

/// New samples in the terms of a model.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Projection<W> {
    /// The given model with the new scores as one factor. The weights and the other factors are
    /// unchanged, so the new rows are on the scale of the old ones, and not of unit norm.
    pub model: Kruskal<W>,
    /// `‖Y − model‖ / ‖Y‖` over the observed entries of the new samples.
    pub relative_error: f64,
    /// The same for each sample. A high one holds something that the model does not know.
    pub residuals: Vec<f64>,
    /// The number of missing entries.
    pub missing: usize,
    /// The samples whose scores are not determined, if any.
    pub warnings: Vec<Warning>,
}

/// The least-squares scores of the slices of `tensor` along `mode`, over the entries that are not
/// NaN. `objective` is that of the fit, or a reference to the list of its non-negative modes.
///
/// The scores obey the constraints and penalties of `mode`, except those that describe only the
/// fitted samples: orthogonality, symmetry and known columns. Entry weights are those of `tensor`.
///
/// A tensor that lacks `mode` is one sample.
///
/// ```
/// use cpd::{Control, Synthetic, project};
///
/// let (tensor, model) = Synthetic::new(3).shape(&[8, 20, 30]).generate::<f64>()?;
/// let scored = project(tensor.view(), &model, 0, &[], Control::default())?;
///
/// assert!((scored.model.factors()[0][(0, 0)] - model.factors()[0][(0, 0)]).abs() < 0.01);
/// assert_eq!(scored.model.factors()[1..], model.factors()[1..]);
/// # Ok::<(), cpd::Error>(())
/// ```
pub fn project<W: Wide>(
    tensor: impl TensorOperator<W>,
    model: &Kruskal<W>,
    mode: usize,
    objective: impl Into<ObjectiveSettings>,
    control: Control,
) -> Result<Projection<W>, Error> {
    project_resident(
        require_resident(&tensor)?,
        model,
        mode,
        objective.into(),
        &Driver::new(&control)?,
    )
}

fn project_resident<W: Wide>(
    tensor: TensorRef<W>,
    model: &Kruskal<W>,
    mode: usize,
    settings: ObjectiveSettings,
    driver: &Driver,
) -> Result<Projection<W>, Error> {
    validate_model(model)?;
    let shape = shape_of_samples(tensor.shape(), &model.shape(), mode)?;
    let settings = restrict_to_new_samples(settings, mode, shape.len())?;
    let mut constraints = build_constraints(&settings, &shape)?;
    // The other factors do not change, so none can take a sign.
    constraints[mode].allows_reflection = false;
    let original = tensor.reshaped(&shape);
    let validated =
        ValidatedTensor::new(original)?.with_weights(settings.arrays.entry_weights.as_deref())?;
    let problem = Problem::new(&validated, &constraints);
    let (tensor, rank) = (validated.tensor(), model.rank());

    // The model with a score of one for every component gives the units of the scores.
    let mut factors = model.factors().to_vec();
    factors[mode] = Mat::ones(1, rank);
    let one_sample = Kruskal::new(model.weights().to_vec(), factors.clone())?;
    let Normalized { mut units, weights } = Normalized::new(&one_sample, validated.scale());
    let signs = std::mem::replace(&mut units[mode], Mat::zeros(shape[mode], rank));
    let other = usize::from(mode == 0);
    scale_columns(&mut units[other], |r| if weights[r] > 0.0 { signs[(0, r)].re() } else { 0.0 });

    checkpoint(driver, 0)?;
    units[mode] = solve_scores(&problem, &conjugates(&units), mode, driver)?;
    scale_columns(&mut units[mode], |r| if weights[r] > 0.0 { weights[r].recip() } else { 0.0 });
    scale_columns(&mut units[other], |r| weights[r]);
    if problem.objective.is_general() {
        units[mode] = constrain_scores(&problem, &units, mode, driver)?;
    }
    let zero = Vec::from_iter(shape.iter().map(|&length| Mat::zeros(length, 1)));
    let [errors, norms] =
        [&units, &zero].map(|model| tensor.slice_distances(model).swap_remove(mode));
    let residuals = errors.iter().zip(norms).map(|(&error, norm)| relative(error, norm));
    let relative_error = validated.compute_unweighted_error(&units);
    factors[mode] = units.swap_remove(mode);
    Ok(Projection {
        model: Kruskal::new(model.weights().to_vec(), factors)?,
        relative_error: relative_error
            .unwrap_or(relative(errors.iter().sum(), validated.squared_norm())),
        residuals: residuals.collect(),
        missing: validated.missing_count(),
        warnings: about_samples(
            &count_observed_entries(original, validated.missing_count() > 0)[mode],
            mode,
            rank,
        ),
    })
}

fn shape_of_samples(given: &[usize], model: &[usize], mode: usize) -> Result<Vec<usize>, Error> {
    if mode >= model.len() {
        return Err(Error::InvalidMode { mode, order: model.len() });
    }
    let mut shape = given.to_vec();
    if shape.len() + 1 == model.len() {
        shape.insert(mode, 1);
    }
    if shape.len() != model.len() || (0..shape.len()).any(|n| n != mode && shape[n] != model[n]) {
        let expected = format!("that of the model, {model:?}, except in mode {mode}");
        return Err(Error::invalid_value(
            "the shape of the new samples",
            expected,
            format!("{given:?}"),
        ));
    }
    Ok(shape)
}

/// The settings without what describes only the fitted samples, and without the constraints of the
/// modes other than `sample_mode`, whose factors do not change.
fn restrict_to_new_samples(
    settings: ObjectiveSettings,
    sample_mode: usize,
    order: usize,
) -> Result<ObjectiveSettings, Error> {
    let mut restricted = ObjectiveSettings::default();
    for mode in 0..order {
        let applies = |kind: &ConstraintKind| match kind {
            ConstraintKind::Smooth(_) | ConstraintKind::L1(_) => true,
            ConstraintKind::Orthogonal => false,
            _ => mode == sample_mode,
        };
        let kinds = settings.list_constraints(mode, order)?.into_iter().filter(applies);
        restricted
            .constraints
            .extend(kinds.map(|kind| ModeConstraint { modes: [mode].into(), kind }));
    }
    restricted.arrays = ObjectiveArrays { fixed: BTreeMap::new(), ..settings.arrays };
    Ok(restricted)
}

/// Updates the factor of `mode` until it is the constrained minimum for the other `factors`.
fn constrain_scores<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    mode: usize,
    driver: &Driver,
) -> Result<Mat<W>, Error> {
    let mut duals = conjugates(factors);
    problem.objective.get_constraints()[mode].project_factor(&mut duals[mode])?;
    let mut sweep =
        GeneralSweep::new(problem, problem.data.tensor, problem.objective.is_masked(), duals);
    let sums = sweep.compute_sums(mode);
    for iteration in 0..MAX_SCORE_UPDATES {
        checkpoint(driver, iteration)?;
        let mut change = sweep.duals[mode].clone();
        sweep.update_factor(mode, &sums)?;
        add_scaled(&mut change, -1.0, &sweep.duals[mode]);
        if change.norm_max() <= SCORE_TOLERANCE * sweep.duals[mode].norm_max() {
            break;
        }
    }
    Ok(conjugate(&sweep.duals[mode]))
}

/// The least-squares factor for `mode`, non-negative if that mode is, given the conjugates of the others.
fn solve_scores<W: Wide>(
    problem: &Problem<W>,
    duals: &[Mat<W>],
    mode: usize,
    driver: &Driver,
) -> Result<Mat<W>, Error> {
    let mttkrp = &problem.relaxed().data.tensor.mttkrp(mode, duals);
    let (tensor, (samples, rank)) = (problem.data.tensor, mttkrp.shape());
    let (complete, nonneg) =
        (!problem.objective.is_masked(), problem.objective.is_nonnegative(mode));
    let shared = product_except(&Vec::from_iter(duals.iter().map(gram)), &[mode]);
    let mut scores = product(mttkrp, invert_gram(&shared)?);
    if complete && !nonneg {
        return Ok(scores);
    }

    // Each row is solved exactly, with its own Gram matrix where entries are missing.
    let own = (!complete)
        .then(|| tensor.mask().mttkrp(mode, &Vec::from_iter(duals.iter().map(with_pairs))));
    let lower: Vec<_> = (0..rank).flat_map(|r| (0..=r).map(move |s| (r, s))).collect();
    let chunk = ((1 << 14) / lower.len()).max(1);
    let solve = |first: usize| {
        checkpoint(driver, first)?;
        let count = chunk.min(samples - first);
        let sums = Mat::from_fn(count, rank + lower.len(), |i, column| match &own {
            _ if column < rank => mttkrp[(first + i, column)],
            Some(own) => own[(first + i, column)],
            None => shared[lower[column - rank]],
        });
        let mut rows = Mat::zeros(count, sums.ncols());
        rows.subcols_mut(0, rank).copy_from(scores.subrows(first, count).conjugate());
        solve_observed_rows(&vec![0.0; rank], nonneg, sums.as_ref(), rows.as_mut());
        Ok((first, conjugate(&rows.subcols(0, rank).to_owned())))
    };
    let solved: Result<Vec<_>, Error> =
        (0..samples).into_par_iter().step_by(chunk).map(solve).collect();
    for (first, rows) in solved? {
        scores.subrows_mut(first, rows.nrows()).copy_from(rows);
    }
    Ok(scores)
}

fn about_samples(observed: &[f64], mode: usize, rank: usize) -> Vec<Warning> {
    let about = |kind, counts: std::ops::Range<f64>, fault: &str, outcome: &str| {
        let found: Vec<_> =
            (0..observed.len()).filter(|&i| counts.contains(&observed[i])).collect();
        let mut listed = Vec::from_iter(found.iter().take(10).map(usize::to_string)).join(", ");
        if found.len() > 10 {
            listed += &format!(" and {} more", found.len() - 10);
        }
        let message = format!("mode {mode} has {fault} at index {listed}; {outcome}");
        (!found.is_empty()).then_some(Warning { kind, message })
    };
    let (empty, few) = (0.0..0.5, 0.5..rank as f64 - 0.5);
    let too_few = "fewer observed entries than components";
    [
        about(WarningKind::Unobserved, empty, "no observed entry", "the scores are zero there"),
        about(WarningKind::NotUnique, few, too_few, "other scores fit as well"),
    ]
    .into_iter()
    .flatten()
    .collect()
}
