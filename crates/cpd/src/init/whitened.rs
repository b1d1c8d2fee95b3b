//! The whitened start.
//!
//! Multiplying each mode by the inverse square root of its Gram matrix makes the factors nearly
//! orthogonal, so power iterations on orthonormal columns find them. The whitening is applied to
//! the thin matrices, never to the tensor.

use tensor_core::linalg::{
    add_product, column_norms, conjugate, identity, orthonormalize, polar, product, scale_columns,
    select_columns,
};
use tensor_core::random::{Rng, gaussian};
use tensor_core::{Mat, TensorRef, TreeKind, Wide, compress};

use super::{Initializer, Spectra};
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, expand_factors, rank_of, unit};

const MAX_SWEEPS: usize = 30;
const MAX_REDRAWS: usize = 2;

/// Power iterations on the whitened tensor, for all components at once.
#[derive(Debug, Clone, Copy)]
pub struct Whitened;

impl<W: Wide> Initializer<W> for Whitened {
    fn initialize(
        &self,
        tensor: TensorRef<W>,
        rank: usize,
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<Vec<Mat<W>>, Error> {
        if tensor.shape().iter().all(|&length| length <= 2 * rank) {
            return whitened_model(tensor, &Spectra::new(tensor)?, rank, rng, driver);
        }
        let tucker = compress(tensor, &vec![rank; tensor.order()], rng)?;
        Ok(expand_factors(
            tucker.bases(),
            &self.initialize(tucker.core().dense(), rank, rng, driver)?,
        ))
    }
}

/// Dual vectors of some `count` of the `rank` components: contracted with column `r` of them in
/// all modes but one, the tensor gives that component's column in that mode, up to its scale.
pub fn whitened_duals<W: Wide>(
    tensor: TensorRef<W>,
    spectra: &Spectra<W>,
    rank: usize,
    count: usize,
    rng: &mut Rng,
    driver: &Driver,
) -> Result<Vec<Mat<W>>, Error> {
    let whitened = Whitening::new(tensor, spectra, rank);
    let mut white = whitened.random_columns(count, rng);
    whitened.iterate(&mut white, driver)?;
    Ok(whitened.duals(&white))
}

/// The directions of all `rank` components.
pub(crate) fn whitened_model<W: Wide>(
    tensor: TensorRef<W>,
    spectra: &Spectra<W>,
    rank: usize,
    rng: &mut Rng,
    driver: &Driver,
) -> Result<Factors<W>, Error> {
    let whitened = Whitening::new(tensor, spectra, rank);
    let mut white = whitened.random_columns(rank, rng);
    let images = match whitened.rehearse(&mut white, rng, driver)? {
        true => whitened.finish(&mut white, rng, driver)?,
        false => whitened.iterate(&mut white, driver)?,
    };
    Ok(images.iter().map(unit).collect())
}

struct Whitening<'a, W: Wide> {
    tensor: TensorRef<'a, W>,
    rank: usize,
    /// `M` for each mode, with `Mᴴ · Gram · M` near a multiple of the identity.
    matrices: Vec<Mat<W>>,
}

/// What a power iteration gives.
struct Sweep<W> {
    /// The MTTKRPs, which are the components' columns once the iteration has settled.
    images: Factors<W>,
    /// The squared cosine between each column of the last mode and what it was before.
    steadiness: Vec<f64>,
    /// The whitened tensor's product with each component.
    powers: Vec<f64>,
}

impl<'a, W: Wide> Whitening<'a, W> {
    fn new(tensor: TensorRef<'a, W>, spectra: &Spectra<W>, rank: usize) -> Self {
        let whitening = |(values, vectors): (&Vec<f64>, &Mat<W>)| {
            // Whitening the weaker half in full would raise the noise with it.
            let kept = rank.min(values.len());
            let floor = values[kept / 2];
            let mut matrix = vectors.subcols(0, kept).to_owned();
            scale_columns(&mut matrix, |j| (floor / values[j].max(floor)).sqrt());
            matrix
        };
        Self {
            tensor,
            rank,
            matrices: spectra.values.iter().zip(&spectra.vectors).map(whitening).collect(),
        }
    }

    fn random_columns(&self, count: usize, rng: &mut Rng) -> Factors<W> {
        self.matrices.iter().map(|matrix| unit(&gaussian(matrix.ncols(), count, rng))).collect()
    }

    fn dual(&self, mode: usize, white: &Mat<W>) -> Mat<W> {
        product(self.matrices[mode].conjugate(), white.conjugate())
    }

    fn duals(&self, white: &[Mat<W>]) -> Factors<W> {
        white.iter().enumerate().map(|(mode, white)| self.dual(mode, white)).collect()
    }

    /// Sweeps until the columns have all but stopped turning, and returns their images.
    fn iterate(&self, white: &mut [Mat<W>], driver: &Driver) -> Result<Factors<W>, Error> {
        for count in 1.. {
            let Sweep { images, steadiness, .. } = self.sweep(white, None)?;
            let mean = steadiness.iter().sum::<f64>() / steadiness.len() as f64;
            let settled = count > 1 && mean > 0.98 && steadiness.iter().all(|&cosine| cosine > 0.7);
            if !driver.report_start(count) || settled || count == MAX_SWEEPS {
                return Ok(images);
            }
        }
        unreachable!("the sweeps are limited")
    }

    /// A few mixtures of one mode's slices already tell the components apart, so at high rank most
    /// sweeps can run on those, at a fraction of the cost. Says whether they did.
    fn rehearse(
        &self,
        white: &mut [Mat<W>],
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<bool, Error> {
        // A sweep finds the second mode from the others alone, and the solver the first.
        let mode = self.tensor.build_tree(self.rank, TreeKind::Full).modes()[1];
        let (length, mixtures) = (self.matrices[mode].ncols(), (self.rank / 8).max(20));
        if length < 3 * mixtures {
            return Ok(false);
        }
        let mix = orthonormalize(gaussian(length, mixtures, rng).as_ref());
        let small = self.tensor.contract(mode, self.dual(mode, &mix).as_ref())?;
        let tensor = small.dense().in_single_precision(self.tensor.is_single_precision());
        let mut matrices = self.matrices.clone();
        matrices[mode] = identity(mixtures);
        white[mode] = unit(&gaussian(mixtures, self.rank, rng));
        Whitening { tensor, rank: self.rank, matrices }.iterate(white, driver)?;
        white[mode] = product(mix, &white[mode]);
        Ok(true)
    }

    /// Sweeps columns that are mostly right: all of them once, and then only those that still turn
    /// or are stuck.
    fn finish(
        &self,
        white: &mut [Mat<W>],
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<Factors<W>, Error> {
        let (mut all, mut redraws) = (self.sweep(white, None)?, 0);
        for _ in (1..MAX_SWEEPS).take_while(|&count| driver.report_start(count)) {
            let mut chosen: Vec<_> = (0..self.rank).filter(|&r| all.steadiness[r] < 0.9).collect();
            if chosen.is_empty() && redraws < MAX_REDRAWS {
                (chosen, redraws) = (stuck_columns(&all.powers), redraws + 1);
                place_columns(white, &chosen, &self.random_columns(chosen.len(), rng));
            }
            if chosen.is_empty() {
                break;
            }
            let settled: Vec<_> = (0..self.rank).filter(|r| !chosen.contains(r)).collect();
            let [mut active, fixed] = [&chosen, &settled].map(|columns| {
                Vec::from_iter(white.iter().map(|white| select_columns(white, columns)))
            });
            let sweep = self.sweep(&mut active, Some(&fixed))?;
            place_columns(white, &chosen, &active);
            place_columns(&mut all.images, &chosen, &sweep.images);
            for (place, &r) in chosen.iter().enumerate() {
                (all.steadiness[r], all.powers[r]) = (sweep.steadiness[place], sweep.powers[place]);
            }
        }
        Ok(all.images)
    }

    /// One power iteration, which keeps the columns apart from each other and from the `fixed` ones.
    fn sweep(&self, white: &mut [Mat<W>], fixed: Option<&[Mat<W>]>) -> Result<Sweep<W>, Error> {
        let mut tree = self.tensor.build_tree(rank_of(white), TreeKind::Full);
        let (mut duals, mut steadiness, mut powers) = (self.duals(white), Vec::new(), Vec::new());
        let mut images = vec![Mat::new(); white.len()];
        for (position, mode) in tree.modes().to_vec().into_iter().enumerate() {
            images[mode] = if position == 0 {
                tree.start_unchanged(&duals)
            } else {
                tree.mttkrp(mode, &duals)
            };
            let mut next = product(self.matrices[mode].adjoint(), &images[mode]);
            powers = column_norms(&next);
            if next.nrows() >= self.rank {
                if let Some(fixed) = fixed {
                    let mut along = product(fixed[mode].adjoint(), &next);
                    scale_columns(&mut along, |_| -1.0);
                    add_product(&mut next, &fixed[mode], along);
                }
                next = polar(&unit(&next))?;
            }
            let before = conjugate(&std::mem::replace(&mut white[mode], unit(&next)));
            let cosine = |r| W::kernels().dot(before.col_as_slice(r), white[mode].col_as_slice(r));
            steadiness = (0..before.ncols()).map(|r| cosine(r).abs2()).collect();
            duals[mode] = self.dual(mode, &white[mode]);
        }
        Ok(Sweep { images, steadiness, powers })
    }
}

/// A few columns can settle on mixtures of the same few components. Where the others are alike in
/// power, they show by having less.
fn stuck_columns(powers: &[f64]) -> Vec<usize> {
    let mut sorted = powers.to_vec();
    sorted.sort_by(f64::total_cmp);
    let [least, usual, high] = [0, 5, 9].map(|tenths| sorted[powers.len() * tenths / 10]);
    let any = high < 1.1 * usual && least < 0.85 * usual;
    (0..powers.len()).filter(|&r| any && powers[r] < 0.95 * usual).collect()
}

fn place_columns<W: Wide>(all: &mut [Mat<W>], places: &[usize], some: &[Mat<W>]) {
    for (all, some) in all.iter_mut().zip(some) {
        places
            .iter()
            .zip(some.col_iter())
            .for_each(|(&to, column)| all.col_mut(to).copy_from(column));
    }
}
