//! Bad, odd and extreme input.

use ranksplit::SplitMethod::{Asu, AsuExact, Auto};
use ranksplit::tensor_core::random::{gaussian, normal, seeded, uniform};
use ranksplit::*;

use crate::{by, error_of_blocks, worst_db};

fn refusal(shape: &[usize], rank: usize, options: &ExtractOptions<f64>) -> String {
    let mut rng = seeded(0);
    let tensor = Tensor::from_fn(shape, Layout::C, |_| normal::<f64>(&mut rng)).unwrap();
    split(tensor.view(), rank, options).unwrap_err().to_string()
}

#[test]
fn refusals_name_the_cause() {
    let near = Kruskal::from_factors(vec![Mat::ones(5, 2); 3]).unwrap();
    let zeros = Kruskal::from_factors(vec![Mat::zeros(6, 2); 3]).unwrap();
    let cases = [
        (refusal(&[6], 2, &by(Auto)), "two or more modes"),
        (refusal(&[6, 6, 6], 0, &by(Auto)), "rank must be at least 1"),
        (refusal(&[6, 6, 6], 6, &by(Auto).count(0)), "count must be at least 1"),
        (refusal(&[6, 6, 6], 6, &by(Auto).count(7)), "at most the rank"),
        (refusal(&[6, 6, 6], 6, &by(Auto).count(6)), "leaves no rest"),
        (refusal(&[6, 6, 6], 6, &by(Auto).near(&near)), "shape [6, 6, 6], not [5, 5, 5]"),
        (refusal(&[6, 6, 6], 6, &by(Auto).near(&zeros)), "column of zeros"),
        (refusal(&[6, 1, 6], 4, &by(AsuExact)), "three modes longer than 1"),
        (refusal(&[9, 2, 2], 6, &by(AsuExact)), "two modes of length 6"),
        (refusal(&[5, 5, 5], 6, &by(AsuExact)), "two modes of length 6"),
        (refusal(&[6, 6, 3], 6, &by(Asu)), "exactly three modes"),
        (refusal(&[6, 6, 6], 6, &by(Asu).count(3)), "count of 1 or 2"),
        (refusal(&[6, 6, 6], 6, &by(Asu).tolerance(-1.0)), "tolerance"),
    ];
    for (message, cause) in cases {
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
    let (complex, _) = Synthetic::new(6).generate::<c64>().unwrap();
    assert!(extract(complex.view(), 6, &by(Asu)).unwrap_err().to_string().contains("real data"));
}

#[test]
fn the_scale_changes_only_the_weights() {
    let (tensor, _) = Synthetic::new(8).collinearity(0.3).generate::<f64>().unwrap();
    for method in crate::METHODS {
        let plain = split(tensor.view(), 8, &by(method)).unwrap();
        for scale in [1e-160, 1e-15, 1e15, 1e160] {
            let mut scaled = tensor.clone();
            scaled.data_mut().iter_mut().for_each(|entry| *entry *= scale);
            let found = split(scaled.view(), 8, &by(method)).unwrap();
            let (model, expected) = (&found.extraction.model, &plain.extraction.model);
            assert!(worst_db(model, expected) > 60.0, "{method} {scale:e}");
            assert!((model.weights()[0] / scale / expected.weights()[0] - 1.0).abs() < 1e-3);
            let norm = |split: &Split<f64>| split.rest.core().dense().compute_statistics().norm;
            assert!((norm(&found) / scale / norm(&plain) - 1.0).abs() < 1e-3);
        }
    }
}

/// Shapes, ranks and counts at random, on zeros, ones, noise and tensors of too low a rank.
#[test]
fn odd_input_gives_a_refusal_or_a_true_error() {
    let mut rng = seeded(0);
    let mut results = 0;
    for case in 0..360 {
        let draws = uniform::<f64>(8, 1, &mut rng);
        let up_to = |draw: usize, most: usize| 1 + (draws[(draw, 0)] * most as f64) as usize;
        let shape: Vec<_> =
            (0..[3, 3, 3, 4, 2][up_to(4, 5) - 1]).map(|mode| up_to(mode, 8)).collect();
        let rank = 1 + up_to(5, 4);
        let factors = shape.iter().map(|&length| gaussian(length, up_to(6, rank), &mut rng));
        let low = Kruskal::<f64>::from_factors(factors.collect()).unwrap();
        let layout = [Layout::C, Layout::Fortran][case % 2];
        let tensor = match case % 7 {
            0 => Tensor::from_fn(&shape, layout, |_| f64::from(case % 5 > 0)),
            1 => {
                Tensor::from_fn(&shape, layout, |index| f64::from(index.iter().sum::<usize>() == 1))
            }
            2 => Tensor::from_fn(&shape, layout, |_| normal(&mut rng)),
            _ => low.to_tensor(layout),
        };
        let (tensor, method) = (tensor.unwrap(), crate::METHODS[case % 3]);
        let options = by(method).count(up_to(7, rank - 1)).max_iterations(30);
        let case =
            format!("case {case}: {shape:?}, {:?} of {rank}, {method}", options.settings.count);
        match split(tensor.view(), rank, &options) {
            Err(Error::Unsupported { .. }) if method != Auto => {}
            Err(error) => panic!("{case}: {error}"),
            Ok(_) if tensor.dense().squared_norm() == 0.0 => (),
            Ok(split) => {
                let (found, true_error) = (&split.extraction, error_of_blocks(&tensor, &split));
                assert!(
                    (found.relative_error - true_error).abs() < 1e-6,
                    "{case}: {found:?} {true_error}"
                );
                assert!(found.slice_ratios.iter().all(|ratio| ratio.is_finite()), "{case}");
                results += 1;
            }
        }
    }
    assert!(results > 150);
}
