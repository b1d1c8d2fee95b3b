//! Small seeded problems with missing entries, non-negativity and weak components.

use cpd::{DecomposeOptions, Fit, NonNegative, decompose};
use tensor_core::random::{Rng, fork, gaussian, seeded, uniform};
use tensor_core::{Layout, Mat, Tensor};

use crate::suite::{Problem, peaks};

/// The number of problems in the suite.
pub const SIZE: usize = 500;

/// Which entries are missing.
#[derive(Debug, Clone, Copy)]
enum Mask {
    None,
    /// This fraction, at random.
    Random(f64),
    /// Those where the relative index in the last mode exceeds that in mode 1 by this much, as with
    /// scatter in fluorescence.
    Triangle(f64),
    /// This fraction of the fibres along the last mode, as with missed visits.
    Fibres(f64),
    /// Those whose relative index is below this value in each of the first two modes.
    Block(f64),
}

impl Mask {
    fn apply(self, tensor: &mut Tensor<f64>, rng: &mut Rng) {
        let shape = tensor.shape().to_vec();
        let (last, draws) = (shape.len() - 1, uniform::<f64>(tensor.data().len(), 1, rng));
        for (offset, entry) in tensor.data_mut().iter_mut().enumerate() {
            let index = Layout::C.index_of(&shape, offset);
            let position = |mode: usize| index[mode] as f64 / shape[mode] as f64;
            let is_missing = match self {
                Self::None => false,
                Self::Random(fraction) => draws[(offset, 0)] < fraction,
                Self::Triangle(margin) => position(last) - position(1) > margin,
                Self::Fibres(fraction) => draws[(offset / shape[last], 0)] < fraction,
                Self::Block(side) => position(0) < side && position(1) < side,
            };
            if is_missing {
                *entry = f64::NAN;
            }
        }
    }
}

/// A problem, and the constraint to fit it under.
pub struct SmallProblem {
    /// The tensor, with NaN for its missing entries, and its true model.
    pub problem: Problem,
    /// The constraint.
    pub nonneg: NonNegative,
}

type DrawFactor = fn(usize, usize, &mut Rng) -> Mat<f64>;

struct Recipe<'a> {
    shape: &'a [usize],
    rank: usize,
    factors: (&'static str, DrawFactor),
    /// The first weight over the last.
    spread: f64,
    snr: f64,
    mask: Mask,
    is_nonnegative: bool,
}

const GAUSSIAN: (&str, DrawFactor) = ("gaussian", gaussian);
const COLLINEAR: (&str, DrawFactor) = ("collinear", |length, rank, rng| {
    let draws = uniform::<f64>(length, rank, rng);
    Mat::from_fn(length, rank, |i, r| 1.0 + draws[(i, r)])
});

impl Recipe<'_> {
    fn generate(&self, index: usize, rng: &mut Rng) -> SmallProblem {
        let Self { shape, rank, factors: (kind, draw), spread, snr, mask, is_nonnegative } = *self;
        let factors = shape.iter().map(|&length| draw(length, rank, rng)).collect();
        let weights = (0..rank).map(|r| spread.powf(-(r as f64) / (rank - 1) as f64)).collect();
        let nonneg = if is_nonnegative { NonNegative::All } else { NonNegative::None };
        let name = format!(
            "#{index} {kind} {shape:?} R={rank}, {snr} dB, spread {spread}, mask {mask:?}, nonneg {nonneg:?}"
        );
        let mut problem = Problem::from_model(name, weights, factors, snr, rng);
        mask.apply(&mut problem.tensor, rng);
        SmallProblem { problem, nonneg }
    }
}

/// The families on which alternating least squares fails most often, each with a description.
pub const FAMILIES: [&str; 3] = [
    "11×3×16 of rank 4, no noise, half missing at random",
    "15×30×20 of rank 3, 60 dB, a triangle missing",
    "10×12×14 of rank 5, no noise, non-negative factors uniform on (1, 2)",
];

impl SmallProblem {
    /// Problem `index` of the suite: three or four modes of length 4 to 24; rank 2 to 6; Gaussian,
    /// uniform or peaked factors, the last two constrained in half of the problems; weights that are
    /// equal or spread 10 or 100 times; 20 to 60 dB or no noise; and in nine of ten a mask.
    pub fn new(index: usize) -> Self {
        let rng = &mut fork(&mut seeded(3_000_000 + index as u64));
        let draws = uniform::<f64>(12, 1, rng);
        let pick = |draw: usize, count: usize| (draws[(draw, 0)] * count as f64) as usize;
        let shape: Vec<_> = match pick(0, 6) {
            0 => (1..5).map(|draw| 4 + pick(draw, 7)).collect(),
            _ => (1..4).map(|draw| 4 + pick(draw, 21)).collect(),
        };
        let amount = draws[(5, 0)];
        let mask = match pick(6, 10) {
            0 => Mask::None,
            1..=4 => Mask::Random(0.1 + 0.6 * amount),
            5 | 6 => Mask::Triangle(0.2 + 0.4 * amount),
            7 | 8 => Mask::Fibres(0.1 + 0.3 * amount),
            _ => Mask::Block(0.3 + 0.3 * amount),
        };
        let recipe = Recipe {
            shape: &shape,
            rank: 2 + pick(7, 5),
            factors: [GAUSSIAN, ("uniform", uniform), ("peaks", peaks)][index % 3],
            spread: [1.0, 10.0, 100.0, 100.0][pick(8, 4)],
            snr: [20.0, 40.0, 60.0, 60.0, f64::INFINITY][pick(9, 5)],
            mask,
            is_nonnegative: !index.is_multiple_of(3) && pick(10, 2) == 0,
        };
        recipe.generate(index, rng)
    }

    /// The problem with this `seed` from one of the [`FAMILIES`]. Weights fall from 1 to 0.01.
    pub fn from_family(family: usize, seed: usize) -> Self {
        let (shape, rank, factors, snr, mask): (&[usize], _, _, _, _) = match family {
            0 => (&[11, 3, 16], 4, GAUSSIAN, f64::INFINITY, Mask::Random(0.5)),
            1 => (&[15, 30, 20], 3, GAUSSIAN, 60.0, Mask::Triangle(0.35)),
            _ => (&[10, 12, 14], 5, COLLINEAR, f64::INFINITY, Mask::None),
        };
        let recipe =
            Recipe { shape, rank, factors, spread: 100.0, snr, mask, is_nonnegative: family == 2 };
        recipe.generate(seed, &mut fork(&mut seeded(4_000_000 + seed as u64)))
    }

    /// The default fit.
    pub fn fit(&self) -> Fit<f64> {
        self.fit_with(DecomposeOptions::default())
    }

    /// A least-squares fit started at the truth, which shows what can be reached.
    pub fn fit_from_truth(&self) -> Fit<f64> {
        self.fit_with(DecomposeOptions::default().init(&self.problem.truth).weight_penalty(0.0))
    }

    fn fit_with(&self, options: DecomposeOptions<f64>) -> Fit<f64> {
        let (Problem { tensor, truth, .. }, nonneg) = (&self.problem, self.nonneg.clone());
        decompose(tensor, truth.rank(), &options.nonneg(nonneg)).expect("a fit")
    }
}

/// The tensor of the product of two `size × size` matrices.
pub fn build_matrix_product_tensor(size: usize) -> Tensor<f64> {
    let entry = |index: &[usize]| {
        let [a, b, c] = [0, 1, 2].map(|mode| (index[mode] / size, index[mode] % size));
        f64::from(a.1 == b.0 && c == (a.0, b.1))
    };
    Tensor::from_fn(&[size * size; 3], Layout::C, entry).expect("a small tensor")
}
