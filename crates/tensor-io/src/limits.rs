//! Bounds that keep a damaged file from claiming time or memory. `docs/formats.md` lists them.

use tensor_core::MAX_ORDER;

use crate::error::{Error, ErrorKind, Result, format_shape, reject};

/// Levels of structs, cells and groups.
pub(crate) const MAX_NESTING: usize = 64;
/// Arrays, cells and fields in one file.
pub(crate) const MAX_MEMBERS: usize = 1_000_000;
/// Bytes in a label or in the full name of an array.
pub(crate) const MAX_NAME: usize = 4096;
/// Bytes in the header of a `.npy` file.
pub(crate) const MAX_HEADER: usize = 1 << 16;
/// Deflate cannot expand its input by more than this.
pub(crate) const MAX_INFLATION: u64 = 1032;

/// The number of entries, if the shape is one that memory could hold in any scalar type.
pub(crate) fn entry_count(shape: &[usize]) -> Result<usize> {
    if shape.len() > MAX_ORDER {
        return Err(tensor_core::Error::Order(shape.len()).into());
    }
    // An empty mode must not hide the others, whose product is still used for strides.
    if shape.iter().try_fold(64usize, |bytes, &length| bytes.checked_mul(length.max(1))).is_none() {
        reject!("an array of shape {} is too large for any memory", format_shape(shape));
    }
    Ok(shape.iter().product())
}

/// For formats that leave entries out: refuses a large tensor of which next to nothing is stored.
pub(crate) fn check_density(shape: &[usize], stored: u64, unit: &str) -> Result<()> {
    const ALWAYS_ALLOWED: u64 = 1 << 25;
    const ENTRIES_PER_STORED: u64 = 2048;
    let count = entry_count(shape)? as u64;
    if count > ALWAYS_ALLOWED.max(stored.saturating_mul(ENTRIES_PER_STORED)) {
        reject!(
            "shape {} has {count} entries, but the file holds only {stored} {unit}: \
             that is too sparse for a dense tensor",
            format_shape(shape)
        );
    }
    Ok(())
}

/// Rejects a header that claims more bytes than are `available`.
pub(crate) fn check_stored_size(shape: &[usize], entry_size: usize, available: u64) -> Result<()> {
    let needed = (entry_count(shape)? as u64).saturating_mul(entry_size as u64);
    if needed > available {
        let shape = format_shape(shape);
        return Err(Error::damaged(format!(
            "shape {shape} needs {needed} bytes, and it holds {available}"
        )));
    }
    Ok(())
}

/// The memory that a reader may use, checked before each large allocation.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    limit: usize,
    used: usize,
}

impl Budget {
    pub const UNLIMITED: Self = Self { limit: usize::MAX, used: 0 };

    pub fn new(limit: Option<usize>) -> Self {
        Self { limit: limit.unwrap_or(usize::MAX), used: 0 }
    }

    /// The budget that remains after allocating `bytes`.
    pub fn reserve(self, bytes: usize) -> Result<Self> {
        let used = self.used.saturating_add(bytes);
        if used > self.limit {
            return Err(ErrorKind::OutOfMemory { required: used }.into());
        }
        Ok(Self { used, ..self })
    }

    pub fn remaining(self) -> usize {
        self.limit - self.used
    }

    /// The budget of each of `count` concurrent readers.
    pub fn divide(self, count: usize) -> Self {
        Self { limit: self.used + self.remaining() / count, ..self }
    }
}
