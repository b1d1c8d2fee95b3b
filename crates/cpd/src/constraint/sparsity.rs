use tensor_core::Wide;

/// The lasso penalty on one mode: `strength · ‖Y‖ · Σᵣ weightᵣ ‖aᵣ‖₁ / √length`, for unit columns
/// `aᵣ`. Its proximal map is soft thresholding (Donoho and Johnstone 1994).
///
/// It is linear in the weights, so neither moving scale to another mode nor dividing a component
/// in two lowers it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sparsity {
    pub strength: f64,
}

impl Sparsity {
    pub fn compute_l1_norm<W: Wide>(column: &[W]) -> f64 {
        column.iter().map(|x| if W::COMPLEX { x.abs2().sqrt() } else { x.re().abs() }).sum()
    }

    /// The `x` that minimizes `weight · |x − entry|² + coefficient · |x|`.
    pub fn shrink_entry<W: Wide>(entry: W, weight: f64, coefficient: f64) -> W {
        let magnitude = Self::compute_l1_norm(&[entry]).max(f64::MIN_POSITIVE);
        entry.times((1.0 - 0.5 * coefficient / (weight * magnitude)).max(0.0))
    }
}
