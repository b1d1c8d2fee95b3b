//! The predicted angular error of some columns of a fit: the Cramér–Rao bound at the variance of
//! the residual, raised where the residual holds more than noise.

use tensor_core::random::seeded;
use tensor_core::{Kruskal, Wide};

use super::Normalized;
use super::bound::{Precision, bound, convert_to_db};
use crate::driver::Driver;
use crate::error::Error;
use crate::objective::Objective;
use crate::problem::Problem;
use crate::search::Search;
use crate::solver::Candidate;
use crate::validation::ValidatedTensor;

/// The variance of noise whose `squared_error` has these `degrees_of_freedom`. Few of them can give
/// a sum far below its mean, so the estimate is raised for them, and is infinite for none.
pub fn estimate_variance(squared_error: f64, degrees_of_freedom: f64) -> f64 {
    if degrees_of_freedom < 1.0 {
        return f64::INFINITY;
    }
    squared_error.max(0.0) / degrees_of_freedom * (1.0 + 16.0 / degrees_of_freedom).powi(2)
}

/// What limits the accuracy of a column. Both are `−10·log10(angle²)`, as `[mode][component]`.
pub struct PredictedAccuracy {
    /// The figure if the whole residual were white noise.
    pub noise_db: Vec<Vec<f64>>,
    /// The figure if the residual's strongest term, where it exceeds noise, biases the column.
    pub total_db: Vec<Vec<f64>>,
}

/// The accuracy of a least-squares `model` of `tensor`. The figures of other than the listed
/// `components` can be too high, and none takes account of where entries are missing.
pub fn predict_accuracy<W: Wide>(
    tensor: &ValidatedTensor<W>,
    model: &Kruskal<W>,
    components: &[usize],
    driver: &Driver,
) -> Result<PredictedAccuracy, Error> {
    let objective = Objective::new(tensor.missing_count(), &[]);
    let problem = Problem { data: tensor.to_fit_data(), objective };
    let (statistics, model) = (problem.statistics(), Normalized::new(model, 1.0));
    let rank = model.weights.iter().filter(|&&weight| weight > 0.0).count();
    let fit = Candidate::evaluate(&problem, model.balanced());
    let excess_gain = Search::new(&problem, rank.max(1), driver)
        .measure_excess_gain(&fit, &mut seeded(driver.settings().seed))?;
    let degrees_of_freedom =
        statistics.observed_count() as f64 - statistics.count_parameters(rank) as f64;
    let variance = estimate_variance(fit.squared_error(), degrees_of_freedom);

    // The bound is proportional to the variance, so it is taken at a convenient one.
    let unit_noise = 1e-6 * model.weights.iter().copied().fold(0.0, f64::max);
    let unit_bound = bound(&model, None, unit_noise, Precision::Rough(components), driver)?;
    let scale_bound = |excess_gain: f64| {
        let modes = unit_bound.db.iter().zip(&model.units).map(|(db, factor)| {
            let direction_count = (factor.nrows() - 1).max(1) as f64;
            let ratio = (variance + excess_gain / direction_count) / (unit_noise * unit_noise);
            let scale = |&db: &f64| match db {
                _ if factor.nrows() == 1 => db,
                0.0 => 0.0,
                db => convert_to_db(ratio * 10f64.powf(-db / 10.0)),
            };
            db.iter().map(scale).collect()
        });
        modes.collect()
    };
    Ok(PredictedAccuracy { noise_db: scale_bound(0.0), total_db: scale_bound(excess_gain) })
}
