//! Components and blocks taken from a fit of all components, where a split is the wrong tool.

use cpd::internal::{PredictedAccuracy, ValidatedTensor, convert_to_db, predict_accuracy};
use cpd::{DecomposeOptions, Fit, Warning, WarningKind, compare};
use tensor_core::linalg::{gram, invert_gram, product, qr, select_columns};
use tensor_core::random::seeded;
use tensor_core::{Kruskal, Layout, Mat, Tucker, Wide};

use crate::algebra::project;
use crate::separate::{Choice, Request};
use crate::slice::{compute_slice_ratio, measure_slices};
use crate::start::{ALIKE, MIN_PLATEAU_RANK};
use crate::verify::{Evidence, MIN_WEIGHT_GAP, list_accuracy_by_mode};
use crate::{Error, Extraction, ExtractionMethod};

/// The accuracy under white noise below which a returned component gets a warning.
const MIN_DETERMINED_DB: f64 = 25.0;
/// The accuracy from which a component is resolved from an orthogonal one, and what each dB of
/// closeness adds to that. With a slope of 1, pairs at cosine 0.999 pass with weights 45% off.
const MIN_RESOLVED_DB: f64 = 20.0;
const RESOLUTION_SLOPE: f64 = 1.5;
/// The closeness from which two components are a pair: 45° in every mode.
const MIN_PAIR_CLOSENESS_DB: f64 = 3.0;

pub(crate) struct FullFit<W> {
    fit: Fit<W>,
    /// The components to return, in falling weight.
    chosen: Vec<usize>,
}

impl<W: Wide> FullFit<W> {
    pub fn new(request: &Request<W>, options: &DecomposeOptions<W>) -> Result<Self, Error> {
        let mut fit = cpd::decompose(request.tensor, request.rank, options)?;
        // The nested job cannot tell the deadline from an interruption.
        if let Some(stop) = request.driver.get_cancellation() {
            fit.set_stop(stop);
        }
        let mut chosen = match request.choice {
            Choice::Near(near) => compare(near, &fit.model)?.permutation,
            _ => (0..request.count).collect(),
        };
        chosen.sort_unstable();
        Ok(Self { fit, chosen })
    }

    pub fn blocks(&self, layout: Layout) -> Result<[Tucker<W>; 2], Error> {
        let block = |components: &[usize]| -> Result<_, Error> {
            let (weights, factors) = self.fit.model.select(components).into_parts();
            let (bases, small) = factors.iter().map(|factor| qr(factor.as_ref())).unzip();
            Ok(Tucker::new(Kruskal::new(weights, small)?.to_tensor(layout)?, bases)?)
        };
        let rest = (0..self.fit.model.rank()).filter(|r| !self.chosen.contains(r));
        Ok([block(&self.chosen)?, block(&Vec::from_iter(rest))?])
    }

    /// `tensor` is `None` where the accuracy of least squares says nothing about the fit.
    pub fn into_extraction(
        mut self,
        request: &Request<W>,
        tensor: Option<&ValidatedTensor<W>>,
    ) -> Result<Extraction<W>, Error> {
        let model = self.fit.model.select(&self.chosen);
        let slice_ratios = self.compute_slice_ratios(request, &model)?;
        let predict =
            |tensor| predict_accuracy(tensor, &self.fit.model, &self.chosen, request.driver);
        let accuracy = match tensor.map(predict).transpose() {
            Err(Error::Interrupted | Error::Timeout) => None,
            accuracy => accuracy?,
        };
        // That warning suggests another kind of model, and says nothing against these components.
        let is_advice = |warning: &Warning| warning.kind == WarningKind::NotTrilinear;
        if self.fit.warnings.iter().all(is_advice) {
            self.fit.warnings.extend(match &accuracy {
                Some(accuracy) => self.warn_of_noise(&accuracy.noise_db),
                None => request.driver.get_cancellation().and_then(Warning::for_stop),
            });
        }
        let accuracy = accuracy.filter(|_| self.fit.missing == 0);
        let evidence = accuracy.map_or_default(|accuracy| self.collect_evidence(&accuracy));
        let is_surplus = |warning: &Warning| warning.kind == WarningKind::SurplusRank;
        let verified = !evidence.is_empty()
            && evidence.iter().all(Evidence::is_verified)
            && self.fit.warnings.iter().all(|warning| is_surplus(warning) || is_advice(warning));
        let Fit {
            method,
            plan,
            weight_penalty,
            relative_error,
            iterations,
            stop,
            warnings,
            missing,
            ..
        } = self.fit;
        Ok(Extraction {
            model,
            method: ExtractionMethod::FullFit(method),
            plan: Some(plan),
            weight_penalty,
            relative_error,
            iterations,
            stop,
            warnings,
            missing,
            slice_ratios,
            accuracy_db: list_accuracy_by_mode(&evidence),
            verified,
        })
    }

    /// A warning if the noise leaves a returned component poorly determined, even in the best fit.
    fn warn_of_noise(&self, noise_db: &[Vec<f64>]) -> Option<Warning> {
        let mut returned = self.chosen.iter().map(|&r| get_worst_db(noise_db, r)).enumerate();
        returned.find(|&(_, db)| db < MIN_DETERMINED_DB).map(|(r, db)| Warning {
            kind: WarningKind::Unverified,
            message: format!("the noise leaves component {r} determined only to about {db:.0} dB"),
        })
    }

    fn collect_evidence(&self, accuracy: &PredictedAccuracy) -> Vec<Evidence> {
        let weights = self.fit.model.weights();
        let median = weights[weights.len() / 2];
        let are_alike = weights.len() >= MIN_PLATEAU_RANK && weights[0] <= ALIKE.sqrt() * median;
        let has_gap = weights.array_windows().any(|[a, b]| *a > MIN_WEIGHT_GAP * b);
        let collect = |&r: &usize| {
            let closeness_db = self.find_unresolved(r, &accuracy.noise_db).filter(|_| !are_alike);
            // The noise of a slice hides a second term of twice the column's angular error.
            let hidden_angle = 2.0 * 10f64.powf(-get_worst_db(&accuracy.noise_db, r) / 20.0);
            Evidence {
                accuracy_db: accuracy.total_db.iter().map(|mode| mode[r]).collect(),
                pair_angle: closeness_db.map_or(0.0, |_| hidden_angle),
                is_pair_likely: has_gap
                    || closeness_db.is_some_and(|db| db > MIN_PAIR_CLOSENESS_DB),
            }
        };
        self.chosen.iter().map(collect).collect()
    }

    /// The closeness to component `r`, in dB, of the nearest component that is not resolved from
    /// it: one that is undetermined, or whose error is large for their distance.
    fn find_unresolved(&self, r: usize, noise_db: &[Vec<f64>]) -> Option<f64> {
        let factors = self.fit.model.factors();
        let cosines = Vec::from_iter(factors.iter().map(|f| product(f.adjoint(), f.subcols(r, 1))));
        let measure = |other: usize| {
            let squared_sines = cosines.iter().map(|mode| 1.0 - mode[(other, 0)].abs2());
            let closeness_db = convert_to_db(squared_sines.fold(0.0, f64::max));
            let required_db = MIN_RESOLVED_DB + RESOLUTION_SLOPE * closeness_db;
            (get_worst_db(noise_db, other) < required_db).then_some(closeness_db)
        };
        (0..self.fit.model.rank()).filter(|&other| other != r).filter_map(measure).reduce(f64::max)
    }

    fn compute_slice_ratios(
        &self,
        request: &Request<W>,
        model: &Kruskal<W>,
    ) -> Result<Vec<f64>, Error> {
        let shape = request.tensor.shape();
        let has_slices = shape.iter().filter(|&&length| length > 1).count() >= 3;
        if self.fit.missing > 0 || !has_slices || shape.iter().all(|&length| length < request.rank)
        {
            return Ok(Vec::new());
        }
        let duals = |factor: &Mat<W>| {
            let components: &[usize] =
                if factor.nrows() >= request.rank { &self.chosen } else { &[] };
            Ok(product(factor, select_columns(&invert_gram(&gram(factor))?, components)))
        };
        let duals: Vec<_> =
            self.fit.model.factors().iter().map(duals).collect::<Result<_, Error>>()?;
        let rng = &mut seeded(request.driver.settings().seed);
        let project_on_duals = |mode: usize| project(request.tensor, [(mode, &duals[mode])]);
        let spectra = measure_slices(project_on_duals, model.factors(), &duals, rng)?;
        Ok(spectra.iter().map(|own| compute_slice_ratio(own)).collect())
    }
}

fn get_worst_db(db: &[Vec<f64>], r: usize) -> f64 {
    db.iter().map(|mode| mode[r]).fold(f64::INFINITY, f64::min)
}
