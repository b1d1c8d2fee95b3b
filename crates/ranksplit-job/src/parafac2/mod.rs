//! PARAFAC2 jobs on slices.

mod summary;

use std::path::PathBuf;
use std::time::Instant;

pub use parafac2::FitSettings;
use parafac2::{Fit, Mat, MatRef, Model, NonNegative, Options, Slices};
use ranksplit::tensor_core::linalg::select_columns;
use ranksplit_report::{Axis, Parafac2Report};
use tensor_io::{Parafac2Model, ReadOptions, SliceLabels, SliceSet};

pub use self::summary::{RankTable, SliceSummary, Summary};
use crate::memory::MemoryLimit;
use crate::{Bytes, Control, Result, Warning};

/// Borrowed slices, with their labels.
#[derive(Debug, Clone)]
pub struct Input<'a> {
    /// One for each slice.
    pub matrices: Vec<MatRef<'a, f64>>,
    /// Their names and labels.
    pub labels: &'a SliceLabels,
    /// The parts of the files that were left out.
    pub notes: &'a [String],
    /// The memory that the job may use besides the slices; by default, what is available.
    pub max_memory: Option<Bytes>,
}

impl<'a> Input<'a> {
    /// The slices of `set`, which count towards `max_memory`.
    pub fn new(set: &'a SliceSet, max_memory: Option<Bytes>) -> Self {
        let matrices = Vec::from_iter(set.matrices.iter().map(Mat::as_ref));
        let held = matrices.iter().map(|m| m.nrows() * m.ncols() * size_of::<f64>()).sum();
        let max_memory = max_memory.map(|limit| Bytes(limit.0.saturating_sub(held)));
        Self { matrices, labels: &set.labels, notes: &set.notes, max_memory }
    }

    /// Validates the slices, and checks that a job at `rank` fits in memory.
    fn validate(&self, rank: usize, nonneg: &NonNegative) -> Result<Slices<'a>> {
        let names = self.labels.modes[0].labels.clone().unwrap_or_default();
        let slices = Slices::with_names(self.matrices.iter().copied(), names)?;
        let required = slices.estimate_working_bytes(rank, nonneg)?;
        if !MemoryLimit::is_negligible(self.max_memory, required) {
            MemoryLimit::for_fit(self.max_memory, 0)
                .check(&format!("the job at rank {rank}, besides the slices,"), required)?;
        }
        Ok(slices)
    }
}

/// A model, and how its fit went.
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The components, with the labels of the slices.
    pub model: Parafac2Model,
    /// The error, the time and the warnings.
    pub summary: Summary,
}

/// Reads slices within `max_memory`, or by default the memory available.
pub fn read_slices(
    paths: &[PathBuf],
    options: &ReadOptions,
    max_memory: Option<Bytes>,
) -> Result<SliceSet> {
    let limit = MemoryLimit::new(max_memory, 0);
    let options = ReadOptions { max_bytes: Some(limit.remaining), ..options.clone() };
    tensor_io::read_slices(paths, &options).map_err(|error| limit.explain(error))
}

fn create_options(settings: &FitSettings, control: Control) -> Options {
    let mut options = Options::default().control(control);
    options.settings = settings.clone();
    options
}

/// Fits `rank` components, from `init` if there is one.
pub fn decompose(
    input: &Input,
    rank: usize,
    settings: &FitSettings,
    init: Option<&Parafac2Model>,
    control: Control,
) -> Result<Fitted> {
    let (started, mut options) = (Instant::now(), create_options(settings, control));
    options.init = init.map(convert_model).transpose()?;
    let slices = input.validate(rank, &settings.nonneg)?;
    Ok(create_fitted(parafac2::decompose(&slices, rank, &options)?, input, &slices, started))
}

/// Scores new slices on `model`. Their columns are aligned to the model's by their labels.
pub fn project(input: &Input, model: &Parafac2Model, control: Control) -> Result<Fitted> {
    let (started, nonneg) = (Instant::now(), NonNegative::Modes(model.nonneg.clone()));
    let (mut labels, columns) = (input.labels.clone(), &model.labels.modes[2]);
    let order = tensor_io::match_columns(("the input", &labels.modes[2]), ("the model", columns))?;
    let reorder = |order: &Vec<usize>| {
        Vec::from_iter(
            input.matrices.iter().map(|matrix| select_columns(&matrix.to_owned(), order)),
        )
    };
    let reordered = order.as_ref().map(reorder);
    let matrices = reordered
        .as_ref()
        .map_or_else(|| input.matrices.clone(), |all| all.iter().map(Mat::as_ref).collect());
    if columns.labels.is_some() {
        labels.modes[2] = columns.clone();
    }
    let input = &Input { matrices, labels: &labels, ..*input };
    let slices = input.validate(model.weights.len(), &nonneg)?;
    Ok(create_fitted(
        parafac2::project(&slices, &convert_model(model)?, &nonneg, control)?,
        input,
        &slices,
        started,
    ))
}

/// Fits the ranks from 1 to `max_rank`.
pub fn tabulate_ranks(
    input: &Input,
    max_rank: usize,
    settings: &FitSettings,
    control: Control,
) -> Result<RankTable> {
    let slices = input.validate(max_rank, &settings.nonneg)?;
    let ranks = parafac2::tabulate_ranks(&slices, max_rank, &create_options(settings, control))?;
    Ok(RankTable { input: SliceSummary::new(input, &slices), ranks })
}

fn create_fitted(fit: Fit, input: &Input, slices: &Slices, started: Instant) -> Fitted {
    let summary =
        Summary::new(&fit, SliceSummary::new(input, slices), started.elapsed().as_secs_f64());
    let (weights, scores, profiles, loadings) = fit.model.into_parts();
    let model = Parafac2Model {
        weights,
        scores,
        profiles,
        loadings,
        labels: input.labels.clone(),
        nonneg: fit.nonneg,
    };
    Fitted { model, summary }
}

/// Checks a model from a file or from a caller, and gives the library's form of it.
pub fn convert_model(model: &Parafac2Model) -> Result<Model> {
    model.check_labels()?;
    let Parafac2Model { weights, scores, profiles, loadings, .. } = model.clone();
    Ok(Model::new(weights, scores, profiles, loadings)?)
}

/// The page about a model, with the relative errors of all slices and of each, and the warnings, if
/// they are known.
pub fn render_page(
    model: &Parafac2Model,
    title: &str,
    errors: Option<(f64, &[f64])>,
    warnings: &[Warning],
) -> Result<String> {
    let modes = model.labels.modes.each_ref().map(|mode| Axis {
        name: mode.name.as_deref().unwrap_or_default(),
        labels: mode.labels.as_deref().unwrap_or_default(),
    });
    Ok(ranksplit_report::parafac2_page(&Parafac2Report {
        title,
        model: &convert_model(model)?,
        modes,
        row_labels: &model.labels.rows,
        relative_error: errors.map(|errors| errors.0),
        slice_errors: errors.map_or(&[], |errors| errors.1),
        warnings,
    }))
}
