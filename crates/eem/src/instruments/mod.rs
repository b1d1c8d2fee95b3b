//! The text exports of spectrometers whose layout is not a plain labelled matrix.

mod aqualog;
mod cary;
mod edinburgh;
mod matrix;
mod panorama;
mod shimadzu;

use tensor_io::{Dataset, Error, TextFile};

type Result<T> = std::result::Result<T, Error>;
/// Gets the first lines of the file that are not blank.
type Reader = fn(&TextFile, &[&str]) -> Result<Option<Dataset>>;

const READERS: [Reader; 6] = [
    aqualog::read,
    cary::read,
    edinburgh::read,
    shimadzu::read_matrix,
    panorama::read,
    shimadzu::read_scans,
];
/// Every instrument's header shows within this many lines and bytes.
const START_LINES: usize = 128;
const START_BYTES: usize = 16 << 10;
/// In order of preference, as a comma may also be a decimal mark.
const SEPARATORS: [char; 3] = ['\t', ';', ','];

/// Reads the export of a known instrument, in the file's own orientation, with its modes named
/// `emission` and `excitation`. It is a [`tensor_io::TextReader`].
pub fn read_export(file: &TextFile) -> Result<Option<Dataset>> {
    let start = file.read_start(START_BYTES)?;
    let is_filled =
        |line: &&str| line.contains(|c: char| !c.is_whitespace() && !SEPARATORS.contains(&c));
    let lines = Vec::from_iter(start.split(['\n', '\r']).filter(is_filled).take(START_LINES));
    READERS.iter().find_map(|read| read(file, &lines).transpose()).transpose()
}

/// The text before the first separator, without quotes.
fn get_first_cell(line: &str) -> &str {
    line.split(SEPARATORS).next().unwrap_or_default().trim().trim_matches('"')
}

/// The first line whose first cell is `text`, in any letter case.
fn find_line(lines: &[&str], text: &str) -> Option<usize> {
    lines.iter().position(|line| get_first_cell(line).eq_ignore_ascii_case(text))
}

/// The separator of a header line, as a log or a title may hold more lines than the table.
fn find_separator(line: &str) -> Option<u8> {
    SEPARATORS.into_iter().find(|&separator| line.contains(separator)).map(|c| c as u8)
}
