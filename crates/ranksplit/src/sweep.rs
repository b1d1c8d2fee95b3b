//! Sweeps over the modes with either update, as a solver for `cpd`'s driver.

use cpd::internal::{Driver, Evaluation, Solver, SolverSummary};
use cpd::{Control, DecomposeOptions, canonical};
use tensor_core::{Kruskal, Mat, Tensor, Wide};

use crate::Error;
use crate::acceleration::Acceleration;
use crate::frame::Frame;
use crate::iterate::Iterate;
use crate::pencil::decompose_pencil;
use crate::update::Update;
use crate::working::{Working, lifted};

/// The least that a sweep's gain is expected to be, as a share of the one before.
const FASTEST_RATE: f64 = 0.05;

/// The block at the end of a run.
pub(crate) struct Block<W> {
    pub frames: Vec<Frame<W>>,
    /// `G`.
    pub core: Tensor<W>,
    pub squared_error: f64,
}

impl<W: Wide> Block<W> {
    /// The components of `G`, in the coordinates of the tensor.
    pub fn components(&self, driver: &Driver) -> Result<Kruskal<W>, Error> {
        let count = self.frames.iter().map(|frame| frame.dual.ncols()).max().unwrap_or(1);
        let closed_form = if count == 1 {
            let mut factors = vec![Mat::ones(1, 1); self.frames.len()];
            factors[0][(0, 0)] = self.core.data()[0];
            Some(Kruskal::from_factors(factors)?)
        } else {
            (self.core.shape() == [2; 3]).then(|| decompose_pencil(&self.core)).flatten()
        };
        let model = match closed_form {
            Some(model) => model,
            None => cpd::decompose(self.core.view(), count, &inner_options(driver))?.model,
        };
        let bases: Vec<_> = self.frames.iter().map(|frame| frame.basis.clone()).collect();
        let factors = lifted(Some(&bases), model.to_weighted_factors());
        canonical(Kruskal::from_factors(factors)?, &[])
    }
}

/// The options of a fit that serves a split: the caller's seed and observer, but not the caller's
/// limits, which are meant for the sweeps.
pub(crate) fn inner_options<W: Wide>(driver: &Driver) -> DecomposeOptions<W> {
    let control = Control { settings: Default::default(), ..driver.create_nested_control() };
    DecomposeOptions::default().control(control).seed(driver.settings().seed)
}

/// Sweeps from `start` until the driver stops. The iterate that it returns is at the block.
pub(crate) fn run<'a, W: Wide>(
    working: &'a Working<W>,
    update: &dyn Update<W>,
    start: Vec<Frame<W>>,
    driver: &Driver,
) -> Result<(Block<W>, Iterate<'a, W>, SolverSummary), Error> {
    let iterate = Iterate::new(working.tensor(), start);
    let grams = &working.grams.matrices;
    let mut sweeps = Sweeps {
        iterate,
        grams,
        update,
        acceleration: None,
        best: None,
        gains: [f64::INFINITY; 2],
    };
    let run = driver.run(&mut sweeps, working.squared_norm())?;
    let (mut iterate, best) = (sweeps.iterate, sweeps.best.expect("a run takes a step"));
    if iterate.frames() != best.frames {
        iterate.set_all(best.frames.clone());
    }
    Ok((best, iterate, run))
}

struct Sweeps<'a, 'u, W: Wide> {
    iterate: Iterate<'a, W>,
    grams: &'a [Mat<W>],
    update: &'u dyn Update<W>,
    acceleration: Option<Acceleration<W>>,
    best: Option<Block<W>>,
    /// What the last two sweeps took off the squared error.
    gains: [f64; 2],
}

impl<W: Wide> Solver for Sweeps<'_, '_, W> {
    /// The last mode goes first and the extrapolation follows it. So the contractions that the
    /// error needs at the end of a step are the ones that the next step begins with.
    fn step(&mut self) -> Result<Evaluation, Error> {
        self.improve(self.grams.len() - 1)?;
        let plain = self.iterate.frames().to_vec();
        let mut found = None;
        if let Some(frames) = self.acceleration.as_mut().and_then(|a| a.propose(&plain)) {
            self.iterate.set_all(frames);
            found = self.finish_sweep().ok().filter(|block| self.is_better(block));
            if found.is_none() {
                self.iterate.set_all(plain.clone());
                self.acceleration = None;
            }
        }
        if self.update.is_accelerated() && self.acceleration.is_none() {
            self.acceleration = Some(Acceleration::new(&plain));
        }
        let block = found.map_or_else(|| self.finish_sweep(), Ok)?;
        // Only rounding makes a plain sweep worse, and then there is no more to gain.
        let before = self.least_error();
        if self.is_better(&block) {
            self.best = Some(block);
        }
        self.gains = [self.gains[1], before - self.least_error()];
        Ok(Evaluation::from_squared_error(self.least_error().max(0.0)))
    }

    fn predict_decrease(&mut self) -> Result<Option<f64>, Error> {
        let [earlier, latest] = self.gains;
        // The plain sweeps of the paper's update gain too unevenly for two of them to tell.
        let known = self.update.is_accelerated() && earlier.is_finite() && earlier > 0.0;
        Ok(known.then(|| latest * (latest / earlier).max(FASTEST_RATE)))
    }
}

impl<W: Wide> Sweeps<'_, '_, W> {
    fn improve(&mut self, mode: usize) -> Result<(), Error> {
        let problem = self.iterate.mode_problem(mode, &self.grams[mode])?;
        self.iterate.set(mode, self.update.improve(mode, &problem)?);
        Ok(())
    }

    fn finish_sweep(&mut self) -> Result<Block<W>, Error> {
        (0..self.grams.len() - 1).try_for_each(|mode| self.improve(mode))?;
        let (core, squared_error) = self.iterate.evaluate()?;
        Ok(Block { frames: self.iterate.frames().to_vec(), core, squared_error })
    }

    fn least_error(&self) -> f64 {
        self.best.as_ref().map_or(f64::INFINITY, |best| best.squared_error)
    }

    fn is_better(&self, block: &Block<W>) -> bool {
        self.best.as_ref().is_none_or(|best| block.squared_error <= best.squared_error)
    }
}
