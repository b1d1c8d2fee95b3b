//! NumPy's `.npy` format: a Python dictionary that describes the array, then its entries.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rayon::prelude::*;
use tensor_core::{Layout, Scalar};

use crate::any::{AnyTensor, Raw, ScalarType};
use crate::decode::{Decoder, Number};
use crate::error::{Error, ErrorKind, Result, quote, reject, with_path};
use crate::limits::{Budget, MAX_HEADER, check_stored_size};

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// The bytes that one thread reads at a time.
pub(crate) const PIECE: usize = 16 << 20;

#[derive(Debug)]
pub(crate) struct Header {
    /// NumPy's type string, such as `<f8`.
    pub descr: String,
    pub shape: Vec<usize>,
    pub layout: Layout,
    /// Where the entries start.
    pub size: u64,
}

impl Header {
    pub fn read(reader: &mut dyn Read) -> Result<Self> {
        let mut start = [0; 8];
        reader.read_exact(&mut start)?;
        let length_size = match start.strip_prefix(MAGIC) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ => reject!("this is not a .npy file of version 1, 2 or 3"),
        };
        let mut length = [0; 4];
        reader.read_exact(&mut length[..length_size])?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_HEADER {
            reject!("the header has {length} bytes, and the limit is {MAX_HEADER}");
        }
        let mut text = vec![0; length];
        reader.read_exact(&mut text)?;
        Self::parse(&String::from_utf8_lossy(&text), (8 + length_size + length) as u64)
            .ok_or_else(|| Error::damaged(format!("its header reads {}", quote(&text))))
    }

    fn parse(text: &str, size: u64) -> Option<Self> {
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let after = |key: &str| Some(text.split_once(&format!("'{key}':"))?.1);
        let descr = match after("descr")?.strip_prefix('\'') {
            Some(rest) => rest.split_once('\'')?.0,
            None => "records",
        };
        let layout = match after("fortran_order")?.split([',', '}']).next()? {
            "True" => Layout::Fortran,
            "False" => Layout::C,
            _ => return None,
        };
        let lengths = after("shape")?.strip_prefix('(')?.split_once(')')?.0.split_terminator(',');
        // Python 2 wrote long integers as `3L`.
        let shape = lengths.map(|n| n.trim_end_matches('L').parse().ok()).collect::<Option<_>>()?;
        Some(Self { descr: descr.into(), shape, layout, size })
    }

    /// Whether the type is big-endian, its letter, and its size.
    pub fn type_code(&self) -> Option<(bool, char, usize)> {
        let mut code = self.descr.trim_start_matches(['<', '>', '|', '=']).chars();
        Some((self.descr.starts_with('>'), code.next()?, code.as_str().parse().ok()?))
    }

    pub fn decoder(&self) -> Result<Decoder> {
        let decoder = self.type_code().and_then(|(big_endian, kind, size)| {
            let complex = kind == 'c';
            let number =
                if complex { Number::new('f', size / 2) } else { Number::new(kind, size) }?;
            Some(Decoder { number, big_endian, target: number.scalar_type(complex) })
        });
        decoder.ok_or_else(|| {
            let held = match self.descr.trim_start_matches(['<', '>', '|', '=']) {
                code if code.starts_with('O') => "Python objects".into(),
                code if code.starts_with(['U', 'S']) => "text".into(),
                "records" => "records with named fields".into(),
                _ => format!("values of type {}", quote(&self.descr)),
            };
            Error::unsupported(format!("the array holds {held}, not plain numbers"))
        })
    }
}

/// A `.npy` file of which only the header has been read: the way to a tensor larger than memory.
#[derive(Debug)]
pub struct NpyFile {
    path: PathBuf,
    file: File,
    header: Header,
    decoder: Decoder,
    version: FileVersion,
}

/// The length and modification time.
type FileVersion = (u64, Option<SystemTime>);

fn get_version(file: &File) -> Result<FileVersion> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified().ok()))
}

impl NpyFile {
    /// Reads the header, and checks that the file holds all the entries that it claims.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        with_path(path, || {
            let mut file = crate::file::open_file(path)?;
            let version = get_version(&file)?;
            let header = Header::read(&mut file)?;
            let decoder = header.decoder()?;
            let held = version.0.saturating_sub(header.size);
            check_stored_size(&header.shape, decoder.entry_size(), held)?;
            Ok(Self { path: path.to_owned(), file, header, decoder, version })
        })
    }

    /// The length of each mode.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The order of the entries in the file.
    pub fn layout(&self) -> Layout {
        self.header.layout
    }

    /// NumPy's name for the stored type, such as `uint16`.
    pub fn dtype(&self) -> &'static str {
        self.decoder.number.name(self.decoder.target.is_complex())
    }

    /// The type that the entries have in memory.
    pub fn scalar_type(&self) -> ScalarType {
        self.decoder.target
    }

    /// Fills `buffer` with the entries from number `start` on, in the file's order. Long runs are
    /// read on the threads of the current rayon pool, and nothing is mapped into memory.
    ///
    /// Fails if `T` is not [`Self::scalar_type`], if the run leaves the tensor, or if the
    /// file has been modified since it was opened.
    pub fn read_into<T: Scalar>(&self, start: usize, buffer: &mut [T]) -> Result<()> {
        with_path(&self.path, || {
            let count: usize = self.shape().iter().product();
            if ScalarType::of::<T>() != self.scalar_type() {
                reject!("entries of type {} are not read as {}", self.dtype(), T::NAME);
            }
            if start.checked_add(buffer.len()).is_none_or(|end| end > count) {
                reject!("{} entries from {start} on go past its {count}", buffer.len());
            }
            self.read_bytes(start, bytemuck::cast_slice_mut(buffer))
        })
    }

    pub(crate) fn read_all(&self, budget: Budget) -> Result<AnyTensor> {
        let mut tensor = AnyTensor::zeros(self.scalar_type(), self.shape(), self.layout(), budget)?;
        self.read_bytes(0, tensor.bytes_mut())?;
        Ok(tensor)
    }

    fn read_bytes(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let read = |(piece, out): (usize, &mut [u8])| {
            let first = start + piece * PIECE / self.scalar_type().size();
            let offset = self.header.size + (first * self.decoder.entry_size()) as u64;
            self.decoder.read(&mut ReadAt { file: &self.file, offset }, out, 1)
        };
        let result = match out.len() {
            ..=PIECE => read((0, out)),
            _ => out.par_chunks_mut(PIECE).enumerate().try_for_each(read),
        };
        if get_version(&self.file)? != self.version {
            return Err(ErrorKind::FileChanged.into());
        }
        Ok(result?)
    }
}

/// Reads from a position of its own, so that threads can share a file.
struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.offset)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

pub(crate) fn write(out: &mut dyn Write, tensor: Raw) -> io::Result<()> {
    let kind = if tensor.scalar.is_complex() { 'c' } else { 'f' };
    write_header(out, kind, tensor.scalar.size(), tensor.shape, tensor.layout)?;
    out.write_all(tensor.bytes)
}

/// Announces entries in this machine's byte order.
pub(crate) fn write_header(
    out: &mut dyn Write,
    kind: char,
    size: usize,
    shape: &[usize],
    layout: Layout,
) -> io::Result<()> {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let fortran = if layout == Layout::Fortran { "True" } else { "False" };
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let text = format!(
        "{{'descr': '{order}{kind}{size}', 'fortran_order': {fortran}, 'shape': ({shape})}}"
    );
    // The entries start at a multiple of 64 bytes.
    let length = (text.len() + 11).next_multiple_of(64) - 10;
    out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
    writeln!(out, "{text:width$}", width = length - 1)
}
