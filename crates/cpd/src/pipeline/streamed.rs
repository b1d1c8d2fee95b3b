//! Fitting a tensor that is seen only in passes.
//!
//! The first pass sketches each mode with random probes. Every later pass gives a core on the bases
//! found so far, on which the pipeline fits a model, and the MTTKRPs of the model before. Those
//! hold the gradient: they give the next bases, and show what the present ones leave to gain.

use tensor_core::linalg::{
    add_scaled, conjugate, identity, inner, invert_gram, orthonormalize, product, scale_columns,
    side_by_side,
};
use tensor_core::random::{Rng, gaussian, seeded};
use tensor_core::{
    Kruskal, Mat, PassRequest, PassResult, TensorOperator, TensorStatistics, Tucker, Wide,
};

use super::{Fit, fit_problem};
use crate::control::{Progress, Stage, Stop};
use crate::data::FitData;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::canonical::canonical;
use crate::model::factors::{Factors, empty, expand_factors, grams, product_except, rank_of, unit};
use crate::objective::{Objective, Penalties};
use crate::options::DecomposeOptions;
use crate::planner::{FitPlan, ProblemStatistics, plan_fit};
use crate::problem::Problem;
use crate::validation::validate_rank;
use crate::warnings::WarningKind;

const MAX_PASSES: usize = 30;
/// A pass costs far more than an iteration, so it must promise this many times the tolerance.
const PASS_TOLERANCE: f64 = 100.0;
/// The fraction of the squared norm below which a difference of norms is too coarse to report.
const CANCELLATION: f64 = 1e-7;

/// Fits a tensor that is not resident. The core and the factors stay within `max_memory` bytes.
pub(super) fn fit_in_passes<W: Wide>(
    source: &dyn TensorOperator<W>,
    objective: Objective<W>,
    rank: usize,
    max_memory: usize,
    options: &DecomposeOptions<W>,
    driver: &Driver,
) -> Result<Fit<W>, Error> {
    let (shape, nonneg) = (source.shape(), objective.list_nonnegative_modes());
    validate_rank(rank)?;
    if options.settings.objective.arrays.entry_weights.is_some() {
        return Err(Error::unsupported("a fit with entry weights", "the whole tensor in memory"));
    }
    let (is_constrained, is_general) = (objective.is_constrained(), objective.is_general());
    let statistics = ProblemStatistics {
        is_resident: false,
        is_constrained,
        is_general,
        ..ProblemStatistics::new(shape)
    };
    let FitPlan { route, reason, exact_system_size, .. } = plan_fit(&statistics, rank, options)?;
    let width = PassWidth::within::<W>(max_memory, shape, rank, exact_system_size)?;
    let mut passes = Passes { source, driver, count: 0 };
    let rng = &mut seeded(options.control.settings.seed);

    let probes = shape.iter().map(|&length| unit(&gaussian(length, width.probes, rng))).collect();
    let sketch = passes.run(&PassRequest { probes, ..PassRequest::default() })?;
    let PassResult { statistics, mut mttkrps, .. } =
        sketch.ok_or_else(|| driver.cancellation_error())?;
    let scale = if statistics.norm == 0.0 { 1.0 } else { statistics.norm };
    let tolerance = PASS_TOLERANCE * options.control.settings.tolerance;

    let init = options.init.clone().map(|init| canonical(init, &nonneg)).transpose()?;
    let mut best: Option<Fit<W>> = None;
    let stop = loop {
        let before = best.as_ref().map(|fit| &fit.model).or(init.as_ref());
        let columns = before.map_or_else(|| empty(shape), present_columns);
        let request = width.request(&columns, mttkrps, rng);
        let Some(sums) = passes.run(&request)? else { break None };
        let mut core = sums.core.expect("a core was asked for");
        core.data_mut().iter_mut().for_each(|entry| *entry = entry.times(scale.recip()));
        mttkrps = sums.mttkrps;
        mttkrps.iter_mut().for_each(|mttkrp| scale_columns(mttkrp, |_| scale.recip()));
        let tucker = Tucker::new(core, { request }.bases)?;

        let data = FitData {
            tensor: tucker.core().dense(),
            bases: None,
            full_shape: shape,
            squared_norm: (statistics.norm / scale).powi(2),
            discarded: 0.0,
            epsilon: source.stored_epsilon(),
            suits_single_precision: true,
        };
        let problem = Problem { data, objective }.on_core(&tucker);
        let core = Core { problem, tucker: &tucker, scale, driver };
        let fit = core.best_fit(rank, before, options)?;
        let error = fit.relative_error.powi(2);
        // The gradient is that of the model before, so it counts only if that was nearly as good.
        let settled = match &best {
            Some(before) if before.relative_error.powi(2) <= 1.1 * error + 1e-12 => {
                gain_outside(tucker.bases(), &columns, &mttkrps)? <= tolerance * error + 1e-15
            }
            _ => false,
        };
        best = Some(fit);
        if settled || driver.is_cancelled() {
            break None;
        } else if passes.count == MAX_PASSES {
            break Some(Stop::MaxIterations);
        }
    };

    let mut fit = best.ok_or_else(|| driver.cancellation_error())?;
    // A constrained model leaves the span of the bases, so the core does not know its error.
    if statistics.norm > 0.0 && (is_constrained || fit.relative_error.powi(2) < CANCELLATION) {
        let request =
            PassRequest { model: fit.model.to_weighted_factors(), ..PassRequest::default() };
        if let Some(sums) = passes.run(&request)? {
            fit.relative_error = sums.squared_distance.sqrt() / scale;
            let objective = objective.with_weight_penalty(fit.weight_penalty);
            let penalties =
                Penalties { objective, observed_fraction: 1.0, squared_norm: scale * scale };
            fit.objective = sums.squared_distance + penalties.evaluate(&request.model);
        }
    }
    if let Some(stop) = driver.get_cancellation().or(stop) {
        fit.set_stop(stop);
    }
    Ok(Fit { plan: FitPlan { route, reason, ..fit.plan }, passes: passes.count, ..fit })
}

/// Counts the passes, and rejects the entries that they cannot work with.
struct Passes<'a, W> {
    source: &'a dyn TensorOperator<W>,
    driver: &'a Driver,
    count: usize,
}

impl<W: Wide> Passes<'_, W> {
    /// Gives nothing if it is interrupted.
    fn run(&mut self, request: &PassRequest<W>) -> Result<Option<PassResult<W>>, Error> {
        let progress =
            Progress { stage: Stage::Pass, iteration: self.count + 1, relative_error: None };
        let Some(sums) = self.source.run_pass(request, &|| !self.driver.report(progress))? else {
            return Ok(None);
        };
        self.count += 1;
        match sums.statistics {
            TensorStatistics { infinite: Some(index), .. } => Err(Error::Infinite(index)),
            TensorStatistics { missing: 1.., .. } => {
                Err(Error::unsupported("a fit with missing entries", "the whole tensor in memory"))
            }
            TensorStatistics { norm, .. } if norm != 0.0 && !(1e-120..1e120).contains(&norm) => {
                let parameter = "the norm of a tensor outside memory";
                Err(Error::invalid_value(parameter, "from 1e-120 to 1e120", format!("{norm:.1e}")))
            }
            _ => Ok(Some(sums)),
        }
    }
}

/// How wide the products of a pass are.
#[derive(Clone, Copy)]
struct PassWidth {
    /// The columns of the probes: the model's, then random ones that look for what it lacks.
    probes: usize,
    /// Whether the bases hold the model's columns too, so that no pass can lose ground.
    keeps_model: bool,
}

impl PassWidth {
    /// The widest width that fits.
    fn within<W>(
        memory: usize,
        shape: &[usize],
        rank: usize,
        exact_system_size: usize,
    ) -> Result<Self, Error> {
        let widths = [(10, true), (3, true), (3, false)]
            .map(|(spare, keeps_model)| Self { probes: rank + spare, keeps_model });
        // The sum, a block's share of it and their forerunners; requests, answers and solvers.
        let bytes = |candidate: &Self| {
            let width = candidate.probes + if candidate.keeps_model { rank } else { 0 };
            let core: f64 = shape.iter().map(|&length| length.min(width) as f64).product();
            let rows: f64 = shape.iter().map(|&length| (length + rank) as f64).sum();
            (3.0 * core + 12.0 * rows * width as f64 + 2.0 * exact_system_size as f64)
                * size_of::<W>() as f64
        };
        widths.into_iter().find(|width| bytes(width) <= memory as f64).ok_or_else(|| {
            Error::OutOfMemory {
                shape: shape.to_vec(),
                rank,
                required_bytes: bytes(&widths[2]) as usize,
                available_bytes: Some(memory),
            }
        })
    }

    /// The next pass, from the model's unit `columns` and the latest MTTKRPs.
    fn request<W: Wide>(
        self,
        columns: &[Mat<W>],
        found: Factors<W>,
        rng: &mut Rng,
    ) -> PassRequest<W> {
        let of_mode = |(columns, found): (&Mat<W>, Mat<W>)| {
            let kept = columns.subcols(0, if self.keeps_model { columns.ncols() } else { 0 });
            let span = side_by_side(unit(&found).as_ref(), kept);
            let basis = match span.nrows() <= span.ncols() {
                true => identity(span.nrows()),
                false => orthonormalize(span.as_ref()),
            };
            // Probes inside the span meet all of the signal, and little of the noise.
            let mix = gaussian::<W>(basis.ncols(), self.probes - columns.ncols(), rng);
            let random = unit(&product(&basis, mix));
            (conjugate(&side_by_side(columns.as_ref(), random.as_ref())), basis)
        };
        let (probes, bases) = columns.iter().zip(found).map(of_mode).unzip();
        PassRequest { probes, bases, ..PassRequest::default() }
    }
}

/// The problem on one pass's core. Models go in and come out in the tensor's coordinates.
struct Core<'a, W: Wide> {
    problem: Problem<'a, W>,
    tucker: &'a Tucker<W>,
    scale: f64,
    driver: &'a Driver,
}

impl<W: Wide> Core<'_, W> {
    /// The better of a new search and of going on from the model `before`.
    fn best_fit(
        &self,
        rank: usize,
        before: Option<&Kruskal<W>>,
        options: &DecomposeOptions<W>,
    ) -> Result<Fit<W>, Error> {
        if options.init.is_some() || before.is_none() {
            return self.fit(rank, before, options);
        }
        let continued = self.fit(rank, before, &options.clone().starts(1))?;
        let searched = self.fit(rank, None, options)?;
        // Surplus components gain a little by feeding on true ones, which the search prevents.
        let error = searched.relative_error.powi(2);
        let surplus = searched.warnings.iter().any(|w| w.kind == WarningKind::SurplusRank);
        let slack = match surplus {
            true => rank as f64 * self.problem.estimate_noise_gain(error, rank),
            false => options.control.settings.tolerance * error,
        };
        if continued.relative_error.powi(2) + slack + 1e-15 >= error {
            return Ok(searched);
        }
        let doubts = searched.warnings.into_iter().filter(|w| w.kind == WarningKind::Unverified);
        let warnings = continued.warnings.iter().cloned().chain(doubts).collect();
        Ok(Fit { warnings, starts: searched.starts + 1, ..continued })
    }

    fn fit(
        &self,
        rank: usize,
        start: Option<&Kruskal<W>>,
        options: &DecomposeOptions<W>,
    ) -> Result<Fit<W>, Error> {
        let (bases, in_core) = (self.tucker.bases(), self.problem.data.bases.is_none());
        let project = |model: &Kruskal<W>| {
            let factors = bases.iter().zip(model.factors()).map(|(u, a)| product(u.adjoint(), a));
            Kruskal::new(model.weights().to_vec(), factors.collect())
        };
        let projected = start.filter(|_| in_core).map(project).transpose()?;
        let options =
            DecomposeOptions { init: projected.or_else(|| start.cloned()), ..options.clone() };
        let mut fit = fit_problem(&self.problem, self.scale, rank, None, &options, self.driver)?;
        if in_core {
            let (weights, factors) = fit.model.into_parts();
            fit.model = canonical(Kruskal::new(weights, expand_factors(bases, &factors))?, &[])?;
        }
        Ok(fit)
    }
}

/// The columns of a canonical model's components of some weight.
fn present_columns<W: Wide>(model: &Kruskal<W>) -> Factors<W> {
    let count = model.weights().iter().filter(|&&weight| weight != 0.0).count();
    model.factors().iter().map(|factor| factor.subcols(0, count).cloned()).collect()
}

/// What least-squares updates of each factor would take off the squared error by leaving the bases:
/// `Σ tr(E Γ⁻¹ Eᴴ)`, where `E` is the part of the MTTKRP outside the basis.
fn gain_outside<W: Wide>(
    bases: &[Mat<W>],
    columns: &[Mat<W>],
    mttkrps: &[Mat<W>],
) -> Result<f64, Error> {
    if rank_of(columns) == 0 {
        return Ok(0.0);
    }
    let grams = grams(columns);
    let of_mode = |(mode, basis): (usize, &Mat<W>)| {
        let mut outside = mttkrps[mode].subcols(0, rank_of(columns)).cloned();
        let inside = product(basis, product(basis.adjoint(), &outside));
        add_scaled(&mut outside, -1.0, &inside);
        Ok(inner(&product(&outside, invert_gram(&product_except(&grams, &[mode]))?), &outside))
    };
    bases.iter().enumerate().map(of_mode).sum()
}
