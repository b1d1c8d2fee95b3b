//! Shimadzu: the matrix of LabSolutions RF, and the two columns of older instruments.

use cpd::tensor_core::Layout;
use tensor_io::{Dataset, ModeLabels, TextFile};

use super::matrix::{
    EXCITATION_ROWS, find_row, make_dataset, parse_header, parse_row_wavelength, read_block,
};
use super::{Result, SEPARATORS, find_line, find_separator};
use crate::eems::{EMISSION, EXCITATION};
use crate::wavelengths::{PLAUSIBLE, make_labels};

const MARKER: &str = "RawData";
/// A shorter run of rising numbers is more likely a column of data than a scan.
const MIN_SCAN_LENGTH: usize = 16;

/// The row after `RawData` has the emission wavelengths.
pub(super) fn read_matrix(file: &TextFile, lines: &[&str]) -> Result<Option<Dataset>> {
    let Some(header) = find_line(lines, MARKER).and_then(|line| lines.get(line + 1)) else {
        return Ok(None);
    };
    let cells = file.read_cells(find_separator(header))?;
    let header = find_row(&cells, MARKER).map(|row| row + 1).filter(|&row| row < cells.row_count());
    let Some(header) = header else { return Ok(None) };
    let Some(columns) = parse_header(&cells, header)? else { return Ok(None) };
    let rows = header + 1..cells.row_count();
    read_block(cells, rows, &columns, EXCITATION_ROWS)
}

/// Emission scans one after another, with no header and no excitation wavelengths.
pub(super) fn read_scans(file: &TextFile, lines: &[&str]) -> Result<Option<Dataset>> {
    if !starts_with_scan(lines) {
        return Ok(None);
    }
    let cells = file.read_cells(None)?;
    let is_point = |&row: &usize| cells.get_width(row) == 2 && cells.get_number(row, 0).is_some();
    let Some(start) = (0..cells.row_count()).find(is_point) else { return Ok(None) };
    let (rows, get_wavelength) = (start..cells.row_count(), |row| cells.get_number(row, 0));
    let Some(restart) =
        rows.clone().skip(1).find(|&row| get_wavelength(row) == get_wavelength(start))
    else {
        return Ok(None);
    };
    let emission = (start..restart)
        .map(|row| parse_row_wavelength(&cells, row))
        .collect::<Result<Vec<_>>>()?;
    if emission.len() < MIN_SCAN_LENGTH || !emission.is_sorted_by(|a, b| a < b) {
        return Ok(None);
    }
    let mut values = Vec::with_capacity(rows.len());
    for (row, &expected) in rows.clone().zip(emission.iter().cycle()) {
        if get_wavelength(row) != Some(expected) || cells.get_width(row) > 2 {
            return Err(cells.reject(
                row,
                format!("expected {expected} nm and one intensity, as in the first scan"),
            ));
        }
        values.push(cells.parse_value(row, 1)?);
    }
    if !rows.len().is_multiple_of(emission.len()) {
        return Err(cells.reject(rows.end - 1, "the last scan is shorter than the first"));
    }
    cells.finish()?;
    let labels = vec![
        make_labels(EMISSION, &emission),
        ModeLabels { name: Some(EXCITATION.into()), labels: None },
    ];
    make_dataset(values, [emission.len(), rows.len() / emission.len()], Layout::Fortran, labels)
}

/// Whether, after any title, the lines are rising wavelengths with one value each.
fn starts_with_scan(lines: &[&str]) -> bool {
    let parse_point = |line: &&str| {
        let separator = find_separator(line);
        let cells = line
            .split(char::from(separator.unwrap_or(b' ')))
            .map(|cell| cell.trim_matches(|c: char| c == '"' || c.is_whitespace()));
        let mut cells = cells.filter(|cell| !cell.is_empty());
        let wavelength: f64 = cells.next()?.replace(',', ".").parse().ok()?;
        (cells.take(2).count() == 1 && PLAUSIBLE.contains(&wavelength)).then_some(wavelength)
    };
    // A row of two cells above the numbers names the columns of an ordinary table.
    let is_title = |line: &&&str| {
        parse_point(line).is_none() && line.trim_matches(SEPARATORS).split(SEPARATORS).count() == 1
    };
    let points = lines.iter().skip_while(is_title).take(MIN_SCAN_LENGTH).map_while(parse_point);
    let wavelengths = Vec::from_iter(points);
    wavelengths.len() == MIN_SCAN_LENGTH && wavelengths.is_sorted_by(|a, b| a < b)
}
