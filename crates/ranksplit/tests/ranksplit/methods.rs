//! Each method on problems whose components are known.

use std::ops::ControlFlow;

use ranksplit::SplitMethod::{Asu, AsuExact, Auto};
use ranksplit::tensor_core::linalg::{add_scaled, gram, identity};
use ranksplit::tensor_core::random::{gaussian, seeded};
use ranksplit::*;

use crate::{by, error_of_blocks, warns, worst_db};

/// Theorem 1: both blocks of an exact tensor hold its own components.
fn assert_splits_exactly<W: Wide>(shape: &[usize], rank: usize, count: usize, method: SplitMethod) {
    let problem = Synthetic::new(rank).shape(shape).collinearity(0.4).snr(f64::INFINITY);
    let truth = problem.generate::<W>().unwrap().1;
    for layout in [Layout::C, Layout::Fortran] {
        let tensor = truth.to_tensor::<W>(layout).unwrap();
        let split = split(tensor.view(), rank, &by(method).count(count)).unwrap();
        let Extraction { model, relative_error, verified, warnings, .. } = &split.extraction;
        let case =
            format!("{shape:?}, {count} of {rank}, {method}: {relative_error:e} {warnings:?}");
        // A tensor with no entries to spare splits exactly at any level of noise.
        let parameter_count = rank * (shape.iter().sum::<usize>() + 1 - shape.len());
        let shows_noise = tensor.data().len() > parameter_count;
        assert!(*verified == shows_noise && warnings.is_empty() == shows_noise, "{case}");
        assert!(*relative_error < 1e-9, "{case}");
        assert!(
            error_of_blocks(&tensor, &split) < 1e-9 && worst_db(model, &truth) > 140.0,
            "{case}"
        );
        for basis in split.block.bases().iter().chain(split.rest.bases()) {
            let mut drift = gram(basis);
            add_scaled(&mut drift, -1.0, &identity(basis.ncols()));
            assert!(drift.norm_l2() < 1e-12, "{case}");
        }

        let rest = decompose(split.rest.core().view(), rank - count, &DecomposeOptions::default());
        let rest = split.rest.lift(&rest.unwrap().model).unwrap();
        let mut matched =
            [model, &rest].map(|part| compare(part, &truth).unwrap().permutation).concat();
        matched.sort_unstable();
        assert!(matched.into_iter().eq(0..rank) && worst_db(&rest, &truth) > 120.0, "{case}");
    }
}

#[test]
fn exact_tensors_split_exactly() {
    for count in [1, 2, 5, 7] {
        assert_splits_exactly::<f64>(&[8, 8, 8], 8, count, AsuExact);
    }
    assert_splits_exactly::<f64>(&[2, 2, 2], 2, 1, AsuExact);
    assert_splits_exactly::<f64>(&[12, 4, 10], 10, 2, AsuExact);
    assert_splits_exactly::<f64>(&[50, 9, 14], 6, 2, AsuExact);
    assert_splits_exactly::<f64>(&[7, 3, 6, 6], 6, 3, AsuExact);
    assert_splits_exactly::<c64>(&[9, 8, 8], 8, 2, AsuExact);
    assert_splits_exactly::<f64>(&[9, 8, 7], 6, 2, Asu);
    assert_splits_exactly::<f64>(&[6, 6, 6], 6, 2, Auto);
    assert_splits_exactly::<f64>(&[30, 30, 30], 30, 2, Auto);
}

#[test]
fn the_reported_error_is_that_of_the_blocks() {
    for method in crate::METHODS {
        for shape in [[8, 8, 8], [20, 9, 12]] {
            let problem = Synthetic::new(8).shape(&shape).collinearity(0.3);
            let (tensor, truth) = problem.generate::<f64>().unwrap();
            let split = split(tensor.view(), 8, &by(method)).unwrap();
            let (reported, true_error) =
                (split.extraction.relative_error, error_of_blocks(&tensor, &split));
            assert!((reported - true_error).abs() < 1e-8 * true_error, "{method} {shape:?}");
            assert!(worst_db(&split.extraction.model, &truth) > 28.0, "{method} {shape:?}");
            assert_eq!(split.rest.core().shape(), [6, 6, 6]);
            assert_eq!(split.extraction, extract(tensor.view(), 8, &by(method)).unwrap());
        }
    }
}

#[test]
fn both_updates_reach_one_minimum() {
    let (tensor, truth) = Synthetic::new(10).collinearity(0.5).generate::<f64>().unwrap();
    let near = truth.select(&[3, 4]);
    let [paper, exact] = [Asu, AsuExact]
        .map(|method| extract(tensor.view(), 10, &by(method).near(&near).tolerance(1e-9)).unwrap());
    assert!((paper.relative_error / exact.relative_error - 1.0).abs() < 1e-7);
    assert!(exact.iterations < paper.iterations);
}

#[test]
fn the_papers_update_converges_from_20_db_off_the_truth() {
    let problem = Synthetic::new(10).collinearity(0.5).snr(f64::INFINITY);
    let (tensor, truth) = problem.generate::<f64>().unwrap();
    let mut columns = truth.select(&[0, 1]).into_parts().1;
    let mut rng = seeded(0);
    columns.iter_mut().for_each(|c| add_scaled(c, 0.1 / 3.0, &gaussian(10, 2, &mut rng)));
    let near = Kruskal::from_factors(columns).unwrap();
    assert!(extract(tensor.view(), 10, &by(Asu).near(&near)).unwrap().relative_error < 1e-6);
}

#[test]
fn single_precision_data_splits_as_double_does() {
    let problem = Synthetic::new(12).collinearity(0.3);
    let single = extract(problem.generate::<c32>().unwrap().0.view(), 12, &by(AsuExact)).unwrap();
    let double = extract(problem.generate::<c64>().unwrap().0.view(), 12, &by(AsuExact)).unwrap();
    assert!(worst_db(&single.model, &double.model) > 60.0);
}

#[test]
fn a_large_exact_tensor_is_finished_in_double_precision() {
    let problem = Synthetic::new(90).collinearity(0.3).snr(f64::INFINITY);
    let (tensor, truth) = problem.generate::<f64>().unwrap();
    let found = extract(tensor.view(), 90, &by(Auto)).unwrap();
    assert_eq!(found.method.to_string(), "asu-exact");
    assert!(found.relative_error < 1e-9 && worst_db(&found.model, &truth) > 160.0);
}

#[test]
fn repeated_splitting_finds_every_component() {
    let (tensor, truth) =
        Synthetic::new(24).shape(&[24, 30, 24]).collinearity(0.5).generate::<f64>().unwrap();
    let fit =
        decompose(tensor.view(), 24, &DecomposeOptions::default().method(Method::Split)).unwrap();
    let best = decompose(tensor.view(), 24, &DecomposeOptions::default().init(&truth)).unwrap();
    assert!(fit.method == Method::Split && fit.warnings.is_empty(), "{:?}", fit.warnings);
    assert!(fit.relative_error < 1.00001 * best.relative_error);
}

#[test]
fn repeated_splitting_says_when_a_step_fails() {
    let (tensor, _) = Synthetic::new(20).collinearity(0.9).generate::<f64>().unwrap();
    let fit = decompose(tensor.view(), 20, &DecomposeOptions::default().method(Method::Split));
    assert!(warns(&fit.unwrap().warnings, WarningKind::Unverified));
}

#[test]
fn limits_and_the_observer_end_a_run() {
    let (tensor, _) = Synthetic::new(30).collinearity(0.5).generate::<f64>().unwrap();
    for method in crate::METHODS {
        let found =
            extract(tensor.view(), 30, &by(method).tolerance(0.0).max_iterations(25)).unwrap();
        assert_eq!((found.iterations, found.stop), (25, Stop::MaxIterations));
        let found =
            extract(tensor.view(), 30, &by(method).observer(|_| ControlFlow::Break(()))).unwrap();
        // One sweep of the start, and one of the update.
        assert_eq!((found.iterations, found.stop), (2, Stop::Interrupted));
        assert!(warns(&found.warnings, WarningKind::NotConverged));
    }
}

/// The observer returns `Break` once only, wherever that call falls, in a nested fit too.
#[test]
fn one_break_ends_the_whole_job() {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    let (tensor, _) = Synthetic::new(12).collinearity(0.3).generate::<f64>().unwrap();
    for break_index in 0.. {
        let call_count = Arc::new(AtomicUsize::new(0));
        let counter = call_count.clone();
        let observer =
            move |_: &Progress| match counter.fetch_add(1, Ordering::Relaxed) == break_index {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
        let options = DecomposeOptions::default().method(Method::Split).observer(observer);
        let stop = decompose(&tensor, 12, &options).unwrap().stop;
        if call_count.load(Ordering::Relaxed) <= break_index {
            assert!(break_index > 10 && stop == Stop::Converged);
            break;
        }
        assert_eq!(stop, Stop::Interrupted, "at call {break_index}");
    }
}
