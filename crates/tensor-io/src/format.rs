//! Identifies a file's format.

use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;

use crate::archive::Archive;
use crate::error::{Error, Result, reject};
use crate::file::{get_extension, open_file};
use crate::{npy, tns};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Npy,
    Archive(Archive),
    Spreadsheet,
    Tns,
    Text,
}

impl Format {
    /// By the first bytes, and failing that by the extension.
    pub fn detect(path: &Path) -> Result<Self> {
        const SIGNATURE_BYTES: u64 = 1024;
        let mut start = Vec::new();
        open_file(path)?.take(SIGNATURE_BYTES).read_to_end(&mut start)?;
        let unsupported = |detail: &str| Err(Error::unsupported(detail));
        let is_zip = start.starts_with(b"PK\x03\x04");
        Ok(match (start.get(124..128), get_extension(path).as_str()) {
            _ if start.is_empty() => reject!("the file is empty"),
            _ if start.starts_with(npy::MAGIC) => Self::Npy,
            (_, "xlsx" | "xlsm" | "xlsb" | "ods") if is_zip => Self::Spreadsheet,
            (_, "xls") if is_zip => Self::Spreadsheet,
            _ if is_zip => Self::Archive(Archive::Npz),
            _ if start.starts_with(b"\xd0\xcf\x11\xe0") => Self::Spreadsheet,
            _ if start.starts_with(b"\x89HDF") => Self::Archive(Archive::Hdf5),
            (_, extension) if is_r_data(&start, extension) => {
                return unsupported(
                    "R's data files are not read; in R, export the array x with \
                     write.csv(as.data.frame.table(x), \"x.csv\") or R.matlab::writeMat(\"x.mat\", x = x)",
                );
            }
            _ if start.starts_with(GZIP_MAGIC) => {
                return unsupported("the file is gzipped; unpack it first");
            }
            _ if matches!(start[..], [b'C', b'D', b'F', 1 | 2 | 5, ..]) => {
                return unsupported("classic netCDF is not read; convert it with nccopy -k nc4");
            }
            (Some(b"\0\x01IM" | b"\x01\0MI"), _) => Self::Archive(Archive::Mat5),
            (Some(b"\0\x02IM" | b"\x02\0MI"), _) => Self::Archive(Archive::Mat73),
            (_, "mat") if start.starts_with(b"# Created by Octave") => {
                return unsupported("this is Octave's text format; write it with save -v7");
            }
            (_, "mat") => Self::Archive(Archive::Mat4),
            (_, "npy") => Self::Npy,
            (_, "npz") => Self::Archive(Archive::Npz),
            (_, "h5" | "hdf5" | "nc" | "nc4") => Self::Archive(Archive::Hdf5),
            (_, "xlsx" | "xlsm" | "xlsb" | "ods") => Self::Spreadsheet,
            (_, "tns") => Self::Tns,
            _ if tns::has_header(&start) => Self::Tns,
            _ => Self::Text,
        })
    }

    /// The fields of `ReadOptions` that control this format's reader.
    pub fn get_options(self) -> &'static [&'static str] {
        match self {
            Self::Npy => &[],
            Self::Archive(_) => &["var"],
            Self::Spreadsheet => &["var", "value", "key_columns", "header", "empty_slices"],
            Self::Tns => &["encoding", "index_base", "matrix_order"],
            Self::Text => &["encoding", "value", "key_columns", "header", "empty_slices"],
        }
    }
}

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

/// See "Serialization Formats" in the R Internals manual. R compresses with gzip by default.
fn is_r_data(start: &[u8], extension: &str) -> bool {
    let mut magic = [0; 5];
    let is_inflated =
        start.starts_with(GZIP_MAGIC) && GzDecoder::new(start).read_exact(&mut magic).is_ok();
    let content = if is_inflated { &magic } else { start };
    matches!(extension, "rda" | "rds" | "rdata")
        || matches!(
            content,
            [b'R', b'D', b'X', b'2' | b'3', b'\n', ..] | [b'X', b'\n', 0, 0, 0, ..]
        )
}
