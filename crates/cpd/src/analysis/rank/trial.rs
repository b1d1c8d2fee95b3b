//! The fits that make one row of the table.

use tensor_core::linalg::scale_columns;
use tensor_core::random::{seeded, uniform};
use tensor_core::{Kruskal, Tensor, TensorRef, Wide};

use super::RankRow;
use crate::analysis::core_consistency::core_consistency;
use crate::analysis::guided::decompose_guided;
use crate::analysis::{Normalized, checkpoint, relative};
use crate::driver::Driver;
use crate::error::Error;
use crate::model::compare::compare;
use crate::model::factors::rank_of;
use crate::options::{DecomposeOptions, ObjectiveSettings};
use crate::pipeline::{Fit, fit_problem};
use crate::problem::Problem;
use crate::search::{Search, without_surplus};
use crate::solver::Candidate;
use crate::validation::ValidatedTensor;
use crate::warnings::WarningKind;

/// The share of the entries that is held out.
const HELD_OUT: f64 = 0.1;

/// A row of the table, with what else the suggestion needs.
pub(super) struct Trial<W> {
    pub row: RankRow,
    pub model: Kruskal<W>,
    /// Whether the residual holds no component, only noise.
    pub clean: bool,
    /// The number of components that gain more than a fit to noise would.
    pub supported: usize,
    /// Whether some mode is non-negative.
    pub constrained: bool,
}

impl<W> Trial<W> {
    pub fn warns(&self, kind: WarningKind) -> bool {
        self.row.warnings.iter().any(|warning| warning.kind == kind)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// The fit that the user would get.
    First,
    /// One from other starts, without the last digits.
    Second,
    /// The same with a short search.
    Quick,
}

pub(super) struct Trials<'a, W: Wide> {
    /// With the entry weights, if there are any.
    pub problem: Problem<'a, W>,
    /// The same tensor without them.
    pub values: TensorRef<'a, W>,
    /// What the entry weights of `problem` have been divided by.
    pub max_weight: f64,
    /// A complete copy of the tensor to search on, if the caller has one.
    pub guide: Option<TensorRef<'a, W>>,
    pub settings: &'a ObjectiveSettings,
    pub driver: Driver,
}

impl<W: Wide> Trials<'_, W> {
    /// A copy of the tensor without the entries that are held out.
    pub fn training_tensor(&self) -> Result<Tensor<W>, Error> {
        let mut tensor = self.values.to_tensor::<W>()?;
        let rng = &mut seeded(self.driver.settings().seed);
        for run in tensor.data_mut().chunks_mut(4096) {
            let draws = uniform::<f64>(run.len(), 1, rng);
            let held = run.iter_mut().zip(draws.col_as_slice(0)).filter(|&(_, &x)| x < HELD_OUT);
            held.for_each(|(entry, _)| *entry = W::real(f64::NAN));
        }
        Ok(tensor)
    }

    /// One fit, and no second.
    pub fn single(&self, rank: usize) -> Result<Trial<W>, Error> {
        self.assess_fit(self.fit(self.values, rank, Turn::First)?)
    }

    /// One fit where `problem` is a compression. Its error includes what that left out.
    pub fn fit_compressed(&self, rank: usize) -> Result<Trial<W>, Error> {
        let options = DecomposeOptions::default().control(self.driver.create_nested_control());
        let driver = Driver::new(&options.control)?;
        let fit = fit_problem(&self.problem, 1.0, rank, None, &options, &driver)?;
        checkpoint(&self.driver, 0)?;
        self.assess_fit(fit)
    }

    fn assess_fit(&self, fit: Fit<W>) -> Result<Trial<W>, Error> {
        let rank = fit.model.rank();
        let model = Normalized::new(&fit.model, 1.0);
        let candidate = Candidate::evaluate(&self.problem, model.balanced());
        let search = Search::new(&self.problem, rank, &self.driver);
        Ok(Trial {
            clean: search.is_clean(&candidate, &mut seeded(self.driver.settings().seed))?,
            supported: rank_of(&without_surplus(
                &self.problem,
                &candidate.factors,
                candidate.squared_error(),
            )),
            constrained: self.problem.objective.is_constrained(),
            row: RankRow {
                rank,
                relative_error: Some(fit.relative_error),
                core_consistency: core_consistency(&self.problem, &model, &self.driver)?,
                warnings: fit.warnings,
                ..RankRow::default()
            },
            model: fit.model,
        })
    }

    /// The agreement of `model` with a second fit to the whole tensor.
    pub fn agreement(&self, model: &Kruskal<W>) -> Result<f64, Error> {
        worst_match(model, &self.fit(self.values, model.rank(), Turn::Second)?.model)
    }

    /// One fit to the whole tensor, and a second to `training`.
    pub fn with_held_out(&self, rank: usize, training: TensorRef<W>) -> Result<Trial<W>, Error> {
        let (first, second) =
            rayon::join(|| self.single(rank), || self.fit(training, rank, Turn::Quick));
        let mut trial = first?;
        let mut second = match second {
            Err(Error::NothingObserved) => return Ok(trial),
            second => second?.model,
        };
        // A quick fit that the first one beats on its own entries has ended in a poor minimum.
        let weighted = ValidatedTensor::new(training)?
            .with_weights(self.settings.arrays.entry_weights.as_deref())?;
        let unit = weighted.scale().powi(2) * weighted.max_weight() / self.max_weight;
        let distance = |model: &Kruskal<W>| {
            let mut factors = model.to_weighted_factors();
            scale_columns(&mut factors[0], |_| weighted.scale().recip());
            unit * weighted.tensor().squared_distance(&factors)
        };
        if distance(&second)
            > 1.01 * distance(&trial.model) + 1e-12 * self.problem.data.squared_norm
        {
            second = self.fit(training, rank, Turn::Second)?.model;
        }
        let factors = second.to_weighted_factors();
        let error = self.problem.data.tensor.squared_distance(&factors) - distance(&second);
        let norm = self.problem.data.squared_norm - unit * weighted.squared_norm();
        trial.row.agreement = Some(worst_match(&trial.model, &second)?);
        trial.row.held_out_error =
            (norm > 1e-12 * self.problem.data.squared_norm).then(|| relative(error, norm));
        Ok(trial)
    }

    fn fit(&self, tensor: TensorRef<W>, rank: usize, turn: Turn) -> Result<Fit<W>, Error> {
        checkpoint(&self.driver, 0)?;
        let control = self.driver.settings();
        let mut options = DecomposeOptions::default().control(self.driver.create_nested_control());
        options.settings.objective = self.settings.clone();
        // A rank below the number of known columns takes the first of them.
        for columns in options.settings.objective.arrays.fixed.values_mut() {
            columns.truncate(columns.nrows(), columns.ncols().min(rank));
        }
        if turn != Turn::First {
            options =
                options.seed(control.seed.wrapping_add(1)).tolerance(control.tolerance.max(1e-4));
            options.settings.starts = (turn == Turn::Quick).then_some(2);
        }
        let fit = decompose_guided(tensor, self.guide, rank, &options)?;
        if self.driver.is_cancelled() { Err(self.driver.cancellation_error()) } else { Ok(fit) }
    }
}

/// The factor match score of the pair of components that match worst.
fn worst_match<W: Wide>(first: &Kruskal<W>, second: &Kruskal<W>) -> Result<f64, Error> {
    let mut pairs = compare(first, second)?.permutation.into_iter().enumerate();
    pairs.try_fold(1.0, |worst: f64, (r, s)| {
        Ok(worst.min(compare(&first.select(&[r]), &second.select(&[s]))?.factor_match_score))
    })
}
