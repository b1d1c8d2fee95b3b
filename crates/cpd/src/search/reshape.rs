//! Moves that change a model's components: growing, repairing, trimming and padding.

use tensor_core::linalg::select_columns;
use tensor_core::random::Rng;
use tensor_core::{Kruskal, Wide};

use super::entanglement::find_entangled_components;
use super::prune::{prune, without_one_of, without_surplus};
use super::residual::Residual;
use super::status::is_same_minimum;
use super::{MAX_EASY_STEPS, Search};
use crate::control::Stop;
use crate::error::Error;
use crate::model::canonical::canonical;
use crate::model::compare::compare;
use crate::model::factors::{Factors, cancelling_pair, empty, joined, rank_of, weights};
use crate::options::Method;
use crate::planner::{SolverKind, select_solver};
use crate::problem::Problem;
use crate::solver::{Candidate, Distance, solve};

/// A component whose weight is below this fraction of the norm is dead: no solver moves it.
const MIN_RELATIVE_WEIGHT: f64 = 1e-12;
/// The components that one repair can exchange.
const MAX_SWAPS: usize = 8;
/// The steps between two additions to a growing model.
const GROWTH_STEPS: usize = 6;
/// The penalty ratio between two additions.
const GROWTH_PENALTY_RATIO: f64 = 0.01;
/// The steps in which added components show their worth.
const TRIAL_STEPS: usize = 25;
/// The penalty ratio of those steps. It favours dividing a heavy component to patching it with light ones.
const TRIAL_PENALTY_RATIO: f64 = 0.03;
/// The failed repairs in a row after which another start is more likely to succeed.
const MAX_FAILED_REPAIRS: usize = 4;
/// The fraction of the noise gain below which constrained components only divide others.
const MIN_CONSTRAINED_GAIN: f64 = 0.5;

impl<W: Wide> Search<'_, W> {
    /// The number of components that a move adds at once.
    fn get_batch_size(&self) -> usize {
        (self.rank / 8).max(1)
    }

    /// The model with `count` more components, each fitted to what the others leave.
    pub(super) fn add_components(
        &self,
        factors: &Factors<W>,
        count: usize,
        rng: &mut Rng,
    ) -> Result<Factors<W>, Error> {
        let mut factors = factors.clone();
        for _ in (0..count).take_while(|_| !self.driver.is_cancelled()) {
            let term =
                Residual::new(self.problem, &factors)?.find_strongest_term(f64::INFINITY, rng);
            factors = joined(&factors, &term.factors);
        }
        Ok(factors)
    }

    /// The model with each component of no weight replaced by a fit to the residual, if it has any
    /// such component and the residual is not zero.
    pub(crate) fn revive_components(
        &self,
        factors: &Factors<W>,
        rng: &mut Rng,
    ) -> Result<Option<Factors<W>>, Error> {
        let weights = weights(factors);
        let min_weight = MIN_RELATIVE_WEIGHT * self.problem.data.squared_norm.sqrt();
        let live: Vec<_> = (0..weights.len()).filter(|&r| weights[r] > min_weight).collect();
        let kept: Factors<W> = factors.iter().map(|factor| select_columns(factor, &live)).collect();
        if live.len() == weights.len()
            || self.problem.data.is_exact(self.problem.evaluate(&kept).squared_error)
        {
            return Ok(None);
        }
        self.add_components(&kept, weights.len() - live.len(), rng).map(Some)
    }

    /// A start that takes the components from the residual, strongest first, until it is clean.
    pub(super) fn grow_greedily(&self, rank: usize, rng: &mut Rng) -> Result<Factors<W>, Error> {
        let mut factors = self.add_components(
            &empty(self.problem.data.factor_lengths()),
            self.get_batch_size().min(rank),
            rng,
        )?;
        while rank_of(&factors) < rank && !self.driver.is_cancelled() {
            let smaller = self.fit_partial_model(factors)?;
            if self.is_clean(&smaller, rng)? {
                return Ok(smaller.factors);
            }
            factors = self.add_components(
                &smaller.factors,
                self.get_batch_size().min(rank - smaller.rank()),
                rng,
            )?;
        }
        Ok(factors)
    }

    /// A few steps on a growing model. With missing entries, a model that lacks components tends to
    /// diverge, so its steps are exact and penalized.
    fn fit_partial_model(&self, factors: Factors<W>) -> Result<Candidate<W>, Error> {
        let Problem { data, objective } = self.problem;
        if !objective.is_masked() || self.plan.second_order_solver != Some(SolverKind::ExactLm) {
            return self.descend(factors, Distance::Near, GROWTH_STEPS);
        }
        let problem = self
            .problem
            .with_penalty_ratio(GROWTH_PENALTY_RATIO, data.compute_squared_error(&factors));
        let driver = self.driver.preliminary(MAX_EASY_STEPS).with_min_tolerance(1e-3);
        solve(&problem, SolverKind::ExactLm, factors, Distance::Near, &driver)
    }

    /// While the residual holds a component: adds some, and if that exceeds the rank, drops those
    /// that are then missed least. Returns the best model, and whether its residual is clean.
    pub(super) fn repair(
        &self,
        mut best: Candidate<W>,
        rng: &mut Rng,
    ) -> Result<(Candidate<W>, bool), Error> {
        let mut failure_count = 0;
        while !self.driver.is_cancelled() {
            if failure_count == 0 && self.is_clean(&best, rng)? {
                return Ok((best, true));
            }
            let spare_rank = self.rank - best.rank();
            let max_rank =
                self.problem.objective.find_rank_limit().map_or(usize::MAX, |limit| limit.1);
            let max_count =
                if spare_rank > 0 { spare_rank } else { MAX_SWAPS.min(max_rank - self.rank) };
            let count = self.get_batch_size().min(max_count);
            if count == 0 {
                break;
            }
            let mut factors = match failure_count % 2 {
                0 => self.add_components(&best.factors, count, rng)?,
                _ => Residual::new(self.problem, &best.factors)?.divided(count, rng),
            };
            if spare_rank == 0 {
                let problem =
                    self.problem.with_penalty_ratio(TRIAL_PENALTY_RATIO, best.squared_error());
                let larger = Search::new(&problem, self.rank, self.driver).descend(
                    factors,
                    Distance::Near,
                    TRIAL_STEPS,
                )?;
                factors =
                    prune(self.problem, &larger.factors, larger.rank() - self.rank, f64::INFINITY);
            }
            let next = self.converge(factors, Distance::Near)?;
            if next.objective() < best.objective() && next.rank() <= self.rank {
                let has_moved =
                    next.rank() > best.rank() || !is_same_minimum(self.problem, &next, &best);
                best = next.after(&best.summary);
                if has_moved {
                    failure_count = 0;
                    continue;
                }
            }
            // A component that does nothing, beside a residual that holds one, is a sure sign of
            // a local minimum, and worth more attempts. Dividing is also tried at high rank, and where
            // the residual is mostly one term.
            failure_count += 1;
            let is_worth_retrying = self.has_surplus(&best)
                || failure_count == 1
                    && (self.plan.is_high_rank || self.lacks_component(&best, rng)?);
            if failure_count == MAX_FAILED_REPAIRS || spare_rank > 0 || !is_worth_retrying {
                break;
            }
        }
        Ok((best, false))
    }

    /// Where the rank allows, divides components while that gains more than noise would.
    pub(super) fn divide(
        &self,
        mut best: Candidate<W>,
        rng: &mut Rng,
    ) -> Result<Candidate<W>, Error> {
        while (1..self.rank).contains(&best.rank())
            && !self.problem.data.is_exact(best.squared_error())
            && !self.driver.is_cancelled()
        {
            let factors = Residual::new(self.problem, &best.factors)?.divided(1, rng);
            let next = self.descend(factors, Distance::Near, TRIAL_STEPS)?;
            let noise = 0.8 * self.problem.estimate_noise_gain(best.squared_error(), best.rank());
            if next.rank() == best.rank()
                || next.squared_error() > best.squared_error() - noise
                || cancelling_pair(&next.factors).is_some()
            {
                break;
            }
            // The halves can also gain by standing in for a weak component that the model lacks.
            let extended = self.add_components(&best.factors, 1, rng)?;
            let added = self.descend(extended, Distance::Near, TRIAL_STEPS)?;
            let is_as_good = added.squared_error() <= next.squared_error();
            best = if is_as_good { added } else { next }.after(&best.summary);
        }
        Ok(best)
    }

    /// Drops components from a model with a clean residual for as long as that stays clean.
    pub(super) fn trim(
        &self,
        mut best: Candidate<W>,
        rng: &mut Rng,
    ) -> Result<Candidate<W>, Error> {
        'smaller: while best.rank() > 1 && !self.driver.is_cancelled() {
            for factors in self.list_reductions(&best) {
                let smaller = self.converge(factors, Distance::Near)?;
                let dropped = (best.rank() - smaller.rank()) as f64;
                let as_good = match self.problem.data.is_exact(best.squared_error()) {
                    true => self.problem.data.is_exact(smaller.squared_error()),
                    false => {
                        smaller.objective() - best.objective()
                            <= 3.0
                                * dropped
                                * self
                                    .problem
                                    .estimate_noise_gain(best.squared_error(), best.rank())
                    }
                };
                if as_good && dropped > 0.0 && self.is_clean(&smaller, rng)? {
                    best = smaller.after(&best.summary);
                    continue 'smaller;
                }
            }
            break;
        }
        Ok(best)
    }

    /// The smaller models that are worth a try, the smallest first. A surplus component that is
    /// entangled with true ones seems costly to drop until they have all been fitted again.
    fn list_reductions(&self, best: &Candidate<W>) -> Vec<Factors<W>> {
        let (problem, factors) = (self.problem, &best.factors);
        let minimal = without_surplus(problem, factors, best.squared_error());
        let dropped = best.rank() - rank_of(&minimal);
        let group = cancelling_pair(factors)
            .map(|(r, s, _)| vec![r, s])
            .or_else(|| find_entangled_components(factors));
        // The multilinear rank shows that an exact model is minimal, up to the longest mode.
        let unproven = problem.data.is_exact(best.squared_error())
            && problem.data.factor_lengths().iter().all(|&length| length < best.rank());
        let one_less = best.rank() < self.rank && !problem.data.is_exact(best.squared_error())
            || unproven
            || dropped > 0;
        let reductions = [
            (dropped > 1).then_some(minimal),
            group.and_then(|group| without_one_of(problem, factors, &group)),
            one_less.then(|| prune(problem, factors, 1, f64::INFINITY)),
        ];
        reductions.into_iter().flatten().filter(|smaller| rank_of(smaller) < best.rank()).collect()
    }

    /// Fills a model that needs fewer components than were asked for with fits to the noise.
    pub fn pad(&self, minimal: Candidate<W>, rng: &mut Rng) -> Result<Candidate<W>, Error> {
        if minimal.rank() == self.rank || self.problem.data.is_exact(minimal.squared_error()) {
            return Ok(minimal);
        }
        let greedy = self.add_components(&minimal.factors, self.rank - minimal.rank(), rng)?;
        let limit = (2_000_000_000 / self.problem.statistics().count_pass_operations(self.rank))
            .clamp(10, 200);
        let driver = self.driver.with_soft_limit(limit);
        let joint = solve(
            self.problem,
            select_solver(&self.problem.statistics(), Method::Auto),
            greedy.clone(),
            Distance::Near,
            &driver,
        )?;
        let noise = (self.rank - minimal.rank()) as f64
            * self.problem.estimate_noise_gain(minimal.squared_error(), minimal.rank());
        let is_general = self.problem.objective.is_general();
        let is_suspect = cancelling_pair(&joint.factors).is_some()
            || match is_general && !self.problem.objective.has_factor_penalties() {
                // A constraint can determine components that are too weak or too collinear without it.
                // Under a penalty, they can also gain by reshaping the true ones.
                true => minimal.objective() - joint.objective() < MIN_CONSTRAINED_GAIN * noise,
                false => {
                    minimal.rank() > 1 && minimal.squared_error() - joint.squared_error() < noise
                        || find_entangled_components(&joint.factors).is_some()
                }
            };
        // An orthogonal factor keeps components apart by itself.
        if minimal.rank() == 0
            || self.problem.objective.find_rank_limit().is_some()
            || !is_suspect
            || are_leading_components_kept(&minimal.factors, &joint.factors)?
        {
            return Ok(joint.after(&minimal.summary));
        }
        // The surplus components have fed on true ones, for a gain that is only noise.
        if is_general {
            // The greedy terms ignore the constraints that couple components, and the penalties.
            return Ok(minimal);
        }
        let mut padded = Candidate::evaluate(self.problem, greedy).after(&minimal.summary);
        padded.summary.stop = Stop::Stalled;
        Ok(padded)
    }
}

/// Whether the heaviest components of `larger` are still those of `minimal`.
fn are_leading_components_kept<W: Wide>(
    minimal: &Factors<W>,
    larger: &Factors<W>,
) -> Result<bool, Error> {
    let model = |factors: &Factors<W>| canonical(Kruskal::from_factors(factors.clone())?, &[]);
    let heaviest = model(larger)?.select(&Vec::from_iter(0..rank_of(minimal)));
    Ok(compare(&model(minimal)?, &heaviest)?.worst_mode_db().iter().all(|&db| db > 20.0))
}
