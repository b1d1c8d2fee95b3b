//! The subproblem of a factor `Q · diag(scales)` with orthonormal `Q`.

use orthoopt::{Options, minimize};
use tensor_core::linalg::{add_scaled, column_norms, conjugate, inner, scale_columns};
use tensor_core::{Mat, MatMut, MatRef, Wide};

use super::Subproblem;
use super::descent::Descent;
use crate::constraint::Orthogonality;
use crate::error::Error;

/// The steps on the Stiefel manifold between two passes over the tensor.
const MAX_STIEFEL_STEPS: usize = 20;

impl<W: Wide> Subproblem<'_, W> {
    /// Updates `Q`, and then the scales.
    pub(super) fn solve_orthogonal(&self, factor: &mut Mat<W>) -> Result<(), Error> {
        let scales = column_norms(factor);
        let frame = if self.is_masked || self.constraints.smoothness.is_some() {
            self.minimize_on_stiefel(&Orthogonality::solve_procrustes(factor)?, &scales)?
        } else {
            // The quadratic term does not depend on `Q`.
            let mut target = self.rhs.clone();
            scale_columns(&mut target, |r| scales[r]);
            Orthogonality::solve_procrustes(&target)?
        };
        factor.copy_from(&frame);
        scale_columns(factor, |r| scales[r]);
        let (directions, mut descent) = (conjugate(&frame), Descent::new(self, factor));
        (0..scales.len())
            .for_each(|r| _ = descent.update_column(r, Some(directions.col_as_slice(r))));
        Ok(())
    }

    fn minimize_on_stiefel(&self, start: &Mat<W>, scales: &[f64]) -> Result<Mat<W>, Error> {
        if W::COMPLEX {
            let feature = "orthogonal with smooth, missing entries or entry weights";
            return Err(Error::unsupported(feature, "real data, not complex"));
        }
        let (length, rank) = start.shape();
        let mut objective = |frame: MatRef<f64>, mut gradient: MatMut<f64>| {
            let factor = Mat::from_fn(length, rank, |i, r| W::real(frame[(i, r)] * scales[r]));
            let mut excess = self.multiply(&factor);
            add_scaled(&mut excess, -1.0, &self.rhs);
            gradient.copy_from(Mat::from_fn(length, rank, |i, r| {
                2.0 * scales[r] * excess[(i, r)].re()
            }));
            inner(&factor, &excess) - inner(&factor, &self.rhs)
        };
        let options = Options {
            max_iterations: MAX_STIEFEL_STEPS,
            relative_tolerance: 0.0,
            ..Options::default()
        };
        let start = Mat::from_fn(length, rank, |i, r| start[(i, r)].re());
        let solution = minimize(&mut objective, start.as_ref(), &options)
            .map_err(|_| tensor_core::Error::Decomposition("update of an orthogonal factor"))?;
        Ok(Mat::from_fn(length, rank, |i, r| W::real(solution.point[(i, r)])))
    }
}
