//! Spreads of a tensor with missing entries.
//!
//! A spread is the one that the column has *alone*, with the other modes known, plus an *excess*.
//! The first comes row by row. The second hardly depends on how finely the modes are sampled, so a
//! large tensor takes it from a coarse copy.

use tensor_core::{Layout, Mat, Scalar, Tensor, TensorRef, Wide};

use super::exact::{self, is_unobserved};
use super::{FULL_EFFORT, Spreads, UNBOUNDED, complete_spreads, ridge_inverse};
use crate::analysis::checkpoint;
use crate::data::count_observed_entries;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, grams, product_except, rank_of, square_entries, unit};
use crate::solver::information::{Information, Observed, for_each_entry};

/// The longest mode of a coarse copy.
const COARSE: usize = 128;

/// The spreads, and whether they are exact.
pub(super) fn spreads<W: Wide>(
    tensor: TensorRef<W>,
    units: &[Mat<W>],
    driver: &Driver,
) -> Result<(Spreads, bool), Error> {
    let (shape, rank, size) = (tensor.shape(), rank_of(units), tensor.size() as f64);
    let rows: usize = shape.iter().sum();
    let has_rows =
        size * (rank * rank) as f64 <= 4e10 && rows * rank * rank <= tensor.size().max(1 << 23);
    let observed = has_rows.then(|| Observed::new(tensor.mask(), units));
    if let Some(observed) =
        observed.as_ref().filter(|_| exact::is_affordable(shape, rank, &FULL_EFFORT))
    {
        return Ok((exact::spreads(units, observed, driver)?, true));
    }

    let counts = count_observed_entries(tensor, true);
    let count: f64 = counts[0].iter().sum();
    let mut spreads = match &observed {
        Some(observed) => alone(units, observed),
        None => alone_by_energy(tensor, units, &counts),
    };
    checkpoint(driver, 0)?;
    let (excess, coarse) =
        (complete_excess(units, driver)?, coarse_excesses(tensor, units, driver)?);
    let all = scarcity(rank * (rows + 1 - shape.len()), count, size);
    for (mode, spreads) in spreads.iter_mut().enumerate() {
        let of_others = (all / scarcity(rank * shape[mode], count, size)).max(1.0);
        for (r, spread) in spreads.iter_mut().enumerate() {
            let coarse = coarse.as_ref().map(|both| both.each_ref().map(|excess| excess[mode][r]));
            let excess = match coarse {
                // The copy's columns overlap a little differently, which its complete form shows.
                Some([masked @ ..UNBOUNDED, complete]) => {
                    masked * (1.0 + excess[mode][r]) / (1.0 + complete)
                }
                _ => excess[mode][r] * size / count,
            };
            *spread = (*spread + excess) * of_others;
        }
    }
    Ok((spreads, false))
}

/// How much more a regression on `count` random entries suffers from its unknowns than one on `size`.
fn scarcity(unknowns: usize, count: f64, size: f64) -> f64 {
    let unknowns = unknowns as f64;
    ((1.0 - unknowns / size) / (1.0 - unknowns / count).max(1e-20)).max(1.0)
}

fn alone<W: Wide>(units: &[Mat<W>], observed: &Observed<W>) -> Spreads {
    let of_mode = |(mode, factor): (usize, &Mat<W>)| {
        let mut spreads = vec![0.0; factor.ncols()];
        let rows = (0..factor.nrows()).map(|i| (i, observed.row(mode, i)));
        for (i, row) in rows.filter(|(_, row)| !is_unobserved(row)) {
            let inverse = ridge_inverse(row);
            for (r, spread) in spreads.iter_mut().enumerate() {
                *spread += (1.0 - factor[(i, r)].abs2()) * inverse[(r, r)].re();
            }
        }
        spreads
    };
    units.iter().enumerate().map(of_mode).collect()
}

/// [`alone`] from one pass: a row's variance grows as the observed share of its component falls.
fn alone_by_energy<W: Wide>(
    tensor: TensorRef<W>,
    units: &[Mat<W>],
    counts: &[Vec<f64>],
) -> Spreads {
    let (shares, mut spreads) =
        (tensor.mask().mttkrps(&square_entries(units)), complete_alone(units));
    for (mode, factor) in units.iter().enumerate() {
        let (length, rank) = factor.shape();
        let in_row = |i: usize, r: usize| {
            let scarcity = scarcity(rank, counts[mode][i], (tensor.size() / length) as f64);
            (1.0 - factor[(i, r)].abs2()) * scarcity / shares[mode][(i, r)].re().max(1e-20)
        };
        for (r, spread) in spreads[mode].iter_mut().enumerate() {
            let observed = (0..length).filter(|&i| counts[mode][i] > 0.0);
            *spread *= observed.map(|i| in_row(i, r)).sum::<f64>() / (length - 1).max(1) as f64;
        }
    }
    spreads
}

fn complete_alone<W: Wide>(units: &[Mat<W>]) -> Spreads {
    let grams = grams(units);
    let of_mode = |(mode, factor): (usize, &Mat<W>)| {
        let inverse = ridge_inverse(product_except(&grams, &[mode]));
        (0..factor.ncols()).map(|r| (factor.nrows() - 1) as f64 * inverse[(r, r)].re()).collect()
    };
    units.iter().enumerate().map(of_mode).collect()
}

fn complete_excess<W: Wide>(units: &[Mat<W>], driver: &Driver) -> Result<Spreads, Error> {
    Ok(less(
        complete_spreads(units, &vec![true; rank_of(units)], &FULL_EFFORT, driver)?.0,
        complete_alone(units),
    ))
}

fn less(mut spreads: Spreads, part: Spreads) -> Spreads {
    let pairs = spreads.iter_mut().flatten().zip(part.into_iter().flatten());
    pairs.for_each(|(spread, part)| *spread = (*spread - part).max(0.0));
    spreads
}

/// The excess of a coarse copy, with its gaps and without, unless the rank is too high for one.
/// Neighbouring slices are merged: the middle one gives the factor's row, and all give the mask.
fn coarse_excesses<W: Wide>(
    tensor: TensorRef<W>,
    units: &[Mat<W>],
    driver: &Driver,
) -> Result<Option<[Spreads; 2]>, Error> {
    let (shape, rank) = (tensor.shape(), rank_of(units));
    let cut = |most: usize| Vec::from_iter(shape.iter().map(|&length| length.min(most)));
    let suits = |coarse: &Vec<usize>| {
        exact::is_affordable(coarse, rank + rank / 2, &FULL_EFFORT)
            && coarse.iter().product::<usize>() <= 1 << 21
    };
    let Some(coarse) = (2 * rank..=COARSE).rev().map(cut).find(suits) else { return Ok(None) };

    let (mut places, mut merged, mut stride) = (Vec::new(), Vec::new(), 1);
    for (&length, &bins) in shape.iter().zip(&coarse) {
        places.push(Vec::from_iter((0..length).map(|i| i * bins / length * stride)));
        let first = |bin: usize| (bin * length).div_ceil(bins);
        merged.push(Vec::from_iter((0..bins).map(|bin| first(bin)..first(bin + 1))));
        stride *= bins;
    }
    let mut sums = vec![W::zero(); stride];
    for_each_entry(&tensor.mask().to_tensor::<W::Narrow>()?, |index, observed| {
        sums[index.iter().zip(&places).map(|(&i, places)| places[i]).sum::<usize>()] +=
            observed.widen();
    });
    let mut sums = sums.into_iter();
    let mask = Tensor::from_fn(&coarse, Layout::Fortran, |index| {
        let entries: usize =
            index.iter().zip(&merged).map(|(&bin, bins)| bins[bin].len()).product();
        sums.next().expect("a sum for each entry").times((entries as f64).recip())
    })?;
    let thinned = |(factor, bins): (&Mat<W>, &Vec<std::ops::Range<usize>>)| {
        unit(&Mat::from_fn(bins.len(), rank, |i, r| factor[(bins[i].start + bins[i].len() / 2, r)]))
    };
    let units: Factors<W> = units.iter().zip(&merged).map(thinned).collect();
    let observed = Observed::new(mask.dense(), &units);
    let masked = less(exact::spreads(&units, &observed, driver)?, alone(&units, &observed));
    Ok(Some([masked, complete_excess(&units, driver)?]))
}
