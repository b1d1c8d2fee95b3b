//! Running work on the pool while the calling thread lets go of the GIL and listens for signals.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use ranksplit_job::{
    Bytes, Control, Input, ObjectiveData, Result, Settings, Task, Workers, Workload,
    describe_progress,
};

use crate::arrays::Shared;
use crate::blocks;
use crate::convert::{
    Object, TensorParts, exception, mode_labels, parse_settings, whole, whole_or_none,
};
use crate::inputs::{ArrayParts, share};

/// The arguments that every job has.
#[derive(Default, FromPyObject)]
pub struct Call<'py> {
    /// The keywords of [`Settings`].
    settings: Option<Bound<'py, PyDict>>,
    threads: Option<i128>,
    max_memory: Option<String>,
    /// Gets the stage, the iteration, the relative error, and a line that says all three.
    progress: Option<Object<'py>>,
    /// The known columns of some modes, and the entry weights.
    objective_data: (Vec<(i128, ArrayParts<'py>)>, Option<ArrayParts<'py>>),
}

impl Call<'_> {
    /// An exception from a signal handler or from `progress` ends the call at once. The job then
    /// winds down by itself.
    pub fn run<T: Send + 'static>(
        &self,
        py: Python,
        job: impl FnOnce(Control) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.watch(py, &mut self.spawn(job)?, &|| Ok(()))
    }

    pub fn get_max_memory(&self) -> PyResult<Option<Bytes>> {
        self.max_memory.as_deref().map(str::parse).transpose().map_err(exception)
    }

    fn spawn<T: Send + 'static>(
        &self,
        job: impl FnOnce(Control) -> Result<T> + Send + 'static,
    ) -> PyResult<Task<T>> {
        let settings: Settings =
            self.settings.as_ref().map(parse_settings).transpose()?.unwrap_or_default();
        let workers = Workers::get(whole_or_none("threads", self.threads)?).map_err(exception)?;
        Ok(workers.spawn(settings, job))
    }

    /// `serve` does on this thread what the job has asked for since it was last called.
    fn watch<T: Send>(
        &self,
        py: Python,
        task: &mut Task<T>,
        serve: &dyn Fn() -> PyResult<()>,
    ) -> PyResult<T> {
        loop {
            let result = py.detach(|| task.poll());
            if let (Some(show), Some(now)) = (&self.progress, task.progress()) {
                let line = describe_progress(&now);
                show.call1((now.stage.to_string(), now.iteration, now.relative_error, line))?;
            }
            match result {
                Some(result) => return result.map_err(exception),
                None => py.check_signals().and_then(|()| serve())?,
            }
        }
    }

    fn copy_objective_data(&self) -> PyResult<ObjectiveData> {
        let (fixed, weights) = self.objective_data.clone();
        let copy = |parts| share(parts)?.to_dataset().map_err(exception);
        let copy_columns = |(mode, parts)| Ok((whole("a mode of fix", mode)?, copy(parts)?));
        Ok(ObjectiveData {
            fixed: fixed.into_iter().map(copy_columns).collect::<PyResult<_>>()?,
            entry_weights: weights.map(copy).transpose()?,
        })
    }

    /// [`run`](Self::run) on arrays that are read in place. This thread holds the last reference,
    /// and so releases them with the GIL.
    pub fn run_borrowing<A: Send + Sync + 'static, T: Send + 'static>(
        &self,
        py: Python,
        arrays: Arc<A>,
        job: impl FnOnce(&A, Control) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let borrowed = arrays.clone();
        let mut task = self.spawn(move |control| job(&borrowed, control))?;
        let result = self.watch(py, &mut task, &|| Ok(()));
        // After an exception the caller may unmap the arrays, so the job must have ended.
        py.detach(|| task.cancel_and_wait());
        result
    }

    /// [`run`](Self::run) on an array, read in place, on files, or on a Dask array.
    pub fn run_on<T: Send + 'static>(
        &self,
        py: Python,
        (tensor, labels, options): TensorParts,
        workload: Workload,
        job: impl FnOnce(Input, Control) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let limit = self.get_max_memory()?;
        let (labels, data) = (mode_labels(labels), self.copy_objective_data()?);
        let job = move |input: Input, control| job(input.with_objective_data(&data), control);
        if let Ok(array) = tensor.cast::<PyUntypedArray>() {
            let array = Arc::new(Shared::new(array.clone(), labels)?);
            self.run_borrowing(py, array, move |array, control| {
                array.with_input(|input| job(input.limited_to(limit), control))
            })
        } else if tensor.is_instance_of::<PyList>() {
            let paths: Vec<PathBuf> = tensor.extract()?;
            let options = parse_settings(&options)?;
            self.run(py, move |control| {
                job(Input::from(&ranksplit_job::open(&paths, &options, limit, workload)?), control)
            })
        } else {
            let (streamed, errands) = blocks::streamed(&tensor, limit)?;
            let job =
                move |control: Control| job(Input::from(&streamed).labelled(&labels), control);
            self.watch(py, &mut self.spawn(job)?, &|| {
                errands.try_iter().try_for_each(|errand| errand(&tensor))
            })
        }
    }
}

/// Work that has no options.
pub fn work<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    Call::default().run(py, |_| work())
}

/// Work that must not go on after the call has ended, such as writing, and so is not interrupted.
pub fn run_to_completion<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| Workers::get(None)?.run(work)).map_err(exception)
}
