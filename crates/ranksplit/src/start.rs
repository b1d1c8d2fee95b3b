//! Where the sweeps begin, which decides the components that they find.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cpd::internal::{Driver, Dtld, Initializer, whitened_duals};
use cpd::{Control, DecomposeOptions, Method, Progress, compare};
use tensor_core::linalg::{conjugate, normalize_columns};
use tensor_core::random::{Rng, normal};
use tensor_core::{Kruskal, Mat, Wide};

use crate::Error;
use crate::algebra::project;
use crate::frame::Frame;
use crate::sweep::inner_options;
use crate::working::Working;

/// Eigenvalues within this factor of their median count as alike.
pub(crate) const ALIKE: f64 = 1.5;
/// Fewer eigenvalues than this make no plateau.
pub(crate) const MIN_PLATEAU_RANK: usize = 8;
/// Candidates that the search for the strongest components carries beyond those it keeps.
const SPARE: usize = 3;
const PROBE_SWEEPS: usize = 8;
type Frames<W> = Result<Vec<Frame<W>>, Error>;

impl<W: Wide> Working<'_, W> {
    /// Whether the spectra show that no component is clearly stronger than the rest.
    pub fn weights_are_alike(&self) -> Result<bool, Error> {
        let spectra = &self.grams.spectra;
        if self.rank < MIN_PLATEAU_RANK {
            return Ok(false);
        }
        let mut full = spectra.values.iter().zip(&self.full).filter(|(_, full)| **full);
        let median = |values: &[f64]| values[values.len() / 2];
        if full.clone().any(|(values, _)| values[1] > ALIKE * median(values)) {
            return Ok(false);
        }
        let Some((values, _)) = full.find(|(values, _)| values[0] > ALIKE * median(values)) else {
            return Ok(true);
        };
        // One direction stands out. If it is the mean of collinear columns, rather than a strong
        // component, its slice holds all the other components too.
        let leading: Vec<_> = spectra.vectors.iter().map(|v| v.subcols(0, 1).to_owned()).collect();
        let explained = project(self.tensor(), leading.iter().enumerate())?.data()[0].abs2();
        Ok(values[0] - explained > median(values))
    }

    /// A start at some `count` components, for whitening forgets the weights, and its sweeps.
    pub fn start_anywhere(
        &self,
        count: usize,
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<(Vec<Frame<W>>, usize), Error> {
        let sweeps = Arc::new(AtomicUsize::new(0));
        let (counter, outer) = (sweeps.clone(), driver.clone());
        let observer = move |_: &Progress| match outer
            .report_start(counter.fetch_add(1, Ordering::Relaxed) + 1)
        {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let counting =
            Driver::new(&Control { observer: Some(Arc::new(observer)), ..Control::default() })?;
        let duals =
            whitened_duals(self.tensor(), &self.grams.spectra, self.rank, count, rng, &counting)?;
        Ok((self.start_from_duals(&duals)?, sweeps.load(Ordering::Relaxed)))
    }

    /// A start at the components nearest to the given columns.
    pub fn start_near(&self, columns: &[Mat<W>]) -> Frames<W> {
        // The least-squares dual vectors: they turn the tensor into the other modes' columns.
        let images = self.tensor().mttkrps(&Vec::from_iter(columns.iter().map(conjugate)));
        let dual = |(mode, image): (usize, Mat<W>)| {
            let mut dual = match self.full[mode] {
                true => self.grams.solve(mode, &image),
                false => columns[mode].clone(),
            };
            normalize_columns(&mut dual);
            conjugate(&dual)
        };
        self.start_from_duals(&Vec::from_iter(images.into_iter().enumerate().map(dual)))
    }

    /// The heaviest components of a rough fit of low rank. They are the tensor's strongest where
    /// those are nearly orthogonal.
    pub fn strongest_by_probe(
        &self,
        count: usize,
        rng: &mut Rng,
        driver: &Driver,
    ) -> Result<Kruskal<W>, Error> {
        let width = (count + SPARE).min(self.rank);
        let leading = |vectors: &Mat<W>| {
            let entry = |i, j| if j < vectors.ncols() { vectors[(i, j)] } else { normal(rng) };
            Mat::from_fn(vectors.nrows(), width, entry)
        };
        let init = Kruskal::from_factors(self.grams.spectra.vectors.iter().map(leading).collect())?;
        let options = inner_options(driver).method(Method::FastAls).init(&init);
        self.heaviest(count, width, &options.max_iterations(PROBE_SWEEPS))
    }

    /// The heaviest components of a fit of all of them.
    pub fn strongest_of_all(&self, count: usize, driver: &Driver) -> Result<Kruskal<W>, Error> {
        self.heaviest(count, self.rank, &inner_options(driver))
    }

    fn heaviest(
        &self,
        count: usize,
        rank: usize,
        options: &DecomposeOptions<W>,
    ) -> Result<Kruskal<W>, Error> {
        let fit = cpd::decompose(self.tensor().in_single_precision(false), rank, options)?;
        Ok(fit.model.select(&Vec::from_iter(0..count)))
    }

    /// A start at those components of the direct trilinear decomposition that match `columns`.
    pub fn start_by_dtld(&self, columns: Vec<Mat<W>>, rng: &mut Rng, driver: &Driver) -> Frames<W> {
        let all = Kruskal::from_factors(Dtld.initialize(self.tensor(), self.rank, rng, driver)?)?;
        let matched = compare(&Kruskal::from_factors(columns)?, &all)?.permutation;
        self.start_near(all.select(&matched).factors())
    }

    /// `duals` are conjugated, as a contraction takes them.
    fn start_from_duals(&self, duals: &[Mat<W>]) -> Frames<W> {
        let columns = self.tensor().mttkrps(duals);
        let frame = |mode: usize| {
            let kept = if self.full[mode] { duals[mode].ncols() } else { 0 };
            Frame::new(&duals[mode].subcols(0, kept).conjugate().to_owned(), &columns[mode])
        };
        Ok((0..duals.len()).map(frame).collect::<Result<_, _>>()?)
    }
}
