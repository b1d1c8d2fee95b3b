use tensor_core::linalg::{orthonormalize, product};
use tensor_core::random::{self, Rng};
use tensor_core::{Kruskal, Layout, Mat, Scalar, Tensor, Wide};

use crate::error::Error;
use crate::model::canonical::canonical;
use crate::model::factors::unit;
use crate::validation::{validate_rank, validate_shape};

/// The test problem of Phan, Tichavský and Cichocki: unit weights, the same inner product between
/// all columns of a factor, and Gaussian noise.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Synthetic {
    /// The number of components.
    pub rank: usize,
    /// By default three modes as long as the rank. A shorter mode gets Gaussian columns.
    pub shape: Vec<usize>,
    /// The inner product between columns, in [0, 1). The default is 0.
    pub collinearity: f64,
    /// The signal-to-noise ratio in dB; infinite for no noise. The default is 30.
    pub snr: f64,
    /// Fixes the factors and the noise. The default is 0.
    pub seed: u64,
}

impl Synthetic {
    /// The problem of this rank, with the defaults.
    pub fn new(rank: usize) -> Self {
        Self { rank, shape: vec![rank; 3], collinearity: 0.0, snr: 30.0, seed: 0 }
    }

    /// Sets the shape.
    pub fn shape(self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..self }
    }

    /// Sets the inner product between columns.
    pub fn collinearity(self, collinearity: f64) -> Self {
        Self { collinearity, ..self }
    }

    /// Sets the signal-to-noise ratio.
    pub fn snr(self, snr: f64) -> Self {
        Self { snr, ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The noisy tensor in C order, and the true model.
    pub fn generate<T: Scalar>(&self) -> Result<(Tensor<T>, Kruskal<T::Wide>), Error> {
        let Self { rank, collinearity, snr, .. } = *self;
        validate_rank(rank)?;
        validate_shape(&self.shape)?;
        if !(0.0..1.0).contains(&collinearity) {
            return Err(Error::invalid_value("the collinearity", "in [0, 1)", collinearity));
        }
        if snr.is_nan() || snr < -100.0 {
            return Err(Error::invalid_value("the signal-to-noise ratio", "-100 dB or more", snr));
        }
        // Ask for the memory before any long work.
        Tensor::<T>::zeros(&self.shape, Layout::C)?;
        Tensor::<T::Wide>::zeros(&[self.shape.iter().sum(), rank], Layout::C)?;

        // A stream of its own, so that a fit with the same seed does not start at the truth.
        let rng = &mut random::fork(&mut random::seeded(!self.seed));
        let factors = self.shape.iter().map(|&length| self.factor(length, rng)).collect();
        let truth = canonical(Kruskal::from_factors(factors)?, &[])?;
        let mut tensor = truth.to_tensor(Layout::C)?;
        add_noise(&mut tensor, snr, rng);
        Ok((tensor, truth))
    }

    /// One factor of the problem, with `length` rows.
    pub fn factor<W: Wide>(&self, length: usize, rng: &mut Rng) -> Mat<W> {
        let (rank, c) = (self.rank, self.collinearity);
        let draw = random::gaussian(length, rank, rng);
        if length < rank {
            return unit(&draw);
        }
        // The symmetric square root of (1 − c)·I + c·11ᵀ.
        let own = (1.0 - c).sqrt();
        let shared = ((1.0 - c + c * rank as f64).sqrt() - own) / rank as f64;
        let mix = Mat::from_fn(rank, rank, |r, s| W::real(shared + if r == s { own } else { 0.0 }));
        product(orthonormalize(draw.as_ref()), mix)
    }
}

/// Adds Gaussian noise whose variance is `snr` dB below the tensor's mean square.
pub fn add_noise<T: Scalar>(tensor: &mut Tensor<T>, snr: f64, rng: &mut Rng) {
    let mean_square = tensor.dense().squared_norm() / tensor.data().len() as f64;
    let deviation = (mean_square / 10f64.powf(snr / 10.0)).sqrt();
    for x in tensor.data_mut().iter_mut().filter(|_| deviation > 0.0) {
        *x += T::from_wide(random::normal::<T::Wide>(rng).times(deviation));
    }
}
