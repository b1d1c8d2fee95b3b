//! A point of the iteration: the frames, and the thin contractions of the tensor with them.
//!
//! Everything that an update needs comes from those contractions, so a change of one frame costs
//! one pass over the tensor.

use rayon::prelude::*;
use tensor_core::linalg::{add_scaled, product, side_by_side};
use tensor_core::{Error, Mat, Tensor, TensorRef, Wide};

use crate::algebra::{expand, others, project, remove_span, scale_slices, slices, subtract};
use crate::frame::{Frame, separation};

/// The tensor contracted along one mode with its frame.
struct Thin<W> {
    /// `Y ×ₙ Wᴴ`.
    dual: Tensor<W>,
    /// `Y ×ₙ Uᴴ`.
    basis: Tensor<W>,
}

pub(crate) struct Iterate<'a, W: Wide> {
    tensor: TensorRef<'a, W>,
    frames: Vec<Frame<W>>,
    /// Made when first needed, and dropped when the frame changes.
    thin: Vec<Option<Thin<W>>>,
}

/// The cost as a function of one mode's frame. Columns run over the other modes' indices in the
/// block, in one order throughout.
pub(crate) struct ModeProblem<'a, W> {
    pub frame: Frame<W>,
    /// `t`: the tensor contracted with the other modes' `U`.
    pub seen: Mat<W>,
    /// `d`: the part of `t` that the rest cannot explain.
    pub own: Mat<W>,
    /// `γ`: the [`separation`] in the other modes, per column.
    pub separations: Vec<f64>,
    /// `G` by equation (6), unfolded.
    pub core: Mat<W>,
    pub phi: Phi<'a, W>,
}

/// `Φ`, the Gram matrix of the tensor without the other modes' `W`, by equation (18): the whole
/// Gram matrix plus multiples of those of a few thin pieces.
pub(crate) struct Phi<'a, W> {
    gram: &'a Mat<W>,
    pieces: Vec<(f64, Mat<W>)>,
}

impl<W: Wide> Phi<'_, W> {
    pub fn apply(&self, vectors: &Mat<W>) -> Mat<W> {
        let mut image = product(self.gram, vectors);
        for (sign, piece) in &self.pieces {
            add_scaled(&mut image, *sign, &product(piece, product(piece.adjoint(), vectors)));
        }
        image
    }

    pub fn to_matrix(&self) -> Mat<W> {
        let mut phi = self.gram.clone();
        for (sign, piece) in &self.pieces {
            add_scaled(&mut phi, *sign, &product(piece, piece.adjoint()));
        }
        phi
    }
}

/// `t`, `d` and `G` as tensors.
struct Contracted<W> {
    seen: Tensor<W>,
    own: Tensor<W>,
    core: Tensor<W>,
}

impl<'a, W: Wide> Iterate<'a, W> {
    pub fn new(tensor: TensorRef<'a, W>, frames: Vec<Frame<W>>) -> Self {
        Self { tensor, thin: frames.iter().map(|_| None).collect(), frames }
    }

    pub fn frames(&self) -> &[Frame<W>] {
        &self.frames
    }

    pub fn set(&mut self, mode: usize, frame: Frame<W>) {
        (self.frames[mode], self.thin[mode]) = (frame, None);
    }

    pub fn set_all(&mut self, frames: Vec<Frame<W>>) {
        *self = Self::new(self.tensor, frames);
    }

    /// Contracts the tensor with the frames of those `modes` that have changed.
    fn contract(&mut self, modes: impl Iterator<Item = usize>) -> Result<(), Error> {
        for mode in modes {
            if self.thin[mode].is_some() {
                continue;
            }
            let Frame { dual, basis, .. } = &self.frames[mode];
            let both =
                project(self.tensor, [(mode, &side_by_side(dual.as_ref(), basis.as_ref()))])?;
            let count = dual.ncols();
            let (dual, basis) =
                (slices(&both, mode, 0..count)?, slices(&both, mode, count..both.shape()[mode])?);
            self.thin[mode] = Some(Thin { dual, basis });
        }
        Ok(())
    }

    /// What an update of `mode` works on. `gram` is that mode's Gram matrix.
    pub fn mode_problem<'g>(
        &mut self,
        mode: usize,
        gram: &'g Mat<W>,
    ) -> Result<ModeProblem<'g, W>, Error> {
        let rest = others(self.frames.len(), mode);
        self.contract(rest.clone())?;
        let list_pieces = |other: usize| {
            let piece = &self.get_thin(other).dual;
            let overlaps = self.list_overlaps(piece, others(other, mode))?;
            let signed =
                [(-1.0, piece)].into_iter().chain(overlaps.iter().map(|overlap| (1.0, overlap)));
            Ok(Vec::from_iter(signed.map(|(sign, piece)| (sign, piece.dense().unfold(mode)))))
        };
        let has_dual =
            |&other: &usize| self.frames[mode].has_dual() && self.frames[other].has_dual();
        let pieces: Result<Vec<_>, Error> = Vec::from_iter(rest.clone().filter(has_dual))
            .into_par_iter()
            .map(list_pieces)
            .collect();
        let (pieces, Contracted { seen, own, core }) =
            (pieces?.into_iter().flatten().collect(), self.contract_others(mode)?);
        let mut shape = core.shape().to_vec();
        shape[mode] = 1;
        let separations = Tensor::from_fn(&shape, core.layout(), |index| {
            separation(rest.clone().map(|other| self.frames[other].cosines[index[other]]))
        })?;
        Ok(ModeProblem {
            frame: self.frames[mode].clone(),
            seen: seen.dense().unfold(mode),
            own: own.dense().unfold(mode),
            separations: separations.into_data(),
            core: core.dense().unfold(mode),
            phi: Phi { gram, pieces },
        })
    }

    /// `G` by equation (6), and the [`squared_error`](Self::squared_error) with it.
    pub fn evaluate(&mut self) -> Result<(Tensor<W>, f64), Error> {
        self.contract(0..self.frames.len())?;
        let core = self.contract_others(self.frames.len() - 1)?.core;
        let squared_error = self.squared_error(&core)?;
        Ok((core, squared_error))
    }

    /// `2D`, for this `G` and the best `H`.
    ///
    /// The error is the part of `Y − G × {U}` that has a `W` in some mode. Summing that part's
    /// squares, rather than taking the differences of (7), keeps it accurate for exact data.
    pub fn squared_error(&mut self, core: &Tensor<W>) -> Result<f64, Error> {
        let order = self.frames.len();
        let modes: Vec<_> = (0..order).filter(|&mode| self.frames[mode].has_dual()).collect();
        self.contract(modes.iter().copied())?;
        let compute_part = |mode: usize| {
            let mut block = core.clone();
            scale_slices(&mut block, mode, &self.frames[mode].cosines);
            let bases = others(order, mode).map(|other| (other, &self.frames[other].basis));
            let mut residual = expand(block.dense(), bases)?;
            subtract(&mut residual, &self.get_thin(mode).dual);
            let overlaps = self.list_overlaps(&residual, 0..mode)?;
            let counted: f64 = overlaps.iter().map(|overlap| overlap.dense().squared_norm()).sum();
            Ok(residual.dense().squared_norm() - counted)
        };
        Ok(modes
            .into_par_iter()
            .map(compute_part)
            .collect::<Result<Vec<_>, Error>>()?
            .into_iter()
            .sum())
    }

    /// The coordinates of the part of `tensor` that has a `W` in one of `modes`, in orthogonal pieces.
    fn list_overlaps(
        &self,
        tensor: &Tensor<W>,
        modes: impl Iterator<Item = usize> + Clone,
    ) -> Result<Vec<Tensor<W>>, Error> {
        let modes = modes.filter(|&mode| self.frames[mode].has_dual());
        let compute_overlap = |mode: usize| {
            let mut overlap = project(tensor.dense(), [(mode, &self.frames[mode].dual)])?;
            for earlier in modes.clone().take_while(|&earlier| earlier != mode) {
                remove_span(&mut overlap, earlier, &self.frames[earlier].dual)?;
            }
            Ok(overlap)
        };
        modes.clone().map(compute_overlap).collect()
    }

    /// `Y ×ₙ columnsᴴ`, for columns in the span of the mode's `U`.
    pub fn project_on_columns(
        &mut self,
        mode: usize,
        columns: &Mat<W>,
    ) -> Result<Tensor<W>, Error> {
        let coordinates = product(self.frames[mode].basis.adjoint(), columns);
        self.contract([mode].into_iter())?;
        project(self.get_thin(mode).basis.dense(), [(mode, &coordinates)])
    }

    /// `Y ×ₙ dualsᴴ`, for vectors in the span of the mode's `W`.
    pub fn project_on_duals(&mut self, mode: usize, duals: &Mat<W>) -> Result<Tensor<W>, Error> {
        let coordinates = product(self.frames[mode].dual.adjoint(), duals);
        self.contract([mode].into_iter())?;
        project(self.get_thin(mode).dual.dense(), [(mode, &coordinates)])
    }

    fn get_thin(&self, mode: usize) -> &Thin<W> {
        self.thin[mode].as_ref().expect("the mode has been contracted")
    }

    fn contract_others(&self, mode: usize) -> Result<Contracted<W>, Error> {
        let order = self.frames.len();
        let first = others(order, mode).max_by_key(|&other| self.tensor.shape()[other]);
        let first = first.expect("a split needs several modes");
        let (frames, thin) = (&self.frames, self.get_thin(first));
        let later = others(order, mode).filter(|&other| other != first);
        let shared: Vec<_> = frames.iter().map(Frame::shared).collect();

        let seen = project(thin.basis.dense(), later.clone().map(|m| (m, &frames[m].basis)))?;
        let to_shared =
            |part: &Tensor<W>| project(part.dense(), later.clone().map(|m| (m, &shared[m])));
        let mut explained = to_shared(&thin.basis)?;
        if frames[first].has_dual() {
            let mut unshared = to_shared(&thin.dual)?;
            scale_slices(&mut unshared, first, &frames[first].cosines);
            subtract(&mut explained, &unshared);
        }

        let mut core = project(seen.dense(), [(mode, &frames[mode].basis)])?;
        subtract(&mut core, &project(explained.dense(), [(mode, &shared[mode])])?);
        let divisors = Tensor::from_fn(core.shape(), core.layout(), |index| {
            separation(frames.iter().zip(index).map(|(frame, &r)| frame.cosines[r]))
        })?;
        for (entry, divisor) in core.data_mut().iter_mut().zip(divisors.data()) {
            *entry = entry.times(1.0 / divisor);
        }
        let mut own = seen.clone();
        subtract(&mut own, &explained);
        Ok(Contracted { seen, own, core })
    }
}
