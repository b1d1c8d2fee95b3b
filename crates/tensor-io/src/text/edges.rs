//! Decides whether the first row and the first columns of a matrix are labels or values.

use foldhash::HashSet;

use super::cell::Cell;
use super::heading::Heading;
use super::row::Row;
use super::table::Table;
use crate::error::{Error, Result, Setting, SettingValue, quote};

#[derive(Clone, Copy)]
pub(super) struct Edges {
    pub has_header: bool,
    pub has_row_labels: bool,
}

const BOTH: Edges = Edges { has_header: true, has_row_labels: true };

/// Text is a label. Numbers are labels where the corner is empty or a name, and where a first
/// column is evenly spaced. Other numbers that could be labels are an error, unless `header` or
/// `row_labels` says what they are.
pub(super) fn detect_edges(
    table: &Table,
    heading: &Heading,
    header: Option<bool>,
    row_labels: Option<bool>,
) -> Result<Edges> {
    if header != Some(false) && row_labels.is_none() && has_corner(table, heading, header)? {
        return Ok(BOTH);
    }
    let first = heading.columns[0];
    let is_text_side = heading.columns.len() > 1
        && match heading.get_rows_below(table) {
            [] => !heading.is_named && Cell::parse(heading.row.cell(first)) == Cell::Text,
            _ => heading.is_text(table, first),
        };
    let has_header = match header {
        Some(has_header) => has_header,
        None if is_text_side && has_named_axis(table, heading) => true,
        None => {
            // A list of entries gets its own message, whatever its first row looks like.
            if !heading.is_named && !is_text_side && row_labels.is_none() {
                check_key_columns(table, heading, false)?;
            }
            detect_header(table, heading, &heading.columns[usize::from(is_text_side)..])?
        }
    };
    let has_row_labels = match row_labels {
        Some(has_row_labels) => has_row_labels,
        None => {
            check_key_columns(table, heading, has_header)?;
            is_text_side || detect_numeric_row_labels(table, heading, has_header)?
        }
    };
    Ok(Edges { has_header, has_row_labels })
}

fn report_header_ambiguity(table: &Table, heading: &Heading, detail: impl Into<String>) -> Error {
    let set_header = |flag| [Setting::new("header", SettingValue::Bool(flag))];
    heading
        .report_ambiguity(table, detail)
        .with_remedy("for labels", set_header(true))
        .with_remedy("for values", set_header(false))
}

/// Whether the corner, with the numbers beside and below it, shows labels along both edges.
fn has_corner(table: &Table, heading: &Heading, header: Option<bool>) -> Result<bool> {
    let (row, below) = (&heading.row, heading.get_rows_below(table));
    let (&[first, ref rest @ ..], [next, ..]) = (&heading.columns[..], below) else {
        return Ok(false);
    };
    let (Some(&second), Some(&last)) = (rest.first(), rest.last()) else { return Ok(false) };
    let (corner, is_text_side) = (row.cell(first), heading.is_text(table, first));
    let (top, side) = (Line::from_row(row, rest), Line::from_column(below, first));
    if heading.is_named || header.is_some() && (corner.is_empty() || is_text_side) {
        return Ok(corner.is_empty());
    }
    Ok(match Cell::parse(corner) {
        Cell::Text if is_text_side => false,
        Cell::Text if top.is_ordered() && side.is_mostly_numbers() => true,
        Cell::Text if top.is_identifiers() && side.is_identifiers() => true,
        Cell::Text if header.is_some() => false,
        Cell::Text => {
            let is_name = |&&column: &&usize| Cell::parse(row.cell(column)) == Cell::Text;
            let names = Vec::from_iter(heading.columns.iter().take_while(is_name).copied());
            let detail = format!(
                "{} stands among numbers, so the row could be a header or not",
                quote(corner)
            );
            return Err(heading.report_ambiguity(table, detail).with_remedy(
                "for a header above columns of labels",
                [heading.suggest_keys(&names, true)],
            ));
        }
        _ if corner.is_empty() && row.extent() > last => {
            let is_text_top =
                rest.iter().any(|&column| Cell::parse(row.cell(column)) == Cell::Text);
            let is_axis = |line: &Line| line.is_ordered() || line.is_identifiers();
            let is_long = top.0.len() >= Line::MIN_EVEN_LENGTH;
            if is_text_side
                || is_text_top
                || top.is_ordered() && (is_long || side.numbers().is_ordered())
            {
                return Ok(true);
            }
            if is_axis(&top) || is_axis(&side) {
                let detail = "the first row and column could be labels or values";
                return Err(report_header_ambiguity(table, heading, detail));
            }
            false
        }
        // MATLAB users fill the corner with 0 or NaN.
        Cell::Number(0.0) | Cell::Missing => {
            let is_axis = |line: &Line, beside: &Line| line.is_even() && !beside.is_even();
            is_axis(&top, &Line::from_row(next, rest))
                && is_axis(&side, &Line::from_column(below, second))
                && top.0.len().max(side.0.len()) >= Line::MIN_EVEN_LENGTH
                && below.iter().any(|row| !Line::from_row(row, rest).is_whole())
        }
        Cell::Number(_) => false,
    })
}

/// A name, then evenly spaced numbers, above labelled rows.
fn has_named_axis(table: &Table, heading: &Heading) -> bool {
    let (first, rest) = (heading.columns[0], &heading.columns[1..]);
    let top = Line::from_row(&heading.row, rest);
    heading.get_rows_below(table).first().is_some_and(|next| {
        top.is_even()
            && top.0.len() >= Line::MIN_EVEN_LENGTH
            && !Line::from_row(next, rest).is_even()
            && !are_alike(heading.row.cell(first), next.cell(first))
    })
}

/// Whether two names differ only in their digits, as `m1` and `m2` do, or are single letters.
fn are_alike(a: &[u8], b: &[u8]) -> bool {
    let [stem_a, stem_b] = [a, b].map(|name| name.iter().filter(|byte| !byte.is_ascii_digit()));
    stem_a.eq(stem_b) || a.len() == 1 && b.len() == 1
}

/// Whether the heading is a header, as far as `columns` of values show.
pub(super) fn detect_header(table: &Table, heading: &Heading, columns: &[usize]) -> Result<bool> {
    if heading.is_named {
        return Ok(true);
    }
    let below = heading.get_rows_below(table);
    let is_name = |&column: &usize| {
        Cell::parse(heading.row.cell(column)) == Cell::Text && !heading.is_text(table, column)
    };
    if heading.columns.iter().filter(|column| !columns.contains(column)).any(is_name) {
        return Ok(true);
    }
    let get_others = || below.iter().map(|row| Line::from_row(row, columns)).collect();
    if Line::from_row(&heading.row, columns).could_be_axis(get_others) {
        return Err(report_header_ambiguity(
            table,
            heading,
            "the first row could be labels or values",
        ));
    }
    Ok(false)
}

fn detect_numeric_row_labels(table: &Table, heading: &Heading, has_header: bool) -> Result<bool> {
    let rows = &table.head[heading.index + usize::from(has_header)..];
    let &[first, ref rest @ ..] = &heading.columns[..] else { return Ok(false) };
    let Some(&second) = rest.first() else { return Ok(false) };
    let (side, beside) = (Line::from_column(rows, first), Line::from_column(rows, second));
    let has_name = has_header && heading.is_named;
    let has_fractions = || rows.iter().any(|row| !Line::from_row(row, rest).is_whole());
    // Smooth data can be nearly even too, but then the column beside it is as smooth.
    let is_smooth = !side.is_whole() && beside.is_ordered();
    let is_even = side.0.len() >= Line::MIN_EVEN_LENGTH && side.is_even() && !beside.is_even();
    if is_even && (has_name || !is_smooth && has_fractions()) {
        return Ok(true);
    }
    // A column that is named unlike the next needs less evidence.
    let is_set_apart = has_name
        && !are_alike(heading.row.cell(first), heading.row.cell(second))
        && side.is_mostly_numbers()
        && (side.is_identifiers() && side.0.len() > 1
            || side.is_whole() && has_fractions()
            || side.is_ordered() && side.0.len() >= 4);
    if is_set_apart
        || side
            .could_be_axis(|| rest.iter().map(|&column| Line::from_column(rows, column)).collect())
    {
        return Err(heading
            .report_ambiguity(table, "the first column could be labels or values")
            .with_remedy("for labels", [heading.suggest_keys(&[first], has_header)])
            .with_remedy("for values", [heading.suggest_keys(&[], has_header)]));
    }
    Ok(false)
}

/// Rejects a table whose first columns repeat and together identify the rows, as keys do.
fn check_key_columns(table: &Table, heading: &Heading, has_header: bool) -> Result<()> {
    const MIN_ROWS: usize = 4;
    let rows = &table.head[heading.index + usize::from(has_header)..];
    let is_index = |cell: &[u8]| match Cell::parse(cell) {
        Cell::Number(number) => number >= 0.0 && number.fract() == 0.0,
        cell => cell == Cell::Text,
    };
    let candidates = &heading.columns[..heading.columns.len() - 1];
    let (mut level_counts, mut are_indices) = (Vec::new(), true);
    for &column in candidates.iter().take(tensor_core::MAX_ORDER) {
        let level_count = rows.iter().map(|row| row.cell(column)).collect::<HashSet<_>>().len();
        let is_index_column = rows.iter().all(|row| is_index(row.cell(column)));
        if level_count == rows.len() || !is_index_column && 2 * level_count > rows.len() {
            break;
        }
        are_indices &= is_index_column;
        level_counts.push(level_count as f64);
    }
    let get_key = |row: &'_ Row, length: usize| {
        Vec::from_iter(candidates[..length].iter().map(|&c| row.cell(c).to_vec()))
    };
    let is_unique = |length| {
        rows.iter().map(|row| get_key(row, length)).collect::<HashSet<_>>().len() == rows.len()
    };
    let Some(min_length) =
        (2..=level_counts.len()).find(|&length| rows.len() >= MIN_ROWS && is_unique(length))
    else {
        return Ok(());
    };
    let (keys, values) = heading.columns.split_at(level_counts.len());
    let has_fractions = |&column: &usize| !Line::from_column(rows, column).is_whole();
    // Independent columns with this few combinations would repeat one.
    let is_dense = |length: usize| {
        level_counts[..length].iter().product::<f64>() <= (rows.len().pow(2) / 8) as f64
    };
    let is_sorted = || {
        rows.len() >= 2 * MIN_ROWS
            && rows.iter().map(|row| Line::from_row(row, &keys[..min_length]).0).is_sorted()
    };
    let keys = if are_indices && values.iter().all(has_fractions)
        || values.len() == 1 && keys.len() <= 4 && (is_dense(min_length) || is_sorted())
    {
        keys
    } else if is_dense(min_length)
        && level_counts[..min_length].iter().product::<f64>() <= 2.0 * rows.len() as f64
    {
        &keys[..min_length]
    } else {
        return Ok(());
    };
    let error = heading
        .report_ambiguity(table, format!("the first {} columns could be labels", keys.len()))
        .with_remedy("for labels", [heading.suggest_keys(keys, has_header)]);
    Err(match keys.iter().any(|&column| heading.is_text(table, column)) {
        true => error,
        false => error.with_remedy("for values", [heading.suggest_keys(&[], has_header)]),
    })
}

/// A row or column of numbers, with NaN for any other cell.
struct Line(Vec<f64>);

impl Line {
    /// Measured values are not evenly spaced over this many by chance.
    const MIN_EVEN_LENGTH: usize = 5;
    /// Nor ordered over this many.
    const MIN_ORDERED_LENGTH: usize = 8;

    fn parse(cell: &[u8]) -> f64 {
        Cell::parse(cell).number().unwrap_or(f64::NAN)
    }

    fn from_row(row: &Row, columns: &[usize]) -> Self {
        Self(columns.iter().map(|&column| Self::parse(row.cell(column))).collect())
    }

    fn from_column(rows: &[Row], column: usize) -> Self {
        Self(rows.iter().map(|row| Self::parse(row.cell(column))).collect())
    }

    fn steps(&self) -> impl Iterator<Item = f64> {
        self.0.windows(2).map(|pair| pair[1] - pair[0])
    }

    fn numbers(&self) -> Self {
        Self(self.0.iter().copied().filter(|x| !x.is_nan()).collect())
    }

    fn is_ordered(&self) -> bool {
        self.0.first().is_some_and(|first| !first.is_nan())
            && (self.steps().all(|step| step > 0.0) || self.steps().all(|step| step < 0.0))
    }

    fn is_even(&self) -> bool {
        let mean = self.steps().sum::<f64>() / (self.0.len() - 1) as f64;
        self.0.len() >= 3 && self.steps().all(|step| (step - mean).abs() < 0.02 * mean.abs())
    }

    fn is_whole(&self) -> bool {
        self.0.iter().all(|x| x.is_nan() || x.fract() == 0.0)
    }

    fn is_mostly_numbers(&self) -> bool {
        2 * self.0.iter().filter(|x| x.is_nan()).count() < self.0.len()
    }

    fn is_identifiers(&self) -> bool {
        let mut seen = HashSet::default();
        self.0.iter().all(|x| x.fract() == 0.0 && seen.insert(x.to_bits()))
    }

    /// The decimal places that the numbers need, counted up to 6.
    fn count_decimals(&self) -> i32 {
        let is_exact = |places: &i32| {
            let mut scaled = self.0.iter().map(|x| x * 10f64.powi(*places));
            scaled.all(|x| x.is_nan() || (x - x.round()).abs() <= 1e-12 * x.abs())
        };
        (0..6).find(is_exact).unwrap_or(6)
    }

    /// Whether the numbers differ from most of the lines parallel to them as labels would.
    fn could_be_axis(&self, get_others: impl FnOnce() -> Vec<Self>) -> bool {
        let (length, is_whole) = (self.0.len(), self.is_whole());
        if length < 2 || !self.is_ordered() && !self.is_identifiers() {
            return false;
        }
        let others = get_others();
        let holds_for_most = |test: &dyn Fn(&Self) -> bool| {
            2 * others.iter().filter(|line| test(line)).count() > others.len()
        };
        let decimals = self.count_decimals();
        let is_coarser = holds_for_most(&|line| line.count_decimals() > decimals);
        let is_only_ordered = self.is_ordered() && holds_for_most(&|line| !line.is_ordered());
        let min = self.0.iter().copied().fold(f64::INFINITY, f64::min);
        let is_larger = !others.is_empty()
            && others.iter().flat_map(|line| &line.0).all(|x| x.is_nan() || x.abs() < min);
        let is_only_even = self.is_even() && holds_for_most(&|line| !line.is_even());
        match length {
            2 => is_whole && is_coarser && (is_larger || others.len() > 1),
            _ if is_whole => {
                let is_long = length >= Self::MIN_EVEN_LENGTH;
                is_coarser
                    || is_only_even
                    || is_only_ordered && (is_long || is_larger)
                    || is_larger && others.len() > 2 && min >= 100.0
            }
            _ => {
                is_coarser
                    || is_only_ordered
                        && (length >= Self::MIN_ORDERED_LENGTH
                            || length > 3 && (is_only_even || is_larger))
            }
        }
    }
}
