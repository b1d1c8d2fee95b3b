//! A model with its error and gradient, from two passes over the tensor.

use tensor_core::linalg::{add_product, column_norms, gram, inner, scale_columns};
use tensor_core::{Mat, TensorRef, TreeKind, Wide};

use super::rows::SharedGram;
use crate::data::Imputed;
use crate::driver::Evaluation;
use crate::error::Error;
use crate::model::factors::{Factors, balance, conjugates, grams, product_except, rank_of, trace};
use crate::problem::Problem;

pub(super) struct Point<W> {
    pub factors: Factors<W>,
    pub grams: Vec<Mat<W>>,
    /// Half the negative gradient of the objective.
    pub descent: Factors<W>,
    pub value: Evaluation,
}

/// A step from a point, which keeps the factors feasible.
pub(super) struct Step<W> {
    pub change: Factors<W>,
    /// The decrease of the Gauss–Newton model along `change`.
    pub predicted_decrease: f64,
    /// The same if no further bound became active. It is zero only at a constrained minimum.
    pub potential_decrease: f64,
}

impl<W: Wide> Point<W> {
    /// The point at `factors`. Without constraints, the first factor of the sweep is replaced by the
    /// best one for the others. That costs no pass, and takes out much of the error of a straight step.
    pub fn complete(
        problem: &Problem<W>,
        tensor: TensorRef<W>,
        factors: &[Mat<W>],
    ) -> Result<Self, Error> {
        let (mut duals, mut grams) = (conjugates(factors), grams(factors));
        let mut descent = Vec::new();
        if problem.objective.is_constrained() {
            descent.extend((0..duals.len()).map(|mode| problem.data.mttkrp(mode, &duals)));
        } else {
            let mut tree = tensor.build_tree(rank_of(factors), TreeKind::Full);
            let lead = tree.modes()[0];
            let block = problem.objective.penalize_gram(product_except(&grams, &[lead]));
            let shared = SharedGram::new(&block, usize::MAX, false)?;
            let first = tree.start(&mut duals, &|_, mttkrp, rows| shared.solve(mttkrp, rows));
            let others = (0..duals.len()).filter(|&mode| mode != lead);
            descent.extend(others.map(|mode| tree.mttkrp(mode, &duals)));
            descent.insert(lead, first);
            grams[lead] = gram(&duals[lead]);
        }

        let factors = if W::COMPLEX { conjugates(&duals) } else { duals };
        let cross = inner(&descent[0], &factors[0]);
        subtract_model(problem, &mut descent, &factors, &grams);
        // ‖Y‖² − 2⟨Y, model⟩ + ‖model‖², as the descent holds ⟨Y − model, model⟩ less the penalty.
        let penalty = problem.get_penalties().evaluate(&factors);
        let estimate =
            problem.data.squared_norm - cross - inner(&descent[0], &factors[0]) - penalty;
        let squared_error = match tensor.is_single_precision() {
            true => estimate,
            false => problem.data.refine_squared_error(
                estimate,
                trace(&product_except(&grams, &[])),
                &factors,
            ),
        };
        let value = Evaluation { objective: squared_error + penalty, squared_error };
        Ok(Self { factors, grams, descent, value })
    }

    /// The point at `factors` for the observed entries. With the model's own values imputed, the
    /// complete tensor has the same error and gradient.
    pub fn incomplete(problem: &Problem<W>, imputed: &mut Imputed<W>, factors: &[Mat<W>]) -> Self {
        let (squared_error, grams) = (imputed.impute(factors), grams(factors));
        let mut descent = imputed.tensor().mttkrps(&conjugates(factors));
        subtract_model(problem, &mut descent, factors, &grams);
        Self {
            factors: factors.to_vec(),
            grams,
            descent,
            value: problem.add_penalty(squared_error, factors),
        }
    }

    /// Gives each component the same norm in every mode, so that one damping suits them all.
    pub fn balanced(mut self) -> Self {
        let before: Vec<_> = self.factors.iter().map(column_norms).collect();
        balance(&mut self.factors);
        for ((descent, factor), before) in self.descent.iter_mut().zip(&self.factors).zip(before) {
            let after = column_norms(factor);
            scale_columns(descent, |r| if after[r] > 0.0 { before[r] / after[r] } else { 1.0 });
        }
        Self { grams: grams(&self.factors), ..self }
    }

    /// The mean of the system's diagonal.
    pub fn curvature(&self) -> f64 {
        let modes = 0..self.factors.len();
        let entry = |mode, r| {
            modes
                .clone()
                .filter(|&m| m != mode)
                .map(|m| self.grams[m][(r, r)].re())
                .product::<f64>()
        };
        let entries =
            modes.clone().flat_map(|mode| (0..rank_of(&self.factors)).map(move |r| entry(mode, r)));
        entries.sum::<f64>() / (modes.len() * rank_of(&self.factors)) as f64
    }
}

/// Turns the tensor's MTTKRPs into half the negative gradient.
fn subtract_model<W: Wide>(
    problem: &Problem<W>,
    mttkrps: &mut [Mat<W>],
    factors: &[Mat<W>],
    grams: &[Mat<W>],
) {
    for (mode, mttkrp) in mttkrps.iter_mut().enumerate() {
        let mut block = problem.objective.penalize_gram(product_except(grams, &[mode]));
        scale_columns(&mut block, |_| -1.0);
        add_product(mttkrp, &factors[mode], block);
    }
}
