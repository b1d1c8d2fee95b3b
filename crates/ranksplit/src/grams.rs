//! The Gram matrix of every mode, with its eigendecomposition.

use cpd::internal::Spectra;
use tensor_core::linalg::product;
use tensor_core::{Mat, TensorRef, Wide};

use crate::Error;

pub(crate) struct Grams<W> {
    pub matrices: Vec<Mat<W>>,
    pub spectra: Spectra<W>,
}

impl<W: Wide> Grams<W> {
    pub fn new(tensor: TensorRef<W>) -> Result<Self, Error> {
        let matrices: Vec<_> = (0..tensor.order()).map(|mode| tensor.gram(mode)).collect();
        let spectra = Spectra::from_grams(&matrices, tensor.is_single_precision())?;
        Ok(Self { matrices, spectra })
    }

    /// The largest and the smallest eigenvalue of each mode.
    pub fn extremes(&self) -> impl Iterator<Item = (f64, f64)> {
        self.spectra.values.iter().map(|values| (values[0], values[values.len() - 1]))
    }

    /// `Gram⁻¹ · rhs`, times the largest eigenvalue.
    pub fn solve(&self, mode: usize, rhs: &Mat<W>) -> Mat<W> {
        let (values, vectors) = (&self.spectra.values[mode], &self.spectra.vectors[mode]);
        let mut coordinates = product(vectors.adjoint(), rhs);
        for j in 0..rhs.ncols() {
            let entries = coordinates.col_as_slice_mut(j).iter_mut().zip(values);
            entries.for_each(|(x, value)| *x = x.times(values[0] / value));
        }
        product(vectors, coordinates)
    }
}
