use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cpd::{Error, NonNegative, RankOptions, RankSelection, Synthetic, select_rank};
use tensor_core::c64;

use super::*;

fn selected<W: Wide>(tensor: &Tensor<W>, max_rank: usize) -> RankSelection {
    select_rank(tensor.view(), max_rank, &RankOptions::default()).unwrap()
}

#[test]
fn a_sweep_finds_the_rank_and_fills_the_table() {
    let found = selected(&problem::<f64>(&[14, 15, 16], 4, 0.0, 20.0).0, 6);
    assert_eq!((found.suggested, found.ranks.len()), (4, 6), "{found:#?}");
    let [under, right, over] = [2, 3, 5].map(|place| &found.ranks[place]);
    assert_near(right.relative_error.unwrap(), 0.1, 0.01);
    assert!(right.core_consistency.unwrap() > 99.0 && right.agreement.unwrap() > 0.99);
    assert!(over.agreement.unwrap() < right.agreement.unwrap());
    assert!(
        over.relative_error < right.relative_error && over.held_out_error > right.held_out_error
    );
    assert!(under.held_out_error > right.held_out_error);
}

#[test]
fn complex_incomplete_constrained_exact_and_flat_tensors_have_their_rank() {
    assert_eq!(selected(&problem::<c64>(&[9, 10, 11], 3, 0.0, 20.0).0, 4).suggested, 3);
    let incomplete = with_gaps(problem::<f64>(&[12, 13, 14], 3, 0.0, 20.0).0, 0.4);
    assert_eq!(selected(&incomplete, 4).suggested, 3);
    assert_eq!(selected(&problem::<f64>(&[6, 7, 8], 2, 0.0, f64::INFINITY).0, 4).suggested, 2);
    assert_eq!(selected(&problem::<f64>(&[40, 50], 3, 0.0, 20.0).0, 5).suggested, 3);
    let positive = problem::<f64>(&[12, 13, 14], 2, 3.0, 50.0).0;
    let mut options = RankOptions::default();
    options.objective.nonneg = NonNegative::All;
    assert_eq!(select_rank(positive.view(), 3, &options).unwrap().suggested, 2);
}

#[test]
fn noise_and_nothing_have_no_component() {
    let noise = problem::<f64>(&[10, 11, 12], 1, 0.0, -60.0).0;
    for tensor in [map(&noise, |_, _| 0.0), noise] {
        let found = selected(&tensor, 3);
        assert!(found.suggested == 1 && found.reason.contains("even one"), "{found:#?}");
    }
}

#[test]
fn a_high_rank_comes_from_the_gap_with_one_row_fitted() {
    let tensor = problem::<f64>(&[40, 40, 40], 25, 0.0, 30.0).0;
    let found = selected(&tensor, 40);
    let fitted = found.ranks.iter().filter(|row| row.relative_error.is_some());
    assert_eq!((found.suggested, Vec::from_iter(fitted.map(|row| row.rank))), (25, vec![25]));
    assert!(selected(&tensor, 22).reason.contains("after 25"));
}

#[test]
fn a_rank_above_every_length_is_found_without_a_gap() {
    let found = selected(&problem::<f64>(&[16, 16, 16], 18, 0.0, 40.0).0, 22);
    assert_eq!(found.suggested, 18, "{}", found.reason);
}

#[test]
fn cancelling_keeps_the_rows_so_far() {
    // Too few samples for halves, whose progress would add to the count.
    let tensor = problem::<f64>(&[7, 11, 12], 3, 0.0, 20.0).0;
    let run = |max_rank, allowed: usize| {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let observer = move |_: &Progress| match counter.fetch_add(1, Ordering::Relaxed) < allowed {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let control = Control { observer: Some(Arc::new(observer)), ..Control::default() };
        let found =
            select_rank(tensor.view(), max_rank, &RankOptions { control, ..Default::default() });
        (found, calls.load(Ordering::Relaxed))
    };
    assert_eq!(run(5, 0).0, Err(Error::Interrupted));
    let found = run(5, run(2, usize::MAX).1).0.unwrap();
    let fitted = found.ranks.iter().filter(|row| row.relative_error.is_some()).count();
    assert!(found.interrupted && fitted == 2, "{found:#?}");
}

#[test]
fn a_ridge_of_scatter_does_not_raise_the_rank() {
    let tensor = problem::<f64>(&[5, 30, 30], 3, 0.0, 50.0).0;
    let scatter = |index: &[usize], x| x + 0.3 * f64::from(index[1].abs_diff(index[2]) < 4);
    let found = selected(&map(&tensor, scatter), 5);
    assert!(found.suggested == 3 && found.reason.contains("not all noise"), "{found:#?}");
}

#[test]
fn noise_of_unequal_size_does_not_raise_the_rank() {
    let clean = problem::<f64>(&[20, 21, 22], 3, 0.0, f64::INFINITY).0;
    let noisy = problem::<f64>(&[20, 21, 22], 3, 0.0, 20.0).0;
    let swell = |index: &[usize], x| {
        x + (noisy.view().get(index) - x) * if index[0] < 3 && index[1] < 6 { 6.0 } else { 1.0 }
    };
    let found = selected(&map(&clean, swell), 5);
    assert!(found.suggested == 3 && found.reason.contains("stops falling"), "{found:#?}");
}

#[test]
fn a_shared_compression_gives_the_errors_of_separate_fits() {
    let (tensor, _) =
        Synthetic::new(4).shape(&[40, 70, 50]).collinearity(0.5).generate::<f64>().unwrap();
    let found = select_rank(tensor.view(), 6, &RankOptions::default()).unwrap();
    assert_eq!(found.suggested, 4, "{}", found.reason);
    for row in &found.ranks {
        let fit = cpd::decompose(tensor.view(), row.rank, &Default::default()).unwrap();
        let ratio = row.relative_error.unwrap() / fit.relative_error;
        assert!((ratio - 1.0).abs() < 0.01 && row.held_out_error.is_none(), "{row:?}");
    }
}
