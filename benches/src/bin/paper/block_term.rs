//! The paper's baseline: alternating least squares for `Y ≈ G × {U} + H × {V}` with three modes.
//!
//! The iterates are those of De Lathauwer and Nion's algorithm: each `[U, V]` in turn, then both
//! cores. No Kronecker product is formed, the modes share partial products, and the cores come in
//! closed form, so a sweep costs O(R⁴) where the published form costs O(R⁹).

use cpd::internal::{Driver, Evaluation, Solver};
use cpd::{Control, Error};
use tensor_core::linalg::{gram, hermitian_eigen, invert_gram, orthonormalize, product, qr};
use tensor_core::{Kruskal, Mat, Tensor, TensorRef, Tucker};

type Result<T> = std::result::Result<T, Error>;

/// One block. Its bases are orthonormal.
struct Block {
    core: Tensor<f64>,
    bases: Vec<Mat<f64>>,
    /// The tensor contracted with the last basis, which the first two updates share. After the
    /// last update, the tensor contracted with the first two.
    partial: Tensor<f64>,
}

struct Als<'a> {
    tensor: TensorRef<'a, f64>,
    squared_norm: f64,
    blocks: [Block; 2],
}

/// Starts from the spans of two models' factors. Returns the first block, and the sweeps taken.
pub fn fit(
    tensor: TensorRef<f64>,
    starts: [&Kruskal<f64>; 2],
    control: Control,
) -> Result<(Tucker<f64>, usize)> {
    let mut als = Als::new(tensor, starts)?;
    let run = Driver::new(&control)?.run(&mut als, tensor.squared_norm())?;
    let [Block { core, bases, .. }, _] = als.blocks;
    Ok((Tucker::new(core, bases)?, run.history.len()))
}

impl Solver for Als<'_> {
    fn step(&mut self) -> Result<Evaluation> {
        (0..3).try_for_each(|mode| self.update_factors(mode))?;
        Ok(Evaluation::from_squared_error(self.update_cores()?.max(0.0)))
    }
}

impl<'a> Als<'a> {
    fn new(tensor: TensorRef<'a, f64>, starts: [&Kruskal<f64>; 2]) -> Result<Self> {
        let block = |start: &Kruskal<f64>| -> Result<Block> {
            let bases: Vec<_> =
                start.factors().iter().map(|f| orthonormalize(f.as_ref())).collect();
            let partial = contract(tensor, &bases, &[0, 1])?;
            Ok(Block { core: contract(partial.dense(), &bases, &[2])?, bases, partial })
        };
        let (squared_norm, blocks) =
            (tensor.squared_norm(), [block(starts[0])?, block(starts[1])?]);
        let mut als = Self { tensor, squared_norm, blocks };
        als.update_cores()?;
        Ok(als)
    }

    fn update_factors(&mut self, mode: usize) -> Result<()> {
        let others = [(mode + 1) % 3, (mode + 2) % 3];
        let [small, large] = &self.blocks;
        let overlaps: Vec<_> =
            large.bases.iter().zip(&small.bases).map(|(v, u)| product(v.transpose(), u)).collect();
        let seen = contract(large.core.dense(), &overlaps, &others)?;
        let cross = small.core.dense().cross_gram(mode, &seen);
        let (count, rest) = cross.shape();
        let mut normal = Mat::zeros(count + rest, count + rest);
        normal.get_mut(..count, count..).copy_from(&cross);
        normal.get_mut(count.., ..count).copy_from(cross.transpose());

        let ranges = [0..count, count..count + rest];
        let mut right = Mat::zeros(self.tensor.shape()[mode], count + rest);
        for (Block { core, bases, partial }, range) in self.blocks.iter_mut().zip(ranges.clone()) {
            match mode {
                0 => *partial = contract(self.tensor, bases, &[2])?,
                2 => *partial = contract(self.tensor, bases, &others)?,
                _ => {}
            }
            let image = match mode {
                2 => partial.dense().cross_gram(mode, core),
                _ => contract(partial.dense(), bases, &[1 - mode])?.dense().cross_gram(mode, core),
            };
            right.get_mut(.., range.clone()).copy_from(image);
            normal.get_mut(range.clone(), range).copy_from(core.dense().gram(mode));
        }

        let factors = product(right, invert_gram(&normal)?);
        for (block, range) in self.blocks.iter_mut().zip(ranges) {
            let (basis, upper) = qr(factors.get(.., range));
            block.bases[mode] = basis;
            // After the last mode, the cores are made afresh.
            if mode < 2 {
                block.core = block.core.dense().contract(mode, upper.transpose())?;
            }
        }
        Ok(())
    }

    /// Solves `G + H × {C} = Y × {Uᵀ}` and `H + G × {Cᵀ} = Y × {Vᵀ}` with `C = UᵀV`, and returns
    /// the squared error. Turning `U` so that `CCᵀ` is diagonal makes the first a division.
    fn update_cores(&mut self) -> Result<f64> {
        let [small, large] = &mut self.blocks;
        let (mut turns, mut overlaps, mut squares) = (vec![], vec![], vec![]);
        for (u, v) in small.bases.iter().zip(&large.bases) {
            let overlap = product(v.transpose(), u);
            let (values, turn) = hermitian_eigen(gram(&overlap).as_ref())?;
            overlaps.push(product(overlap, &turn));
            turns.push(turn);
            squares.push(values);
        }
        let own = contract(small.partial.dense(), &small.bases, &[2])?;
        let own = contract(own.dense(), &turns, &[0, 1, 2])?;
        small.bases.iter_mut().zip(&turns).for_each(|(u, turn)| *u = product(&*u, turn));
        large.core = contract(large.partial.dense(), &large.bases, &[2])?;
        let shared = contract(large.core.dense(), &overlaps, &[0, 1, 2])?;

        let mut explained = large.core.dense().squared_norm();
        small.core = Tensor::from_fn(own.shape(), own.layout(), |index| {
            let difference = own.view().get(index) - shared.view().get(index);
            let square: f64 = squares.iter().zip(index).map(|(values, &i)| values[i]).product();
            let entry = difference / (1.0 - square).max(f64::EPSILON);
            explained += entry * difference;
            entry
        })?;
        let back: Vec<_> = overlaps.iter().map(Mat::transpose).enumerate().collect();
        let counted_twice = small.core.dense().contract_modes(&back)?;
        large.core.data_mut().iter_mut().zip(counted_twice.data()).for_each(|(h, g)| *h -= g);
        Ok(self.squared_norm - explained)
    }
}

fn contract(tensor: TensorRef<f64>, matrices: &[Mat<f64>], modes: &[usize]) -> Result<Tensor<f64>> {
    let matrices: Vec<_> = modes.iter().map(|&mode| (mode, matrices[mode].as_ref())).collect();
    Ok(tensor.contract_modes(&matrices)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sweep_lowers_the_true_error_and_reports_it() -> Result<()> {
        let (tensor, _) = cpd::Synthetic::new(6).collinearity(0.4).generate::<f64>()?;
        let start = cpd::Synthetic::new(6).seed(1).generate::<f64>()?.1;
        let mut als =
            Als::new(tensor.dense(), [&start.select(&[0, 1]), &start.select(&[2, 3, 4, 5])])?;
        let mut before = f64::INFINITY;
        for _ in 0..10 {
            let reported = als.step()?.squared_error;
            let mut residual = tensor.data().to_vec();
            for Block { core, bases, .. } in &als.blocks {
                let block = Tucker::new(core.clone(), bases.clone())?.to_tensor()?;
                residual.iter_mut().zip(block.data()).for_each(|(r, x)| *r -= x);
            }
            let error: f64 = residual.iter().map(|r| r * r).sum();
            assert!((reported - error).abs() < 1e-10 && error < before, "{reported} {error}");
            before = error;
        }
        Ok(())
    }
}
