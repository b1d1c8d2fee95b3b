//! What a user should know before trusting a model.

use cpd::internal::cancelling_pair;
use cpd::{Error, Warning, WarningKind};
use tensor_core::linalg::gram;

use crate::search::{Search, SearchResult};
use crate::signs::Signs;
use crate::slices::Slice;
use crate::solver::MAX_EXACT_ERROR;
use crate::{Fit, Model, Slices};

/// What an eigenvalue of white noise may reach, over its asymptotic limit.
const NOISE_MARGIN: f64 = 1.2;
/// The least number of slices that determine the components without constraints.
const MIN_UNIQUE_SLICES: usize = 4;
/// The cosine from which two columns are parallel.
const MIN_PARALLEL_COSINE: f64 = 1.0 - 1e-6;

/// The warnings about the components of `fit`, and about the search that found them.
pub(crate) fn check_fit(
    search: &Search,
    result: &SearchResult,
    fit: &Fit,
) -> Result<Vec<Warning>, Error> {
    let (factors, rank) = (fit.model.to_factors(search.slices.norm)?, search.rank);
    let is_finished = !search.driver.is_cancelled();
    let degenerate = match fit.weight_penalty > search.problem.weight_penalty {
        true => Some(Warning::for_bounded_weights(&factors, fit.weight_penalty).message),
        false => cancelling_pair(&factors).map(|(r, s, congruence)| {
            format!("components {r} and {s} nearly cancel (congruence {congruence:.3}); try a lower rank or non-negativity")
        }),
    };
    let surplus_count = count_surplus_components(search, &result.eigenvalues, fit.relative_error);
    let surplus = (is_finished && surplus_count > 0).then(|| {
        format!(
            "the data supports {} of the {rank} components; the rest fit only noise",
            rank - surplus_count
        )
    });
    let deviation_count = Signs::count_all_deviations(fit.model.scores())?;
    let mixed_signs = (deviation_count > 0).then(|| {
        format!(
            "the best fit has scores of both signs within a component ({deviation_count} of {} \
             deviate); if scores are amounts, constrain mode 0, or all modes, to be non-negative",
            rank * fit.model.profiles().len()
        )
    });
    let unverified = (is_finished && !result.is_confirmed).then(|| {
        format!(
            "only one of {} starts reached this fit; try more starts or a lower rank",
            fit.starts
        )
    });
    let messages = [
        (WarningKind::Degenerate, degenerate),
        (WarningKind::SurplusRank, surplus),
        (
            WarningKind::NotUnique,
            explain_non_uniqueness(&fit.model).filter(|_| fit.nonneg.len() < 3),
        ),
        (WarningKind::MixedSigns, mixed_signs),
        (WarningKind::Unverified, unverified),
    ];
    Ok(collect_warnings(messages))
}

fn collect_warnings<const N: usize>(messages: [(WarningKind, Option<String>); N]) -> Vec<Warning> {
    messages
        .into_iter()
        .filter_map(|(kind, message)| Some(Warning { kind, message: message? }))
        .collect()
}

/// Each component adds one to the rank of the stacked slices, so it needs an eigenvalue of their
/// Gram matrix above those of noise.
fn count_surplus_components(search: &Search, eigenvalues: &[f64], relative_error: f64) -> usize {
    let Search { slices, rank, .. } = *search;
    let variance = relative_error.powi(2) / slices.count_degrees_of_freedom(rank);
    let column_count = slices.column_count() as f64;
    let row_count = slices.count_observed_entries() as f64 / column_count;
    let noise_edge = NOISE_MARGIN * variance * (row_count.sqrt() + column_count.sqrt()).powi(2);
    eigenvalues.iter().take(rank).filter(|&&value| value <= noise_edge + MAX_EXACT_ERROR).count()
}

fn explain_non_uniqueness(model: &Model) -> Option<String> {
    let (rank, slice_count) = (model.rank(), model.profiles().len());
    if rank > 1 && slice_count < MIN_UNIQUE_SLICES {
        return Some(format!(
            "PARAFAC2 needs {MIN_UNIQUE_SLICES} slices to determine its components; with {slice_count}, other components fit about as well"
        ));
    }
    [("scores", model.scores()), ("loadings", model.loadings())].into_iter().find_map(
        |(name, factor)| {
            let cosines = gram(factor);
            let mut pairs = (0..rank).flat_map(|s| (0..s).map(move |r| (r, s)));
            let (r, s) = pairs.find(|&pair| cosines[pair].abs() >= MIN_PARALLEL_COSINE)?;
            Some(format!(
                "components {r} and {s} have the same {name}, so they can be mixed freely"
            ))
        },
    )
}

/// The warnings for columns with no observed entry, and for such rows between observed ones. Those
/// at the ends of a slice are padding.
pub(crate) fn check_unobserved_entries(slices: &Slices) -> Vec<Warning> {
    let is_unobserved =
        |&j: &usize| slices.slices.iter().all(|s| s.values().col(j).iter().all(|x| x.is_nan()));
    let columns = Vec::from_iter((0..slices.column_count()).filter(is_unobserved));
    let about_columns = columns.first().map(|first| {
        format!("no slice has an observed entry in column {first}, so its loadings are zero; columns affected: {}", columns.len())
    });
    let find_gap = |(index, slice): (usize, &Slice)| {
        let rows = &slice.incomplete.as_ref()?.row_indices;
        Some((index, rows.array_windows().find(|[a, b]| a + 1 < *b)?[0] + 1))
    };
    let gaps = Vec::from_iter(slices.slices.iter().enumerate().filter_map(find_gap));
    let about_rows = gaps.first().map(|&(index, row)| {
        format!("{} has no observed entry in row {row}, so its profiles are zero there; slices affected: {}", slices.describe(index), gaps.len())
    });
    collect_warnings([about_columns, about_rows].map(|message| (WarningKind::Unobserved, message)))
}
