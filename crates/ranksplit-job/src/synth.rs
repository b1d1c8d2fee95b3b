//! The synthetic problem, in a scalar type chosen at run time.

use ranksplit::cpd::Synthetic;
use ranksplit::tensor_core::{Scalar, Tensor};
use tensor_io::{AnyTensor, Dataset, Model, ScalarType};

use crate::field::Field;
use crate::memory::MemoryLimit;
use crate::{Error, Result};

/// What [`synth`] is asked for. What is left out has the default of [`Synthetic`].
#[derive(Debug, Clone, Default)]
pub struct Synth {
    /// The number of components.
    pub rank: usize,
    /// The length of each mode.
    pub shape: Option<Vec<usize>>,
    /// The inner product between the columns of a factor.
    pub collinearity: Option<f64>,
    /// The signal-to-noise ratio in dB.
    pub snr: Option<f64>,
    /// Fixes the factors and the noise.
    pub seed: Option<u64>,
    /// NumPy's name for the scalar type; `float64` if left out.
    pub dtype: Option<String>,
}

/// A noisy tensor, and its true model.
pub fn synth(job: &Synth) -> Result<(Dataset, Model)> {
    match job.find_scalar_type()? {
        ScalarType::F32 => job.generate(AnyTensor::F32),
        ScalarType::F64 => job.generate(AnyTensor::F64),
        ScalarType::C32 => job.generate(AnyTensor::C32),
        ScalarType::C64 => job.generate(AnyTensor::C64),
    }
}

/// The tensor, and the factors with the copies that their orthogonalization makes.
fn estimate_bytes<T: Scalar>(shape: &[usize], rank: usize) -> usize {
    const FACTOR_COPIES: f64 = 6.0;
    let lengths = || shape.iter().map(|&length| length as f64);
    let factor_size = (lengths().sum::<f64>() + rank as f64) * rank as f64;
    let tensor_bytes = lengths().product::<f64>() * size_of::<T>() as f64;
    (tensor_bytes + FACTOR_COPIES * factor_size * size_of::<T::Wide>() as f64) as usize
}

impl Synth {
    /// The bytes of the tensor, if `dtype` is valid.
    pub fn count_tensor_bytes(&self) -> usize {
        let shape = self.shape.clone().unwrap_or(Synthetic::new(self.rank).shape);
        shape
            .into_iter()
            .fold(self.find_scalar_type().map_or(0, ScalarType::size), usize::saturating_mul)
    }

    fn find_scalar_type(&self) -> Result<ScalarType> {
        use ScalarType::{C32, C64, F32, F64};
        let (name, types) = (self.dtype.as_deref().unwrap_or(F64.name()), [F32, F64, C32, C64]);
        types.into_iter().find(|scalar| scalar.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let known = types.map(ScalarType::name).join(", ");
            Error::Input(format!("there is no dtype `{name}`; choose from {known}"))
        })
    }

    /// The problem of this rank, with the defaults.
    pub fn new(rank: usize) -> Self {
        Self { rank, ..Self::default() }
    }

    fn generate<T: Scalar<Wide: Field>>(
        &self,
        any: fn(Tensor<T>) -> AnyTensor,
    ) -> Result<(Dataset, Model)> {
        let mut problem = Synthetic::new(self.rank);
        problem.shape = self.shape.clone().unwrap_or(problem.shape);
        problem.collinearity = self.collinearity.unwrap_or(problem.collinearity);
        problem.snr = self.snr.unwrap_or(problem.snr);
        problem.seed = self.seed.unwrap_or(problem.seed);
        MemoryLimit::for_fit(None, 0)
            .check("the tensor", estimate_bytes::<T>(&problem.shape, self.rank))?;
        let (tensor, truth) = problem.generate()?;
        let truth = Model::new(T::Wide::any_model(truth));
        Ok((Dataset::new(any(tensor)), truth))
    }
}
