//! Delimited text, with the separator that suits it best.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Mutex;

use super::cell::{Cell, Numbers, decode_text, looks_numeric, parse_label};
use super::row::{Row, Rows};
use super::source::TextSource;
use crate::error::{Error, Result, Setting, reject};

/// In order of preference: a comma may also be a decimal mark, or part of a label.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const HEAD_BYTES: u64 = 1 << 18;

pub(super) struct Table<'a> {
    pub source: &'a TextSource,
    pub separator: u8,
    /// The first rows that are not blank, from which the layout is inferred. Never empty.
    pub head: Vec<Row>,
    /// The number of cells in a row of values.
    pub width: usize,
    /// Whether the head is the whole table.
    is_complete: bool,
    /// The reader of the head, which the first pass continues.
    remainder: Mutex<Option<Rows>>,
}

impl<'a> Table<'a> {
    pub fn open(source: &'a TextSource) -> Result<Self> {
        let table = match source {
            TextSource::Csv(_) => Self::with_separator(source, b',')?,
            TextSource::File { .. } => Self::detect_separator(source)?,
        };
        if table.head.is_empty() {
            reject!("the file is empty");
        }
        Ok(table)
    }

    fn detect_separator(source: &'a TextSource) -> Result<Self> {
        let mut start = Vec::with_capacity(source.byte_count()?.min(HEAD_BYTES) as usize + 1);
        source.open()?.take(HEAD_BYTES).read_to_end(&mut start)?;
        if start.trim_ascii_start().iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0)
        {
            return Err(Error::unsupported("this is neither a known format nor UTF-8 text")
                .with_remedy(
                    "for UTF-16 without a byte-order mark",
                    [Setting::text("encoding", "utf-16le")],
                ));
        }
        let mut candidates = Vec::new();
        for separator in SEPARATORS.into_iter().filter(|separator| start.contains(separator)) {
            let table = Self::with_separator(source, separator)?;
            // A title can hold any separator, so most of the last rows must be split by it.
            let last = &table.head[table.head.len() / 2..];
            if 2 * last.iter().filter(|row| row.len() > 1).count() > last.len() {
                candidates.push(table);
            }
        }
        // The sort is stable, and evaluates no key for a single candidate.
        candidates.sort_by_cached_key(|table| {
            let cells = table.head.iter().filter(|row| row.len() > 1).flat_map(Row::cells);
            std::cmp::Reverse(cells.filter(|cell| looks_numeric(cell)).count())
        });
        candidates.into_iter().next().map_or_else(|| Self::with_separator(source, b' '), Ok)
    }

    pub fn with_separator(source: &'a TextSource, separator: u8) -> Result<Self> {
        const MAX_ROWS: usize = 400;
        // Very wide tables have a head of fewer rows.
        const MIN_ROWS: usize = 16;

        let (mut rows, mut row) = (Rows::new(source.open()?, separator), Row::default());
        let (mut head, mut is_complete) = (Vec::<Row>::new(), false);
        while head.len() < MIN_ROWS
            || head.len() < MAX_ROWS && head.last().is_some_and(|row| row.offset() < HEAD_BYTES)
        {
            is_complete = !rows.next(&mut row)?;
            if is_complete {
                break;
            }
            let next = row.with_same_capacity();
            head.push(std::mem::replace(&mut row, next));
        }
        // The width under which most cells stand, in rows with a number if there are any.
        let mut cell_counts = BTreeMap::new();
        for row in &head {
            let has_number =
                row.cells().any(|cell| Cell::parse(cell) != Cell::Text && !cell.is_empty());
            *cell_counts.entry((has_number, row.len())).or_insert(0) += row.len();
        }
        let commonest =
            cell_counts.into_iter().max_by_key(|&((has_number, _), count)| (has_number, count));
        let width = commonest.map_or(0, |((_, width), _)| width);
        Ok(Self { source, separator, head, width, is_complete, remainder: Mutex::new(Some(rows)) })
    }

    /// Visits the rows that are not blank, from index `start` of the head on. An error gets the
    /// line of its row.
    pub fn for_each_row(
        &self,
        start: usize,
        mut visit: impl FnMut(&Row) -> Result<()> + Send,
    ) -> Result<()> {
        let mut visit = |row: &Row| visit(row).map_err(|error| self.locate(error, row));
        self.head[start..].iter().try_for_each(&mut visit)?;
        if self.is_complete {
            return Ok(());
        }
        let rows = match self.remainder.lock().ok().and_then(|mut rows| rows.take()) {
            Some(rows) => rows,
            None => {
                let (mut rows, mut row) =
                    (Rows::new(self.source.open()?, self.separator), Row::default());
                self.head.iter().try_for_each(|_| rows.next(&mut row).map(drop))?;
                rows
            }
        };
        rows.for_each(visit)
    }

    /// Adds the row's line to an error.
    pub fn locate(&self, error: Error, row: &Row) -> Error {
        self.source.locate(error, row.offset())
    }

    pub fn make_number_parser(&self) -> Numbers {
        Numbers::new(self.separator, self.source.get_encoding())
    }

    /// Fails where the decimal marks that `numbers` has seen can be read in two ways.
    pub fn check_decimal_marks(&self, numbers: Numbers) -> Result<()> {
        numbers.finish().map_err(|(offset, error)| self.source.locate(error, offset))
    }

    pub fn decode_text(&self, cell: &[u8]) -> Result<String> {
        decode_text(cell, self.source.get_encoding())
    }

    pub fn parse_label(&self, cell: &[u8]) -> Result<String> {
        parse_label(cell, self.source.get_encoding())
    }
}

/// Checks that a row has at least `min` cells, and nothing past the first `max`.
#[inline]
pub(super) fn check_width(row: &Row, min: usize, max: usize) -> Result<()> {
    if row.len() < min || row.len() > max && row.extent() > max {
        reject!("this row has {} cells, and the others have {max}", row.len());
    }
    Ok(())
}
