//! NumPy's `.npz` format: a zip archive of `.npy` files.

use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use tensor_core::Layout;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::member::{Content, Kind, Scan};
use crate::any::{AnyTensor, Raw};
use crate::atomic::Sink;
use crate::error::{Error, Result, reject};
use crate::limits::{MAX_INFLATION, check_stored_size};
use crate::npy::{self, Header};

impl From<ZipError> for Error {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            other => Self::damaged(other),
        }
    }
}

pub(super) fn scan(path: &Path, scan: &mut Scan) -> Result<()> {
    let file = crate::file::open_file(path)?;
    let file_size = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let Some(name) = member.name()?.strip_suffix(".npy").map(str::to_owned) else { continue };
        scan.enter(&name, 0)?;
        let header = Header::read(&mut member).map_err(|error| error.in_member(&name))?;
        let most = member.compressed_size().min(file_size).saturating_mul(MAX_INFLATION);
        let held = member.size().min(most).saturating_sub(header.size);
        let shape = &header.shape;
        match (header.decoder(), header.type_code()) {
            (Ok(decoder), _) => {
                let dtype = decoder.number.name(decoder.target.is_complex());
                scan.offer(&name, shape, Kind::Numbers(dtype), |budget| {
                    check_stored_size(shape, decoder.entry_size(), held)?;
                    let mut tensor =
                        AnyTensor::zeros(decoder.target, shape, header.layout, budget)?;
                    decoder.read(&mut member, tensor.bytes_mut(), 1)?;
                    finish(&mut member)?;
                    Ok(Content::Numbers(tensor))
                })?;
            }
            (_, Some((big_endian, 'U', width @ 1..))) => {
                scan.offer(&name, shape, Kind::Text, |budget| {
                    let size = width.saturating_mul(4);
                    check_stored_size(shape, size, held)?;
                    budget.reserve(2 * shape.iter().product::<usize>() * size)?;
                    let mut bytes = vec![0; shape.iter().product::<usize>() * size];
                    member.read_exact(&mut bytes)?;
                    finish(&mut member)?;
                    Ok(Content::Text(bytes.chunks(size).map(|b| utf32(b, big_endian)).collect()))
                })?;
            }
            (Err(reason), _) => scan.list(&name, Kind::Unsupported(reason.to_string())),
        }
    }
    if scan.members.is_empty() {
        reject!(
            "this zip archive holds no .npy arrays; a spreadsheet needs its extension, such as .xlsx"
        );
    }
    // The layouts of `scipy.sparse.save_npz` and `sparse.save_npz`.
    let has = |name: &str| scan.members.iter().any(|member| member.name == name);
    if has("data") && has("shape") && ["indptr", "row", "coords", "offsets"].into_iter().any(has) {
        return Err(Error::unsupported(
            "it holds a sparse array, which is not read; save its dense form with numpy.save",
        ));
    }
    Ok(())
}

/// The checksum is compared only at the end of a member.
fn finish(member: &mut dyn Read) -> Result<()> {
    match member.read(&mut [0])? {
        0 => Ok(()),
        _ => Err(Error::damaged("the array has more data than its shape")),
    }
}

fn utf32(bytes: &[u8], big_endian: bool) -> String {
    let code = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    let letter = |&bytes| char::from_u32(code(bytes)).unwrap_or(char::REPLACEMENT_CHARACTER);
    bytes.as_chunks().0.iter().map(letter).collect::<String>().trim_end_matches('\0').into()
}

/// Writes uncompressed, as `numpy.savez` does, and with fixed dates, so equal content is equal bytes.
pub(crate) struct Writer<'a>(ZipWriter<&'a mut Sink>);

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut Sink) -> Self {
        Self(ZipWriter::new(out))
    }

    fn start(&mut self, name: &str) -> Result<&mut dyn Write> {
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        self.0.start_file(format!("{name}.npy"), options.large_file(true))?;
        Ok(&mut self.0)
    }

    pub fn numbers(&mut self, name: &str, tensor: Raw) -> Result<()> {
        Ok(npy::write(self.start(name)?, tensor)?)
    }

    pub fn integers(&mut self, name: &str, shape: &[usize], values: &[usize]) -> Result<()> {
        let out = self.start(name)?;
        npy::write_header(out, 'i', 8, shape, Layout::C)?;
        Ok(values.iter().try_for_each(|&value| out.write_all(&(value as i64).to_ne_bytes()))?)
    }

    pub fn text(&mut self, name: &str, labels: &[String]) -> Result<()> {
        let width = labels.iter().map(|label| label.chars().count()).fold(1, usize::max);
        let out = self.start(name)?;
        npy::write_header(out, 'U', width, &[labels.len()], Layout::C)?;
        let write = |label: &String| -> io::Result<()> {
            let mut codes: Vec<u32> = label.chars().map(u32::from).collect();
            codes.resize(width, 0);
            out.write_all(bytemuck::cast_slice(&codes))
        };
        Ok(labels.iter().try_for_each(write)?)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()?;
        Ok(())
    }
}
