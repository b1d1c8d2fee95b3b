//! The predicted angular error of each column of a split, and the rule for `verified`.
//!
//! A column is the leading singular vector of a slice. The slice's noise turns it directly, and
//! also through the dual vector, which was fitted to the same noise.

use cpd::internal::{convert_to_db, estimate_variance};
use tensor_core::linalg::{Cholesky, add_product, column_norms, inner, product};
use tensor_core::{Error, Mat, Tensor, Wide};

use crate::algebra::{others, project, slices};
use crate::iterate::Iterate;
use crate::slice::SliceSpectrum;
use crate::working::{Working, compute_noise_edge};

/// The predicted accuracy that a verified column reaches.
pub(crate) const MIN_VERIFIED_DB: f64 = 28.0;
/// The [`Evidence::pair_angle`] up to which a split's columns are kept, which is 25 dB.
const MAX_PAIR_ANGLE: f64 = 1.0 / 316.0;
/// The same where a pair is likely: it then counts as one component only in nearly exact data.
const NEGLIGIBLE_PAIR_ANGLE: f64 = 1e-6;
/// The ratio of consecutive weights that shows a component to be absent, rather than just weak.
pub(crate) const MIN_WEIGHT_GAP: f64 = 10.0;

/// What is known of one component.
#[derive(Debug, Clone)]
pub(crate) struct Evidence {
    /// The predicted `−10·log10(angle²)` of its column in each mode.
    pub accuracy_db: Vec<f64>,
    /// If it could be the sum of two components that nearly coincide, the largest squared angle
    /// between it and them that the noise would hide. Otherwise zero.
    pub pair_angle: f64,
    /// Whether such a pair would explain the data's lack of a component. It is not needed for that
    /// where the weights fall gradually into the noise.
    pub is_pair_likely: bool,
}

impl Evidence {
    pub fn get_worst_db(&self) -> f64 {
        self.accuracy_db.iter().copied().fold(f64::INFINITY, f64::min)
    }

    pub fn is_accurate(&self) -> bool {
        self.get_worst_db() >= MIN_VERIFIED_DB && self.pair_angle <= MAX_PAIR_ANGLE
    }

    pub fn is_verified(&self) -> bool {
        self.is_accurate() && (!self.is_pair_likely || self.pair_angle <= NEGLIGIBLE_PAIR_ANGLE)
    }
}

/// A split in the coordinates of its working tensor.
pub(crate) struct ErrorModel<'a, W: Wide> {
    working: &'a Working<'a, W>,
    factors: &'a [Mat<W>],
    duals: &'a [Mat<W>],
    /// The tensor contracted with the factor of each of the first three modes.
    contractions: Vec<Tensor<W>>,
}

impl<'a, W: Wide> ErrorModel<'a, W> {
    pub fn new(
        working: &'a Working<'a, W>,
        factors: &'a [Mat<W>],
        duals: &'a [Mat<W>],
        iterate: &mut Iterate<W>,
    ) -> Result<Self, Error> {
        let contract = |mode: usize| iterate.project_on_columns(mode, &factors[mode]);
        let contractions = (0..3).map(contract).collect::<Result<_, _>>()?;
        Ok(Self { working, factors, duals, contractions })
    }

    /// The accuracy in dB of each column of component `r`, by the slice that predicts the best.
    pub fn predict_accuracy(&self, r: usize, spectra: &[SliceSpectrum]) -> Result<Vec<f64>, Error> {
        let is_long = |factor: &Mat<W>| factor.nrows() > 1;
        let mut angles = Vec::from_iter(self.factors.iter().map(|f| f64::from(is_long(f))));
        for unfoldings in spectra.chunk_by(|a, b| a.dual_mode == b.dual_mode) {
            let dual_mode = unfoldings[0].dual_mode;
            let modes = Vec::from_iter(unfoldings.iter().map(|spectrum| spectrum.mode));
            let Some(couplings) = self.compute_couplings(r, dual_mode, &modes)? else { continue };
            for (spectrum, coupling) in unfoldings.iter().zip(couplings) {
                let direction_count = (spectrum.shape.0 - 1) as f64 + coupling;
                let predicted = self.estimate_disturbance(r, spectrum) * direction_count;
                let angle = predicted.max(spectrum.squared_sine);
                angles[spectrum.mode] = angles[spectrum.mode].min(angle);
            }
        }
        Ok(angles.into_iter().map(convert_to_db).collect())
    }

    /// The variance, in one direction, of what disturbs the column, over the squared weight. A
    /// second singular value that noise does not explain counts in full.
    fn estimate_disturbance(&self, r: usize, spectrum: &SliceSpectrum) -> f64 {
        let SliceSpectrum { shape, squared_norm, leading: [first, second], .. } = *spectrum;
        let dual = &self.duals[spectrum.dual_mode];
        let (row_count, column_count) = (shape.0 as f64, shape.1 as f64);
        let remainder = (squared_norm - first).max(0.0);
        let entry_count = (row_count - 1.0) * (column_count - 1.0);
        let degrees_of_freedom = entry_count - (dual.nrows() - 1) as f64;
        let pooled = estimate_variance(
            remainder + self.working.discarded.squared_norm * column_norms(dual)[r].powi(2),
            degrees_of_freedom.max(0.0) + self.working.discarded.entry_count as f64,
        );
        let variance = pooled.max(remainder / entry_count);
        let excess = (second - compute_noise_edge(variance, shape)).max(0.0);
        (variance + excess / (row_count - 1.0)) / first
    }

    /// How much the dual vector's error adds to the error of the column in each of `modes`, as a
    /// number of directions of noise; `None` if the data does not determine the dual vector.
    ///
    /// The dual vector minimizes the slice's distance from rank one. With `H` the Hessian of that
    /// distance, `μ` its floor of noise, and `T` the derivative of a column by the dual vector,
    /// this is `tr Tᴴ H⁻¹ (H + μ) H⁻¹ T`, as in total least squares.
    fn compute_couplings(
        &self,
        r: usize,
        dual_mode: usize,
        modes: &[usize],
    ) -> Result<Option<Vec<f64>>, Error> {
        let mut hessian = self.working.grams.matrices[dual_mode].clone();
        let (mut derivatives, mut image) = (Vec::new(), Mat::new());
        for &mode in modes {
            let mut derivative = self.contract_to_matrix(r, dual_mode, mode)?;
            let column = self.factors[mode].subcols(r, 1);
            image = product(&derivative, column.conjugate());
            add_product(&mut derivative, -&image, column.transpose());
            add_product(&mut hessian, -&derivative, derivative.adjoint());
            derivatives.push(derivative);
        }
        let dual = self.duals[dual_mode].subcols(r, 1).to_owned();
        let weight = product(dual.adjoint(), &image);
        let remainder = inner(&dual, &product(&hessian, &dual)) - inner(&weight, &weight);
        let floor = (remainder / inner(&dual, &dual)).max(0.0);
        (0..hessian.nrows()).for_each(|i| hessian[(i, i)] -= W::real(floor));
        let Some(cholesky) = Cholesky::new(hessian) else { return Ok(None) };
        let compute_coupling = |derivative: &Mat<W>| {
            let mut solved = derivative.clone();
            cholesky.solve(&mut solved);
            inner(derivative, &solved) + floor * inner(&solved, &solved)
        };
        Ok(Some(derivatives.iter().map(compute_coupling).collect()))
    }

    /// The tensor contracted with the columns of component `r` in all modes but two.
    fn contract_to_matrix(
        &self,
        r: usize,
        row_mode: usize,
        column_mode: usize,
    ) -> Result<Mat<W>, Error> {
        let mut modes = others(self.factors.len(), row_mode).filter(|&mode| mode != column_mode);
        let first = modes.next().expect("a split has three modes or more");
        let columns = Vec::from_iter(modes.map(|m| (m, self.factors[m].subcols(r, 1).to_owned())));
        let slice = slices(&self.contractions[first], first, r..r + 1)?;
        let matrix = project(slice.dense(), columns.iter().map(|(mode, column)| (*mode, column)))?;
        Ok(matrix.dense().unfold(row_mode))
    }
}

/// The figures of `evidence` as `[mode][component]`.
pub(crate) fn list_accuracy_by_mode(evidence: &[Evidence]) -> Vec<Vec<f64>> {
    let order = evidence.first().map_or(0, |first| first.accuracy_db.len());
    (0..order).map(|mode| evidence.iter().map(|own| own.accuracy_db[mode]).collect()).collect()
}
