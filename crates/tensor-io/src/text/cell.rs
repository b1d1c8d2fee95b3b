//! What a cell holds: a number as people write it, a missing value, or a label.

use encoding_rs::{Encoding, UTF_8};
use unicode_normalization::UnicodeNormalization;

use super::row::Row;
use crate::error::{Error, ErrorKind, Result, Setting, quote, reject};
use crate::labels::is_exact;
use crate::limits::MAX_NAME;

/// Besides NaN in any case. `Na` is not among them: it is sodium.
const MISSING: [&str; 10] = ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cell {
    Number(f64),
    Missing,
    Text,
}

impl Cell {
    /// Takes a comma for a decimal mark. [`Numbers`] checks that the whole file agrees.
    #[inline]
    pub fn parse(cell: &[u8]) -> Self {
        match fast_float2::parse::<f64, _>(cell).ok().or_else(|| respelled(cell)) {
            Some(number) if !number.is_nan() => Self::Number(number),
            None if !MISSING.iter().any(|word| word.as_bytes() == cell) => Self::Text,
            _ => Self::Missing,
        }
    }

    pub fn number(self) -> Option<f64> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }
}

fn respelled(cell: &[u8]) -> Option<f64> {
    let mut plain = [0; 64];
    match cell.iter().position(|&byte| byte == b',') {
        _ if !cell.is_ascii() => {
            let text = str::from_utf8(cell).ok()?.trim();
            fast_float2::parse(text.replace('−', "-").replace(',', ".")).ok()
        }
        Some(comma) => {
            plain.get_mut(..cell.len())?.copy_from_slice(cell);
            plain[comma] = b'.';
            fast_float2::parse(&plain[..cell.len()]).ok()
        }
        None => None,
    }
}

/// Also true of numbers with grouped digits, which say as much about the separator.
pub(super) fn looks_numeric(cell: &[u8]) -> bool {
    cell.last().is_some_and(u8::is_ascii_digit)
        && cell
            .iter()
            .all(|b| matches!(b, b'0'..=b'9' | b'.' | b',' | b'+' | b'-' | b'e' | b'E' | b' '))
}

/// Reads values, and watches that a point or comma cannot be a thousands separator.
pub(super) struct Numbers {
    separator: u8,
    encoding: Option<&'static Encoding>,
    point: Mark,
    comma: Mark,
    /// Whether some number has neither mark.
    whole: bool,
}

#[derive(Default)]
struct Mark {
    /// The offset of the first row with this mark, and its cell.
    first: Option<(u64, String)>,
    /// Whether it has stood where no thousands separator can.
    decimal: bool,
}

impl Numbers {
    pub fn new(separator: u8, encoding: Option<&'static Encoding>) -> Self {
        let (point, comma) = Default::default();
        Self { separator, encoding, point, comma, whole: false }
    }

    /// NaN where the value is missing.
    #[inline]
    pub fn value(&mut self, row: &Row, column: usize) -> Result<f64> {
        let cell = row.cell(column);
        match Cell::parse(cell) {
            Cell::Number(number) => {
                self.note(cell, row.offset());
                Ok(number)
            }
            Cell::Missing => Ok(f64::NAN),
            Cell::Text => {
                check_encoding(cell, self.encoding)?;
                let hint =
                    if looks_numeric(cell) { "; save it without thousands separators" } else { "" };
                reject!("{} in column {} is not a number{hint}", quote(cell), column + 1)
            }
        }
    }

    #[inline]
    fn note(&mut self, cell: &[u8], offset: u64) {
        let Some(position) = cell.iter().position(|&byte| byte == b'.' || byte == b',') else {
            self.whole = true;
            return;
        };
        let mark = if cell[position] == b'.' { &mut self.point } else { &mut self.comma };
        if !mark.decimal {
            mark.first.get_or_insert_with(|| (offset, quote(cell)));
            let before = &cell
                [cell.iter().position(u8::is_ascii_digit).unwrap_or(0).min(position)..position];
            let after = &cell[position + 1..];
            let grouped = matches!(before, [b'1'..=b'9', ..] if before.len() <= 3)
                && after.len() == 3
                && after.iter().all(u8::is_ascii_digit);
            mark.decimal = !grouped;
        }
    }

    /// Fails, with the offset of a row that shows it, where the marks can be read in two ways.
    pub fn finish(self) -> std::result::Result<(), (u64, Error)> {
        // Semicolons go with decimal commas, and so with points between thousands.
        let semicolons = self.separator == b';';
        let (offset, cell) = match (self.point.first, self.comma.first) {
            (Some(point), Some(comma)) => {
                let cause = format!(
                    "both {} and {} appear; use one decimal mark and no thousands separators",
                    point.1, comma.1
                );
                return Err((point.0.max(comma.0), Error::ambiguous(cause)));
            }
            (Some(point), None) if semicolons && self.whole && !self.point.decimal => point,
            (None, Some(comma)) if !semicolons && !self.comma.decimal => comma,
            _ => return Ok(()),
        };
        let cause = format!(
            "{cell} could have a decimal mark or a thousands separator; \
             save it with commas between cells, decimal points and no thousands separators"
        );
        Err((offset, Error::ambiguous(cause)))
    }
}

/// Transcoding replaces invalid bytes by U+FFFD, and UTF-8 by default is not transcoded.
fn check_encoding<'a>(cell: &'a [u8], encoding: Option<&'static Encoding>) -> Result<&'a str> {
    let is_intact = |text: &&str| encoding.is_none() || !text.contains(char::REPLACEMENT_CHARACTER);
    str::from_utf8(cell).ok().filter(is_intact).ok_or_else(|| {
        let encoding = encoding.unwrap_or(UTF_8).name();
        Error::from(ErrorKind::InvalidEncoding { cell: quote(cell), encoding }).with_remedy(
            "to name the file's encoding, such as windows-1252",
            [Setting::unspecified("encoding")],
        )
    })
}

pub(super) fn decode_text(cell: &[u8], encoding: Option<&'static Encoding>) -> Result<String> {
    if cell.len() > MAX_NAME {
        reject!("a label has {} bytes, and the limit is {MAX_NAME}", cell.len());
    }
    check_encoding(cell, encoding).map(str::to_owned)
}

/// A label without the space and quotes around it, and with its accents composed.
pub(super) fn parse_label(cell: &[u8], encoding: Option<&'static Encoding>) -> Result<String> {
    // The reader leaves the quotes on a cell that follows a separator and a space.
    let bare = cell.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    Ok(decode_text(bare.unwrap_or(cell), encoding)?.trim().nfc().collect())
}

/// If all labels are numbers, gives each its one spelling (`230,0` becomes `230`) and returns the
/// values. Identifiers such as `007` keep their zeros.
pub(super) fn respell_numbers(labels: &mut [String], mut numbers: Numbers) -> Option<Vec<f64>> {
    let value = |label: &String| {
        numbers.note(label.as_bytes(), 0);
        Cell::parse(label.as_bytes()).number().filter(|&number| is_exact(number))
    };
    let values: Vec<f64> = labels.iter().map(value).collect::<Option<_>>()?;
    numbers.finish().ok()?;
    for (label, value) in labels.iter_mut().zip(&values) {
        if !matches!(label.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            *label = (value + 0.0).to_string();
        }
    }
    Some(values)
}

/// The first label that cannot name a row or a column of data, and why.
pub(super) fn find_invalid_label(labels: &[String]) -> Option<(usize, Error)> {
    const TOTALS: [&str; 4] = ["total", "totals", "grand total", "sum"];
    let mut seen = foldhash::HashSet::default();
    labels.iter().enumerate().find_map(|(index, label)| {
        let is_total = || TOTALS.iter().any(|total| label.eq_ignore_ascii_case(total));
        let detail = if label.is_empty() {
            "a row or column has values and no label".into()
        } else if index + 1 == labels.len() && is_total() {
            format!("{} sums up the others, and is not data; remove it", quote(label))
        } else if !seen.insert(label) {
            format!("the label {} is repeated", quote(label))
        } else {
            return None;
        };
        Some((index, Error::invalid(detail)))
    })
}
