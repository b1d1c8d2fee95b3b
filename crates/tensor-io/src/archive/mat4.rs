//! MAT version 4: matrices one after another, each behind five integers and a name.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use tensor_core::Layout;

use super::member::{Content, Kind, Scan};
use crate::any::AnyTensor;
use crate::decode::{Decoder, Number};
use crate::error::{Error, Result};
use crate::limits::{MAX_NAME, check_stored_size};

pub(super) fn scan(path: &Path, scan: &mut Scan) -> Result<()> {
    use Number::{F32, F64, I16, I32, U8, U16};
    let mut file = BufReader::new(crate::file::open_file(path)?);
    let file_size = file.get_ref().metadata()?.len();
    while file.stream_position()? < file_size {
        let mut header = [[0; 4]; 5];
        file.read_exact(header.as_flattened_mut())?;
        let big_endian = u32::from_le_bytes(header[0]) >= 1000;
        let word = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        let [code, rows, columns, complex, name_size] = header.map(|bytes| word(bytes) as usize);

        // The code's decimal digits are the byte order, a zero, the number type and the form.
        let number = [F64, F32, I32, I16, U16, U8].get(code / 10 % 100).copied();
        let sound = code / 1000 == usize::from(big_endian) && complex < 2 && name_size <= MAX_NAME;
        let Some(number) = number.filter(|_| sound && code % 10 < 3) else {
            return Err(Error::damaged("it has no MAT header that fits version 4, 5 or 7.3"));
        };
        let mut name = vec![0; name_size];
        file.read_exact(&mut name)?;
        let name = String::from_utf8_lossy(&name);
        let name = name.trim_end_matches('\0');
        scan.enter(name, 0)?;

        let decoder = Decoder { number, big_endian, target: number.scalar_type(complex == 1) };
        let (shape, start) = ([rows, columns], file.stream_position()?);
        check_stored_size(&shape, decoder.entry_size(), file_size.saturating_sub(start))?;
        match code % 10 {
            0 => scan.offer(name, &shape, Kind::Numbers(number.name(complex == 1)), |budget| {
                let mut tensor = AnyTensor::zeros(decoder.target, &shape, Layout::Fortran, budget)?;
                for part in 0..=complex {
                    decoder.read_part(&mut file, tensor.bytes_mut(), part)?;
                }
                Ok(Content::Numbers(tensor))
            })?,
            1 => scan.offer(name, &shape, Kind::Text, |_| Ok(Content::Text(Vec::new())))?,
            _ => scan.list(name, Kind::sparse_matrix()),
        }
        file.seek(SeekFrom::Start(start + (rows * columns * decoder.entry_size()) as u64))?;
    }
    Ok(())
}
