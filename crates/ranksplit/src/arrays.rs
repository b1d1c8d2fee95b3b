//! Conversions between this crate's tensors and matrices and those of [`ndarray`].
//!
//! ```
//! use ranksplit::ndarray::Array3;
//! use ranksplit::{DecomposeOptions, arrays};
//!
//! let x = Array3::from_shape_fn((4, 5, 6), |(i, j, k)| ((i + 1) * (j + 1) * (k + 1)) as f64);
//! let fit = ranksplit::decompose(arrays::view_tensor(&x)?, 1, &DecomposeOptions::default())?;
//!
//! let scores = arrays::matrix_to_array(&fit.model.factors()[0]);
//! assert!((scores[[3, 0]] / scores[[0, 0]] - 4.0).abs() < 1e-12);
//! # Ok::<(), ranksplit::Error>(())
//! ```

use ndarray::{Array2, ArrayD, ArrayRef, ArrayRef2, Dimension, IxDyn, ShapeBuilder};

use crate::{Error, Layout, Mat, Scalar, Tensor, TensorView};

/// Borrows an array that is contiguous in C or Fortran order. For any other, pass
/// `&array.as_standard_layout()`, which is a copy.
pub fn view_tensor<T: Scalar, D: Dimension>(
    array: &ArrayRef<T, D>,
) -> Result<TensorView<'_, T>, Error> {
    let (data, layout) = match (array.as_slice(), array.t().to_slice()) {
        (Some(data), _) => (data, Layout::C),
        (None, Some(data)) => (data, Layout::Fortran),
        (None, None) => {
            let requirement = "contiguous entries; call as_standard_layout() on the array first";
            return Err(Error::unsupported("a tensor view", requirement));
        }
    };
    Ok(TensorView::new(data, array.shape(), layout)?)
}

/// Moves the entries of `tensor` into an array, without a copy.
pub fn tensor_into_array<T: Scalar>(tensor: Tensor<T>) -> ArrayD<T> {
    let shape = IxDyn(tensor.shape()).set_f(tensor.layout() == Layout::Fortran);
    ArrayD::from_shape_vec(shape, tensor.into_data()).expect("one entry for each index")
}

/// Copies a matrix, such as a factor, into an array.
pub fn matrix_to_array<T: Copy>(matrix: &Mat<T>) -> Array2<T> {
    Array2::from_shape_fn(matrix.shape(), |index| matrix[index])
}

/// Copies an array into a matrix, such as a factor of an initial model.
pub fn array_to_matrix<T: Copy>(array: &ArrayRef2<T>) -> Mat<T> {
    Mat::from_fn(array.nrows(), array.ncols(), |row, column| array[[row, column]])
}

#[cfg(test)]
mod tests {
    use ndarray::{Array3, s};

    use super::*;

    #[test]
    fn conversions_preserve_indices_in_every_layout() {
        let array = Array3::from_shape_fn((2, 3, 4), |(i, j, k)| (100 * i + 10 * j + k) as f64);
        assert_eq!(view_tensor(&array).unwrap().get(&[1, 2, 3]), 123.0);
        assert_eq!(view_tensor(&array.t()).unwrap().get(&[3, 2, 1]), 123.0);
        for strided in [array.slice(s![.., ..;2, ..]), array.slice(s![..;-1, .., ..])] {
            assert!(matches!(view_tensor(&strided), Err(Error::Unsupported { .. })));
        }
        for layout in [Layout::C, Layout::Fortran] {
            let tensor =
                Tensor::from_fn(&[2, 3, 4], layout, |index| array[[index[0], index[1], index[2]]]);
            assert_eq!(tensor_into_array(tensor.unwrap()), array.clone().into_dyn());
        }
        let slice = array.slice(s![1, .., ..]);
        assert_eq!(array_to_matrix(&slice)[(2, 3)], 123.0);
        assert_eq!(matrix_to_array(&array_to_matrix(&slice)), slice);
    }
}
