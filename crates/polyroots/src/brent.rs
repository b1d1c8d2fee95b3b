//! The sure way to a bracketed root: Brent's method, with bisection before and after it.

use roots::{Convergency, find_root_brent};

use crate::polynomial::{backward_error, evaluate, rounding_error, value_and_size};

/// After this many steps of Brent's method, bisection takes over.
const BRENT_STEPS: usize = 30;

/// An interval on which a polynomial is monotone and changes sign.
#[derive(Clone, Copy)]
pub(crate) struct Bracket {
    pub low: f64,
    pub high: f64,
    /// 1 if the polynomial rises, −1 if it falls.
    pub direction: f64,
}

impl Bracket {
    #[cold]
    pub fn root(mut self, polynomial: &[f64]) -> f64 {
        // Brent's method halves lengths, which is slow across orders of magnitude.
        self.bisect_to(1 << 50, polynomial);
        // It also multiplies values together, so they must be near 1.
        let (_, size) = value_and_size(polynomial, self.low.abs().max(self.high.abs()));
        let relative_value = |x| evaluate(polynomial, x) / size;
        let mut tolerance = Tolerance(0.5 * f64::EPSILON);
        if let Ok(x) = find_root_brent(self.low, self.high, relative_value, &mut tolerance)
            && (self.low..=self.high).contains(&x)
            && backward_error(polynomial, x) <= rounding_error(polynomial.len() - 1)
        {
            return x;
        }
        self.bisect_to(1, polynomial);
        if self.high <= 0.0 { self.high } else { self.low }
    }

    /// Halves the count of floating-point numbers in the bracket, so 64 steps always suffice.
    /// Only signs are used, and those are right even where the value overflows.
    fn bisect_to(&mut self, count: u64, polynomial: &[f64]) {
        while ordinal(self.high).abs_diff(ordinal(self.low)) > count {
            let middle = ordinal(self.low).midpoint(ordinal(self.high));
            let x = f64::from_bits(middle.unsigned_abs()).copysign(middle as f64);
            let past_root = evaluate(polynomial, x) * self.direction > 0.0;
            *(if past_root { &mut self.high } else { &mut self.low }) = x;
        }
    }
}

/// The position of `x` among the floating-point numbers, counted from zero.
fn ordinal(x: f64) -> i64 {
    let distance = x.abs().to_bits() as i64;
    if x < 0.0 { -distance } else { distance }
}

/// Stops Brent's method at a relative size of the value or of the interval.
struct Tolerance(f64);

impl Convergency<f64> for Tolerance {
    fn is_root_found(&mut self, value: f64) -> bool {
        value.abs() <= self.0
    }

    fn is_converged(&mut self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.0 * (a.abs() + b.abs())
    }

    fn is_iteration_limit_reached(&mut self, steps: usize) -> bool {
        steps >= BRENT_STEPS
    }
}
