//! Resolves the key and value columns that options declare.

use super::cell::Cell;
use super::edges::detect_header;
use super::heading::Heading;
use super::keyed::KeyedTable;
use super::table::Table;
use crate::error::{Error, Result, format_list, quote};
use crate::limits::Budget;
use crate::options::ReadOptions;

/// Whether an option refers to a column by its position.
pub(super) fn is_position(reference: &str) -> bool {
    reference.parse::<usize>().is_ok()
}

/// A number is a position from 1. A name is matched exactly or, failing that, in any case.
pub(super) fn find_column(
    table: &Table,
    heading: &Heading,
    option: &'static str,
    reference: &str,
) -> Result<usize> {
    let reference = reference.trim();
    let find_all = |is_match: &dyn Fn(usize) -> bool| {
        Vec::from_iter(heading.columns.iter().copied().filter(|&c| is_match(c)))
    };
    let mut matches = match reference.parse::<usize>() {
        Ok(position) => find_all(&|column| column + 1 == position),
        Err(_) => find_all(&|column| heading.get_name(column) == reference),
    };
    if matches.is_empty() && !is_position(reference) {
        matches =
            find_all(&|column| heading.get_name(column).to_lowercase() == reference.to_lowercase());
    }
    if let [column] = matches[..] {
        return Ok(column);
    }
    // The name may be unrecognizable in the wrong encoding.
    let invalid_name = heading.row.cells().find_map(|cell| table.decode_text(cell).err());
    let error = invalid_name.filter(|_| !reference.is_ascii()).unwrap_or_else(|| {
        let names =
            Vec::from_iter(heading.columns.iter().map(|&column| heading.refer_to(column, true)));
        let detail = format!(
            "must name one of the columns {}, or its position from 1, not {}",
            format_list(&names),
            quote(reference)
        );
        Error::invalid_option(option, detail)
    });
    Err(table.locate(error, &heading.row))
}

pub(super) fn scan<'a>(
    table: &'a Table,
    heading: &'a Heading,
    references: &[String],
    options: &ReadOptions,
    budget: Budget,
) -> Result<KeyedTable<'a>> {
    let keys =
        references.iter().map(|reference| find_column(table, heading, "key_columns", reference));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let value = options
        .value
        .as_ref()
        .map(|value| find_column(table, heading, "value", value))
        .transpose()?;
    if let Some(index) =
        (0..keys.len()).find(|&i| keys[..i].contains(&keys[i]) || value == Some(keys[i]))
    {
        let detail = format!("has {}, which is named twice", quote(&references[index]));
        return Err(Error::invalid_option("key_columns", detail));
    }
    let others =
        Vec::from_iter(heading.columns.iter().copied().filter(|column| !keys.contains(column)));
    let has_names =
        !references.iter().chain(&options.value).all(|reference| is_position(reference));
    let has_header = match options.header {
        Some(false) if has_names => {
            return Err(Error::invalid_option(
                "header",
                "denies the header that has the columns' names",
            ));
        }
        Some(has_header) => has_header,
        None => has_names || detect_header(table, heading, &others)?,
    };

    let rows = &table.head[heading.get_data_start(table, has_header)..];
    let has_cell = |column: usize, is_match: fn(Cell) -> bool| {
        rows.iter().any(|row| is_match(Cell::parse(row.cell(column))))
    };
    let has_number = |column: usize| has_cell(column, |cell| cell.number().is_some());
    // An unnamed column holds the row numbers of pandas or R.
    let named = others.iter().copied().filter(|&c| !has_header || !heading.row.cell(c).is_empty());
    let is_wide = named.clone().filter(|&column| has_number(column)).count() > 1;
    let (mut values, mut ignored): (Vec<usize>, Vec<usize>) =
        named.partition(|&c| has_number(c) || is_wide && !has_cell(c, |cell| cell == Cell::Text));
    if let Some(column) = value {
        (values, ignored) = (vec![column], Vec::new());
    }
    if values.is_empty() {
        return Err(Error::invalid_option("key_columns", "leaves no column of numbers"));
    }
    let mut keyed = KeyedTable::scan((table, heading, has_header), &keys, values, budget)?;
    keyed.ignored_columns = ignored;
    Ok(keyed)
}
