//! Seeded random matrices that are the same on every machine.

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{Mat, Wide};

/// The generator behind every random choice.
pub type Rng = rand_chacha::ChaCha8Rng;

/// The generator for `seed`.
pub fn seeded(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

/// An independent generator, for work that runs in parallel.
pub fn fork(rng: &mut Rng) -> Rng {
    Rng::from_rng(rng)
}

/// A Gaussian value of mean 0 and mean square 1; circular if complex.
pub fn normal<W: Wide>(rng: &mut Rng) -> W {
    let mut draw = || rng.sample::<f64, _>(StandardNormal);
    if W::COMPLEX {
        W::from_parts(draw(), draw()).times(std::f64::consts::FRAC_1_SQRT_2)
    } else {
        W::real(draw())
    }
}

/// A matrix of independent [`normal`] values.
pub fn gaussian<W: Wide>(rows: usize, columns: usize, rng: &mut Rng) -> Mat<W> {
    Mat::from_fn(rows, columns, |_, _| normal(rng))
}

/// A matrix of independent real values, uniform on [0, 1).
pub fn uniform<W: Wide>(rows: usize, columns: usize, rng: &mut Rng) -> Mat<W> {
    Mat::from_fn(rows, columns, |_, _| W::real(rng.random()))
}
