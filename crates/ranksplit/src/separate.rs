//! One split, in the order that it happens: compress, start, sweep, decompose the block, verify.

use cpd::internal::{Driver, SolverSummary};
use cpd::{canonical, compare};
use rayon::prelude::*;
use tensor_core::linalg::{complement, identity, normalize_columns, product};
use tensor_core::random::Rng;
use tensor_core::{Kruskal, Layout, Mat, TensorRef, Tucker, Wide, compress};

use crate::Error;
use crate::algebra::{expand, others, project, subtract};
use crate::frame::Frame;
use crate::iterate::Iterate;
use crate::slice::{compute_dual_vectors, compute_slice_ratio, measure_slices};
use crate::sweep::{self, Block};
use crate::update::{Exact, Paper, Update};
use crate::verify::{ErrorModel, Evidence};
use crate::working::{Discarded, Source, Working, lifted, lowered};

/// The agreement, in dB, below which a result is not the component that the caller pointed at.
const NEAR: f64 = 7.0;

/// The factor match score above which a rough model had the components about right.
const FAITHFUL: f64 = 0.9;
/// The squared relative error below which the data counts as free of noise.
const NEARLY_EXACT: f64 = 1e-8;

/// Which components to look for.
#[derive(Clone, Copy)]
pub(crate) enum Choice<'a, W> {
    Any,
    /// The strongest, unless the weights are alike.
    Strongest,
    Near(&'a Kruskal<W>),
}

/// A complete tensor of moderate scale, and what to split off it. Two modes are longer than `count`.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a, W: Wide> {
    pub tensor: TensorRef<'a, W>,
    pub squared_norm: f64,
    pub rank: usize,
    pub count: usize,
    pub choice: Choice<'a, W>,
    /// Whether to take the paper's update, rather than the exact one.
    pub paper: bool,
    pub allow_single: bool,
    /// Whether nothing follows if this split fails, so that further starts are worth their cost.
    pub last_resort: bool,
    pub driver: &'a Driver,
}

/// The end of one run.
pub(crate) struct Attempt<W> {
    /// In the coordinates of the compressed tensor.
    block: Block<W>,
    /// The block's components, in the coordinates of the request.
    pub model: Kruskal<W>,
    pub run: SolverSummary,
    /// The sweeps of the whitened start, if the run began there.
    pub start_sweeps: usize,
    pub slice_ratios: Vec<f64>,
    pub evidence: Vec<Evidence>,
    /// Whether the components are the ones that the choice describes, as far as is known.
    pub as_chosen: bool,
}

impl<W> Attempt<W> {
    pub fn is_accurate(&self) -> bool {
        self.evidence.iter().all(Evidence::is_accurate)
    }

    pub fn is_right(&self) -> bool {
        self.is_accurate() && self.as_chosen
    }
}

pub(crate) struct Separation<W: Wide> {
    compressed: Option<Tucker<W>>,
    pub attempt: Attempt<W>,
    /// The rank that the data showed.
    pub rank: usize,
    /// The squared distance of the two blocks from the request's tensor.
    pub squared_error: f64,
}

impl<W: Wide> Request<'_, W> {
    pub fn separate(&self, rng: &mut Rng) -> Result<Separation<W>, Error> {
        let Self { tensor, rank, count, driver, .. } = *self;
        let long = tensor.shape().iter().any(|&length| length > rank);
        let compressed =
            long.then(|| compress(tensor, &vec![rank; tensor.order()], rng)).transpose()?;
        let bases = compressed.as_ref().map(Tucker::bases);
        let core = compressed.as_ref().map_or(tensor, |tucker| tucker.core().dense());
        let outside = compressed.as_ref().map_or(Ok(0.0), |tucker| self.left_out_by(tucker))?;
        let discarded =
            Discarded { squared_norm: outside, entry_count: tensor.size() - core.size() };
        let least_rank = if self.paper { 2 * count } else { count + 1 };
        let source = Source { tensor: core, rank, least_rank, discarded };

        let mut working = self.working(source, self.allow_single)?;
        let mut attempt = self.search(&working, bases, rng)?;
        if working.is_too_coarse(count, attempt.block.squared_error) && !driver.is_cancelled() {
            drop(working);
            working = self.working(source, false)?;
            let start = start_near(&working, bases, &attempt.model)?;
            attempt = Attempt {
                as_chosen: attempt.as_chosen,
                ..self.attempt(&working, bases, start, rng)?
            };
        }
        let nearly_exact = attempt.block.squared_error < NEARLY_EXACT * self.squared_norm;
        if self.paper
            && nearly_exact
            && !matches!(self.choice, Choice::Near(_))
            && !driver.is_cancelled()
        {
            // The paper's update creeps towards zero. The paper's start, which is poor in noise,
            // is exact here.
            let columns =
                lowered(working.bases(), lowered(bases, attempt.model.factors().to_vec()));
            let direct =
                self.attempt(&working, bases, working.start_by_dtld(columns, rng, driver)?, rng)?;
            if direct.block.squared_error < attempt.block.squared_error {
                attempt = Attempt { as_chosen: attempt.as_chosen, ..direct };
            }
        }
        if working.bases().is_some() {
            let Block { frames, core: block_core, squared_error } = &mut attempt.block;
            *squared_error = Iterate::new(core, frames.clone()).squared_error(block_core)?;
        }
        let (rank, squared_error) = (working.rank, outside + attempt.block.squared_error);
        drop(working);
        Ok(Separation { compressed, attempt, rank, squared_error })
    }

    fn working<'s>(&self, source: Source<'s, W>, single: bool) -> Result<Working<'s, W>, Error> {
        let mut working = Working::new(source, single)?;
        if self.paper {
            working.full.fill(true);
        }
        Ok(working)
    }

    /// Runs from the start that the choice calls for.
    fn search(
        &self,
        working: &Working<W>,
        bases: Option<&[Mat<W>]>,
        rng: &mut Rng,
    ) -> Result<Attempt<W>, Error> {
        let Self { count, driver, .. } = *self;
        let from_rough = |rough: Kruskal<W>, rng: &mut Rng| {
            let attempt =
                self.attempt(working, bases, working.start_near(rough.factors())?, rng)?;
            // A rough model ranks the components rightly only if it had them about right.
            let (weights, factors) = rough.into_parts();
            let rough = Kruskal::new(weights, lifted(bases, lifted(working.bases(), factors)))?;
            let had = |r| {
                compare(&attempt.model.select(&[r]), &rough)
                    .is_ok_and(|c| c.factor_match_score > FAITHFUL)
            };
            let as_chosen = (0..count).all(had);
            Ok::<_, Error>(Attempt { as_chosen, ..attempt })
        };
        let ranked = matches!(self.choice, Choice::Strongest) && !working.weights_are_alike()?;
        match self.choice {
            Choice::Near(near) => {
                let attempt =
                    self.attempt(working, bases, start_near(working, bases, near)?, rng)?;
                let as_chosen =
                    compare(near, &attempt.model)?.worst_mode_db().iter().all(|&db| db > NEAR);
                Ok(Attempt { as_chosen, ..attempt })
            }
            _ if self.starts_from_full_fit(working.rank, ranked) => {
                from_rough(working.strongest_of_all(count, driver)?, rng)
            }
            _ if ranked => {
                let probed = from_rough(working.strongest_by_probe(count, rng, driver)?, rng)?;
                // If splitting works, a fit of the core to rank the components beats a full fit.
                let retry = self.last_resort || probed.is_accurate() && bases.is_some();
                if probed.is_right() || !retry || driver.is_cancelled() {
                    return Ok(probed);
                }
                let second = from_rough(working.strongest_of_all(count, driver)?, rng)?;
                Ok(if probed.is_accurate() && !second.is_accurate() { probed } else { second })
            }
            _ => {
                let (start, start_sweeps) = working.start_anywhere(count, rng, driver)?;
                Ok(Attempt { start_sweeps, ..self.attempt(working, bases, start, rng)? })
            }
        }
    }

    /// Whether the block is so large that its sweeps cost more than a fit of all components, or
    /// that a probe would miss some of the strongest.
    fn starts_from_full_fit(&self, rank: usize, ranked: bool) -> bool {
        8 * self.count > rank && self.count > if ranked { 3 } else { 8 }
    }

    fn attempt(
        &self,
        working: &Working<W>,
        bases: Option<&[Mat<W>]>,
        start: Vec<Frame<W>>,
        rng: &mut Rng,
    ) -> Result<Attempt<W>, Error> {
        let exact = Exact { grams: &working.grams };
        let update: &dyn Update<W> = if self.paper { &Paper } else { &exact };
        let (mut block, mut iterate, run) = sweep::run(working, update, start, self.driver)?;
        for (frame, basis) in block.frames.iter_mut().zip(working.bases().unwrap_or_default()) {
            (frame.dual, frame.basis) = (product(basis, &frame.dual), product(basis, &frame.basis));
        }
        let (weights, factors) = block.components(self.driver)?.into_parts();
        let model = canonical(Kruskal::new(weights, lifted(bases, factors))?, &[])?;
        let spans = lifted(bases, block.frames.iter().map(|frame| frame.dual.clone()).collect());
        let duals = compute_dual_vectors(model.factors(), &spans)?;
        let lower = |matrices| lowered(working.bases(), lowered(bases, matrices));
        let (mut columns, working_duals) = (lower(model.factors().to_vec()), lower(duals.clone()));
        columns.iter_mut().for_each(|factor| _ = normalize_columns(factor));
        // The slices are those of the caller's tensor, so that they show what a compression lost.
        let project_on_duals = |mode: usize| match bases.or(working.bases()) {
            Some(_) => project(self.tensor, [(mode, &duals[mode])]),
            None => iterate.project_on_duals(mode, &duals[mode]),
        };
        let spectra = measure_slices(project_on_duals, model.factors(), &duals, rng)?;
        let slice_ratios = Vec::from_iter(spectra.iter().map(|own| compute_slice_ratio(own)));
        let error_model = ErrorModel::new(working, &columns, &working_duals, &mut iterate)?;
        let verify = |r: usize| {
            let second_term = model.weights()[r] / slice_ratios[r];
            let may_be_pair =
                working.could_hide_pair(second_term, self.count, run.value.squared_error)?;
            // The mean of two components at an angle θ from it has a slice ratio of 1/θ².
            let pair_angle = if may_be_pair { slice_ratios[r].recip() } else { 0.0 };
            Ok::<_, Error>(Evidence {
                accuracy_db: error_model.predict_accuracy(r, &spectra[r])?,
                pair_angle,
                is_pair_likely: working.has_gap,
            })
        };
        let evidence = (0..self.count).into_par_iter().map(verify).collect::<Result<_, _>>()?;
        Ok(Attempt { block, model, run, start_sweeps: 0, slice_ratios, evidence, as_chosen: true })
    }

    /// The squared norm of what a compression leaves out.
    fn left_out_by(&self, tucker: &Tucker<W>) -> Result<f64, Error> {
        let difference = self.squared_norm - tucker.core().dense().squared_norm();
        if difference > 1e-8 * self.squared_norm {
            return Ok(difference);
        }
        // That cancels, so take the residual itself, of the tensor as a matrix of low rank.
        let (shape, layout, bases) = (self.tensor.shape(), self.tensor.layout(), tucker.bases());
        let slowest = if layout == Layout::C { 0 } else { shape.len() - 1 };
        let rows =
            expand(tucker.core().dense(), others(shape.len(), slowest).map(|m| (m, &bases[m])))?;
        let mut factors =
            [bases[slowest].clone(), rows.dense().unfold(slowest).transpose().to_owned()];
        if layout == Layout::Fortran {
            factors.reverse();
        }
        Ok(self
            .tensor
            .reshaped(&[factors[0].nrows(), factors[1].nrows()])
            .squared_distance(&factors))
    }
}

fn start_near<W: Wide>(
    working: &Working<W>,
    bases: Option<&[Mat<W>]>,
    model: &Kruskal<W>,
) -> Result<Vec<Frame<W>>, Error> {
    working.start_near(&lowered(working.bases(), lowered(bases, model.factors().to_vec())))
}

impl<W: Wide> Separation<W> {
    /// The two blocks of equation (2), with `H` by (5). `tensor` is the request's.
    pub fn blocks(&self, tensor: TensorRef<W>) -> Result<[Tucker<W>; 2], Error> {
        let Block { frames, core, .. } = &self.attempt.block;
        let rest = |frame: &Frame<W>| match frame.has_dual() {
            true => complement(frame.dual.as_ref()),
            false => identity(frame.dual.nrows()),
        };
        let (block, rest): (Vec<_>, Vec<_>) =
            frames.iter().map(|f| (f.basis.clone(), rest(f))).unzip();
        let source = self.compressed.as_ref().map_or(tensor, |tucker| tucker.core().dense());
        let mut rest_core =
            project(source, rest.iter().enumerate().filter(|(mode, _)| frames[*mode].has_dual()))?;
        subtract(
            &mut rest_core,
            &expand(core.dense(), lowered(Some(&rest), block.clone()).iter().enumerate())?,
        );
        let bases = self.compressed.as_ref().map(Tucker::bases);
        Ok([
            Tucker::new(core.clone(), lifted(bases, block))?,
            Tucker::new(rest_core, lifted(bases, rest))?,
        ])
    }
}
