//! Where each label of a table stands in its text.

/// For each mode, the offset of the row on which each index first appears.
pub(super) struct Origins(pub Vec<Vec<u64>>);

impl Origins {
    /// Past the end of the mode, the offset of its last index.
    pub fn get_offset(&self, mode: usize, index: usize) -> Option<u64> {
        self.0.get(mode).and_then(|offsets| offsets.get(index).or(offsets.last())).copied()
    }
}
