//! Delimited text: a matrix, with or without labels, or a table with one column per mode.

mod cell;
mod cells;
mod declared;
mod edges;
mod heading;
mod key;
mod keyed;
mod long;
mod matrix;
mod origins;
mod ragged;
mod row;
mod source;
mod table;

use std::path::Path;

pub use self::cells::{Cells, TextFile, TextReader};
use self::heading::Heading;
use self::keyed::KeyedTable;
use self::origins::Origins;
use self::row::Row;
pub(crate) use self::source::TextSource;
use self::table::{Table, check_width};
use crate::dataset::Dataset;
use crate::error::{Error, ErrorKind, Result, reject};
use crate::limits::Budget;
use crate::options::ReadOptions;
use crate::slices::Matrices;

pub(crate) fn read_tensor(
    source: &TextSource,
    options: &ReadOptions,
    budget: Budget,
) -> Result<Dataset> {
    Ok(read_table(source, options, budget)?.0)
}

fn read_table(
    source: &TextSource,
    options: &ReadOptions,
    budget: Budget,
) -> Result<(Dataset, Origins)> {
    let (table, heading, budget) = open_table(source, options, budget)?;
    if let Some(keyed) = scan_keys(&table, &heading, options, budget)? {
        return keyed.read();
    }
    let has_row_labels = options.key_columns.as_ref().map(|_| false);
    let edges = edges::detect_edges(&table, &heading, options.header, has_row_labels)?;
    matrix::read(&table, &heading, edges, options.empty_slices, budget)
}

/// The slices of a table that has three modes. Any other table gives none.
pub(crate) fn read_matrices(
    source: &TextSource,
    options: &ReadOptions,
    budget: Budget,
) -> Result<Option<Matrices>> {
    let (table, heading, budget) = open_table(source, options, budget)?;
    let keyed = scan_keys(&table, &heading, options, budget)?;
    keyed.filter(|keyed| keyed.count_modes() == 3).map(ragged::read).transpose()
}

fn open_table<'a>(
    source: &'a TextSource,
    options: &ReadOptions,
    budget: Budget,
) -> Result<(Table<'a>, Heading, Budget)> {
    let table = Table::open(source)?;
    let budget = budget.reserve(table.head.iter().map(Row::byte_count).sum())?;
    let names = options.key_columns.iter().flatten().filter(|key| !declared::is_position(key));
    let heading = Heading::find(&table, &Vec::from_iter(names.cloned()));
    Ok((table, heading, budget))
}

/// The key columns that are declared or evident. A matrix has none.
fn scan_keys<'a>(
    table: &'a Table,
    heading: &'a Heading,
    options: &ReadOptions,
    budget: Budget,
) -> Result<Option<KeyedTable<'a>>> {
    let value = options.value.as_deref();
    match options.key_columns.as_deref() {
        Some(keys @ [_, ..]) => declared::scan(table, heading, keys, options, budget).map(Some),
        None if options.header != Some(false) => long::infer(table, heading, value, budget),
        _ if value.is_some() => {
            Err(Error::invalid_option("value", "needs key columns or a header"))
        }
        _ => Ok(None),
    }
}

/// Whether a cell is a number, in any form that a table may use.
pub(crate) fn is_number(cell: &str) -> bool {
    cell::Cell::parse(cell.trim().as_bytes()).number().is_some()
}

/// Adds the line of the label at fault to an [`ErrorKind::AxisMismatch`], by reading the text again.
pub(crate) fn locate_mismatch(source: &TextSource, options: &ReadOptions, error: Error) -> Error {
    let &ErrorKind::AxisMismatch { mode, index, .. } = error.kind() else { return error };
    let origins = read_table(source, options, Budget::UNLIMITED).ok();
    match origins.and_then(|(_, origins)| origins.get_offset(mode, index)) {
        Some(offset) => source.locate(error, offset),
        None => error,
    }
}

/// A table known to have a header and a first column of labels, both exactly as written.
pub(crate) struct Sheet {
    pub header: Vec<String>,
    pub side: Vec<String>,
    /// Row by row.
    pub values: Vec<f64>,
}

pub(crate) fn read_sheet(path: &Path) -> Result<Sheet> {
    let source = TextSource::from_file(path, None)?;
    let table = Table::open(&source)?;
    let (first, mut numbers) = (&table.head[0], table.make_number_parser());
    let header = (0..first.extent()).map(|column| table.decode_text(first.untrimmed(column)));
    let header = header.collect::<Result<Vec<_>>>().map_err(|error| table.locate(error, first))?;
    let (mut side, mut values) = (Vec::new(), Vec::new());
    table.for_each_row(1, |row| {
        check_width(row, header.len(), header.len())?;
        side.push(table.decode_text(row.untrimmed(0))?);
        for column in 1..header.len() {
            values.push(numbers.value(row, column)?);
        }
        Ok(())
    })?;
    if values.is_empty() {
        reject!("it has no values");
    }
    table.check_decimal_marks(numbers)?;
    Ok(Sheet { header, side, values })
}
