//! The finders against polynomials with known roots, and against each other.

use polyroots::{
    Companion, Error, Isolation, MAX_DEGREE, RootFinder, backward_error, backward_error_bound,
    evaluate, real_roots,
};
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const FINDERS: [&dyn RootFinder; 2] = [&Isolation, &Companion];

fn multiply(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; a.len() + b.len() - 1];
    for (i, x) in a.iter().enumerate() {
        for (j, y) in b.iter().enumerate() {
            product[i + j] += x * y;
        }
    }
    product
}

fn from_roots(roots: &[f64]) -> Vec<f64> {
    roots.iter().fold(vec![1.0], |product, root| multiply(&product, &[-root, 1.0]))
}

#[track_caller]
fn assert_finds(finder: &dyn RootFinder, polynomial: &[f64], expected: &[f64], tolerance: f64) {
    let found = finder.real_roots(polynomial).unwrap();
    assert_eq!(found.len(), expected.len(), "found {found:?}, expected {expected:?}");
    for (&x, &root) in found.iter().zip(expected) {
        assert!((x - root).abs() <= tolerance * root.abs(), "found {x}, expected {root}");
        assert!(backward_error(polynomial, x) <= backward_error_bound(polynomial.len() - 1));
    }
}

/// Up to `count` roots of either sign from 1e-8 to 1e8, at least a factor 1.5 apart.
fn spread_roots(count: usize) -> impl Strategy<Value = Vec<f64>> {
    (btree_set((-46..46, any::<bool>()), 1..=count), 1.0..1.5f64).prop_map(|(picks, shift)| {
        let root = |(power, negative)| 1.5f64.powi(power) * if negative { -shift } else { shift };
        let mut roots: Vec<f64> = picks.into_iter().map(root).collect();
        roots.sort_by(f64::total_cmp);
        roots
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn finds_roots_across_sixteen_orders(roots in spread_roots(14), scale in -150..150) {
        let polynomial = multiply(&from_roots(&roots), &[10f64.powi(scale)]);
        assert_finds(&Isolation, &polynomial, &roots, 1e-10);
    }

    #[test]
    fn ignores_complex_pairs(
        roots in spread_roots(6),
        pairs in vec((-8.0..8.0f64, 0.3..2.8f64), 1..=4),
    ) {
        let polynomial = pairs.iter().fold(from_roots(&roots), |product, &(power, angle)| {
            let modulus = 10f64.powf(power);
            multiply(&product, &[modulus * modulus, -2.0 * modulus * angle.cos(), 1.0])
        });
        assert_finds(&Isolation, &polynomial, &roots, 1e-9);
    }

    #[test]
    fn finds_a_double_root_once(roots in spread_roots(7), pick: prop::sample::Index) {
        let polynomial = multiply(&from_roots(&roots), &[-pick.get(&roots), 1.0]);
        assert_finds(&Isolation, &polynomial, &roots, 1e-9);
    }

    #[test]
    fn finds_exact_multiple_roots_once(repeated in vec(-4..=4, 1..=8)) {
        let mut roots: Vec<f64> = repeated.into_iter().map(f64::from).collect();
        let polynomial = from_roots(&roots);
        roots.sort_by(f64::total_cmp);
        roots.dedup();
        assert_finds(&Isolation, &polynomial, &roots, 1e-8);
    }

    #[test]
    fn a_vanishing_leading_coefficient_adds_one_huge_root(
        mut roots in spread_roots(7),
        power in 20..300i32,
    ) {
        let mut polynomial = from_roots(&roots);
        polynomial.push(0.0);
        assert_finds(&Isolation, &polynomial, &roots, 1e-10);
        polynomial[roots.len() + 1] = -10f64.powi(-power);
        roots.push(10f64.powi(power));
        assert_finds(&Isolation, &polynomial, &roots, 1e-9);
    }

    #[test]
    fn agrees_with_the_companion_matrix(polynomial in vec(-1.0..1.0, 2..=25)) {
        assert_finds(&Isolation, &polynomial, &Companion.real_roots(&polynomial).unwrap(), 1e-9);
    }

    #[test]
    fn the_companion_matrix_finds_known_roots(roots in spread_roots(8)) {
        assert_finds(&Companion, &from_roots(&roots), &roots, 1e-9);
    }

    #[test]
    fn wild_coefficients_give_true_roots_and_miss_no_sign_change(
        terms in vec((-1.0..1.0f64, -100..100), 2..=15),
    ) {
        let polynomial: Vec<f64> = terms.iter().map(|&(c, power)| c * 10f64.powi(power)).collect();
        let roots = real_roots(&polynomial).unwrap();
        for &root in &roots {
            prop_assert!(backward_error(&polynomial, root) <= backward_error_bound(terms.len() - 1));
        }
        for side in [-1.0, 1.0] {
            for power in -220..220 {
                let ends = [power, power + 1].map(|power| side * 10f64.powi(power));
                let [a, b] = ends.map(|x| evaluate(&polynomial, x) > 0.0);
                let between = |&&root: &&f64| (root < ends[0]) != (root < ends[1]);
                prop_assert_eq!(roots.iter().filter(between).count() % 2 == 1, a != b);
            }
        }
    }

    #[test]
    fn any_floats_give_ordered_roots_or_an_error(polynomial in vec(prop::num::f64::ANY, 0..=10)) {
        for roots in FINDERS.iter().filter_map(|finder| finder.real_roots(&polynomial).ok()) {
            prop_assert!(roots.iter().all(|root| root.is_finite()));
            prop_assert!(roots.is_sorted_by(|a, b| a < b) && roots.len() < polynomial.len());
        }
    }
}

#[test]
fn low_degrees_and_roots_at_zero() {
    for finder in FINDERS {
        assert_finds(finder, &[3.0], &[], 0.0);
        assert_finds(finder, &[1.0, 2.0], &[-0.5], 1e-15);
        assert_finds(finder, &[1.0, 0.0, 1.0], &[], 0.0);
        assert_finds(finder, &[0.0, 0.0, 5.0, 0.0], &[0.0], 0.0);
        assert_finds(finder, &[0.0, -4.0, 0.0, 1.0], &[-2.0, 0.0, 2.0], 1e-15);
    }
}

#[test]
fn tells_close_roots_from_a_near_miss() {
    assert_finds(&Isolation, &[1.0 - 1e-12, -2.0, 1.0], &[1.0 - 1e-6, 1.0 + 1e-6], 1e-8);
    assert_finds(&Isolation, &[1.0 + 1e-12, -2.0, 1.0], &[], 0.0);
}

#[test]
fn solves_the_highest_degree() {
    let mut polynomial = vec![0.0; MAX_DEGREE + 1];
    (polynomial[0], polynomial[MAX_DEGREE]) = (-(3f64.powi(MAX_DEGREE as i32)), 1.0);
    assert_finds(&Isolation, &polynomial, &[-3.0, 3.0], 1e-14);
}

#[test]
fn leaves_out_a_root_beyond_the_range_of_floats() {
    assert_finds(&Isolation, &[-2e200, 1e200, 1e-200], &[2.0], 1e-15);
}

#[test]
fn backward_error_follows_its_definition() {
    assert_eq!(backward_error(&[-2.0, 0.0, 1.0], 2.0), 2.0 / 6.0);
    assert_eq!(backward_error(&[-2.0, 0.0, 1.0], 1e200), 1.0);
}

#[test]
fn bad_input_is_named() {
    for finder in FINDERS {
        assert_eq!(finder.real_roots(&[]), Err(Error::ZeroPolynomial));
        assert_eq!(finder.real_roots(&[0.0, 0.0]), Err(Error::ZeroPolynomial));
        assert_eq!(finder.real_roots(&[1.0, f64::NAN]), Err(Error::NotFinite { power: 1 }));
        assert_eq!(finder.real_roots(&[1.0; 102]), Err(Error::DegreeTooHigh { degree: 101 }));
        assert_eq!(finder.real_roots(&[1e-300, 1e300]), Err(Error::RangeTooWide));
    }
}
