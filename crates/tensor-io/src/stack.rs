//! Stacks samples along a new first mode, holding only a few of them beside the stack.

use rayon::prelude::*;
use tensor_core::Layout;

use crate::align::{Alignment, Axes};
use crate::any::{AnyTensor, ScalarType};
use crate::dataset::Dataset;
use crate::error::{Error, ErrorKind, Result, reject};
use crate::labels::ModeLabels;
use crate::limits::Budget;

/// Tensors of one shape, each read on demand.
pub(crate) trait Samples: Sync {
    fn count(&self) -> usize;

    fn read(&self, index: usize, budget: Budget) -> Result<Dataset>;

    /// How messages refer to a sample.
    fn describe(&self, index: usize) -> String;

    /// Adds the sample's location to an error in its alignment.
    fn locate(&self, index: usize, error: Error) -> Error {
        error.in_member(self.describe(index))
    }
}

/// What the samples of a part of the stack have in common.
struct Summary {
    scalar: ScalarType,
    has_mixed_dtypes: bool,
    notes: Vec<String>,
}

/// Aligns each sample to the first, whose modes and labels the stack takes.
pub(crate) fn stack_samples(
    samples: &dyn Samples,
    sample_mode: ModeLabels,
    budget: Budget,
) -> Result<Dataset> {
    // A reader's peak memory, as a multiple of its result's and in addition to it.
    const READER_FACTOR: usize = 4;
    const READER_BYTES: usize = 4 << 20;

    let count = samples.count();
    if count == 0 {
        reject!("no input was given");
    }
    let first = samples.read(0, budget)?;
    let (reader_bytes, dtype) = (READER_FACTOR * first.byte_count() + READER_BYTES, first.dtype);
    let (mut scalar, first_name) = (first.tensor.scalar_type(), samples.describe(0));
    let shape = [&[count], first.tensor.shape()].concat();
    let (labels, mut notes) = ([vec![sample_mode], first.labels.clone()].concat(), Vec::new());
    let target = Axes { description: &first_name, shape: &shape[1..], labels: &labels[1..] };
    let label_bytes: usize = labels.iter().map(ModeLabels::byte_count).sum();

    let mut first = Some(first);
    // A sample of a wider type restarts the loop, so that two stacks never coexist.
    loop {
        let held = first.as_ref().map_or(0, Dataset::byte_count);
        let mut tensor =
            AnyTensor::zeros(scalar, &shape, Layout::C, budget.reserve(label_bytes + held)?)?;
        let budget = budget.reserve(label_bytes + tensor.raw().bytes.len())?;
        let sample_bytes = (tensor.raw().bytes.len() / count).max(1);
        let mut start = 0;
        if let Some(first) = first.take() {
            let identity = Alignment::new(target, target, None)?;
            first.tensor.raw().gather(&identity, scalar, tensor.bytes_mut());
            (notes, start) = (first.notes, 1);
        }

        let reader_count = (budget.remaining() / reader_bytes)
            .min(count / 8)
            .clamp(1, rayon::current_num_threads());
        let (group_size, budget) =
            ((count - start).div_ceil(reader_count), budget.divide(reader_count));
        let fill_group = |(group, bytes): (usize, &mut [u8])| {
            let mut summary = Summary { scalar, has_mixed_dtypes: false, notes: Vec::new() };
            for (index, out) in (start + group * group_size..).zip(bytes.chunks_mut(sample_bytes)) {
                let sample = samples.read(index, budget)?;
                let alignment =
                    align_sample(&sample, target).map_err(|error| samples.locate(index, error))?;
                summary.scalar = summary.scalar.join(sample.tensor.scalar_type());
                summary.has_mixed_dtypes |= sample.dtype != dtype;
                sample.tensor.raw().gather(&alignment, scalar, out);
                summary.notes.extend(sample.notes);
            }
            Ok(summary)
        };
        let rest = tensor.bytes_mut().get_mut(start * sample_bytes..).unwrap_or_default();
        let groups = rest.par_chunks_mut(group_size.max(1) * sample_bytes).enumerate();
        // Collected in order, so that the error does not depend on the thread count.
        let summaries: Vec<Result<Summary>> = groups.map(fill_group).collect();
        let summaries = summaries.into_iter().collect::<Result<Vec<_>>>()?;

        let widest = summaries.iter().fold(scalar, |widest, summary| widest.join(summary.scalar));
        if widest == scalar {
            let is_mixed = summaries.iter().any(|summary| summary.has_mixed_dtypes);
            let dtype = if is_mixed { scalar.name() } else { dtype };
            notes.extend(summaries.into_iter().flat_map(|summary| summary.notes));
            notes.sort();
            notes.dedup();
            return Ok(Dataset { tensor, dtype, labels, notes });
        }
        scalar = widest;
    }
}

fn align_sample(sample: &Dataset, target: Axes) -> Result<Alignment> {
    let source = Axes { description: "it", shape: sample.tensor.shape(), labels: &sample.labels };
    let alignment = Alignment::new(source, target, None)?;
    for (&mode, theirs) in alignment.modes.iter().zip(target.labels) {
        if sample.labels[mode].labels.is_some() != theirs.labels.is_some() {
            let detail =
                format!("only one of it and {} has labels in mode {mode}", target.description);
            return Err(ErrorKind::AxisMismatch { mode, index: 0, detail }.into());
        }
    }
    Ok(alignment)
}

impl Samples for &[Dataset] {
    fn count(&self) -> usize {
        self.len()
    }

    fn read(&self, index: usize, budget: Budget) -> Result<Dataset> {
        budget.reserve(self[index].byte_count())?;
        Ok(self[index].clone())
    }

    fn describe(&self, index: usize) -> String {
        format!("sample {index}")
    }
}

/// Stacks tensors along a new first mode. Each is aligned to the first by its mode names and labels.
pub fn stack_tensors(samples: &[Dataset]) -> Result<Dataset> {
    stack_samples(&samples, ModeLabels::default(), Budget::UNLIMITED)
}
