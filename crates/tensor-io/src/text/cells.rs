//! Text as rows of cells, for readers of layouts that this crate does not know.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::Read;
use std::path::Path;

use super::cell::{Cell, Numbers};
use super::row::Row;
use super::source::TextSource;
use super::table::Table;
use crate::dataset::Dataset;
use crate::error::{Error, Result, reject};
use crate::limits::Budget;

/// Reads a file whose layout it recognizes, and returns `None` for any other.
pub type TextReader = fn(&TextFile) -> Result<Option<Dataset>>;

/// A text file, with its encoding.
pub struct TextFile {
    pub(crate) source: TextSource,
    pub(crate) budget: Budget,
}

/// The rows of a [`TextFile`] that are not blank. Numbers follow the rules of any other table.
pub struct Cells<'a> {
    table: Table<'a>,
    rows: Vec<Row>,
    numbers: RefCell<Numbers>,
}

impl TextFile {
    /// `encoding` is as in [`ReadOptions`](crate::ReadOptions).
    pub fn open(path: &Path, encoding: Option<&str>) -> Result<Self> {
        Ok(Self { source: TextSource::from_file(path, encoding)?, budget: Budget::UNLIMITED })
    }

    /// At most the first `byte_count` bytes of the text. Invalid bytes become U+FFFD.
    pub fn read_start(&self, byte_count: usize) -> Result<String> {
        let mut start = Vec::with_capacity(byte_count);
        self.source.open()?.take(byte_count as u64).read_to_end(&mut start)?;
        Ok(String::from_utf8_lossy_owned(start))
    }

    /// Splits the whole text at `separator`, or by default at the one that suits it best.
    pub fn read_cells(&self, separator: Option<u8>) -> Result<Cells<'_>> {
        // The memory of a row besides its text and the bounds of its cells.
        const ROW_OVERHEAD: usize = 256;
        let table = match separator {
            Some(separator) => Table::with_separator(&self.source, separator)?,
            None => Table::open(&self.source)?,
        };
        let (mut rows, mut budget) = (Vec::new(), self.budget);
        table.for_each_row(0, |row| {
            budget = budget.reserve(3 * row.byte_count() + ROW_OVERHEAD)?;
            rows.push(row.clone());
            Ok(())
        })?;
        Ok(Cells { numbers: table.make_number_parser().into(), table, rows })
    }
}

/// Each method panics if `row` is not below [`Cells::row_count`]. A cell past its row's end is empty.
impl Cells<'_> {
    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// The number of cells in `row`, up to the last that is filled.
    pub fn get_width(&self, row: usize) -> usize {
        self.rows[row].extent()
    }

    /// A cell without the space around it. Invalid bytes become U+FFFD.
    pub fn get_text(&self, row: usize, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.rows[row].cell(column))
    }

    /// The number in a cell, if it holds one.
    pub fn get_number(&self, row: usize, column: usize) -> Option<f64> {
        Cell::parse(self.rows[row].cell(column)).number()
    }

    /// A cell that must be valid in the file's encoding.
    pub fn parse_label(&self, row: usize, column: usize) -> Result<String> {
        let label = self.table.parse_label(self.rows[row].cell(column));
        label.map_err(|error| self.table.locate(error, &self.rows[row]))
    }

    /// A cell that must exist, and hold a number or a missing value, which gives NaN.
    pub fn parse_value(&self, row: usize, column: usize) -> Result<f64> {
        let row = &self.rows[row];
        let parse = || match row.len() {
            length if length <= column => reject!("this row ends after {length} cells"),
            _ => self.numbers.borrow_mut().value(row, column),
        };
        parse().map_err(|error| self.table.locate(error, row))
    }

    /// An error at the line of `row`.
    pub fn reject(&self, row: usize, detail: impl Into<String>) -> Error {
        self.table.locate(Error::invalid(detail), &self.rows[row])
    }

    /// Fails where the decimal marks of the parsed values can be read in two ways.
    pub fn finish(self) -> Result<()> {
        self.table.check_decimal_marks(self.numbers.into_inner())
    }
}
