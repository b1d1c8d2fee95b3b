//! The evidence for each rank.

use cpd::internal::Driver;
use cpd::{Error, Warning};
use tensor_core::Kruskal;

use crate::fit::run_pipeline;
use crate::problem::Problem;
use crate::{Model, Options, Slices};

/// One row of [`tabulate_ranks`].
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RankRow {
    /// The number of components.
    pub rank: usize,
    /// `‖X − model‖ / ‖X‖` over the observed entries.
    pub relative_error: f64,
    /// In percent, for the CP model of the projected slices: near 100 where the components do not
    /// interact. There is none at rank 1, or if the columns of a factor are dependent, as they
    /// are with fewer slices than components.
    pub core_consistency: Option<f64>,
    /// The number of starts that were run.
    pub starts: usize,
    /// How many of them ended at the best error.
    pub agreed: usize,
    /// The warnings of the fit.
    pub warnings: Vec<Warning>,
}

/// Fits each rank from 1 to `max_rank`. A cancelled job returns the ranks that it has begun.
pub fn tabulate_ranks(
    slices: &Slices,
    max_rank: usize,
    options: &Options,
) -> Result<Vec<RankRow>, Error> {
    let driver = Driver::new(&options.control)?;
    slices.check_rank(max_rank)?;
    let create_row = |rank| {
        let fit = run_pipeline(slices, rank, options, &driver)?;
        let core_consistency = match compute_core_consistency(slices, &fit.model, &driver) {
            Err(_) if driver.is_cancelled() => None,
            result => result?,
        };
        let (relative_error, starts, agreed) = (fit.relative_error, fit.starts, fit.agreed);
        Ok(RankRow {
            rank,
            relative_error,
            core_consistency,
            starts,
            agreed,
            warnings: fit.warnings,
        })
    };
    (1..=max_rank).take_while(|&rank| rank == 1 || !driver.is_cancelled()).map(create_row).collect()
}

fn compute_core_consistency(
    slices: &Slices,
    model: &Model,
    driver: &Driver,
) -> Result<Option<f64>, Error> {
    let iterate = model.to_iterate(slices)?;
    let tensor = Problem::new(slices, [false; 3], 0.0).project(&iterate)?.tensor;
    let model = Kruskal::from_factors(iterate.factors)?;
    Ok(cpd::diagnose(tensor.view(), &model, &[], driver.create_nested_control())?.core_consistency)
}
