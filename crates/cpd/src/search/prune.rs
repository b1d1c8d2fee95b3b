//! Dropping the components that a model misses least.

use tensor_core::linalg::{Cholesky, column_norms, select_columns};
use tensor_core::{Mat, Wide};

use crate::model::factors::{Factors, grams, product_except, rank_of, weights};
use crate::problem::Problem;

/// Fitted jointly with the rest, a component can gain somewhat more from noise than on its own.
pub(super) const SURPLUS: f64 = 2.0;

/// The model without the components that gain no more than a fit to noise would.
pub(crate) fn without_surplus<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    squared_error: f64,
) -> Factors<W> {
    prune(problem, factors, rank_of(factors), cost_limit(problem, factors, squared_error, SURPLUS))
}

/// Whether some component gains no more than `times` what a fit to noise would.
pub(super) fn has_weak_component<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    squared_error: f64,
    times: f64,
) -> bool {
    let limit = cost_limit(problem, factors, squared_error, times);
    rank_of(factors) > 0
        && cheapest(factors, &|_| true).is_some_and(|cheapest| cheapest.cost <= limit)
}

fn cost_limit<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    squared_error: f64,
    times: f64,
) -> f64 {
    let noise = times * problem.estimate_noise_gain(squared_error, rank_of(factors));
    noise.max(1e-11 * problem.data.squared_norm) / problem.statistics().observed_fraction()
}

/// Drops up to `count` components, cheapest first, while each costs at most `limit` in squared error.
pub(super) fn prune<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    count: usize,
    limit: f64,
) -> Factors<W> {
    let mut factors = factors.to_vec();
    for _ in 0..count.min(rank_of(&factors)) {
        match cheapest(&factors, &|_| true).filter(|cheapest| cheapest.cost <= limit) {
            Some(cheapest) => factors = cheapest.apply(problem, factors),
            None => break,
        }
    }
    factors
}

/// The model without the cheapest of some components.
pub(super) fn without_one_of<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
    components: &[usize],
) -> Option<Factors<W>> {
    Some(cheapest(factors, &|r| components.contains(&r))?.apply(problem, factors.to_vec()))
}

/// Dropping a component, after which one mode's other columns take over what they can.
struct Removal<W> {
    component: usize,
    mode: usize,
    /// How much of the dropped column each other column takes.
    shares: Vec<W>,
    cost: f64,
}

impl<W: Wide> Removal<W> {
    fn apply(self, problem: &Problem<W>, mut factors: Factors<W>) -> Factors<W> {
        let dropped = factors[self.mode].col_as_slice(self.component).to_vec();
        for (r, share) in self.shares.into_iter().enumerate() {
            W::kernels().add_scaled(factors[self.mode].col_as_slice_mut(r), share, &dropped);
        }
        let kept: Vec<_> = (0..rank_of(&factors)).filter(|&r| r != self.component).collect();
        let mut factors: Factors<W> =
            factors.iter().map(|factor| select_columns(factor, &kept)).collect();
        problem.objective.project_columns(&mut factors);
        factors
    }
}

/// Refitting mode `n` without component `r` costs `‖aᵣ‖² / (Γₙ⁻¹)ᵣᵣ`.
fn cheapest<W: Wide>(factors: &[Mat<W>], eligible: &dyn Fn(usize) -> bool) -> Option<Removal<W>> {
    let rank = rank_of(factors);
    if let Some(component) = weights(factors).iter().position(|&weight| weight < 1e-100) {
        return Some(Removal { component, mode: 0, shares: Vec::new(), cost: 0.0 });
    }
    let grams = grams(factors);
    let in_mode = |mode: usize| {
        let mut block = product_except(&grams, &[mode]);
        (0..rank).for_each(|r| block[(r, r)] = block[(r, r)].times(1.0 + 1e-12));
        let inverse = Cholesky::new(block)?.inverse();
        let costs = column_norms(&factors[mode])
            .into_iter()
            .enumerate()
            .filter(|&(r, _)| eligible(r))
            .map(|(r, norm)| (r, norm * norm / inverse[(r, r)].re()));
        let (component, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1))?;
        let share =
            |r: usize| inverse[(component, r)].times(-inverse[(component, component)].re().recip());
        Some(Removal { component, mode, shares: (0..rank).map(share).collect(), cost })
    };
    (0..factors.len()).filter_map(in_mode).min_by(|a, b| a.cost.total_cmp(&b.cost))
}
