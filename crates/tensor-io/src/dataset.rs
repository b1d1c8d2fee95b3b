//! A tensor with its metadata.

use crate::any::AnyTensor;
use crate::labels::ModeLabels;

/// A tensor with what its file says about it. NaN marks a missing entry.
#[derive(Debug, Clone, PartialEq)]
pub struct Dataset {
    /// The entries.
    pub tensor: AnyTensor,
    /// NumPy's name for the stored type, such as `uint16`.
    pub dtype: &'static str,
    /// One per mode.
    pub labels: Vec<ModeLabels>,
    /// The parts of the input that were left out without an option asking for it.
    pub notes: Vec<String>,
}

impl Dataset {
    /// A tensor without labels, stored in the type that it has in memory.
    pub fn new(tensor: AnyTensor) -> Self {
        let labels = vec![ModeLabels::default(); tensor.shape().len()];
        Self { dtype: tensor.scalar_type().name(), tensor, labels, notes: Vec::new() }
    }

    /// Keeps the slices of `mode` whose flag is set, with their labels.
    pub(crate) fn retain_slices(&mut self, mode: usize, is_kept: &[bool]) {
        self.tensor.retain_slices(mode, is_kept);
        if let Some(labels) = &mut self.labels[mode].labels {
            let mut flags = is_kept.iter();
            labels.retain(|_| flags.next() == Some(&true));
        }
    }

    /// The memory of the entries and labels.
    pub fn byte_count(&self) -> usize {
        self.tensor.raw().bytes.len()
            + self.labels.iter().map(ModeLabels::byte_count).sum::<usize>()
    }
}
