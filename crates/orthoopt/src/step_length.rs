//! Barzilai–Borwein step lengths.

use faer::Mat;

use crate::dense::inner;

/// Chooses between the two Barzilai–Borwein lengths, ⟨S,S⟩/⟨S,D⟩ (long) and ⟨S,D⟩/⟨D,D⟩ (short),
/// for a move S that changed the gradient by D.
///
/// Where the two nearly agree, the gradient is close to an eigenvector of the Hessian, and the
/// long one removes it. Otherwise the lesser of the last two short ones damps the stiff directions.
/// This adaptive rule (ABBmin, with a moving threshold) needs fewer steps than taking them in turn
/// on ill-conditioned problems, and a few more on easy ones.
pub(crate) struct BarzilaiBorwein {
    last_short: f64,
    threshold: f64,
}

impl BarzilaiBorwein {
    pub fn new() -> Self {
        Self { last_short: f64::INFINITY, threshold: 0.5 }
    }

    /// The next length, unless the move showed no curvature.
    pub fn next(&mut self, moved: &Mat<f64>, gradient_change: &Mat<f64>) -> Option<f64> {
        let (s, d) = (moved.as_ref(), gradient_change.as_ref());
        let curvature = inner(s, d).abs();
        let (long, short) = (inner(s, s) / curvature, curvature / inner(d, d));
        if !(long.is_normal() && short.is_normal()) {
            return None;
        }
        let last_short = std::mem::replace(&mut self.last_short, short);
        if short < self.threshold * long {
            self.threshold *= 0.9;
            Some(short.min(last_short))
        } else {
            self.threshold *= 1.1;
            Some(long)
        }
    }
}
