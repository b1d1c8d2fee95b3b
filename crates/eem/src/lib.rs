//! Fluorescence excitation-emission matrices (EEMs), from raw exports to a validated CP model, by
//! the conventions of Murphy, Stedmon, Graeber and Bro (2013). `docs/fluorescence.md` is the manual.
//!
//! [`analyze`] runs every step, and each step is also a method of [`Eems`].
//!
//! ```
//! use eem::{Corrections, Settings, Simulation, analyze};
//!
//! let (eems, truth) = Simulation::default().generate()?;
//! let settings = Settings { rank: Some(3), ..Settings::default() };
//! let analysis = analyze(eems, &Corrections::default(), &settings, Default::default())?;
//!
//! assert!(cpd::compare(&truth, &analysis.model)?.factor_match_score > 0.98);
//! println!("{}", analysis.format_openfluor());
//! # Ok::<(), eem::Error>(())
//! ```
//!
//! | Step | Call |
//! |---|---|
//! | Read exports | [`read_eems`]; [`read_export`] with [`tensor_io::read_tensor_with`] |
//! | Find the axes of a tensor | [`Eems::from_dataset`] |
//! | Correct | [`Eems::correct_inner_filter`], [`Eems::subtract_blank`], [`Eems::convert_to_raman_units`] |
//! | Remove scatter | [`Eems::measure_scatter`], [`Eems::remove_scatter`] |
//! | Normalize | [`Eems::normalize`] |
//! | Export | [`Analysis::compute_fmax`], [`Analysis::find_peaks`], [`Analysis::format_openfluor`] |

mod absorbance;
mod analysis;
mod axes;
mod corrections;
mod eems;
mod error;
mod export;
mod instruments;
mod read;
mod scatter;
mod settings;
mod simulation;
mod wavelengths;

pub use absorbance::Absorbance;
pub use analysis::{Analysis, analyze};
pub use axes::{AxisRanges, WavelengthRange, check_for_scatter};
pub use corrections::Corrections;
pub use eems::Eems;
pub use error::{Error, Result};
pub use export::{Peak, name_component};
pub use instruments::read_export;
pub use read::{read_blank, read_eems};
pub use scatter::ScatterWidths;
pub use settings::{Scatter, Settings};
pub use simulation::Simulation;
