//! The two ways to improve the frame of one mode while the others stay.

mod exact;
mod overlap;
mod paper;

pub(crate) use exact::Exact;
pub(crate) use paper::Paper;
use tensor_core::{Error, Wide};

use crate::frame::Frame;
use crate::iterate::ModeProblem;

pub(crate) trait Update<W: Wide> {
    /// A frame for `mode` whose cost is no higher than that of the problem's.
    fn improve(&self, mode: usize, problem: &ModeProblem<W>) -> Result<Frame<W>, Error>;

    /// Whether the sweeps are extrapolated.
    fn is_accelerated(&self) -> bool;
}
