use faer::traits::ComplexField;
use faer::{Mat, MatRef, c32, c64};
use num_traits::NumAssign;

use crate::kernels::{Kernels, Simd};
use crate::linalg::backend::{self, Backend, Faer};
use crate::{Contractions, Tensor, TensorView};

/// What a tensor can hold: `f32`, `f64`, [`c32`] or [`c64`].
pub trait Scalar: ComplexField + NumAssign + bytemuck::Pod + std::iter::Sum + Send + Sync {
    /// The double-precision form, in which factors and other small matrices are kept.
    type Wide: Wide;
    /// NumPy's name for the type.
    const NAME: &'static str;
    /// Whether values have an imaginary part.
    const COMPLEX: bool;

    /// Converts to double precision.
    fn widen(self) -> Self::Wide;
    /// Rounds from double precision.
    fn from_wide(value: Self::Wide) -> Self;

    /// Whether the value is NaN, which marks a missing entry.
    #[inline(always)]
    #[allow(clippy::eq_op)]
    fn is_missing(self) -> bool {
        self != self
    }

    #[doc(hidden)]
    fn kernels() -> &'static dyn Kernels<Self>;
    // These two are not generic, so that the dense contractions compile once, in this crate.
    #[doc(hidden)]
    fn erase_tensor(tensor: &Tensor<Self>) -> &dyn Contractions<Self::Wide>;
    #[doc(hidden)]
    fn erase_view<'a>(view: &'a TensorView<Self>) -> &'a dyn Contractions<Self::Wide>;
}

/// A double-precision scalar: `f64` or [`c64`].
pub trait Wide: Scalar<Wide = Self> + ComplexField<Real = f64> {
    /// The single-precision form.
    type Narrow: Scalar<Wide = Self>;

    /// The number `re + i·im`. A real type drops `im`.
    fn from_parts(re: f64, im: f64) -> Self;
    /// The real part.
    fn re(self) -> f64;
    /// The imaginary part.
    fn im(self) -> f64;
    /// The squared magnitude.
    fn abs2(self) -> f64;
    /// The product with a real number.
    fn times(self, factor: f64) -> Self;

    #[doc(hidden)]
    fn backend() -> &'static dyn Backend<Self>;
    #[doc(hidden)]
    fn eigen(matrix: MatRef<Self>) -> Option<(Vec<c64>, Mat<Self>)>;

    /// A real number as this type.
    #[inline]
    fn real(value: f64) -> Self {
        Self::from_parts(value, 0.0)
    }

    /// The complex conjugate.
    #[inline]
    fn conj(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }
}

macro_rules! scalar {
    ($type:ty, $wide:ty, $name:literal, $complex:literal, $widen:expr, $round:expr) => {
        impl Scalar for $type {
            type Wide = $wide;
            const NAME: &'static str = $name;
            const COMPLEX: bool = $complex;

            #[inline(always)]
            fn widen(self) -> $wide {
                $widen(self)
            }

            #[inline(always)]
            fn from_wide(value: $wide) -> Self {
                $round(value)
            }

            #[inline(never)]
            fn kernels() -> &'static dyn Kernels<Self> {
                &Simd
            }

            #[inline(never)]
            fn erase_tensor(tensor: &Tensor<Self>) -> &dyn Contractions<$wide> {
                tensor
            }

            #[inline(never)]
            fn erase_view<'a>(view: &'a TensorView<Self>) -> &'a dyn Contractions<$wide> {
                view
            }
        }
    };
}

scalar!(f32, f64, "float32", false, f64::from, |x| x as f32);
scalar!(f64, f64, "float64", false, |x| x, |x| x);
scalar!(c32, c64, "complex64", true, |z: c32| c64::new(z.re.into(), z.im.into()), |z: c64| {
    c32::new(z.re as f32, z.im as f32)
});
scalar!(c64, c64, "complex128", true, |z| z, |z| z);

impl Wide for f64 {
    type Narrow = f32;

    #[inline(never)]
    fn backend() -> &'static dyn Backend<Self> {
        &Faer
    }
    fn eigen(matrix: MatRef<Self>) -> Option<(Vec<c64>, Mat<Self>)> {
        backend::real_eigen(matrix)
    }
    #[inline(always)]
    fn from_parts(re: f64, _: f64) -> Self {
        re
    }
    #[inline(always)]
    fn re(self) -> f64 {
        self
    }
    #[inline(always)]
    fn im(self) -> f64 {
        0.0
    }
    #[inline(always)]
    fn abs2(self) -> f64 {
        self * self
    }
    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * factor
    }
}

impl Wide for c64 {
    type Narrow = c32;

    #[inline(never)]
    fn backend() -> &'static dyn Backend<Self> {
        &Faer
    }
    fn eigen(matrix: MatRef<Self>) -> Option<(Vec<c64>, Mat<Self>)> {
        backend::complex_eigen(matrix)
    }
    #[inline(always)]
    fn from_parts(re: f64, im: f64) -> Self {
        Self::new(re, im)
    }
    #[inline(always)]
    fn re(self) -> f64 {
        self.re
    }
    #[inline(always)]
    fn im(self) -> f64 {
        self.im
    }
    #[inline(always)]
    fn abs2(self) -> f64 {
        self.norm_sqr()
    }
    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * factor
    }
}
