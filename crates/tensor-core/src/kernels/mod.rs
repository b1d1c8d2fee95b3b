//! The single-threaded inner loops, compiled once per scalar type with run-time SIMD dispatch.

mod thin;

use faer::linalg::matmul::{self, triangular, triangular::BlockStructure};
use faer::{Accum, Conj, MatMut, MatRef, Par};
use pulp::Arch;

use crate::parallel::runs;
use crate::{Reading, Scalar, Wide};

/// The longest side of one product. faer's packing buffers grow with it, and each thread keeps them.
const BLOCK: usize = 1024;

/// A matrix, and whether to read its conjugate.
pub type Operand<'a, T> = (MatRef<'a, T>, Conj);

/// The loops for one scalar type. Behind a trait object, callers' crates never compile them again.
pub trait Kernels<T: Scalar>: Sync {
    /// `out = lhs · rhs`, or `out += lhs · rhs`.
    fn product(&self, out: MatMut<T>, accum: Accum, lhs: Operand<T>, rhs: Operand<T>);
    /// Adds `rows · rowsᴴ` to the lower half of `out`.
    fn add_gram(&self, out: MatMut<T>, rows: MatRef<T>);
    /// `Σ x·y`, with no conjugate.
    fn dot(&self, x: &[T], y: &[T]) -> T;
    /// `out += scale · x`.
    fn add_scaled(&self, out: &mut [T], scale: T, x: &[T]);
    /// `out = scale · x`.
    fn set_scaled(&self, out: &mut [T], scale: T, x: &[T]);
    /// `Σ |x|²`, in double precision.
    fn squared_norm(&self, x: &[T]) -> f64;
    /// `Σ |x − y|²` over the entries of `x` that are not NaN, in double precision.
    fn squared_distance(&self, x: &[T], y: &[T::Wide]) -> f64;
    /// Replaces each NaN in `out` by the same entry of `x`.
    fn fill_missing(&self, out: &mut [T], x: &[T::Wide]);
    /// Reads `x` in double precision.
    fn read_wide(&self, out: &mut [T::Wide], x: &[T], reading: Reading);
    /// Reads `x` in single precision.
    fn read_narrow(&self, out: &mut [<T::Wide as Wide>::Narrow], x: &[T], reading: Reading);
}

pub(crate) struct Simd;

impl<T: Scalar> Kernels<T> for Simd {
    fn product(&self, mut out: MatMut<T>, accum: Accum, lhs: Operand<T>, rhs: Operand<T>) {
        let (rows, columns) = out.shape();
        assert!(lhs.0.shape() == (rows, rhs.0.nrows()) && rhs.0.ncols() == columns);
        let tall = columns <= rows;
        let (large, small) =
            if tall { (lhs.0, rhs.0) } else { (rhs.0.transpose(), lhs.0.transpose()) };
        if thin::suits(large, small.ncols()) {
            if accum == Accum::Replace {
                out.fill(T::zero());
            }
            thin::add_product(if tall { out } else { out.transpose_mut() }, large, small);
        } else if rows.max(columns) <= BLOCK {
            matmul::matmul_with_conj(out, accum, lhs.0, lhs.1, rhs.0, rhs.1, T::one(), Par::Seq);
        } else {
            for down in runs(0..rows, BLOCK) {
                for across in runs(0..columns, BLOCK) {
                    let (left, right) =
                        (lhs.0.get(down.clone(), ..), rhs.0.get(.., across.clone()));
                    let out = out.as_mut().get_mut(down.clone(), across);
                    self.product(out, accum, (left, lhs.1), (right, rhs.1));
                }
            }
        }
    }

    fn add_gram(&self, out: MatMut<T>, rows: MatRef<T>) {
        use BlockStructure::{Rectangular, TriangularLower};
        if rows.nrows() <= 16 {
            return self.product(out, Accum::Add, (rows, Conj::No), (rows.transpose(), Conj::Yes));
        }
        triangular::matmul_with_conj(
            out,
            TriangularLower,
            Accum::Add,
            rows,
            Rectangular,
            Conj::No,
            rows.transpose(),
            Rectangular,
            Conj::Yes,
            T::one(),
            Par::Seq,
        );
    }

    fn dot(&self, x: &[T], y: &[T]) -> T {
        sum_pairs(x, y, |x, y| x * y)
    }

    fn add_scaled(&self, out: &mut [T], scale: T, x: &[T]) {
        map_into(out, x, |old, x| old + scale * x);
    }

    fn set_scaled(&self, out: &mut [T], scale: T, x: &[T]) {
        map_into(out, x, |_, x| scale * x);
    }

    fn squared_norm(&self, x: &[T]) -> f64 {
        sum_pairs(x, x, |x, _| x.widen().abs2())
    }

    fn squared_distance(&self, x: &[T], y: &[T::Wide]) -> f64 {
        sum_pairs(x, y, |x, y| if x.is_missing() { 0.0 } else { (x.widen() - y).abs2() })
    }

    fn fill_missing(&self, out: &mut [T], x: &[T::Wide]) {
        map_into(out, x, |old, x| if old.is_missing() { T::from_wide(x) } else { old });
    }

    fn read_wide(&self, out: &mut [T::Wide], x: &[T], reading: Reading) {
        read(out, x, reading);
    }

    fn read_narrow(&self, out: &mut [<T::Wide as Wide>::Narrow], x: &[T], reading: Reading) {
        read(out, x, reading);
    }
}

fn read<T: Scalar, U: Scalar<Wide = T::Wide>>(out: &mut [U], x: &[T], reading: Reading) {
    let value = |x: T| U::from_wide(x.widen());
    match reading {
        Reading::Values => map_into(out, x, |_, x| value(x)),
        Reading::ZeroFilled => {
            map_into(out, x, |_, x| if x.is_missing() { U::zero() } else { value(x) })
        }
        Reading::Mask => map_into(out, x, |_, x| if x.is_missing() { U::zero() } else { U::one() }),
    }
}

/// Runs `job`, compiled for the processor's widest vectors. The bound matters: a closure that could
/// be called twice is reached through a shim, which is compiled without them.
#[inline(always)]
fn with_simd<R>(job: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(job)
}

#[inline(always)]
fn map_into<T: Copy, U: Copy>(out: &mut [U], x: &[T], f: impl Fn(U, T) -> U) {
    with_simd(
        #[inline(always)]
        || out.iter_mut().zip(x).for_each(|(out, &x)| *out = f(*out, x)),
    );
}

/// Separate running sums let the compiler vectorise, and round the same on every processor.
#[inline(always)]
fn sum_pairs<X: Copy, Y: Copy, S: Scalar>(x: &[X], y: &[Y], f: impl Fn(X, Y) -> S) -> S {
    const LANES: usize = 16;
    with_simd(
        #[inline(always)]
        || {
            let ((x_blocks, x_rest), (y_blocks, y_rest)) =
                (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
            let rest: S = x_rest.iter().zip(y_rest).map(|(&x, &y)| f(x, y)).sum();
            if x_blocks.is_empty() {
                return rest;
            }
            let mut sums = [S::zero(); LANES];
            for (x, y) in x_blocks.iter().zip(y_blocks) {
                for lane in 0..LANES {
                    sums[lane] += f(x[lane], y[lane]);
                }
            }
            rest + sums.into_iter().sum::<S>()
        },
    )
}
