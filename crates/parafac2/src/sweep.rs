//! One alternating sweep (Kiers, ten Berge and Bro 1999).
//!
//! With `Bₖ = Pₖ H`, the best orthonormal `Pₖ` is a polar factor. The projected slices `Pₖᵀ Xₖ` form a
//! small tensor, whose CP model has the factors `A`, `H` and `C`.

use cpd::Error;
use cpd::internal::{Evaluation, product_except, update_factor};
use rayon::prelude::*;
use tensor_core::linalg::{
    add_product, add_scaled, column_norms, gram, inner, product, scale_columns,
};
use tensor_core::{Layout, Mat, MatRef, Scalar, Tensor};

use crate::iterate::{Iterate, LOADINGS, PROFILES, SCORES};
use crate::polar::compute_polar_factor;
use crate::problem::{FloorPenalty, Problem};

/// The fraction of a slice's squared norm below which norms and inner products give its squared
/// error to too few digits.
const MIN_ESTIMATED_ERROR: f64 = 1e-7;

/// The slices, each multiplied by the transpose of its best `Pₖ`.
pub(crate) struct Projection {
    pub tensor: Tensor<f64>,
    pub slices: Vec<SliceProjection>,
}

pub(crate) struct SliceProjection {
    /// `Pₖ`, where [`Problem::needs_profiles`].
    basis: Option<Mat<f64>>,
    /// What the floor penalty adds to the MTTKRP of `H`.
    penalty_mttkrp: Option<Mat<f64>>,
    /// Without the weight penalty.
    pub value: Evaluation,
}

impl Problem<'_> {
    /// `Xₖ C Dₖ Hᵀ`, whose polar factor is `Pₖ`. `loadings` is `C` in the slices' coordinates.
    fn compute_cross_product(
        &self,
        (index, values): (usize, MatRef<f64>),
        factors: &[Mat<f64>],
        loadings: &Mat<f64>,
    ) -> Mat<f64> {
        let mut scaled = factors[PROFILES].clone();
        scale_columns(&mut scaled, |r| factors[SCORES][(index, r)] / self.norm);
        product(values, product(loadings, scaled.transpose()))
    }

    /// The best profiles for `factors`, with the missing entries imputed from `model`.
    pub fn compute_profiles(
        &self,
        factors: &[Mat<f64>],
        model: Option<&Iterate>,
    ) -> Result<Vec<Mat<f64>>, Error> {
        let compute = |index| {
            let cross_product = self.with_imputed_slice(index, model, |values| {
                self.compute_cross_product((index, values), factors, &factors[LOADINGS])
            });
            Ok(product(compute_polar_factor(&cross_product)?, &factors[PROFILES]))
        };
        self.iterate_slices(factors[SCORES].ncols()).map(compute).collect()
    }

    /// The factors, with the loadings in the coordinates of the slices.
    fn compress_factors(&self, iterate: &Iterate) -> Vec<Mat<f64>> {
        let mut factors = iterate.factors.clone();
        if let Some(basis) = self.basis {
            factors[LOADINGS] = product(basis.transpose(), &factors[LOADINGS]);
        }
        factors
    }

    pub fn project(&self, iterate: &Iterate) -> Result<Projection, Error> {
        let (rank, column_count) = (iterate.rank(), self.column_count());
        let mut tensor = Tensor::zeros(&[self.slices.len(), rank, column_count], Layout::C)?;
        let grams = [PROFILES, LOADINGS].map(|mode| gram(&iterate.factors[mode]));
        let score_gram = product_except(&grams, &[]);
        let loadings = self.compress_factors(iterate).swap_remove(LOADINGS);
        let needs_profiles = self.needs_profiles();
        let project_slice = |(index, output): (usize, &mut [f64])| {
            let mut projection = self.with_imputed_slice(index, Some(iterate), |values| {
                self.project_slice((index, values), iterate, &loadings, &score_gram, output)
            })?;
            projection.basis.take_if(|_| !needs_profiles);
            Ok(projection)
        };
        let outputs = tensor.data_mut().par_chunks_mut(rank * column_count);
        let slices = self.iterate_slices(rank).zip(outputs).map(project_slice);
        Ok(Projection { slices: slices.collect::<Result<_, Error>>()?, tensor })
    }

    /// Writes `Pₖᵀ Xₖ` to `output`, row by row. `score_gram` is `HᵀH ∘ CᵀC`.
    fn project_slice(
        &self,
        (index, values): (usize, MatRef<f64>),
        iterate: &Iterate,
        loadings: &Mat<f64>,
        score_gram: &Mat<f64>,
        output: &mut [f64],
    ) -> Result<SliceProjection, Error> {
        let rank = iterate.rank();
        let (scores, shared) = (iterate.factors[SCORES].row(index), &iterate.factors[PROFILES]);
        let cross_product = self.compute_cross_product((index, values), &iterate.factors, loadings);
        let (basis, penalty, penalty_mttkrp) = match self.floor_penalty {
            None => (compute_polar_factor(&cross_product)?, 0.0, None),
            Some(FloorPenalty { stiffness, floors }) => {
                // The penalty is majorized by the distance to the nearest feasible profiles.
                let (previous, floor) = (&iterate.profiles[index], &floors[index]);
                let target =
                    Mat::from_fn(floor.nrows(), rank, |i, r| previous[(i, r)].max(floor[(i, r)]));
                let (mut weighted, mut sum) = (target.clone(), cross_product.clone());
                scale_columns(&mut weighted, |r| stiffness[(index, r)]);
                add_product(&mut sum, &weighted, shared.transpose());
                let basis = compute_polar_factor(&sum)?;
                let mut difference = product(&basis, shared);
                add_scaled(&mut difference, -1.0, &target);
                let distances = column_norms(&difference).into_iter().enumerate();
                let penalty = distances.map(|(r, norm)| stiffness[(index, r)] * norm * norm).sum();
                let mttkrp = product(basis.transpose(), weighted);
                (basis, penalty, Some(mttkrp))
            }
        };
        let projected = product(values.transpose(), &basis);
        for (r, row) in output.chunks_mut(values.ncols()).enumerate() {
            f64::kernels().set_scaled(row, self.norm.recip(), projected.col_as_slice(r));
        }

        // Imputed entries count, which makes this an upper bound that is tight at a minimum.
        let squared_norm = self.measure_squared_norm(index, values);
        let weigh_row =
            |s| (0..rank).map(|r| scores[r] * score_gram[(r, s)]).sum::<f64>() * scores[s];
        let model_squared_norm: f64 = (0..rank).map(weigh_row).sum();
        let mut squared_error =
            squared_norm - 2.0 * inner(&basis, &cross_product) + model_squared_norm;
        if squared_error < MIN_ESTIMATED_ERROR * squared_norm && self.basis.is_none() {
            squared_error = self.compute_squared_error(index, iterate, &product(&basis, shared));
        }
        let value = Evaluation { objective: squared_error + penalty, squared_error };
        Ok(SliceProjection { basis: Some(basis), penalty_mttkrp, value })
    }

    /// The value of `iterate`, whose projection this is.
    pub fn evaluate(&self, iterate: &Iterate, projection: &Projection) -> Evaluation {
        let sum = |part: fn(&Evaluation) -> f64| {
            let parts = projection.slices.iter().map(|slice| part(&slice.value));
            (self.discarded + parts.sum::<f64>()).max(0.0)
        };
        let penalty = self.weight_penalty * iterate.compute_weight_ratio();
        Evaluation {
            objective: sum(|value| value.objective) + penalty,
            squared_error: sum(|value| value.squared_error),
        }
    }

    /// Fits the factors to the projection of `iterate`, by alternating least squares.
    pub fn sweep(&self, iterate: &Iterate, projection: Projection) -> Result<Iterate, Error> {
        let (tensor, rank) = (projection.tensor.dense(), iterate.rank());
        let mut next = Iterate { factors: iterate.factors.clone(), profiles: Vec::new() };
        let mut grams = Vec::from_iter(next.factors.iter().map(gram));
        let mut compressed = self.compress_factors(iterate);
        let modes: &[_] =
            if self.has_fixed_components { &[SCORES] } else { &[PROFILES, SCORES, LOADINGS] };
        for &mode in modes {
            let (mut others, mut mttkrp) =
                (self.combine_grams(&grams, mode), tensor.mttkrp(mode, &compressed));
            if let (PROFILES, Some(penalty)) = (mode, self.floor_penalty) {
                (0..rank).for_each(|r| others[(r, r)] += penalty.stiffness.col(r).sum());
                let terms = projection.slices.iter().flat_map(|slice| &slice.penalty_mttkrp);
                terms.for_each(|term| add_scaled(&mut mttkrp, 1.0, term));
            }
            if let (LOADINGS, Some(basis)) = (mode, self.basis) {
                mttkrp = product(basis, mttkrp);
            }
            let factor = &mut next.factors[mode];
            update_factor(&others, &mttkrp, mode != PROFILES && self.is_nonnegative[mode], factor)?;
            grams[mode] = gram(factor);
            if mode != LOADINGS {
                compressed[mode] = factor.clone();
            }
        }
        if !self.has_fixed_components {
            next.normalize();
        }
        let bases = projection.slices.iter().flat_map(|slice| &slice.basis);
        next.profiles = bases.map(|basis| product(basis, &next.factors[PROFILES])).collect();
        Ok(next)
    }

    /// The Gram matrix of the normal equations of `mode`, from those of all factors.
    fn combine_grams(&self, grams: &[Mat<f64>], mode: usize) -> Mat<f64> {
        let mut others = product_except(grams, &[mode]);
        (0..others.nrows()).for_each(|r| others[(r, r)] *= 1.0 + self.weight_penalty);
        others
    }

    /// Half the negative gradient at `iterate`, which is that of its projection's CP model.
    pub fn compute_descent(&self, iterate: &Iterate, projection: &Projection) -> Vec<Mat<f64>> {
        let grams = Vec::from_iter(iterate.factors.iter().map(gram));
        let mut descent = projection.tensor.dense().mttkrps(&self.compress_factors(iterate));
        if let Some(basis) = self.basis {
            descent[LOADINGS] = product(basis, &descent[LOADINGS]);
        }
        for (mode, mttkrp) in descent.iter_mut().enumerate() {
            add_scaled(
                mttkrp,
                -1.0,
                &product(&iterate.factors[mode], self.combine_grams(&grams, mode)),
            );
        }
        descent
    }
}
