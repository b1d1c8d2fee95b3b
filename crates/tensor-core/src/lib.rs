//! Dense, Kruskal and Tucker tensors, with fast contractions and compression.
//!
//! A [`Tensor`] owns its entries and a [`TensorView`] borrows them, in C or Fortran order. Either
//! is a [`TensorOperator`], and gives a [`TensorRef`], which has the contractions.
//! Small matrices are always in double precision.
//! Work is spread over the current rayon pool in fixed pieces, so no result depends on the number
//! of threads.
//!
//! ```
//! use tensor_core::{Kruskal, Layout, compress, random};
//!
//! let mut rng = random::seeded(0);
//! let factors = [30, 40, 50].map(|length| random::gaussian::<f64>(length, 3, &mut rng));
//! let tensor = Kruskal::from_factors(factors.to_vec())?.to_tensor::<f64>(Layout::C)?;
//!
//! let tucker = compress(tensor.dense(), &[3, 3, 3], &mut rng)?;
//! let kept = tucker.core().dense().squared_norm() / tensor.dense().squared_norm();
//! assert!((kept - 1.0).abs() < 1e-12);
//! # Ok::<(), tensor_core::Error>(())
//! ```

mod compress;
mod dense;
mod error;
mod kernels;
mod kruskal;
pub mod linalg;
mod operator;
mod parallel;
pub mod random;
mod scalar;
mod tensor;
mod tucker;

pub use compress::{compress, hooi, leading_vectors};
pub use dense::WeightedTensor;
pub use error::Error;
pub use faer::{Mat, MatMut, MatRef, c32, c64};
pub use kruskal::Kruskal;
pub use operator::{
    CancellationCheck, Contractions, DimensionTree, FactorUpdate, ImputedTensor, PassRequest,
    PassResult, Reading, RowUpdate, TensorOperator, TensorOperator as Source, TensorRef,
    TensorStatistics, TreeKind, View, slabs,
};
pub use scalar::{Scalar, Wide};
pub use tensor::{Layout, MAX_ORDER, Tensor, TensorView};
pub use tucker::Tucker;
