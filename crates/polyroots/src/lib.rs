//! All real roots of a real polynomial of modest degree.
//!
//! A polynomial is a slice of coefficients, **constant term first**: `[c₀, c₁, …, cₙ]` is
//! c₀ + c₁x + … + cₙxⁿ.
//!
//! ```
//! // (x + 2)(x − 1)² = 2 − 3x + x³
//! let roots = polyroots::real_roots(&[2.0, -3.0, 0.0, 1.0])?;
//! assert_eq!(roots.len(), 2);
//! assert!((roots[0] + 2.0).abs() < 1e-14 && (roots[1] - 1.0).abs() < 1e-14);
//! # Ok::<(), polyroots::Error>(())
//! ```
//!
//! # What is promised
//!
//! - Each root is an exact root of a polynomial whose coefficients differ from the given ones by
//!   a relative [`backward_error_bound`] at most.
//! - Roots come in increasing order. A multiple root comes once, unless rounding in the
//!   coefficients has split it by more than that bound can explain.
//! - Zero leading coefficients lower the degree. Roots too large for an `f64` are left out, and
//!   those too small for one are rounded towards zero.
//! - The work is bounded for any input, and bad input gives an [`Error`].
//!
//! [`real_roots`] uses [`Isolation`]. The `companion` feature adds `Companion`, an unrelated and
//! slower [`RootFinder`] to check it against.

mod brent;
#[cfg(feature = "companion")]
mod companion;
mod isolation;
mod laguerre;
mod polynomial;

#[cfg(feature = "companion")]
pub use companion::Companion;
pub use isolation::Isolation;
pub use polynomial::{backward_error, backward_error_bound, evaluate};

/// The highest degree accepted. Long before it, coefficients stop saying much about the roots.
pub const MAX_DEGREE: usize = 100;

/// Why a polynomial's roots cannot be listed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A coefficient is NaN or infinite.
    #[error("the coefficient of x^{power} is not finite")]
    NotFinite {
        /// The power of x that it multiplies.
        power: usize,
    },
    /// There is no coefficient other than zero.
    #[error("the polynomial is zero, so every number is a root")]
    ZeroPolynomial,
    /// The degree is above [`MAX_DEGREE`].
    #[error("degree {degree} is above the limit of {MAX_DEGREE}")]
    DegreeTooHigh {
        /// The degree, without zero leading coefficients.
        degree: usize,
    },
    /// No scaling keeps all the coefficients clear of overflow and underflow.
    #[error("the nonzero coefficients span more than 500 orders of magnitude")]
    RangeTooWide,
    /// The eigensolver of the companion-matrix finder failed.
    #[error("the eigenvalues of the companion matrix could not be computed")]
    Eigenvalues,
}

/// A method that finds the real roots of a polynomial.
pub trait RootFinder {
    /// The distinct real roots, in increasing order. The constant term comes first.
    fn real_roots(&self, coefficients: &[f64]) -> Result<Vec<f64>, Error>;
}

/// The distinct real roots of c₀ + c₁x + … + cₙxⁿ, in increasing order.
pub fn real_roots(coefficients: &[f64]) -> Result<Vec<f64>, Error> {
    Isolation.real_roots(coefficients)
}
