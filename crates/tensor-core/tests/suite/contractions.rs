use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tensor_core::random::{gaussian, seeded};
use tensor_core::{Kruskal, Layout, Mat, Scalar, Tensor, TreeKind, Wide, c32, c64};

use crate::{assert_close, random_tensor};

fn entries<T: Scalar>(tensor: &Tensor<T>) -> impl Iterator<Item = (Vec<usize>, T::Wide)> {
    let index = |offset| tensor.layout().index_of(tensor.shape(), offset);
    tensor.data().iter().enumerate().map(move |(offset, x)| (index(offset), x.widen()))
}

fn term<W: Wide>(factors: &[Mat<W>], index: &[usize], r: usize, skip: Option<usize>) -> W {
    let modes = (0..index.len()).filter(|&mode| Some(mode) != skip);
    modes.fold(W::one(), |term, mode| term * factors[mode][(index[mode], r)])
}

fn naive_mttkrp<T: Scalar>(y: &Tensor<T>, mode: usize, factors: &[Mat<T::Wide>]) -> Mat<T::Wide> {
    let mut out = Mat::zeros(y.shape()[mode], factors[0].ncols());
    for (index, x) in entries(y) {
        for r in 0..out.ncols() {
            out[(index[mode], r)] += x * term(factors, &index, r, Some(mode));
        }
    }
    out
}

fn check<T: Scalar>(shape: &[usize], layout: Layout, rank: usize, single: bool) {
    let rng = &mut seeded(rank as u64);
    let y = random_tensor::<T>(shape, layout, rng);
    let (dense, tolerance) =
        (y.dense().in_single_precision(single), if single { 1e-4 } else { 1e-12 });
    let factors: Vec<Mat<T::Wide>> = shape.iter().map(|&n| gaussian(n, rank, rng)).collect();
    let all = dense.mttkrps(&factors);
    for mode in 0..shape.len() {
        let wanted = naive_mttkrp(&y, mode, &factors);
        assert_close(&all[mode], &wanted, tolerance);
        assert_close(&dense.mttkrp(mode, &factors), &wanted, tolerance);

        if shape.len() == 3 {
            let mut pair = dense.build_tree(rank, TreeKind::Pair { first_mode: mode });
            assert_close(&pair.start_unchanged(&factors), &wanted, tolerance);
            assert_close(&pair.mttkrp(pair.modes()[1], &factors), &all[pair.modes()[1]], tolerance);
        }

        let unfolded = dense.unfold(mode);
        let first_fibre =
            |i| y.view().get(&Vec::from_iter((0..shape.len()).map(|m| usize::from(m == mode) * i)));
        assert!((0..shape[mode]).all(|i| unfolded[(i, 0)] == first_fibre(i).widen()));
        let contracted = dense.contract(mode, factors[mode].as_ref()).unwrap();
        let wanted = factors[mode].transpose() * &unfolded;
        assert_close(&contracted.dense().unfold(mode), &wanted, tolerance);
        assert_close(
            &dense.cross_gram(mode, &contracted),
            &(&unfolded * wanted.adjoint()),
            tolerance,
        );
        if shape[mode] < 500 {
            assert_close(&dense.gram(mode), &(&unfolded * unfolded.adjoint()), tolerance);
        }
    }

    let model =
        Kruskal::from_factors(factors.clone()).unwrap().to_tensor::<T::Wide>(layout).unwrap();
    let mut slices: Vec<_> = shape.iter().map(|&n| vec![0.0; n]).collect();
    for ((index, x), &formed) in entries(&y).zip(model.data()) {
        let value: T::Wide = (0..rank).map(|r| term(&factors, &index, r, None)).sum();
        assert!((formed - value).abs2() < 1e-20);
        index.iter().zip(&mut slices).for_each(|(&i, sums)| sums[i] += (x - value).abs2());
    }
    let close = |a: f64, b: f64| (a - b).abs() <= 1e-10 * b;
    assert!(close(dense.squared_distance(&factors), slices[0].iter().sum()));
    let found = dense.slice_distances(&factors);
    assert!(found.iter().flatten().zip(slices.iter().flatten()).all(|(&a, &b)| close(a, b)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn contractions_match_their_definitions(
        shape in prop::collection::vec(1..9usize, 2..6),
        fortran: bool,
        single: bool,
        rank in 1..12usize,
        scalar in 0..4,
    ) {
        let check = [check::<f32>, check::<f64>, check::<c32>, check::<c64>][scalar as usize];
        check(&shape, if fortran { Layout::Fortran } else { Layout::C }, rank, single);
    }
}

#[test]
fn tiled_and_parallel_paths_match_too() {
    check::<f64>(&[37, 41, 70], Layout::C, 37, false);
    check::<f64>(&[37, 41, 70], Layout::Fortran, 33, true);
    check::<f32>(&[3, 5, 40_001], Layout::C, 5, false);
    check::<f32>(&[3, 5, 20_001], Layout::Fortran, 13, true);
    check::<f64>(&[2, 9_001, 23], Layout::C, 6, false);
}

#[test]
fn a_sweep_sees_each_factor_as_soon_as_it_changes() {
    let rng = &mut seeded(1);
    for shape in [&[6, 7, 8][..], &[4, 3, 5, 2, 6], &[90, 3, 4]] {
        let y = random_tensor::<f64>(shape, Layout::Fortran, rng);
        let mut factors: Vec<Mat<f64>> = shape.iter().map(|&n| gaussian(n, 3, rng)).collect();
        let (mut tree, mut wanted) = (y.dense().build_tree(3, TreeKind::Full), factors.clone());
        let modes = tree.modes().to_vec();
        tree.start(&mut factors, &|_, mttkrp, mut rows| rows.copy_from(mttkrp));
        modes[1..].iter().for_each(|&mode| factors[mode] = tree.mttkrp(mode, &factors));
        for mode in modes {
            wanted[mode] = naive_mttkrp(&y, mode, &wanted);
            assert_close(&factors[mode], &wanted[mode], 1e-11);
        }
    }
}

#[test]
fn missing_entries_are_skipped() {
    let (shape, rng) = ([5, 6, 7], &mut seeded(2));
    let mut y = random_tensor::<f64>(&shape, Layout::C, rng);
    y.data_mut().iter_mut().step_by(4).for_each(|x| *x = f64::NAN);
    let mapped = |f: fn(&f64) -> f64| {
        Tensor::new(y.data().iter().map(f).collect(), &shape, Layout::C).unwrap()
    };
    let filled = mapped(|&x| if x.is_nan() { 0.0 } else { x });
    let mask = mapped(|x| f64::from(!x.is_nan()));
    let factors: Vec<Mat<f64>> = shape.iter().map(|&n| gaussian(n, 5, rng)).collect();

    let mut tree = y.dense().build_tree(2, TreeKind::Masked { mask_columns: 3 });
    let found =
        [tree.start_unchanged(&factors), tree.mttkrp(1, &factors), tree.mttkrp(2, &factors)];
    for (mode, found) in found.iter().enumerate() {
        let mut wanted = naive_mttkrp(&mask, mode, &factors);
        wanted.get_mut(.., ..2).copy_from(naive_mttkrp(&filled, mode, &factors).get(.., ..2));
        assert_close(found, &wanted, 1e-12);
    }
    let survey = y.dense().compute_statistics();
    assert_eq!(survey.missing, 53);
    assert!((survey.norm.powi(2) - filled.data().iter().map(|x| x * x).sum::<f64>()).abs() < 1e-10);
    let mut imputed = y.dense().allocate_imputed().unwrap();
    let distance = imputed.impute(&factors);
    assert!((distance - imputed.tensor().squared_distance(&factors)).abs() < 1e-9);
    assert!((distance - y.dense().squared_distance(&factors)).abs() < 1e-9);
}

#[test]
fn a_survey_survives_extreme_values_and_finds_an_infinite_one() {
    for scale in [1e-200, 1e200] {
        let y = Tensor::new(vec![3.0 * scale, 0.0, 4.0 * scale, 0.0], &[2, 2], Layout::C).unwrap();
        assert!((y.dense().compute_statistics().norm / scale - 5.0).abs() < 1e-14);
    }
    let y = Tensor::new(vec![1.0, f32::INFINITY, f32::NAN, 0.0], &[2, 2], Layout::Fortran).unwrap();
    assert_eq!(y.dense().compute_statistics().infinite, Some(vec![1, 0]));
}

#[test]
fn imputing_in_parallel_pieces_keeps_what_is_observed() {
    let (shape, rng) = ([70, 90, 100], &mut seeded(3));
    let factors = shape.map(|length| gaussian::<f64>(length, 4, rng));
    let model = |i: &[usize]| {
        (0..4).map(|r| (0..3).map(|m| factors[m][(i[m], r)]).product::<f64>()).sum::<f64>()
    };
    let is_gap = |i: &[usize]| (i[0] + 2 * i[1] + 3 * i[2]).is_multiple_of(7);
    for layout in [Layout::C, Layout::Fortran] {
        let y =
            Tensor::from_fn(&shape, layout, |i| if is_gap(i) { f64::NAN } else { model(i) + 1.0 })
                .unwrap();
        let wanted = Tensor::from_fn(&shape, layout, |i| model(i) + f64::from(!is_gap(i))).unwrap();
        let mut imputed = y.dense().allocate_imputed().unwrap();
        let distance = imputed.impute(&factors);
        let imputed = imputed.tensor().to_tensor::<f64>().unwrap();
        assert!(imputed.data().iter().zip(wanted.data()).all(|(a, b)| (a - b).abs() < 1e-12));
        assert!((distance - y.data().iter().filter(|x| !x.is_nan()).count() as f64).abs() < 1e-5);
    }
}
