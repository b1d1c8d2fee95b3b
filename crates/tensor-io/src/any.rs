//! Tensors whose scalar type is known only at run time.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use tensor_core::{Layout, Mat, Scalar, Tensor, TensorView, Wide, c32, c64};

use crate::align::Alignment;
use crate::error::{ErrorKind, Result, format_shape, reject};
use crate::limits::{Budget, entry_count};

/// The four types in which tensors are held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScalarType {
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// [`c32`].
    C32,
    /// [`c64`].
    C64,
}

impl ScalarType {
    /// The run-time form of `T`.
    pub fn of<T: Scalar>() -> Self {
        Self::new(size_of::<T>() < size_of::<T::Wide>(), T::COMPLEX)
    }

    /// Bytes per entry.
    pub fn size(self) -> usize {
        self.part_size() * self.parts()
    }

    /// Whether values have an imaginary part.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    /// NumPy's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => f32::NAME,
            Self::F64 => f64::NAME,
            Self::C32 => c32::NAME,
            Self::C64 => c64::NAME,
        }
    }

    pub(crate) fn new(single: bool, complex: bool) -> Self {
        match (single, complex) {
            (true, false) => Self::F32,
            (false, false) => Self::F64,
            (true, true) => Self::C32,
            (false, true) => Self::C64,
        }
    }

    pub(crate) fn is_single(self) -> bool {
        matches!(self, Self::F32 | Self::C32)
    }

    /// Real numbers per entry.
    pub(crate) fn parts(self) -> usize {
        if self.is_complex() { 2 } else { 1 }
    }

    pub(crate) fn part_size(self) -> usize {
        if self.is_single() { 4 } else { 8 }
    }

    /// `value` in this type's precision.
    pub(crate) fn round(self, value: f64) -> f64 {
        if self.is_single() { f64::from(value as f32) } else { value }
    }

    /// The narrowest type that holds the values of both.
    pub(crate) fn join(self, other: Self) -> Self {
        Self::new(self.is_single() && other.is_single(), self.is_complex() || other.is_complex())
    }
}

/// A tensor of any of the four scalar types.
#[derive(Debug, Clone, PartialEq)]
pub enum AnyTensor {
    /// From real files in single or half precision.
    F32(Tensor<f32>),
    /// From all other real files, integers and booleans included.
    F64(Tensor<f64>),
    /// From complex files in single precision.
    C32(Tensor<c32>),
    /// From all other complex files.
    C64(Tensor<c64>),
}

macro_rules! each {
    ($any:expr, $tensor:ident => $body:expr) => {
        match $any {
            AnyTensor::F32($tensor) => $body,
            AnyTensor::F64($tensor) => $body,
            AnyTensor::C32($tensor) => $body,
            AnyTensor::C64($tensor) => $body,
        }
    };
}

impl AnyTensor {
    /// The length of each mode.
    pub fn shape(&self) -> &[usize] {
        self.raw().shape
    }

    /// The type of the entries.
    pub fn scalar_type(&self) -> ScalarType {
        self.raw().scalar
    }

    pub(crate) fn zeros(
        scalar: ScalarType,
        shape: &[usize],
        layout: Layout,
        budget: Budget,
    ) -> Result<Self> {
        Ok(match scalar {
            ScalarType::F32 => Self::F32(allocate_zeros(shape, layout, budget)?),
            ScalarType::F64 => Self::F64(allocate_zeros(shape, layout, budget)?),
            ScalarType::C32 => Self::C32(allocate_zeros(shape, layout, budget)?),
            ScalarType::C64 => Self::C64(allocate_zeros(shape, layout, budget)?),
        })
    }

    pub(crate) fn raw(&self) -> Raw<'_> {
        each!(self, tensor => tensor.view().into())
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        each!(self, tensor => cast_slice_mut(tensor.data_mut()))
    }

    /// Gives the same entries another shape, and takes them to lie in `layout`.
    pub(crate) fn reshape(&mut self, shape: &[usize], layout: Layout) -> Result<()> {
        each!(self, tensor => {
            let entries = std::mem::replace(tensor, Tensor::zeros(&[0], layout)?).into_data();
            *tensor = Tensor::new(entries, shape, layout)?;
        });
        Ok(())
    }

    /// Replaces each entry, in memory order, by `function` of it.
    pub(crate) fn map_entries(&mut self, mut function: impl FnMut(c64) -> c64) {
        each!(self, tensor => tensor.data_mut().iter_mut().for_each(|entry| {
            let z = function(c64::new(entry.widen().re(), entry.widen().im()));
            *entry = Scalar::from_wide(Wide::from_parts(z.re, z.im));
        }));
    }

    /// Sets the entries that satisfy `is_missing` to NaN. They are visited in memory order.
    pub(crate) fn mark_missing(&mut self, mut is_missing: impl FnMut(c64) -> bool) {
        self.map_entries(|entry| if is_missing(entry) { f64::NAN.into() } else { entry });
    }

    /// Keeps the slices of `mode` whose flag is set, in place.
    pub(crate) fn retain_slices(&mut self, mode: usize, is_kept: &[bool]) {
        let (mut shape, layout) = (self.shape().to_vec(), self.raw().layout);
        let run_length = get_strides(&shape, layout)[mode];
        shape[mode] = is_kept.iter().filter(|&&flag| flag).count();
        each!(self, tensor => {
            let empty = Tensor::new(Vec::new(), &[0], layout).expect("shape [0] has no entries");
            let mut entries = std::mem::replace(tensor, empty).into_data();
            let starts = (0..entries.len()).step_by(run_length.max(1));
            let mut length = 0;
            for (start, _) in starts.zip(is_kept.iter().cycle()).filter(|(_, flag)| **flag) {
                entries.copy_within(start..start + run_length, length);
                length += run_length;
            }
            entries.truncate(length);
            entries.shrink_to_fit();
            *tensor = Tensor::new(entries, &shape, layout).expect("one run per kept index");
        });
    }
}

pub(crate) fn allocate_zeros<T: Scalar>(
    shape: &[usize],
    layout: Layout,
    budget: Budget,
) -> Result<Tensor<T>> {
    let required = entry_count(shape)? * size_of::<T>();
    budget.reserve(required)?;
    Tensor::zeros(shape, layout).map_err(|_| ErrorKind::OutOfMemory { required }.into())
}

/// In entries, for each mode.
fn get_strides(shape: &[usize], layout: Layout) -> Vec<usize> {
    let get_stride = |mode: usize| match layout {
        Layout::C => shape[mode + 1..].iter().product(),
        Layout::Fortran => shape[..mode].iter().product(),
    };
    (0..shape.len()).map(get_stride).collect()
}

/// A borrowed tensor with its type erased, so that each writer is compiled once.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a> {
    pub bytes: &'a [u8],
    pub scalar: ScalarType,
    pub shape: &'a [usize],
    pub layout: Layout,
}

impl<'a, T: Scalar> From<TensorView<'a, T>> for Raw<'a> {
    fn from(view: TensorView<'a, T>) -> Self {
        let (bytes, scalar) = (cast_slice(view.data()), ScalarType::of::<T>());
        Self { bytes, scalar, shape: view.shape(), layout: view.layout() }
    }
}

impl<'a> Raw<'a> {
    pub fn len(self) -> usize {
        self.bytes.len() / self.scalar.size()
    }

    /// The bytes of each entry, in the given order.
    pub fn entries(self, order: Layout) -> impl Iterator<Item = &'a [u8]> {
        let size = self.scalar.size();
        // (length, stride, index) of each mode, the fastest first.
        let mut modes: Vec<_> = self.shape.iter().map(|&length| (length, 0, 0)).collect();
        if self.layout == Layout::C {
            modes.reverse();
        }
        modes.iter_mut().fold(size, |stride, mode| {
            mode.1 = stride;
            stride * mode.0
        });
        if order != self.layout {
            modes.reverse();
        }
        let mut offset = 0;
        (0..self.len()).map(move |_| {
            let entry = &self.bytes[offset..offset + size];
            for (length, stride, index) in &mut modes {
                *index += 1;
                offset += *stride;
                if index < length {
                    break;
                }
                offset -= *length * *stride;
                *index = 0;
            }
            entry
        })
    }

    /// Each entry in the widest type, in the given order.
    pub fn values(self, order: Layout) -> impl Iterator<Item = c64> {
        self.entries(order).map(move |bytes| self.widen_entry(bytes))
    }

    fn widen_entry(self, bytes: &[u8]) -> c64 {
        match self.scalar {
            ScalarType::F32 => c64::real(pod_read_unaligned::<f32>(bytes).into()),
            ScalarType::F64 => c64::real(pod_read_unaligned(bytes)),
            ScalarType::C32 => pod_read_unaligned::<c32>(bytes).widen(),
            ScalarType::C64 => pod_read_unaligned(bytes),
        }
    }

    /// Each entry in the widest type, in the given order of the alignment's target.
    pub fn aligned_values(self, alignment: &Alignment, order: Layout) -> impl Iterator<Item = c64> {
        let (strides, size) = (get_strides(self.shape, self.layout), self.scalar.size());
        // The target's modes, the fastest first.
        let mut modes = Vec::from_iter(0..self.shape.len());
        if order == Layout::C {
            modes.reverse();
        }
        let mut index = vec![0; modes.len()];
        (0..self.len()).map(move |_| {
            let get_offset = |&mode: &usize| {
                alignment.get_source_index(mode, index[mode]) * strides[alignment.modes[mode]]
            };
            let offset = size * modes.iter().map(get_offset).sum::<usize>();
            for &mode in &modes {
                index[mode] += 1;
                if index[mode] < self.shape[alignment.modes[mode]] {
                    break;
                }
                index[mode] = 0;
            }
            self.widen_entry(&self.bytes[offset..offset + size])
        })
    }

    /// Copies the entries to the start of `out`, as `scalar`, in the C order of the target.
    pub fn gather(self, alignment: &Alignment, scalar: ScalarType, out: &mut [u8]) {
        fn store<T: Scalar>(out: &mut [u8], values: impl Iterator<Item = c64>) {
            for (entry, z) in cast_slice_mut::<_, T>(out).iter_mut().zip(values) {
                *entry = T::from_wide(Wide::from_parts(z.re, z.im));
            }
        }
        let values = self.aligned_values(alignment, Layout::C);
        match scalar {
            _ if self.bytes.is_empty() => {}
            _ if (scalar, Layout::C) == (self.scalar, self.layout) && alignment.is_identity() => {
                out[..self.bytes.len()].copy_from_slice(self.bytes);
            }
            ScalarType::F32 => store::<f32>(out, values),
            ScalarType::F64 => store::<f64>(out, values),
            ScalarType::C32 => store::<c32>(out, values),
            ScalarType::C64 => store::<c64>(out, values),
        }
    }

    /// The real part of each entry, in column order.
    pub fn reals(self) -> impl Iterator<Item = f64> {
        self.values(Layout::Fortran).map(|z| z.re)
    }

    /// A copy as a matrix, which a vector becomes as one column.
    pub fn to_matrix<W: Wide>(self) -> Result<Mat<W>> {
        let (rows, columns) = match *self.shape {
            [rows] => (rows, 1),
            [rows, columns] => (rows, columns),
            _ => {
                reject!("a factor or basis has shape {}, not a matrix's", format_shape(self.shape))
            }
        };
        if self.bytes.is_empty() {
            reject!("a factor or basis is empty: its shape is {rows}×{columns}");
        }
        let strides = get_strides(&[rows, columns], self.layout);
        let size = self.scalar.size();
        Ok(Mat::from_fn(rows, columns, |i, j| {
            let z =
                self.widen_entry(&self.bytes[(i * strides[0] + j * strides[1]) * size..][..size]);
            W::from_parts(z.re, z.im)
        }))
    }
}

/// A matrix as a tensor in C order.
pub(crate) fn from_matrix<W: Wide>(matrix: &Mat<W>) -> Result<Tensor<W>> {
    let shape = [matrix.nrows(), matrix.ncols()];
    Ok(Tensor::from_fn(&shape, Layout::C, |index| matrix[(index[0], index[1])])?)
}
