//! A tensor that is seen only in passes.

use std::fmt;

use ranksplit::tensor_core::{PassRequest, TensorOperator, TensorStatistics, Wide, c64};

use crate::memory::MemoryLimit;
use crate::{Bytes, Error, Result};

/// A tensor outside memory. Only [`info`](crate::info), [`decompose`](crate::decompose) and
/// [`extract`](crate::extract) take it.
pub struct Streamed {
    pub(crate) source: AnySource,
    /// The bytes that are left for the core and the factors.
    pub(crate) memory: usize,
    /// Why the tensor is not in memory.
    pub(crate) reason: String,
}

/// A [`TensorOperator`] that is real or complex.
pub enum AnySource {
    /// Of real entries.
    Real(Box<dyn TensorOperator<f64> + Send>),
    /// Of complex entries.
    Complex(Box<dyn TensorOperator<c64> + Send>),
}

/// Runs `$body` with `$source` bound to the tensor's source.
macro_rules! with_source {
    ($streamed:expr, |$source:ident| $body:expr) => {
        match &$streamed.source {
            $crate::AnySource::Real($source) => $body,
            $crate::AnySource::Complex($source) => $body,
        }
    };
}
pub(crate) use with_source;

impl Streamed {
    /// `reason` says why the tensor is not in memory. The core and the factors may take
    /// `max_memory`, or by default what is available.
    pub fn new(source: AnySource, max_memory: Option<Bytes>, reason: String) -> Self {
        Self { source, memory: MemoryLimit::for_fit(max_memory, 0).remaining, reason }
    }

    pub(crate) fn statistics(&self) -> Result<TensorStatistics> {
        fn statistics<W: Wide>(source: &dyn TensorOperator<W>) -> Result<TensorStatistics> {
            Ok(source
                .run_pass(&PassRequest::default(), &|| false)?
                .ok_or(Error::Interrupted)?
                .statistics)
        }
        with_source!(self, |source| statistics(&**source))
    }

    /// The error of a job that needs the entries in memory.
    pub(crate) fn refusal(&self) -> Error {
        let cause = "this job needs all of it in memory; decompose and extract do not";
        Error::Input(format!("{}, and {cause}", self.reason))
    }
}

impl fmt::Debug for Streamed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Streamed").field("reason", &self.reason).finish_non_exhaustive()
    }
}
