//! The closed forms against their definitions, at random points.

use tensor_core::linalg::{
    add_scaled, complement, gram, identity, orthonormalize, product, pseudo_inverse,
};
use tensor_core::random::{gaussian, normal, seeded};
use tensor_core::{Layout, Mat, Tensor, Wide, c64};

use crate::algebra::{expand, others, project, subtract};
use crate::davidson::{lowest, lowest_from};
use crate::frame::Frame;
use crate::grams::Grams;
use crate::iterate::Iterate;
use crate::pencil::decompose_pencil;
use crate::update::{Exact, Paper, Update};

fn random_tensor<W: Wide>(shape: &[usize], layout: Layout, seed: u64) -> Tensor<W> {
    let mut rng = seeded(seed);
    Tensor::from_fn(shape, layout, |_| normal(&mut rng)).unwrap()
}

/// A random tensor and random frames; modes shorter than `rank` have no dual.
pub(crate) fn random_point<W: Wide>(
    shape: &[usize],
    rank: usize,
    count: usize,
    layout: Layout,
) -> (Tensor<W>, Vec<Frame<W>>) {
    let mut rng = seeded(1);
    let frame = |&length: &usize| {
        let dual = gaussian(length, if length < rank { 0 } else { count }, &mut rng);
        Frame::new(&dual, &gaussian(length, count, &mut rng)).unwrap()
    };
    (random_tensor(shape, layout, 0), shape.iter().map(frame).collect())
}

fn rest_basis<W: Wide>(frame: &Frame<W>) -> Mat<W> {
    if frame.has_dual() { complement(frame.dual.as_ref()) } else { identity(frame.dual.nrows()) }
}

/// Equation (4) at its minimum over both cores, by plain least squares on all their entries.
pub(crate) fn error_by_definition<W: Wide>(tensor: &Tensor<W>, frames: &[Frame<W>]) -> f64 {
    let mut columns = Vec::new();
    let block: Vec<_> = frames.iter().map(|frame| frame.basis.clone()).collect();
    for bases in [block, frames.iter().map(rest_basis).collect()] {
        let shape: Vec<_> = bases.iter().map(Mat::ncols).collect();
        for entry in 0..shape.iter().product() {
            let mut unit = Tensor::<W>::zeros(&shape, tensor.layout()).unwrap();
            unit.data_mut()[entry] = W::real(1.0);
            columns.push(expand(unit.dense(), bases.iter().enumerate()).unwrap().into_data());
        }
    }
    let size = tensor.data().len();
    let span = orthonormalize(Mat::from_fn(size, columns.len(), |i, j| columns[j][i]).as_ref());
    let explained = product(span.adjoint(), Mat::from_fn(size, 1, |i, _| tensor.data()[i]));
    tensor.dense().squared_norm() - explained.squared_norm_l2()
}

fn distance<W: Wide>(a: &Mat<W>, b: &Mat<W>) -> f64 {
    let mut difference = a.clone();
    add_scaled(&mut difference, -1.0, b);
    difference.norm_l2()
}

/// Shape, rank, count and layout: the paper's case, a short mode, order four, and K above R/2.
const CASES: [(&[usize], usize, usize, Layout); 5] = [
    (&[6, 6, 6], 6, 2, Layout::C),
    (&[5, 3, 5], 5, 1, Layout::Fortran),
    (&[2, 6, 6], 6, 3, Layout::C),
    (&[4, 4, 3, 4], 4, 2, Layout::Fortran),
    (&[5, 5, 5], 5, 4, Layout::C),
];

#[test]
fn frames_are_in_the_normal_form_of_lemma_1() {
    let mut rng = seeded(0);
    let (block, rest) = (gaussian::<c64>(7, 2, &mut rng), gaussian::<c64>(7, 5, &mut rng));
    let frame = Frame::new(&complement(rest.as_ref()), &block).unwrap();
    assert!(distance(&gram(&frame.basis), &identity(2)) < 1e-13);
    assert!(
        distance(&product(&frame.basis, product(frame.basis.adjoint(), &block)), &block) < 1e-13
    );
    assert!(product(frame.dual.adjoint(), &rest).norm_l2() < 1e-13);

    // The parts of U inside the rest's span are orthogonal, with lengths σ.
    let inside = product(&rest, product(pseudo_inverse(rest.as_ref()).unwrap(), &frame.basis));
    assert!(distance(&inside, &frame.shared()) < 1e-13);
    let sines = |i: usize, j| c64::real(if i == j { 1.0 - frame.cosines[i].powi(2) } else { 0.0 });
    assert!(distance(&gram(&inside), &Mat::from_fn(2, 2, sines)) < 1e-13);
}

#[test]
fn the_cores_of_equations_5_and_6_reach_the_least_error() {
    for (shape, rank, count, layout) in CASES {
        let (tensor, frames) = random_point::<c64>(shape, rank, count, layout);
        let expected = error_by_definition(&tensor, &frames);
        let (core, reported) = Iterate::new(tensor.dense(), frames.clone()).evaluate().unwrap();

        let mut residual = tensor.clone();
        let bases = frames.iter().map(|frame| &frame.basis).enumerate();
        subtract(&mut residual, &expand(core.dense(), bases).unwrap());
        let rest: Vec<_> = frames.iter().map(rest_basis).collect();
        let rest_core = project(residual.dense(), rest.iter().enumerate()).unwrap();
        subtract(&mut residual, &expand(rest_core.dense(), rest.iter().enumerate()).unwrap());
        for found in [reported, residual.dense().squared_norm()] {
            assert!((found - expected).abs() < 1e-9 * expected, "{shape:?}: {found}, {expected}");
        }
    }
}

#[test]
fn equation_18_matches_the_naive_product() {
    for (shape, rank, count, layout) in CASES {
        let (tensor, frames) = random_point::<c64>(shape, rank, count, layout);
        let rest: Vec<_> = frames.iter().map(rest_basis).collect();
        for mode in (0..shape.len()).filter(|&mode| frames[mode].has_dual()) {
            let bases = others(shape.len(), mode).map(|other| (other, &rest[other]));
            let naive = project(tensor.dense(), bases).unwrap().dense().gram(mode);
            let gram = tensor.dense().gram(mode);
            let problem = Iterate::new(tensor.dense(), frames.clone()).mode_problem(mode, &gram);
            let phi = problem.unwrap().phi;
            assert!(distance(&phi.to_matrix(), &naive) < 1e-11);
            assert!(distance(&phi.apply(&identity(shape[mode])), &naive) < 1e-11);
        }
    }
}

fn assert_descends<W: Wide>(tensor: &Tensor<W>, frames: Vec<Frame<W>>, paper: bool) {
    let order = frames.len();
    let grams = Grams::new(tensor.dense()).unwrap();
    let update: &dyn Update<W> = if paper { &Paper } else { &Exact { grams: &grams } };
    let mut iterate = Iterate::new(tensor.dense(), frames);
    let mut error = iterate.evaluate().unwrap().1;
    for mode in (0..order).cycle().take(2 * order) {
        let problem = iterate.mode_problem(mode, &grams.matrices[mode]).unwrap();
        iterate.set(mode, update.improve(mode, &problem).unwrap());
        let before = std::mem::replace(&mut error, iterate.evaluate().unwrap().1);
        assert!(error <= before * (1.0 + 1e-10), "{:?}: {error} after {before}", tensor.shape());
        assert!(error < before || tensor.shape()[mode] <= iterate.frames()[mode].cosines.len());
    }
}

#[test]
fn every_update_lowers_the_error() {
    for (shape, rank, count, layout) in CASES {
        let (tensor, frames) = random_point::<c64>(shape, rank, count, layout);
        assert_descends(&tensor, frames, false);
    }
    for (size, count, paper) in [(6, 2, true), (4, 2, true), (3, 1, true), (50, 2, false)] {
        let (tensor, frames) = random_point::<f64>(&[size; 3], size, count, Layout::C);
        assert_descends(&tensor, frames, paper);
    }
}

#[test]
fn davidson_steps_reach_the_lowest_eigenvalues() {
    let mut rng = seeded(0);
    let grams = Grams::new(random_tensor::<c64>(&[60, 7, 10], Layout::C, 1).dense()).unwrap();
    let matrix = &grams.matrices[0];
    let (apply, start) = (|x: &Mat<c64>| product(matrix, x), gaussian(60, 2, &mut rng));
    let (found, _) = lowest_from(&start, &apply, &|x| grams.solve(0, x), 15).unwrap();
    for (found, expected) in found.iter().zip(lowest(matrix, 2).unwrap().0) {
        assert!((found - expected).abs() < 1e-8 * expected);
    }
}

#[test]
fn the_closed_form_rebuilds_a_2x2x2_tensor() {
    for seed in 0..50 {
        let tensor = random_tensor::<c64>(&[2; 3], Layout::C, seed);
        let model = decompose_pencil(&tensor).unwrap();
        assert!(tensor.dense().squared_distance(model.factors()) < 1e-22);
    }
    let diagonal = Tensor::new(vec![2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], &[2; 3], Layout::C);
    let diagonal = diagonal.unwrap();
    assert!(
        diagonal.dense().squared_distance(decompose_pencil(&diagonal).unwrap().factors()) < 1e-28
    );
    // Multiplication of complex numbers has real rank three.
    let rotation = Tensor::new(vec![1.0, 0.0, 0.0, 1.0, 0.0, 1.0, -1.0, 0.0], &[2; 3], Layout::C);
    assert!(decompose_pencil(&rotation.unwrap()).is_none());
}
