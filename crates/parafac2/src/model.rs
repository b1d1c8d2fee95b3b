//! A fitted model.

use cpd::Error;
use tensor_core::Mat;
use tensor_core::linalg::{
    add_product, column_norms, hermitian_eigen, normalize_columns, product, scale_columns,
    select_columns,
};

use crate::iterate::{Iterate, LOADINGS, PROFILES, SCORES};
use crate::polar::compute_polar_factor;
use crate::signs::Signs;
use crate::slices::{Slice, Slices};

/// A PARAFAC2 model: slice `k` is `profiles[k] · diag(weights ∘ scores[k, :]) · loadingsᵀ`.
///
/// In a fitted model, all columns have unit norm and the weights descend. Where the constraints
/// leave the signs free, the largest loading of each component is positive, the scores are as
/// positive as they can be, and the profiles carry the remaining sign.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    weights: Vec<f64>,
    scores: Mat<f64>,
    profiles: Vec<Mat<f64>>,
    loadings: Mat<f64>,
}

impl Model {
    /// Checks that the shapes agree, and that every value is finite.
    pub fn new(
        weights: Vec<f64>,
        scores: Mat<f64>,
        profiles: Vec<Mat<f64>>,
        loadings: Mat<f64>,
    ) -> Result<Self, Error> {
        let rank = weights.len();
        cpd::internal::validate_rank(rank)?;
        if scores.nrows() != profiles.len() || profiles.is_empty() {
            let actual = [scores.nrows(), scores.ncols()];
            return Err(Error::shape_mismatch(
                "the scores",
                &[profiles.len().max(1), rank],
                &actual,
            ));
        }
        let matrices = || profiles.iter().chain([&scores, &loadings]);
        if let Some((rows, columns)) = matrices().map(Mat::shape).find(|shape| shape.1 != rank) {
            return Err(Error::shape_mismatch(
                "a matrix of the model",
                &[rows, rank],
                &[rows, columns],
            ));
        }
        if let Some(short) = profiles.iter().find(|matrix| matrix.nrows() < rank) {
            let expected = format!("at least the rank, {rank}");
            return Err(Error::invalid_value("the row count of profiles", expected, short.nrows()));
        }
        if !weights.iter().all(|x| x.is_finite())
            || !matrices().all(|matrix| matrix.is_all_finite())
        {
            return Err(Error::unsupported("a model", "finite values"));
        }
        Ok(Self { weights, scores, profiles, loadings })
    }

    /// The number of components.
    pub fn rank(&self) -> usize {
        self.weights.len()
    }

    /// The norm of each component over all slices.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// The factor of mode 0: slices by components.
    pub fn scores(&self) -> &Mat<f64> {
        &self.scores
    }

    /// For each slice, its rows by components.
    pub fn profiles(&self) -> &[Mat<f64>] {
        &self.profiles
    }

    /// The factor of mode 2: columns by components.
    pub fn loadings(&self) -> &Mat<f64> {
        &self.loadings
    }

    /// Gives up the weights, the scores, the profiles and the loadings.
    pub fn into_parts(self) -> (Vec<f64>, Mat<f64>, Vec<Mat<f64>>, Mat<f64>) {
        (self.weights, self.scores, self.profiles, self.loadings)
    }

    /// The entries of slice `index`.
    ///
    /// # Panics
    /// If there is no such slice.
    pub fn to_slice(&self, index: usize) -> Mat<f64> {
        let mut profiles = self.profiles[index].clone();
        scale_columns(&mut profiles, |r| self.weights[r] * self.scores[(index, r)]);
        product(profiles, self.loadings.transpose())
    }

    /// A square matrix `H`, and matrices `Pₖ` with orthonormal columns, so that `profiles[k]` is `Pₖ H`.
    pub fn factorize_profiles(&self) -> Result<(Mat<f64>, Vec<Mat<f64>>), Error> {
        let shared = self.compute_shared_factor()?;
        let compute = |profiles| compute_polar_factor(&product(profiles, shared.transpose()));
        let bases = self.profiles.iter().map(compute).collect::<Result<_, _>>()?;
        Ok((shared, bases))
    }

    /// The symmetric square root of the profiles' mean cross product.
    fn compute_shared_factor(&self) -> Result<Mat<f64>, Error> {
        let mut sum = Mat::zeros(self.rank(), self.rank());
        self.profiles.iter().for_each(|matrix| add_product(&mut sum, matrix.transpose(), matrix));
        let (values, vectors) = hermitian_eigen(sum.as_ref())?;
        let mut scaled = vectors.clone();
        scale_columns(&mut scaled, |j| (values[j].max(0.0) / self.profiles.len() as f64).sqrt());
        Ok(product(scaled, vectors.transpose()))
    }

    /// `A`, `H` and `C`, with the weights over `norm` in the first.
    pub(crate) fn to_factors(&self, norm: f64) -> Result<Vec<Mat<f64>>, Error> {
        let mut scores = self.scores.clone();
        scale_columns(&mut scores, |r| self.weights[r] / norm);
        Ok(vec![scores, self.compute_shared_factor()?, self.loadings.clone()])
    }

    /// The solver's form of a model of `slices`.
    pub(crate) fn to_iterate(&self, slices: &Slices) -> Result<Iterate, Error> {
        let shape = |rows: Vec<usize>, columns| [rows, vec![columns]].concat();
        let expected = shape(slices.list_row_counts(), slices.column_count());
        if shape(self.profiles.iter().map(Mat::nrows).collect(), self.loadings.nrows()) != expected
        {
            return Err(Error::unsupported(
                "init",
                "the row counts and the column count of the slices",
            ));
        }
        let factors = self.to_factors(slices.norm)?;
        let norms = column_norms(&factors[PROFILES]);
        let convert = |(slice, profiles): (&Slice, _)| {
            let mut profiles = slice.select_observed_rows(profiles);
            scale_columns(&mut profiles, |r| norms[r].max(f64::MIN_POSITIVE).recip());
            profiles
        };
        let profiles = slices.slices.iter().zip(&self.profiles).map(convert).collect();
        let mut iterate = Iterate { factors, profiles };
        iterate.normalize();
        Ok(iterate)
    }

    /// The model of `slices` that `iterate` holds, in canonical form.
    pub(crate) fn from_iterate(
        iterate: Iterate,
        slices: &Slices,
        is_nonnegative: [bool; 3],
    ) -> Result<Self, Error> {
        let Iterate { mut factors, profiles } = iterate;
        let (loadings, mut scores) = (factors.swap_remove(LOADINGS), factors.swap_remove(SCORES));
        let mut signs = Signs::new(&scores)?;
        let weights =
            normalize_columns(&mut scores).iter().map(|norm| norm * slices.norm).collect();
        let mut model =
            Self::new(weights, scores, slices.insert_unobserved_rows(profiles), loadings)?;
        model.apply_signs(&signs, is_nonnegative);

        let get_sign = |r| {
            let entries = model.loadings.col_as_slice(r).iter();
            entries.max_by(|a, b| a.abs().total_cmp(&b.abs())).map_or(1.0, |x| x.signum())
        };
        signs.components = (0..model.rank()).map(get_sign).collect();
        let carriers = match (is_nonnegative[PROFILES], is_nonnegative[SCORES]) {
            (false, _) => &mut model.profiles[..],
            (true, false) => std::slice::from_mut(&mut model.scores),
            (true, true) => return Ok(model.sort_components()),
        };
        for matrix in carriers.iter_mut().chain([&mut model.loadings]) {
            scale_columns(matrix, |r| signs.components[r]);
        }
        Ok(model.sort_components())
    }

    /// Multiplies the scores and the profiles by `signs`, unless either is constrained.
    pub(crate) fn apply_signs(&mut self, signs: &Signs, is_nonnegative: [bool; 3]) {
        if is_nonnegative[SCORES] || is_nonnegative[PROFILES] {
            return;
        }
        for (k, profiles) in self.profiles.iter_mut().enumerate() {
            let get_sign = |r: usize| signs.slices[k] * signs.components[r];
            scale_columns(profiles, get_sign);
            (0..self.weights.len()).for_each(|r| self.scores[(k, r)] *= get_sign(r));
        }
    }

    fn sort_components(self) -> Self {
        let mut order = Vec::from_iter(0..self.rank());
        order.sort_by(|&r, &s| self.weights[s].total_cmp(&self.weights[r]));
        let select = |matrix| select_columns(matrix, &order);
        Self {
            weights: order.iter().map(|&r| self.weights[r]).collect(),
            scores: select(&self.scores),
            profiles: self.profiles.iter().map(select).collect(),
            loadings: select(&self.loadings),
        }
    }
}
