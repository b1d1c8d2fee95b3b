//! Horiba Aqualog. Below the excitation wavelengths come the rows `nm` and `Normalized by …`.

use tensor_io::{Dataset, TextFile};

use super::matrix::{EMISSION_ROWS, find_data, find_row, parse_header, read_block};
use super::{Result, find_line, find_separator};

const UNIT: &str = "nm";

pub(super) fn read(file: &TextFile, lines: &[&str]) -> Result<Option<Dataset>> {
    let Some(line @ 1..) = find_line(lines, UNIT) else { return Ok(None) };
    let cells = file.read_cells(find_separator(lines[line - 1]))?;
    let Some(unit_row @ 1..) = find_row(&cells, UNIT) else { return Ok(None) };
    let Some(columns) = parse_header(&cells, unit_row - 1)? else { return Ok(None) };
    let rows = find_data(&cells, unit_row)..cells.row_count();
    read_block(cells, rows, &columns, EMISSION_ROWS)
}
