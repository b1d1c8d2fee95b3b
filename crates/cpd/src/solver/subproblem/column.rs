//! The objective as a function of one column.

use tensor_core::Wide;

use crate::constraint::{Smoothness, Sparsity};

/// The limit on the iterations that combine a roughness penalty with a proximal map.
const MAX_ADMM_ITERATIONS: usize = 200;
/// They end once an iteration adds less than this fraction of the gain so far.
const MIN_ADMM_GAIN: f64 = 0.02;

/// A proximal map, under a weight for each entry.
pub(super) type ProximalMap<'a, W> = &'a dyn Fn(&mut [W], &[f64]);

/// For `δ = x − current`: `Σ weightsᵢ |δᵢ|² + μ δᴴLδ − 2⟨descent, δ⟩ + l1_coefficient · ‖x‖₁`.
pub(super) struct ColumnProblem<'a, W> {
    pub current: &'a [W],
    pub descent: &'a [W],
    pub weights: &'a [f64],
    /// `L` and `μ`.
    pub smoothing: Option<(&'a Smoothness, f64)>,
    pub l1_coefficient: f64,
}

impl<W: Wide> ColumnProblem<'_, W> {
    /// Writes the minimum, where `project` is the proximal map of the constraints and the L1 penalty.
    /// If that binds beside a roughness penalty, writes a feasible column no worse than `current`.
    pub fn minimize(&self, project: ProximalMap<W>, out: &mut [W]) {
        let Some((smoothness, scale)) = self.smoothing else {
            let terms = self.current.iter().zip(self.descent).zip(self.weights);
            out.iter_mut().zip(terms).for_each(|(out, ((&x, g), w))| *out = x + g.times(w.recip()));
            return project(out, self.weights);
        };
        let mut smooth = self.descent.to_vec();
        smoothness.factorize(self.weights.iter().copied(), scale).solve(&mut smooth);
        W::kernels().add_scaled(&mut smooth, W::one(), self.current);
        out.copy_from_slice(&smooth);
        project(out, self.weights);
        if *out != *smooth {
            self.run_admm((smoothness, scale), project, out);
        }
    }

    /// Alternates the smoother and the proximal map (Boyd et al. 2011), and keeps the best iterate.
    /// The multiplier starts at the gradient, so a minimum is a fixed point.
    fn run_admm(
        &self,
        (smoothness, scale): (&Smoothness, f64),
        project: ProximalMap<W>,
        best: &mut [W],
    ) {
        let mean_weight = self.weights.iter().sum::<f64>() / self.weights.len() as f64;
        // The geometric mean of the curvatures of smooth and of rough changes.
        let rho =
            (mean_weight * (mean_weight + scale * smoothness.compute_mean_curvature())).sqrt();
        let cholesky = smoothness.factorize(self.weights.iter().map(|weight| weight + rho), scale);
        let uniform_weights = vec![rho; best.len()];
        let mut state: Vec<_> =
            self.current.iter().zip(self.descent).map(|(&x, g)| x + g.times(rho.recip())).collect();
        let (mut feasible, mut change) = (state.clone(), state.clone());
        let (mut best_value, mut previous_value) = (self.evaluate(best, &mut change), 0.0);
        if best_value >= 0.0 {
            best.copy_from_slice(self.current);
            best_value = 0.0;
        }
        for _ in 0..MAX_ADMM_ITERATIONS {
            feasible.copy_from_slice(&state);
            project(&mut feasible, &uniform_weights);
            let value = self.evaluate(&feasible, &mut change);
            if value < best_value {
                best.copy_from_slice(&feasible);
                best_value = value;
            }
            let progress = (std::mem::replace(&mut previous_value, value) - value).abs();
            let rounding = 1e-15 * mean_weight * W::kernels().squared_norm(self.current);
            if progress <= rounding - MIN_ADMM_GAIN * best_value {
                break;
            }
            for (i, change) in change.iter_mut().enumerate() {
                *change = self.descent[i] + (*change + feasible[i] - state[i]).times(rho);
            }
            cholesky.solve(&mut change);
            for (i, state) in state.iter_mut().enumerate() {
                *state += self.current[i] + change[i] - feasible[i];
            }
        }
    }

    /// Writes the best multiple of the conjugate of the unit `direction`, of which `current` is one.
    pub fn minimize_along(&self, direction: &[W], is_sign_free: bool, out: &mut [W]) {
        let (kernels, curvature) = (W::kernels(), self.compute_curvature(direction));
        let unpenalized = kernels.dot(direction, self.current)
            + kernels.dot(direction, self.descent).times(curvature.recip());
        let coefficient = self.l1_coefficient * Sparsity::compute_l1_norm(direction);
        let scale = Sparsity::shrink_entry(unpenalized, curvature, coefficient);
        let scale = if is_sign_free { scale } else { W::real(scale.re().max(0.0)) };
        out.iter_mut().zip(direction).for_each(|(out, x)| *out = x.conj() * scale);
    }

    fn compute_curvature(&self, change: &[W]) -> f64 {
        let roughness =
            self.smoothing.map_or(0.0, |(smoothness, scale)| scale * smoothness.evaluate(change));
        roughness
            + change.iter().zip(self.weights).map(|(x, weight)| weight * x.abs2()).sum::<f64>()
    }

    /// The value at `column` less that at `current`. Leaves their difference in `change`.
    fn evaluate(&self, column: &[W], change: &mut [W]) -> f64 {
        change
            .iter_mut()
            .zip(column.iter().zip(self.current))
            .for_each(|(out, (&x, &a))| *out = x - a);
        let linear: f64 =
            self.descent.iter().zip(&*change).map(|(g, &x)| (g.conj() * x).re()).sum();
        let mut value = self.compute_curvature(change) - 2.0 * linear;
        if self.l1_coefficient > 0.0 {
            let growth =
                Sparsity::compute_l1_norm(column) - Sparsity::compute_l1_norm(self.current);
            value += self.l1_coefficient * growth;
        }
        value
    }
}
