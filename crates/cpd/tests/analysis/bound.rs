use cpd::{Synthetic, cramer_rao_bound, diagnose};
use tensor_core::c64;
use tensor_core::linalg::{column_norms, gram};

use super::*;

/// The bound from the pseudo-inverse of the whole Fisher matrix.
fn by_definition<W: Wide>(tensor: &Tensor<W>, model: &Kruskal<W>, noise: f64) -> Vec<Vec<f64>> {
    let (shape, rank, entries) = (model.shape(), model.rank(), observed(tensor));
    let columns: Vec<_> = (0..shape.len()).flat_map(|n| (0..rank).map(move |r| (n, r))).collect();
    let unknowns: Vec<_> =
        columns.iter().flat_map(|&(n, r)| (0..shape[n]).map(move |i| (n, r, i))).collect();
    let jacobian = Mat::from_fn(entries.len(), unknowns.len(), |entry, unknown| {
        let (index, (n, r, i)) = (&entries[entry].0, unknowns[unknown]);
        if index[n] == i { term(model, index, r, Some(n)) } else { W::zero() }
    });
    let covariance = gram(&pseudo_inverse_cut(&jacobian));
    let (mut db, mut first) = (vec![Vec::new(); shape.len()], 0);
    for (n, r) in columns {
        let block = covariance.submatrix(first, first, shape[n], shape[n]);
        let column = model.factors()[n].subcols(r, 1).to_owned();
        let square = column_norms(&column)[0].powi(2);
        let along = product(column.adjoint(), product(block, &column))[(0, 0)].re() / square;
        let trace: f64 = (0..shape[n]).map(|i| block[(i, i)].re()).sum();
        db[n].push(-10.0 * (noise * noise * (trace - along) / square).log10());
        first += shape[n];
    }
    db
}

/// A matrix whose Gram matrix is `(JᴴJ)⁺`.
fn pseudo_inverse_cut<W: Wide>(jacobian: &Mat<W>) -> Mat<W> {
    let (values, mut vectors) =
        tensor_core::linalg::hermitian_eigen(gram(jacobian).as_ref()).unwrap();
    let scale = |j: usize| if values[j] > 1e-10 * values[0] { values[j].powf(-0.5) } else { 0.0 };
    tensor_core::linalg::scale_columns(&mut vectors, scale);
    vectors.adjoint().to_owned()
}

fn assert_all_near(found: &[Vec<f64>], expected: &[Vec<f64>], tolerance: f64) {
    assert!(found.iter().map(Vec::len).eq(expected.iter().map(Vec::len)), "the shapes differ");
    for (&found, &expected) in found.iter().flatten().zip(expected.iter().flatten()) {
        assert_near(found, expected, tolerance);
    }
}

fn matches_the_definition<W: Wide>() {
    let cases: [(&[usize], usize); 5] =
        [(&[5, 9, 7], 3), (&[3, 8, 9], 4), (&[4, 6, 3, 5], 2), (&[4, 5, 3, 4], 3), (&[9, 12], 1)];
    for (shape, rank) in cases {
        for share in [0.0, 0.3] {
            let (tensor, model) = problem::<W>(shape, rank, 0.5, 50.0);
            let tensor = with_gaps(tensor, share);
            let found = diagnose(tensor.view(), &model, &[], Control::default()).unwrap();
            let bound = found.bound.unwrap();
            assert!(bound.exact);
            assert_all_near(&bound.db, &by_definition(&tensor, &model, found.noise), 1e-4);
        }
    }
}

#[test]
fn the_real_bound_matches_the_definition() {
    matches_the_definition::<f64>();
}

#[test]
fn the_complex_bound_matches_the_definition() {
    matches_the_definition::<c64>();
}

/// The bound of the problem of Phan, Tichavský and Cichocki at 30 dB.
fn of_the_paper(rank: usize, collinearity: f64) -> cpd::Bound {
    let problem = Synthetic::new(rank).collinearity(collinearity).snr(f64::INFINITY);
    let (tensor, truth) = problem.generate::<f64>().unwrap();
    let noise = (1e-3 * tensor.dense().squared_norm() / rank.pow(3) as f64).sqrt();
    cramer_rao_bound(&truth, noise, Control::default()).unwrap()
}

#[test]
fn the_bound_of_the_papers_problem_is_the_known_one() {
    for (rank, c, db) in [(10, 0.0, 40.46), (10, 0.5, 34.63), (10, 0.9, 17.70), (20, 0.7, 28.75)] {
        of_the_paper(rank, c).db.iter().flatten().for_each(|&found| assert_near(found, db, 0.01));
    }
}

#[test]
fn the_estimate_is_within_a_third_of_a_decibel() {
    let bound = of_the_paper(40, 0.7);
    assert!(!bound.exact);
    bound.db.iter().flatten().for_each(|&found| assert_near(found, 28.89, 0.3));
}

#[test]
fn in_a_large_tensor_missing_entries_cost_their_share() {
    let (tensor, model) = problem::<f64>(&[150, 150, 20], 16, 0.3, 30.0);
    let found = diagnose(with_gaps(tensor, 0.5).view(), &model, &[], Control::default()).unwrap();
    let mut complete = cramer_rao_bound(&model, found.noise, Control::default()).unwrap();
    complete.db.iter_mut().flatten().for_each(|db| *db -= 3.1);
    let bound = found.bound.unwrap();
    assert!(!bound.exact);
    assert_all_near(&bound.db, &complete.db, 0.3);
}

#[test]
fn an_unobserved_slice_does_not_spoil_the_bound() {
    for mode in 0..3 {
        let (tensor, model) = problem::<f64>(&[6, 9, 7], 2, 0.0, 40.0);
        let tensor = map(&tensor, |index, x| if index[mode] == 1 { f64::NAN } else { x });
        let (weights, mut factors) = model.into_parts();
        factors[mode].row_mut(1).fill(0.0);
        let model = Kruskal::new(weights, factors).unwrap();
        let found = diagnose(tensor.view(), &model, &[], Control::default()).unwrap();
        let expected = by_definition(&tensor, &model, found.noise);
        assert_all_near(&found.bound.unwrap().db, &expected, 1e-4);
    }
}

#[test]
fn components_that_can_be_mixed_are_not_determined_even_without_noise() {
    let (weights, mut factors) = problem::<f64>(&[6, 7, 8], 3, 0.0, 40.0).1.into_parts();
    let shared = factors[0].col(0).to_owned();
    factors[0].col_mut(1).copy_from(shared);
    let model = Kruskal::new(weights, factors).unwrap();
    let worst = cramer_rao_bound(&model, 1e-12, Control::default()).unwrap().worst_mode_db();
    assert!(worst[..2] == [0.0, 0.0] && worst[2] > 200.0, "{worst:?}");
}

#[test]
fn a_missing_region_is_estimated_as_well_as_scattered_gaps() {
    // Thirty copies of each sample tell the other modes thirty times as much.
    let spectra = |length: usize, order: usize| {
        let peak = |r: usize| ((r * order) % 8) as f64 / 8.0 + 0.06;
        Mat::from_fn(length, 8, |i, r| {
            1.0 / (1.0 + 100.0 * (i as f64 / length as f64 - peak(r)).powi(2))
        })
    };
    let scores = uniform::<f64>(10, 8, &mut seeded(0));
    let [few, many] = [1, 30].map(|copies| {
        let scores = Mat::from_fn(10 * copies, 8, |i, r| scores[(i % 10, r)]);
        let model = Kruskal::from_factors(vec![scores, spectra(150, 1), spectra(60, 3)]).unwrap();
        let mut tensor = model.to_tensor::<f64>(Layout::C).unwrap();
        for (offset, x) in tensor.data_mut().iter_mut().enumerate() {
            let is_hidden = offset / 60 % 150 + 30 < offset % 60 * 2;
            *x = if is_hidden { f64::NAN } else { *x + 1e-4 };
        }
        let found = diagnose(tensor.view(), &model, &[], Control::default()).unwrap();
        let mut bound = found.bound.unwrap();
        assert!(bound.worst_mode_db().iter().all(|&db| db > 10.0));
        let unit_noise = 20.0 * found.noise.log10() - 10.0 * (copies as f64).log10();
        bound.db.iter_mut().flatten().for_each(|db| *db += unit_noise);
        bound
    });
    assert!(few.exact && !many.exact);
    assert_all_near(&many.db[1..], &few.db[1..], 0.3);
}
