//! Lumex Fluorat-02-Panorama. Below the emission wavelengths, a lone cell names the rows.

use tensor_io::{Dataset, TextFile};

use super::matrix::{EXCITATION_ROWS, parse_header, read_block};
use super::{Result, find_separator, get_first_cell};

const ROW_NAMES: [&str; 2] = ["возбуждение", "excitation"];

pub(super) fn read(file: &TextFile, lines: &[&str]) -> Result<Option<Dataset>> {
    // The name is unreadable until the encoding is given, and the error then says so.
    let is_row_name = |text: &str| {
        ROW_NAMES.contains(&&*text.to_lowercase()) || text.starts_with(char::REPLACEMENT_CHARACTER)
    };
    let is_header = |[header, name]: &&[&str; 2]| {
        is_row_name(get_first_cell(name)) && find_separator(header).is_some()
    };
    let Some([header, _]) = lines.array_windows().find(is_header) else { return Ok(None) };
    let cells = file.read_cells(find_separator(header))?;
    let is_name = |&row: &usize| cells.get_width(row) == 1 && is_row_name(&cells.get_text(row, 0));
    let Some(row) = (1..cells.row_count().min(lines.len())).find(is_name) else { return Ok(None) };
    let Some(columns) = parse_header(&cells, row - 1)? else { return Ok(None) };
    cells.parse_label(row, 0)?;
    let rows = row + 1..cells.row_count();
    read_block(cells, rows, &columns, EXCITATION_ROWS)
}
