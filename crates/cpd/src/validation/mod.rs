//! The checks that precede every job.

mod entry_weights;

use entry_weights::broadcast_weights;
use tensor_core::{Mat, Tensor, TensorOperator, TensorRef, WeightedTensor, Wide};

use crate::data::FitData;
use crate::error::Error;

/// The highest rank that a job accepts.
pub const MAX_RANK: usize = 10_000;

/// Rejects a vector, and an empty mode.
pub(crate) fn validate_shape(shape: &[usize]) -> Result<(), Error> {
    let is_valid = shape.len() >= 2 && !shape.contains(&0);
    if is_valid { Ok(()) } else { Err(Error::Shape(shape.to_vec())) }
}

/// Rejects a rank outside 1 to [`MAX_RANK`].
pub fn validate_rank(rank: usize) -> Result<(), Error> {
    match rank {
        1..=MAX_RANK => Ok(()),
        _ => Err(Error::invalid_value(
            "the rank",
            format!("at least 1 and at most {MAX_RANK}"),
            rank,
        )),
    }
}

/// The contractions of `tensor`, for a job that iterates on them.
pub fn require_resident<W: Wide>(
    tensor: &dyn TensorOperator<W>,
) -> Result<TensorRef<'_, W>, Error> {
    tensor.as_resident().ok_or_else(|| Error::unsupported("this job", "the whole tensor in memory"))
}

/// A tensor that has been checked, and scaled if its values are extreme.
#[derive(Debug)]
pub struct ValidatedTensor<'a, W: Wide> {
    original: TensorRef<'a, W>,
    scaled: Option<Tensor<W>>,
    /// The entries with their weights over the largest one, and that weight.
    weighted: Option<(WeightedTensor<W>, f64)>,
    scale: f64,
    norm: f64,
    missing_count: usize,
}

impl<'a, W: Wide> ValidatedTensor<'a, W> {
    /// Rejects a vector, an empty mode, an infinite entry, and a tensor with nothing observed.
    pub fn new(original: TensorRef<'a, W>) -> Result<Self, Error> {
        validate_shape(original.shape())?;
        let statistics = original.compute_statistics();
        original.check_status()?;
        let (norm, missing_count) = (statistics.norm, statistics.missing);
        if let Some(index) = statistics.infinite {
            return Err(Error::Infinite(index));
        }
        if missing_count == original.size() {
            return Err(Error::NothingObserved);
        }
        if norm > 1e300 {
            return Err(Error::invalid_value(
                "the tensor's norm",
                "at most 1e300",
                format!("{norm:.1e}"),
            ));
        }
        if norm == 0.0 || (1e-20..1e20).contains(&norm) {
            return Ok(Self {
                original,
                scaled: None,
                weighted: None,
                scale: 1.0,
                norm,
                missing_count,
            });
        }
        let mut scaled = original.to_tensor::<W>()?;
        let divide = |x: &mut W| *x = W::from_parts(x.re() / norm, x.im() / norm);
        scaled.data_mut().iter_mut().for_each(divide);
        Ok(Self {
            original,
            scaled: Some(scaled),
            weighted: None,
            scale: norm,
            norm: 1.0,
            missing_count,
        })
    }

    /// The same tensor with the caller's entry `weights`, if there are any. An entry of weight 0
    /// becomes missing.
    pub(crate) fn with_weights(mut self, weights: Option<&Tensor<f64>>) -> Result<Self, Error> {
        let Some(weights) = weights else { return Ok(self) };
        let values = self.scaled.take().map_or_else(|| self.original.to_tensor(), Ok)?;
        let (weights, max_weight) = broadcast_weights(weights, &values)?;
        let weighted = WeightedTensor::new(values, weights);
        let statistics = weighted.as_tensor().compute_statistics();
        let (norm, missing_count) = (statistics.norm, statistics.missing);
        Ok(Self { weighted: Some((weighted, max_weight)), norm, missing_count, ..self })
    }

    /// The mean weight of the observed entries, over the largest.
    pub(crate) fn mean_weight(&self) -> f64 {
        self.weighted.as_ref().map_or(1.0, |(weighted, _)| {
            weighted.as_tensor().mask().squared_norm()
                / (self.original.size() - self.missing_count) as f64
        })
    }

    /// What the entry weights have been divided by.
    pub(crate) fn max_weight(&self) -> f64 {
        self.weighted.as_ref().map_or(1.0, |weighted| weighted.1)
    }

    /// The relative error of `factors` without the entry weights, if there are any.
    pub(crate) fn compute_unweighted_error(&self, factors: &[Mat<W>]) -> Option<f64> {
        Some(self.weighted.as_ref()?.0.compute_unweighted_error(factors))
    }

    /// The tensor to compute with: the caller's, divided by [`scale`](Self::scale).
    pub fn tensor(&self) -> TensorRef<'_, W> {
        match &self.weighted {
            Some((weighted, _)) => weighted.as_tensor(),
            None => self.scaled.as_ref().map_or(self.original, Tensor::dense),
        }
    }

    /// What weights and cores found in [`tensor`](Self::tensor) must be multiplied by.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The squared norm of the observed entries of [`tensor`](Self::tensor).
    pub fn squared_norm(&self) -> f64 {
        self.norm * self.norm
    }

    /// The number of entries that are NaN or have no weight.
    pub fn missing_count(&self) -> usize {
        self.missing_count
    }

    /// Whether the values leave room for arithmetic in single precision.
    pub fn suits_single_precision(&self) -> bool {
        (1e-6..1e9).contains(&self.norm)
    }

    pub(crate) fn to_fit_data(&self) -> FitData<'_, W> {
        FitData {
            tensor: self.tensor(),
            bases: None,
            full_shape: self.original.shape(),
            squared_norm: self.squared_norm(),
            discarded: 0.0,
            epsilon: self.original.stored_epsilon(),
            suits_single_precision: self.suits_single_precision(),
        }
    }

    /// Rejects rank 0, and a rank above [`MAX_RANK`] or too high for the memory.
    pub fn check_rank(&self, rank: usize) -> Result<(), Error> {
        // A solver holds several sets of factors, and several square matrices for each mode.
        let shape = self.original.shape();
        let row_count = shape.iter().sum::<usize>() as f64 + (shape.len() as f64) * rank as f64;
        let required_bytes = (8.0 * row_count * rank as f64 * size_of::<W>() as f64) as usize;
        let mut probe = Vec::<u8>::new();
        if std::hint::black_box(&mut probe).try_reserve(required_bytes).is_err() {
            let shape = shape.to_vec();
            return Err(Error::OutOfMemory { shape, rank, required_bytes, available_bytes: None });
        }
        validate_rank(rank)
    }
}
