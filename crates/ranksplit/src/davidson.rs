//! A few eigenpairs of a Hermitian matrix that is known only by its products.

use tensor_core::linalg::{
    add_scaled, hermitian_eigen, orthonormalize, product, scale_columns, side_by_side,
};
use tensor_core::{Error, Mat, Wide};

pub(crate) type Operator<'a, W> = &'a dyn Fn(&Mat<W>) -> Mat<W>;

/// The lowest eigenvalues of `matrix`, rising, and their vectors.
pub(crate) fn lowest<W: Wide>(matrix: &Mat<W>, count: usize) -> Result<(Vec<f64>, Mat<W>), Error> {
    let (values, vectors) = hermitian_eigen(matrix.as_ref())?;
    let vectors = vectors.reverse_cols().subcols(0, count).to_owned();
    Ok((values.into_iter().rev().take(count).collect(), vectors))
}

/// Whether `steps` steps on `count` vectors cost less than the whole eigendecomposition.
pub(crate) fn pays(size: usize, count: usize, steps: usize) -> bool {
    size > 48.max(3 * count * (steps + 1))
}

/// Approximates [`lowest`] by block Davidson steps. The result is never worse than `start`.
pub(crate) fn lowest_from<W: Wide>(
    start: &Mat<W>,
    apply: Operator<W>,
    precondition: Operator<W>,
    steps: usize,
) -> Result<(Vec<f64>, Mat<W>), Error> {
    let count = start.ncols();
    let mut space = orthonormalize(start.as_ref());
    let mut image = apply(&space);
    loop {
        let (values, mix) = lowest(&product(space.adjoint(), &image), count)?;
        let mut vectors = product(&space, &mix);
        if space.ncols() > steps * count {
            return Ok((values, vectors));
        }
        scale_columns(&mut vectors, |j| values[j]);
        add_scaled(&mut vectors, -1.0, &product(&image, &mix));
        let wider = side_by_side(space.as_ref(), precondition(&vectors).as_ref());
        let new = orthonormalize(wider.as_ref()).get(.., space.ncols()..).to_owned();
        image = side_by_side(image.as_ref(), apply(&new).as_ref());
        space = side_by_side(space.as_ref(), new.as_ref());
    }
}
