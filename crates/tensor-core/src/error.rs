use crate::MAX_ORDER;

/// Why a tensor could not be made or used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data does not have one value for each entry.
    #[error("shape {shape:?} does not match the {length} values given")]
    Length {
        /// The shape asked for.
        shape: Vec<usize>,
        /// The number of values given.
        length: usize,
    },
    /// The tensor has more than [`MAX_ORDER`] modes.
    #[error("the tensor has {0} modes, and the limit is {MAX_ORDER}")]
    Order(usize),
    /// The system would not give the memory.
    #[error("a tensor of shape {0:?} does not fit in memory")]
    Memory(Vec<usize>),
    /// Matrices, modes or ranks do not fit each other or the tensor.
    #[error("{0}")]
    Mismatch(String),
    /// A matrix decomposition met a value that is not finite, or did not converge.
    #[error("the {0} failed: its input is not finite, or it did not converge")]
    Decomposition(&'static str),
    /// A tensor outside memory could not be read.
    #[error("{0}")]
    Source(String),
}
