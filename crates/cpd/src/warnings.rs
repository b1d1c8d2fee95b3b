//! What a user should know before trusting a model.

use std::fmt;

use tensor_core::linalg::{gram, select_columns};
use tensor_core::{Mat, Wide};

use crate::control::Stop;
use crate::data::{compute_observed_norms, count_observed_entries};
use crate::model::factors::{Factors, cancelling_pair, component_pairs, rank_of, unit, weights};
use crate::model::shifts::find_shifted_pair;
use crate::problem::Problem;
use crate::search::{Confidence, without_surplus};

/// The kind of a [`Warning`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
#[cfg_attr(feature = "serde", derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr))]
#[non_exhaustive]
pub enum WarningKind {
    /// Components cancel, or lie in the missing entries: no best fit of this rank may exist.
    Degenerate,
    /// Some components explain no more than noise would.
    SurplusRank,
    /// Other components give the same tensor.
    NotUnique,
    /// The run ended before it met the tolerance.
    NotConverged,
    /// The result could not be confirmed.
    Unverified,
    /// A slice has no observed entry.
    Unobserved,
    /// Halves of the samples give different components.
    NotReproducible,
    /// The data has a diagonal ridge, which no few components can describe.
    Scatter,
    /// The components seem to shift from slice to slice, which PARAFAC2 allows.
    NotTrilinear,
    /// In a PARAFAC2 model, a component's scores are positive in some slices and negative in others.
    MixedSigns,
}

/// A reason to doubt a result.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Warning {
    /// What scripts can test for.
    pub kind: WarningKind,
    /// The cause and the remedy, in plain words.
    pub message: String,
}

impl Warning {
    /// The warning for a run that did not converge, if `stop` says so.
    pub fn for_stop(stop: Stop) -> Option<Self> {
        let message = match stop {
            Stop::Converged => return None,
            Stop::MaxIterations => "the error was still falling at the limit on iterations",
            Stop::Stalled => "the fit stopped making useful progress before it converged",
            Stop::Interrupted => "the fit was interrupted; this is the best model so far",
            Stop::MaxTime => "the job reached max_time; this is the best model so far",
        };
        Some(Self { kind: WarningKind::NotConverged, message: message.into() })
    }

    /// The warning for a model whose weights only `weight_penalty` keeps finite.
    #[doc(hidden)]
    pub fn for_bounded_weights<W: Wide>(factors: &[Mat<W>], weight_penalty: f64) -> Self {
        let pair = cancelling_pair(factors).map_or(String::new(), |(r, s, congruence)| {
            format!(" Components {r} and {s} still nearly cancel (congruence {congruence:.3}).")
        });
        let message = format!(
            "the weights grow as the error falls, so a weight penalty of {weight_penalty:.1e} bounds \
             them.{pair} To interpret the components, try a lower rank or non-negativity"
        );
        Self { kind: WarningKind::Degenerate, message }
    }

    /// The warning for a minimum that the search has not confirmed.
    pub(crate) fn for_confidence(
        confidence: Confidence,
        matching_count: usize,
        start_count: usize,
    ) -> Option<Self> {
        let message = match confidence {
            Confidence::Confirmed => return None,
            Confidence::Unconfirmed => format!(
                "{matching_count} of {start_count} starts reached this fit, and its residual does \
                 not show that it is the best one; try more starts or another rank"
            ),
            Confidence::ManyMinima => {
                "the data is not a CP model of this rank plus noise. On such \
                data, each start ends in another minimum of about equal error, so the search has \
                stopped: the model approximates the tensor, but its components are not unique"
                    .into()
            }
        };
        Some(Self { kind: WarningKind::Unverified, message })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.kind, self.message)
    }
}

/// The warnings that a model's factors call for.
pub(crate) fn check_model<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    squared_error: f64,
) -> Vec<Warning> {
    let rank = rank_of(factors);
    let weights = weights(factors);
    let present: Vec<_> = (0..rank).filter(|&r| weights[r] > 0.0).collect();
    let factors: Factors<W> = factors.iter().map(|f| select_columns(f, &present)).collect();
    let needed = rank_of(&without_surplus(problem, &factors, squared_error));
    let degenerate = cancelling_pair(&factors).map(|(r, s, congruence)| {
        let (r, s) = (present[r], present[s]);
        format!(
            "components {r} and {s} nearly cancel (congruence {congruence:.3}), so they mean little \
             on their own; try a lower rank or non-negativity"
        )
    });
    let degenerate = degenerate.or_else(|| {
        let r = present[find_hidden_component(problem, &factors)?];
        Some(format!(
            "component {r} lies almost wholly in the missing entries, so its weight and the imputed \
             values mean little; try a lower rank or a weight penalty"
        ))
    });
    let surplus = (needed < rank).then(|| {
        let surplus = rank - needed;
        format!("the data supports {needed} of the {rank} components; {surplus} fit only noise, or nothing")
    });
    let relative_error = problem.data.normalize(squared_error).sqrt();
    let shifted = find_shifted_pair(&factors, relative_error).map(|(r, s, mode)| {
        let (r, s) = (present[r], present[s]);
        format!(
            "components {r} and {s} may be one component that shifts along mode {mode} from slice to \
             slice; PARAFAC2 (`parafac2`) allows that"
        )
    });
    let found = [
        (WarningKind::Degenerate, degenerate),
        (WarningKind::SurplusRank, surplus),
        (WarningKind::NotUnique, why_not_unique(problem, &factors, &present)),
        (WarningKind::NotTrilinear, shifted),
    ];
    found
        .into_iter()
        .filter_map(|(kind, message)| Some(Warning { kind, message: message? }))
        .collect()
}

/// A component that is heavier than the data, with under a hundredth of its squared norm observed.
fn find_hidden_component<W: Wide>(problem: &Problem<W>, factors: &[Mat<W>]) -> Option<usize> {
    let (weights, observed_fraction) = (weights(factors), problem.statistics().observed_fraction());
    let is_heavy =
        |r: usize| observed_fraction * weights[r] * weights[r] > problem.data.squared_norm;
    if !problem.objective.is_masked() || !(0..weights.len()).any(is_heavy) {
        return None;
    }
    let observed = compute_observed_norms(problem.data.tensor, factors);
    (0..weights.len())
        .find(|&r| is_heavy(r) && observed[r] < 0.01 * observed_fraction * weights[r] * weights[r])
}

/// `indices` holds each component's index in the caller's model.
fn why_not_unique<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    indices: &[usize],
) -> Option<String> {
    let rank = rank_of(factors);
    let mut lengths: Vec<_> = problem.data.full_shape.iter().copied().filter(|&n| n > 1).collect();
    lengths.sort_unstable();
    let others = &lengths[..lengths.len().saturating_sub(1)];
    if rank < 2 || problem.objective.count_fixed_components() >= rank {
        return None;
    }
    if lengths.len() < 3 {
        return Some("a matrix has many decompositions that fit equally well".into());
    }
    // Beyond this, the span of the components in the shorter modes holds other rank-one tensors.
    let most = others.iter().product::<usize>() - others.iter().map(|n| n - 1).sum::<usize>();
    if rank > most
        || problem.statistics().count_parameters(rank) > problem.statistics().observed_count()
    {
        return Some(format!("the observed entries are too few to determine {rank} components"));
    }
    let cosines: Vec<_> = factors.iter().map(|factor| gram(&unit(factor))).collect();
    let distinct =
        |r, s| cosines.iter().filter(|cosine| cosine[(r, s)].abs2() < 1.0 - 1e-6).count();
    let (r, s) = component_pairs(rank).find(|&(r, s)| distinct(r, s) < 3)?;
    let (r, s) = (indices[r], indices[s]);
    Some(format!(
        "components {r} and {s} differ in fewer than three modes, so they can be mixed freely"
    ))
}

/// One warning for each mode that has slices with no observed entry.
pub(crate) fn check_unobserved_slices<W: Wide>(tensor: tensor_core::TensorRef<W>) -> Vec<Warning> {
    let about = |(mode, counts): (usize, Vec<f64>)| {
        let empty: Vec<_> = (0..counts.len()).filter(|&i| counts[i] == 0.0).collect();
        let listed: Vec<_> = empty.iter().take(10).map(usize::to_string).collect();
        let more = if empty.len() > 10 {
            format!(" and {} more", empty.len() - 10)
        } else {
            String::new()
        };
        let message = format!(
            "mode {mode} has no observed entry at index {}{more}; the factor is zero there, unless a constraint sets it",
            listed.join(", ")
        );
        (!empty.is_empty()).then_some(Warning { kind: WarningKind::Unobserved, message })
    };
    count_observed_entries(tensor, true).into_iter().enumerate().filter_map(about).collect()
}
