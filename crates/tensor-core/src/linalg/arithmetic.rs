use faer::mat::AsMatRef;
use faer::traits::Conjugate;
use faer::{Accum, Conj, Mat, MatMut, MatRef};

use crate::Wide;
use crate::kernels::Operand;
use crate::parallel::{pieces, reduce_rows};

/// A matrix of `W`, owned or borrowed, perhaps through `transpose`, `conjugate` or `adjoint`.
pub trait Matrix<W> {
    #[doc(hidden)]
    fn operand(&self) -> Operand<'_, W>;
}

impl<W: Wide, M> Matrix<W> for M
where
    M: AsMatRef<Rows = usize, Cols = usize, T: Conjugate<Canonical = W>>,
{
    fn operand(&self) -> Operand<'_, W> {
        (self.as_mat_ref().canonical(), Conj::get::<M::T>())
    }
}

/// `lhs · rhs`.
pub fn product<W: Wide>(lhs: impl Matrix<W>, rhs: impl Matrix<W>) -> Mat<W> {
    let (lhs, rhs) = (lhs.operand(), rhs.operand());
    let mut out = Mat::zeros(lhs.0.nrows(), rhs.0.ncols());
    add_operands(out.as_mut(), lhs, rhs);
    out
}

/// `out += lhs · rhs`.
pub fn add_product<W: Wide>(out: &mut Mat<W>, lhs: impl Matrix<W>, rhs: impl Matrix<W>) {
    add_operands(out.as_mut(), lhs.operand(), rhs.operand());
}

fn add_operands<W: Wide>(out: MatMut<W>, lhs: Operand<W>, rhs: Operand<W>) {
    let (rows, columns) = out.shape();
    let most = 1 << (rows.max(columns) / 100).max(2).ilog2();
    let pieces = pieces(rows * columns * lhs.0.ncols() / 2).min(most);
    let multiply = |out: MatMut<W>, left: MatRef<W>, right: MatRef<W>| {
        W::kernels().product(out, Accum::Add, (left, lhs.1), (right, rhs.1));
    };
    if rows > columns {
        let part = |first: usize, out: MatMut<W>| {
            let left = lhs.0.subrows(first, out.nrows());
            multiply(out, left, rhs.0);
        };
        reduce_rows(out, 0, pieces, &part, &|(), ()| ());
    } else {
        let part = |first: usize, out: MatMut<W>| {
            let right = rhs.0.subcols(first, out.nrows());
            multiply(out.transpose_mut(), lhs.0, right);
        };
        reduce_rows(out.transpose_mut(), 0, pieces, &part, &|(), ()| ());
    }
}

/// The identity matrix.
pub fn identity<W: Wide>(size: usize) -> Mat<W> {
    Mat::identity(size, size)
}

/// The elementwise conjugate.
pub fn conjugate<W: Wide>(matrix: &Mat<W>) -> Mat<W> {
    matrix.conjugate().to_owned()
}

/// `Aᴴ A`.
pub fn gram<W: Wide>(matrix: &Mat<W>) -> Mat<W> {
    product(matrix.adjoint(), matrix)
}

/// The matrices side by side.
pub fn side_by_side<W: Wide>(left: MatRef<W>, right: MatRef<W>) -> Mat<W> {
    let mut out = Mat::zeros(left.nrows(), left.ncols() + right.ncols());
    out.get_mut(.., ..left.ncols()).copy_from(left);
    out.get_mut(.., left.ncols()..).copy_from(right);
    out
}

/// One column with the entries of all the matrices, column after column.
pub fn stacked<W: Wide>(matrices: &[Mat<W>]) -> Mat<W> {
    let columns = matrices.iter().flat_map(|m| (0..m.ncols()).map(|j| m.col_as_slice(j)));
    let entries = Vec::from_iter(columns).concat();
    MatRef::from_column_major_slice(&entries, entries.len(), 1).to_owned()
}

/// Cuts a [`stacked`] column into matrices of the shapes of `like`.
pub fn unstacked<W: Wide>(column: &Mat<W>, like: &[Mat<W>]) -> Vec<Mat<W>> {
    let mut rest = column.col_as_slice(0);
    let next = |like: &Mat<W>| {
        let own = rest.split_off(..like.nrows() * like.ncols()).expect("enough entries");
        MatRef::from_column_major_slice(own, like.nrows(), like.ncols()).to_owned()
    };
    like.iter().map(next).collect()
}

/// The listed columns, in that order.
pub fn select_columns<W: Wide>(matrix: &Mat<W>, columns: &[usize]) -> Mat<W> {
    let mut out = Mat::zeros(matrix.nrows(), columns.len());
    for (to, &from) in columns.iter().enumerate() {
        out.col_as_slice_mut(to).copy_from_slice(matrix.col_as_slice(from));
    }
    out
}

/// `out += scale · other`.
pub fn add_scaled<W: Wide>(out: &mut Mat<W>, scale: f64, other: &Mat<W>) {
    assert_eq!(out.shape(), other.shape());
    for j in 0..out.ncols() {
        W::kernels().add_scaled(out.col_as_slice_mut(j), W::real(scale), other.col_as_slice(j));
    }
}

/// Multiplies `out` by `other`, entry by entry.
pub fn multiply_entries<W: Wide>(out: &mut Mat<W>, other: &Mat<W>) {
    assert_eq!(out.shape(), other.shape());
    for j in 0..out.ncols() {
        out.col_as_slice_mut(j).iter_mut().zip(other.col_as_slice(j)).for_each(|(a, &b)| *a *= b);
    }
}

/// The real part of the Frobenius inner product.
pub fn inner<W: Wide>(a: &Mat<W>, b: &Mat<W>) -> f64 {
    assert_eq!(a.shape(), b.shape());
    let kernels = <f64 as crate::Scalar>::kernels();
    let parts = |matrix, j| bytemuck::cast_slice::<W, f64>(Mat::col_as_slice(matrix, j));
    (0..a.ncols()).map(|j| kernels.dot(parts(a, j), parts(b, j))).sum()
}

/// The Euclidean norm of each column.
pub fn column_norms<W: Wide>(matrix: &Mat<W>) -> Vec<f64> {
    let norm = |j| match W::kernels().squared_norm(matrix.col_as_slice(j)) {
        square if (1e-280..1e280).contains(&square) => square.sqrt(),
        _ => matrix.col(j).norm_l2(),
    };
    (0..matrix.ncols()).map(norm).collect()
}

/// Multiplies column `j` by `scale(j)`.
pub fn scale_columns<W: Wide>(matrix: &mut Mat<W>, scale: impl Fn(usize) -> f64) {
    for j in 0..matrix.ncols() {
        let scale = scale(j);
        matrix.col_as_slice_mut(j).iter_mut().for_each(|x| *x = x.times(scale));
    }
}

/// Scales the columns to unit norm, leaving zero columns, and returns the norms that they had.
pub fn normalize_columns<W: Wide>(matrix: &mut Mat<W>) -> Vec<f64> {
    let norms = column_norms(matrix);
    scale_columns(matrix, |j| if norms[j] >= f64::MIN_POSITIVE { 1.0 / norms[j] } else { 0.0 });
    norms
}
