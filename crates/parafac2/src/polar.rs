//! The orthogonal Procrustes problem.

use cpd::Error;
use tensor_core::Mat;
use tensor_core::linalg::{
    Cholesky, Svd, gram, hermitian_eigen, normalize_columns, product, scale_columns, svd,
};

/// The least ratios of the Gram matrix's eigenvalues at which its eigenvalues, and at which its
/// eigenvectors alone, give the polar factor. Below both, it takes the slower SVD.
const MIN_RATIO_FOR_VALUES: f64 = 1e-6;
const MIN_RATIO_FOR_VECTORS: f64 = 1e-14;

/// The matrix `P` with orthonormal columns that maximizes `⟨P, matrix⟩`.
pub(crate) fn compute_polar_factor(matrix: &Mat<f64>) -> Result<Mat<f64>, Error> {
    let (values, vectors) = hermitian_eigen(gram(matrix).as_ref())?;
    let ratio = values[values.len() - 1] / values[0];
    if ratio > MIN_RATIO_FOR_VALUES {
        let mut scaled = vectors.clone();
        scale_columns(&mut scaled, |j| values[j].sqrt().recip());
        return Ok(product(matrix, product(scaled, vectors.transpose())));
    }
    if ratio > MIN_RATIO_FOR_VECTORS {
        // These are nearly the left singular vectors, and the weaker are the less accurate.
        let mut left = product(matrix, &vectors);
        normalize_columns(&mut left);
        if let Some(cholesky) = Cholesky::new(gram(&left)) {
            return Ok(product(left, product(vectors, cholesky.inverse_factor()).transpose()));
        }
    }
    let Svd { u, v, .. } = svd(matrix.as_ref())?;
    Ok(product(u, v.transpose()))
}

#[cfg(test)]
mod tests {
    use tensor_core::linalg::{identity, inner, orthonormalize};
    use tensor_core::random::{gaussian, seeded};

    use super::*;

    #[test]
    fn the_factor_is_orthonormal_and_attains_the_sum_of_the_singular_values() {
        let rng = &mut seeded(0);
        for rate in [1.0, 0.3, 0.1, 0.03, 0.02, 0.01, 0.0f64] {
            let [mut left, right] =
                [9, 5].map(|rows| orthonormalize(gaussian::<f64>(rows, 5, rng).as_ref()));
            scale_columns(&mut left, |j| rate.powi(j as i32));
            let matrix = product(left, right.transpose());
            let (factor, sum) =
                (compute_polar_factor(&matrix).unwrap(), (0..5).map(|j| rate.powi(j)).sum::<f64>());
            assert!((gram(&factor) - identity::<f64>(5)).norm_max() < 1e-9, "{rate}");
            assert!((inner(&factor, &matrix) - sum).abs() < 1e-11, "{rate}");
        }
    }
}
