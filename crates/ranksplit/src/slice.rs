//! The slice of a component: the tensor contracted with its dual vector, which should be that
//! component alone, plus noise.

use rayon::prelude::*;
use tensor_core::linalg::{
    inner, normalize_columns, product, pseudo_inverse, scale_columns, side_by_side,
};
use tensor_core::random::{Rng, fork, gaussian};
use tensor_core::{Error, Mat, Tensor, Wide};

use crate::algebra::slices;
use crate::davidson::{lowest, lowest_from, pays};

/// The limit of a slice ratio, which comes from squared singular values.
const MAX_RATIO: f64 = 1e8;
/// Enough to find the largest singular value of noise to within a few percent.
const DAVIDSON_STEPS: usize = 10;

/// One unfolding of one slice.
pub(crate) struct SliceSpectrum {
    /// The mode of the dual vector.
    pub dual_mode: usize,
    /// The mode of the rows.
    pub mode: usize,
    pub shape: (usize, usize),
    pub squared_norm: f64,
    /// The squares of the two largest singular values.
    pub leading: [f64; 2],
    /// The squared sine between the leading singular vector and the component's column.
    pub squared_sine: f64,
}

/// The least ratio of the first two singular values, over the unfoldings of a component's slices.
pub(crate) fn compute_slice_ratio(spectra: &[SliceSpectrum]) -> f64 {
    let ratios = spectra.iter().map(
        |&SliceSpectrum { leading: [first, second], .. }| {
            if first > 0.0 { (first / second).sqrt() } else { 1.0 }
        },
    );
    ratios.fold(MAX_RATIO, f64::min)
}

/// The vectors in each of the `spans` that are dual to the columns of that mode's factor.
pub(crate) fn compute_dual_vectors<W: Wide>(
    factors: &[Mat<W>],
    spans: &[Mat<W>],
) -> Result<Vec<Mat<W>>, Error> {
    let compute = |(factor, span): (&Mat<W>, &Mat<W>)| match span.ncols() {
        0 => Ok(span.clone()),
        _ => Ok(product(span, pseudo_inverse(product(factor.adjoint(), span).as_ref())?)),
    };
    factors.iter().zip(spans).map(compute).collect()
}

/// The spectra of each component's slices. `factors` have unit columns, and `duals` holds their
/// dual vectors, in the modes that have any. `project_on_duals` contracts the tensor with those of a mode.
pub(crate) fn measure_slices<W: Wide>(
    mut project_on_duals: impl FnMut(usize) -> Result<Tensor<W>, Error>,
    factors: &[Mat<W>],
    duals: &[Mat<W>],
    rng: &mut Rng,
) -> Result<Vec<Vec<SliceSpectrum>>, Error> {
    let mut components = Vec::from_iter((0..factors[0].ncols()).map(|_| Vec::new()));
    for dual_mode in (0..duals.len()).filter(|&mode| duals[mode].ncols() > 0) {
        let isolated = project_on_duals(dual_mode)?;
        let generators = Vec::from_iter(components.iter().map(|_| fork(rng)));
        let tasks = components.par_iter_mut().zip(generators).enumerate();
        tasks.try_for_each(|(r, (spectra, mut rng))| {
            let slice = slices(&isolated, dual_mode, r..r + 1)?;
            let columns = Vec::from_iter(factors.iter().map(|f| f.subcols(r, 1).to_owned()));
            spectra.extend(measure_slice(&slice, dual_mode, &columns, &mut rng)?);
            Ok::<_, Error>(())
        })?;
    }
    Ok(components)
}

fn measure_slice<W: Wide>(
    slice: &Tensor<W>,
    dual_mode: usize,
    columns: &[Mat<W>],
    rng: &mut Rng,
) -> Result<Vec<SliceSpectrum>, Error> {
    let modes = Vec::from_iter((0..columns.len()).filter(|&mode| slice.shape()[mode] > 1));
    let (mut spectra, mut previous) = (Vec::new(), None::<([f64; 2], Mat<W>)>);
    for &mode in &modes {
        let matrix = slice.dense().unfold(mode);
        let (leading, mut vector) = match previous.filter(|_| modes.len() == 2) {
            // The second unfolding of a matrix is the transpose of the first.
            Some((leading, vector)) => (leading, product(&matrix, vector.conjugate())),
            None => find_leading_pair(&matrix, &columns[mode], rng)?,
        };
        normalize_columns(&mut vector);
        let cosine = product(vector.adjoint(), &columns[mode]);
        spectra.push(SliceSpectrum {
            dual_mode,
            mode,
            shape: matrix.shape(),
            squared_norm: inner(&matrix, &matrix),
            leading,
            squared_sine: 1.0 - inner(&cosine, &cosine),
        });
        previous = Some((leading, vector));
    }
    Ok(spectra)
}

/// The squares of the two largest singular values of `matrix`, and the direction of the first left
/// singular vector, for which `guess` is an estimate.
fn find_leading_pair<W: Wide>(
    matrix: &Mat<W>,
    guess: &Mat<W>,
    rng: &mut Rng,
) -> Result<([f64; 2], Mat<W>), Error> {
    let negate = |mut matrix: Mat<W>| {
        scale_columns(&mut matrix, |_| -1.0);
        matrix
    };
    let (row_count, column_count) = matrix.shape();
    let (values, vectors) = if pays(row_count.min(column_count), 2, DAVIDSON_STEPS) {
        let start = side_by_side(guess.as_ref(), gaussian(row_count, 1, rng).as_ref());
        let apply = |vectors: &Mat<W>| negate(product(matrix, product(matrix.adjoint(), vectors)));
        lowest_from(&start, &apply, &Mat::clone, DAVIDSON_STEPS)?
    } else if row_count <= column_count {
        lowest(&negate(product(matrix, matrix.adjoint())), 2)?
    } else {
        let (values, right) = lowest(&negate(product(matrix.adjoint(), matrix)), 2)?;
        (values, product(matrix, right.subcols(0, 1)))
    };
    Ok(([-values[0], values[1].abs()], vectors.subcols(0, 1).to_owned()))
}
