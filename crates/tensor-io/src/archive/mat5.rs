//! MAT versions 5 to 7: nested elements, each behind a tag with its type and size. In version 7
//! each variable is deflated on its own.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Take};
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use tensor_core::Layout;

use super::member::{Content, Kind, Scan, text_rows};
use crate::any::{AnyTensor, ScalarType};
use crate::decode::{Decoder, Number};
use crate::error::{Error, Result, format_shape, reject};
use crate::limits::{Budget, MAX_INFLATION, MAX_MEMBERS, MAX_NAME, entry_count};

/// Types of elements.
pub(super) mod element {
    pub const INT8: u32 = 1;
    pub const INT32: u32 = 5;
    pub const UINT32: u32 = 6;
    pub const SINGLE: u32 = 7;
    pub const DOUBLE: u32 = 9;
    pub const MATRIX: u32 = 14;
    pub const COMPRESSED: u32 = 15;
    pub const UTF8: u32 = 16;
    pub const UTF16: u32 = 17;
    pub const UTF32: u32 = 18;
}

/// Classes of arrays, and the flags that share a word with them.
pub(super) mod class {
    pub const CELL: u32 = 1;
    pub const STRUCT: u32 = 2;
    pub const OBJECT: u32 = 3;
    pub const CHAR: u32 = 4;
    pub const SPARSE: u32 = 5;
    pub const DOUBLE: u32 = 6;
    pub const SINGLE: u32 = 7;
    pub const FUNCTION: u32 = 16;
    pub const OPAQUE: u32 = 17;
    pub const LOGICAL: u32 = 0x200;
    pub const COMPLEX: u32 = 0x800;
}

pub(super) fn scan(path: &Path, scan: &mut Scan) -> Result<()> {
    let mut file = crate::file::open_file(path)?;
    let file_size = file.metadata()?.len();
    let mut header = [0; 128];
    file.read_exact(&mut header)?;
    let big_endian = header.ends_with(b"MI");

    let mut start = header.len() as u64;
    while start < file_size {
        file.seek(SeekFrom::Start(start))?;
        let source = Source::Plain(BufReader::new(&file));
        let mut stream = Stream { source, big_endian, position: 0, next: 0, loaded: false };
        let mut tag = stream.tag(file_size - start)?;
        let size = tag.size;
        if tag.kind == element::COMPRESSED {
            (&file).seek(SeekFrom::Start(start + 8))?;
            let deflated = BufReader::with_capacity(1 << 16, (&file).take(size));
            let source = Source::Deflated(Box::new(BufReader::new(ZlibDecoder::new(deflated))));
            stream = Stream { source, position: 0, next: 0, ..stream };
            tag = stream.tag(size * MAX_INFLATION)?;
        }
        stream.array(tag, None, 0, scan)?;
        if let (Source::Deflated(rest), true) = (&mut stream.source, stream.loaded) {
            // The checksum is compared only at the end.
            io::copy(rest, &mut io::sink())?;
        }
        start += 8 + size;
    }
    Ok(())
}

enum Source<'a> {
    Plain(BufReader<&'a File>),
    Deflated(Box<BufReader<ZlibDecoder<BufReader<Take<&'a File>>>>>),
}

/// One variable of the file.
struct Stream<'a> {
    source: Source<'a>,
    big_endian: bool,
    position: u64,
    /// Where the next tag lies. Data is skipped only on the way there, so what ends a variable
    /// and is not requested is never inflated.
    next: u64,
    loaded: bool,
}

#[derive(Clone, Copy)]
struct Tag {
    kind: u32,
    size: u64,
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.source {
            Source::Plain(reader) => reader.read(buffer)?,
            Source::Deflated(reader) => reader.read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Stream<'_> {
    fn word(&mut self) -> Result<u32> {
        let mut bytes = [0; 4];
        self.read_exact(&mut bytes)?;
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    /// Moves to the data of the next element, which must lie before `end`.
    fn tag(&mut self, end: u64) -> Result<Tag> {
        let gap = self.next.checked_sub(self.position);
        let gap = gap.ok_or_else(|| Error::damaged("its elements overlap"))?;
        match &mut self.source {
            Source::Plain(reader) => reader.seek_relative(gap as i64)?,
            Source::Deflated(reader) => drop(io::copy(&mut reader.take(gap), &mut io::sink())?),
        }
        self.position = self.next;

        // Up to four bytes of data share eight with their tag.
        let tag = match self.word()? {
            small if small >> 16 != 0 => Tag { kind: small & 0xffff, size: u64::from(small >> 16) },
            kind => Tag { kind, size: self.word()?.into() },
        };
        if self.position + tag.size > end {
            let (size, room) = (tag.size, end.saturating_sub(self.position));
            return Err(Error::damaged(format!(
                "an element claims {size} bytes, and {room} are left"
            )));
        }
        self.next = (self.position + tag.size).next_multiple_of(8);
        Ok(tag)
    }

    /// The next element, which describes an array and has at most `limit` bytes.
    fn bytes(&mut self, end: u64, limit: usize) -> Result<Vec<u8>> {
        let size = self.tag(end)?.size as usize;
        if size > limit {
            reject!("a name or a shape has {size} bytes, and the limit is {limit}");
        }
        let mut bytes = vec![0; size];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn words(&mut self, end: u64) -> Result<Vec<usize>> {
        let word = if self.big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        Ok(self.bytes(end, MAX_NAME)?.as_chunks().0.iter().map(|&b| word(b) as usize).collect())
    }

    fn name(&mut self, end: u64) -> Result<String> {
        Ok(name_in(&self.bytes(end, MAX_NAME)?))
    }

    /// Walks the array whose tag was just read. Only a variable carries its own name.
    fn array(&mut self, tag: Tag, name: Option<&str>, depth: usize, scan: &mut Scan) -> Result<()> {
        scan.enter(name.unwrap_or_default(), depth)?;
        if tag.kind != element::MATRIX {
            return Err(Error::damaged(format!("type {} stands where an array should", tag.kind)));
        }
        if tag.size == 0 {
            // A cell or field that was never set.
            let empty = |budget| {
                AnyTensor::zeros(ScalarType::F64, &[0, 0], Layout::Fortran, budget)
                    .map(Content::Numbers)
            };
            return name
                .map_or(Ok(()), |name| scan.offer(name, &[0, 0], Kind::Numbers("float64"), empty));
        }
        let (end, after) = (self.position + tag.size, self.next);
        self.next = self.position;
        let flags = self.words(end)?.first().map_or(0, |&flags| flags as u32);
        let class = flags & 0xff;
        let shape = if class == class::OPAQUE { Vec::new() } else { self.words(end)? };
        let own_name = self.name(end)?;
        let name = name.unwrap_or(&own_name);

        match class {
            // A variable without a name is MATLAB's own store for objects.
            _ if name.is_empty() => {}
            class::FUNCTION => {}
            class::SPARSE => scan.list(name, Kind::sparse_matrix()),
            class::OPAQUE => {
                let (_system, class) = (self.name(end)?, self.name(end)?);
                scan.list(name, Kind::opaque_object(&class));
            }
            class::CHAR => {
                scan.offer(name, &shape, Kind::Text, |budget| self.text(&shape, end, budget))?
            }
            class::CELL => {
                for index in 1..=entry_count(&shape)? {
                    let tag = self.tag(end)?;
                    self.array(tag, Some(&format!("{name}{{{index}}}")), depth + 1, scan)?;
                }
            }
            class::STRUCT => self.fields(name, &shape, end, depth, scan)?,
            class::OBJECT => {
                if let Some(kind) = Kind::structured_tensor(&self.name(end)?) {
                    scan.list(name, kind);
                }
                self.fields(name, &shape, end, depth, scan)?;
            }
            _ => {
                let number = match class_number(class) {
                    Some(_) if flags & class::LOGICAL != 0 => Number::Bool,
                    Some(number) => number,
                    None => {
                        return Err(Error::damaged(format!("{name} has unknown class {class}")));
                    }
                };
                let complex = flags & class::COMPLEX != 0;
                let load = |budget| self.numbers(&shape, number, complex, end, budget);
                scan.offer(name, &shape, Kind::Numbers(number.name(complex)), load)?;
            }
        }
        self.next = after;
        Ok(())
    }

    fn fields(
        &mut self,
        name: &str,
        shape: &[usize],
        end: u64,
        depth: usize,
        scan: &mut Scan,
    ) -> Result<()> {
        let width = self.words(end)?.first().map_or(1, |&width| width.max(1));
        let fields = self.bytes(end, width.min(64) * MAX_MEMBERS)?;
        let count = if fields.is_empty() { 0 } else { entry_count(shape)? };
        for index in 1..=count {
            let element = if count == 1 { name.into() } else { format!("{name}({index})") };
            for field in fields.chunks(width) {
                let tag = self.tag(end)?;
                self.array(tag, Some(&format!("{element}.{}", name_in(field))), depth + 1, scan)?;
            }
        }
        Ok(())
    }

    fn numbers(
        &mut self,
        shape: &[usize],
        class: Number,
        complex: bool,
        end: u64,
        budget: Budget,
    ) -> Result<Content> {
        self.loaded = true;
        let (count, big_endian) = (entry_count(shape)?, self.big_endian);
        let target = class.scalar_type(complex);
        // MATLAB stores each part in the smallest type that holds it, whatever the class.
        let next_part = |stream: &mut Self| {
            let tag = stream.tag(end)?;
            match element_number(tag.kind) {
                Some(number) if (count * number.size()) as u64 == tag.size => {
                    Ok(Decoder { number, big_endian, target })
                }
                _ => Err(Error::damaged(format!(
                    "shape {} does not fit {} bytes of type {}",
                    format_shape(shape),
                    tag.size,
                    tag.kind
                ))),
            }
        };
        let real = next_part(self)?;
        let mut tensor = AnyTensor::zeros(target, shape, Layout::Fortran, budget)?;
        real.read_part(self, tensor.bytes_mut(), 0)?;
        if complex {
            next_part(self)?.read_part(self, tensor.bytes_mut(), 1)?;
        }
        Ok(Content::Numbers(tensor))
    }

    fn text(&mut self, shape: &[usize], end: u64, budget: Budget) -> Result<Content> {
        self.loaded = true;
        let tag = self.tag(end)?;
        // The bytes, their UTF-16 form and the rows.
        budget.reserve(4 * tag.size as usize)?;
        let mut bytes = Vec::new();
        self.take(tag.size).read_to_end(&mut bytes)?;
        let width = match tag.kind {
            element::UTF16 => 2,
            element::UTF32 => 4,
            kind => element_number(kind).map_or(1, Number::size),
        };
        let units: Vec<u16> = match width {
            _ if tag.kind == element::UTF8 => {
                String::from_utf8_lossy(&bytes).encode_utf16().collect()
            }
            1 => bytes.into_iter().map(u16::from).collect(),
            _ if self.big_endian => {
                let low = |b: &[u8]| u16::from_be_bytes([b[width - 2], b[width - 1]]);
                bytes.chunks_exact(width).map(low).collect()
            }
            _ => bytes.chunks_exact(width).map(|b| u16::from_le_bytes([b[0], b[1]])).collect(),
        };
        Ok(Content::Text(text_rows(&units, shape.first().copied().unwrap_or(1))))
    }
}

fn name_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

fn class_number(class: u32) -> Option<Number> {
    use Number::*;
    let index = class.checked_sub(class::DOUBLE)? as usize;
    [F64, F32, I8, U8, I16, U16, I32, U32, I64, U64].get(index).copied()
}

fn element_number(kind: u32) -> Option<Number> {
    use Number::*;
    match kind {
        1..=7 => Some([I8, U8, I16, U16, I32, U32, F32][kind as usize - 1]),
        element::DOUBLE => Some(F64),
        12 => Some(I64),
        13 => Some(U64),
        _ => None,
    }
}
