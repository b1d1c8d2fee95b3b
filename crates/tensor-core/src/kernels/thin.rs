//! Real products of a large matrix with a few columns.
//!
//! A general matrix product packs its large operand first, which here costs more than the
//! arithmetic. These read it once, in place, as a handful of long streams for the prefetcher.

// Bounds checks in the tile would outnumber its multiply-adds.
#![allow(unsafe_code)]

use faer::traits::pulp::{Simd, WithSimd};
use faer::traits::{SimdArch, SimdCtx};
use faer::{MatMut, MatRef};

use crate::Scalar;
use crate::parallel::runs;

const MAX_COLUMNS: usize = 32;
/// Columns of the large matrix that are read at once when those are contiguous.
const PANEL: usize = 8;
/// Rows of the thin matrix that are packed at once, so that they stay in cache.
const DEPTH: usize = 512;

/// Whether this is faster than faer's product of `large` with so many `columns`.
pub(super) fn suits<T: Scalar>(large: MatRef<T>, columns: usize) -> bool {
    let (rows, depth) = large.shape();
    // With 512-bit vectors faer reads contiguous columns in place too, and short rows from cache.
    let streams_better = || large.row_stride() != 1 && rows.min(depth) >= 64 && columns > 1;
    !T::COMPLEX
        && columns <= MAX_COLUMNS
        && rows * depth >= 256
        && (!has_avx512() || streams_better())
}

fn has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// `out += large · thin`. The caller has checked the shapes.
pub(super) fn add_product<T: Scalar>(out: MatMut<T>, large: MatRef<T>, thin: MatRef<T>) {
    if !T::COMPLEX {
        T::Arch::default().dispatch(Product { out, large, thin });
    }
}

struct Product<'a, 'b, 'c, T> {
    out: MatMut<'a, T>,
    large: MatRef<'b, T>,
    thin: MatRef<'c, T>,
}

impl<T: Scalar> WithSimd for Product<'_, '_, '_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let simd = SimdCtx::<T, S>(T::simd_ctx(simd));
        let contiguous = self.large.row_stride() == 1 && self.out.row_stride() == 1;
        if contiguous && self.large.nrows() >= lanes::<T, S>() {
            self.down_columns(&simd);
        } else {
            self.along_rows(&simd);
        }
    }
}

const fn lanes<T: Scalar, S: Simd>() -> usize {
    size_of::<T::SimdVec<S>>() / size_of::<T>()
}

/// A start and the steps along two directions.
#[derive(Clone, Copy)]
struct Walk<T> {
    start: *const T,
    deeper: isize,
    across: isize,
}

impl<T: Scalar> Product<'_, '_, '_, T> {
    /// Vectors run down the large matrix's columns.
    #[inline(always)]
    fn down_columns<S: Simd>(&mut self, simd: &SimdCtx<T, S>) {
        let (rows, depth, lanes) = (self.large.nrows(), self.large.ncols(), lanes::<T, S>());
        let panels = depth.div_ceil(if self.thin.ncols() > 4 { 2 * PANEL } else { PANEL });
        for panel in 0..panels {
            // A panel takes every `panels`-th column, so each stream goes on in the next panel.
            let panel = (panel, panels, (depth - panel).div_ceil(panels));
            let mut row = 0;
            while row + 2 * lanes <= rows {
                self.column_tiles::<S, 2>(simd, row, 0, panel);
                row += 2 * lanes;
            }
            while row < rows {
                let start = row.min(rows - lanes);
                self.column_tiles::<S, 1>(simd, start, row - start, panel);
                row += lanes;
            }
        }
    }

    /// Adds to `V` vectors of rows from `row`, but for the first `done` rows, in every column.
    #[inline(always)]
    fn column_tiles<S: Simd, const V: usize>(
        &mut self,
        simd: &SimdCtx<T, S>,
        row: usize,
        done: usize,
        (first, step, depth): (usize, usize, usize),
    ) {
        let (large, thin, step) = (self.large, self.thin, step as isize);
        let vectors =
            Walk { start: large.ptr_at(row, first), deeper: step * large.col_stride(), across: 1 };
        let mut column = 0;
        while column < thin.ncols() {
            let scalars = Walk {
                start: thin.ptr_at(first, column),
                deeper: step * thin.row_stride(),
                across: thin.col_stride(),
            };
            macro_rules! add_tile {
                ($width:literal) => {
                    // SAFETY: rows `row..row + V·lanes`, columns `column..column + $width` and
                    // the panel's `depth` inner indices exist, and both row strides are one.
                    unsafe {
                        let tile = tile::<T, S, V, $width>(simd, vectors, scalars, depth);
                        for (j, sums) in tile.into_iter().enumerate() {
                            let out = self.out.ptr_at_mut(row, column + j);
                            if done == 0 {
                                for (v, sum) in sums.into_iter().enumerate() {
                                    let out = out.cast::<T::SimdVec<S>>().add(v);
                                    let sum = T::simd_add(&simd.0, out.read_unaligned(), sum);
                                    out.write_unaligned(sum);
                                }
                            } else {
                                for i in done..lanes::<T, S>() {
                                    *out.add(i) += *sums.as_ptr().cast::<T>().add(i);
                                }
                            }
                        }
                    }
                };
            }
            let left = thin.ncols() - column;
            let width = if (6..=8).contains(&left) { left / 2 } else { left.min(5) };
            match width {
                1 => add_tile!(1),
                2 => add_tile!(2),
                3 => add_tile!(3),
                4 => add_tile!(4),
                _ => add_tile!(5),
            }
            column += width;
        }
    }

    /// Vectors run along the rows of a padded copy of the thin matrix; any strides will do.
    #[inline(always)]
    fn along_rows<S: Simd>(&mut self, simd: &SimdCtx<T, S>) {
        let (depth, columns, lanes) = (self.thin.nrows(), self.thin.ncols(), lanes::<T, S>());
        let width = columns.next_multiple_of(lanes);
        let mut packed = vec![T::zero(); depth.min(DEPTH) * width];
        for inner in runs(0..depth, DEPTH) {
            for j in 0..columns {
                let column = self.thin.col(j).subrows(inner.start, inner.len());
                packed[j..].iter_mut().step_by(width).zip(column.iter()).for_each(|(p, x)| *p = *x);
            }
            let packed = (&packed[..inner.len() * width], width, inner.start);
            let done = match width / lanes {
                1 => self.row_tiles::<S, 8>(simd, 0, packed),
                3 => self.row_tiles::<S, 3>(simd, 0, packed),
                _ => self.row_tiles::<S, 5>(simd, 0, packed),
            };
            self.row_tiles::<S, 1>(simd, done, packed);
        }
    }

    /// Adds to as many rows from `first` as fill tiles of `H`, and returns the row after them.
    #[inline(always)]
    fn row_tiles<S: Simd, const H: usize>(
        &mut self,
        simd: &SimdCtx<T, S>,
        first: usize,
        (packed, width, inner): (&[T], usize, usize),
    ) -> usize {
        let (large, columns, lanes) = (self.large, self.out.ncols(), lanes::<T, S>());
        // A tile takes rows `tiles` apart, so each stream goes on in the next tile.
        let tiles = (large.nrows() - first) / H;
        for row in first..first + tiles {
            let scalars = Walk {
                start: large.ptr_at(row, inner),
                deeper: large.col_stride(),
                across: tiles as isize * large.row_stride(),
            };
            let mut column = 0;
            while column < columns {
                let start = packed[column..].as_ptr();
                let vectors = Walk { start, deeper: width as isize, across: 1 };
                macro_rules! add_tile {
                    ($vectors:literal) => {{
                        let count = (columns - column).min($vectors * lanes);
                        // SAFETY: the `H` rows exist, `packed` is padded to whole vectors, and
                        // only `count` columns are written.
                        unsafe {
                            let depth = packed.len() / width;
                            let tile = tile::<T, S, $vectors, H>(simd, vectors, scalars, depth);
                            for (h, sums) in tile.iter().enumerate() {
                                let out = self.out.ptr_at_mut(row + h * tiles, column);
                                for j in 0..count {
                                    *out.offset(j as isize * self.out.col_stride()) +=
                                        *sums.as_ptr().cast::<T>().add(j);
                                }
                            }
                        }
                        count
                    }};
                }
                column += match (width - column) / lanes {
                    1 => add_tile!(1),
                    3 if H == 3 => add_tile!(3),
                    _ => add_tile!(2),
                };
            }
        }
        first + tiles * H
    }
}

/// Sums `depth` outer products of `V` contiguous vectors with `H` scalars, in registers.
/// More than ten sums make the compiler spill some.
///
/// # Safety
/// Both walks must stay inside their matrices for `depth` steps.
#[inline(always)]
unsafe fn tile<T: Scalar, S: Simd, const V: usize, const H: usize>(
    simd: &SimdCtx<T, S>,
    vectors: Walk<T>,
    scalars: Walk<T>,
    depth: usize,
) -> [[T::SimdVec<S>; V]; H] {
    let zero = T::simd_splat(&simd.0, &T::zero());
    let mut sums = [[zero; V]; H];
    for k in 0..depth as isize {
        let mut loaded = [zero; V];
        for (v, vector) in loaded.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *vector = unsafe {
                vectors
                    .start
                    .offset(k * vectors.deeper)
                    .cast::<T::SimdVec<S>>()
                    .add(v)
                    .read_unaligned()
            };
        }
        for (h, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            let scalar =
                unsafe { &*scalars.start.offset(k * scalars.deeper + h as isize * scalars.across) };
            let scalar = T::simd_splat(&simd.0, scalar);
            for (sum, &vector) in sums.iter_mut().zip(&loaded) {
                *sum = T::simd_mul_add(&simd.0, vector, scalar, *sum);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    /// Also the shapes that `suits` leaves to faer on this processor.
    #[test]
    fn both_walks_match_the_triple_loop() {
        let entry = |i: usize, j: usize| ((3 * i + 7 * j) % 11) as f64 - 5.0;
        for (rows, depth) in [(3, 100), (13, 29), (61, 600), (150, 7)] {
            let (by_columns, by_rows) =
                (Mat::from_fn(rows, depth, entry), Mat::from_fn(depth, rows, |j, i| entry(i, j)));
            for columns in 1..=super::MAX_COLUMNS {
                let sum = |i, j| 1.0 + (0..depth).map(|k| entry(i, k) * entry(k, j)).sum::<f64>();
                for large in [by_columns.as_ref(), by_rows.transpose()] {
                    let mut out = Mat::ones(rows, columns);
                    super::add_product(
                        out.as_mut(),
                        large,
                        Mat::from_fn(depth, columns, entry).as_ref(),
                    );
                    assert!(out == Mat::from_fn(rows, columns, sum), "{rows}×{depth}×{columns}");
                }
            }
        }
    }
}
