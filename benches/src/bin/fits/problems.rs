//! Seeded problems with known components.

use cpd::{Synthetic, add_noise};
use ranksplit_benches::suite::{Problem, peaks};
use ranksplit_benches::{Result, table};
use tensor_core::linalg::{normalize_columns, side_by_side};
use tensor_core::random::{Rng, fork, gaussian, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Wide};

#[derive(Clone, Copy)]
pub enum Factors {
    /// The same inner product between all columns.
    Collinear(f64),
    Gaussian,
    Uniform,
    /// Uniform scores in the first mode, and overlapping peaks in the others.
    Spectra,
}

#[derive(Clone)]
pub struct Recipe {
    pub shape: Vec<usize>,
    pub rank: usize,
    pub factors: Factors,
    /// The first weight over the last.
    pub spread: f64,
    pub snr: f64,
    /// The weight of the first of eight ever weaker components that the model leaves out.
    pub misfit: f64,
    /// The share of entries that are missing, at random.
    pub missing: f64,
}

impl Recipe {
    /// Equal weights at 30 dB.
    pub fn new(shape: &[usize], rank: usize, factors: Factors) -> Self {
        let shape = shape.to_vec();
        Self { shape, rank, factors, spread: 1.0, snr: 30.0, misfit: 0.0, missing: 0.0 }
    }

    /// The problem of the paper.
    pub fn paper(rank: usize, collinearity: f64) -> Self {
        Self::new(&[rank; 3], rank, Factors::Collinear(collinearity))
    }

    /// Words for a table, and for a filter.
    pub fn name(&self) -> String {
        let factors = match self.factors {
            Factors::Collinear(c) => &format!("c={c}"),
            Factors::Gaussian => "gaussian",
            Factors::Uniform => "uniform",
            Factors::Spectra => "spectra",
        };
        let unusual = [
            (self.spread != 1.0, format!(" spread={}", self.spread)),
            (self.snr != 30.0, format!(" {}dB", self.snr)),
            (self.misfit > 0.0, " misfit".into()),
            (self.missing > 0.0, format!(" missing {:.0}%", 100.0 * self.missing)),
        ];
        let unusual: String =
            unusual.into_iter().filter(|pair| pair.0).map(|pair| pair.1).collect();
        format!("{} R={} {factors}{unusual}", table::shape(&self.shape), self.rank)
    }

    pub fn generate<W: Wide>(&self, seed: u64) -> Result<Problem<W>> {
        // A stream of its own, so that a fit with the same seed does not start at the truth.
        let (rank, rng) = (self.rank, &mut fork(&mut seeded(2_000_000 + seed)));
        let factors: Vec<_> = (0..self.shape.len()).map(|mode| self.factor(mode, rng)).collect();
        let fall = |r: usize| self.spread.powf(-(r as f64) / (rank - 1).max(1) as f64);
        let truth = Kruskal::new((0..rank).map(fall).collect(), factors)?;

        let weak = if self.misfit > 0.0 { 8 } else { 0 };
        let weak_weights = (0..weak).map(|r| self.misfit * 0.8f64.powi(r as i32));
        let with_weak = |factor: &Mat<W>| {
            let mut extra = gaussian(factor.nrows(), weak, rng);
            normalize_columns(&mut extra);
            side_by_side(factor.as_ref(), extra.as_ref())
        };
        let weights = (0..rank).map(fall).chain(weak_weights).collect();
        let all = Kruskal::new(weights, truth.factors().iter().map(with_weak).collect())?;
        let mut tensor = all.to_tensor(Layout::C)?;
        add_noise(&mut tensor, self.snr, rng);
        for run in tensor.data_mut().chunks_mut(1024).filter(|_| self.missing > 0.0) {
            let draws = uniform::<f64>(run.len(), 1, rng);
            let lost = run.iter_mut().zip(draws.col_as_slice(0)).filter(|x| *x.1 < self.missing);
            lost.for_each(|(entry, _)| *entry = W::real(f64::NAN));
        }
        Ok(Problem { name: self.name(), tensor, truth })
    }

    fn factor<W: Wide>(&self, mode: usize, rng: &mut Rng) -> Mat<W> {
        let (length, rank) = (self.shape[mode], self.rank);
        let mut factor = match self.factors {
            Factors::Collinear(c) => Synthetic::new(rank).collinearity(c).factor(length, rng),
            Factors::Gaussian => gaussian(length, rank, rng),
            Factors::Spectra if mode > 0 => {
                let peaks = peaks(length, rank, rng);
                Mat::from_fn(length, rank, |i, r| W::real(peaks[(i, r)]))
            }
            Factors::Uniform | Factors::Spectra => uniform(length, rank, rng),
        };
        normalize_columns(&mut factor);
        factor
    }
}
