//! The quick way to bracketed roots: Laguerre's iteration, with one bracket in each SIMD lane.

use pulp::Simd;

use crate::MAX_DEGREE;
use crate::brent::Bracket;
use crate::polynomial::{rounding_error, value_unless_vanishing};

/// Each step triples the correct digits, so a bracket that needs more is left to Brent's method.
const STEPS: usize = 10;
/// Room for every root, in whole vectors of any width.
const CAPACITY: usize = MAX_DEGREE.next_multiple_of(8);

/// One polynomial's brackets, with an estimate of the root in each.
pub(crate) struct Brackets {
    count: usize,
    low: [f64; CAPACITY],
    high: [f64; CAPACITY],
    direction: [f64; CAPACITY],
    estimate: [f64; CAPACITY],
}

impl Brackets {
    pub fn new() -> Self {
        let zeros = [0.0; CAPACITY];
        Self { count: 0, low: zeros, high: zeros, direction: zeros, estimate: zeros }
    }

    /// Adds a bracket if it is `wanted`, without a branch. One of no width is a known root.
    #[inline(always)]
    pub fn push_if(&mut self, wanted: bool, bracket: Bracket, estimate: f64) {
        self.low[self.count] = bracket.low;
        self.high[self.count] = bracket.high;
        self.direction[self.count] = bracket.direction;
        self.estimate[self.count] = estimate;
        self.count += usize::from(wanted);
    }

    /// Empties the list, and returns the root that each bracket held.
    #[inline(always)]
    pub fn solve<S: Simd>(&mut self, simd: S, polynomial: &[f64]) -> &[f64] {
        let count = std::mem::take(&mut self.count);
        if !(0..STEPS).any(|_| self.step(simd, polynomial, count)) {
            for i in 0..count {
                if value_unless_vanishing(polynomial, self.estimate[i]) != 0.0 {
                    let (low, high, direction) = (self.low[i], self.high[i], self.direction[i]);
                    self.estimate[i] = Bracket { low, high, direction }.root(polynomial);
                }
            }
        }
        &self.estimate[..count]
    }

    /// Moves each estimate that is not yet a root, and tells whether all were.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, polynomial: &[f64], count: usize) -> bool {
        let degree = polynomial.len() - 1;
        let n = degree as f64;
        let zero = simd.splat_f64s(0.0);
        let (lows, _) = S::as_mut_simd_f64s(&mut self.low);
        let (highs, _) = S::as_mut_simd_f64s(&mut self.high);
        let (directions, _) = S::as_simd_f64s(&self.direction);
        let (estimates, _) = S::as_mut_simd_f64s(&mut self.estimate);
        let mut all_settled = true;
        for i in 0..count.div_ceil(S::F64_LANES) {
            let (x, direction) = (estimates[i], directions[i]);
            let mut value = simd.splat_f64s(polynomial[degree]);
            let (mut slope, mut half_curvature, mut size) = (zero, zero, simd.abs_f64s(value));
            for &c in polynomial[..degree].iter().rev() {
                let c = simd.splat_f64s(c);
                half_curvature = simd.mul_add_e_f64s(half_curvature, x, slope);
                slope = simd.mul_add_e_f64s(slope, x, value);
                value = simd.mul_add_e_f64s(value, x, c);
                size = simd.mul_add_e_f64s(size, simd.abs_f64s(x), simd.abs_f64s(c));
            }
            let noise = simd.mul_f64s(size, simd.splat_f64s(rounding_error(degree)));
            let settled = simd.and_m64s(
                simd.less_than_f64s(simd.abs_f64s(value), noise),
                simd.less_than_f64s(noise, simd.splat_f64s(f64::INFINITY)),
            );
            let moving =
                simd.and_m64s(simd.not_m64s(settled), simd.less_than_f64s(lows[i], highs[i]));
            // Not `first_true_m64s`: with pulp's AVX-512 feature, that counts from the wrong end.
            let marks = [simd.select_f64s(moving, simd.splat_f64s(1.0), zero)];
            let lanes: &[f64] = pulp::bytemuck::cast_slice(&marks);
            all_settled &= lanes.iter().take(count - i * S::F64_LANES).all(|&mark| mark == 0.0);

            let past_root = simd.less_than_f64s(zero, simd.mul_f64s(value, direction));
            let low = simd.select_f64s(past_root, lows[i], x);
            let high = simd.select_f64s(past_root, x, highs[i]);

            // x − np / (p′ ± √|(n − 1)²p′² − n(n − 1)pp″|), with the sign that leads into the bracket.
            let scaled_slope = simd.mul_f64s(slope, simd.splat_f64s(n - 1.0));
            let scaled_value = simd.mul_f64s(value, simd.splat_f64s(-2.0 * n * (n - 1.0)));
            let bend = simd.mul_f64s(scaled_value, half_curvature);
            let discriminant = simd.abs_f64s(simd.mul_add_e_f64s(scaled_slope, scaled_slope, bend));
            let denominator = simd.mul_add_e_f64s(direction, simd.sqrt_f64s(discriminant), slope);
            let next = simd
                .sub_f64s(x, simd.div_f64s(simd.mul_f64s(value, simd.splat_f64s(n)), denominator));

            let inside =
                simd.and_m64s(simd.less_than_f64s(low, next), simd.less_than_f64s(next, high));
            let half = simd.splat_f64s(0.5);
            let middle = simd.mul_add_e_f64s(low, half, simd.mul_f64s(high, half));
            estimates[i] = simd.select_f64s(moving, simd.select_f64s(inside, next, middle), x);
            (lows[i], highs[i]) = (low, high);
        }
        all_settled
    }
}
