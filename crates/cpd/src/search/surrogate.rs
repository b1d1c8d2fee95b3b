//! The compression of a tensor whose few missing entries a model has imputed. Its minima are near
//! the real ones, and far cheaper to reach.

use tensor_core::linalg::product;
use tensor_core::random::Rng;
use tensor_core::{Mat, Tucker, Wide, compress};

use super::{MAX_EASY_STEPS, Search};
use crate::data::{FitData, impute};
use crate::error::Error;
use crate::model::factors::{Factors, compute_min_congruence, expand_factors};
use crate::planner::SolverKind;
use crate::problem::Problem;
use crate::solver::{Candidate, Distance, solve};

/// The congruence above which a minimum of the surrogate is one that is known already.
const MIN_KNOWN_CONGRUENCE: f64 = 0.98;

pub(super) struct Surrogate<W: Wide> {
    tucker: Tucker<W>,
    squared_norm: f64,
}

impl<W: Wide> Surrogate<W> {
    pub fn new(search: &Search<W>, model: &[Mat<W>], rng: &mut Rng) -> Result<Self, Error> {
        let imputed = impute(search.problem.data.tensor, model)?;
        let (tensor, widths) = (imputed.tensor(), vec![2 * search.rank + 4; model.len()]);
        Ok(Self { tucker: compress(tensor, &widths, rng)?, squared_norm: tensor.squared_norm() })
    }

    /// Runs `start` on the surrogate. Returns the real minimum that it leads to, which may be that of
    /// one of the `earlier` runs.
    pub fn run_start(
        &self,
        search: &Search<W>,
        earlier: &[Candidate<W>],
        start: impl FnOnce(&Search<W>) -> Result<Candidate<W>, Error>,
    ) -> Result<Candidate<W>, Error> {
        let problem = self.to_problem(search.problem);
        let mut factors = start(&Search::new(&problem, search.rank, search.driver))?.factors;
        if problem.data.bases.is_none() {
            factors = expand_factors(self.tucker.bases(), &factors);
        }
        let is_known = |run: &&Candidate<W>| {
            compute_min_congruence(&run.factors, &factors) > MIN_KNOWN_CONGRUENCE
        };
        match earlier.iter().filter(is_known).min_by(|a, b| a.objective().total_cmp(&b.objective()))
        {
            Some(known) => Ok(known.clone()),
            None => search.converge(factors, Distance::Near),
        }
    }

    /// The unconstrained minimum of the surrogate that `factors` lead to.
    pub fn refit(&self, search: &Search<W>, factors: &[Mat<W>]) -> Result<Factors<W>, Error> {
        let (problem, bases) = (self.to_problem(search.problem).relaxed(), self.tucker.bases());
        let projected =
            bases.iter().zip(factors).map(|(basis, factor)| product(basis.adjoint(), factor));
        let driver = search.driver.preliminary(MAX_EASY_STEPS);
        let fitted = solve(&problem, SolverKind::Lm, projected.collect(), Distance::Near, &driver)?;
        Ok(expand_factors(bases, &fitted.factors))
    }

    fn to_problem<'a>(&'a self, real: &Problem<'a, W>) -> Problem<'a, W> {
        let data = FitData { squared_norm: self.squared_norm, ..real.data };
        Problem { data, objective: real.objective.without_missing_entries() }.on_core(&self.tucker)
    }
}
