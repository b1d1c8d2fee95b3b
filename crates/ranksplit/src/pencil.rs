//! The two components of a 2×2×2 tensor, in closed form.

use tensor_core::{Kruskal, Mat, Tensor, Wide, c64};

/// Two mixtures of the last mode's slices are singular, and each is one component's rank-one
/// matrix. `None` where they are not distinct, or are complex for a real tensor.
pub(crate) fn decompose_pencil<W: Wide>(core: &Tensor<W>) -> Option<Kruskal<W>> {
    let entry = |i, j, k| core.view().get(&[i, j, k]);
    let cross = |k, l| entry(0, 0, k) * entry(1, 1, l) - entry(0, 1, k) * entry(1, 0, l);
    // det(x G₀ + y G₁) = a x² + b xy + c y², with roots (q : a) and (c : q).
    let (a, b, c) = (cross(0, 0), cross(0, 1) + cross(1, 0), cross(1, 1));
    let discriminant = b * b - (a * c).times(4.0);
    let size = core.dense().squared_norm().powi(2);
    if discriminant.abs2().sqrt() <= 1e-24 * size || (!W::COMPLEX && discriminant.re() < 0.0) {
        return None;
    }
    let root = c64::new(discriminant.re(), discriminant.im()).sqrt();
    let root = W::from_parts(root.re, root.im);
    let q = (b + root.times((b.conj() * root).re().signum())).times(-0.5);
    let mixtures = [[q, a], [c, q]];
    let determinant = q * q - a * c;
    let unmixing = [[q, -a], [-c, q]];

    let mut factors = vec![Mat::zeros(2, 2); 3];
    for (r, [x, y]) in mixtures.into_iter().enumerate() {
        let mixed = |i, j| x * entry(i, j, 0) + y * entry(i, j, 1);
        let (row, column) = [(0, 0), (0, 1), (1, 0), (1, 1)]
            .into_iter()
            .max_by(|&(i, j), &(k, l)| mixed(i, j).abs2().total_cmp(&mixed(k, l).abs2()))?;
        for i in 0..2 {
            factors[0][(i, r)] = mixed(i, column);
            factors[1][(i, r)] = mixed(row, i) / mixed(row, column);
            factors[2][(i, r)] = unmixing[i][r] / determinant;
        }
    }
    Kruskal::from_factors(factors).ok()
}
