//! The planner's decisions, as data.

/// The route of a fit and its settings, as chosen before any iteration.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FitPlan {
    /// How the model is found.
    pub route: Route,
    /// Why this route was chosen.
    pub reason: &'static str,
    /// The number of components to fit: the requested rank, unless fewer represent any tensor of
    /// this shape.
    pub rank: usize,
    /// The shape of the Tucker compression that most iterations run on, if any.
    pub core_shape: Option<Vec<usize>>,
    /// The solver of the last run.
    pub solver: SolverKind,
    /// The entries of the exact Gauss–Newton system that a start may store; zero if it is never formed.
    pub exact_system_size: usize,
    /// The settings of the route [`Route::Search`].
    pub search: Option<SearchPlan>,
}

/// How a model is found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Route {
    /// All weights are zero.
    Zero,
    /// The truncated singular value decomposition of a matrix.
    Svd,
    /// The caller's method or initial model, with no search.
    Direct,
    /// Several initializers and repairs, until the best minimum is confirmed.
    Search,
    /// A few passes over a tensor outside memory, with a fit of a compression after each.
    Streamed,
}

/// A local solver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum SolverKind {
    /// Returns the initial factors.
    None,
    /// Alternating least squares, with a pass for each mode.
    Als,
    /// Alternating least squares on a dimension tree.
    FastAls,
    /// The same with momentum.
    AcceleratedAls,
    /// Levenberg–Marquardt with the Gauss–Newton matrix of a complete, unconstrained problem.
    Lm,
    /// The same with the exact matrix of the observed entries, and with bounds.
    ExactLm,
}

/// A source of initial factors.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum InitializerKind {
    /// Power iterations on the whitened tensor.
    Whitened,
    /// The fit without constraints, with zero for the missing entries.
    Relaxed,
    /// The leading singular vectors of each mode.
    Svd,
    /// Rank-one fits of the residual, added in turn.
    Greedy,
    /// The direct trilinear decomposition.
    Dtld,
    /// Random columns, and sweeps under a decreasing weight penalty.
    Continuation,
    /// Random columns.
    Random,
}

/// The settings of a search.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct SearchPlan {
    /// The initializers of the first starts, in order. Later starts repeat the last two.
    pub initializers: &'static [InitializerKind],
    /// The number of starts that run even if fewer confirm a minimum.
    pub min_starts: usize,
    /// The limit on the number of starts.
    pub max_starts: usize,
    /// Whether a pass is large enough for all threads. Otherwise starts run side by side.
    pub is_large: bool,
    /// Whether the rank is above that for which alternating sweeps are the fastest solver.
    pub is_high_rank: bool,
    /// The alternating sweeps from a random start, before `second_order_solver` takes over.
    pub cold_sweeps: usize,
    /// The same from any other start.
    pub warm_sweeps: usize,
    /// The solver for what the sweeps leave, if one applies.
    pub second_order_solver: Option<SolverKind>,
    /// Whether a least-squares minimum is sought even where the weights appear to diverge.
    pub has_cheap_steps: bool,
    /// Whether later starts may run on the compression of an imputed copy.
    pub allows_surrogate: bool,
    /// Whether the result may have a weight penalty that the caller did not set.
    pub may_raise_penalty: bool,
    /// The tolerance of each start's run; 0 stands for that of the last run.
    pub tolerance: f64,
}

impl SearchPlan {
    /// The initializer of the start with this `index`.
    pub(crate) fn get_initializer(&self, index: usize) -> InitializerKind {
        let repeated = self.initializers.len() - 2;
        self.initializers[if index < repeated { index } else { repeated + (index - repeated) % 2 }]
    }
}
