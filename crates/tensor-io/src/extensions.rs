//! The parts of a model that need format version 2.
//!
//! Every format and Python store them by name, so a new part is a variant of [`ExtensionKind`].

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use tensor_core::{Layout, Tensor, c64};

use crate::align::Alignment;
use crate::any::AnyTensor;
use crate::error::{Error, Result, format_shape, quote, reject};

/// What an [`Extension`] says about its mode.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ExtensionKind {
    /// The means across the mode: numbers of the model's shape, with length 1 in that mode.
    Center,
    /// The divisor of each slice of the mode: a vector of positive numbers.
    Scale,
    /// The constraints on the mode's factor, as text.
    Constraints,
}

/// The name of an [`Extension`]. It prints and parses as `scale_1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExtensionKey {
    /// What the value says.
    pub kind: ExtensionKind,
    /// The mode that it is about.
    pub mode: usize,
}

/// A part of a model without which its factors would be misread.
#[derive(Debug, Clone, PartialEq)]
pub enum Extension {
    /// An array. Files give it in double precision and C order.
    Numbers(AnyTensor),
    /// A list that is not empty.
    Text(Vec<String>),
}

/// All extensions of a model.
pub type Extensions = BTreeMap<ExtensionKey, Extension>;

impl fmt::Display for ExtensionKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}_{}", self.kind, self.mode)
    }
}

impl FromStr for ExtensionKey {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parse = |(kind, mode): (&str, &str)| {
            Some(Self { kind: kind.parse().ok()?, mode: mode.parse().ok()? })
        };
        match name.rsplit_once('_').and_then(parse) {
            Some(key) => Ok(key),
            None => reject!("a model has no part named {}", quote(name)),
        }
    }
}

impl ExtensionKey {
    pub(crate) fn holds_text(self) -> bool {
        self.kind == ExtensionKind::Constraints
    }

    /// Whether the array has an axis for `mode`.
    fn varies_along(self, mode: usize) -> bool {
        (mode == self.mode) == (self.kind == ExtensionKind::Scale)
    }

    /// The shape in which the array broadcasts to a model of `shape`.
    fn get_broadcast_shape(self, shape: &[usize]) -> Vec<usize> {
        (0..shape.len()).map(|mode| if self.varies_along(mode) { shape[mode] } else { 1 }).collect()
    }

    fn get_stored_shape(self, shape: &[usize]) -> Vec<usize> {
        match self.kind {
            ExtensionKind::Scale => shape.get(self.mode).copied().into_iter().collect(),
            _ => self.get_broadcast_shape(shape),
        }
    }

    /// From an array as a file holds it, where MAT drops axes of length 1 and CSV has only one.
    pub(crate) fn convert_array(self, array: &AnyTensor, shape: &[usize]) -> Result<Extension> {
        let expected = self.get_stored_shape(shape);
        let get_lengths =
            |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&n| n != 1));
        let is_flat = array.shape() == [expected.iter().product(), 1];
        let fits = is_flat || get_lengths(array.shape()) == get_lengths(&expected);
        let shape = if fits { &expected } else { array.shape() };
        make_array(array.raw().values(Layout::C), shape, array.scalar_type().is_complex())
    }

    /// Checks `value` against a model of `shape`.
    pub(crate) fn validate(self, value: &Extension, shape: &[usize]) -> Result<()> {
        if self.mode >= shape.len() {
            reject!("the model has {self}, and only {} modes", shape.len());
        }
        let array = match value {
            Extension::Text(list) if self.holds_text() && !list.is_empty() => return Ok(()),
            Extension::Numbers(array) if !self.holds_text() => array,
            _ => reject!("{self} must hold {}", if self.holds_text() { "text" } else { "numbers" }),
        };
        let expected = self.get_stored_shape(shape);
        if array.shape() != expected {
            let [expected, actual] = [&expected, array.shape()].map(format_shape);
            reject!("{self} must have shape {expected}, not {actual}");
        }
        let mut values = array.raw().values(Layout::C);
        match self.kind {
            ExtensionKind::Scale if !values.all(|z| z.im == 0.0 && z.re > 0.0 && z.is_finite()) => {
                reject!("{self} must hold finite positive numbers")
            }
            _ if !values.all(|z| z.is_finite()) => reject!("{self} must hold finite numbers"),
            _ => Ok(()),
        }
    }

    /// The valid extension of a model of `shape`, for that model in the order of `alignment`.
    pub(crate) fn permute(
        self,
        value: &Extension,
        shape: &[usize],
        alignment: &Alignment,
    ) -> Result<(Self, Extension)> {
        let mode = alignment.modes.iter().position(|&mode| mode == self.mode).unwrap_or(self.mode);
        let key = Self { mode, ..self };
        let Extension::Numbers(array) = value else { return Ok((key, value.clone())) };
        let source = Tensor::new(
            array.raw().values(Layout::C).collect(),
            &self.get_broadcast_shape(shape),
            Layout::C,
        )?;
        let new_shape = Vec::from_iter(alignment.modes.iter().map(|&mode| shape[mode]));
        let mut source_index = vec![0; shape.len()];
        let permuted = Tensor::from_fn(&key.get_broadcast_shape(&new_shape), Layout::C, |index| {
            for mode in (0..index.len()).filter(|&mode| key.varies_along(mode)) {
                source_index[alignment.modes[mode]] = alignment.get_source_index(mode, index[mode]);
            }
            source.view().get(&source_index)
        })?;
        let is_complex = array.scalar_type().is_complex();
        Ok((
            key,
            make_array(
                permuted.into_data().into_iter(),
                &key.get_stored_shape(&new_shape),
                is_complex,
            )?,
        ))
    }
}

fn make_array(
    values: impl Iterator<Item = c64>,
    shape: &[usize],
    is_complex: bool,
) -> Result<Extension> {
    Ok(Extension::Numbers(match is_complex {
        true => AnyTensor::C64(Tensor::new(values.collect(), shape, Layout::C)?),
        false => AnyTensor::F64(Tensor::new(values.map(|z| z.re).collect(), shape, Layout::C)?),
    }))
}
