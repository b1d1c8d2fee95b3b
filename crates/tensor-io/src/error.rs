//! Errors, and the options that resolve them.

use std::fmt::{self, Display, Write};
use std::io;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a file could not be read or written. It prints as one line: the file, the cause, and the
/// [`remedies`](Self::remedies).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    path: Option<PathBuf>,
    /// The array or sheet.
    member: Option<String>,
    line: Option<usize>,
    remedies: Vec<Remedy>,
}

/// The cause of an [`Error`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The path does not exist.
    #[error("no such file or directory")]
    NotFound,
    /// A system call failed.
    #[error("{message}")]
    Io {
        /// The category of the failure.
        kind: io::ErrorKind,
        /// The system's description.
        message: String,
    },
    /// The file violates its format.
    #[error("the file is damaged or cut short: {0}")]
    Damaged(String),
    /// The file is valid, in a format or with a feature that is not read.
    #[error("{0}")]
    Unsupported(String),
    /// The content is not a tensor or model, or a path is not a valid output.
    #[error("{0}")]
    Invalid(String),
    /// The file was modified between two reads.
    #[error("the file changed while it was read")]
    FileChanged,
    /// A model or blocks file is from a later release.
    #[error("it has format version {actual}, and this release reads up to {supported}")]
    FormatVersion {
        /// The version in the file.
        actual: String,
        /// The highest version that is read.
        supported: usize,
    },
    /// Reading would exceed [`ReadOptions::max_bytes`](crate::ReadOptions::max_bytes), or an
    /// allocation failed.
    #[error("reading it needs {} of memory or more", ByteSize(*required as u64).display().si())]
    OutOfMemory {
        /// A lower bound, in bytes.
        required: usize,
    },
    /// A cell that is used is not valid in the text's encoding.
    #[error("{cell} is not valid {encoding}")]
    InvalidEncoding {
        /// The start of the cell, in quotes.
        cell: String,
        /// The name of the encoding.
        encoding: &'static str,
    },
    /// An option names an array, sheet, column, mode or label that does not exist.
    #[error("{scope} named {name}; {}", list_available(available))]
    UnknownName {
        /// What was searched, such as `it has no array`.
        scope: String,
        /// The name given.
        name: String,
        /// Descriptions of those that exist.
        available: Vec<String>,
    },
    /// More than one array could be the tensor.
    #[error("several arrays could be the tensor; {}", list_available(candidates))]
    AmbiguousArray {
        /// The name and shape of each.
        candidates: Vec<String>,
    },
    /// The content has more than one interpretation. The remedies select one.
    #[error("{0}")]
    AmbiguousLayout(String),
    /// Two sets of modes cannot be aligned.
    #[error("the axes differ: {detail}")]
    AxisMismatch {
        /// The mode, in the tensor or model that was to be aligned.
        mode: usize,
        /// The first index of that mode that has no match.
        index: usize,
        /// The difference.
        detail: String,
    },
    /// An option has an invalid value, or does not apply to this input.
    #[error("{detail}")]
    InvalidOption {
        /// The field of [`ReadOptions`](crate::ReadOptions).
        option: &'static str,
        /// What is wrong, as the rest of a sentence that starts with the option.
        detail: String,
    },
    /// The output is one of the inputs.
    #[error("writing it would replace the input {}", input.display())]
    ReplacesInput {
        /// The input as it was given.
        input: PathBuf,
    },
}

/// Options that resolve an error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remedy {
    /// When they are the right ones, such as `for a long table`.
    pub condition: String,
    /// The options to set together.
    pub settings: Vec<Setting>,
}

/// A field of [`ReadOptions`](crate::ReadOptions) with a value. It prints as `var="X"`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// The name of the field.
    pub option: &'static str,
    /// The value to give it.
    pub value: SettingValue,
}

/// The value of a [`Setting`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SettingValue {
    /// The user has to choose it.
    Unspecified,
    /// A boolean.
    Bool(bool),
    /// A number.
    Number(usize),
    /// A name, or a variant of an enum.
    Text(String),
    /// A list of names.
    List(Vec<String>),
}

impl Setting {
    pub(crate) fn new(option: &'static str, value: SettingValue) -> Self {
        Self { option, value }
    }

    pub(crate) fn unspecified(option: &'static str) -> Self {
        Self::new(option, SettingValue::Unspecified)
    }

    pub(crate) fn text(option: &'static str, value: impl Into<String>) -> Self {
        Self::new(option, SettingValue::Text(value.into()))
    }
}

impl Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}=", self.option)?;
        match &self.value {
            SettingValue::Unspecified => Ok(()),
            SettingValue::Bool(flag) => write!(formatter, "{flag}"),
            SettingValue::Number(number) => write!(formatter, "{number}"),
            SettingValue::Text(text) => write!(formatter, "{text:?}"),
            SettingValue::List(names) => write!(formatter, "{names:?}"),
        }
    }
}

impl Error {
    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Whether the user can correct this with other options, another file or other content.
    /// Otherwise the system failed, as with a full disk.
    pub fn is_bad_input(&self) -> bool {
        use io::ErrorKind::*;
        match self.kind() {
            ErrorKind::Io { kind, .. } => matches!(
                kind,
                PermissionDenied
                    | IsADirectory
                    | NotADirectory
                    | InvalidFilename
                    | ReadOnlyFilesystem
            ),
            _ => true,
        }
    }

    /// The file or directory at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The line of a text file or the row of a sheet, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }

    /// Alternative sets of options, each of which resolves the error.
    pub fn remedies(&self) -> &[Remedy] {
        &self.0.remedies
    }

    /// The message, with options written by `format_settings` in the caller's syntax.
    pub fn format_with(&self, format_settings: &dyn Fn(&[Setting]) -> String) -> String {
        let Details { kind, path, member, line, remedies } = &*self.0;
        let option = match kind {
            ErrorKind::InvalidOption { option, .. } => {
                format_settings(&[Setting::unspecified(option)]) + " "
            }
            _ => String::new(),
        };
        let parts = [
            path.as_ref().map(|path| path.display().to_string()),
            member.clone(),
            line.map(|line| format!("line {line}")),
            Some(format!("{option}{kind}")),
        ];
        let mut message = Vec::from_iter(parts.into_iter().flatten()).join(": ");
        for Remedy { condition, settings } in remedies {
            _ = write!(message, "; {condition}, use {}", format_settings(settings));
        }
        // Names come from the file, and must not add lines or terminal escape sequences.
        message.replace(char::is_control, " ")
    }

    pub(crate) fn invalid(detail: impl Into<String>) -> Self {
        ErrorKind::Invalid(detail.into()).into()
    }

    pub(crate) fn damaged(detail: impl Display) -> Self {
        ErrorKind::Damaged(detail.to_string()).into()
    }

    pub(crate) fn unsupported(detail: impl Into<String>) -> Self {
        ErrorKind::Unsupported(detail.into()).into()
    }

    pub(crate) fn ambiguous(detail: impl Into<String>) -> Self {
        ErrorKind::AmbiguousLayout(detail.into()).into()
    }

    pub(crate) fn invalid_option(option: &'static str, detail: impl Into<String>) -> Self {
        ErrorKind::InvalidOption { option, detail: detail.into() }.into()
    }

    pub(crate) fn unknown_name(scope: &str, name: &str, available: Vec<String>) -> Self {
        ErrorKind::UnknownName { scope: scope.into(), name: name.into(), available }.into()
    }

    pub(crate) fn with_remedy(
        mut self,
        condition: &str,
        settings: impl Into<Vec<Setting>>,
    ) -> Self {
        self.0.remedies.push(Remedy { condition: condition.into(), settings: settings.into() });
        self
    }

    pub(crate) fn in_member(mut self, name: impl Into<String>) -> Self {
        self.0.member.get_or_insert_with(|| name.into());
        self
    }

    pub(crate) fn at_line(mut self, line: usize) -> Self {
        self.0.line = Some(line);
        self
    }

    /// Sets the path, unless the error has one.
    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.path.get_or_insert_with(|| path.to_owned());
        self
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.format_with(&|settings| {
            Vec::from_iter(settings.iter().map(Setting::to_string)).join(", ")
        }))
    }
}

impl std::error::Error for Error {}

/// Runs `operation`, and adds `path` to an error that has none.
pub(crate) fn with_path<T>(path: &Path, operation: impl FnOnce() -> Result<T>) -> Result<T> {
    operation().map_err(|error| error.in_file(path))
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(Details { kind, path: None, member: None, line: None, remedies: Vec::new() }))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::damaged("the data ends early"),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => Self::damaged(error),
            io::ErrorKind::Unsupported if error.raw_os_error().is_none() => {
                Self::unsupported(error.to_string())
            }
            io::ErrorKind::NotFound => ErrorKind::NotFound.into(),
            kind => ErrorKind::Io { kind, message: error.to_string() }.into(),
        }
    }
}

impl From<tensor_core::Error> for Error {
    fn from(error: tensor_core::Error) -> Self {
        Self::invalid(error.to_string())
    }
}

/// Returns [`ErrorKind::Invalid`] with a formatted message.
macro_rules! reject {
    ($($message:tt)*) => {
        return Err($crate::error::Error::invalid(format!($($message)*)))
    };
}
pub(crate) use reject;

fn list_available(items: &[String]) -> String {
    match items {
        [] => "it has none".into(),
        _ => format!("it has {}", format_list(items)),
    }
}

/// The first few items, and the count of the rest.
pub(crate) fn format_list(items: &[String]) -> String {
    const MAX_SHOWN: usize = 12;
    match items.split_at_checked(MAX_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// A shape as users write it: `5×201×61`.
pub(crate) fn format_shape(shape: &[usize]) -> String {
    if shape.is_empty() {
        return "1".into();
    }
    shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
}

/// The start of a piece of the file, in quotes.
pub(crate) fn quote(text: impl AsRef<[u8]>) -> String {
    const MAX_SHOWN: usize = 60;
    let text = text.as_ref();
    let ellipsis = if text.len() > MAX_SHOWN { "…" } else { "" };
    format!("\"{}{ellipsis}\"", String::from_utf8_lossy(&text[..text.len().min(MAX_SHOWN)]))
}
