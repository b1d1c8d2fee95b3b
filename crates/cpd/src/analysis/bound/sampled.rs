//! Spreads by Hutchinson's estimate of a trace: the mean of `zᴴ (JᴴJ)⁺ z` over random `z` across
//! the columns. The diagonal blocks' share is known, so only the rest is sampled.

use rayon::prelude::*;
use tensor_core::linalg::{add_scaled, product, scale_columns};
use tensor_core::random::{Rng, fork, gaussian, seeded};
use tensor_core::{Mat, Wide};

use super::{Effort, RIDGE, Spreads};
use crate::analysis::checkpoint;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, rank_of};
use crate::objective::Objective;
use crate::solver::gauss_newton::GaussNewton;

/// The `accuracy` of each solve.
const ACCURACY: f64 = 3e-4;
const ROUND: usize = 4;

/// `inverses` holds the inverse of each mode's diagonal block. Only the components that
/// `is_listed` marks are sampled.
pub(super) fn spreads<W: Wide>(
    factors: &[Mat<W>],
    grams: &[Mat<W>],
    inverses: &[Mat<W>],
    is_listed: &[bool],
    effort: &Effort,
    driver: &Driver,
) -> Result<Spreads, Error> {
    let rank = rank_of(factors);
    let system = GaussNewton::new(&Objective::new(0, &[]), factors, grams);
    let sample = |mut rng: Rng| -> Result<Vec<f64>, Error> {
        let mut probes: Factors<W> =
            factors.iter().map(|factor| across(factor, &mut rng)).collect();
        probes.iter_mut().for_each(|probe| scale_columns(probe, |r| f64::from(is_listed[r])));
        let mut values = Vec::new();
        for (mode, mut image) in system.solve(&probes, RIDGE, ACCURACY)?.into_iter().enumerate() {
            add_scaled(&mut image, -1.0, &product(&probes[mode], &inverses[mode]));
            let directions = (image.nrows() - 1) as f64;
            values.extend((0..rank).map(|r| {
                overlap(&probes[mode], &image, r).re() + directions * inverses[mode][(r, r)].re()
            }));
        }
        Ok(values)
    };

    let most = (effort.max_sampling_cost / rank.pow(3)).clamp(2 * ROUND, 2000);
    let rng = &mut seeded(driver.settings().seed);
    let mut moments = vec![[0.0; 2]; factors.len() * rank];
    let mut count = 0.0;
    while count < most as f64 && !is_precise(&moments, count, is_listed, effort) {
        checkpoint(driver, count as usize)?;
        let generators: Vec<_> = (0..ROUND).map(|_| fork(rng)).collect();
        for values in generators.into_par_iter().map(sample).collect::<Result<Vec<_>, _>>()? {
            for ([sum, squares], value) in moments.iter_mut().zip(values) {
                (*sum, *squares) = (*sum + value, *squares + value * value);
            }
            count += 1.0;
        }
    }
    // The other modes can only add to the spread that a column has when they are known.
    let spread = |mode: usize, r: usize| {
        let least = (factors[mode].nrows() - 1) as f64 * inverses[mode][(r, r)].re();
        (moments[mode * rank + r][0] / count).max(least)
    };
    Ok((0..factors.len()).map(|mode| (0..rank).map(|r| spread(mode, r)).collect()).collect())
}

/// Whether the means are good enough. A few samples tell one column's variance poorly, so it is the
/// mode's mean variance that must meet the goal, and each column's only twice that deviation.
fn is_precise(moments: &[[f64; 2]], count: f64, is_listed: &[bool], effort: &Effort) -> bool {
    let variance = |&[sum, squares]: &[f64; 2]| {
        (count * squares - sum * sum) / ((count - 1.0) * sum * sum).max(1e-20)
    };
    let goal = effort.standard_error.powi(2);
    let listed_count = is_listed.iter().filter(|&&is_listed| is_listed).count();
    let meets = |mode: &[[f64; 2]]| {
        mode.iter().map(variance).sum::<f64>() <= listed_count as f64 * goal
            && mode.iter().all(|column| variance(column) <= 4.0 * goal)
    };
    count > ROUND as f64 && moments.chunks(is_listed.len()).all(meets)
}

/// Gaussian columns, each without its part along that column of `factor`.
fn across<W: Wide>(factor: &Mat<W>, rng: &mut Rng) -> Mat<W> {
    let mut probe = gaussian(factor.nrows(), factor.ncols(), rng);
    for r in 0..factor.ncols() {
        let along = overlap(factor, &probe, r);
        W::kernels().add_scaled(probe.col_as_slice_mut(r), -along, factor.col_as_slice(r));
    }
    probe
}

/// `aᵣᴴ bᵣ`.
fn overlap<W: Wide>(a: &Mat<W>, b: &Mat<W>, r: usize) -> W {
    a.col_as_slice(r).iter().zip(b.col_as_slice(r)).map(|(a, &b)| Wide::conj(*a) * b).sum()
}
