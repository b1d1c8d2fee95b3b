//! Isolating each root between two roots of the derivative.

use pulp::{Arch, Simd, WithSimd};

use crate::brent::Bracket;
use crate::laguerre::Brackets;
use crate::polynomial::{root_bound, solve_reduced, value_unless_vanishing};
use crate::{Error, RootFinder};

/// The default finder.
///
/// A polynomial is monotone between neighbouring roots of its derivative, so each such interval
/// holds one root at most. The finder climbs from the linear derivative to the polynomial itself.
/// Laguerre's iteration settles most intervals in a few steps, and Brent's method the rest. A
/// multiple root shows as a root of the derivative at which the polynomial vanishes too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Isolation;

impl RootFinder for Isolation {
    fn real_roots(&self, coefficients: &[f64]) -> Result<Vec<f64>, Error> {
        solve_reduced(coefficients, |coefficients| Ok(Arch::new().dispatch(Climb(coefficients))))
    }
}

struct Climb<'a>(&'a [f64]);

impl WithSimd for Climb<'_> {
    type Output = Vec<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f64> {
        let Self(coefficients) = self;
        // By the Gauss–Lucas theorem this bounds the roots of the derivatives too.
        let bound = root_bound(coefficients);
        let derivatives = derivatives(coefficients);
        let mut remaining = derivatives.as_slice();
        let mut roots = Vec::with_capacity(coefficients.len());
        let mut brackets = Brackets::new();
        for length in 2..=coefficients.len() {
            let polynomial;
            (remaining, polynomial) = remaining.split_at(remaining.len() - length);
            isolate(polynomial, &roots, bound, &mut brackets);
            roots.clear();
            roots.extend_from_slice(brackets.solve(simd, polynomial));
        }
        roots
    }
}

/// The polynomial and its derivatives down to the linear one, end to end. Each is scaled to keep
/// the leading coefficient, so that none overflows.
fn derivatives(coefficients: &[f64]) -> Vec<f64> {
    let mut all = Vec::with_capacity(coefficients.len() * (coefficients.len() + 1) / 2);
    all.extend_from_slice(coefficients);
    for degree in (2..coefficients.len()).rev() {
        let constant = all.len() - degree - 1;
        for power in 1..=degree {
            all.push(all[constant + power] * (power as f64 / degree as f64));
        }
    }
    all
}

/// Adds a bracket for each root, given the roots of the derivative.
#[inline(always)]
fn isolate(polynomial: &[f64], critical_points: &[f64], bound: f64, brackets: &mut Brackets) {
    let (mut low, mut low_value) = (-bound, value_unless_vanishing(polynomial, -bound));
    for &high in critical_points.iter().chain([&bound]) {
        let high_value = value_unless_vanishing(polynomial, high);
        let direction = 1f64.copysign(high_value);
        if high_value == 0.0 {
            brackets.push_if(true, Bracket { low: high, high, direction }, high);
        } else {
            let start = first_estimate(low, high, bound);
            brackets.push_if(low_value * direction < 0.0, Bracket { low, high, direction }, start);
        }
        (low, low_value) = (high, high_value);
    }
}

/// The bound may be far from any root, so an outer interval starts at its inner end. Otherwise
/// the harmonic mean suits ends of like and of very different size, and zero those of unlike sign.
#[inline(always)]
fn first_estimate(low: f64, high: f64, bound: f64) -> f64 {
    match (low == -bound, high == bound) {
        (true, false) => high,
        (false, true) => low,
        _ => {
            let share = low.abs() / (low.abs() + high.abs());
            (low * (1.0 - share) + high * share).max(low).min(high)
        }
    }
}
