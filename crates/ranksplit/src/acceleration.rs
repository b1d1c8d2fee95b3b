//! Anderson acceleration of the sweeps, in coordinates that depend on the subspaces and not on
//! their bases. It only proposes: the caller refuses a point that raises the cost.

use cpd::internal::Anderson;
use tensor_core::linalg::{gram, invert_gram, product, stacked, unstacked};
use tensor_core::{Mat, Wide};

use crate::frame::Frame;

const MEMORY: usize = 8;

/// Points are single columns, with the coordinates of every span one after the other.
pub(crate) struct Acceleration<W> {
    anchor: Vec<Mat<W>>,
    /// Where the latest sweep began.
    point: Mat<W>,
    history: Anderson<W>,
}

impl<W: Wide> Acceleration<W> {
    pub fn new(frames: &[Frame<W>]) -> Self {
        let anchor: Vec<_> = spans(frames).cloned().collect();
        Self { point: stacked(&anchor), anchor, history: Anderson::new(MEMORY) }
    }

    /// A better place for the next sweep to begin than `frames`, where the latest one ended.
    pub fn propose(&mut self, frames: &[Frame<W>]) -> Option<Vec<Frame<W>>> {
        // The basis B of a span for which anchorᴴ B is the identity.
        let chart = |(span, anchor): (&Mat<W>, &Mat<W>)| {
            let overlap = product(anchor.adjoint(), span);
            Some(product(span, product(invert_gram(&gram(&overlap)).ok()?, overlap.adjoint())))
        };
        let charts: Vec<_> = spans(frames).zip(&self.anchor).map(chart).collect::<Option<_>>()?;
        let end = stacked(&charts);
        let start = std::mem::replace(&mut self.point, end.clone());
        self.point = self.history.extrapolate(start, end)?;

        let spans = unstacked(&self.point, &self.anchor);
        spans.chunks(2).map(|pair| Frame::new(&pair[0], &pair[1]).ok()).collect()
    }
}

fn spans<W>(frames: &[Frame<W>]) -> impl Iterator<Item = &Mat<W>> {
    frames.iter().flat_map(|frame| [&frame.dual, &frame.basis])
}
