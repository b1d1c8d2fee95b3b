//! A matrix, with or without labels along the top and the side.

use tensor_core::{Layout, Tensor};

use super::cell::{Cell, find_invalid_label, respell_numbers};
use super::edges::Edges;
use super::heading::Heading;
use super::origins::Origins;
use super::table::{Table, check_width};
use crate::any::AnyTensor;
use crate::dataset::Dataset;
use crate::error::{Error, ErrorKind, Result, Setting, reject};
use crate::labels::{LABEL_OVERHEAD, ModeLabels};
use crate::limits::Budget;
use crate::options::EmptySlices;

pub(super) fn read(
    table: &Table,
    heading: &Heading,
    Edges { has_header, has_row_labels }: Edges,
    empty_slices: Option<EmptySlices>,
    mut budget: Budget,
) -> Result<(Dataset, Origins)> {
    let (corner, min_width) = (heading.columns[0], heading.columns[heading.columns.len() - 1] + 1);
    let columns = if has_row_labels { corner + 1 } else { 0 }..table.width;
    let keeps_empty = |detail: String| match empty_slices {
        Some(meaning) => Ok(meaning == EmptySlices::Missing),
        None => Err(Error::ambiguous(detail + " could be missing values or blank space")
            .with_remedy("for missing values", [Setting::text("empty_slices", "missing")])
            .with_remedy("for blank space", [Setting::text("empty_slices", "skip")])),
    };

    let mut numbers = table.make_number_parser();
    let (mut values, mut row_labels, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
    let mut is_filled = vec![false; table.width];
    table.for_each_row(heading.get_data_start(table, has_header), |row| {
        check_width(row, min_width, table.width)?;
        let has_gap = row.preceding_empty_count > 0
            && !has_row_labels
            && !offsets.is_empty()
            && heading.columns.len() > 1;
        let gap = match has_gap && keeps_empty("the empty row above this one".into())? {
            true => row.preceding_empty_count,
            false => 0,
        };
        let label_bytes =
            if has_row_labels { 2 * LABEL_OVERHEAD + row.cell(corner).len() } else { 0 };
        budget = budget.reserve((gap + 1) * 8 * (columns.len() + 1) + label_bytes)?;
        if values.try_reserve((gap + 1) * columns.len()).is_err() {
            return Err(ErrorKind::OutOfMemory { required: 2 * size_of_val(&values[..]) }.into());
        }
        values.resize(values.len() + gap * columns.len(), f64::NAN);
        offsets.resize(offsets.len() + gap + 1, row.offset());
        if has_row_labels {
            row_labels.push(table.parse_label(row.cell(corner))?);
        }
        for column in columns.clone() {
            let value = numbers.value(row, column)?;
            is_filled[column] |= !value.is_nan() || !row.cell(column).is_empty();
            values.push(value);
        }
        Ok(())
    })?;
    table.check_decimal_marks(numbers)?;

    // Spreadsheets leave empty columns around a table.
    let (first, last) = (is_filled.iter().position(|&f| f), is_filled.iter().rposition(|&f| f));
    let mut is_kept = is_filled;
    for column in columns.clone() {
        if has_header {
            is_kept[column] |= !heading.row.cell(column).is_empty();
        } else if !is_kept[column] && first < Some(column) && Some(column) < last {
            is_kept[column] = keeps_empty(format!("the empty column {}", column + 1))?;
        }
    }
    let kept = Vec::from_iter(columns.clone().filter(|&column| is_kept[column]));
    let shape = [offsets.len(), kept.len()];
    if shape.contains(&0) {
        reject!("it has no values");
    }
    if kept.len() < columns.len() {
        let mut flags = is_kept[columns].iter().cycle();
        values.retain(|_| flags.next() == Some(&true));
    }
    values.shrink_to_fit();

    let origins = Origins(vec![offsets, vec![heading.row.offset()]]);
    let parse_name = |&column: &usize| {
        table
            .parse_label(heading.row.cell(column))
            .map_err(|error| table.locate(error, &heading.row))
    };
    let mut labels = vec![ModeLabels::default(); 2];
    labels[0].labels = has_row_labels.then_some(row_labels);
    labels[1].labels = has_header.then(|| kept.iter().map(parse_name).collect()).transpose()?;
    if has_header && has_row_labels {
        labels[0].name =
            Some(parse_name(&corner)?).filter(|name| Cell::parse(name.as_bytes()) == Cell::Text);
    }
    for (mode, labels) in labels.iter_mut().enumerate() {
        let Some(labels) = &mut labels.labels else { continue };
        respell_numbers(labels, table.make_number_parser());
        if let Some((index, error)) = find_invalid_label(labels) {
            return Err(table
                .source
                .locate(error, origins.get_offset(mode, index).unwrap_or_default()));
        }
    }
    let tensor = AnyTensor::F64(Tensor::new(values, &shape, Layout::C)?);
    Ok((Dataset { labels, ..Dataset::new(tensor) }, origins))
}
