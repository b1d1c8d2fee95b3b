//! The routes of a [`FitPlan`] on a resident tensor.

use tensor_core::linalg::{product, qr, scale_columns, svd};
use tensor_core::random::Rng;
use tensor_core::{Kruskal, Mat, Tucker, Wide, compress};

use crate::control::Stop;
use crate::driver::Driver;
use crate::error::Error;
use crate::init::{Dtld, Initializer, Svd, Whitened};
use crate::model::canonical::canonical;
use crate::model::factors::{
    Factors, compute_squared_norm, empty, expand_factors, pad_with_zeros, rank_of,
};
use crate::options::{DecomposeOptions, Method, WeightPenalty};
use crate::planner::{FitPlan, Route, SolverKind};
use crate::problem::Problem;
use crate::search::{Search, SearchResult, draw_random_factors, run_search};
use crate::solver::{Candidate, Distance, solve};

/// The times that a run is continued with new components in place of dead ones.
const MAX_REVIVALS: usize = 5;
/// An initial model whose norm differs from the tensor's by more than this factor is rescaled.
const MAX_SCALE_MISMATCH: f64 = 10.0;

pub(super) struct Job<'a, W: Wide> {
    pub problem: &'a Problem<'a, W>,
    pub plan: &'a FitPlan,
    pub options: &'a DecomposeOptions<W>,
    pub initializer: Option<&'a dyn Initializer<W>>,
    /// What the caller's tensor has been divided by.
    pub scale: f64,
    pub driver: &'a Driver,
}

impl<W: Wide> Job<'_, W> {
    pub fn execute(&self, rng: &mut Rng) -> Result<SearchResult<W>, Error> {
        let Self { problem, plan, options, driver, .. } = *self;
        let compress = |shape: &Vec<usize>| compress(problem.data.tensor, shape, rng);
        let tucker = plan.core_shape.as_ref().map(compress).transpose()?;
        let mut result = match (plan.route, &plan.search) {
            (_, Some(search)) => {
                run_search(problem, tucker.as_ref(), plan.rank, search, driver, rng)?
            }
            (Route::Svd, _) => self.run_svd(tucker)?,
            (Route::Direct, _) => self.run_direct(rng)?,
            _ => Candidate::evaluate(problem, empty(problem.data.factor_lengths())).into(),
        };
        // A tolerance of 0 asks for the iterate after exactly `max_iterations`.
        if options.settings.objective.weight_penalty == WeightPenalty::Auto
            && driver.settings().tolerance > 0.0
        {
            result.best =
                Search::new(problem, plan.rank, driver).bound_weights(result.best, rng)?;
        }
        Ok(result)
    }

    /// Runs the caller's method or start, with no search.
    fn run_direct(&self, rng: &mut Rng) -> Result<SearchResult<W>, Error> {
        let Self { problem, plan, options, driver, .. } = *self;
        let search = Search::new(problem, plan.rank, driver);
        let mut runs = Vec::new();
        while runs.len() < options.settings.starts.unwrap_or(1)
            && (runs.is_empty() || !driver.is_cancelled())
        {
            let (mut factors, distance) = self.initialize(runs.len(), rng)?;
            problem.objective.orient_columns(&mut factors);
            problem.objective.project_columns(&mut factors);
            let factors = pad_with_zeros(&factors, plan.rank);
            let factors = search.revive_components(&factors, rng)?.unwrap_or(factors);
            let mut run = solve(problem, plan.solver, factors, distance, driver)?;
            for _ in 0..MAX_REVIVALS {
                let revived = search.revive_components(&run.factors, rng)?;
                let Some(factors) = revived.filter(|_| run.summary.stop == Stop::Converged) else {
                    break;
                };
                run = solve(problem, plan.solver, factors, Distance::Near, driver)?
                    .after(&run.summary);
            }
            runs.push(run);
        }
        Ok(SearchResult::select_best(problem, runs).expect("one start or more"))
    }

    /// The factors of the start with this `index`, on the direct route.
    fn initialize(&self, index: usize, rng: &mut Rng) -> Result<(Factors<W>, Distance), Error> {
        let Self { problem, plan, options, driver, .. } = *self;
        let (initializer, distance): (&dyn Initializer<W>, _) =
            match (self.initializer, options.settings.method) {
                (Some(initializer), _) => (initializer, Distance::Near),
                (None, Method::Dtld) => (&Dtld, Distance::Near),
                (None, Method::Lm) => (&Whitened, Distance::Near),
                (None, _) => (&Svd, Distance::Far),
            };
        Ok(match &options.init {
            Some(init) if index == 0 => (self.rescale_init(init)?, Distance::Near),
            _ if index == 0 || matches!(options.settings.method, Method::Dtld | Method::Split) => (
                initializer.initialize(problem.relaxed().data.tensor, plan.rank, rng, driver)?,
                distance,
            ),
            _ => (draw_random_factors(problem, plan.rank, rng, driver)?, Distance::Far),
        })
    }

    /// The factors of `init` in the units of the problem, or at its norm if they are far from that.
    fn rescale_init(&self, init: &Kruskal<W>) -> Result<Factors<W>, Error> {
        let nonneg = self.problem.objective.list_nonnegative_modes();
        let (weights, mut factors) = canonical(init.clone(), &nonneg)?.into_parts();
        let largest_weight = weights[0].max(f64::MIN_POSITIVE);
        scale_columns(&mut factors[0], |r| weights[r] / largest_weight);
        let model_norm = compute_squared_norm(&factors).max(1e-30).sqrt();
        let matching_scale = self.problem.data.squared_norm.sqrt() / model_norm;
        let given_scale = largest_weight / self.scale;
        let is_plausible = (1.0 / MAX_SCALE_MISMATCH..MAX_SCALE_MISMATCH)
            .contains(&(given_scale / matching_scale));
        scale_columns(&mut factors[0], |_| if is_plausible { given_scale } else { matching_scale });
        Ok(factors)
    }

    /// The truncated singular value decomposition.
    fn run_svd(&self, tucker: Option<Tucker<W>>) -> Result<SearchResult<W>, Error> {
        let (problem, driver, rank) = (self.problem, self.driver, self.plan.rank);
        let small = tucker.as_ref().map_or(problem.data.tensor, |tucker| tucker.core().dense());
        let mut factors = truncated_svd(small.unfold(0), rank)?;
        if let Some(tucker) = &tucker {
            factors = expand_factors(tucker.bases(), &factors);
        }
        let mut best =
            solve(problem, SolverKind::AcceleratedAls, factors, Distance::Close, driver)?;
        let [(left, upper), (right, lower)] = [0, 1].map(|mode| qr(best.factors[mode].as_ref()));
        let turned = truncated_svd(product(upper, lower.transpose()), rank_of(&best.factors))?;
        best.factors = expand_factors(&[left, right], &turned);
        Ok(SearchResult::from(best))
    }
}

/// At most `rank` components of a matrix, without those that are rounding error.
fn truncated_svd<W: Wide>(matrix: Mat<W>, rank: usize) -> Result<Factors<W>, Error> {
    let svd = svd(matrix.as_ref())?;
    let count =
        svd.values.iter().take(rank).filter(|&&value| value > 1e-14 * svd.values[0]).count();
    let mut left = svd.u.subcols(0, count).to_owned();
    scale_columns(&mut left, |r| svd.values[r]);
    Ok(vec![left, svd.v.subcols(0, count).conjugate().to_owned()])
}
