//! Whole jobs on a tensor whose scalar type and home are known only at run time: all that the `ranksplit`
//! program and the Python package share.
//!
//! A job is a plain function of an [`Input`]. It runs on the current rayon pool, and its result is
//! an [`Answer`], which prints as a table or as JSON. [`Workers`] gives a pool that survives
//! `fork`, and runs a job as a [`Task`] that its caller can watch and interrupt.
//!
//! ```
//! use ranksplit_job::{Answer, Decompose, Input, Settings, Synth, Workers};
//!
//! let workers = Workers::get(Some(2))?;
//! let (data, truth) = workers.run(|| ranksplit_job::synth(&Synth::new(5)))?;
//! let task = workers.spawn(Settings::default(), move |control| {
//!     ranksplit_job::decompose(Input::from(&data), &Decompose::new(5), control)
//! });
//! let fitted = task.join()?;
//!
//! assert_eq!(fitted.summary.to_json()["stop"], "converged");
//! let comparison = workers.run(|| ranksplit_job::compare(&truth, &fitted.model))?;
//! assert!(comparison.factor_match_score > 0.98);
//! # Ok::<(), ranksplit_job::Error>(())
//! ```

mod alignment;
mod allocator;
mod answer;
mod error;
mod estimate;
mod field;
mod fit;
mod fluorescence;
mod input;
mod memory;
mod models;
mod objective;
mod open;
mod pages;
pub mod parafac2;
mod preprocessing;
mod project;
mod rank;
mod report;
mod streamed;
mod study;
mod summary;
mod synth;
mod table;
mod validate;
mod workers;

pub use allocator::PaddingAllocator;
pub use answer::Answer;
pub use eem;
pub use error::{Error, Result};
pub use estimate::Workload;
pub use fit::{Decompose, Extract, Fitted, decompose, extract, split};
pub use fluorescence::{EemFiles, EemSummary, analyze_eems};
pub use input::{Info, Input, InputSummary, info};
pub use memory::Bytes;
pub use models::{
    CompareSettings, canonical, compare, compare_with, lift, to_tensor, write_blocks, write_tensor,
};
pub use objective::ObjectiveData;
pub use open::{Opened, open, read_model, read_tensor, read_within};
pub use pages::write_figures;
pub use project::project;
pub use rank::{RankSummary, select_rank};
pub use ranksplit::{
    Comparison, Control, FitPlan, FitSettings, ModeSet, ObjectiveSettings, PreprocessingSettings,
    Progress, RankSelection, Settings, SplitSettings, Stage, Warning, tensor_core,
};
pub use ranksplit_report::rank_page;
pub use report::{Page, model_page};
pub use streamed::{AnySource, Streamed};
pub use study::Study;
pub use summary::{Details, FitDetails, ResultMethod, Score, Summary};
pub use synth::{Synth, synth};
pub use table::{Table, describe_progress, dimensions};
pub use tensor_io;
pub use validate::{ValidationSummary, validate};
pub use workers::{Task, Workers};
