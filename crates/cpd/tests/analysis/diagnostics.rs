use cpd::{DecomposeOptions, Diagnostics, Error, WarningKind, decompose, diagnose};
use tensor_core::c64;
use tensor_core::linalg::{column_norms, orthonormalize};

use super::*;

fn diagnosed<W: Wide>(tensor: &Tensor<W>, model: &Kruskal<W>) -> Diagnostics {
    diagnose(tensor.view(), model, &[], Control::default()).unwrap()
}

/// By regression on the Kronecker product of factors that share the weights equally.
fn core_consistency<W: Wide>(tensor: &Tensor<W>, model: &Kruskal<W>) -> f64 {
    let (rank, order, entries) = (model.rank(), tensor.shape().len(), observed(tensor));
    let norms: Vec<_> = model.factors().iter().map(column_norms).collect();
    let weight = |r: usize| model.weights()[r] * norms.iter().map(|n| n[r]).product::<f64>();
    let corner = |column| Layout::C.index_of(&vec![rank; order], column);
    let design = Mat::from_fn(entries.len(), rank.pow(order as u32), |entry, column| {
        corner(column).into_iter().enumerate().fold(W::one(), |x, (n, r)| {
            let scale = weight(r).powf(1.0 / order as f64) / norms[n][r];
            x * model.factors()[n][(entries[entry].0[n], r)].times(scale)
        })
    });
    let core = least_squares(&design, &entries);
    let ideal = |column| W::real(f64::from(corner(column).windows(2).all(|w| w[0] == w[1])));
    let departure: f64 = (0..core.nrows()).map(|i| (core[(i, 0)] - ideal(i)).abs2()).sum();
    100.0 * (1.0 - departure / rank as f64)
}

fn matches_the_definitions<W: Wide>() {
    let cases: [(&[usize], usize); 2] = [(&[6, 7, 8], 3), (&[4, 5, 3, 6], 2)];
    for (shape, rank) in cases {
        for share in [0.0, 0.4] {
            let (tensor, model) = problem::<W>(shape, rank, 0.7, 5.0);
            let tensor = with_gaps(tensor, share);
            let (found, entries) = (diagnosed(&tensor, &model), observed(&tensor));
            let total: f64 = entries.iter().map(|(_, x)| x.abs2()).sum();
            let square = |(index, x): &(Vec<usize>, W)| {
                (*x - (0..rank).map(|r| term(&model, index, r, None)).sum::<W>()).abs2()
            };
            let error = (entries.iter().map(square).sum::<f64>() / total).sqrt();
            assert_near(found.relative_error, error, 1e-12);
            assert_near(found.core_consistency.unwrap(), core_consistency(&tensor, &model), 0.01);
            assert_eq!(found.explained.len(), rank);
            for (r, &explained) in found.explained.iter().enumerate() {
                let own: f64 = entries.iter().map(|(i, _)| term(&model, i, r, None).abs2()).sum();
                assert_near(explained, own / total, 1e-12);
            }
            for (mode, factor) in model.factors().iter().enumerate() {
                let basis = orthonormalize(factor.as_ref());
                for i in 0..shape[mode] {
                    let slice: Vec<_> =
                        entries.iter().filter(|e| e.0[mode] == i).map(square).collect();
                    let mean = slice.iter().sum::<f64>() / slice.len() as f64;
                    assert_near(found.residual[mode][i], mean.sqrt(), 1e-10);
                    let leverage = (0..rank).map(|r| basis[(i, r)].abs2()).sum();
                    assert_near(found.leverage[mode][i], leverage, 1e-10);
                }
            }
        }
    }
}

#[test]
fn real_figures_match_their_definitions() {
    matches_the_definitions::<f64>();
}

#[test]
fn complex_figures_match_their_definitions() {
    matches_the_definitions::<c64>();
}

#[test]
fn extreme_scales_change_only_the_figures_that_have_units() {
    let (tensor, model) = problem::<f64>(&[6, 7, 8], 3, 0.0, 20.0);
    let plain = diagnosed(&tensor, &model);
    for scale in [1e-160, 1e160] {
        let weights = model.weights().iter().map(|weight| weight * scale).collect();
        let model = Kruskal::new(weights, model.factors().to_vec()).unwrap();
        let found = diagnosed(&map(&tensor, |_, x| x * scale), &model);
        assert_near(found.noise / scale, plain.noise, 1e-10);
        assert_near(found.core_consistency.unwrap(), plain.core_consistency.unwrap(), 1e-8);
        assert_near(found.bound.unwrap().db[1][2], plain.bound.as_ref().unwrap().db[1][2], 1e-8);
    }
}

#[test]
fn a_fit_leaves_nothing_to_gain_and_shows_the_noise() {
    let (tensor, truth) = problem::<f64>(&[15, 16, 17], 3, 0.0, 20.0);
    let fit = decompose(tensor.view(), 3, &DecomposeOptions::default()).unwrap();
    let found = diagnosed(&tensor, &fit.model);
    let clean = truth.to_tensor::<f64>(Layout::C).unwrap().dense().squared_norm();
    assert_near(found.noise / (0.01 * clean / 4080.0).sqrt(), 1.0, 0.04);
    assert!(found.next_gain < 1e-5 && diagnosed(&tensor, &truth).next_gain > 0.01);
}

#[test]
fn a_degenerate_pair_is_named() {
    let ones = |index: &[usize]| f64::from(index.iter().sum::<usize>() == 1);
    let tensor = Tensor::from_fn(&[2, 2, 2], Layout::C, ones).unwrap();
    let fit = decompose(tensor.view(), 2, &DecomposeOptions::default()).unwrap();
    let found = diagnosed(&tensor, &fit.model);
    assert!(matches!(found.worst_pair, Some((0, 1, ..-0.9))));
    assert!(found.warnings.iter().any(|warning| warning.kind == WarningKind::Degenerate));
}

#[test]
fn awkward_tensors_give_finite_figures() {
    let constant = |shape: &[usize], x: f64| Tensor::from_fn(shape, Layout::C, |_| x).unwrap();
    let shapes: [&[usize]; 4] = [&[9, 8], &[1, 9, 8], &[2, 2, 30], &[5, 1, 6, 7]];
    let noisy = shapes.map(|shape| problem::<f64>(shape, 2, 0.0, 20.0).0);
    let odd = [constant(&[2, 3, 4], 0.0), constant(&[2, 3, 4], 1.0), constant(&[1, 1, 1], 2.0)];
    for tensor in
        noisy.iter().map(|tensor| with_gaps(tensor.clone(), 0.2)).chain(noisy.clone()).chain(odd)
    {
        for rank in [1, 2, 5] {
            let fit = decompose(tensor.view(), rank, &DecomposeOptions::default()).unwrap();
            let text = format!("{:?}", diagnosed(&tensor, &fit.model));
            assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
        }
    }
}

#[test]
fn a_foreign_model_is_refused_and_the_observer_can_cancel() {
    let (tensor, model) = problem::<f64>(&[6, 7, 8], 2, 0.0, 20.0);
    let other = problem::<f64>(&[6, 8, 7], 2, 0.0, 20.0).1;
    let refusal = diagnose(tensor.view(), &other, &[], Control::default()).unwrap_err();
    assert!(refusal.to_string().contains("[6, 8, 7]"));
    assert_eq!(diagnose(tensor.view(), &model, &[], cancelling()), Err(Error::Interrupted));
}
