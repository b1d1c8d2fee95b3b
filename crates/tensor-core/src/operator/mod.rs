//! The interface between algorithms and a tensor's storage.
//!
//! | Type | Role |
//! |---|---|
//! | [`TensorOperator`] | Any tensor: its shape, and a batch of products from one pass. |
//! | [`Contractions`] | What a storage format implements if its passes are cheap enough to iterate. |
//! | [`TensorRef`] | The handle through which algorithms call [`Contractions`]. |

mod contractions;
mod pass;
mod reference;

pub use contractions::{
    Contractions, DimensionTree, FactorUpdate, ImputedTensor, Reading, RowUpdate, TensorStatistics,
    TreeKind, View,
};
pub use pass::{PassRequest, PassResult, slabs};
pub use reference::TensorRef;

use crate::{Error, Wide};

/// Returns `true` once the caller has cancelled a pass.
pub type CancellationCheck<'a> = &'a (dyn Fn() -> bool + Sync);

/// A tensor in any storage: in memory, on a device, in a file, or distributed.
///
/// Every product in a [`PassRequest`] is a sum over the entries. A tensor that is stored in blocks
/// therefore [restricts](PassRequest::restrict_to_block) the request to each block,
/// [evaluates](PassRequest::evaluate) it there, and [adds](PassResult::add_block) the results.
pub trait TensorOperator<W: Wide>: Sync {
    /// The length of each mode.
    fn shape(&self) -> &[usize];

    /// The relative rounding error of the stored entries.
    fn stored_epsilon(&self) -> f64;

    /// The contractions of a *resident* tensor, whose passes are cheap enough to run in every
    /// iteration. Any other tensor is fitted through [`run_pass`](Self::run_pass) alone.
    fn as_resident(&self) -> Option<TensorRef<'_, W>> {
        None
    }

    /// Evaluates `request` in one pass, which may end as soon as the request
    /// [is invalidated by](PassRequest::is_invalidated_by) the entries read. Polls `is_cancelled`,
    /// and returns `None` once that is true.
    fn run_pass(
        &self,
        request: &PassRequest<W>,
        is_cancelled: CancellationCheck,
    ) -> Result<Option<PassResult<W>>, Error>;
}

impl<W: Wide, T: TensorOperator<W> + ?Sized> TensorOperator<W> for &T {
    fn shape(&self) -> &[usize] {
        T::shape(self)
    }

    fn stored_epsilon(&self) -> f64 {
        T::stored_epsilon(self)
    }

    fn as_resident(&self) -> Option<TensorRef<'_, W>> {
        T::as_resident(self)
    }

    fn run_pass(
        &self,
        request: &PassRequest<W>,
        is_cancelled: CancellationCheck,
    ) -> Result<Option<PassResult<W>>, Error> {
        T::run_pass(self, request, is_cancelled)
    }
}

/// Implements [`TensorOperator`] for a type from which `$resident` gives a [`TensorRef`].
macro_rules! impl_resident_operator {
    ($type:ty $(where $scalar:ident)?, |$this:ident| $resident:expr) => {
        impl<W: Wide $(, $scalar: Scalar<Wide = W>)?> $crate::TensorOperator<W> for $type {
            fn shape(&$this) -> &[usize] {
                $resident.shape()
            }

            fn stored_epsilon(&$this) -> f64 {
                $resident.stored_epsilon()
            }

            fn as_resident(&$this) -> Option<$crate::TensorRef<'_, W>> {
                Some($resident)
            }

            fn run_pass(
                &$this,
                request: &$crate::PassRequest<W>,
                is_cancelled: $crate::CancellationCheck,
            ) -> Result<Option<$crate::PassResult<W>>, $crate::Error> {
                (!is_cancelled()).then(|| request.evaluate($resident)).transpose()
            }
        }
    };
}
pub(crate) use impl_resident_operator;

impl_resident_operator!(TensorRef<'_, W>, |self| *self);
