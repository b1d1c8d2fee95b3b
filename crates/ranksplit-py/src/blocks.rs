//! A tensor whose passes Python makes, block by block, as `_dask.py` does.

use std::sync::mpsc::{self, Receiver, Sender};

use numpy::prelude::*;
use numpy::{Element, PyReadonlyArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use ranksplit_job::tensor_core::{
    CancellationCheck, Error, Layout, PassRequest, PassResult, Tensor, TensorOperator, TensorRef,
    TensorStatistics, Wide,
};
use ranksplit_job::{AnySource, Bytes, Streamed, Workers};

use crate::arrays::{AnyTensorRef, Shared, tensor_to_array, to_arrays, to_matrices};
use crate::convert::{Object, exception};

/// The probes, the bases and the model.
type RequestParts<'py> = [Vec<Object<'py>>; 3];
/// The norm, the missing entries and an infinite one; the MTTKRPs; the core; the squared distance.
type SumsParts<'py> =
    ((f64, usize, Option<Vec<usize>>), Vec<Object<'py>>, Option<Object<'py>>, f64);

/// A pass, to be made on the thread that called us: only that one has the user's Dask client, and
/// gets Ctrl-C. It is given the Python object that makes passes.
pub type Errand = Box<dyn FnOnce(&Object) -> PyResult<()> + Send>;

#[derive(FromPyObject)]
struct Description {
    shape: Vec<usize>,
    is_complex: bool,
    epsilon: f64,
}

struct Remote {
    tensor: Description,
    errands: Sender<Errand>,
}

/// The tensor for a job, and the errands that the job will send.
pub fn streamed(blocks: &Object, limit: Option<Bytes>) -> PyResult<(Streamed, Receiver<Errand>)> {
    let (errands, inbox) = mpsc::channel();
    let remote = Box::new(Remote { tensor: blocks.extract()?, errands });
    let source =
        if remote.tensor.is_complex { AnySource::Complex(remote) } else { AnySource::Real(remote) };
    let reason = "the tensor is a Dask array, which only its compute() loads";
    Ok((Streamed::new(source, limit, reason.into()), inbox))
}

impl<W: Wide + Element> TensorOperator<W> for Remote {
    fn shape(&self) -> &[usize] {
        &self.tensor.shape
    }

    fn stored_epsilon(&self) -> f64 {
        self.tensor.epsilon
    }

    /// An exception goes to the caller, and leaves the job with no answer, like an interruption.
    fn run_pass(
        &self,
        request: &PassRequest<W>,
        is_cancelled: CancellationCheck,
    ) -> Result<Option<PassResult<W>>, Error> {
        if is_cancelled() {
            return Ok(None);
        }
        let (PassRequest { probes, bases, model }, (reply, answer)) =
            (request.clone(), mpsc::channel());
        drop(self.errands.send(Box::new(move |blocks| {
            let lists = [probes, bases, model].map(|list| to_arrays(blocks.py(), &list));
            drop(reply.send(sums(blocks.call1((lists,))?.extract()?)?));
            Ok(())
        })));
        Ok(answer.recv().ok())
    }
}

fn sums<W: Wide + Element>(parts: SumsParts) -> PyResult<PassResult<W>> {
    let ((norm, missing, infinite), mttkrps, core, squared_distance) = parts;
    let tensor = |core: Object| {
        let core: PyReadonlyArrayDyn<W> = core.extract()?;
        let entries = core.as_array().iter().copied().collect();
        Tensor::new(entries, core.shape(), Layout::C).map_err(exception)
    };
    Ok(PassResult {
        statistics: TensorStatistics { norm, missing, infinite },
        mttkrps: to_matrices(&mttkrps)?,
        core: core.map(tensor).transpose()?,
        squared_distance,
    })
}

/// One block's answer to its part of a request. It takes one thread, as Dask runs many at once.
#[pyfunction]
pub fn answer_block<'py>(
    block: Bound<'py, PyUntypedArray>,
    request: RequestParts<'py>,
) -> PyResult<SumsParts<'py>> {
    let (py, block) = (block.py(), Shared::new(block, Vec::new())?);
    let result = block.with_tensor(|block| match block {
        AnyTensorRef::Real(block) => answer(py, block, request),
        AnyTensorRef::Complex(block) => answer(py, block, request),
    });
    result.map_err(exception)?
}

fn answer<'py, W: Wide + Element>(
    py: Python<'py>,
    block: TensorRef<W>,
    request: RequestParts<'py>,
) -> PyResult<SumsParts<'py>> {
    let [probes, bases, model] = request.map(|list| to_matrices(&list));
    let request = PassRequest { probes: probes?, bases: bases?, model: model? };
    let sums = py.detach(|| Workers::get(Some(1))?.run(|| Ok(request.evaluate(block)?)));
    let PassResult { statistics, mttkrps, core, squared_distance } = sums.map_err(exception)?;
    let core = core.map(|core| tensor_to_array(py, core)).transpose()?;
    let statistics = (statistics.norm, statistics.missing, statistics.infinite);
    Ok((statistics, to_arrays(py, &mttkrps), core, squared_distance))
}
