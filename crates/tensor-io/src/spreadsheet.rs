//! Excel and OpenDocument workbooks. A sheet is converted to comma-separated text, so that it has
//! the same interpretation as that text in a file.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use calamine::{Data, ExcelDateTime, Range, Reader, SheetType, SheetVisible, Sheets};
use jiff::civil::DateTime;

use crate::dataset::Dataset;
use crate::error::{Error, Result, Setting, format_list, reject};
use crate::file::open_file;
use crate::labels::{ModeLabels, format_datetime};
use crate::limits::Budget;
use crate::options::ReadOptions;
use crate::stack::{Samples, stack_samples};
use crate::text::{self, TextSource};

type Workbook = Sheets<BufReader<File>>;

impl From<calamine::Error> for Error {
    fn from(error: calamine::Error) -> Self {
        Self::unsupported(format!("the spreadsheet is damaged, or cannot be read: {error}"))
    }
}

/// Reads the sheet that `var` names or the only one, or else stacks the visible sheets.
pub(crate) fn read_tensor(path: &Path, options: &ReadOptions, budget: Budget) -> Result<Dataset> {
    let (mut dataset, notes) = with_sheets(path, options, budget, |samples, names, budget| {
        if names.len() == 1 {
            return samples.read(0, budget);
        }
        let condition = format!("to read one of the sheets {}", format_list(&names));
        stack_samples(samples, ModeLabels::for_samples(names), budget)
            .map_err(|error| error.with_remedy(&condition, [Setting::unspecified("var")]))
    })?;
    dataset.notes.extend(notes);
    Ok(dataset)
}

/// Calls `read` with the selected sheets that have numbers, and their names. Returns its result,
/// and a note on the other sheets.
pub(crate) fn with_sheets<T>(
    path: &Path,
    options: &ReadOptions,
    budget: Budget,
    read: impl FnOnce(&dyn Samples, Vec<String>, Budget) -> Result<T>,
) -> Result<(T, Vec<String>)> {
    let parser_budget = budget.reserve(estimate_parser_memory(path)?)?;
    let mut workbook = open_workbook(path)?;
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let is_selected = |sheet: &&calamine::Sheet| match &options.var {
        Some(name) => sheet.name == *name,
        None => sheet.visible == SheetVisible::Visible,
    };
    let names = Vec::from_iter(sheets.filter(is_selected).map(|sheet| sheet.name.clone()));
    if let Some(name) = options.var.as_ref().filter(|_| names.is_empty()) {
        return Err(Error::unknown_name("it has no sheet", name, workbook.sheet_names()));
    }
    let (mut sheets, mut ignored, mut text_bytes) = (Vec::new(), Vec::new(), 0);
    for name in names {
        let (csv, has_number) = convert_sheet(&mut workbook, &name)
            .map_err(|error| error.in_member(format!("sheet {name}")))?;
        text_bytes += csv.len();
        parser_budget.reserve(text_bytes)?;
        match csv {
            _ if csv.is_empty() => {}
            _ if !has_number => ignored.push(name),
            csv => sheets.push((name, TextSource::from_csv(csv))),
        }
    }
    drop(workbook);
    let (samples, budget) = (Worksheets { sheets: &sheets, options }, budget.reserve(text_bytes)?);
    let names = Vec::from_iter(sheets.iter().map(|(name, _)| name.clone()));
    if names.is_empty() {
        reject!("no sheet has numbers");
    }
    let note = (!ignored.is_empty())
        .then(|| format!("left out the sheets without numbers: {}", format_list(&ignored)));
    Ok((read(&samples, names, budget)?, Vec::from_iter(note)))
}

/// calamine's choice by extension is case-sensitive, and trusts `.xls` on a zip archive.
fn open_workbook(path: &Path) -> Result<Workbook> {
    use calamine::{Error as Failure, open_workbook};
    let mut signature = [0; 2];
    open_file(path)?.read_exact(&mut signature)?;
    Ok(match crate::file::get_extension(path).as_str() {
        _ if signature != *b"PK" => Sheets::Xls(open_workbook(path).map_err(Failure::Xls)?),
        "ods" => Sheets::Ods(open_workbook(path).map_err(Failure::Ods)?),
        "xlsb" => Sheets::Xlsb(open_workbook(path).map_err(Failure::Xlsb)?),
        _ => Sheets::Xlsx(open_workbook(path).map_err(Failure::Xlsx)?),
    })
}

/// calamine holds about 150 bytes for each cell of a sheet. A cell takes 25 bytes or more in XML,
/// and 6 or more in the binary formats.
fn estimate_parser_memory(path: &Path) -> Result<usize> {
    let get_factor = |name: &str| if name.ends_with(".xml") { 6 } else { 25 };
    let Ok(mut archive) = zip::ZipArchive::new(BufReader::new(open_file(path)?)) else {
        return Ok((path.metadata()?.len() as usize).saturating_mul(get_factor("")));
    };
    let (mut largest_sheet, mut rest) = (0, 0usize);
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        let name = String::from_utf8_lossy(member.name_raw());
        let bytes = (member.size() as usize).saturating_mul(get_factor(&name));
        if name.contains("worksheets/") {
            largest_sheet = bytes.max(largest_sheet);
        } else if name.contains("sharedStrings") || name == "content.xml" {
            rest = rest.saturating_add(bytes);
        }
    }
    Ok(rest.saturating_add(largest_sheet))
}

/// The text, in which each row is the line of the same number, and whether any cell is a number.
fn convert_sheet(workbook: &mut Workbook, name: &str) -> Result<(Vec<u8>, bool)> {
    let mut range = workbook.worksheet_range(name)?;
    let Some((first_row, first_column)) = range.start() else { return Ok((Vec::new(), false)) };
    fill_merged_cells(workbook, name, &mut range)?;
    check_formula_results(workbook, name, &range)?;
    let mut writer = csv::Writer::from_writer(vec![b'\n'; first_row as usize]);
    for row in range.rows() {
        let padding = std::iter::repeat_n(String::new(), first_column as usize);
        writer
            .write_record(padding.chain(row.iter().map(format_cell)))
            .map_err(std::io::Error::from)?;
    }
    let is_number = |cell: &Data| match cell {
        Data::String(text) => text::is_number(text),
        _ => matches!(cell, Data::Float(_) | Data::Int(_)),
    };
    Ok((
        writer.into_inner().map_err(|error| error.into_error())?,
        range.rows().flatten().any(is_number),
    ))
}

/// A label merged down a column applies to each of its rows, as in pandas' files with a MultiIndex.
fn fill_merged_cells(workbook: &mut Workbook, name: &str, range: &mut Range<Data>) -> Result<()> {
    let regions = match workbook {
        Sheets::Xls(book) => book.merge_cells_by_sheet_name(name).map_err(calamine::Error::Xls)?,
        Sheets::Xlsx(book) => {
            book.merge_cells_by_sheet_name(name).map_err(calamine::Error::Xlsx)?
        }
        _ => Vec::new(),
    };
    let last_row = range.end().map_or(0, |(row, _)| row);
    for region in regions.into_iter().filter(|region| region.start.1 == region.end.1) {
        if let Some(value) = range.get_value(region.start).cloned() {
            for row in region.start.0..=region.end.0.min(last_row) {
                range.set_value((row, region.start.1), value.clone());
            }
        }
    }
    Ok(())
}

/// Libraries write formulas without their results, which would be read as missing entries.
fn check_formula_results(workbook: &mut Workbook, name: &str, range: &Range<Data>) -> Result<()> {
    let formulas = workbook.worksheet_formula(name)?;
    let (first_row, first_column) = formulas.start().unwrap_or_default();
    for (row, column, formula) in formulas.used_cells() {
        let position = (first_row + row as u32, first_column + column as u32);
        // Some writers store an empty string, the usual way to leave a cell blank, as no result.
        if matches!(range.get_value(position), None | Some(Data::Empty))
            && !formula.contains("\"\"")
        {
            return Err(Error::invalid(format!(
                "the formula in column {} has no stored result; open the file in a spreadsheet program and save it",
                position.1 + 1
            ))
            .at_line(position.0 as usize + 1));
        }
    }
    Ok(())
}

fn format_cell(cell: &Data) -> String {
    match cell {
        Data::DateTime(datetime) => format_excel_datetime(datetime),
        Data::DateTimeIso(text) => text.parse().map_or_else(|_| text.clone(), format_datetime),
        Data::String(text) => text.replace("\r\n", " ").replace(['\r', '\n'], " "),
        Data::Bool(flag) => flag.to_string().to_uppercase(),
        _ => cell.to_string(),
    }
}

fn format_excel_datetime(datetime: &ExcelDateTime) -> String {
    let days = datetime.as_f64();
    if datetime.is_duration() || (0.0..1.0).contains(&days) {
        let (sign, milliseconds) =
            (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400e3).round() as u64);
        let (seconds, fraction) = (milliseconds / 1000, milliseconds % 1000);
        let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:03}") };
        return format!(
            "{sign}{:02}:{:02}:{:02}{fraction}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        );
    }
    let (year, month, day, hour, minute, second, millisecond) = datetime.to_ymd_hms_milli();
    let [month, day, hour, minute, second] =
        [month, day, hour, minute, second].map(|field| field as i8);
    DateTime::new(year as i16, month, day, hour, minute, second, i32::from(millisecond) * 1_000_000)
        .map_or_else(|_| days.to_string(), format_datetime)
}

struct Worksheets<'a> {
    sheets: &'a [(String, TextSource)],
    options: &'a ReadOptions,
}

impl Samples for Worksheets<'_> {
    fn count(&self) -> usize {
        self.sheets.len()
    }

    fn read(&self, index: usize, budget: Budget) -> Result<Dataset> {
        text::read_tensor(&self.sheets[index].1, self.options, budget)
            .map_err(|error| error.in_member(self.describe(index)))
    }

    fn describe(&self, index: usize) -> String {
        format!("sheet {}", self.sheets[index].0)
    }
}
