//! Operations on CP models that need no tensor.

pub(crate) mod canonical;
pub(crate) mod compare;
pub(crate) mod factors;
pub(crate) mod shifts;
