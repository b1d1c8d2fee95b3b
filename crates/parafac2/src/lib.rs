//! The PARAFAC2 model, for slices that shift or differ in length.
//!
//! Slice `k` is `Bₖ · diag(weights ∘ aₖ) · Cᵀ`. Each slice has its own *profiles* `Bₖ` and *scores*
//! `aₖ`, and all share the *loadings* `C` and the cross product `Bₖᵀ Bₖ`. The slices are mode 0,
//! their rows mode 1, and their columns mode 2.
//!
//! ```
//! use parafac2::{Options, ShiftedPeaks, Slices, decompose};
//!
//! let (matrices, _truth) = ShiftedPeaks::new(3).generate()?;
//! let slices = Slices::new(matrices.iter().map(|matrix| matrix.as_ref()))?;
//! let fit = decompose(&slices, 3, &Options::default().seed(7))?;
//!
//! assert!(fit.relative_error < 0.05);
//! assert_eq!(fit.model.profiles()[0].shape(), (matrices[0].nrows(), 3));
//! # Ok::<(), parafac2::Error>(())
//! ```

mod acceleration;
mod compression;
mod fit;
mod gauss_newton;
mod iterate;
mod levenberg_marquardt;
mod memory;
mod model;
mod nonnegative;
mod options;
mod polar;
mod problem;
mod rank;
mod search;
mod signs;
mod slices;
mod solver;
mod starts;
mod sweep;
mod synthetic;
mod warnings;

pub use cpd::{Control, Error, NonNegative, Stop, Warning, WarningKind, WeightPenalty};
pub use fit::{Fit, decompose, project};
pub use model::Model;
pub use options::{FitSettings, Options};
pub use rank::{RankRow, tabulate_ranks};
pub use slices::Slices;
pub use synthetic::ShiftedPeaks;
pub use tensor_core::{Mat, MatRef};
