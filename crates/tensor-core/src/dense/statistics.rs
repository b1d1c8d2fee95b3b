//! Norms, and the scan of every entry that precedes a job.

use super::{Dense, TILE, with_entries};
use crate::parallel::{pieces, reduce, runs};
use crate::{Reading, Scalar, TensorStatistics, Wide};

impl<W: Wide> Dense<'_, W> {
    pub fn squared_norm(&self) -> f64 {
        fn squared_norm<T: Scalar>(data: &[T]) -> f64 {
            T::kernels().squared_norm(data)
        }
        let part = |range| {
            let mut buffer = Vec::new();
            let run_norm = |run: std::ops::Range<usize>| {
                if self.reading == Reading::Values {
                    return with_entries!(self, |data| squared_norm(&data[run]));
                }
                buffer.resize(run.len(), W::zero());
                self.read(run.start, &mut buffer);
                squared_norm(&buffer)
            };
            runs(range, TILE / 8).map(run_norm).sum()
        };
        reduce(0..self.size(), pieces(4 * self.size()), &part, &|a: f64, b| a + b)
    }

    pub fn compute_statistics(&self) -> TensorStatistics {
        let (mut squares, mut missing) = (self.squared_norm(), 0);
        if squares.is_nan() {
            missing = self.size() - self.with_reading(Reading::Mask).squared_norm() as usize;
            squares = self.with_reading(Reading::ZeroFilled).squared_norm();
        }
        if (1e-250..1e250).contains(&squares) {
            return TensorStatistics { norm: squares.sqrt(), missing, infinite: None };
        }
        with_entries!(self, |data| {
            let sizes = || data.iter().map(|x| x.widen().re().hypot(x.widen().im()));
            let finite = || sizes().filter(|size| size.is_finite());
            let largest = finite().fold(f64::MIN_POSITIVE, f64::max);
            TensorStatistics {
                norm: largest * finite().map(|size| (size / largest).powi(2)).sum::<f64>().sqrt(),
                missing,
                infinite: sizes()
                    .position(f64::is_infinite)
                    .map(|offset| self.layout.index_of(self.shape, offset)),
            }
        })
    }
}
