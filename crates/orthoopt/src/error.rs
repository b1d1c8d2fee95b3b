/// Why a minimisation could not start or go on.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The matrix has no columns, or more columns than rows.
    #[error("a frame needs from 1 to as many columns as rows, but this one is {rows}×{columns}")]
    NotAFrame {
        /// Its number of rows.
        rows: usize,
        /// Its number of columns.
        columns: usize,
    },
    /// The columns are too far from orthonormal for rounding to be the cause.
    #[error("the frame's columns are not orthonormal: ‖XᵀX − I‖ is {drift:.1e}")]
    NotOrthonormal {
        /// ‖XᵀX − I‖ in the Frobenius norm.
        drift: f64,
    },
    /// A matrix does not fit the others.
    #[error("the {name} is {}×{}, but must be {}×{}", found.0, found.1, expected.0, expected.1)]
    Shape {
        /// Which matrix it is.
        name: &'static str,
        /// Its rows and columns.
        found: (usize, usize),
        /// The rows and columns that would fit.
        expected: (usize, usize),
    },
    /// The objective returned NaN or −∞, or +∞ at the start.
    #[error("the objective's value is not finite")]
    ValueNotFinite,
    /// The gradient holds NaN or an infinity.
    #[error("the objective's gradient is not finite")]
    GradientNotFinite,
    /// A tolerance is negative or NaN.
    #[error("a tolerance must be zero or more, not {0}")]
    Tolerance(f64),
    /// The step is not finite, or so long that rounding swamps it.
    #[error("a step of length {0:e} along this gradient cannot be computed")]
    StepLength(f64),
}

impl Error {
    pub(crate) fn check_shape(
        name: &'static str,
        found: (usize, usize),
        expected: (usize, usize),
    ) -> Result<(), Self> {
        if found == expected { Ok(()) } else { Err(Self::Shape { name, found, expected }) }
    }
}
