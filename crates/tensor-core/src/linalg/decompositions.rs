use faer::{Mat, MatRef, c64};

use super::{gram, inner, normalize_columns, product, scale_columns};
use crate::{Error, Wide};

/// A Cholesky pivot below this share of its diagonal entry is rounding error.
const SMALLEST_PIVOT: f64 = 1e-14;

/// The matrix scaled to entries of at most one, which the decompositions need, and the scale.
fn scaled<W: Wide>(matrix: MatRef<W>, job: &'static str) -> Result<(Mat<W>, f64), Error> {
    if !matrix.is_all_finite() {
        return Err(Error::Decomposition(job));
    }
    let largest = matrix.norm_max();
    let scale = if largest >= f64::MIN_POSITIVE { largest } else { 1.0 };
    let mut copy = matrix.to_owned();
    scale_columns(&mut copy, |_| 1.0 / scale);
    Ok((copy, scale))
}

/// The falling eigenvalues of a Hermitian matrix, and their vectors.
pub fn hermitian_eigen<W: Wide>(matrix: MatRef<W>) -> Result<(Vec<f64>, Mat<W>), Error> {
    let job = "eigendecomposition";
    let (matrix, scale) = scaled(matrix, job)?;
    if matrix.nrows() == 0 {
        return Ok((Vec::new(), matrix));
    }
    let (values, vectors) = W::backend()
        .hermitian_eigen(matrix.as_ref())
        .filter(|(_, vectors)| vectors.is_all_finite())
        .ok_or(Error::Decomposition(job))?;
    Ok((
        values.iter().rev().map(|value| value * scale).collect(),
        vectors.reverse_cols().to_owned(),
    ))
}

/// The eigenvalues of any square matrix, and its right eigenvectors at unit norm. For a real
/// matrix, the two columns of a complex pair are the real and imaginary parts of its vector.
pub fn eigen<W: Wide>(matrix: MatRef<W>) -> Result<(Vec<c64>, Mat<W>), Error> {
    let job = "eigendecomposition";
    let (matrix, scale) = scaled(matrix, job)?;
    let (values, mut vectors) = W::eigen(matrix.as_ref())
        .filter(|(_, vectors)| vectors.is_all_finite())
        .ok_or(Error::Decomposition(job))?;
    normalize_columns(&mut vectors);
    Ok((values.iter().map(|value| value * scale).collect(), vectors))
}

/// A thin singular value decomposition `U diag(values) Vᴴ`.
#[derive(Debug, Clone)]
pub struct Svd<W> {
    /// The left vectors.
    pub u: Mat<W>,
    /// The singular values, falling.
    pub values: Vec<f64>,
    /// The right vectors.
    pub v: Mat<W>,
}

/// The thin SVD. Where both sides pass about 100, [`hermitian_eigen`] of a Gram matrix is far faster.
pub fn svd<W: Wide>(matrix: MatRef<W>) -> Result<Svd<W>, Error> {
    let job = "singular value decomposition";
    let (matrix, scale) = scaled(matrix, job)?;
    let (u, values, v) = W::backend().svd(matrix.as_ref()).ok_or(Error::Decomposition(job))?;
    Ok(Svd { u, values: values.iter().map(|value| value * scale).collect(), v })
}

/// The thin QR decomposition.
pub fn qr<W: Wide>(matrix: MatRef<W>) -> (Mat<W>, Mat<W>) {
    W::backend().qr(matrix, matrix.nrows().min(matrix.ncols()))
}

/// Orthonormal columns whose span holds the matrix's.
pub fn orthonormalize<W: Wide>(matrix: MatRef<W>) -> Mat<W> {
    qr(matrix).0
}

/// An orthonormal basis of the complement of a tall matrix's span.
pub fn complement<W: Wide>(matrix: MatRef<W>) -> Mat<W> {
    W::backend().qr(matrix, matrix.nrows()).0.get(.., matrix.ncols()..).to_owned()
}

/// The nearest orthonormal columns to those of a tall matrix, to within about a percent.
#[doc(hidden)]
pub fn polar<W: Wide>(matrix: &Mat<W>) -> Result<Mat<W>, Error> {
    if matrix.ncols() >= 12 {
        return Ok(newton_schulz(matrix));
    }
    let (values, vectors) = hermitian_eigen(gram(matrix).as_ref())?;
    if values.last().is_some_and(|&least| least <= 1e-10 * values[0]) {
        return Ok(orthonormalize(matrix.as_ref()));
    }
    Ok(product(matrix, weigh(&vectors, |j| values[j].sqrt().recip())))
}

/// The Newton–Schulz iteration, scaled. It needs only products, so it is faster than an
/// eigendecomposition. A singular value far below what a random square matrix has is raised, but
/// not to one.
fn newton_schulz<W: Wide>(matrix: &Mat<W>) -> Mat<W> {
    let mut square = gram(matrix);
    let mut top = inner(&square, &square).sqrt().max(1e-100);
    let (mut least, mut current) = (0.3 / matrix.ncols() as f64, matrix.clone());
    loop {
        // The cubic that takes [least, 1] into the narrowest interval below one.
        let stretch = 3.0 / (1.0 + least + least * least);
        let scale = (stretch / top).sqrt();
        scale_columns(&mut square, |_| -0.5 * scale * stretch / top);
        (0..square.nrows()).for_each(|i| square[(i, i)] += W::real(1.5 * scale));
        current = product(&current, &square);
        least *= stretch.sqrt() * (1.5 - 0.5 * stretch * least * least);
        if least > 0.99 {
            return current;
        }
        (square, top) = (gram(&current), 1.0);
    }
}

/// `V diag(weight) Vᴴ`.
fn weigh<W: Wide>(vectors: &Mat<W>, weight: impl Fn(usize) -> f64) -> Mat<W> {
    let mut weighted = vectors.clone();
    scale_columns(&mut weighted, weight);
    product(&weighted, vectors.adjoint())
}

/// The Moore–Penrose pseudo-inverse, which is the inverse where there is one.
pub fn pseudo_inverse<W: Wide>(matrix: MatRef<W>) -> Result<Mat<W>, Error> {
    let Svd { u, values, mut v } = svd(matrix)?;
    scale_columns(&mut v, |j| if values[j] > 1e-14 * values[0] { values[j].recip() } else { 0.0 });
    Ok(product(&v, u.adjoint()))
}

/// The factor `L` of a positive definite matrix `L Lᴴ`.
#[derive(Debug, Clone)]
pub struct Cholesky<W>(Mat<W>);

impl<W: Wide> Cholesky<W> {
    /// Factors the lower half of `matrix`, unless it is singular to working precision.
    pub fn new(mut matrix: Mat<W>) -> Option<Self> {
        let diagonal: Vec<_> = (0..matrix.nrows()).map(|i| matrix[(i, i)].re()).collect();
        let factored = W::backend().cholesky(matrix.as_mut());
        let sound = |(i, entry): (usize, &f64)| matrix[(i, i)].abs2() > SMALLEST_PIVOT * entry;
        (factored && diagonal.iter().enumerate().all(sound)).then_some(Self(matrix))
    }

    /// Replaces `rhs` by the solution of the system.
    pub fn solve(&self, rhs: &mut Mat<W>) {
        W::backend().solve_cholesky(self.0.as_ref(), rhs.as_mut());
    }

    /// `L⁻¹`.
    pub fn inverse_factor(&self) -> Mat<W> {
        W::backend().invert_lower(self.0.as_ref())
    }

    /// The inverse of the matrix.
    pub fn inverse(&self) -> Mat<W> {
        gram(&self.inverse_factor())
    }
}

/// The inverse of a Gram matrix; if it is singular, a generalised inverse that ignores the null space.
pub fn invert_gram<W: Wide>(matrix: &Mat<W>) -> Result<Mat<W>, Error> {
    if let Some(cholesky) = Cholesky::new(matrix.clone()) {
        return Ok(cholesky.inverse());
    }
    // A unit diagonal keeps a merely small column from being cut with the null space.
    let n = matrix.nrows();
    let scale = |i| Some(matrix[(i, i)].re()).filter(|&d| d > 1e-280).map_or(0.0, |d| d.powf(-0.5));
    let scales: Vec<_> = (0..n).map(scale).collect();
    let rescale =
        |m: &Mat<W>| Mat::from_fn(n, n, |i, j| m[(i, j)].times(scales[i]).times(scales[j]));
    let (values, vectors) = hermitian_eigen(rescale(matrix).as_ref())?;
    let cut = 10.0 * SMALLEST_PIVOT * values[0];
    Ok(rescale(&weigh(&vectors, |j| if values[j] > cut { values[j].recip() } else { 0.0 })))
}
