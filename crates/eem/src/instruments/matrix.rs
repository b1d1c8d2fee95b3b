//! What the readers share: a block of rows that each start with a wavelength.

use cpd::tensor_core::{Layout, Tensor};
use tensor_io::{AnyTensor, Cells, Dataset, ModeLabels};

use super::Result;
use crate::eems::{EMISSION, EXCITATION};
use crate::wavelengths::{make_labels, parse_wavelength};

/// The names of the rows and the columns.
pub(super) type Orientation = [&'static str; 2];
pub(super) const EMISSION_ROWS: Orientation = [EMISSION, EXCITATION];
pub(super) const EXCITATION_ROWS: Orientation = [EXCITATION, EMISSION];

/// The first row whose first cell is `text`, in any letter case.
pub(super) fn find_row(cells: &Cells, text: &str) -> Option<usize> {
    (0..cells.row_count()).find(|&row| cells.get_text(row, 0).eq_ignore_ascii_case(text))
}

/// The first row from `start` on that begins with a number, or the row count.
pub(super) fn find_data(cells: &Cells, start: usize) -> usize {
    (start..cells.row_count())
        .find(|&row| cells.get_number(row, 0).is_some())
        .unwrap_or(cells.row_count())
}

/// The wavelengths in a `header` row, from its second cell on, each with its column. A row that has
/// none is no header, and one that has only some is an error.
pub(super) fn parse_header(cells: &Cells, header: usize) -> Result<Option<Vec<(usize, f64)>>> {
    let parse = |column| Some((column, parse_wavelength(&cells.get_text(header, column))?));
    let columns = Vec::from_iter((1..cells.get_width(header)).filter_map(parse));
    match (1..cells.get_width(header)).find(|&column| parse(column).is_none()) {
        _ if columns.is_empty() => Ok(None),
        None => Ok(Some(columns)),
        Some(column) => {
            Err(cells.reject(header, format!("column {} has no wavelength in nm", column + 1)))
        }
    }
}

/// The matrix in these `rows` and `columns`. The first cell of a row is its wavelength.
pub(super) fn read_block(
    cells: Cells,
    rows: std::ops::Range<usize>,
    columns: &[(usize, f64)],
    orientation: Orientation,
) -> Result<Option<Dataset>> {
    if rows.is_empty() {
        return Err(cells
            .reject(cells.row_count() - 1, "the export ends before its first row of intensities"));
    }
    let width = columns.iter().map(|(column, _)| column + 1).max().unwrap_or(0);
    let (mut wavelengths, mut values) = (Vec::new(), Vec::new());
    for row in rows {
        if cells.get_width(row) > width {
            return Err(cells
                .reject(row, format!("this row has more than the {width} cells of the header")));
        }
        wavelengths.push(parse_row_wavelength(&cells, row)?);
        for &(column, _) in columns {
            values.push(cells.parse_value(row, column)?);
        }
    }
    cells.finish()?;
    let labels = vec![
        make_labels(orientation[0], &wavelengths),
        make_labels(orientation[1], &Vec::from_iter(columns.iter().map(|column| column.1))),
    ];
    make_dataset(values, [wavelengths.len(), columns.len()], Layout::C, labels)
}

pub(super) fn parse_row_wavelength(cells: &Cells, row: usize) -> Result<f64> {
    let wavelength = cells.get_number(row, 0).filter(|x| x.is_finite());
    wavelength.ok_or_else(|| cells.reject(row, "this row does not start with a wavelength"))
}

pub(super) fn make_dataset(
    values: Vec<f64>,
    shape: [usize; 2],
    layout: Layout,
    labels: Vec<ModeLabels>,
) -> Result<Option<Dataset>> {
    Ok(Some(Dataset {
        labels,
        ..Dataset::new(AnyTensor::F64(Tensor::new(values, &shape, layout)?))
    }))
}
