//! Which components come back, and what happens when a split cannot be trusted.

use ranksplit::SplitMethod::{AsuExact, Auto};
use ranksplit::cpd::add_noise;
use ranksplit::tensor_core::linalg::normalize_columns;
use ranksplit::tensor_core::random::{gaussian, seeded};
use ranksplit::*;

use crate::{by, error_of_blocks, warns, worst_db};

fn noisy(truth: &Kruskal<f64>) -> Tensor<f64> {
    let mut tensor = truth.to_tensor(Layout::C).unwrap();
    add_noise(&mut tensor, 40.0, &mut seeded(1));
    tensor
}

#[test]
fn the_strongest_come_back_where_weights_are_apart() {
    let mut rng = seeded(0);
    let mut random =
        vec![(); 3].into_iter().map(|()| gaussian(45, 30, &mut rng)).collect::<Vec<_>>();
    random.iter_mut().for_each(|factor| _ = normalize_columns(factor));
    let of = |c| Synthetic::new(30).collinearity(c).generate::<f64>().unwrap().1.into_parts().1;
    let falling: Vec<_> = (0..30).map(|r| 0.9f64.powi(r)).collect();
    let one_strong: Vec<_> = (0..30).map(|r| if r == 0 { 2.0 } else { 1.0 }).collect();
    let cases = [
        (random, &falling, 3),
        (of(0.5), &falling, 2),
        (of(0.0), &one_strong, 1),
        (of(0.4), &one_strong, 1),
    ];
    for (case, (factors, weights, count)) in cases.into_iter().enumerate() {
        let truth = Kruskal::new(weights.clone(), factors).unwrap();
        let found = extract(noisy(&truth).view(), 30, &by(AsuExact).count(count)).unwrap();
        let strongest = truth.select(&Vec::from_iter(0..count));
        assert!(found.verified && worst_db(&found.model, &strongest) > 30.0, "case {case}");
    }
}

#[test]
fn equal_weights_with_a_short_mode_raise_no_doubt() {
    let doubted = |&(c, seed): &(f64, u64)| {
        let problem = Synthetic::new(40).shape(&[40, 40, 10]).collinearity(c).seed(seed);
        let (tensor, _) = problem.generate::<f64>().unwrap();
        !extract(tensor.view(), 40, &by(AsuExact)).unwrap().warnings.is_empty()
    };
    let cases = (0..4).flat_map(|seed| [(0.4, seed), (0.6, seed)]);
    assert_eq!(Vec::from_iter(cases.filter(doubted)), []);
}

#[test]
fn near_picks_particular_components() {
    for rank in [8, 30] {
        let (tensor, truth) = Synthetic::new(rank).collinearity(0.5).generate::<f64>().unwrap();
        let near = truth.select(&[7, 2, 5]);
        for method in [Auto, AsuExact] {
            let found = extract(tensor.view(), rank, &by(method).near(&near)).unwrap();
            assert!(found.model.rank() == 3 && worst_db(&found.model, &near) > 25.0);
        }
    }
}

#[test]
fn ill_conditioned_factors_warn_or_fall_back() {
    let (tensor, truth) = Synthetic::new(30).collinearity(0.8).generate::<f64>().unwrap();
    let named = extract(tensor.view(), 30, &by(AsuExact)).unwrap();
    assert!(!named.verified && warns(&named.warnings, WarningKind::Unverified));
    assert!(named.slice_ratios.len() == 2 && named.slice_ratios.iter().all(|&ratio| ratio < 15.0));
    let auto = extract(tensor.view(), 30, &by(Auto)).unwrap();
    assert!(
        auto.method == ExtractionMethod::FullFit(Method::Lm)
            && worst_db(&auto.model, &truth) > 20.0
    );
}

#[test]
fn the_mean_of_a_close_pair_is_not_verified() {
    let (_, mut factors) =
        Synthetic::new(12).shape(&[16; 3]).generate::<f64>().unwrap().1.into_parts();
    for factor in &mut factors {
        for i in 0..16 {
            factor[(i, 1)] = 0.98 * factor[(i, 0)] + 0.199 * factor[(i, 1)];
        }
    }
    let truth = Kruskal::from_factors(factors).unwrap();
    for (snr, count) in [20.0, 30.0, 60.0].into_iter().flat_map(|snr| [(snr, 1), (snr, 2)]) {
        let mut tensor = truth.to_tensor::<f64>(Layout::C).unwrap();
        add_noise(&mut tensor, snr, &mut seeded(1));
        let found = extract(tensor.view(), 12, &by(AsuExact).count(count)).unwrap();
        assert!(!found.verified || worst_db(&found.model, &truth) > 22.0, "{snr} dB, {count}");
    }
}

#[test]
fn an_overstated_rank_still_gives_true_components() {
    for (length, snr) in
        [(20, 30.0), (24, 30.0), (40, 30.0), (20, f64::INFINITY), (30, f64::INFINITY)]
    {
        let problem = Synthetic::new(20).shape(&[length; 3]).collinearity(0.3).snr(snr);
        let (tensor, truth) = problem.generate::<f64>().unwrap();
        let split = split(tensor.view(), 24, &by(AsuExact)).unwrap();
        let found = &split.extraction;
        assert!(found.verified && worst_db(&found.model, &truth) > 30.0, "{length} {snr}");
        assert!(warns(&found.warnings, WarningKind::SurplusRank));
        assert!((found.relative_error - error_of_blocks(&tensor, &split)).abs() < 1e-9);
    }
}

#[test]
fn missing_entries_take_the_full_fit() {
    let (mut tensor, truth) = Synthetic::new(4).shape(&[9, 10, 11]).generate::<f64>().unwrap();
    tensor.data_mut().iter_mut().step_by(7).for_each(|entry| *entry = f64::NAN);
    for method in crate::METHODS {
        let split = split(tensor.view(), 4, &by(method)).unwrap();
        let found = &split.extraction;
        assert!(found.missing == 142 && matches!(found.method, ExtractionMethod::FullFit(_)));
        assert!(worst_db(&found.model, &truth) > 30.0);
        assert!((found.relative_error - error_of_blocks(&tensor, &split)).abs() < 1e-9);
    }
}

#[test]
fn a_large_block_holds_the_strongest_of_collinear_components() {
    for seed in 0..4 {
        let problem = Synthetic::new(30).shape(&[45; 3]).collinearity(0.5).seed(seed);
        let factors = problem.generate::<f64>().unwrap().1.into_parts().1;
        let truth = Kruskal::new((0..30).map(|r| 0.9f64.powi(r)).collect(), factors).unwrap();
        let found = extract(noisy(&truth).view(), 30, &by(AsuExact).count(6)).unwrap();
        let strongest = truth.select(&[0, 1, 2, 3, 4, 5]);
        assert!(found.warnings.is_empty() && worst_db(&found.model, &strongest) > 25.0);
    }
}
