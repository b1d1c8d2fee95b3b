use tensor_core::{Mat, TensorRef, Wide};

/// A measure of the misfit between a tensor and a model, summed over the observed entries.
pub(crate) trait Loss<W: Wide>: Sync {
    /// The name that results carry.
    fn name(&self) -> &'static str;

    /// The loss of the model `factors`.
    fn evaluate(&self, tensor: TensorRef<W>, factors: &[Mat<W>]) -> f64;
}

/// `Σ |y − m|²`.
pub(crate) struct SquaredLoss;

impl<W: Wide> Loss<W> for SquaredLoss {
    fn name(&self) -> &'static str {
        "squared"
    }

    fn evaluate(&self, tensor: TensorRef<W>, factors: &[Mat<W>]) -> f64 {
        tensor.squared_distance(factors)
    }
}
