//! A matrix kept orthonormal in spite of rounding.

use faer::{Mat, MatRef};

use crate::Error;
use crate::dense::{add_product, copy, inner, product};

/// The ‖XᵀX − I‖ above which a frame is made orthonormal again.
pub(crate) const MAX_DRIFT: f64 = 1e-13;
/// The most drift that is put down to rounding, which may have been in single precision.
const REPAIRABLE_DRIFT: f64 = 1e-4;
/// Each repair squares the drift.
const REPAIRS: usize = 3;

#[derive(Clone)]
pub(crate) struct Frame {
    pub matrix: Mat<f64>,
    /// XᵀX − I, as of the last call of `restore`.
    pub excess: Mat<f64>,
    before_repair: Mat<f64>,
}

impl Frame {
    pub fn new(matrix: MatRef<'_, f64>) -> Result<Self, Error> {
        let (rows, columns) = matrix.shape();
        if columns == 0 || columns > rows {
            return Err(Error::NotAFrame { rows, columns });
        }
        let mut frame = Self {
            matrix: matrix.to_owned(),
            excess: Mat::zeros(columns, columns),
            before_repair: Mat::zeros(rows, columns),
        };
        frame.restore()?;
        Ok(frame)
    }

    /// Removes drift by Newton–Schulz steps X ← X − ½X(XᵀX − I), which lead to the nearest frame.
    pub fn restore(&mut self) -> Result<(), Error> {
        for _ in 0..REPAIRS {
            let drift = self.measure_drift();
            if drift <= MAX_DRIFT {
                return Ok(());
            }
            if drift.is_nan() || drift > REPAIRABLE_DRIFT {
                return Err(Error::NotOrthonormal { drift });
            }
            copy(&mut self.before_repair, &self.matrix);
            add_product(&mut self.matrix, -0.5, &self.before_repair, &self.excess);
        }
        self.measure_drift();
        Ok(())
    }

    fn measure_drift(&mut self) -> f64 {
        product(self.excess.as_mut(), self.matrix.transpose(), self.matrix.as_ref());
        for i in 0..self.excess.nrows() {
            self.excess[(i, i)] -= 1.0;
        }
        inner(self.excess.as_ref(), self.excess.as_ref()).sqrt()
    }
}
