//! The verbs `extract` and `split`: the checks, and the choice between a split and a full fit.

use cpd::internal::require_resident;
use std::fmt::Display;

use cpd::internal::{Driver, ValidatedTensor};
use cpd::{Settings, Stop, Warning, WarningKind, WeightPenalty, canonical};
use tensor_core::random::seeded;
use tensor_core::{Kruskal, TensorOperator, TensorRef, Tucker, Wide};

use crate::full_fit::FullFit;
use crate::separate::{Choice, Request, Separation};
use crate::verify::{Evidence, MIN_VERIFIED_DB, list_accuracy_by_mode};
use crate::working::second_largest;
use crate::{Error, ExtractOptions, Extraction, ExtractionMethod, Split, SplitMethod};

/// Finds a few of the `rank` components of `tensor`, without fitting the rest.
///
/// NaN marks a missing entry. With any, or with constraints, the components come from a fit of all of them.
pub fn extract<W: Wide>(
    tensor: impl TensorOperator<W>,
    rank: usize,
    options: &ExtractOptions<W>,
) -> Result<Extraction<W>, Error> {
    Ok(run(require_resident(&tensor)?, rank, options, false)?.0)
}

/// Splits `tensor` into two Tucker blocks: the components that [`extract`] finds, and the rest.
pub fn split<W: Wide>(
    tensor: impl TensorOperator<W>,
    rank: usize,
    options: &ExtractOptions<W>,
) -> Result<Split<W>, Error> {
    let (extraction, blocks) = run(require_resident(&tensor)?, rank, options, true)?;
    let [block, rest] = blocks.expect("the blocks were asked for");
    Ok(Split { block, rest, extraction })
}

type Outcome<W> = (Extraction<W>, Option<[Tucker<W>; 2]>);

fn run<W: Wide>(
    tensor: TensorRef<W>,
    rank: usize,
    options: &ExtractOptions<W>,
    with_blocks: bool,
) -> Result<Outcome<W>, Error> {
    let driver = Driver::new(&options.control)?;
    let validated = ValidatedTensor::new(tensor)?;
    validated.check_rank(rank)?;
    let count = checked_count(rank, options, with_blocks)?;
    let near =
        options.near.as_ref().map(|near| checked_near(near, tensor.shape(), count)).transpose()?;
    let request = Request {
        tensor: validated.tensor(),
        squared_norm: validated.squared_norm(),
        rank,
        count,
        choice: near.as_ref().map_or(Choice::Strongest, Choice::Near),
        paper: options.settings.method == SplitMethod::Asu,
        allow_single: validated.suits_single_precision()
            && options.control.settings.tolerance >= Settings::default().tolerance,
        last_resort: options.settings.method != SplitMethod::Auto,
        driver: &driver,
    };
    let objective = &options.settings.objective;
    let is_penalized =
        matches!(objective.weight_penalty, WeightPenalty::Fixed(value) if value != 0.0);
    let separation = match options.settings.method {
        _ if validated.missing_count() > 0 || validated.squared_norm() == 0.0 => None,
        SplitMethod::Auto if is_penalized || objective.is_constrained() => None,
        method if objective.is_constrained() => {
            return Err(reject_method(method, "a fit without constraints or entry weights"));
        }
        method if is_penalized => {
            return Err(reject_method(method, "a weight penalty of 0 or auto"));
        }
        SplitMethod::Auto => separate_if_right(&request),
        method => Some(separate_as_asked(&request, method)?),
    };
    let (mut extraction, mut blocks) = match separation {
        Some(separation) => {
            let blocks = with_blocks.then(|| separation.blocks(request.tensor)).transpose()?;
            (describe(&request, separation), blocks)
        }
        None => {
            let fit =
                FullFit::new(&request, &options.to_fit_options(driver.create_nested_control()))?;
            let blocks = with_blocks.then(|| fit.blocks(tensor.layout())).transpose()?;
            (
                fit.into_extraction(&request, (!objective.is_general()).then_some(&validated))?,
                blocks,
            )
        }
    };
    tensor.check_status()?;
    if validated.scale() != 1.0 {
        let (weights, factors) = extraction.model.into_parts();
        extraction.model =
            Kruskal::new(weights.iter().map(|w| w * validated.scale()).collect(), factors)?;
        blocks = blocks.map(|both| both.map(|block| scaled(block, validated.scale())));
    }
    Ok((extraction, blocks))
}

pub(crate) fn checked_count<W: Wide>(
    rank: usize,
    options: &ExtractOptions<W>,
    with_blocks: bool,
) -> Result<usize, Error> {
    let of_near =
        options.near.as_ref().map(Kruskal::rank).filter(|count| (1..rank).contains(count));
    let count = options.settings.count.or(of_near).unwrap_or(if rank < 4 { 1 } else { 2 });
    let needs_rest = with_blocks || options.settings.method != SplitMethod::Auto;
    let max_count = rank.saturating_sub(usize::from(needs_rest));
    if (1..=max_count).contains(&count) {
        return Ok(count);
    }
    let expected = match count {
        0 => "at least 1".into(),
        _ if count > rank => format!("at most the rank, {rank}"),
        _ => "below the rank, or it leaves no rest (decompose finds all components)".into(),
    };
    Err(Error::invalid_value("the count", expected, count))
}

/// The first `count` components, with unit columns.
pub(crate) fn checked_near<W: Wide>(
    near: &Kruskal<W>,
    shape: &[usize],
    count: usize,
) -> Result<Kruskal<W>, Error> {
    if near.shape() != shape {
        return Err(Error::shape_mismatch("the model to start near", shape, &near.shape()));
    }
    if near.rank() < count {
        let parameter = "the rank of the model to start near";
        return Err(Error::invalid_value(parameter, format!("{count} or more"), near.rank()));
    }
    let columns = near.select(&Vec::from_iter(0..count)).into_parts().1;
    let near = canonical(Kruskal::from_factors(columns)?, &[])?;
    if near.weights().contains(&0.0) {
        return Err(Error::invalid_value(
            "each column of the model to start near",
            "nonzero",
            "a column of zeros",
        ));
    }
    Ok(near)
}

/// The error of a named method whose `requirement` does not hold.
pub(crate) fn reject_method(method: impl Display, requirement: impl Display) -> Error {
    Error::unsupported(method, format!("{requirement}; the method auto has no such limit"))
}

/// Why no split of `count` components can be tried, if so.
pub(crate) fn obstacle(shape: &[usize], rank: usize, count: usize) -> Option<String> {
    if shape.iter().filter(|&&length| length > 1).count() < 3 {
        return Some(format!("three modes longer than 1, but the shape is {shape:?}"));
    }
    // The rank may be overstated, so a mode that is a little short still deserves a try.
    let reached = second_largest(shape);
    (reached <= count || 3 * reached < 2 * rank).then(|| too_short(shape, rank))
}

fn too_short(shape: &[usize], rank: usize) -> String {
    format!("two modes of length {rank} or more, but the shape is {shape:?}")
}

/// Why the paper's update does not apply, if so.
fn obstacle_to_paper<W: Wide>(shape: &[usize], rank: usize, count: usize) -> Option<String> {
    if W::COMPLEX {
        Some("real data".into())
    } else if shape.len() != 3 || shape.iter().any(|&length| length < rank) {
        Some(format!("exactly three modes, of length {rank} or more, but the shape is {shape:?}"))
    } else if count > 2 || 2 * count > rank {
        Some(format!("a count of 1 or 2 that is at most half the rank, not {count} of {rank}"))
    } else {
        None
    }
}

fn separate_as_asked<W: Wide>(
    request: &Request<W>,
    method: SplitMethod,
) -> Result<Separation<W>, Error> {
    let Request { tensor, rank, count, driver, .. } = *request;
    let of_paper = request.paper.then(|| obstacle_to_paper::<W>(tensor.shape(), rank, count));
    if let Some(need) = of_paper.flatten().or_else(|| obstacle(tensor.shape(), rank, count)) {
        return Err(reject_method(method, need));
    }
    let separation = request.separate(&mut seeded(driver.settings().seed))?;
    if second_largest(tensor.shape()) < rank && !separation.attempt.is_accurate() {
        return Err(reject_method(method, too_short(tensor.shape(), rank)));
    }
    Ok(separation)
}

/// A split, if it is much cheaper than a full fit and gives the right components beyond doubt.
fn separate_if_right<W: Wide>(request: &Request<W>) -> Option<Separation<W>> {
    const LEAST_RANK: usize = 24;
    const COMPONENTS_PER_EXTRACTED: usize = 14;
    /// A split that needs more is ill-conditioned, and by then has cost more than a full fit.
    const MOST_SWEEPS: usize = 40;
    let Request { tensor, rank, count, driver, .. } = *request;
    let pays = rank >= LEAST_RANK.max(COMPONENTS_PER_EXTRACTED * count);
    if !pays || obstacle(tensor.shape(), rank, count).is_some() {
        return None;
    }
    // The blocks' error is only this fraction of a whole model's, to which the tolerance refers.
    let error_fraction = (tensor.order() * count) as f64 / rank as f64;
    let tolerance = driver.settings().tolerance / error_fraction;
    let capped = driver.with_soft_limit(MOST_SWEEPS).with_min_tolerance(tolerance);
    let request = Request { driver: &capped, ..*request };
    // A split that breaks down is one more reason for the full fit, which reports its own faults.
    let separation = request.separate(&mut seeded(driver.settings().seed)).ok()?;
    let own_limit = capped.settings().max_iterations != driver.settings().max_iterations;
    let cut_short = own_limit && separation.attempt.run.stop == Stop::MaxIterations;
    (separation.attempt.is_right() && !cut_short || driver.is_cancelled()).then_some(separation)
}

fn describe<W: Wide>(request: &Request<W>, separation: Separation<W>) -> Extraction<W> {
    let Separation { attempt, rank, squared_error, .. } = separation;
    let stop = request.driver.get_cancellation().unwrap_or(attempt.run.stop);
    let mut warnings = Vec::from_iter(Warning::for_stop(stop));
    let mut warn = |kind, message| warnings.push(Warning { kind, message });
    let Settings { tolerance, max_iterations, .. } = request.driver.settings();
    let limited = tolerance == 0.0 || max_iterations < Settings::default().max_iterations;
    if let Some(r) = attempt.evidence.iter().position(|evidence| !evidence.is_verified()) {
        let message = match attempt.evidence[r].get_worst_db() {
            db @ ..MIN_VERIFIED_DB => format!(
                "component {r} may be wrong: its predicted accuracy is {db:.0} dB, where \
                 {MIN_VERIFIED_DB} dB are needed; the method auto would fit all components"
            ),
            _ => format!(
                "component {r} could be the sum of two that nearly coincide, as the data does not \
                 show all {} components",
                request.rank
            ),
        };
        warn(WarningKind::Unverified, message);
    } else if !attempt.as_chosen {
        let doubt = match request.choice {
            Choice::Near(_) => "are far from the given ones",
            _ => "may not be the strongest",
        };
        warn(
            WarningKind::Unverified,
            format!("these are components of the tensor, but they {doubt}"),
        );
    }
    if rank < request.rank {
        let stated = request.rank;
        warn(
            WarningKind::SurplusRank,
            format!("only {rank} of the {stated} components show above the noise"),
        );
    }
    Extraction {
        method: ExtractionMethod::Split(if request.paper {
            SplitMethod::Asu
        } else {
            SplitMethod::AsuExact
        }),
        plan: None,
        weight_penalty: 0.0,
        relative_error: (squared_error / request.squared_norm).sqrt(),
        iterations: attempt.run.history.len() + if limited { 0 } else { attempt.start_sweeps },
        stop,
        warnings,
        missing: 0,
        slice_ratios: attempt.slice_ratios,
        accuracy_db: list_accuracy_by_mode(&attempt.evidence),
        verified: attempt.evidence.iter().all(Evidence::is_verified),
        model: attempt.model,
    }
}

fn scaled<W: Wide>(block: Tucker<W>, scale: f64) -> Tucker<W> {
    let (mut core, bases) = block.into_parts();
    core.data_mut().iter_mut().for_each(|entry| *entry = entry.times(scale));
    Tucker::new(core, bases).expect("the shapes are unchanged")
}
