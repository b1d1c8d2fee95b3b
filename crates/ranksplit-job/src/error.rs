use ranksplit::{cpd, tensor_core};

/// The result of a job.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a job gave no result, sorted by what its caller should do. It prints as one line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The user can mend this with other options or other input.
    #[error("{0}")]
    Input(String),
    /// A file or a read option is at fault. A front end spells the options that resolve it.
    #[error(transparent)]
    File(tensor_io::Error),
    /// The job needs more memory than it may use.
    #[error("{0}")]
    OutOfMemory(String),
    /// A system call failed.
    #[error("{0}")]
    System(String),
    /// The computation failed.
    #[error("{0}")]
    Failed(String),
    /// The job was ended before it had anything to show.
    #[error("interrupted")]
    Interrupted,
}

impl From<tensor_core::Error> for Error {
    fn from(error: tensor_core::Error) -> Self {
        match error {
            tensor_core::Error::Decomposition(_) => Self::Failed(error.to_string()),
            tensor_core::Error::Memory(_) => Self::OutOfMemory(error.to_string()),
            tensor_core::Error::Source(_) => Self::System(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}

impl From<cpd::Error> for Error {
    fn from(error: cpd::Error) -> Self {
        match error {
            cpd::Error::Tensor(error) => error.into(),
            cpd::Error::OutOfMemory { .. } => Self::OutOfMemory(error.to_string()),
            cpd::Error::Interrupted => Self::Interrupted,
            _ => Self::Input(error.to_string()),
        }
    }
}

impl From<eem::Error> for Error {
    fn from(error: eem::Error) -> Self {
        match error {
            eem::Error::Input(error) => error.into(),
            eem::Error::Fit(error) => error.into(),
        }
    }
}

impl From<tensor_io::Error> for Error {
    fn from(error: tensor_io::Error) -> Self {
        match error.kind() {
            tensor_io::ErrorKind::OutOfMemory { .. } => Self::OutOfMemory(error.to_string()),
            _ => Self::File(error),
        }
    }
}
