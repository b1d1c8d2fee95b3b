//! MTTKRP: the tensor contracted, component by component, with every factor but one.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut};

use super::grouping::{Grouping, khatri_rao, khatri_rao_rows};
use super::{Dense, add_into, add_product, in_precision, is_thin, sum, widened};
use crate::parallel::{pieces, reduce, reduce_rows, runs};
use crate::{DimensionTree, FactorUpdate, Reading, RowUpdate, Scalar, TreeKind, Wide};

/// The partial product that modes share is never stored whole: the first pass contracts a slab,
/// updates those rows of the first factor, and adds the slab's contribution to the other modes.
pub(super) struct DenseTree<'a, W: Wide> {
    /// What each range of the factors' columns is contracted with.
    layers: Vec<(Dense<'a, W>, Range<usize>)>,
    groups: Grouping,
    rank: usize,
    middle: Option<Mat<W>>,
    right: Option<Mat<W>>,
}

impl<W: Wide> Dense<'_, W> {
    pub fn mttkrp(&self, mode: usize, factors: &[Mat<W>]) -> Mat<W> {
        let mut tree = DenseTree::new(&|_| *self, self.reading, factors[0].ncols(), TreeKind::Full);
        if !tree.groups.right_modes().contains(&mode) {
            let lead = tree.start_unchanged(factors);
            if mode == tree.groups.modes[0] {
                return lead;
            }
        }
        tree.mttkrp(mode, factors)
    }
}

impl<W: Wide> DimensionTree<W> for DenseTree<'_, W> {
    fn modes(&self) -> &[usize] {
        &self.groups.modes
    }

    fn start(&mut self, factors: &mut [Mat<W>], update: RowUpdate<W>) -> Mat<W> {
        let (mttkrp, lead) = in_precision!(self.layers[0].0, self.first_pass(factors, update));
        factors[self.groups.modes[0]] = lead;
        mttkrp
    }

    fn start_unchanged(&mut self, factors: &[Mat<W>]) -> Mat<W> {
        in_precision!(self.layers[0].0, self.first_pass(factors, &|_, _, _| ())).0
    }

    fn start_deferred(&mut self, factors: &mut [Mat<W>], update: FactorUpdate<W>) {
        let Grouping { ref modes, middle, right, turn, .. } = self.groups;
        let (lead, left_modes) = (modes[0], &modes[..=self.groups.middle_modes().len()]);
        let is_affordable = 2 * self.rank <= right || self.groups.rows() * self.rank <= 1 << 20;
        if turn > 0 || !is_affordable {
            update(&self.start_unchanged(factors), &mut factors[lead]);
            self.start_unchanged(factors);
            return;
        }
        let partial = self.contract_right(factors);
        update(&contract_partial(&partial, left_modes, lead, factors), &mut factors[lead]);
        let mut share = Mat::zeros(middle, self.rank);
        for r in 0..self.rank {
            let slices = partial.col_as_slice(r).chunks(middle);
            for (slice, &scale) in slices.zip(factors[lead].col_as_slice(r)) {
                W::kernels().add_scaled(share.col_as_slice_mut(r), scale, slice);
            }
        }
        (self.middle, self.right) = (Some(share), None);
    }

    fn mttkrp(&mut self, mode: usize, factors: &[Mat<W>]) -> Mat<W> {
        if self.groups.middle_modes().contains(&mode) {
            let partial = self.middle.as_ref().expect("the sweep has been started");
            return contract_partial(partial, self.groups.middle_modes(), mode, factors);
        }
        let partial = match self.right.take() {
            Some(partial) => partial,
            None => in_precision!(self.layers[0].0, self.second_pass(factors)),
        };
        contract_partial(self.right.insert(partial), self.groups.right_modes(), mode, factors)
    }
}

impl<'a, W: Wide> DenseTree<'a, W> {
    /// `read` gives the tensor under each reading, and `reading` is that of the caller.
    pub fn new(
        read: &dyn Fn(Reading) -> Dense<'a, W>,
        reading: Reading,
        rank: usize,
        kind: TreeKind,
    ) -> Self {
        let tensor = read(reading);
        let (layers, rank) = match kind {
            TreeKind::Masked { mask_columns } => {
                let values = (read(Reading::ZeroFilled), 0..rank);
                let mask = (read(Reading::Mask), rank..rank + mask_columns);
                (vec![values, mask], rank + mask_columns)
            }
            _ => (vec![(tensor, 0..rank)], rank),
        };
        let groups = match kind {
            TreeKind::Pair { first_mode } => {
                Grouping::rotated(tensor.shape, tensor.layout, first_mode)
            }
            _ => Grouping::new(tensor.shape, tensor.layout, rank),
        };
        Self { layers, groups, rank, middle: None, right: None }
    }

    fn check(&self, factors: &[Mat<W>]) {
        let expected = self.layers[0].0.shape.iter().map(|&length| (length, self.rank));
        assert!(expected.eq(factors.iter().map(Mat::shape)), "the factors do not fit the tensor");
    }

    fn pieces(&self) -> usize {
        // Each piece maps its own buffers, and those that gather the fastest mode are large.
        let most = if self.groups.turn == 2 {
            1 << (self.groups.lead / 64).max(2).ilog2()
        } else {
            usize::MAX
        };
        pieces(self.layers[0].0.size() * self.rank.max(4)).min(most)
    }

    /// Contracts the right modes. Returns the leading mode's MTTKRP and its new factor.
    fn first_pass<C: Scalar<Wide = W>>(
        &mut self,
        factors: &[Mat<W>],
        update: RowUpdate<W>,
    ) -> (Mat<W>, Mat<W>) {
        self.check(factors);
        let (groups, rank, kernels) = (&self.groups, self.rank, C::kernels());
        let (length, has_middle) = (groups.middle, !groups.middle_modes().is_empty());
        let middle = khatri_rao::<C>(factors, groups.middle_modes());
        let right = khatri_rao::<C>(factors, groups.right_modes());
        let slabs_per_chunk = groups.chunk_slabs();

        let part = |first: usize, both: MatMut<W>| {
            let (mut mttkrp, mut lead) = both.split_at_col_mut(rank);
            let mut share = Mat::<C>::zeros(length, rank);
            let mut partial = Mat::<C>::zeros(slabs_per_chunk.min(lead.nrows()) * length, rank);
            let mut buffer = Vec::new();
            for slabs in runs(0..lead.nrows(), slabs_per_chunk) {
                let used = 0..slabs.len() * length;
                (0..rank).for_each(|r| partial.col_as_slice_mut(r)[used.clone()].fill(C::zero()));
                for (tensor, columns) in &self.layers {
                    let (slabs, thin) =
                        (first + slabs.start..first + slabs.end, is_thin(columns.len()));
                    groups.slab_tiles(
                        tensor,
                        slabs,
                        thin,
                        &mut buffer,
                        &mut |row, column, tile| {
                            let out = partial.get_mut(row..row + tile.nrows(), columns.clone());
                            add_product(
                                out,
                                tile,
                                right.get(column..column + tile.ncols(), columns.clone()),
                            );
                        },
                    );
                }
                let mut mttkrp = mttkrp.rb_mut().subrows_mut(slabs.start, slabs.len());
                let mut lead = lead.rb_mut().subrows_mut(slabs.start, slabs.len());
                let slices = |r| partial.col_as_slice(r)[used.clone()].chunks(length).enumerate();
                if !has_middle {
                    add_into(mttkrp.rb_mut(), partial.get(used.clone(), ..));
                    update(first + slabs.start, mttkrp.as_ref(), lead);
                    continue;
                }
                for r in 0..rank {
                    for (i, slice) in slices(r) {
                        mttkrp[(i, r)] = kernels.dot(slice, middle.col_as_slice(r)).widen();
                    }
                }
                update(first + slabs.start, mttkrp.as_ref(), lead.rb_mut());
                for r in 0..rank {
                    for (i, slice) in slices(r) {
                        kernels.add_scaled(
                            share.col_as_slice_mut(r),
                            C::from_wide(lead[(i, r)]),
                            slice,
                        );
                    }
                }
            }
            widened(share)
        };

        let mut both = Mat::zeros(groups.lead, 2 * rank);
        both.get_mut(.., rank..).copy_from(&factors[groups.modes[0]]);
        let share = reduce_rows(both.as_mut(), 0, self.pieces(), &part, &sum);
        (self.middle, self.right) = (Some(share), None);
        (both.get(.., ..rank).to_owned(), both.get(.., rank..).to_owned())
    }

    /// The whole partial product over the right modes.
    fn contract_right(&self, factors: &[Mat<W>]) -> Mat<W> {
        self.check(factors);
        let groups = &self.groups;
        let right = khatri_rao::<W>(factors, groups.right_modes());
        let fill = |first: usize, mut out: MatMut<W>| {
            let mut buffer = Vec::new();
            for rows in runs(first..first + out.nrows(), groups.chunk_rows()) {
                for (tensor, columns) in &self.layers {
                    let (block, thin) = ((rows.clone(), 0..groups.right), is_thin(columns.len()));
                    tensor.tiles(
                        groups.right,
                        block,
                        thin,
                        &mut buffer,
                        &mut |row, column, tile| {
                            let top = rows.start - first + row;
                            let out =
                                out.rb_mut().get_mut(top..top + tile.nrows(), columns.clone());
                            add_product(
                                out,
                                tile,
                                right.get(column..column + tile.ncols(), columns.clone()),
                            );
                        },
                    );
                }
            }
        };
        let mut partial = Mat::zeros(groups.rows(), self.rank);
        reduce_rows(partial.as_mut(), 0, self.pieces(), &fill, &|(), ()| ());
        partial
    }

    /// Contracts the leading and middle modes.
    fn second_pass<C: Scalar<Wide = W>>(&self, factors: &[Mat<W>]) -> Mat<W> {
        self.check(factors);
        let groups = &self.groups;
        assert_eq!(groups.turn, 0, "this tree gives only its first two modes");
        let lead = khatri_rao::<C>(factors, &groups.modes[..1]);
        let middle = khatri_rao::<C>(factors, groups.middle_modes());

        let part = |rows: Range<usize>, across: Range<usize>| {
            let mut out = Mat::<C>::zeros(across.len(), self.rank);
            let mut left = Mat::<C>::zeros(groups.chunk_rows().min(rows.len()), self.rank);
            let mut buffer = Vec::new();
            for rows in runs(rows, groups.chunk_rows()) {
                khatri_rao_rows(&lead, &middle, rows.clone(), left.get_mut(..rows.len(), ..));
                for (tensor, columns) in &self.layers {
                    let (block, thin) = ((rows.clone(), across.clone()), is_thin(columns.len()));
                    tensor.tiles(
                        groups.right,
                        block,
                        thin,
                        &mut buffer,
                        &mut |row, column, tile| {
                            let out = out.get_mut(column..column + tile.ncols(), columns.clone());
                            let left = left.get(row..row + tile.nrows(), columns.clone());
                            add_product(out, tile.transpose(), left);
                        },
                    );
                }
            }
            out
        };

        if groups.rows() >= groups.right {
            let part = |rows| widened(part(rows, 0..groups.right));
            return reduce(0..groups.rows(), self.pieces(), &part, &sum);
        }
        let mut partial = Mat::zeros(groups.right, self.rank);
        let fill = |first: usize, mut out: MatMut<W>| {
            for run in runs(0..out.nrows(), 2048) {
                let done = part(0..groups.rows(), first + run.start..first + run.end);
                add_into(out.rb_mut().subrows_mut(run.start, run.len()), done.as_ref());
            }
        };
        reduce_rows(partial.as_mut(), 0, self.pieces(), &fill, &|(), ()| ());
        partial
    }
}

/// Contracts column `r` of `partial`, a tensor over `modes`, with column `r` of their other factors.
fn contract_partial<W: Wide>(
    partial: &Mat<W>,
    modes: &[usize],
    mode: usize,
    factors: &[Mat<W>],
) -> Mat<W> {
    let position = modes.iter().position(|&other| other == mode).expect("a mode after the first");
    if modes.len() == 1 {
        return partial.clone();
    }
    let before = khatri_rao::<W>(factors, &modes[..position]);
    let after = khatri_rao::<W>(factors, &modes[position + 1..]);
    let mut out = Mat::zeros(factors[mode].nrows(), partial.ncols());
    let (kernels, mut rest) = (W::kernels(), vec![W::zero(); out.nrows() * after.nrows()]);
    for r in 0..partial.ncols() {
        rest.fill(W::zero());
        for (slice, &scale) in
            partial.col_as_slice(r).chunks(rest.len()).zip(before.col_as_slice(r))
        {
            kernels.add_scaled(&mut rest, scale, slice);
        }
        for (out, fibre) in out.col_as_slice_mut(r).iter_mut().zip(rest.chunks(after.nrows())) {
            *out = kernels.dot(fibre, after.col_as_slice(r));
        }
    }
    out
}
