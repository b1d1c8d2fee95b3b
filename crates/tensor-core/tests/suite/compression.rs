use tensor_core::linalg::{gram, identity, svd};
use tensor_core::random::{gaussian, seeded};
use tensor_core::{Layout, Tucker, c64, compress, hooi, leading_vectors};

use crate::{assert_close, random_tensor};

#[test]
fn a_tucker_tensor_is_recovered_through_short_and_long_modes() {
    let (rng, ranks) = (&mut seeded(0), [3, 4, 2, 5]);
    for layout in [Layout::C, Layout::Fortran] {
        let bases = [3, 200, 9, 40].iter().zip(ranks).map(|(&n, r)| gaussian(n, r, rng)).collect();
        let core = random_tensor::<c64>(&ranks, layout, rng);
        let y = Tucker::new(core, bases).unwrap().to_tensor().unwrap();
        let tucker = compress(y.dense(), &ranks, rng).unwrap();
        assert_eq!(tucker.core().shape(), ranks);
        tucker.bases().iter().for_each(|b| assert_close(&gram(b), &identity(b.ncols()), 1e-12));
        assert_close(&tucker.to_tensor().unwrap().dense().unfold(0), &y.dense().unfold(0), 1e-11);
    }
}

#[test]
fn hooi_keeps_more_of_the_tensor_and_reaches_the_svd_of_a_matrix() {
    let rng = &mut seeded(1);
    let y = random_tensor::<f64>(&[12, 60, 14], Layout::C, rng);
    let start = compress(y.dense(), &[3, 3, 3], rng).unwrap();
    let before = start.core().dense().squared_norm();
    assert!(hooi(y.dense(), start, 3).unwrap().core().dense().squared_norm() > 1.1 * before);

    let y = random_tensor::<f64>(&[10, 40], Layout::C, rng);
    let values = svd(y.dense().unfold(0).as_ref()).unwrap().values;
    let best = hooi(y.dense(), compress(y.dense(), &[2, 2], rng).unwrap(), 300).unwrap();
    let kept = best.core().dense().squared_norm();
    assert!((kept - values[0].powi(2) - values[1].powi(2)).abs() < 1e-8);
    let squares = leading_vectors(y.dense(), 0, 2, rng).unwrap().0;
    assert!((squares[1].sqrt() - values[1]).abs() < 1e-10);
}
