//! Writes MAT version 5, uncompressed, in this machine's byte order.

use std::io::{self, Write};

use tensor_core::Layout;

use super::mat5::{class, element};
use crate::any::Raw;
use crate::error::{Result, reject};

pub(crate) enum Value<'a> {
    Numbers(Raw<'a>),
    Text(&'a str),
    /// A column of cells.
    Cells(Vec<Value<'a>>),
}

pub(crate) fn write(out: &mut dyn Write, variables: &[(String, Value)]) -> Result<()> {
    write!(out, "{:116}\0\0\0\0\0\0\0\0", "MATLAB 5.0 MAT-file, written by tensor-io")?;
    out.write_all(bytemuck::cast_slice(&[0x0100, u16::from_be_bytes(*b"MI")]))?;
    for (name, value) in variables {
        check_size(name, value.size(name))?;
        value.write(out, name)?;
    }
    Ok(())
}

pub(crate) fn check_size(name: &str, byte_count: usize) -> Result<()> {
    if byte_count > i32::MAX as usize {
        reject!("{name} needs {byte_count} bytes, and this format holds 2 GB; write .npz instead");
    }
    Ok(())
}

impl Value<'_> {
    fn shape(&self) -> Vec<usize> {
        match self {
            Self::Numbers(tensor) => {
                let mut shape = tensor.shape.to_vec();
                shape.resize(shape.len().max(2), 1);
                shape
            }
            Self::Text(text) => vec![usize::from(!text.is_empty()), text.chars().count()],
            Self::Cells(cells) => vec![cells.len(), 1],
        }
    }

    /// The bytes that follow the array's tag.
    fn size(&self, name: &str) -> usize {
        let tagged = |size: usize| 8 + size.next_multiple_of(8);
        let content = match self {
            Self::Numbers(tensor) => {
                tensor.scalar.parts() * tagged(tensor.len() * tensor.scalar.part_size())
            }
            Self::Text(text) => tagged(text.len()),
            Self::Cells(cells) => cells.iter().map(|cell| tagged(cell.size(""))).sum(),
        };
        tagged(8) + tagged(4 * self.shape().len()) + tagged(name.len()) + content
    }

    fn write(&self, out: &mut dyn Write, name: &str) -> io::Result<()> {
        let flags = match self {
            Self::Numbers(Raw { scalar, .. }) => {
                let class = if scalar.is_single() { class::SINGLE } else { class::DOUBLE };
                class | if scalar.is_complex() { class::COMPLEX } else { 0 }
            }
            Self::Text(_) => class::CHAR,
            Self::Cells(_) => class::CELL,
        };
        let shape: Vec<u32> = self.shape().into_iter().map(|length| length as u32).collect();
        write_tag(out, element::MATRIX, self.size(name))?;
        write_element(out, element::UINT32, bytemuck::cast_slice(&[flags, 0]))?;
        write_element(out, element::INT32, bytemuck::cast_slice(&shape))?;
        write_element(out, element::INT8, name.as_bytes())?;
        match self {
            Self::Numbers(tensor) => (0..tensor.scalar.parts()).try_for_each(|part| {
                let size = tensor.scalar.part_size();
                let kind =
                    if tensor.scalar.is_single() { element::SINGLE } else { element::DOUBLE };
                write_tag(out, kind, tensor.len() * size)?;
                for entry in tensor.entries(Layout::Fortran) {
                    out.write_all(&entry[part * size..][..size])?;
                }
                pad(out, tensor.len() * size)
            }),
            Self::Text(text) => write_element(out, element::UTF8, text.as_bytes()),
            Self::Cells(cells) => cells.iter().try_for_each(|cell| cell.write(out, "")),
        }
    }
}

fn write_tag(out: &mut dyn Write, kind: u32, size: usize) -> io::Result<()> {
    out.write_all(bytemuck::cast_slice(&[kind, size as u32]))
}

fn write_element(out: &mut dyn Write, kind: u32, bytes: &[u8]) -> io::Result<()> {
    write_tag(out, kind, bytes.len())?;
    out.write_all(bytes)?;
    pad(out, bytes.len())
}

fn pad(out: &mut dyn Write, size: usize) -> io::Result<()> {
    out.write_all(&[0; 8][..size.next_multiple_of(8) - size])
}
