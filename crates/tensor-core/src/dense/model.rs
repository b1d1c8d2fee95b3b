//! A CP model's entries, formed a tile at a time, and their distance from a tensor's.

use std::ops::Range;

use faer::{Accum, Conj, Mat, MatMut};
use rayon::prelude::*;

use super::grouping::{Grouping, khatri_rao, khatri_rao_rows};
use super::{Dense, TILE, with_entries};
use crate::parallel::{pieces, reduce, runs};
use crate::{Layout, Reading, Scalar, Tensor, Wide};

/// The three matrices whose product gives the entries of a model.
struct Expansion<W> {
    groups: Grouping,
    lead: Mat<W>,
    middle: Mat<W>,
    right: Mat<W>,
}

impl<W: Wide> Expansion<W> {
    fn new(shape: &[usize], layout: Layout, factors: &[Mat<W>]) -> Self {
        let fits = factors.iter().map(Mat::nrows).eq(shape.iter().copied());
        assert!(fits, "the factors do not fit the tensor");
        let groups = Grouping::new(shape, layout, factors[0].ncols());
        Self {
            lead: khatri_rao(factors, &groups.modes[..1]),
            middle: khatri_rao(factors, groups.middle_modes()),
            right: khatri_rao(factors, groups.right_modes()),
            groups,
        }
    }

    fn pieces(&self) -> usize {
        pieces(self.groups.rows() * self.groups.right * self.right.ncols().max(4))
    }

    /// Visits the entries in `rows` as contiguous runs, each with its offset in memory.
    fn visit(&self, rows: Range<usize>, visit: &mut dyn FnMut(usize, &[W])) {
        let (width, rank) = (self.groups.right, self.right.ncols());
        let tile_width = width.min(TILE / 8);
        let tile_rows = (TILE / 2 / tile_width).max(rank).min(rows.len());
        let mut left = Mat::zeros(tile_rows, rank);
        let mut buffer = vec![W::zero(); tile_rows * tile_width];
        for down in runs(rows, tile_rows) {
            khatri_rao_rows(&self.lead, &self.middle, down.clone(), left.get_mut(..down.len(), ..));
            for across in runs(0..width, tile_width) {
                let tile = &mut buffer[..down.len() * across.len()];
                W::kernels().product(
                    MatMut::from_column_major_slice_mut(tile, across.len(), down.len()),
                    Accum::Replace,
                    (self.right.get(across.clone(), ..), Conj::No),
                    (left.get(..down.len(), ..).transpose(), Conj::No),
                );
                let run = if across.len() == width { tile.len() } else { across.len() };
                for (row, values) in down.clone().zip(tile.chunks(run)) {
                    visit(row * width + across.start, values);
                }
            }
        }
    }
}

/// Fills `out` with the model whose weights are in its factors.
pub(crate) fn write_model<T: Scalar>(out: &mut Tensor<T>, factors: &[Mat<T::Wide>]) {
    write_runs(out, factors, &|_, values, out| {
        out.iter_mut().zip(values).for_each(|(out, &value)| *out = T::from_wide(value));
        0.0
    });
}

/// Turns a run of a model's entries, at an offset in memory, into the same run of a tensor.
type WriteRun<'a, T> = &'a (dyn Fn(usize, &[<T as Scalar>::Wide], &mut [T]) -> f64 + Sync);

/// Writes all of `out`, and sums what `write` returns.
pub(super) fn write_runs<T: Scalar>(
    out: &mut Tensor<T>,
    factors: &[Mat<T::Wide>],
    write: WriteRun<T>,
) -> f64 {
    if out.data().is_empty() {
        return 0.0;
    }
    let model = Expansion::new(out.shape(), out.layout(), factors);
    let data = out.data_mut();
    let (rows, width) = (model.groups.rows(), model.groups.right);
    let share = rows.div_ceil(model.pieces());
    let part = |(number, out): (usize, &mut [T])| {
        let (first, mut total) = (number * share, 0.0);
        model.visit(first..first + out.len() / width, &mut |offset, values| {
            total += write(offset, values, &mut out[offset - first * width..][..values.len()]);
        });
        total
    };
    if share == rows {
        return part((0, data));
    }
    let totals: Vec<_> = data.par_chunks_mut(share * width).enumerate().map(part).collect();
    totals.into_iter().sum()
}

/// Sums a function of each run of a model's entries and of its offset in memory.
pub(super) fn sum_runs<W: Wide>(
    shape: &[usize],
    layout: Layout,
    factors: &[Mat<W>],
    evaluate: &(dyn Fn(usize, &[W]) -> f64 + Sync),
) -> f64 {
    let model = Expansion::new(shape, layout, factors);
    let part = |rows| {
        let mut total = 0.0;
        model.visit(rows, &mut |offset, values| total += evaluate(offset, values));
        total
    };
    reduce(0..model.groups.rows(), model.pieces(), &part, &|a, b| a + b)
}

/// Writes the error of each entry in a run of a model's entries, at an offset in memory.
type WriteErrors<'a, W> = &'a (dyn Fn(usize, &[W], &mut [f64]) + Sync);

/// Sums the errors of a model's entries within each slice of each mode.
pub(super) fn sum_slices<W: Wide>(
    shape: &[usize],
    layout: Layout,
    factors: &[Mat<W>],
    write_errors: WriteErrors<W>,
) -> Vec<Vec<f64>> {
    let model = Expansion::new(shape, layout, factors);
    let (&fastest, slower) = model.groups.modes.split_last().expect("a mode");
    let part = |rows| {
        let mut sums: Vec<_> = shape.iter().map(|&length| vec![0.0; length]).collect();
        let mut buffer = Vec::new();
        model.visit(rows, &mut |mut offset, values| {
            buffer.resize(values.len(), 0.0);
            write_errors(offset, values, &mut buffer);
            let mut errors = &buffer[..];
            while !errors.is_empty() {
                let (mut fibre, within) = (offset / shape[fastest], offset % shape[fastest]);
                let count = errors.len().min(shape[fastest] - within);
                let mut total = 0.0;
                for (sum, error) in sums[fastest][within..].iter_mut().zip(errors) {
                    *sum += error;
                    total += error;
                }
                for &mode in slower.iter().rev() {
                    sums[mode][fibre % shape[mode]] += total;
                    fibre /= shape[mode];
                }
                (offset, errors) = (offset + count, &errors[count..]);
            }
        });
        sums
    };
    reduce(0..model.groups.rows(), model.pieces(), &part, &|mut left, right| {
        left.iter_mut().flatten().zip(right.iter().flatten()).for_each(|(a, b)| *a += b);
        left
    })
}

impl<W: Wide> Dense<'_, W> {
    pub fn squared_distance(&self, factors: &[Mat<W>]) -> f64 {
        sum_runs(self.shape, self.layout, factors, &|offset, values| {
            self.run_distance(offset, values)
        })
    }

    pub fn slice_distances(&self, factors: &[Mat<W>]) -> Vec<Vec<f64>> {
        fn write_errors<T: Scalar>(data: &[T], values: &[T::Wide], errors: &mut [f64]) {
            for ((error, entry), &value) in errors.iter_mut().zip(data).zip(values) {
                *error = if entry.is_missing() { 0.0 } else { (entry.widen() - value).abs2() };
            }
        }
        sum_slices(self.shape, self.layout, factors, &|offset, values, errors| {
            with_entries!(self, |data| write_errors(&data[offset..], values, errors))
        })
    }

    /// Fills `out` with this tensor, and with the model where this tensor is NaN. Returns the
    /// [`squared_distance`](Self::squared_distance).
    pub fn impute<T: Scalar<Wide = W>>(&self, factors: &[Mat<W>], out: &mut Tensor<T>) -> f64 {
        assert!(out.shape() == self.shape && out.layout() == self.layout);
        let stored = self.with_reading(Reading::Values);
        write_runs(out, factors, &|offset, values, out| {
            stored.read(offset, out);
            T::kernels().fill_missing(out, values);
            self.run_distance(offset, values)
        })
    }

    fn run_distance(&self, offset: usize, values: &[W]) -> f64 {
        fn distance<T: Scalar>(data: &[T], values: &[T::Wide]) -> f64 {
            T::kernels().squared_distance(&data[..values.len()], values)
        }
        with_entries!(self, |data| distance(&data[offset..], values))
    }
}
