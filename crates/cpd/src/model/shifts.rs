//! Signs that one component shifts from slice to slice, so that a CP model needs several for it.

use tensor_core::linalg::gram;
use tensor_core::{Mat, Wide};

use super::factors::{component_pairs, rank_of, unit};

/// The cosines from which two columns coincide, and from which they agree.
const MIN_COINCIDING_COSINE: f64 = 0.99;
const MIN_AGREEING_COSINE: f64 = 0.95;
/// The least length of a mode in which columns do not coincide by chance.
const MIN_COINCIDING_LENGTH: usize = 8;
/// The relative error from which a residual is large.
const MIN_LARGE_ERROR: f64 = 0.1;
/// The cosine of a column with itself, shifted by one, from which it is a curve.
const MIN_SMOOTHNESS: f64 = 0.8;
/// The cosine of two columns at their best shift, from which they have the same shape.
const MIN_SHIFTED_COSINE: f64 = 0.98;
/// The most shifts that are tried in each direction.
const MAX_SHIFT_COUNT: usize = 200;

/// Two components of a real model of three modes, and a mode in which both are curves, if:
/// - they agree in the other two modes, and the curves differ by a shift; or
/// - they coincide in one of the other modes under a large `relative_error`.
pub(crate) fn find_shifted_pair<W: Wide>(
    factors: &[Mat<W>],
    relative_error: f64,
) -> Option<(usize, usize, usize)> {
    if W::COMPLEX || factors.len() != 3 {
        return None;
    }
    let factors = Vec::from_iter(factors.iter().map(unit));
    let cosines = Vec::from_iter(factors.iter().map(gram));
    let is_shifted = |&(r, s, mode): &(usize, usize, usize)| {
        let others = [(mode + 1) % 3, (mode + 2) % 3];
        let get_cosine = |mode: usize| cosines[mode][(r, s)].re().abs();
        let coincides = others.iter().any(|&other| {
            get_cosine(other) >= MIN_COINCIDING_COSINE
                && factors[other].nrows() >= MIN_COINCIDING_LENGTH
        });
        let agrees = others.iter().all(|&other| get_cosine(other) >= MIN_AGREEING_COSINE);
        let [a, b] = [r, s].map(|component| factors[mode].col_as_slice(component));
        let correlate = |a: &[W], b: &[W], shift: usize| {
            W::kernels().dot(&a[shift..], &b[..b.len() - shift]).re()
        };
        let has_same_shape = || {
            let mut shifts = (1..a.len() / 2).step_by(a.len().div_ceil(2 * MAX_SHIFT_COUNT));
            shifts.any(|shift| {
                correlate(a, b, shift).abs().max(correlate(b, a, shift).abs()) >= MIN_SHIFTED_COSINE
            })
        };
        (coincides || agrees)
            && get_cosine(mode) < MIN_AGREEING_COSINE
            && [a, b].iter().all(|curve| correlate(curve, curve, 1) >= MIN_SMOOTHNESS)
            && (coincides && relative_error >= MIN_LARGE_ERROR || agrees && has_same_shape())
    };
    component_pairs(rank_of(&factors))
        .flat_map(|(r, s)| [1, 2, 0].map(|mode| (r, s, mode)))
        .find(is_shifted)
}
