//! Five hundred seeded problems of every kind that makes CP tools lose components.

use cpd::{DecomposeOptions, Method, Synthetic, add_noise, compare, decompose};
use tensor_core::linalg::{add_scaled, normalize_columns};
use tensor_core::random::{Rng, fork, gaussian, seeded, uniform};
use tensor_core::{Kruskal, Layout, Mat, Tensor, Wide};

/// The number of problems.
pub const SIZE: usize = 500;
/// Below this accuracy in dB, a component is lost.
pub const LOST_DB: f64 = 15.0;
/// From this accuracy in dB in a fit started at the truth, a component should be found.
pub const KEPT_DB: f64 = 20.0;

/// A tensor with its true model.
pub struct Problem<W = f64> {
    /// What kind of problem it is.
    pub name: String,
    /// The noisy tensor.
    pub tensor: Tensor<W>,
    /// The model without the noise.
    pub truth: Kruskal<W>,
}

impl Problem {
    /// Problem `index` of the suite: rank 4 to 40; modes 1 to 1.5 times the rank (2 to 3 times for
    /// peaks); 10 to 60 dB or no noise; a pair at cosine 0.98 in one of five; weights that are equal
    /// or spread 10 or 100 times.
    pub fn new(index: usize) -> Self {
        let rng = &mut fork(&mut seeded(1_000_000 + index as u64));
        let draws = uniform::<f64>(8, 1, rng);
        let pick = |draw: usize, count: usize| (draws[(draw, 0)] * count as f64) as usize;
        let rank = 4 + pick(0, 37);
        let snr = [10.0, 20.0, 30.0, 40.0, 50.0, 60.0, f64::INFINITY][pick(1, 7)];
        let spread: f64 = [1.0, 1.0, 10.0, 100.0][pick(2, 4)];
        let paired = pick(3, 5) == 0;
        let collinearity = 0.1 * (1 + pick(4, 8)) as f64;
        let kind = ["collinear", "gaussian", "uniform", "peaks"][index % 4];
        let length = |mode: usize| match kind {
            "peaks" => 2 * rank + pick(5 + mode, rank + 1),
            _ => rank + pick(5 + mode, rank / 2 + 1),
        };
        let shape = [0, 1, 2].map(length);
        let factors = shape.map(|length| {
            let mut factor = match kind {
                "collinear" => Synthetic::new(rank).collinearity(collinearity).factor(length, rng),
                "gaussian" => gaussian(length, rank, rng),
                "uniform" => uniform(length, rank, rng),
                _ => peaks(length, rank, rng),
            };
            normalize_columns(&mut factor);
            if paired {
                pair_first_columns(&mut factor, 0.98);
            }
            factor
        });
        let weights = (0..rank).map(|r| spread.powf(-(r as f64) / (rank - 1) as f64)).collect();
        let kind = if kind == "collinear" { format!("c={collinearity:.1}") } else { kind.into() };
        let pair = if paired { ", pair" } else { "" };
        let name = format!("#{index} {kind} {shape:?} R={rank}, {snr} dB, spread {spread}{pair}");
        Self::from_model(name, weights, factors.into(), snr, rng)
    }
}

impl<W: Wide> Problem<W> {
    /// The problem of a given model, whose columns are scaled to unit norm.
    pub fn from_model(
        name: String,
        weights: Vec<f64>,
        mut factors: Vec<Mat<W>>,
        snr: f64,
        rng: &mut Rng,
    ) -> Self {
        factors.iter_mut().for_each(|factor| _ = normalize_columns(factor));
        let truth = Kruskal::new(weights, factors).expect("a finite model");
        let mut tensor = truth.to_tensor(Layout::C).expect("enough memory");
        add_noise(&mut tensor, snr, rng);
        Self { name, tensor, truth }
    }

    /// A fit started at the truth, which shows what can be reached.
    pub fn reference(&self) -> cpd::Fit<W> {
        let options =
            DecomposeOptions::default().method(Method::Lm).init(&self.truth).max_iterations(100);
        decompose(self.tensor.view(), self.truth.rank(), &options).expect("a fit")
    }

    /// The accuracy in dB of each true component, in its worst mode, in a model of full rank.
    pub fn accuracy(&self, model: &Kruskal<W>) -> Vec<f64> {
        compare(&self.truth, model).expect("equal shapes").worst_mode_db()
    }

    /// The number of components that `model` loses and `reference` keeps.
    pub fn lost(&self, model: &Kruskal<W>, reference: &Kruskal<W>) -> usize {
        let pairs = self.accuracy(model).into_iter().zip(self.accuracy(reference));
        pairs.filter(|&(found, kept)| found < LOST_DB && kept >= KEPT_DB).count()
    }
}

/// Gaussian peaks in random order, whose neighbours overlap at a cosine of about 0.4 to 0.85.
pub fn peaks(length: usize, rank: usize, rng: &mut Rng) -> Mat<f64> {
    let (draws, spacing) = (uniform::<f64>(rank, 3, rng), length as f64 / rank as f64);
    let mut places: Vec<_> = (0..rank).collect();
    places.sort_by(|&r, &s| draws[(r, 0)].total_cmp(&draws[(s, 0)]));
    Mat::from_fn(length, rank, |i, r| {
        let centre = spacing * (places[r] as f64 + 0.25 + 0.5 * draws[(r, 1)]);
        let width = spacing * (0.6 + 0.4 * draws[(r, 2)]);
        (-0.5 * ((i as f64 - centre) / width).powi(2)).exp()
    })
}

/// Turns the second of some unit columns towards the first.
pub fn pair_first_columns(factor: &mut Mat<f64>, cosine: f64) {
    let [first, mut second] = [0, 1].map(|r| factor.subcols(r, 1).to_owned());
    let overlap = tensor_core::linalg::inner(&first, &second);
    add_scaled(&mut second, -overlap, &first);
    normalize_columns(&mut second);
    add_scaled(&mut second, cosine / (1.0 - cosine * cosine).sqrt(), &first);
    normalize_columns(&mut second);
    factor.subcols_mut(1, 1).copy_from(&second);
}
