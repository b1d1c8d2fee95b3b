//! What [`extract`](crate::extract) and [`split`](crate::split) return.

use cpd::{FitPlan, Method, Stop, Warning};
use tensor_core::{Kruskal, Tucker, Wide};

use crate::SplitMethod;

/// What produced an [`Extraction`], after any fallback. It prints as the method's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[cfg_attr(feature = "serde", derive(serde_with::SerializeDisplay))]
pub enum ExtractionMethod {
    /// A split; never `Auto`.
    #[strum(to_string = "{0}")]
    Split(SplitMethod),
    /// A fit of all components.
    #[strum(to_string = "{0}")]
    FullFit(Method),
}

/// Some components of a tensor, and how far to trust them.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Extraction<W> {
    /// The components, in [`canonical`](crate::canonical) form.
    pub model: Kruskal<W>,
    /// What produced them.
    pub method: ExtractionMethod,
    /// The plan of the fit of all components, if there was one.
    pub plan: Option<FitPlan>,
    /// That fit's coefficient of `Σ weights²`; zero for a split.
    pub weight_penalty: f64,
    /// The distance of the two blocks from the tensor over its norm, on the observed entries.
    pub relative_error: f64,
    /// The sweeps of the last run, or the iterations of the full fit. They include the sweeps of
    /// a whitened start, unless the caller sets a limit or no tolerance.
    pub iterations: usize,
    /// Why that run ended.
    pub stop: Stop,
    /// What the user should know before trusting the components.
    pub warnings: Vec<Warning>,
    /// The number of missing entries.
    pub missing: usize,
    /// For each component, the tensor is contracted with its dual vector in each mode that has
    /// one. This is the least ratio of such a slice's first two singular values, up to 1e8. The
    /// list is empty where entries are missing, or no mode is as long as the rank.
    pub slice_ratios: Vec<f64>,
    /// For each mode and component, the predicted `−10·log10(angle²)` between the column and the
    /// true one, with the angle in radians. The list is empty where entries are missing.
    pub accuracy_db: Vec<Vec<f64>>,
    /// Whether every column's predicted accuracy is 28 dB or more, which is 2.3°, and no component
    /// could be the sum of two that nearly coincide. A full fit must also be free of warnings, other
    /// than that of a surplus rank.
    pub verified: bool,
}

/// A tensor as the sum of two Tucker blocks, with orthonormal bases in the tensor's coordinates.
///
/// To go on, split or decompose `rest.core()` at the rank that is left, and take the result back
/// to the tensor's coordinates with [`rest.lift`](Tucker::lift).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Split<W: Wide> {
    /// The K components: `G` and the `U`.
    pub block: Tucker<W>,
    /// The other R − K: `H` and the `V`.
    pub rest: Tucker<W>,
    /// The components of `block`, and how far to trust the split.
    pub extraction: Extraction<W>,
}
