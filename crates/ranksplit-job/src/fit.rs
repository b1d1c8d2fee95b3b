//! The three verbs.

use std::time::Instant;

use ranksplit::tensor_core::Kruskal;
use ranksplit::{ConstraintKind, DecomposeOptions, ExtractOptions, Extraction, Fit};
use tensor_io::{AnyBlocks, Model};

use crate::alignment::align_related_model;
use crate::field::Field;
use crate::input::{Entries, with_dense};
use crate::objective::{list_stored_constraints, store_constraints};
use crate::preprocessing::run_preprocessed;
use crate::streamed::with_source;
use crate::{
    Control, Details, Error, FitDetails, FitSettings, Input, ObjectiveSettings,
    PreprocessingSettings, Result, ResultMethod, SplitSettings, Summary, Workload,
};

/// A model, and how its fit went.
#[derive(Debug, Clone, PartialEq)]
pub struct Fitted {
    /// The components, with the tensor's labels.
    pub model: Model,
    /// The error, the time and the warnings.
    pub summary: Summary,
}

/// What [`decompose`] is asked for. The fields are those of [`DecomposeOptions`].
#[derive(Debug, Clone, Default)]
pub struct Decompose {
    /// The number of components.
    pub rank: usize,
    /// The method, the objective and the number of starts.
    pub settings: FitSettings,
    /// The modes to centre and to scale first.
    pub preprocessing: PreprocessingSettings,
    /// A model to refine.
    pub init: Option<Model>,
}

/// What [`extract`] and [`split`] are asked for. The fields are those of [`ExtractOptions`].
#[derive(Debug, Clone, Default)]
pub struct Extract {
    /// The rank of the whole tensor.
    pub rank: usize,
    /// The number of components to take out, and the method.
    pub settings: SplitSettings,
    /// The modes to centre and to scale first. Blocks cannot store that, so [`split`] rejects any.
    pub preprocessing: PreprocessingSettings,
    /// Components to start from.
    pub near: Option<Model>,
}

/// Fits all components.
pub fn decompose(input: Input, job: &Decompose, control: Control) -> Result<Fitted> {
    let mut job = job.clone();
    job.settings.objective = input.complete_objective(&job.settings.objective)?;
    fit_preprocessed(input, &job.preprocessing, &job.settings.objective, |input| {
        fit_all(input, &job, control)
    })
}

/// Runs `fit` on the preprocessed input, and stores the preprocessing in its model.
fn fit_preprocessed(
    input: Input,
    preprocessing: &PreprocessingSettings,
    objective: &ObjectiveSettings,
    fit: impl FnOnce(Input) -> Result<Fitted>,
) -> Result<Fitted> {
    let (mut fitted, extensions) = run_preprocessed(input, preprocessing, objective, fit)?;
    fitted.model.extensions.extend(extensions);
    fitted.summary.warnings.splice(..0, input.check_for_scatter());
    Ok(fitted)
}

fn fit_all(input: Input, job: &Decompose, control: Control) -> Result<Fitted> {
    input.check_memory(job.get_workload())?;
    if let Entries::Streamed(streamed) = input.entries {
        return with_source!(streamed, |source| job.run(input, control, |options| {
            Ok(ranksplit::decompose_streamed(&**source, job.rank, streamed.memory, options)?.0)
        }));
    }
    with_dense!(input, |dense| job
        .run(input, control, |options| { Ok(ranksplit::decompose(dense, job.rank, options)?) }))
}

/// Finds a few components without fitting the rest.
pub fn extract(input: Input, job: &Extract, control: Control) -> Result<Fitted> {
    fit_preprocessed(input, &job.preprocessing, &job.settings.objective, |input| {
        fit_some(input, job, control)
    })
}

fn fit_some(input: Input, job: &Extract, control: Control) -> Result<Fitted> {
    input.check_memory(Workload::Extract(job.rank))?;
    if let Entries::Streamed(streamed) = input.entries {
        let (passes, mut fitted) =
            with_source!(streamed, |source| job.run(input, control, |options| {
                let found =
                    ranksplit::extract_streamed(&**source, job.rank, streamed.memory, options)?;
                Ok((found.1, found.0))
            }))?;
        fitted.summary.passes = passes;
        return Ok(fitted);
    }
    with_dense!(input, |dense| job
        .run(input, control, |options| { Ok(((), ranksplit::extract(dense, job.rank, options)?)) }))
    .map(|((), fitted)| fitted)
}

/// Gives the block of a few components and the block of the rest, and those components.
pub fn split(input: Input, job: &Extract, control: Control) -> Result<(AnyBlocks, Fitted)> {
    if job.preprocessing != PreprocessingSettings::default() {
        return Err(Error::Input("split takes neither center nor scale".into()));
    }
    input.check_memory(Workload::Split(job.rank))?;
    with_dense!(input, |dense| job.run(input, control, |options| {
        let split = ranksplit::split(dense, job.rank, options)?;
        Ok((Field::any_blocks([split.block, split.rest]), split.extraction))
    }))
}

/// A starting model in the order and the scalar type of the input.
fn convert_start<W: Field>(start: Option<&Model>, input: Input) -> Result<Option<Kruskal<W>>> {
    let convert = |model| {
        let aligned = align_related_model(model, input.shape(), input.labels)?;
        Ok(W::model(&aligned.kruskal)?.into_owned())
    };
    start.map(convert).transpose()
}

impl Decompose {
    /// The job as [`open`](crate::open) takes it.
    pub fn get_workload(&self) -> Workload {
        Workload::Decompose(self.rank, self.settings.clone())
    }

    /// The job of this rank, with the defaults.
    pub fn new(rank: usize) -> Self {
        Self { rank, ..Self::default() }
    }

    fn run<W: Field>(
        &self,
        input: Input,
        control: Control,
        verb: impl FnOnce(&DecomposeOptions<W>) -> Result<Fit<W>>,
    ) -> Result<Fitted> {
        let started = Instant::now();
        let init = convert_start(self.init.as_ref(), input)?;
        let mut options = DecomposeOptions::default().control(control);
        (options.settings, options.init) = (self.settings.clone(), init);
        let fit = verb(&options)?;
        let extensions = store_constraints(
            &options.settings.objective,
            input.shape().len(),
            &fit.fixed_components,
        )?;

        let summary = Summary {
            input: input.summarize(),
            rank: self.rank,
            missing: fit.missing,
            method: ResultMethod::Fit(fit.method),
            relative_error: fit.relative_error,
            iterations: fit.iterations,
            stop: fit.stop,
            passes: fit.passes,
            seconds: started.elapsed().as_secs_f64(),
            weights: fit.model.weights().to_vec(),
            fit: Some(FitDetails { weight_penalty: fit.weight_penalty, plan: fit.plan }),
            details: Details::Fit {
                loss: fit.loss,
                objective: fit.objective,
                nonneg: fit.nonneg.clone(),
                constraints: list_stored_constraints(&extensions)
                    .map(|(mode, names)| (mode, names.to_vec()))
                    .collect(),
                starts: fit.starts,
                agreed: fit.agreed,
            },
            warnings: fit.warnings,
        };
        let (kruskal, labels) = (W::any_model(fit.model), input.labels());
        let model = Model {
            labels,
            nonneg: fit.nonneg,
            history: fit.history,
            extensions,
            ..Model::new(kruskal)
        };
        Ok(Fitted { model, summary })
    }
}

impl Extract {
    /// The job on a tensor of this rank, with the defaults.
    pub fn new(rank: usize) -> Self {
        Self { rank, ..Self::default() }
    }

    fn run<W: Field, T>(
        &self,
        input: Input,
        control: Control,
        verb: impl FnOnce(&ExtractOptions<W>) -> Result<(T, Extraction<W>)>,
    ) -> Result<(T, Fitted)> {
        let started = Instant::now();
        let near = convert_start(self.near.as_ref(), input)?;
        let mut options = ExtractOptions::default().control(control);
        (options.settings, options.near) = (self.settings.clone(), near);
        options.settings.objective = input.complete_objective(&self.settings.objective)?;
        let (blocks, found) = verb(&options)?;

        let summary = Summary {
            input: input.summarize(),
            rank: self.rank,
            missing: found.missing,
            method: found.method.into(),
            relative_error: found.relative_error,
            iterations: found.iterations,
            stop: found.stop,
            passes: 0,
            seconds: started.elapsed().as_secs_f64(),
            weights: found.model.weights().to_vec(),
            fit: found.plan.map(|plan| FitDetails { weight_penalty: found.weight_penalty, plan }),
            details: Details::Extraction {
                count: found.model.rank(),
                verified: found.verified,
                slice_ratios: found.slice_ratios,
                accuracy_db: found.accuracy_db,
            },
            warnings: found.warnings,
        };
        // A few columns of a simplex factor are only non-negative.
        let (mut objective, order) = (options.settings.objective, input.shape().len());
        let nonneg = objective.list_nonnegative_modes(order)?;
        objective.constraints.retain(|constraint| constraint.kind != ConstraintKind::Simplex);
        let (labels, extensions) = (input.labels(), store_constraints(&objective, order, &[])?);
        let model = Model { labels, nonneg, extensions, ..Model::new(W::any_model(found.model)) };
        Ok((blocks, Fitted { model, summary }))
    }
}
