use crate::dense::write_model;
use crate::linalg::{scale_columns, select_columns};
use crate::{Error, Layout, MAX_ORDER, Mat, Scalar, Tensor, Wide};

/// A CP model: the sum over components `r` of `weights[r]` times the outer product of column `r`
/// of every factor. No factor is conjugated.
#[derive(Debug, Clone, PartialEq)]
pub struct Kruskal<W> {
    weights: Vec<f64>,
    factors: Vec<Mat<W>>,
}

impl<W: Wide> Kruskal<W> {
    /// Checks that each factor has one column per weight, and that every value is finite.
    pub fn new(weights: Vec<f64>, factors: Vec<Mat<W>>) -> Result<Self, Error> {
        if factors.len() > MAX_ORDER {
            return Err(Error::Order(factors.len()));
        }
        if factors.is_empty() || factors.iter().any(|factor| factor.ncols() != weights.len()) {
            let shapes: Vec<_> = factors.iter().map(|factor| factor.shape()).collect();
            return Err(Error::Mismatch(format!(
                "a model with {} weights cannot have factors of shapes {shapes:?}",
                weights.len()
            )));
        }
        if !weights.iter().all(|w| w.is_finite()) || !factors.iter().all(|f| f.is_all_finite()) {
            return Err(Error::Mismatch("the model holds a value that is not finite".into()));
        }
        Ok(Self { weights, factors })
    }

    /// The model whose weights are all one.
    pub fn from_factors(factors: Vec<Mat<W>>) -> Result<Self, Error> {
        Self::new(vec![1.0; factors.first().map_or(0, Mat::ncols)], factors)
    }

    /// One weight per component.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// One matrix per mode: the length of the mode by the rank.
    pub fn factors(&self) -> &[Mat<W>] {
        &self.factors
    }

    /// Gives up the weights and the factors.
    pub fn into_parts(self) -> (Vec<f64>, Vec<Mat<W>>) {
        (self.weights, self.factors)
    }

    /// The number of components.
    pub fn rank(&self) -> usize {
        self.weights.len()
    }

    /// The length of each mode.
    pub fn shape(&self) -> Vec<usize> {
        self.factors.iter().map(Mat::nrows).collect()
    }

    /// The factors, with the weights multiplied into the first.
    pub fn to_weighted_factors(&self) -> Vec<Mat<W>> {
        let mut factors = self.factors.clone();
        scale_columns(&mut factors[0], |r| self.weights[r]);
        factors
    }

    /// The model of the listed components, in that order.
    ///
    /// # Panics
    /// If a component is not below the rank.
    pub fn select(&self, components: &[usize]) -> Self {
        Self {
            weights: components.iter().map(|&r| self.weights[r]).collect(),
            factors: self.factors.iter().map(|f| select_columns(f, components)).collect(),
        }
    }

    /// Forms every entry.
    pub fn to_tensor<T: Scalar<Wide = W>>(&self, layout: Layout) -> Result<Tensor<T>, Error> {
        let mut tensor = Tensor::zeros(&self.shape(), layout)?;
        write_model(&mut tensor, &self.to_weighted_factors());
        Ok(tensor)
    }
}
