//! Text in a file or in memory, which can be read any number of times.

use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, Result};
use crate::file::open_file;

pub(crate) enum TextSource {
    File {
        path: PathBuf,
        encoding: Option<&'static Encoding>,
    },
    /// Comma-separated UTF-8.
    Csv(Arc<[u8]>),
}

impl TextSource {
    /// `encoding` is a label of the WHATWG Encoding Standard.
    pub fn from_file(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let find_encoding = |label: &str| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                let examples = "windows-1252, latin1, macintosh, shift_jis, gbk or utf-16le";
                Error::invalid_option(
                    "encoding",
                    format!("must be a name such as {examples}, not {label:?}"),
                )
            })
        };
        Ok(Self::File { path: path.to_owned(), encoding: encoding.map(find_encoding).transpose()? })
    }

    pub fn from_csv(csv: Vec<u8>) -> Self {
        Self::Csv(csv.into())
    }

    /// The text as UTF-8. Without an encoding or a byte-order mark, invalid bytes pass unchanged.
    pub fn open(&self) -> Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::File { path, encoding } => Box::new(
                DecodeReaderBytesBuilder::new()
                    .encoding(*encoding)
                    .bom_override(true)
                    .utf8_passthru(true)
                    .strip_bom(true)
                    .build(open_file(path)?),
            ),
            Self::Csv(csv) => Box::new(Cursor::new(csv.clone())),
        })
    }

    /// The encoding that was asked for, if any.
    pub fn get_encoding(&self) -> Option<&'static Encoding> {
        if let Self::File { encoding, .. } = self { *encoding } else { None }
    }

    pub fn byte_count(&self) -> Result<u64> {
        Ok(match self {
            Self::File { path, .. } => path.metadata()?.len(),
            Self::Csv(csv) => csv.len() as u64,
        })
    }

    /// Adds the line of the row at `offset` to an error. The `csv` crate's own count is wrong after
    /// blank lines and with Windows line ends, so the text is read again.
    #[cold]
    pub fn locate(&self, error: Error, offset: u64) -> Error {
        let Ok(text) = self.open() else { return error };
        let (mut line, mut previous) = (1, 0);
        for (byte, position) in BufReader::new(text).bytes().map_while(io::Result::ok).zip(0..) {
            match byte {
                b'\n' if previous == b'\r' => {}
                b'\n' | b'\r' => line += 1,
                _ if position >= offset => break,
                _ => {}
            }
            previous = byte;
        }
        error.at_line(line)
    }
}
