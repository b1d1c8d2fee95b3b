use tensor_core::random::{gaussian, seeded};
use tensor_core::{Kruskal, Layout, Mat, Tensor, TreeKind, WeightedTensor, c64};

use crate::{assert_close, random_tensor};

#[test]
fn a_weighted_tensor_matches_its_definition() {
    for (shape, layout) in [(&[5, 4, 6][..], Layout::C), (&[3, 4, 2, 5], Layout::Fortran)] {
        let rng = &mut seeded(0);
        let values = random_tensor::<c64>(shape, layout, rng);
        let build =
            |entry: &dyn Fn(&[usize]) -> c64| Tensor::from_fn(shape, layout, entry).unwrap();
        let get_weight = |index: &[usize]| (index.iter().sum::<usize>() % 4) as f64 / 3.0;
        let weighted = WeightedTensor::new(values.clone(), build(&|i| get_weight(i).into()));
        let factors: Vec<Mat<c64>> = shape.iter().map(|&length| gaussian(length, 2, rng)).collect();
        let model =
            Kruskal::from_factors(factors.clone()).unwrap().to_tensor::<c64>(layout).unwrap();
        let get_residual = |index: &[usize]| values.view().get(index) - model.view().get(index);

        let residual = build(&|i| get_residual(i) * get_weight(i).sqrt());
        let zero = Vec::from_iter(shape.iter().map(|&length| Mat::zeros(length, 1)));
        let (tensor, expected) =
            (weighted.as_tensor(), residual.dense().slice_distances(&zero).concat());
        let actual = tensor.slice_distances(&factors).concat();
        assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-10));
        assert!(
            (tensor.squared_distance(&factors) - residual.dense().squared_norm()).abs() < 1e-10
        );
        let products = build(&|i| values.view().get(i) * get_weight(i));
        assert_close(
            &tensor.zero_filled().mttkrp(1, &factors),
            &products.dense().mttkrp(1, &factors),
            1e-12,
        );

        let mut imputed = tensor.allocate_imputed().unwrap();
        assert!((imputed.impute(&factors) - residual.dense().squared_norm()).abs() < 1e-10);
        let expected = build(&|i| model.view().get(i) + get_residual(i) * get_weight(i));
        assert_close(&imputed.tensor().unfold(0), &expected.dense().unfold(0), 1e-12);
    }
}

#[test]
fn a_deferred_start_sees_the_new_first_factor() {
    // The last shape is too large for its partial product to be stored.
    for (shape, rank) in
        [(&[7, 5][..], 3), (&[5, 4, 6], 3), (&[3, 4, 2, 5], 2), (&[300, 300, 2], 12)]
    {
        let rng = &mut seeded(0);
        let tensor = random_tensor::<f64>(shape, Layout::C, rng);
        let mut factors: Vec<Mat<f64>> =
            shape.iter().map(|&length| gaussian(length, rank, rng)).collect();
        let (mut tree, expected) =
            (tensor.dense().build_tree(rank, TreeKind::Full), tensor.dense().mttkrp(0, &factors));
        tree.start_deferred(&mut factors, &mut |mttkrp, factor| *factor = mttkrp.clone());
        assert_close(&factors[0], &expected, 1e-12);
        for mode in 1..shape.len() {
            assert_close(
                &tree.mttkrp(mode, &factors),
                &tensor.dense().mttkrp(mode, &factors),
                1e-12,
            );
        }
    }
}
