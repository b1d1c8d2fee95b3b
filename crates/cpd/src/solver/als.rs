//! Alternating least squares, with missing entries and constraints.

use tensor_core::linalg::{conjugate, gram, inner};
use tensor_core::{Mat, MatMut, MatRef, TensorRef, TreeKind, Wide};

use super::general_sweep::GeneralSweep;
use super::rows::{SharedGram, solve_observed_rows, with_pairs};
use crate::data::{FitData, Imputed, impute};
use crate::driver::{Evaluation, Solver};
use crate::error::Error;
use crate::model::factors::{
    Factors, add, conjugates, plus, product_except, rank_of, sum_squared_weights,
};
use crate::planner::{SolverKind, prefers_exact_rows};
use crate::problem::Problem;

pub(super) struct Als<'a, W: Wide> {
    sweeper: Sweeper<'a, W>,
    factors: Factors<W>,
    value: Evaluation,
    momentum: Option<Momentum<W>>,
}

/// Each sweep starts ahead of the model, along the last step. The stride grows while that pays.
struct Momentum<W> {
    stride: f64,
    ahead: Option<Factors<W>>,
}

impl<'a, W: Wide> Als<'a, W> {
    pub fn new(
        problem: &Problem<'a, W>,
        mut factors: Factors<W>,
        kind: SolverKind,
    ) -> Result<Self, Error> {
        problem.objective.project(&mut factors)?;
        problem.objective.balance(&mut factors);
        let momentum =
            (kind == SolverKind::AcceleratedAls).then_some(Momentum { stride: 0.2, ahead: None });
        let carries = problem.data.tensor.order() == 3
            && !problem.objective.is_masked()
            && rank_of(&factors) > 32;
        let schedule = match kind {
            SolverKind::Als => TreeSchedule::Separate,
            _ if problem.data.bases.is_some() => TreeSchedule::Separate,
            SolverKind::FastAls if carries => TreeSchedule::Carried(None),
            _ => TreeSchedule::Tree,
        };
        let sweeper = Sweeper { problem: *problem, schedule, imputed: None };
        Ok(Self {
            sweeper,
            factors,
            value: Evaluation::from_squared_error(f64::INFINITY),
            momentum,
        })
    }

    pub fn problem(&self) -> &Problem<'a, W> {
        &self.sweeper.problem
    }

    /// Changes the penalty or the precision, and keeps the momentum. Returns the new objective.
    pub fn replace_problem(&mut self, problem: Problem<'a, W>) -> f64 {
        self.sweeper.problem = problem;
        self.value = problem.add_penalty(self.value.squared_error, &self.factors);
        self.value.objective
    }

    pub fn factors(&self) -> &[Mat<W>] {
        &self.factors
    }

    pub fn into_factors(self) -> Factors<W> {
        self.factors
    }
}

impl<W: Wide> Solver for Als<'_, W> {
    fn step(&mut self) -> Result<Evaluation, Error> {
        let mut next = None;
        if let Some(Momentum { stride, ahead: Some(ahead) }) = &mut self.momentum {
            next = Some(self.sweeper.sweep(ahead)?)
                .filter(|(_, value)| value.objective < self.value.objective);
            *stride = if next.is_some() { (*stride + 0.1).min(1.0) } else { 0.7 * *stride };
        }
        let (factors, value) = next.map_or_else(|| self.sweeper.sweep(&self.factors), Ok)?;
        if let Some(Momentum { stride, ahead }) =
            self.momentum.as_mut().filter(|_| self.value.objective.is_finite())
        {
            add(&mut self.factors, -1.0, &factors);
            self.sweeper.problem.objective.project(ahead.insert(plus(
                &factors,
                -*stride,
                &self.factors,
            )))?;
        }
        (self.factors, self.value) = (factors, value);
        Ok(value)
    }
}

/// One sweep from `factors`.
pub(super) fn sweep_once<W: Wide>(
    problem: &Problem<W>,
    factors: &[Mat<W>],
) -> Result<Factors<W>, Error> {
    let mut duals = conjugates(factors);
    if problem.objective.is_masked() {
        sweep_observed(problem, &mut duals);
    } else {
        let mut schedule =
            if problem.data.bases.is_some() { TreeSchedule::Separate } else { TreeSchedule::Tree };
        sweep_complete(problem, problem.data.tensor, &mut schedule, &mut duals)?;
    }
    Ok(conjugates(&duals))
}

/// How a sweep computes its MTTKRPs.
enum TreeSchedule<W> {
    /// A pass for each mode.
    Separate,
    /// Two passes.
    Tree,
    /// A pass for each two modes of three, which may leave the next sweep its first MTTKRP.
    Carried(Option<Mat<W>>),
}

struct Sweeper<'a, W: Wide> {
    problem: Problem<'a, W>,
    schedule: TreeSchedule<W>,
    imputed: Option<Imputed<'a, W>>,
}

impl<W: Wide> Sweeper<'_, W> {
    /// Updates every factor in turn. Returns them with their value.
    fn sweep(&mut self, factors: &[Mat<W>]) -> Result<(Factors<W>, Evaluation), Error> {
        let (problem, mut duals) = (&self.problem, conjugates(factors));
        let is_masked = problem.objective.is_masked();
        let is_imputed = is_masked && !prefers_exact_rows(&problem.statistics(), rank_of(factors));
        let tensor = match &mut self.imputed {
            _ if !is_imputed => problem.data.tensor,
            Some(imputed) => {
                imputed.impute(factors);
                imputed.tensor()
            }
            none => none.insert(impute(problem.data.tensor, factors)?).tensor(),
        };
        let explained = if problem.objective.is_general() {
            let mut sweep = GeneralSweep::new(problem, tensor, is_masked && !is_imputed, duals);
            let explained = sweep.run()?;
            duals = sweep.duals;
            explained - problem.objective.weight_penalty * sum_squared_weights(&duals)
        } else if is_masked && !is_imputed {
            sweep_observed(problem, &mut duals)
        } else {
            sweep_complete(problem, tensor, &mut self.schedule, &mut duals)?
        };
        let mut factors = if W::COMPLEX { conjugates(&duals) } else { duals };
        // A carried MTTKRP holds for these very factors.
        if !matches!(self.schedule, TreeSchedule::Carried(Some(_))) {
            problem.objective.balance(&mut factors);
        }
        let squared_weights = sum_squared_weights(&factors);
        let penalty = problem.objective.weight_penalty * squared_weights;
        let estimate =
            if is_imputed { 0.0 } else { problem.data.squared_norm - explained - penalty };
        let squared_error = problem.data.refine_squared_error(estimate, squared_weights, &factors);
        let value = problem.add_penalty(squared_error, &factors);
        Ok((factors, value))
    }
}

/// Sweeps the conjugates of the factors. Returns `‖Y‖²` less the objective.
fn sweep_complete<W: Wide>(
    problem: &Problem<W>,
    tensor: TensorRef<W>,
    schedule: &mut TreeSchedule<W>,
    duals: &mut [Mat<W>],
) -> Result<f64, Error> {
    let mut tree = tensor.build_tree(rank_of(duals), TreeKind::Full);
    // The first mode's Gram matrix is not needed before its update.
    let compute_gram = |(mode, dual)| if mode == tree.modes()[0] { Mat::new() } else { gram(dual) };
    let mut grams: Vec<_> = duals.iter().enumerate().map(compute_gram).collect();
    let mut explained = 0.0;
    for (position, mode) in tree.modes().to_vec().into_iter().enumerate() {
        let others = problem.objective.penalize_gram(product_except(&grams, &[mode]));
        let shared =
            SharedGram::new(&others, duals[mode].nrows(), problem.objective.is_nonnegative(mode))?;
        let solve = |_, mttkrp: MatRef<W>, rows: MatMut<W>| shared.solve(mttkrp, rows);
        let known = match schedule {
            TreeSchedule::Separate => Some(FitData { tensor, ..problem.data }.mttkrp(mode, duals)),
            TreeSchedule::Tree => (position > 0).then(|| tree.mttkrp(mode, duals)),
            TreeSchedule::Carried(next) => next.take(),
        };
        let mttkrp = if let Some(mttkrp) = known {
            solve(0, mttkrp.as_ref(), duals[mode].as_mut());
            mttkrp
        } else if let TreeSchedule::Carried(next) = schedule {
            let mut pair = tensor.build_tree(rank_of(duals), TreeKind::Pair { first_mode: mode });
            let mttkrp = pair.start(duals, &solve);
            *next = Some(pair.mttkrp(pair.modes()[1], duals));
            mttkrp
        } else {
            tree.start(duals, &solve)
        };
        grams[mode] = gram(&duals[mode]);
        if position + 1 == duals.len() {
            let cross = inner(&conjugate(&mttkrp), &duals[mode]);
            explained = 2.0 * cross - inner(&others, &conjugate(&grams[mode]));
        }
    }
    Ok(explained)
}

/// The same over the observed entries. Each row has its own Gram matrix, which is the MTTKRP of the
/// mask with the products of pairs of columns.
fn sweep_observed<W: Wide>(problem: &Problem<W>, duals: &mut [Mat<W>]) -> f64 {
    let rank = rank_of(duals);
    let mut extended: Vec<_> = duals.iter().map(with_pairs).collect();
    let mut tree = problem
        .data
        .tensor
        .build_tree(rank, TreeKind::Masked { mask_columns: extended[0].ncols() - rank });
    let mut explained = 0.0;
    for (position, mode) in tree.modes().to_vec().into_iter().enumerate() {
        let nonneg = problem.objective.is_nonnegative(mode);
        let mut ridge = vec![problem.objective.weight_penalty; rank];
        for (_, dual) in extended.iter().enumerate().filter(|&(other, _)| other != mode) {
            (0..rank).for_each(|r| ridge[r] *= W::kernels().squared_norm(dual.col_as_slice(r)));
        }
        let solve =
            |sums: MatRef<W>, rows: MatMut<W>| solve_observed_rows(&ridge, nonneg, sums, rows);
        if position == 0 {
            tree.start(&mut extended, &|_, sums, rows| _ = solve(sums, rows));
        } else {
            explained = solve(tree.mttkrp(mode, &extended).as_ref(), extended[mode].as_mut());
        }
    }
    for (dual, extended) in duals.iter_mut().zip(&extended) {
        dual.copy_from(extended.subcols(0, rank));
    }
    explained
}
