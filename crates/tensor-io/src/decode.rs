//! From numbers as files store them to the four scalar types.

use std::io::{self, Read};

use bytemuck::cast_slice_mut;

use crate::any::ScalarType;

/// A stored real number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Number {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    /// C's `long double` in 16 bytes.
    Long,
}

impl Number {
    /// From NumPy's letter for the kind, and the size in bytes.
    pub fn new(kind: char, size: usize) -> Option<Self> {
        use Number::*;
        let family: &[Self] = match kind {
            'b' => &[Bool],
            'i' => &[I8, I16, I32, I64],
            'u' => &[U8, U16, U32, U64],
            'f' => &[F16, F32, F64, Long],
            _ => &[],
        };
        family.iter().copied().find(|number| number.size() == size)
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::Long => 16,
        }
    }

    /// The type that holds such values in memory.
    pub fn scalar_type(self, complex: bool) -> ScalarType {
        ScalarType::new(matches!(self, Self::F16 | Self::F32), complex)
    }

    /// NumPy's name for the type.
    pub fn name(self, complex: bool) -> &'static str {
        match self {
            Self::F16 | Self::F32 if complex => "complex64",
            Self::Long if complex => "complex256",
            _ if complex => "complex128",
            Self::Bool => "bool",
            Self::I8 => "int8",
            Self::I16 => "int16",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::U32 => "uint32",
            Self::U64 => "uint64",
            Self::F16 => "float16",
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::Long => "float128",
        }
    }
}

/// Turns stored numbers into the real and imaginary parts of entries of type `target`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Decoder {
    pub number: Number,
    pub big_endian: bool,
    pub target: ScalarType,
}

impl Decoder {
    /// Stored bytes per entry.
    pub fn entry_size(self) -> usize {
        self.number.size() * self.target.parts()
    }

    /// Fills every `step`-th part in `out`, the memory of the entries. Stored numbers that need no
    /// change go straight there, and others pass through a small buffer.
    pub fn read(self, reader: &mut dyn Read, out: &mut [u8], step: usize) -> io::Result<()> {
        const BATCH: usize = 1 << 13;
        if step == 1 && self.is_native() {
            return reader.read_exact(out);
        }
        let stride = step * self.target.part_size();
        let mut buffer = Vec::new();
        for batch in out.chunks_mut(BATCH * stride) {
            buffer.resize(batch.len().div_ceil(stride) * self.number.size(), 0);
            reader.read_exact(&mut buffer)?;
            if self.target.is_single() {
                self.decode(&buffer, cast_slice_mut(batch), step, |x| x as f32);
            } else {
                self.decode(&buffer, cast_slice_mut(batch), step, |x| x);
            }
        }
        Ok(())
    }

    /// Converts the stored numbers at the end of `memory` to the entries that fill it. The stored
    /// type must be no wider than the target, so that no number is overwritten before it is read.
    pub fn expand_in_place(self, memory: &mut [u8]) -> io::Result<()> {
        const BATCH: usize = 1 << 13;
        let (stored_size, size) = (self.entry_size(), self.target.size());
        let count = memory.len() / size;
        let mut buffer = Vec::new();
        for start in (0..count).step_by(BATCH).filter(|_| !self.is_native()) {
            let length = BATCH.min(count - start);
            let stored = &memory[memory.len() - (count - start) * stored_size..];
            stored[..length * stored_size].clone_into(&mut buffer);
            self.read(&mut &buffer[..], &mut memory[start * size..][..length * size], 1)?;
        }
        Ok(())
    }

    fn is_native(self) -> bool {
        let native = if self.target.is_single() { Number::F32 } else { Number::F64 };
        self.number == native && self.big_endian == cfg!(target_endian = "big")
    }

    /// Fills `out` from all the real parts and then all the imaginary ones: `part` is 0 or 1.
    pub fn read_part(self, reader: &mut dyn Read, out: &mut [u8], part: usize) -> io::Result<()> {
        let start = out.len().min(part * self.target.part_size());
        self.read(reader, &mut out[start..], self.target.parts())
    }

    fn decode<R>(self, bytes: &[u8], out: &mut [R], step: usize, round: impl Fn(f64) -> R) {
        macro_rules! each {
            ($stored:ty) => {
                each!($stored, |x| x as f64)
            };
            ($stored:ty, $widen:expr) => {{
                let pairs = out.iter_mut().step_by(step).zip(bytes.as_chunks().0);
                if self.big_endian {
                    pairs.for_each(|(x, b)| *x = round($widen(<$stored>::from_be_bytes(*b))));
                } else {
                    pairs.for_each(|(x, b)| *x = round($widen(<$stored>::from_le_bytes(*b))));
                }
            }};
        }
        match self.number {
            Number::Bool => each!(u8, |x| f64::from(x != 0)),
            Number::I8 => each!(i8),
            Number::I16 => each!(i16),
            Number::I32 => each!(i32),
            Number::I64 => each!(i64),
            Number::U8 => each!(u8),
            Number::U16 => each!(u16),
            Number::U32 => each!(u32),
            Number::U64 => each!(u64),
            Number::F16 => each!(u16, half_precision),
            Number::F32 => each!(f32),
            Number::F64 => each!(f64, |x| x),
            Number::Long => each!(u128, long_double),
        }
    }
}

fn half_precision(bits: u16) -> f64 {
    // Moved into the fields of an f32, the bits are off only by the bias of the exponent.
    let moved = u32::from(bits & 0x8000) << 16 | u32::from(bits & 0x7fff) << 13;
    match bits & 0x7c00 {
        0x7c00 => f32::from_bits(moved | 0x7f80_0000).into(),
        _ => f64::from(f32::from_bits(moved)) * 2f64.powi(127 - 15),
    }
}

/// A file does not say which `long double` it holds, so take this machine's, as NumPy does: the
/// 80-bit type on x86, and IEEE quadruple precision elsewhere.
fn long_double(bits: u128) -> f64 {
    let (head, significand) = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        ((bits >> 64) as u16, bits as u64)
    } else {
        ((bits >> 112) as u16, (bits >> 49) as u64 | 1 << 63)
    };
    let magnitude = match i32::from(head & 0x7fff) {
        0x7fff if significand << 1 == 0 => f64::INFINITY,
        0x7fff => f64::NAN,
        biased => {
            // In two steps, as the whole power can leave the range of f64 where the product does not.
            let power = (biased - 16383 - 63).clamp(-2000, 2000);
            significand as f64 * 2f64.powi(power / 2) * 2f64.powi(power - power / 2)
        }
    };
    if head >> 15 == 1 { -magnitude } else { magnitude }
}
