use std::fmt::Display;

/// Why a job gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tensor has fewer than two modes, or an empty one.
    #[error("a tensor needs two or more modes, none of them empty, but the shape is {0:?}")]
    Shape(Vec<usize>),
    /// An entry is infinite.
    #[error("the entry at index {0:?} is infinite")]
    Infinite(Vec<usize>),
    /// Every entry is NaN.
    #[error("every entry is missing")]
    NothingObserved,
    /// A parameter has a value outside its domain.
    #[error("{parameter} must be {expected}, not {actual}")]
    InvalidValue {
        /// The parameter.
        parameter: &'static str,
        /// Its domain.
        expected: String,
        /// The value that was given.
        actual: String,
    },
    /// A mode is not below the tensor's order.
    #[error("there is no mode {mode}: the modes are 0 to {}", order - 1)]
    InvalidMode {
        /// The mode that was given.
        mode: usize,
        /// The number of modes.
        order: usize,
    },
    /// No method has this name.
    #[error("there is no method `{name}`; choose from {}", known.join(", "))]
    UnknownMethod {
        /// The name that was given.
        name: String,
        /// The valid names.
        known: &'static [&'static str],
    },
    /// A model or a tensor has the wrong shape.
    #[error("{subject} must have shape {expected:?}, not {actual:?}")]
    ShapeMismatch {
        /// The model or the tensor.
        subject: &'static str,
        /// The shape that the job needs.
        expected: Vec<usize>,
        /// The shape that was given.
        actual: Vec<usize>,
    },
    /// A method, an option or a job does not apply to this input, or with the other options.
    #[error("{feature} needs {requirement}")]
    Unsupported {
        /// The method, option or job.
        feature: String,
        /// The condition that does not hold.
        requirement: String,
    },
    /// Two options cannot both apply to one mode.
    #[error("mode {mode} cannot have both {} and {}: {reason}", options[0], options[1])]
    Conflict {
        /// The mode.
        mode: usize,
        /// The names of the options.
        options: [String; 2],
        /// Why they conflict.
        reason: &'static str,
    },
    /// The solver's matrices do not fit in memory.
    #[error(
        "rank {rank} is too high to fit in memory: for shape {shape:?} it needs about {:.2} MB{}; \
         lower the rank, or allow more memory",
        *required_bytes as f64 / 1e6,
        available_bytes.map_or(String::new(), |bytes| {
            format!(", and {:.2} MB are available", bytes as f64 / 1e6)
        })
    )]
    OutOfMemory {
        /// The shape of the tensor.
        shape: Vec<usize>,
        /// The requested rank.
        rank: usize,
        /// An estimate of the working memory.
        required_bytes: usize,
        /// The limit, where one is known.
        available_bytes: Option<usize>,
    },
    /// The observer ended a job that has no partial result.
    #[error("interrupted")]
    Interrupted,
    /// `max_time` expired before the job had any result.
    #[error("max_time expired before there was a result")]
    Timeout,
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(#[from] tensor_core::Error),
}

impl Error {
    /// An [`Error::InvalidValue`].
    pub fn invalid_value(
        parameter: &'static str,
        expected: impl Display,
        actual: impl Display,
    ) -> Self {
        Self::InvalidValue { parameter, expected: expected.to_string(), actual: actual.to_string() }
    }

    /// An [`Error::ShapeMismatch`].
    pub fn shape_mismatch(subject: &'static str, expected: &[usize], actual: &[usize]) -> Self {
        Self::ShapeMismatch { subject, expected: expected.to_vec(), actual: actual.to_vec() }
    }

    /// An [`Error::Unsupported`].
    pub fn unsupported(feature: impl Display, requirement: impl Display) -> Self {
        Self::Unsupported { feature: feature.to_string(), requirement: requirement.to_string() }
    }
}
