//! Minimisation over the Stiefel manifold: the n×p matrices X with XᵀX = I, here called frames.
//!
//! This is the method of Wen and Yin (*A feasible method for optimization with orthogonality
//! constraints*, 2013). Each step follows a Crank–Nicolson (Cayley) curve, which stays on the
//! manifold, with a Barzilai–Borwein length and a non-monotone search. It costs O(np²) beside one
//! evaluation of the objective, reuses its storage and runs on the calling thread.
//!
//! An [`Objective`] gives its value and its Euclidean gradient. A closure will do:
//!
//! ```
//! use orthoopt::faer::{Mat, MatMut, MatRef, mat};
//! use orthoopt::{Options, Stop, gradient_error, minimize};
//!
//! // The unit vector that points furthest along (3, 0, 4).
//! let mut objective = |x: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>| {
//!     gradient.copy_from(mat![[-3.0], [0.0], [-4.0]]);
//!     -3.0 * x[(0, 0)] - 4.0 * x[(2, 0)]
//! };
//! let start = Mat::identity(3, 1);
//! assert!(gradient_error(&mut objective, start.as_ref())? < 1e-6);
//!
//! let solution = minimize(&mut objective, start.as_ref(), &Options::default())?;
//! assert_eq!(solution.stop, Stop::Converged);
//! assert!((solution.value + 5.0).abs() < 1e-12);
//! # Ok::<(), orthoopt::Error>(())
//! ```
//!
//! The minimum found is a local one. Square frames keep the sign of their determinant.

mod cayley;
mod check;
mod dense;
mod error;
mod frame;
mod objective;
pub mod problems;
mod solver;
mod step_length;

pub use cayley::cayley_step;
pub use check::gradient_error;
pub use error::Error;
/// The linear algebra library whose matrices this crate takes and returns.
pub use faer;
pub use objective::Objective;
pub use solver::{Options, Solution, Stop, minimize};
