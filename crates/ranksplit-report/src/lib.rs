//! A CP model, a table of ranks or a validation, as one HTML page with no script and no links. Each
//! chart is a standalone SVG document, which [`extract_figures`] takes out.
//!
//! A page stays under 2 MB however long the modes or high the rank, and every label is escaped.
//!
//! ```
//! use cpd::{Control, DecomposeOptions, Synthetic, decompose, diagnose};
//! use ranksplit_report::{Report, model_page};
//!
//! let (tensor, _) = Synthetic::new(3).shape(&[8, 20, 30]).generate::<f64>()?;
//! let fit = decompose(tensor.view(), 3, &DecomposeOptions::default())?;
//! let diagnostics = diagnose(tensor.view(), &fit.model, &fit.nonneg, Control::default())?;
//! let html = model_page(&Report {
//!     title: "Three components",
//!     model: &fit.model,
//!     diagnostics: Some(&diagnostics),
//!     modes: &[],
//!     nonneg: &fit.nonneg,
//!     constraints: &[],
//!     history: &fit.history,
//!     warnings: &fit.warnings,
//! })?;
//! assert!(html.contains("<h1>Three components</h1>"));
//! # Ok::<(), cpd::Error>(())
//! ```

mod chart;
mod components;
mod figure;
mod fluorescence;
mod html;
mod influence;
mod loadings;
mod mode;
mod model;
mod palette;
mod parafac2;
mod rank;
mod scale;
mod slices;
mod surface;
mod validation;

pub use figure::{extract_figures, is_figure};
pub use fluorescence::{FluorescenceReport, fluorescence_page};
pub use mode::Axis;
pub use model::{Report, model_page, model_page_with_slices};
pub use parafac2::{Parafac2Report, parafac2_page, parafac2_rank_page};
pub use rank::{rank_page, rank_page_with_models};
pub use validation::validation_page;
