//! Splits text into rows and cells.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

use crate::error::Result;

/// The rows that are not blank.
pub(super) struct Rows {
    reader: csv::Reader<Box<dyn Read + Send>>,
    /// Runs of spaces are one separator.
    is_spaced: bool,
}

impl Rows {
    pub fn new(text: Box<dyn Read + Send>, separator: u8) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(1 << 16);
        Self { reader: builder.from_reader(text), is_spaced: separator == b' ' }
    }

    /// Visits the rows in order, while another thread splits those that follow.
    pub fn for_each(mut self, mut visit: impl FnMut(&Row) -> Result<()> + Send) -> Result<()> {
        const BATCH_CELLS: usize = 1 << 14;
        let mut fill = |batch: &mut Vec<Row>| -> Result<()> {
            let (mut row_count, mut cell_count) = (0, 0);
            while cell_count < BATCH_CELLS {
                batch.resize_with(batch.len().max(row_count + 1), Row::default);
                if !self.next(&mut batch[row_count])? {
                    break;
                }
                cell_count += batch[row_count].len();
                row_count += 1;
            }
            batch.truncate(row_count);
            Ok(())
        };
        let (mut current, mut next) = (Vec::new(), Vec::new());
        fill(&mut current)?;
        if current.iter().map(Row::len).sum::<usize>() < BATCH_CELLS {
            return current.iter().try_for_each(visit);
        }
        // Entering the pool once spares each batch the wait for a sleeping thread.
        rayon::scope(|_| {
            while !current.is_empty() {
                let (filled, visited) =
                    rayon::join(|| fill(&mut next), || current.iter().try_for_each(&mut visit));
                visited.and(filled)?;
                std::mem::swap(&mut current, &mut next);
            }
            Ok(())
        })
    }

    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        row.preceding_empty_count = 0;
        while self.reader.read_byte_record(&mut row.record).map_err(io::Error::from)? {
            if row.record.as_slice().iter().all(u8::is_ascii_whitespace) {
                row.preceding_empty_count += usize::from(row.len() > 1 && !self.is_spaced);
                continue;
            }
            if self.is_spaced {
                // NumPy writes its header as a comment.
                let cells =
                    row.cells().filter(|cell| !cell.is_empty()).skip_while(|&cell| cell == b"#");
                let mut record: ByteRecord = cells.collect();
                record.set_position(row.record.position().cloned());
                row.record = record;
            }
            if !row.record.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[derive(Clone, Default)]
pub(super) struct Row {
    record: ByteRecord,
    /// The number of rows directly above this one that have separators and nothing else.
    pub preceding_empty_count: usize,
}

impl Row {
    /// An empty row with room for as much as this one holds.
    pub fn with_same_capacity(&self) -> Self {
        let record = ByteRecord::with_capacity(self.record.as_slice().len() + 64, self.len() + 1);
        Self { record, preceding_empty_count: 0 }
    }

    /// The memory of the text and of the cells' bounds.
    pub fn byte_count(&self) -> usize {
        self.record.as_slice().len() + self.len() * size_of::<usize>()
    }

    pub fn len(&self) -> usize {
        self.record.len()
    }

    /// Without surrounding space. Empty past the end of the row.
    #[inline]
    pub fn cell(&self, column: usize) -> &[u8] {
        self.untrimmed(column).trim_ascii()
    }

    #[inline]
    pub fn untrimmed(&self, column: usize) -> &[u8] {
        self.record.get(column).unwrap_or_default()
    }

    /// An untrimmed cell of up to seven bytes, with its length, as one number.
    #[inline]
    pub fn word(&self, column: usize) -> Option<u64> {
        let range = self.record.range(column).filter(|range| range.len() < 8)?;
        let (rest, length) = (&self.record.as_slice()[range.start..], range.len() as u64);
        let bytes = match rest.first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes),
            None => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        Some(bytes & ((1 << (8 * length)) - 1) | length << 56)
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.record.iter().map(<[u8]>::trim_ascii)
    }

    /// The number of cells up to the last that is filled.
    pub fn extent(&self) -> usize {
        (0..self.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// Where the row starts in the text, or the line ends before it do.
    pub fn offset(&self) -> u64 {
        self.record.position().map_or(0, csv::Position::byte)
    }

    /// The same row with an empty cell in front.
    pub fn shifted(&self) -> Self {
        let mut record: ByteRecord = [&b""[..]].into_iter().chain(&self.record).collect();
        record.set_position(self.record.position().cloned());
        Self { record, ..*self }
    }
}
