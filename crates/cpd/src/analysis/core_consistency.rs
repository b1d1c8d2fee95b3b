//! The core consistency of Bro and Kiers: how near the best Tucker core for a model's factors is to
//! the superdiagonal of ones, which the model assumes.

use tensor_core::linalg::{Cholesky, gram, product};
use tensor_core::{Kruskal, Mat, Tensor, TensorRef, Wide};

use super::{Normalized, checkpoint};
use crate::data::impute;
use crate::driver::Driver;
use crate::error::Error;
use crate::model::factors::{Factors, rank_of};
use crate::problem::Problem;

/// `100 · (1 − ‖core − ones‖² / rank)`, with the weights shared equally between the modes. There is
/// none for a matrix, or where a factor's columns are dependent, as many cores then fit as well.
pub(super) fn core_consistency<W: Wide>(
    problem: &Problem<W>,
    model: &Normalized<W>,
    driver: &Driver,
) -> Result<Option<f64>, Error> {
    let rank = model.weights.len();
    let (mut factors, mut shape) = (model.balanced(), problem.data.tensor.shape().to_vec());
    while let Some(mode) = shape.iter().position(|&length| length == 1).filter(|_| shape.len() > 1)
    {
        let row = factors.remove(mode);
        (0..rank).for_each(|r| {
            factors[0].col_as_slice_mut(r).iter_mut().for_each(|x| *x *= row[(0, r)]);
        });
        shape.remove(mode);
    }
    crate::model::factors::balance(&mut factors);
    if shape.len() < 3 || shape.iter().any(|&length| length < rank) {
        return Ok(None);
    }
    let whiten = |factor| Some(Cholesky::new(gram(factor))?.inverse_factor().adjoint().to_owned());
    let Some(whiteners) = factors.iter().map(whiten).collect::<Option<Factors<W>>>() else {
        return Ok(None);
    };
    let bases: Factors<W> = factors.iter().zip(&whiteners).map(|(a, w)| product(a, w)).collect();
    let tensor = problem.data.tensor.reshaped(&shape);

    let departure = if !problem.objective.is_masked() {
        let inverse = |(whitener, basis): (&Mat<W>, &Mat<W>)| product(whitener, basis.adjoint());
        let inverses: Factors<W> = whiteners.iter().zip(&bases).map(inverse).collect();
        let mut core = multiply(tensor, &inverses)?;
        let stride = (0..shape.len()).map(|mode| rank.pow(mode as u32)).sum();
        core.data_mut().iter_mut().step_by(stride).for_each(|x| *x -= W::one());
        core
    } else {
        multiply(fit_residual(tensor, &factors, &bases, driver)?.dense(), &whiteners)?
    };
    let consistency = 100.0 * (1.0 - departure.dense().squared_norm() / rank as f64);
    Ok(consistency.is_finite().then_some(consistency))
}

/// The tensor multiplied along each mode by its matrix.
fn multiply<W: Wide>(tensor: TensorRef<W>, matrices: &[Mat<W>]) -> Result<Tensor<W>, Error> {
    Ok(tensor.contract_modes(&Vec::from_iter(matrices.iter().map(Mat::transpose).enumerate()))?)
}

/// The core that best fits the observed residual in orthonormal `bases`, by conjugate gradients.
fn fit_residual<W: Wide>(
    tensor: TensorRef<W>,
    factors: &[Mat<W>],
    bases: &[Mat<W>],
    driver: &Driver,
) -> Result<Tensor<W>, Error> {
    let kernels = W::kernels();
    let adjoints: Factors<W> = bases.iter().map(|basis| basis.adjoint().to_owned()).collect();
    let mut residual = multiply(impute(tensor, factors)?.tensor(), &adjoints)?;
    let small = adjoints.iter().zip(factors).map(|(adjoint, factor)| product(adjoint, factor));
    let model = Kruskal::from_factors(small.collect())?.to_tensor::<W>(tensor.layout())?;
    kernels.add_scaled(residual.data_mut(), -W::one(), model.data());
    let mask = tensor.mask().to_tensor::<W::Narrow>()?.into_data();
    let is_missing: Vec<_> =
        mask.into_iter().map(|x| tensor_core::Scalar::widen(x) == W::zero()).collect();

    let mut core = Tensor::<W>::zeros(&vec![rank_of(factors); factors.len()], tensor.layout())?;
    let mut direction = residual.clone();
    let mut size = residual.dense().squared_norm();
    let enough = (1e-8 * size).max(1e-26 * model.dense().squared_norm());
    for iteration in 0..50 {
        checkpoint(driver, iteration)?;
        if size <= enough {
            break;
        }
        let mut full = multiply(direction.dense(), bases)?;
        for (x, &missing) in full.data_mut().iter_mut().zip(&is_missing) {
            *x = if missing { W::zero() } else { *x };
        }
        let length = size / full.dense().squared_norm();
        kernels.add_scaled(core.data_mut(), W::real(length), direction.data());
        let image = multiply(full.dense(), &adjoints)?;
        kernels.add_scaled(residual.data_mut(), W::real(-length), image.data());
        let before = std::mem::replace(&mut size, residual.dense().squared_norm());
        for (x, &residual) in direction.data_mut().iter_mut().zip(residual.data()) {
            *x = residual + x.times(size / before);
        }
    }
    Ok(core)
}
