//! Edinburgh Instruments F900. The row `Labels` has each scan's fixed wavelength, and the row `Type`
//! its kind.

use tensor_io::{Dataset, TextFile};

use super::matrix::{
    EMISSION_ROWS, EXCITATION_ROWS, find_data, find_row, parse_header, read_block,
};
use super::{Result, find_line, find_separator};

pub(super) fn read(file: &TextFile, lines: &[&str]) -> Result<Option<Dataset>> {
    let (Some(line), Some(_)) = (find_line(lines, "Labels"), find_line(lines, "Type")) else {
        return Ok(None);
    };
    let cells = file.read_cells(find_separator(lines[line]))?;
    let (Some(labels), Some(kind)) = (find_row(&cells, "Labels"), find_row(&cells, "Type")) else {
        return Ok(None);
    };
    let orientation = match &*cells.get_text(kind, 1).to_ascii_lowercase() {
        "emission scan" => EMISSION_ROWS,
        "excitation scan" => EXCITATION_ROWS,
        _ => return Ok(None),
    };
    let columns = parse_header(&cells, labels)?.ok_or_else(|| {
        cells.reject(labels, "each label must end in its scan's wavelength, as in Ex1 250.00nm")
    })?;
    let rows = find_data(&cells, labels)..cells.row_count();
    read_block(cells, rows, &columns, orientation)
}
