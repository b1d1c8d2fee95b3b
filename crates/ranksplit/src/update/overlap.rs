//! The update of one `σ`: equation (10).

/// One term `(αx + β)² / (x² + γ)` of the objective.
#[derive(Debug, Clone, Copy)]
pub(super) struct Term {
    pub alpha: f64,
    pub beta: f64,
    pub gamma: f64,
}

/// `(ξ, σ)` on the unit circle, so that `x = ξ/σ` may be infinite. `ξ` carries the sign of `x`.
pub(super) type Overlap = (f64, f64);

impl Term {
    /// The entry of the core `G` that belongs to this term.
    pub fn core(&self, (xi, sigma): Overlap) -> f64 {
        (xi * self.alpha + sigma * self.beta) / (xi * xi + sigma * sigma * self.gamma)
    }

    pub fn value(&self, (xi, sigma): Overlap) -> f64 {
        (xi * self.alpha + sigma * self.beta) * self.core((xi, sigma))
    }
}

/// The most times that the level is raised. The convergence is quadratic.
const MAX_LEVELS: usize = 50;

/// The maximum of the terms' sum, a ratio `N(x)/D(x)` of degree 8 for four terms.
///
/// The sum exceeds a level λ between real roots of `N − λD`. So λ is raised to the best value
/// midway between neighbouring roots, until it stops rising (Boyd and Balakrishnan 1990).
pub(super) fn best_overlap(terms: &[Term], current: Overlap) -> Overlap {
    let (mut numerator, mut denominator) = (vec![0.0], vec![1.0]);
    for &Term { alpha, beta, gamma } in terms {
        let divisor = [gamma, 0.0, 1.0];
        let own = multiply(&denominator, &[beta * beta, 2.0 * alpha * beta, alpha * alpha]);
        numerator = add_scaled(&multiply(&numerator, &divisor), 1.0, &own);
        denominator = multiply(&denominator, &divisor);
    }
    let mut best = select_best(terms, current, [(1.0, 0.0), (0.0, 1.0)]);
    for _ in 0..MAX_LEVELS {
        // A level just above the best value has no roots if that is the maximum.
        let level = sum_terms(terms, best) * (1.0 + 1e-14);
        let roots = polyroots::real_roots(&add_scaled(&numerator, -level, &denominator));
        // With x = cot θ. The level is above the value at θ = 0, so no interval wraps around.
        let angles = Vec::from_iter(roots.unwrap_or_default().iter().map(|&x| 1f64.atan2(x)));
        let midpoints = angles.array_windows().map(|[a, b]| a.midpoint(*b));
        best = select_best(terms, best, midpoints.map(|angle| (angle.cos(), angle.sin())));
        if sum_terms(terms, best) <= level {
            break;
        }
    }
    best
}

fn sum_terms(terms: &[Term], overlap: Overlap) -> f64 {
    terms.iter().map(|term| term.value(overlap)).sum()
}

fn select_best(
    terms: &[Term],
    current: Overlap,
    candidates: impl IntoIterator<Item = Overlap>,
) -> Overlap {
    candidates.into_iter().fold(current, |best, other| {
        if sum_terms(terms, other) > sum_terms(terms, best) { other } else { best }
    })
}

fn add_scaled(a: &[f64], scale: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + scale * b).collect()
}

fn multiply(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; a.len() + b.len() - 1];
    for (power, a) in a.iter().enumerate() {
        product[power..].iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
    }
    product
}

#[cfg(test)]
mod tests {
    use tensor_core::random::{normal, seeded};

    use super::*;

    /// The best of the stationary points: the real roots of `Σⱼ (αⱼx + βⱼ)(αⱼγⱼ − βⱼx) ∏ₘ≠ⱼ (x² + γₘ)²`.
    fn maximize_at_degree_14(terms: &[Term]) -> f64 {
        let mut slope = vec![0.0; 15];
        for (j, &Term { alpha, beta, gamma }) in terms.iter().enumerate() {
            let own = multiply(&[beta, alpha], &[alpha * gamma, -beta]);
            let others = terms.iter().enumerate().filter(|&(m, _)| m != j);
            let term = others.fold(own, |product, (_, other)| {
                multiply(&product, &[other.gamma * other.gamma, 0.0, 2.0 * other.gamma, 0.0, 1.0])
            });
            slope = add_scaled(&slope, 1.0, &term);
        }
        let roots = polyroots::real_roots(&slope).unwrap_or_default();
        let stationary = roots.iter().map(|x| (x / x.hypot(1.0), 1.0 / x.hypot(1.0)));
        sum_terms(terms, select_best(terms, (1.0, 0.0), stationary))
    }

    #[test]
    fn maximum_matches_a_dense_search_and_the_stationary_points() {
        let mut rng = seeded(0);
        let mut draw = || normal::<f64>(&mut rng);
        for case in 0..300 {
            // Small β puts the maximum near σ = 0, and equal γ give the slope multiple roots.
            let beta_size = [1.0, 1e-7, 0.0, 1e3][case % 4];
            let terms = [(); 4].map(|()| Term {
                alpha: draw(),
                beta: beta_size * draw(),
                gamma: if case % 3 == 0 { 1.0 } else { 1.0 / (1.0 + 20.0 * draw().powi(2)) },
            });
            let objective = |x: f64| -> f64 {
                terms.iter().map(|t| (t.alpha * x + t.beta).powi(2) / (x * x + t.gamma)).sum()
            };
            let searched = (0..4000).map(|k| objective((k as f64 * 7.86e-4).tan()));
            let (xi, sigma) = best_overlap(&terms, (0.6, 0.8));
            let found = objective((xi / sigma).clamp(-1e100, 1e100));
            assert!(found >= searched.fold(0.0, f64::max) * (1.0 - 1e-12), "{terms:?}");
            assert!((found / maximize_at_degree_14(&terms) - 1.0).abs() < 1e-12, "{terms:?}");
        }
    }
}
