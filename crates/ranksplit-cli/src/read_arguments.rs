//! The input options, and their spelling in errors.

use std::path::PathBuf;

use clap::Args;
use clap::builder::BoolishValueParser;
use ranksplit_job::tensor_io::{
    EmptySlices, MatrixOrder, ReadOptions, Selection, Setting, SettingValue,
};

/// The value of `--key-columns` for an empty list.
const NO_COLUMNS: &str = "none";

#[derive(Debug, Args)]
#[command(next_help_heading = "Reading")]
pub struct ReadArguments {
    /// The array of a .npz, MAT or HDF5 file, such as EEM.data, or the sheet of a spreadsheet
    #[arg(long, value_name = "NAME")]
    var: Option<String>,
    /// The columns of a table that are modes, by name or by position from 1; none for a plain matrix
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    key_columns: Option<Vec<String>>,
    /// The value column of a long table [default: the last]
    #[arg(long, value_name = "COLUMN")]
    value: Option<String>,
    /// Whether the first row of a table is a header
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// The meaning of an empty row or column inside a matrix
    #[arg(long, value_name = "missing|skip")]
    empty_slices: Option<EmptySlices>,
    /// The encoding of text that is not UTF-8, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The first index of a sparse .tns file
    #[arg(long, value_name = "0|1")]
    index_base: Option<usize>,
    /// The order of the values of a .tns matrix
    #[arg(long, value_name = "rows|columns")]
    matrix_order: Option<MatrixOrder>,
    /// A name for each mode
    #[arg(long, value_name = "a,b,c", value_delimiter = ',')]
    mode_names: Option<Vec<String>>,
    /// Entries equal to X are missing
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    missing_value: Option<f64>,
    /// Entries are missing where this tensor is 0
    #[arg(long, value_name = "FILE")]
    pub mask: Option<PathBuf>,
    /// Keep these slices: labels such as 0=a,b, or a range such as emission=250:450
    #[arg(long, value_name = "MODE=SPEC")]
    select: Vec<Selection>,
    /// Drop these slices
    #[arg(long, value_name = "MODE=SPEC")]
    exclude: Vec<Selection>,
}

impl ReadArguments {
    pub fn to_options(&self) -> ReadOptions {
        let key_columns = self.key_columns.clone();
        ReadOptions {
            var: self.var.clone(),
            value: self.value.clone(),
            key_columns: key_columns
                .map(|names| if names == [NO_COLUMNS] { Vec::new() } else { names }),
            header: self.header,
            empty_slices: self.empty_slices,
            encoding: self.encoding.clone(),
            index_base: self.index_base,
            matrix_order: self.matrix_order,
            mode_names: self.mode_names.clone(),
            missing_value: self.missing_value,
            mask: self.mask.clone(),
            select: self.select.clone(),
            exclude: self.exclude.clone(),
            max_bytes: None,
        }
    }
}

/// Read options as the command line spells them: `--key-columns a,b --value c`.
pub fn format_flags(settings: &[Setting]) -> String {
    let format_flag = |Setting { option, value }: &Setting| {
        let flag = format!("--{}", option.replace('_', "-"));
        let argument = match value {
            SettingValue::Unspecified => return flag,
            SettingValue::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
            SettingValue::Number(number) => number.to_string(),
            SettingValue::Text(text) => text.clone(),
            SettingValue::List(names) if names.is_empty() => NO_COLUMNS.into(),
            SettingValue::List(names) => names.join(","),
        };
        match argument.chars().all(|c| c.is_alphanumeric() || ",._-/".contains(c)) {
            true => format!("{flag} {argument}"),
            false => format!("{flag} '{}'", argument.replace('\'', r"'\''")),
        }
    };
    Vec::from_iter(settings.iter().map(format_flag)).join(" ")
}
