//! Lets `hdf5-reader` read files of HDF5 1.6, as the first MATLAB releases with version 7.3 wrote
//! them. It misparses their data layout messages, so they are converted to the later form.
//!
//! See "The Data Layout Message" in the HDF5 file format specification.

use hdf5_reader::{FileStorage, Storage, StorageBuffer};

pub(super) struct UpgradingStorage(pub FileStorage);

impl Storage for UpgradingStorage {
    fn len(&self) -> u64 {
        self.0.len()
    }

    fn read_range(&self, offset: u64, length: usize) -> hdf5_reader::error::Result<StorageBuffer> {
        let block = self.0.read_range(offset, length)?;
        Ok(upgrade_header(&block).map_or(block, StorageBuffer::from_vec))
    }
}

/// The first block of an old object header has a prefix before its messages, and the others do not.
fn upgrade_header(block: &[u8]) -> Option<Vec<u8>> {
    const PREFIX_BYTES: usize = 16;
    const MAX_HEADER_BYTES: usize = 1 << 16;
    if block.len() > MAX_HEADER_BYTES {
        return None;
    }
    match block.split_at_checked(PREFIX_BYTES) {
        Some((prefix @ [1, 0, ..], rest)) if prefix[8..12] == (rest.len() as u32).to_le_bytes() => {
            Some([prefix, &upgrade_messages(rest)?].concat())
        }
        _ => upgrade_messages(block),
    }
}

/// Gives nothing unless `block` is exactly a run of old object header messages.
fn upgrade_messages(mut block: &[u8]) -> Option<Vec<u8>> {
    const DATA_LAYOUT: u8 = 8;
    let mut upgraded = Vec::new();
    while !block.is_empty() {
        let (head @ &[kind, 0, low, high, _flags, 0, 0, 0], rest) = block.split_first_chunk()?
        else {
            return None;
        };
        let (body, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        let end = upgraded.len() + head.len() + body.len();
        upgraded.extend(head);
        upgraded.extend(
            upgrade_layout(body).filter(|_| kind == DATA_LAYOUT).as_deref().unwrap_or(body),
        );
        upgraded.resize(end, 0);
        block = rest;
    }
    Some(upgraded)
}

/// From version 1 or 2 to version 3, which is never longer. Addresses have eight bytes.
fn upgrade_layout(body: &[u8]) -> Option<Vec<u8>> {
    let (&[1 | 2, order @ 1..=33, class, 0, 0, 0, 0, 0], rest) = body.split_first_chunk()? else {
        return None;
    };
    let (address, rest) = rest.split_at_checked(if class == 0 { 0 } else { 8 })?;
    // The last length is the size of an entry.
    let (lengths, rest) = rest.split_at_checked(4 * usize::from(order))?;
    let mut factors =
        lengths.as_chunks().0.iter().map(|&bytes| u64::from(u32::from_le_bytes(bytes)));
    match class {
        0 => Some([&[3, 0], rest.get(..2)?, rest.get(4..)?].concat()),
        1 => {
            Some([&[3, 1], address, &factors.try_fold(1, u64::checked_mul)?.to_le_bytes()].concat())
        }
        2 => Some([&[3, 2, order], address, lengths].concat()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_layout_message_changes() {
        let message = |kind: u8, body: &[u8]| {
            let mut bytes = [&[kind, 0, 32, 0, 1, 0, 0, 0], body].concat();
            bytes.resize(40, 0);
            bytes
        };
        let address = 3584u64.to_le_bytes();
        let lengths = [9, 2, 8].map(u32::to_le_bytes).concat();
        let old = |class| [&[2, 3, class, 0, 0, 0, 0, 0], &address[..], &lengths].concat();
        let contiguous = [&[3, 1], &address[..], &144u64.to_le_bytes()].concat();
        let chunked = [&[3, 2, 3], &address[..], &lengths].concat();
        for (old, new) in [(old(1), contiguous), (old(2), chunked)] {
            let block = |layout: &[u8]| [message(12, &old), message(8, layout)].concat();
            assert_eq!(upgrade_messages(&block(&old)), Some(block(&new)));
            assert_eq!(upgrade_messages(&block(&new)), Some(block(&new)));
            assert_eq!(upgrade_messages(&block(&old)[..79]), None);
        }
    }
}
