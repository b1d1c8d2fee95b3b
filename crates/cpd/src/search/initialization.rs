//! The initial factors of each start.

use tensor_core::Wide;
use tensor_core::linalg::scale_columns;
use tensor_core::random::{Rng, uniform};

use super::local::MAX_START_STEPS;
use super::surrogate::Surrogate;
use super::{MAX_EASY_STEPS, Search};
use crate::driver::Driver;
use crate::error::Error;
use crate::init::{Dtld, Initializer, Random, Spectra, Svd, whitened_model};
use crate::model::factors::{Factors, expand_factors, rank_of, unit};
use crate::planner::InitializerKind;
use crate::problem::Problem;
use crate::solver::{Candidate, Distance};

/// A whitened start of high rank that has neither converged nor reached this relative error after so
/// many steps is left for a continuation.
const CUTOFF_STEP: usize = 4;
const CUTOFF_ERROR: f64 = 0.35;
/// The multiply-adds of a pass from which a constrained start is first improved on surrogates.
const MIN_SURROGATE_PASS: usize = 1_000_000;
/// Each round on a surrogate multiplies the error of the imputation by the missing fraction.
const SURROGATE_ROUNDS: usize = 3;

/// What the starts of one search share.
pub(super) struct Starts<W: Wide> {
    /// The rank to start at, which is lower than the requested one where the spectra say so.
    pub rank: usize,
    /// Only a complete, unconstrained problem has them.
    spectra: Option<Spectra<W>>,
    surrogate: Option<Surrogate<W>>,
}

impl<W: Wide> Starts<W> {
    pub fn new(search: &Search<W>) -> Result<Self, Error> {
        let Search { problem, rank, .. } = *search;
        let needs_spectra = search.plan.initializers[0] != InitializerKind::Relaxed;
        let spectra =
            needs_spectra.then(|| Spectra::new(problem.select_precision(rank))).transpose()?;
        let rank = spectra.as_ref().map_or(rank, |spectra| spectra.supported_rank(rank));
        Ok(Self { rank, spectra, surrogate: None })
    }

    /// Prepares further starts, given the best model so far and whether every start reached it.
    pub fn update(
        &mut self,
        search: &Search<W>,
        best: &Candidate<W>,
        is_unanimous: bool,
        rng: &mut Rng,
    ) -> Result<(), Error> {
        self.rank = self.rank.max(best.rank());
        if !is_unanimous {
            // The surrogate can show that there are several minima, but may hide the best one.
            self.surrogate = None;
        } else if search.plan.allows_surrogate && self.surrogate.is_none() && best.rank() > 0 {
            // Values from the best model itself would draw every start to that model.
            let larger =
                search.descend(search.add_components(&best.factors, 2, rng)?, Distance::Near, 6)?;
            self.surrogate = Some(Surrogate::new(search, &larger.factors, rng)?);
        }
        Ok(())
    }

    /// Whether starts run on a surrogate. They are cheap, so more are affordable.
    pub fn uses_surrogate(&self) -> bool {
        self.surrogate.is_some()
    }

    /// Takes the start with this `index` to a minimum, after the `earlier` runs.
    pub fn run(
        &self,
        search: &Search<W>,
        index: usize,
        earlier: &[Candidate<W>],
        rng: &mut Rng,
    ) -> Result<Candidate<W>, Error> {
        if let Some(surrogate) = &self.surrogate {
            return surrogate
                .run_start(search, earlier, |inner| Self::new(inner)?.run(inner, index, &[], rng));
        }
        let (Search { problem, driver, .. }, rank) = (search, self.rank);
        let (factors, distance) = match (search.plan.get_initializer(index), &self.spectra) {
            (InitializerKind::Whitened, Some(spectra)) => {
                let factors =
                    whitened_model(problem.select_precision(rank), spectra, rank, rng, driver)?;
                if search.plan.is_high_rank {
                    let driver = &driver.with_cutoff(CUTOFF_STEP, CUTOFF_ERROR);
                    let search = Search { driver, plan: search.plan.clone(), ..*search };
                    return search.descend(factors, Distance::Near, MAX_EASY_STEPS);
                }
                (factors, Distance::Near)
            }
            (InitializerKind::Relaxed, _) => (fit_relaxed(search, index, rng)?, Distance::Near),
            (InitializerKind::Greedy, _) => (search.grow_greedily(rank, rng)?, Distance::Near),
            (InitializerKind::Continuation, _) => {
                (search.continue_from_random(rank, rng)?.end.factors, Distance::Near)
            }
            (InitializerKind::Dtld, _) => {
                (Dtld.initialize(problem.data.tensor, rank, rng, driver)?, Distance::Near)
            }
            (InitializerKind::Svd, _) => {
                (Svd.initialize(problem.data.tensor, rank, rng, driver)?, Distance::Far)
            }
            _ => (draw_random_factors(problem, rank, rng, driver)?, Distance::Far),
        };
        search.converge(factors, distance)
    }
}

/// The fit with no constraints and zero for the missing entries, from its start with this
/// `index`, adapted to the real problem.
fn fit_relaxed<W: Wide>(
    search: &Search<W>,
    index: usize,
    rng: &mut Rng,
) -> Result<Factors<W>, Error> {
    let Search { problem, rank, driver, .. } = *search;
    let (relaxed, statistics) = (problem.relaxed(), problem.statistics());
    let tucker = relaxed.compress(rank, rng)?;
    let core = tucker.as_ref().map_or(relaxed, |tucker| relaxed.on_core(tucker));
    let max_steps = if statistics.is_masked() { MAX_START_STEPS } else { MAX_EASY_STEPS };
    let inner_driver = driver.preliminary(max_steps);
    let inner = Search::new(&core, rank, &inner_driver);
    let mut factors = Starts { rank, ..Starts::new(&inner)? }.run(&inner, index, &[], rng)?.factors;
    for bases in tucker.iter().map(|tucker| tucker.bases()).chain(problem.data.bases) {
        factors = expand_factors(bases, &factors);
    }
    scale_columns(&mut factors[0], |_| statistics.observed_fraction().recip());
    let is_costly =
        statistics.is_constrained && statistics.count_pass_operations(rank) > MIN_SURROGATE_PASS;
    if search.plan.allows_surrogate && is_costly && rank_of(&factors) > 0 {
        for _ in (0..SURROGATE_ROUNDS).take_while(|_| !driver.is_cancelled()) {
            factors = Surrogate::new(search, &factors, rng)?.refit(search, &factors)?;
        }
    }
    if statistics.is_general && statistics.is_masked() {
        // Zeros for the missing entries distort weak components, which a constraint would then trap.
        let unconstrained =
            Problem { objective: problem.objective.without_constraints(), ..*problem };
        factors = Search::new(&unconstrained, rank, driver)
            .descend(factors, Distance::Near, MAX_EASY_STEPS)?
            .factors;
    }
    problem.objective.orient_columns(&mut factors);
    Ok(factors)
}

/// Random columns: uniform where they must not be negative, or where entries are missing.
pub(crate) fn draw_random_factors<W: Wide>(
    problem: &Problem<W>,
    rank: usize,
    rng: &mut Rng,
    driver: &Driver,
) -> Result<Factors<W>, Error> {
    if problem.statistics().is_plain() {
        return Random.initialize(problem.data.tensor, rank, rng, driver);
    }
    let lengths = problem.data.factor_lengths().iter();
    let mut factors: Factors<W> =
        lengths.map(|&length| unit(&uniform(length, rank, rng))).collect();
    scale_columns(&mut factors[0], |_| problem.data.squared_norm.sqrt() / rank as f64);
    Ok(factors)
}
