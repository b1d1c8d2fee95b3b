//! The time of one solve, over many different polynomials so that branches cannot be learnt.

use criterion::Criterion;
use tensor_core::random::{Rng, normal, seeded};

const POLYNOMIALS: usize = 4096;

fn from_roots(roots: impl Iterator<Item = f64>) -> Vec<f64> {
    roots.fold(vec![1.0], |mut product, root| {
        product.insert(0, 0.0);
        for i in 1..product.len() {
            product[i - 1] -= root * product[i];
        }
        product
    })
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut rng = seeded(0);
    for degree in [8, 14] {
        let mut time = |family: &str, draw: &dyn Fn(&mut Rng) -> Vec<f64>| {
            let polynomials: Vec<_> = (0..POLYNOMIALS).map(|_| draw(&mut rng)).collect();
            let mut stream = polynomials.iter().cycle();
            criterion.bench_function(&format!("polyroots/degree {degree}/{family}"), |bencher| {
                bencher.iter(|| stream.next().map(|polynomial| polyroots::real_roots(polynomial)));
            });
        };
        time("Gaussian coefficients", &|rng| (0..=degree).map(|_| normal::<f64>(rng)).collect());
        time("all roots real", &|rng| from_roots((0..degree).map(|_| normal::<f64>(rng))));
        time("roots from 1e-8 to 1e8", &|rng| {
            let power = |i| 16.0 * f64::from(i) / f64::from(degree - 1) - 8.0;
            from_roots((0..degree).map(|i| normal::<f64>(rng) * 10f64.powf(power(i))))
        });
    }
    criterion.final_summary();
}
