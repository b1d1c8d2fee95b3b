use tensor_core::linalg::*;
use tensor_core::random::{gaussian, seeded};
use tensor_core::{Mat, c64};

use crate::assert_close;

#[test]
fn products_match_the_triple_loop_in_every_layout() {
    let rng = &mut seeded(0);
    for columns in (1..=34).chain([150]) {
        for (rows, depth) in [(3, 100), (13, 29), (61, 600), (150, 7), (201, 150), (4100, 3)] {
            let (a, b) = (gaussian::<f64>(rows, depth, rng), gaussian::<f64>(depth, columns, rng));
            let entry = |i, j| (0..depth).map(|k| a[(i, k)] * b[(k, j)]).sum::<f64>();
            let wanted = Mat::from_fn(rows, columns, entry);
            let (at, bt) = (a.transpose().to_owned(), b.transpose().to_owned());
            assert_close(&product(&a, &b), &wanted, 1e-13);
            assert_close(&product(at.transpose(), &b), &wanted, 1e-13);
            assert_close(&product(&a, bt.transpose()), &wanted, 1e-13);
        }
    }
}

#[test]
fn decompositions_hold_at_half_rank_and_at_extreme_scales() {
    for (size, scale) in [(130, 1.0), (200, 1.0), (9, 1e-200), (9, 1e160)] {
        let matrix = gram(&gaussian::<f64>(size / 2, size, &mut seeded(1)));
        let scaled = &matrix * scale;
        let Svd { mut u, values, v } = svd(scaled.as_ref()).unwrap();
        scale_columns(&mut u, |j| values[j] / scale);
        assert_close(&product(&u, v.adjoint()), &matrix, 1e-12);
        let (values, vectors) = hermitian_eigen(scaled.as_ref()).unwrap();
        let mut images = vectors.clone();
        scale_columns(&mut images, |j| values[j] / scale);
        assert_close(&product(&matrix, &vectors), &images, 1e-12);
    }
}

#[test]
fn nan_is_an_error() {
    let matrix = Mat::from_fn(40, 40, |i, j| if i + j == 7 { f64::NAN } else { 1.0 });
    assert!(hermitian_eigen(matrix.as_ref()).is_err() && eigen(matrix.as_ref()).is_err());
    assert!(svd(matrix.as_ref()).is_err() && invert_gram(&matrix).is_err());
}

#[test]
fn a_singular_gram_matrix_gets_a_generalised_inverse() {
    for seed in 0..50 {
        let matrix = gram(&gaussian::<c64>(4, 6, &mut seeded(seed)));
        let inverse = invert_gram(&matrix).unwrap();
        assert_close(&product(product(&matrix, &inverse), &matrix), &matrix, 1e-10);
    }
}

#[test]
fn dependent_columns_still_get_an_orthonormal_basis_that_spans_them() {
    let rng = &mut seeded(2);
    for (rows, rank, columns) in [(30, 0, 4), (30, 2, 7), (200, 20, 60), (5, 5, 9)] {
        let matrix = product(gaussian::<c64>(rows, rank, rng), gaussian::<c64>(rank, columns, rng));
        let (q, r) = qr(matrix.as_ref());
        assert_close(&gram(&q), &identity(q.ncols()), 1e-12);
        assert_close(&product(&q, &r), &matrix, 1e-12);
        let whole = side_by_side(q.as_ref(), complement(q.as_ref()).as_ref());
        assert_close(&gram(&whole), &identity(rows), 1e-12);
    }
}

#[test]
fn real_eigenvectors_span_invariant_subspaces_at_every_small_size() {
    for seed in 0..200 {
        let size = [1, 2, 2, 3, 4, 17][seed % 6];
        let matrix = gaussian::<f64>(size, size, &mut seeded(seed as u64));
        let (values, vectors) = eigen(matrix.as_ref()).unwrap();
        let blocks = product(pseudo_inverse(vectors.as_ref()).unwrap(), product(&matrix, &vectors));
        for (i, j) in (0..size).flat_map(|i| (0..size).map(move |j| (i, j))) {
            let paired = i != j && values[i].im != 0.0 && values[i] == values[j].conj();
            let wanted = if i == j { values[i].re } else { 0.0 };
            assert!(paired || (blocks[(i, j)] - wanted).abs() < 1e-9, "{blocks:?} {values:?}");
        }
    }
}

#[test]
fn the_polar_factor_is_that_of_the_singular_value_decomposition() {
    for (rows, columns) in [(9, 4), (30, 12), (60, 40)] {
        let matrix = gaussian::<c64>(rows, columns, &mut seeded(2));
        let Svd { u, v, .. } = svd(matrix.as_ref()).unwrap();
        let mut difference = polar(&matrix).unwrap();
        add_scaled(&mut difference, -1.0, &product(&u, v.adjoint()));
        assert!(svd(difference.as_ref()).unwrap().values[0] < 0.01);
        assert!(polar(&Mat::<f64>::zeros(rows, columns)).unwrap().is_all_finite());
    }
}
