//! The whole analysis: correct, remove scatter, normalize, fit, validate and find outliers.

use cpd::internal::{Driver, decompose_guided, fit_ranks_guided, validate_halves};
use cpd::tensor_core::{Kruskal, Mat, Tensor};
use cpd::{
    Control, DecomposeOptions, Diagnostics, ModeSet, RankOptions, RankSelection, SplitHalf,
    ValidateOptions, Validation, Warning, WarningKind,
};

use crate::corrections::Corrections;
use crate::eems::Eems;
use crate::error::{Error, Result};
use crate::scatter::ScatterWidths;
use crate::settings::Settings;

const ALL_MODES: &[usize] = &[0, 1, 2];

/// The result of [`analyze`]. All its models have their components in the same order.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// The non-negative model in the units of the corrected samples, the strongest component first.
    pub model: Kruskal<f64>,
    /// `‖X − model‖ / ‖X‖` in those units, without the scatter.
    pub relative_error: f64,
    /// What was fitted: the samples after correction, scatter removal and normalization.
    pub normalized: Eems,
    /// The model of `normalized`.
    pub normalized_model: Kruskal<f64>,
    /// Its diagnostics.
    pub diagnostics: Diagnostics,
    /// The index of a typical sample, and its corrected matrix before and after scatter removal.
    pub example: (usize, [Vec<f64>; 2]),
    /// The corrections that were applied, in words.
    pub corrections: Vec<&'static str>,
    /// The divisor of Raman units, if they were asked for.
    pub raman_area: Option<f64>,
    /// The bands that were removed.
    pub scatter: Option<ScatterWidths>,
    /// With `max_rank`, the evidence for each rank, and its model of `normalized` in its own order.
    pub ranks: Option<(RankSelection, Vec<Kruskal<f64>>)>,
    /// The validation, unless there are too few samples or the job was ended before it.
    pub split_half: Option<SplitHalf<f64>>,
    /// The samples with an extreme residual or leverage. They are part of the fit.
    pub outliers: Vec<usize>,
    /// What the user should know before trusting the model.
    pub warnings: Vec<Warning>,
}

/// Runs every step on the raw samples.
pub fn analyze(
    mut eems: Eems,
    corrections: &Corrections,
    settings: &Settings,
    control: Control,
) -> Result<Analysis> {
    let driver = Driver::new(&control)?;
    let is_empty = |&sample: &usize| eems.get_matrix(sample).iter().all(|entry| entry.is_nan());
    if let Some(sample) = (0..eems.samples.len()).find(is_empty) {
        return Err(Error::invalid(format!(
            "sample {} has no values; exclude it",
            eems.samples[sample]
        )));
    }
    if let Some(blank) = &corrections.blank {
        eems = eems.drop_blanks(blank)?;
    }
    let (applied, raman_area) = apply_corrections(&mut eems, corrections, settings.raman_units)?;
    let scatter = settings.scatter.resolve_widths(&eems);
    let example_index = find_typical_sample(&eems);
    let before = eems.get_matrix(example_index).to_vec();
    scatter.into_iter().for_each(|widths| eems.remove_scatter(widths));
    let example = (example_index, [before, eems.get_matrix(example_index).to_vec()]);
    if !eems.tensor.data().iter().any(|&entry| entry > 0.0) {
        return Err(Error::invalid(
            "no positive intensity is left after the corrections and the removal of scatter",
        ));
    }
    let divisors = eems.normalize();

    let Fitted { model, ranks, mut warnings } =
        fit(&eems, settings, &driver).map_err(|error| match error {
            Error::Fit(error) => driver.explain_cancellation(error).into(),
            other => other,
        })?;
    let (model, normalized_model) = restore_units(model, &divisors)?;
    let split_half = validate(&eems.tensor, &normalized_model, &driver, &mut warnings)?;
    // A job that was ended still reports on its best model.
    let control = Control { observer: None, settings: driver.settings() };
    let diagnostics = cpd::diagnose(eems.tensor.view(), &normalized_model, ALL_MODES, control)?;
    let cpd::Outliers { residual: mut outliers, leverage, .. } = diagnostics.find_outliers(0);
    outliers.extend(Vec::from_iter(leverage.into_iter().filter(|index| !outliers.contains(index))));
    Ok(Analysis {
        model,
        relative_error: compute_relative_error(&eems.tensor, &normalized_model, &divisors),
        normalized: eems,
        normalized_model,
        diagnostics,
        example,
        corrections: applied,
        raman_area,
        scatter,
        ranks,
        split_half,
        outliers,
        warnings,
    })
}

/// Returns the names of the corrections, and the Raman area. The inner filter comes first, as it
/// also weakens the scatter that the blank has in full.
fn apply_corrections(
    eems: &mut Eems,
    Corrections { absorbance, blank }: &Corrections,
    raman_units: bool,
) -> Result<(Vec<&'static str>, Option<f64>)> {
    let (mut names, mut raman_area) = (Vec::new(), None);
    if let Some(absorbance) = absorbance {
        eems.correct_inner_filter(absorbance)?;
        names.push("inner-filter correction");
    }
    if let Some(blank) = blank {
        eems.subtract_blank(blank)?;
        names.push("blank subtraction");
    }
    if raman_units {
        let blank = blank
            .as_ref()
            .ok_or_else(|| Error::invalid_option("blank", "is required for Raman units"))?;
        raman_area = Some(eems.convert_to_raman_units(blank)?);
        names.push("Raman units");
    }
    Ok((names, raman_area))
}

/// The sample whose total intensity is the median.
fn find_typical_sample(eems: &Eems) -> usize {
    let sum_entries = |sample| eems.get_matrix(sample).iter().filter(|x| !x.is_nan()).sum::<f64>();
    let mut totals =
        Vec::from_iter((0..eems.samples.len()).map(|sample| (sum_entries(sample), sample)));
    totals.sort_by(|a, b| a.0.total_cmp(&b.0));
    totals[totals.len() / 2].1
}

struct Fitted {
    model: Kruskal<f64>,
    ranks: Option<(RankSelection, Vec<Kruskal<f64>>)>,
    warnings: Vec<Warning>,
}

/// The search runs on an interpolated copy, which is about ten times faster than with the gaps.
fn fit(eems: &Eems, settings: &Settings, driver: &Driver) -> Result<Fitted> {
    let has_missing = eems.tensor.data().iter().any(|entry| entry.is_nan());
    let interpolated = has_missing.then(|| eems.interpolate_missing());
    let (tensor, guide) = (eems.tensor.dense(), interpolated.as_ref().map(Tensor::dense));
    let options =
        DecomposeOptions::default().nonneg(ModeSet::All).control(driver.create_nested_control());
    let (rank, ranks) = match (settings.rank, settings.max_rank) {
        (Some(rank), None) => (rank, None),
        (None, Some(max_rank)) => {
            let (objective, control) =
                (options.settings.objective.clone(), options.control.clone());
            let ranks = fit_ranks_guided(
                tensor,
                guide,
                max_rank,
                &RankOptions { objective, mode: 0, control },
            )?;
            (ranks.0.suggested, Some(ranks))
        }
        _ => {
            return Err(Error::invalid(
                "either the rank or the highest rank to try is required, and not both",
            ));
        }
    };
    let known = ranks.as_ref().and_then(|(selection, models)| {
        let model = models.iter().find(|model| model.rank() == rank)?;
        Some((model.clone(), selection.ranks[rank - 1].warnings.clone()))
    });
    let (model, warnings) = match known {
        Some(known) => known,
        None => {
            decompose_guided(tensor, guide, rank, &options).map(|fit| (fit.model, fit.warnings))?
        }
    };
    Ok(Fitted { model, ranks, warnings })
}

/// The model with its scores multiplied by `divisors`, and the given one in the same order.
fn restore_units(model: Kruskal<f64>, divisors: &[f64]) -> Result<(Kruskal<f64>, Kruskal<f64>)> {
    let mut factors = model.to_weighted_factors();
    factors[0] =
        Mat::from_fn(divisors.len(), model.rank(), |i, r| divisors[i] * factors[0][(i, r)]);
    let norms = Vec::from_iter(factors[0].col_iter().map(|scores| scores.norm_l2()));
    let mut order = Vec::from_iter(0..model.rank());
    order.sort_by(|&r, &s| norms[s].total_cmp(&norms[r]));
    Ok((
        cpd::canonical(Kruskal::from_factors(factors)?.select(&order), ALL_MODES)?,
        model.select(&order),
    ))
}

fn validate(
    tensor: &Tensor<f64>,
    model: &Kruskal<f64>,
    driver: &Driver,
    warnings: &mut Vec<Warning>,
) -> Result<Option<SplitHalf<f64>>> {
    let mut options =
        ValidateOptions { control: driver.create_nested_control(), ..Default::default() };
    options.objective.nonneg = ModeSet::All;
    let cause = match validate_halves(tensor, model.clone(), &options) {
        Ok(split_half) => {
            warnings.extend(split_half.validation.get_warning());
            return Ok(Some(split_half));
        }
        Err(cpd::Error::Interrupted | cpd::Error::Timeout) => "the job was ended before it".into(),
        Err(_) if tensor.shape()[0] < Validation::MIN_SAMPLE_COUNT => {
            format!("that needs {} samples", Validation::MIN_SAMPLE_COUNT)
        }
        Err(error) => return Err(error.into()),
    };
    let message = format!("the model has no split-half validation, as {cause}");
    warnings.push(Warning { kind: WarningKind::Unverified, message });
    Ok(None)
}

/// The error of `model` on `tensor`, once each sample of both is multiplied by its divisor.
fn compute_relative_error(tensor: &Tensor<f64>, model: &Kruskal<f64>, divisors: &[f64]) -> f64 {
    let largest = divisors.iter().copied().fold(0.0, f64::max);
    let zero = Vec::from_iter(tensor.shape().iter().map(|&length| Mat::zeros(length, 1)));
    let [error, norm] = [model.to_weighted_factors(), zero].map(|factors| {
        let distances = tensor.dense().slice_distances(&factors).swap_remove(0);
        distances
            .iter()
            .zip(divisors)
            .map(|(x, divisor)| x * (divisor / largest).powi(2))
            .sum::<f64>()
    });
    (error / norm.max(f64::MIN_POSITIVE)).sqrt()
}
