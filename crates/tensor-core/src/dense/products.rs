//! Mode products and Gram matrices.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{Accum, Conj, Mat, MatMut, MatRef};

use super::{Dense, TILE, add_into, add_product, convert, in_precision, is_thin, sum, widened};
use crate::parallel::{pieces, reduce, reduce_rows, runs};
use crate::{Error, Reading, Scalar, Tensor, View, Wide};

/// The entries as `outer` row-major matrices of `length` by `inner`, each column a fibre of one mode.
#[derive(Clone, Copy)]
struct Fibres {
    outer: usize,
    length: usize,
    inner: usize,
}

impl Fibres {
    fn count(&self) -> usize {
        self.outer * self.inner
    }

    /// Cuts a range of fibres where a matrix ends: gives each matrix's number, and its columns.
    fn by_matrix(self, fibres: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        (fibres.start / self.inner..fibres.end.div_ceil(self.inner)).map(move |matrix| {
            let first = matrix * self.inner;
            (matrix, fibres.start.max(first) - first..(fibres.end - first).min(self.inner))
        })
    }
}

impl<W: Wide> Dense<'_, W> {
    pub fn contract(&self, mode: usize, matrix: MatRef<W>) -> Result<Tensor<W>, Error> {
        let mut shape = self.shape.to_vec();
        shape[mode] = matrix.ncols();
        let mut out = Tensor::zeros(&shape, self.layout)?;
        if self.size() > 0 && matrix.ncols() > 0 {
            in_precision!(self, self.contract_into(mode, matrix, out.data_mut()));
        }
        Ok(out)
    }

    pub fn gram(&self, mode: usize) -> Mat<W> {
        let mut gram = in_precision!(self, self.fibre_products(mode, None));
        for j in 0..gram.ncols() {
            (0..j).for_each(|i| gram[(i, j)] = gram[(j, i)].conj());
        }
        gram
    }

    pub fn cross_gram(&self, mode: usize, other: &Tensor<W>) -> Mat<W> {
        in_precision!(self, self.fibre_products(mode, Some(other)))
    }

    pub fn unfold(&self, mode: usize) -> Mat<W> {
        let fibres = self.fibres(mode);
        let mut out = Mat::zeros(fibres.length, fibres.count());
        self.fibre_tiles::<W>(
            fibres,
            0..fibres.count(),
            true,
            &mut Vec::new(),
            &mut |row, fibre, tile| {
                out.submatrix_mut(row, fibre, tile.nrows(), tile.ncols()).copy_from(tile);
            },
        );
        out
    }

    fn fibres(&self, mode: usize) -> Fibres {
        let (before, after) = (self.shape[..mode].iter(), self.shape[mode + 1..].iter());
        let (outer, inner) = match self.layout {
            crate::Layout::C => (before.product(), after.product()),
            crate::Layout::Fortran => (after.product(), before.product()),
        };
        Fibres { outer, length: self.shape[mode], inner }
    }

    /// Visits a range of fibres in tiles whose columns are parts of fibres, each with the index
    /// along the mode and the fibre at which it starts.
    fn fibre_tiles<C: Scalar<Wide = W>>(
        &self,
        fibres: Fibres,
        range: Range<usize>,
        thin: bool,
        buffer: &mut Vec<C>,
        visit: &mut dyn FnMut(usize, usize, MatRef<C>),
    ) {
        let Fibres { length, inner, .. } = fibres;
        if self.size() == 0 {
            return;
        }
        if inner == 1 {
            return self.tiles(
                length,
                (range.clone(), 0..length),
                thin,
                buffer,
                &mut |f, i, tile| visit(i, range.start + f, tile.transpose()),
            );
        }
        for (matrix, columns) in fibres.by_matrix(range) {
            let first = matrix * inner + columns.start;
            let block = (matrix * length..(matrix + 1) * length, columns);
            self.tiles(inner, block, thin, buffer, &mut |i, f, tile| visit(i, first + f, tile));
        }
    }

    fn contract_into<C: Scalar<Wide = W>>(&self, mode: usize, matrix: MatRef<W>, out: &mut [W]) {
        let (fibres, columns) = (self.fibres(mode), matrix.ncols());
        let matrix = convert::<W, C>(matrix);
        let thin = is_thin(columns.min(fibres.length));
        let chunk = if thin { 4096 } else { 640 };

        // `out` has one row per fibre, from `first` on.
        let fill = |first: usize, mut out: MatMut<W>, buffer: &mut Vec<C>, partial: &mut Mat<C>| {
            for run in runs(0..out.nrows(), chunk) {
                let range = first + run.start..first + run.end;
                let out = out.rb_mut().subrows_mut(run.start, run.len());
                let mut add_run = |mut out: MatMut<C>| {
                    self.fibre_tiles(fibres, range.clone(), thin, buffer, &mut |i, fibre, tile| {
                        let out = out.rb_mut().subrows_mut(fibre - range.start, tile.ncols());
                        add_product(out, tile.transpose(), matrix.get(i..i + tile.nrows(), ..));
                    });
                };
                // A partial sum in cache spares the output a read of memory that is still unmapped.
                partial.resize_with(run.len(), columns, |_, _| C::zero());
                (0..columns).for_each(|j| partial.col_as_slice_mut(j).fill(C::zero()));
                add_run(partial.as_mut());
                faer::zip!(out, &*partial).for_each(|faer::unzip!(out, x)| *out = x.widen());
            }
        };

        let pieces = pieces(self.size() * columns.max(4));
        let whole =
            |first: usize, out: MatMut<W>| fill(first, out, &mut Vec::new(), &mut Mat::new());
        if fibres.inner == 1 {
            let out = MatMut::from_row_major_slice_mut(out, fibres.outer, columns);
            return reduce_rows(out, 0, pieces, &whole, &|(), ()| ());
        }
        let pieces_within = pieces / fibres.outer.next_power_of_two();
        let matrices = |first: usize, rows: MatMut<W>| {
            let (mut buffer, mut partial) = (Vec::new(), Mat::new());
            for (number, row) in rows.row_iter_mut().enumerate() {
                let entries = row.try_as_row_major_mut().expect("contiguous rows").as_slice_mut();
                let out = MatMut::from_column_major_slice_mut(entries, fibres.inner, columns);
                let first = (first + number) * fibres.inner;
                if pieces_within > 1 {
                    reduce_rows(out, first, pieces_within, &whole, &|(), ()| ());
                } else {
                    fill(first, out, &mut buffer, &mut partial);
                }
            }
        };
        let out = MatMut::from_row_major_slice_mut(out, fibres.outer, fibres.inner * columns);
        reduce_rows(out, 0, pieces, &matrices, &|(), ()| ());
    }

    /// Sums `fibre · otherᴴ` over all fibres; without `other`, the lower half of `fibre · fibreᴴ`.
    fn fibre_products<C: Scalar<Wide = W>>(
        &self,
        mode: usize,
        other: Option<&Tensor<W>>,
    ) -> Mat<W> {
        let fibres = self.fibres(mode);
        let columns = other.map_or(fibres.length, |other| other.shape()[mode]);
        let other = other.map(|other| {
            let view =
                View { shape: other.shape(), single_precision: false, reading: Reading::Values };
            Dense::new(other.view(), view)
        });
        let chunk = (8 * TILE / columns.max(1)).clamp(256, 2048);
        let part = |range: Range<usize>| {
            let mut total = Mat::<C>::zeros(fibres.length, columns);
            let (mut buffer, mut gathered) = (Vec::new(), Vec::new());
            for run in runs(range, chunk) {
                let Some(other) = other else {
                    let whole = self.gather(fibres, run, &mut gathered);
                    whole.for_each(|block| C::kernels().add_gram(total.as_mut(), block));
                    continue;
                };
                let mut partner = Mat::<C>::zeros(run.len(), columns);
                other.fibre_tiles(
                    other.fibres(mode),
                    run.clone(),
                    true,
                    &mut buffer,
                    &mut |j, f, tile| {
                        let out =
                            partner.submatrix_mut(f - run.start, j, tile.ncols(), tile.nrows());
                        add_into::<C, C>(out, tile.transpose());
                    },
                );
                self.fibre_tiles(
                    fibres,
                    run.clone(),
                    is_thin(columns),
                    &mut buffer,
                    &mut |i, f, tile| {
                        let partner = (partner.subrows(f - run.start, tile.ncols()), Conj::Yes);
                        let out = total.subrows_mut(i, tile.nrows());
                        C::kernels().product(out, Accum::Add, (tile, Conj::No), partner);
                    },
                );
            }
            widened(total)
        };
        // Every piece holds a result of its own, and together they must stay small.
        let most = (fibres.count() / (8 * columns.max(1))).max(2);
        let pieces = pieces(self.size() * columns).min(1 << most.ilog2());
        reduce(0..fibres.count(), pieces, &part, &sum)
    }

    /// Whole fibres as the columns of a few wide matrices, borrowed where they lie that way.
    fn gather<'b, C: Scalar<Wide = W>>(
        &'b self,
        fibres: Fibres,
        range: Range<usize>,
        buffer: &'b mut Vec<C>,
    ) -> impl Iterator<Item = MatRef<'b, C>> {
        let Fibres { outer, length, inner } = fibres;
        let count = range.len();
        let blocks: Vec<_> = match self.direct::<C>() {
            Some(data) if inner == 1 => {
                vec![
                    MatRef::from_column_major_slice(data, length, outer)
                        .subcols(range.start, count),
                ]
            }
            Some(data) if inner >= 64 => fibres
                .by_matrix(range)
                .map(|(matrix, columns)| {
                    let all = MatRef::from_row_major_slice(data, outer * length, inner);
                    all.submatrix(matrix * length, columns.start, length, columns.len())
                })
                .collect(),
            _ if inner == 1 => {
                buffer.resize(length * count, C::zero());
                self.read(range.start * length, buffer);
                vec![MatRef::from_column_major_slice(buffer, length, count)]
            }
            _ => {
                buffer.resize(length * count, C::zero());
                for (matrix, columns) in fibres.by_matrix(range.clone()) {
                    let first = matrix * inner + columns.start - range.start;
                    for (i, row) in buffer.chunks_mut(count).enumerate() {
                        let offset = (matrix * length + i) * inner + columns.start;
                        self.read(offset, &mut row[first..first + columns.len()]);
                    }
                }
                vec![MatRef::from_row_major_slice(buffer, length, count)]
            }
        };
        blocks.into_iter()
    }
}
