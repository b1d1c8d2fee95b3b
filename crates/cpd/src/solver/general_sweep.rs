//! An alternating sweep under any constraints and penalties. Each factor is updated as a whole.

use tensor_core::linalg::{conjugate, gram, inner, scale_columns, side_by_side};
use tensor_core::{Mat, TensorRef, TreeKind, Wide};

use super::rows::{pairs, with_pairs};
use super::subproblem::Subproblem;
use crate::data::FitData;
use crate::error::Error;
use crate::model::factors::{Factors, product_except, rank_of};
use crate::problem::Problem;

/// The times that the damping of a shared factor's update is doubled, before that is skipped.
const MAX_BACKTRACKS: usize = 8;
/// The fraction of the squared norm that is the rounding error of an objective.
const ROUNDING: f64 = 1e-14;

/// The conjugates of the factors, with what the sweep derives from them.
#[derive(Clone)]
pub(crate) struct GeneralSweep<'a, W: Wide> {
    problem: &'a Problem<'a, W>,
    tensor: TensorRef<'a, W>,
    /// Whether each row has its own Gram matrix, from the mask of `tensor`.
    is_masked: bool,
    pub duals: Factors<W>,
    grams: Vec<Mat<W>>,
}

impl<'a, W: Wide> GeneralSweep<'a, W> {
    pub fn new(
        problem: &'a Problem<'a, W>,
        tensor: TensorRef<'a, W>,
        is_masked: bool,
        duals: Factors<W>,
    ) -> Self {
        Self { problem, tensor, is_masked, grams: duals.iter().map(gram).collect(), duals }
    }

    /// Updates every factor. Returns `‖Y‖²` less the squared error.
    pub fn run(&mut self) -> Result<f64, Error> {
        let shared = self.problem.objective.list_shared_modes();
        if shared.is_empty() { self.update_unshared() } else { self.update_all(&shared) }
    }

    /// A shared factor enters the model several times. The sum of its subproblems has the right
    /// gradient, and near a minimum at least the true curvature over the number of its modes.
    fn update_all(&mut self, shared: &[usize]) -> Result<f64, Error> {
        let mut subproblems = Vec::new();
        let mut explained = 0.0;
        self.visit_modes(shared, &mut |sweep, mode, sums| {
            explained = sweep.compute_explained(mode, sums);
            subproblems.push((mode, sweep.build_subproblem(mode, sums)));
            Ok(())
        })?;
        // The first shared mode holds the signs of the components.
        let (first, factor) = (shared[0], self.duals[shared[1]].clone());
        let get_sign = |r| {
            W::kernels()
                .dot(self.duals[first].col_as_slice(r), factor.col_as_slice(r))
                .re()
                .signum()
        };
        let signs: Vec<_> =
            (0..factor.ncols()).map(|r| if W::COMPLEX { 1.0 } else { get_sign(r) }).collect();
        subproblems
            .iter_mut()
            .filter(|(mode, _)| *mode == first)
            .for_each(|(_, subproblem)| subproblem.flip_columns(&signs));
        let subproblem =
            subproblems.into_iter().map(|pair| pair.1).reduce(Subproblem::add).expect("two modes");

        let penalties = self.problem.get_penalties();
        let max_value =
            penalties.evaluate(&self.duals) - explained + ROUNDING * self.problem.data.squared_norm;
        for backtracks in 0..MAX_BACKTRACKS {
            let (mut trial, mut next) = (self.clone(), factor.clone());
            subproblem
                .with_damping((shared.len() << backtracks) as f64, &factor)
                .solve(&mut next)?;
            for &mode in shared {
                trial.duals[mode] = next.clone();
                scale_columns(
                    &mut trial.duals[mode],
                    |r| if mode == first { signs[r] } else { 1.0 },
                );
                trial.grams[mode] = gram(&trial.duals[mode]);
            }
            let explained = trial.update_unshared()?;
            if penalties.evaluate(&trial.duals) - explained <= max_value {
                *self = trial;
                return Ok(explained);
            }
        }
        self.update_unshared()
    }

    fn update_unshared(&mut self) -> Result<f64, Error> {
        let constraints = self.problem.objective.get_constraints();
        let modes: Vec<_> =
            (0..constraints.len()).filter(|&mode| !constraints[mode].is_shared).collect();
        if modes.is_empty() {
            return Ok(self.compute_explained(0, &self.compute_sums(0)));
        }
        let (mut explained, mut remaining_count) = (0.0, modes.len());
        self.visit_modes(&modes, &mut |sweep, mode, sums| {
            sweep.update_factor(mode, sums)?;
            remaining_count -= 1;
            if remaining_count == 0 {
                explained = sweep.compute_explained(mode, sums);
            }
            Ok(())
        })?;
        Ok(explained)
    }

    /// The MTTKRP of `mode`, and then the rows' own Gram matrices if they have any.
    pub fn compute_sums(&self, mode: usize) -> Mat<W> {
        if !self.is_masked {
            return FitData { tensor: self.tensor, ..self.problem.data }.mttkrp(mode, &self.duals);
        }
        let mttkrp = self.tensor.zero_filled().mttkrp(mode, &self.duals);
        let own =
            self.tensor.mask().mttkrp(mode, &Vec::from_iter(self.duals.iter().map(with_pairs)));
        side_by_side(mttkrp.as_ref(), own.as_ref().split_at_col(mttkrp.ncols()).1)
    }

    /// Updates one factor, given its [sums](Self::compute_sums).
    pub fn update_factor(&mut self, mode: usize, sums: &Mat<W>) -> Result<(), Error> {
        self.build_subproblem(mode, sums).solve(&mut self.duals[mode])?;
        self.grams[mode] = gram(&self.duals[mode]);
        Ok(())
    }

    fn build_subproblem(&self, mode: usize, sums: &Mat<W>) -> Subproblem<'a, W> {
        Subproblem::new(self.problem, mode, (&self.duals, &self.grams), sums)
    }

    /// Calls `visit` with the sums of each of `modes` in turn. It may change the factor of that mode.
    fn visit_modes(&mut self, modes: &[usize], visit: Visitor<'_, 'a, W>) -> Result<(), Error> {
        if self.problem.data.bases.is_some() || modes.len() == 1 {
            return modes.iter().try_for_each(|&mode| visit(self, mode, &self.compute_sums(mode)));
        }
        let rank = rank_of(&self.duals);
        let extend = if self.is_masked { with_pairs } else { Mat::clone };
        let kind = match self.is_masked {
            true => TreeKind::Masked { mask_columns: pairs(rank).count() },
            false => TreeKind::Full,
        };
        let mut extended: Factors<W> = self.duals.iter().map(extend).collect();
        let mut tree = self.tensor.build_tree(rank, kind);
        let (order, mut status) = (tree.modes().to_vec(), Ok(()));
        tree.start_deferred(&mut extended, &mut |sums, factor| {
            if modes.contains(&order[0]) {
                status = visit(self, order[0], sums);
                *factor = extend(&self.duals[order[0]]);
            }
        });
        status?;
        for &mode in order[1..].iter().filter(|mode| modes.contains(mode)) {
            visit(self, mode, &tree.mttkrp(mode, &extended))?;
            extended[mode] = extend(&self.duals[mode]);
        }
        Ok(())
    }

    /// `‖Y‖²` less the squared error, given the current `sums` of `mode`.
    fn compute_explained(&self, mode: usize, sums: &Mat<W>) -> f64 {
        let dual = &self.duals[mode];
        if !self.is_masked {
            let model = inner(&product_except(&self.grams, &[mode]), &conjugate(&self.grams[mode]));
            return 2.0 * inner(&conjugate(sums), dual) - model;
        }
        let mut extended = with_pairs(dual);
        let multiples = pairs(dual.ncols()).map(|(r, s)| if r == s { -1.0 } else { -2.0 });
        let multiples: Vec<_> = std::iter::repeat_n(2.0, dual.ncols()).chain(multiples).collect();
        scale_columns(&mut extended, |index| multiples[index]);
        inner(&conjugate(sums), &extended)
    }
}

type Visitor<'v, 'a, W> =
    &'v mut dyn FnMut(&mut GeneralSweep<'a, W>, usize, &Mat<W>) -> Result<(), Error>;
