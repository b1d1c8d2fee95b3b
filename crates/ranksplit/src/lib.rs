//! CP decomposition of tensors by rank splitting: a few components, or all of them.
//!
//! | Function | Gives |
//! |---|---|
//! | [`extract`] | K of the R rank-one components, without fitting the rest. |
//! | [`split`] | Two Tucker blocks: those K components in one, and the other R − K in the other. |
//! | [`decompose`] | All R components. |
//! | [`extract_streamed`], [`decompose_streamed`] | The same from any [`TensorOperator`], which need not fit in memory. |
//! | [`select_rank`], [`validate`], [`diagnose`], [`project`], [`compare`] | The analysis of a model. |
//!
//! The first three take a [`TensorView`] of `f32`, `f64`, [`c32`] or [`c64`], in C or Fortran order, in which
//! NaN marks a missing entry. With the default options each chooses its own method, and says in
//! its warnings where the result should not be trusted. This crate is the only dependency that
//! a caller needs: it re-exports [`cpd`], [`tensor_core`] and [`faer`], whose [`Mat`] holds factors.
//!
//! | Feature | Adds |
//! |---|---|
//! | `io` | The module `io`: tensors and models to and from files. |
//! | `ndarray` | The module `arrays`, with conversions, and `ndarray` itself. |
//! | `serde` | Serialization of the settings, the plan and the warnings. |
//! | `clap` | Command-line arguments derived from the settings. |
//!
//! ```
//! use ranksplit::{DecomposeOptions, ExtractOptions, Synthetic, compare};
//!
//! let (y, truth) = Synthetic::new(30).collinearity(0.3).generate::<f64>()?;
//!
//! let pair = ranksplit::extract(y.view(), 30, &ExtractOptions::default())?;
//! assert!(pair.verified);
//! assert!(compare(&pair.model, &truth)?.worst_mode_db().iter().all(|&db| db > 30.0));
//!
//! let fit = ranksplit::decompose(y.view(), 30, &DecomposeOptions::default().seed(7))?;
//! println!("{} after {} iterations", fit.relative_error, fit.iterations);
//!
//! // Go on with the rest of a split, and lift its components back.
//! let rest = ranksplit::split(y.view(), 30, &ExtractOptions::default())?.rest;
//! let next = ranksplit::extract(rest.core().view(), 28, &ExtractOptions::default())?;
//! assert!(compare(&rest.lift(&next.model)?, &truth)?.factor_match_score > 0.98);
//! # Ok::<(), ranksplit::Error>(())
//! ```
//!
//! Symbols and equation numbers are those of Phan, Tichavský and Cichocki, *Rank Splitting for
//! CANDECOMP/PARAFAC*.

mod acceleration;
mod algebra;
#[cfg(feature = "ndarray")]
pub mod arrays;
mod davidson;
mod deflate;
mod extract;
mod frame;
mod full_fit;
mod grams;
mod iterate;
mod options;
mod pencil;
mod results;
mod separate;
mod slice;
mod start;
mod streamed;
mod sweep;
#[cfg(test)]
mod tests;
mod update;
mod verify;
mod working;

pub use cpd::{
    Bound, CompareOptions, Comparison, Constraint, ConstraintKind, Control, CustomConstraint,
    DecomposeOptions, Diagnostics, Error, Fit, FitPlan, FitSettings, Method, ModeConstraint,
    ModeSet, NonNegative, ObjectiveArrays, ObjectiveSettings, Observer, Preprocessing,
    PreprocessingSettings, Progress, Projection, RankOptions, RankRow, RankSelection, Route,
    Settings, SplitHalf, Stage, Stop, Synthetic, ValidateOptions, Validation, Warning, WarningKind,
    WeightPenalty, canonical, compare, compare_with, cramer_rao_bound, decompose_streamed,
    diagnose, fit_ranks, preprocess, project, select_rank, validate,
};
pub use deflate::decompose;
pub use extract::{extract, split};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use options::{ExtractOptions, SplitMethod, SplitSettings};
pub use results::{Extraction, ExtractionMethod, Split};
pub use streamed::extract_streamed;
pub use tensor_core::{
    Kruskal, Layout, Mat, Scalar, Tensor, TensorOperator, TensorRef, TensorView, Tucker, Wide, c32,
    c64,
};
#[cfg(feature = "io")]
pub use tensor_io as io;
pub use {cpd, faer, tensor_core};
