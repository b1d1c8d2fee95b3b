//! Fitting a CP (CANDECOMP/PARAFAC) model to a tensor.
//!
//! [`decompose`] chooses the compression, the starts and the solver itself, treats NaN as missing,
//! and warns where the model should not be trusted.
//!
//! ```
//! use cpd::{DecomposeOptions, Synthetic, compare, decompose};
//!
//! let (tensor, truth) = Synthetic::new(10).collinearity(0.5).generate::<f64>()?;
//! let fit = decompose(tensor.view(), 10, &DecomposeOptions::default().seed(7))?;
//!
//! assert!(fit.warnings.is_empty());
//! assert!(compare(&truth, &fit.model)?.factor_match_score > 0.98);
//! # Ok::<(), cpd::Error>(())
//! ```

mod analysis;
mod constraint;
mod control;
mod data;
mod driver;
mod error;
mod init;
mod model;
mod objective;
mod options;
mod pipeline;
mod planner;
mod problem;
mod search;
mod solver;
mod synthetic;
mod validation;
mod warnings;

pub use analysis::{
    Bound, Diagnostics, Outliers, Preprocessing, PreprocessingSettings, Projection, RankOptions,
    RankRow, RankSelection, SplitHalf, ValidateOptions, Validation, cramer_rao_bound, diagnose,
    fit_ranks, preprocess, project, select_rank, validate,
};
pub use constraint::Constraint;
pub use control::{Control, Observer, Progress, Settings, Stage, Stop};
pub use error::Error;
pub use model::canonical::canonical;
pub use model::compare::{CompareOptions, Comparison, compare, compare_with};
pub use options::{
    ConstraintKind, CustomConstraint, DecomposeOptions, FitSettings, Method, ModeConstraint,
    ModeSet, ModeSet as NonNegative, ObjectiveArrays, ObjectiveSettings, WeightPenalty,
};
pub use pipeline::{Fit, decompose, decompose_streamed};
pub use planner::{
    FitPlan, InitializerKind, ProblemStatistics, Route, SearchPlan, SolverKind, plan_fit,
};
pub use synthetic::{Synthetic, add_noise};
pub use tensor_core;
pub use validation::MAX_RANK;
pub use warnings::{Warning, WarningKind};

/// What the other crates of this workspace build on. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use crate::analysis::{
        PredictedAccuracy, convert_to_db, decompose_guided, estimate_variance, fit_ranks_guided,
        predict_accuracy, validate_halves,
    };
    pub use crate::driver::{Driver, Evaluation, Solver, SolverSummary};
    pub use crate::init::{Dtld, Initializer, Spectra, rank_at_gap, whitened_duals};
    pub use crate::model::factors::{cancelling_pair, product_except, sum_squared_weights};
    pub use crate::options::reject_method_name;
    pub use crate::pipeline::decompose_from;
    pub use crate::search::bounding::{MAX_WEIGHT_RATIO, raise_weight_penalty};
    pub use crate::search::status::{
        MAX_MATCHING_DIFFERENCE, MIN_MATCHING_STARTS, MIN_MULTIMODAL_STARTS,
    };
    pub use crate::solver::anderson::Anderson;
    pub use crate::solver::continuation::FINAL_PENALTY_RATIO;
    pub use crate::solver::rows::update_factor;
    pub use crate::validation::{ValidatedTensor, require_resident, validate_rank};
}
