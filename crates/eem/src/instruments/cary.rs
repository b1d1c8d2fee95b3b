//! Agilent Cary Eclipse. Each scan is a pair of columns, wavelength and intensity, under a name such
//! as `sample_EX_220.00`. A log follows the table.

use tensor_io::{Dataset, TextFile};

use super::matrix::{EMISSION_ROWS, EXCITATION_ROWS, Orientation, find_row, read_block};
use super::{Result, find_line, find_separator};
use crate::wavelengths::{TOLERANCE, parse_wavelength};

const HEADING: &str = "Wavelength (nm)";

pub(super) fn read(file: &TextFile, lines: &[&str]) -> Result<Option<Dataset>> {
    let Some(line @ 1..) = find_line(lines, HEADING) else { return Ok(None) };
    let Some(orientation) = parse_orientation(lines[line - 1]) else { return Ok(None) };
    let cells = file.read_cells(find_separator(lines[line]))?;
    let Some(heading @ 1..) = find_row(&cells, HEADING) else { return Ok(None) };
    let parse_scan =
        |column| Some((column + 1, parse_wavelength(&cells.get_text(heading - 1, column))?));
    let columns: Option<Vec<_>> =
        (0..cells.get_width(heading)).step_by(2).map(parse_scan).collect();
    let Some(columns) = columns else { return Ok(None) };

    let is_log = |&row: &usize| cells.get_width(row) == 1 && cells.get_number(row, 0).is_none();
    let rows = heading + 1..(heading..cells.row_count()).find(is_log).unwrap_or(cells.row_count());
    for row in rows.clone() {
        let mut wavelengths =
            columns.iter().filter_map(|(column, _)| cells.get_number(row, column - 1));
        let first = cells.get_number(row, 0).unwrap_or(f64::NAN);
        if let Some(other) = wavelengths.find(|x| (x - first).abs() > TOLERANCE) {
            let detail =
                format!("the scans have different wavelengths in this row: {first} and {other}");
            return Err(cells.reject(row, detail));
        }
    }
    read_block(cells, rows, &columns, orientation)
}

/// A scan's name says which wavelength is fixed.
fn parse_orientation(names: &str) -> Option<Orientation> {
    let names = names.to_ascii_uppercase();
    let markers = [("_EX_", EMISSION_ROWS), ("_EM_", EXCITATION_ROWS)]
        .into_iter()
        .filter_map(|(marker, orientation)| Some((names.rfind(marker)?, orientation)));
    markers.max().map(|(_, orientation)| orientation)
}
