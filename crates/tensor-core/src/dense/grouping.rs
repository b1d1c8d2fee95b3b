//! Any tensor seen as one of order three, in memory order.

use std::ops::Range;

use faer::{Mat, MatMut, MatRef};

use super::{Dense, convert};
use crate::parallel::runs;
use crate::{Layout, Scalar};

/// The slowest mode (lead), the modes after it (middle, perhaps none) and the fastest ones (right).
/// The entries then form a row-major matrix of `lead · middle` rows and `right` columns.
#[derive(Debug, Clone)]
pub(super) struct Grouping {
    /// Every mode, from the slowest to the fastest unless rotated.
    pub modes: Vec<usize>,
    /// The place in `modes` of the first right mode.
    pub split: usize,
    pub lead: usize,
    pub middle: usize,
    pub right: usize,
    /// How many places a tensor of order three has had its modes rotated from memory order.
    pub turn: usize,
}

impl Grouping {
    /// The squarest matrix whose groups' Khatri–Rao products stay small beside the tensor.
    pub fn new(shape: &[usize], layout: Layout, rank: usize) -> Self {
        let modes: Vec<_> = (0..shape.len()).map(|axis| layout.axis(axis, shape.len())).collect();
        let length = |modes: &[usize]| modes.iter().map(|&mode| shape[mode]).product::<usize>();
        let (lead, allowed) = (length(&modes[..1]), (length(&modes) / 16).max(1 << 20));
        let lengths = |split: usize| (length(&modes[1..split]), length(&modes[split..]));
        let cost = |&split: &usize| {
            let (middle, right) = lengths(split);
            (((middle + right) * rank).max(allowed), lead * middle + 2 * right)
        };
        let split = (1..shape.len()).min_by_key(cost).unwrap_or(1);
        let (middle, right) = lengths(split);
        Self { modes, split, lead, middle, right, turn: 0 }
    }

    /// The three modes in their cyclic memory order, from `first` on.
    pub fn rotated(shape: &[usize], layout: Layout, first: usize) -> Self {
        assert_eq!(shape.len(), 3, "only a tensor of order three can be rotated");
        let turn = layout.axis(first, 3);
        let modes = [0, 1, 2].map(|place| layout.axis((turn + place) % 3, 3));
        let [lead, middle, right] = modes.map(|mode| shape[mode]);
        Self { modes: modes.into(), split: 2, lead, middle, right, turn }
    }

    pub fn middle_modes(&self) -> &[usize] {
        &self.modes[1..self.split]
    }

    pub fn right_modes(&self) -> &[usize] {
        &self.modes[self.split..]
    }

    pub fn rows(&self) -> usize {
        self.lead * self.middle
    }

    /// Rows per matrix product: enough to run at full speed, few enough to stay in cache.
    pub fn chunk_rows(&self) -> usize {
        (super::TILE / self.right).clamp(640, 4096)
    }

    /// Slabs of the leading mode per matrix product. Slabs of the fastest mode share cache lines.
    pub fn chunk_slabs(&self) -> usize {
        let least = if self.turn == 2 { 8 } else { 1 };
        (self.chunk_rows() / self.middle).max(least).min(self.lead)
    }

    /// Visits the rows of some slabs of the leading mode, as [`Dense::tiles`] does.
    pub fn slab_tiles<C: Scalar>(
        &self,
        tensor: &Dense<C::Wide>,
        slabs: Range<usize>,
        thin: bool,
        buffer: &mut Vec<C>,
        visit: &mut dyn FnMut(usize, usize, MatRef<C>),
    ) {
        let rows = slabs.start * self.middle..slabs.end * self.middle;
        match self.turn {
            0 => tensor.tiles(self.right, (rows, 0..self.right), thin, buffer, visit),
            1 => {
                // Rows that lie a whole slab apart would slow the product more than a copy does.
                buffer.resize(self.right * rows.len(), C::zero());
                for (i, out) in buffer.chunks_mut(rows.len()).enumerate() {
                    tensor.read(i * self.rows() + rows.start, out);
                }
                visit(0, 0, MatRef::from_column_major_slice(buffer, rows.len(), self.right));
            }
            _ => {
                let (size, count) = (self.middle * self.right, slabs.len());
                buffer.resize(size * count, C::zero());
                let mut scatter = |first: usize, slab: usize, tile: MatRef<C>| {
                    for (i, fibre) in (first..).zip(tile.row_iter()) {
                        let places = buffer[slab * size + i..].iter_mut().step_by(size);
                        places.zip(fibre.iter()).for_each(|(out, &x)| *out = x);
                    }
                };
                tensor.tiles(self.lead, (0..size, slabs), true, &mut Vec::new(), &mut scatter);
                let all = MatRef::from_row_major_slice(buffer, rows.len(), self.right);
                runs(0..rows.len(), self.chunk_rows())
                    .for_each(|run| visit(run.start, 0, all.get(run, ..)));
            }
        }
    }
}

/// The Khatri–Rao product of the factors of `modes`, the last changing fastest; ones for no mode.
pub(super) fn khatri_rao<C: Scalar>(factors: &[Mat<C::Wide>], modes: &[usize]) -> Mat<C> {
    let Some((&first, rest)) = modes.split_first() else {
        return Mat::from_fn(1, factors[0].ncols(), |_, _| C::one());
    };
    rest.iter().fold(convert(factors[first].as_ref()), |slow, &mode| {
        let fast = convert(factors[mode].as_ref());
        let mut product = Mat::zeros(slow.nrows() * fast.nrows(), fast.ncols());
        khatri_rao_rows(&slow, &fast, 0..product.nrows(), product.as_mut());
        product
    })
}

/// Writes some rows of the Khatri–Rao product of two matrices.
pub(super) fn khatri_rao_rows<C: Scalar>(
    slow: &Mat<C>,
    fast: &Mat<C>,
    rows: Range<usize>,
    out: MatMut<C>,
) {
    let (kernels, length) = (C::kernels(), fast.nrows());
    for (r, out) in out.col_iter_mut().enumerate() {
        let out = out.try_as_col_major_mut().expect("a column-major matrix").as_slice_mut();
        let (slow, fast) = (slow.col_as_slice(r), fast.col_as_slice(r));
        if length == 1 {
            kernels.set_scaled(out, fast[0], &slow[rows.clone()]);
            continue;
        }
        let (mut done, mut within) = (0, rows.start % length);
        for &scale in &slow[rows.start / length..rows.end.div_ceil(length)] {
            let count = (length - within).min(rows.len() - done);
            kernels.set_scaled(&mut out[done..done + count], scale, &fast[within..within + count]);
            (done, within) = (done + count, 0);
        }
    }
}
