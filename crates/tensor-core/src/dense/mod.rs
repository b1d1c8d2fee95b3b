//! The contractions of a tensor in contiguous memory.

mod grouping;
mod model;
mod operator;
mod products;
mod statistics;
mod tree;
mod weighted;

use std::any::Any;
use std::ops::Range;

use faer::{Mat, MatRef};
use rayon::prelude::*;

pub(crate) use model::write_model;
pub use weighted::WeightedTensor;

use crate::{Layout, Reading, Scalar, TensorView, View, Wide};

/// Entries that are converted at once, few enough to stay in cache.
const TILE: usize = 1 << 15;

/// A [`View`] of entries of either precision, which are converted a tile at a time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dense<'a, W: Wide> {
    entries: Entries<'a, W>,
    shape: &'a [usize],
    layout: Layout,
    single: bool,
    reading: Reading,
}

#[derive(Debug, Clone, Copy)]
enum Entries<'a, W: Wide> {
    Wide(&'a [W]),
    Narrow(&'a [W::Narrow]),
}

/// Runs `$body` with `$data` bound to the entries in their own type.
macro_rules! with_entries {
    ($dense:expr, |$data:ident| $body:expr) => {
        match $dense.entries {
            $crate::dense::Entries::Wide($data) => $body,
            $crate::dense::Entries::Narrow($data) => $body,
        }
    };
}

/// Calls a method whose type parameter is the scalar of the arithmetic.
macro_rules! in_precision {
    ($dense:expr, $receiver:ident.$method:ident($($argument:expr),*)) => {
        if $dense.single {
            $receiver.$method::<W::Narrow>($($argument),*)
        } else {
            $receiver.$method::<W>($($argument),*)
        }
    };
}

use {in_precision, with_entries};

impl<'a, W: Wide> Dense<'a, W> {
    fn new<T: Scalar<Wide = W>>(tensor: TensorView<'a, T>, view: View<'a>) -> Self {
        let entries = if is_wide::<T>() {
            Entries::Wide(bytemuck::cast_slice(tensor.data()))
        } else {
            Entries::Narrow(bytemuck::cast_slice(tensor.data()))
        };
        let View { shape, single_precision, reading } = view;
        Self { entries, shape, layout: tensor.layout(), single: single_precision, reading }
    }

    fn size(&self) -> usize {
        with_entries!(self, |data| data.len())
    }

    fn with_reading(self, reading: Reading) -> Self {
        Self { reading, ..self }
    }

    /// The entries, if arithmetic in `C` can use them as they are.
    fn direct<C: Scalar<Wide = W>>(&self) -> Option<&'a [C]> {
        let same = matches!(self.entries, Entries::Wide(_)) == is_wide::<C>();
        (same && self.reading == Reading::Values)
            .then(|| with_entries!(self, |data| bytemuck::cast_slice(data)))
    }

    /// Converts the run of entries that starts at `offset`.
    fn read<C: Scalar<Wide = W>>(&self, offset: usize, out: &mut [C]) {
        fn read<T: Scalar, C: Scalar>(data: &[T], out: &mut [C], reading: Reading) {
            if is_wide::<C>() {
                T::kernels().read_wide(bytemuck::cast_slice_mut(out), data, reading);
            } else {
                T::kernels().read_narrow(bytemuck::cast_slice_mut(out), data, reading);
            }
        }
        with_entries!(self, |data| read(&data[offset..offset + out.len()], out, self.reading));
    }

    /// Converts all entries.
    fn read_all<C: Scalar<Wide = W>>(&self, out: &mut [C]) {
        let run_length = out.len().div_ceil(crate::parallel::pieces(out.len())).max(1);
        out.par_chunks_mut(run_length)
            .enumerate()
            .for_each(|(index, run)| self.read(index * run_length, run));
    }

    /// Visits a block of the entries, seen as a row-major matrix `width` wide, in tiles with
    /// their first row and column inside the block. `thin` work gains from tiles that stay in
    /// cache, and other work from large ones.
    fn tiles<C: Scalar<Wide = W>>(
        &self,
        width: usize,
        (rows, columns): (Range<usize>, Range<usize>),
        thin: bool,
        buffer: &mut Vec<C>,
        visit: &mut dyn FnMut(usize, usize, MatRef<C>),
    ) {
        if let Some(data) = self.direct() {
            let all = MatRef::from_row_major_slice(data, data.len() / width, width);
            return visit(
                0,
                0,
                all.submatrix(rows.start, columns.start, rows.len(), columns.len()),
            );
        }
        let most = if thin { TILE } else { 8 * TILE };
        let tile_width = columns.len().min(most / rows.len().clamp(1, most.isqrt()));
        for across in crate::parallel::runs(columns.clone(), tile_width) {
            for down in crate::parallel::runs(rows.clone(), most / across.len()) {
                let size = down.len() * across.len();
                buffer.resize(size.max(buffer.len()), C::zero());
                let tile = &mut buffer[..size];
                if across.len() == width {
                    self.read(down.start * width, tile);
                } else {
                    for (row, out) in down.clone().zip(tile.chunks_mut(across.len())) {
                        self.read(row * width + across.start, out);
                    }
                }
                let tile = MatRef::from_row_major_slice(tile, down.len(), across.len());
                visit(down.start - rows.start, across.start - columns.start, tile);
            }
        }
    }
}

fn is_wide<T: Scalar>() -> bool {
    size_of::<T>() == size_of::<T::Wide>()
}

/// Whether a product with this many columns is limited by reading rather than by arithmetic.
fn is_thin(columns: usize) -> bool {
    columns <= 32
}

/// Converts a matrix to another precision.
fn convert<T: Scalar, U: Scalar<Wide = T::Wide>>(matrix: MatRef<T>) -> Mat<U> {
    let mut out = Mat::zeros(matrix.nrows(), matrix.ncols());
    faer::zip!(&mut out, matrix).for_each(|faer::unzip!(out, x)| *out = U::from_wide(x.widen()));
    out
}

/// The matrix in double precision, without a copy if it is that already.
fn widened<T: Scalar>(matrix: Mat<T>) -> Mat<T::Wide> {
    let mut matrix = Some(matrix);
    let same = (&mut matrix as &mut dyn Any).downcast_mut().and_then(Option::take);
    same.or_else(|| Some(convert(matrix?.as_ref()))).expect("one of the two")
}

/// `out += part`, in the precision of `out`.
fn add_into<T: Scalar, U: Scalar<Wide = T::Wide>>(out: faer::MatMut<U>, part: MatRef<T>) {
    faer::zip!(out, part).for_each(|faer::unzip!(out, x)| *out += U::from_wide(x.widen()));
}

fn sum<T: Scalar>(mut left: Mat<T>, right: Mat<T>) -> Mat<T> {
    add_into(left.as_mut(), right.as_ref());
    left
}

/// `out += lhs · rhs`, on this thread.
fn add_product<C: Scalar>(out: faer::MatMut<C>, lhs: MatRef<C>, rhs: MatRef<C>) {
    C::kernels().product(out, faer::Accum::Add, (lhs, faer::Conj::No), (rhs, faer::Conj::No));
}
