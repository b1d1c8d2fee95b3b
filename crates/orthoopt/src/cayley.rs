//! The Crank–Nicolson curve Y(τ) = (I + ½τW)⁻¹(I − ½τW)X, where W = GXᵀ − XGᵀ.
//!
//! Split the gradient G into N = G − XXᵀG, normal to the frame, and the rotation Ω = XᵀG − GᵀX
//! within it. Then W has rank 2p at most, and the n×n system shrinks to a p×p one:
//!
//! Y(τ) = (2X − τN)(I + ½τΩ + ¼τ²NᵀN)⁻¹ − X.

use faer::{Mat, MatRef};

use crate::Error;
use crate::dense::{add_product, combine, copy, inner, invert, product};
use crate::frame::Frame;

/// The frame (I + ½τW)⁻¹(I − ½τW)X with W = GXᵀ − XGᵀ, in O(np²) operations.
///
/// X is `point`, G the Euclidean `gradient` there, and τ the `length`. The objective falls for
/// small positive lengths.
pub fn cayley_step(
    point: MatRef<'_, f64>,
    gradient: MatRef<'_, f64>,
    length: f64,
) -> Result<Mat<f64>, Error> {
    let frame = Frame::new(point)?;
    Error::check_shape("gradient", gradient.shape(), point.shape())?;
    let mut curve = Curve::new(point.nrows(), point.ncols());
    curve.aim(&frame, &gradient.to_owned(), 1.0)?;
    let mut next = frame.clone();
    curve.follow(&frame, length, &mut next).map_err(|_| Error::StepLength(length))?;
    Ok(next.matrix)
}

/// The curve of descent from one frame.
pub(crate) struct Curve {
    /// WX = N + XΩ: the gradient on the manifold, under the canonical metric.
    pub tangent_vector: Mat<f64>,
    /// The Frobenius norm of `tangent_vector`.
    pub tangent_norm: f64,
    /// The rate at which the objective falls at τ = 0.
    pub descent_rate: f64,
    normal: Mat<f64>,
    normal_gram: Mat<f64>,
    rotation: Mat<f64>,
    tall_scratch: Mat<f64>,
    small_scratch: [Mat<f64>; 2],
}

impl Curve {
    pub fn new(rows: usize, columns: usize) -> Self {
        let (tall, small) = (|| Mat::zeros(rows, columns), || Mat::zeros(columns, columns));
        Self {
            tangent_vector: tall(),
            tangent_norm: 0.0,
            descent_rate: 0.0,
            normal: tall(),
            normal_gram: small(),
            rotation: small(),
            tall_scratch: tall(),
            small_scratch: [small(), small()],
        }
    }

    /// Sets up the curve from `frame` for G = `scale` · `gradient`.
    pub fn aim(&mut self, frame: &Frame, gradient: &Mat<f64>, scale: f64) -> Result<(), Error> {
        let [overlap, coordinates] = &mut self.small_scratch;
        combine(&mut self.normal, gradient, |_, g| scale * g);
        product(overlap.as_mut(), frame.matrix.transpose(), self.normal.as_ref());
        // Project with (XᵀX)⁻¹ ≈ I − excess. Taking it for I would multiply the drift at each step.
        copy(coordinates, overlap);
        add_product(coordinates, -1.0, &frame.excess, overlap);
        add_product(&mut self.normal, -1.0, &frame.matrix, coordinates);
        product(self.normal_gram.as_mut(), self.normal.transpose(), self.normal.as_ref());

        let mut normal_squared = 0.0;
        for j in 0..overlap.ncols() {
            normal_squared += self.normal_gram[(j, j)];
            for i in 0..overlap.nrows() {
                self.rotation[(i, j)] = overlap[(i, j)] - overlap[(j, i)];
            }
        }
        let rotation_squared = inner(self.rotation.as_ref(), self.rotation.as_ref());
        copy(&mut self.tangent_vector, &self.normal);
        add_product(&mut self.tangent_vector, 1.0, &frame.matrix, &self.rotation);
        self.tangent_norm = (normal_squared + rotation_squared).sqrt();
        self.descent_rate = normal_squared + 0.5 * rotation_squared;
        if self.tangent_norm.is_finite() { Ok(()) } else { Err(Error::GradientNotFinite) }
    }

    /// Writes Y(`length`) to `next`. Fails if the step is so long that rounding ruins the frame.
    pub fn follow(&mut self, frame: &Frame, length: f64, next: &mut Frame) -> Result<(), Error> {
        let [system, inverse] = &mut self.small_scratch;
        let half = 0.5 * length;
        copy(system, &self.rotation);
        combine(system, &self.normal_gram, |rotation, gram| half * (rotation + half * gram));
        for i in 0..system.nrows() {
            system[(i, i)] += 1.0;
        }
        invert(system, inverse);

        copy(&mut self.tall_scratch, &frame.matrix);
        combine(&mut self.tall_scratch, &self.normal, |x, normal| 2.0 * x - length * normal);
        combine(&mut next.matrix, &frame.matrix, |_, x| -x);
        add_product(&mut next.matrix, 1.0, &self.tall_scratch, inverse);
        next.restore()
    }
}
