//! Evaluating a polynomial, and reducing it to the form that the finders work on.

use crate::{Error, MAX_DEGREE};

/// The widest spread of binary exponents among the coefficients: a little over 1e500.
const MAX_EXPONENT_SPREAD: i32 = 1700;

/// The value of c₀ + c₁x + … + cₙxⁿ, by Horner's rule.
pub fn evaluate(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |value, c| value * x + c)
}

/// The smallest relative change of the coefficients that makes `x` a root: |p(x)| / Σ|cᵢxⁱ|.
pub fn backward_error(coefficients: &[f64], x: f64) -> f64 {
    let (mut value, mut size) = value_and_size(coefficients, x);
    if size.is_infinite() {
        // The reversed polynomial at 1/x has the same ratio, and does not overflow.
        (value, size) = horner(coefficients.iter(), x.recip());
    }
    if value == 0.0 { 0.0 } else { value.abs() / size }
}

/// The largest [`backward_error`] of a root that is returned: 8nε at degree n, so 1.4e-14 at 8.
pub fn backward_error_bound(degree: usize) -> f64 {
    8.0 * rounding_error(degree)
}

/// The most that rounding in Horner's rule can add to a backward error.
pub(crate) fn rounding_error(degree: usize) -> f64 {
    degree as f64 * f64::EPSILON
}

/// p(x), or zero if rounding, in the coefficients or here, could account for all of it.
#[inline(always)]
pub(crate) fn value_unless_vanishing(coefficients: &[f64], x: f64) -> f64 {
    let tolerance = 2.0 * rounding_error(coefficients.len() - 1);
    let (value, size) = value_and_size(coefficients, x);
    let vanishes = if size.is_finite() {
        value.abs() <= tolerance * size
    } else {
        backward_error(coefficients, x) <= tolerance
    };
    if vanishes { 0.0 } else { value }
}

/// p(x) and Σ|cᵢxⁱ|, to which its rounding error is proportional.
#[inline(always)]
pub(crate) fn value_and_size(coefficients: &[f64], x: f64) -> (f64, f64) {
    horner(coefficients.iter().rev(), x)
}

#[inline(always)]
fn horner<'a>(leading_first: impl Iterator<Item = &'a f64>, x: f64) -> (f64, f64) {
    leading_first.fold((0.0, 0.0), |(value, size), c| (value * x + c, size * x.abs() + c.abs()))
}

/// Checks a polynomial and deals with its roots at zero and infinity. `nonzero_roots` sees it
/// only at degree 1 or more, with both end coefficients nonzero and the magnitudes centred on 1.
pub(crate) fn solve_reduced(
    coefficients: &[f64],
    nonzero_roots: fn(&[f64]) -> Result<Vec<f64>, Error>,
) -> Result<Vec<f64>, Error> {
    if let Some(power) = coefficients.iter().position(|c| !c.is_finite()) {
        return Err(Error::NotFinite { power });
    }
    let degree = coefficients.iter().rposition(|&c| c != 0.0).ok_or(Error::ZeroPolynomial)?;
    if degree > MAX_DEGREE {
        return Err(Error::DegreeTooHigh { degree });
    }
    let zeros = coefficients.iter().take_while(|&&c| c == 0.0).count();
    let mut roots = if zeros == degree {
        Vec::new()
    } else {
        nonzero_roots(&centred(&coefficients[zeros..=degree])?)?
    };
    if zeros > 0 {
        roots.insert(roots.partition_point(|&root| root < 0.0), 0.0);
    }
    roots.dedup();
    Ok(roots)
}

fn centred(coefficients: &[f64]) -> Result<Vec<f64>, Error> {
    let exponents = coefficients.iter().filter(|&&c| c != 0.0).map(|&c| exponent(c));
    let (low, high) = exponents.fold((i32::MAX, i32::MIN), |(l, h), e| (l.min(e), h.max(e)));
    if high - low > MAX_EXPONENT_SPREAD {
        return Err(Error::RangeTooWide);
    }
    let scale = power_of_two(-(low + high) / 2);
    Ok(coefficients.iter().map(|c| c * scale).collect())
}

/// A number above the modulus of every root that an `f64` can hold (Fujiwara's bound).
pub(crate) fn root_bound(coefficients: &[f64]) -> f64 {
    let degree = coefficients.len() - 1;
    let leading = exponent(coefficients[degree]);
    let exponents =
        (0..degree).map(|i| (exponent(coefficients[i]) + 1 - leading) / (degree - i) as i32);
    match exponents.max().unwrap_or(0) + 2 {
        1024.. => f64::MAX,
        bound => power_of_two(bound),
    }
}

/// ⌊log₂|x|⌋ of a normal number, and −1023 below those.
fn exponent(x: f64) -> i32 {
    (x.abs().to_bits() >> 52) as i32 - 1023
}

/// The normal number nearest to 2^`exponent`.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}
