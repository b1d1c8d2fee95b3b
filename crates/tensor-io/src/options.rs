//! The options of the readers.

use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use crate::error::{Error, Result};

/// How to interpret a file, and which of its entries to use. `docs/formats.md` has the rules.
///
/// Mode names are set first, then missing entries, then the selection.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The array of a `.npz`, MAT or HDF5 file, such as `EEM.data`, `runs{2}` or `group/x`, or the
    /// sheet of a spreadsheet. By default, the only array that could be the tensor, or all sheets.
    pub var: Option<String>,
    /// The value column of a long table. By default, the last.
    pub value: Option<String>,
    /// The columns of a table that are modes, by name or by position from 1. An empty list declares
    /// a matrix without row labels.
    pub key_columns: Option<Vec<String>>,
    /// Whether the first row of a table is a header.
    pub header: Option<bool>,
    /// The meaning of an empty row or column without a label, inside a matrix.
    pub empty_slices: Option<EmptySlices>,
    /// The encoding of text, such as `windows-1252`. By default UTF-8. A byte-order mark overrides it.
    pub encoding: Option<String>,
    /// The first index of a sparse `.tns` file: 0 or 1.
    pub index_base: Option<usize>,
    /// The order of the values of a `.tns` file of kind `matrix`.
    pub matrix_order: Option<MatrixOrder>,
    /// A name for each mode.
    pub mode_names: Option<Vec<String>>,
    /// Entries equal to this value are missing.
    pub missing_value: Option<f64>,
    /// A file with a tensor of the same shape. Entries are missing where it is 0 or missing.
    pub mask: Option<PathBuf>,
    /// The slices to keep. Several selections of one mode are united.
    pub select: Vec<Selection>,
    /// The slices to drop.
    pub exclude: Vec<Selection>,
    /// The memory that reading may use, the tensor included.
    #[serde(skip)]
    pub max_bytes: Option<usize>,
}

/// The meaning of an empty row or column inside a matrix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EmptySlices {
    /// Its entries are missing.
    Missing,
    /// It is not part of the matrix.
    Skip,
}

/// The order in which a matrix's values are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum MatrixOrder {
    /// Row by row, as pyttb writes.
    Rows,
    /// Column by column, as the Tensor Toolbox for MATLAB writes.
    Columns,
}

/// Slices of one mode. It parses from `MODE=SPEC`, such as `emission=250:450` or `0=a,b`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SerializedSelection")]
pub struct Selection {
    /// The name of the mode, or its index.
    pub mode: String,
    /// Each is a label or an inclusive range `A:B` of numeric labels, where either bound may be
    /// omitted. A mode without labels is selected by index.
    pub items: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "MODE=SPEC, or a mode with a list of items")]
enum SerializedSelection {
    Text(String),
    Fields { mode: String, items: Vec<String> },
}

impl TryFrom<SerializedSelection> for Selection {
    type Error = Error;

    fn try_from(selection: SerializedSelection) -> Result<Self> {
        match selection {
            SerializedSelection::Text(text) => text.parse(),
            SerializedSelection::Fields { mode, items } => Ok(Self { mode, items }),
        }
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((mode, items)) if !mode.is_empty() && !items.is_empty() => {
                let items = items.split(',').map(|item| item.trim().into()).collect();
                Ok(Self { mode: mode.trim().into(), items })
            }
            _ => Err(Error::invalid(format!(
                "{text:?} is not MODE=SPEC, such as 1=250:450 or sample=a,b"
            ))),
        }
    }
}

impl ReadOptions {
    /// Whether any option changes or removes entries after they are read.
    pub fn modifies_entries(&self) -> bool {
        self.missing_value.is_some()
            || self.mask.is_some()
            || !self.select.is_empty()
            || !self.exclude.is_empty()
    }

    /// Rejects the options of particular formats, for a tensor that has no file to interpret.
    pub fn check_no_format_options(&self) -> Result<()> {
        self.check_applicable(&[])
    }

    /// Rejects each option of a particular format that is set and is not among `applicable`.
    pub(crate) fn check_applicable(&self, applicable: &[&str]) -> Result<()> {
        let options = [
            ("var", self.var.is_some(), "a .npz, MAT, HDF5 or spreadsheet file"),
            ("value", self.value.is_some(), "a table"),
            ("key_columns", self.key_columns.is_some(), "a table"),
            ("header", self.header.is_some(), "a table"),
            ("empty_slices", self.empty_slices.is_some(), "a table"),
            ("encoding", self.encoding.is_some(), "a text file"),
            ("index_base", self.index_base.is_some(), "a .tns file"),
            ("matrix_order", self.matrix_order.is_some(), "a .tns file"),
        ];
        match options.iter().find(|(option, is_set, _)| *is_set && !applicable.contains(option)) {
            Some((option, _, format)) => Err(Error::invalid_option(
                option,
                format!("applies to {format}, and this is not one"),
            )),
            None => Ok(()),
        }
    }
}
