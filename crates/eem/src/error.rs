use tensor_io::ErrorKind;

/// The result of a step.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a step gave no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A file, its content or an option is at fault.
    #[error(transparent)]
    Input(#[from] tensor_io::Error),
    /// A fit failed.
    #[error(transparent)]
    Fit(#[from] cpd::Error),
}

impl Error {
    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        Self::Input(ErrorKind::Invalid(detail.into()).into())
    }

    /// `detail` is the rest of a sentence that starts with `option`, which the caller spells.
    pub(crate) fn invalid_option(option: &'static str, detail: impl Into<String>) -> Self {
        Self::Input(ErrorKind::InvalidOption { option, detail: detail.into() }.into())
    }
}

impl From<cpd::tensor_core::Error> for Error {
    fn from(error: cpd::tensor_core::Error) -> Self {
        Self::Fit(error.into())
    }
}
