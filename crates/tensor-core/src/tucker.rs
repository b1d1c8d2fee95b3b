use crate::linalg::product;
use crate::{Error, Kruskal, Mat, Scalar, Tensor};

/// A core tensor multiplied along each mode by a basis.
#[derive(Debug, Clone, PartialEq)]
pub struct Tucker<T: Scalar> {
    core: Tensor<T>,
    bases: Vec<Mat<T::Wide>>,
}

impl<T: Scalar> Tucker<T> {
    /// Checks that each basis has as many columns as its mode of the core is long.
    pub fn new(core: Tensor<T>, bases: Vec<Mat<T::Wide>>) -> Result<Self, Error> {
        if !bases.iter().map(Mat::ncols).eq(core.shape().iter().copied()) {
            let shapes: Vec<_> = bases.iter().map(|basis| basis.shape()).collect();
            return Err(Error::Mismatch(format!(
                "a core of shape {:?} cannot have bases of shapes {shapes:?}",
                core.shape()
            )));
        }
        Ok(Self { core, bases })
    }

    /// The core tensor.
    pub fn core(&self) -> &Tensor<T> {
        &self.core
    }

    /// One matrix per mode: its full length by its length in the core.
    pub fn bases(&self) -> &[Mat<T::Wide>] {
        &self.bases
    }

    /// Gives up the core and the bases.
    pub fn into_parts(self) -> (Tensor<T>, Vec<Mat<T::Wide>>) {
        (self.core, self.bases)
    }

    /// The length of each mode of the full tensor.
    pub fn shape(&self) -> Vec<usize> {
        self.bases.iter().map(Mat::nrows).collect()
    }

    /// Forms every entry, in the core's layout.
    pub fn to_tensor(&self) -> Result<Tensor<T::Wide>, Error> {
        let expansions: Vec<_> = self.bases.iter().map(Mat::transpose).enumerate().collect();
        self.core.dense().contract_modes(&expansions)
    }

    /// Takes a model of the core to the coordinates of the full tensor.
    pub fn lift(&self, model: &Kruskal<T::Wide>) -> Result<Kruskal<T::Wide>, Error> {
        if model.shape() != self.core.shape() {
            return Err(Error::Mismatch(format!(
                "a model of shape {:?} is not one of a core of shape {:?}",
                model.shape(),
                self.core.shape()
            )));
        }
        let factors = self.bases.iter().zip(model.factors()).map(|(basis, f)| product(basis, f));
        Kruskal::new(model.weights().to_vec(), factors.collect())
    }
}
