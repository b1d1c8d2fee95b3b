//! NumPy arrays to and from tensors and matrices.

use numpy::ndarray::Array2;
use numpy::npyffi::NPY_ORDER;
use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyReadonlyArray2, PyUntypedArray};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use ranksplit_job::tensor_core::{
    Layout, Mat, MatRef, Scalar, Tensor, TensorRef, TensorView, c32, c64,
};
use ranksplit_job::tensor_io::{AnyTensor, Dataset, ModeLabels};
use ranksplit_job::{Input, Result};

/// A contiguous array of one of the four scalar types, which other threads may read in place.
pub struct Shared {
    entries: Entries,
    shape: Vec<usize>,
    layout: Layout,
    labels: Vec<ModeLabels>,
    /// Keeps NumPy from freeing `entries`. The owner of a shared or mapped buffer still can, so no
    /// job that reads them may outlive its call.
    _array: Py<PyUntypedArray>,
}

/// Not truly static: no borrow may outlive its [`Shared`].
enum Entries {
    F32(&'static [f32]),
    F64(&'static [f64]),
    C32(&'static [c32]),
    C64(&'static [c64]),
}

pub enum AnyTensorRef<'a> {
    Real(TensorRef<'a, f64>),
    Complex(TensorRef<'a, c64>),
}

impl Shared {
    pub fn new(array: Bound<PyUntypedArray>, labels: Vec<ModeLabels>) -> PyResult<Self> {
        let entries = entries(&array)
            .map(Entries::F64)
            .or_else(|| entries(&array).map(Entries::F32))
            .or_else(|| entries(&array).map(Entries::C64))
            .or_else(|| entries(&array).map(Entries::C32))
            .ok_or_else(|| PyTypeError::new_err("not a contiguous floating-point array"))?;
        let layout = if array.is_c_contiguous() { Layout::C } else { Layout::Fortran };
        Ok(Self { entries, shape: array.shape().to_vec(), layout, labels, _array: array.unbind() })
    }

    /// Calls `job` with the array as a tensor.
    pub fn with_tensor<R>(&self, job: impl FnOnce(AnyTensorRef) -> R) -> Result<R> {
        use AnyTensorRef::{Complex, Real};
        let Self { shape, layout, .. } = self;
        Ok(match self.entries {
            Entries::F32(data) => job(Real(TensorView::new(data, shape, *layout)?.dense())),
            Entries::F64(data) => job(Real(TensorView::new(data, shape, *layout)?.dense())),
            Entries::C32(data) => job(Complex(TensorView::new(data, shape, *layout)?.dense())),
            Entries::C64(data) => job(Complex(TensorView::new(data, shape, *layout)?.dense())),
        })
    }

    /// The entries, if they are a matrix in double precision without labels.
    pub fn as_plain_matrix(&self) -> Option<MatRef<'_, f64>> {
        let (Entries::F64(data), &[rows, columns], []) =
            (&self.entries, &self.shape[..], &self.labels[..])
        else {
            return None;
        };
        Some(match self.layout {
            Layout::C => MatRef::from_row_major_slice(data, rows, columns),
            Layout::Fortran => MatRef::from_column_major_slice(data, rows, columns),
        })
    }

    pub fn order(&self) -> usize {
        self.shape.len()
    }

    /// A copy of the entries, with the labels.
    pub fn to_dataset(&self) -> Result<Dataset> {
        let tensor = match self.entries {
            Entries::F32(data) => AnyTensor::F32(self.copy_entries(data)?),
            Entries::F64(data) => AnyTensor::F64(self.copy_entries(data)?),
            Entries::C32(data) => AnyTensor::C32(self.copy_entries(data)?),
            Entries::C64(data) => AnyTensor::C64(self.copy_entries(data)?),
        };
        let mut labels = self.labels.clone();
        labels.resize(self.order(), ModeLabels::default());
        Ok(Dataset { labels, ..Dataset::new(tensor) })
    }

    fn copy_entries<T: Scalar>(&self, data: &[T]) -> Result<Tensor<T>> {
        let mut tensor = Tensor::zeros(&self.shape, self.layout)?;
        tensor.data_mut().copy_from_slice(data);
        Ok(tensor)
    }

    /// Calls `job` with the array and its labels.
    pub fn with_input<R>(&self, job: impl FnOnce(Input) -> Result<R>) -> Result<R> {
        self.with_tensor(|tensor| {
            let input: Input = match tensor {
                AnyTensorRef::Real(tensor) => tensor.into(),
                AnyTensorRef::Complex(tensor) => tensor.into(),
            };
            job(input.labelled(&self.labels))
        })?
    }
}

#[allow(unsafe_code)]
fn entries<T: Element>(array: &Bound<PyUntypedArray>) -> Option<&'static [T]> {
    let array = array.cast::<PyArrayDyn<T>>().ok()?;
    // SAFETY: `as_slice` checks alignment and contiguity. `Shared` holds a reference to the array,
    // so NumPy neither frees nor resizes it. As with NumPy's own functions that release the GIL,
    // the caller must not write to the array from another thread during a call.
    unsafe { array.as_slice().ok().map(|data| &*std::ptr::from_ref(data)) }
}

/// Hands the entries to NumPy, without a copy.
pub fn tensor_to_array<'py, T: Scalar + Element>(
    py: Python<'py>,
    tensor: Tensor<T>,
) -> PyResult<Bound<'py, PyAny>> {
    let shape = tensor.shape().to_vec();
    let order = match tensor.layout() {
        Layout::C => NPY_ORDER::NPY_CORDER,
        Layout::Fortran => NPY_ORDER::NPY_FORTRANORDER,
    };
    let flat = numpy::PyArray1::from_vec(py, tensor.into_data());
    Ok(flat.reshape_with_order(shape, order)?.into_any())
}

pub fn any_to_array(py: Python<'_>, tensor: AnyTensor) -> PyResult<Bound<'_, PyAny>> {
    match tensor {
        AnyTensor::F32(tensor) => tensor_to_array(py, tensor),
        AnyTensor::F64(tensor) => tensor_to_array(py, tensor),
        AnyTensor::C32(tensor) => tensor_to_array(py, tensor),
        AnyTensor::C64(tensor) => tensor_to_array(py, tensor),
    }
}

pub fn to_arrays<'py, W: Element + Copy>(
    py: Python<'py>,
    matrices: &[Mat<W>],
) -> Vec<Bound<'py, PyAny>> {
    let array = |matrix: &Mat<W>| Array2::from_shape_fn(matrix.shape(), |index| matrix[index]);
    matrices.iter().map(|matrix| array(matrix).into_pyarray(py).into_any()).collect()
}

pub fn to_matrices<W: Element + Copy>(arrays: &[Bound<PyAny>]) -> PyResult<Vec<Mat<W>>> {
    let matrix = |array: &Bound<PyAny>| {
        let array: PyReadonlyArray2<W> = array.extract()?;
        let view = array.as_array();
        Ok(Mat::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)]))
    };
    arrays.iter().map(matrix).collect()
}

pub fn holds<T: Element>(array: &Bound<PyAny>) -> bool {
    array.is_instance_of::<PyArrayDyn<T>>()
}
