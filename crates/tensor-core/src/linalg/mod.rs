//! Products and guarded decompositions of double-precision matrices.
//!
//! Use these rather than faer's operators, whose results depend on its global thread count.

mod arithmetic;
pub(crate) mod backend;
mod decompositions;

pub use arithmetic::*;
pub use decompositions::*;
