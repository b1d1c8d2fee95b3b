use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cpd::{
    DecomposeOptions, Method, NonNegative, Progress, Stop, Synthetic, WarningKind, decompose,
};
use tensor_core::random::{gaussian, uniform};

use crate::{assert_honest, problem, remove_entries, warns, worst_db};

#[test]
fn no_tolerance_runs_exactly_the_limit() {
    let (tensor, _) = problem::<f64>(gaussian, &[20, 21, 22], 3, 1.0, 30.0);
    for method in [Method::Auto, Method::Lm, Method::FastAls, Method::Als] {
        let options = DecomposeOptions::default().method(method).tolerance(0.0).max_iterations(37);
        let found = decompose(tensor.view(), 3, &options).unwrap();
        assert_eq!((found.iterations, found.stop), (37, Stop::MaxIterations));
        assert!(warns(&found, WarningKind::NotConverged));
    }
}

#[test]
fn an_observer_can_end_the_job_at_any_point_and_still_get_a_model() {
    let (tensor, _) = problem::<f64>(uniform, &[30, 31, 32], 6, 0.1, 30.0);
    for allowed in [0, 3, 10, 20] {
        let seen = Arc::new(AtomicUsize::new(0));
        let counter = seen.clone();
        let observer = move |_: &Progress| match counter.fetch_add(1, Ordering::Relaxed) < allowed {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let found =
            decompose(tensor.view(), 6, &DecomposeOptions::default().observer(observer)).unwrap();
        assert_eq!((found.stop, found.model.rank()), (Stop::Interrupted, 6));
        assert!(seen.load(Ordering::Relaxed) < allowed + 10);
        assert_honest(&tensor, &found);
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let large =
        Synthetic::new(60).shape(&[64, 60, 70]).collinearity(0.4).generate::<f64>().unwrap().0;
    let small = problem::<f64>(uniform, &[9, 300, 150], 4, 0.3, 20.0).0;
    let mut gappy = small.clone();
    remove_entries(&mut gappy, 0.2);
    for (tensor, rank, nonneg) in [
        (large, 60, NonNegative::None),
        (small, 4, NonNegative::None),
        (gappy, 4, NonNegative::All),
    ] {
        let options = DecomposeOptions::default().seed(9).nonneg(nonneg);
        let [one, two] = [1, 2].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| decompose(tensor.view(), rank, &options).unwrap())
        });
        assert!(one == two);
    }
}

#[test]
fn a_given_start_is_refined_and_must_fit() {
    let (tensor, truth) = problem::<f64>(uniform, &[15, 16, 17], 5, 1.0, 50.0);
    let options = DecomposeOptions::default().init(&truth);
    let found = decompose(tensor.view(), 5, &options).unwrap();
    assert!(found.starts == 1 && found.iterations < 10 && worst_db(&truth, &found) > 30.0);
    assert!(decompose(tensor.view(), 4, &options).unwrap_err().to_string().contains("rank 5"));
}

#[test]
fn starts_are_counted() {
    let (tensor, _) = problem::<f64>(gaussian, &[10, 11, 12], 2, 1.0, 30.0);
    for method in [Method::Auto, Method::Lm] {
        let found =
            decompose(tensor.view(), 2, &DecomposeOptions::default().method(method).starts(5))
                .unwrap();
        assert!(found.starts == 5 && found.agreed >= 4);
    }
}
