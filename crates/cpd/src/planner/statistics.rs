/// What the planner knows of a problem. None of it depends on the values of the entries, except
/// through `missing_count`, `mean_weight` and `is_zero`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct ProblemStatistics<'a> {
    /// The shape of the caller's tensor.
    pub shape: &'a [usize],
    /// The shape of the tensor that the passes read: `shape`, or that of a compression.
    pub working_shape: &'a [usize],
    /// The number of missing entries.
    pub missing_count: usize,
    /// The mean weight of the other entries, over the largest.
    pub mean_weight: f64,
    /// Whether any mode has a constraint.
    pub is_constrained: bool,
    /// Whether any has a constraint or a penalty other than non-negativity.
    pub is_general: bool,
    /// Whether the passes read a compression, while the factors have the lengths of `shape`.
    pub has_bases: bool,
    /// Whether every observed entry is zero.
    pub is_zero: bool,
    /// Whether passes are cheap enough to run in every iteration.
    pub is_resident: bool,
}

impl<'a> ProblemStatistics<'a> {
    /// The statistics of a complete, unconstrained tensor in memory.
    pub const fn new(shape: &'a [usize]) -> Self {
        Self {
            shape,
            working_shape: shape,
            missing_count: 0,
            mean_weight: 1.0,
            is_constrained: false,
            is_general: false,
            has_bases: false,
            is_zero: false,
            is_resident: true,
        }
    }

    /// Whether the entries count unequally, as some are missing or have a lower weight.
    pub(crate) fn is_masked(&self) -> bool {
        self.missing_count > 0 || self.mean_weight < 1.0
    }

    /// Whether all entries count equally, and nothing is constrained.
    pub(crate) fn is_plain(&self) -> bool {
        !self.is_masked() && !self.is_constrained
    }

    /// The number of rows of each factor.
    pub(crate) fn factor_lengths(&self) -> &'a [usize] {
        if self.has_bases { self.shape } else { self.working_shape }
    }

    pub(crate) fn working_size(&self) -> usize {
        self.working_shape.iter().product()
    }

    pub(crate) fn observed_count(&self) -> usize {
        self.shape.iter().product::<usize>() - self.missing_count
    }

    /// The mean weight of all entries, where a missing one has none.
    pub(crate) fn observed_fraction(&self) -> f64 {
        self.mean_weight * self.observed_count() as f64
            / (self.observed_count() + self.missing_count) as f64
    }

    /// The multiply-adds of one pass with `rank` columns.
    pub(crate) fn count_pass_operations(&self, rank: usize) -> usize {
        self.working_size() * rank
    }

    /// The free parameters of a model.
    pub(crate) fn count_parameters(&self, rank: usize) -> usize {
        rank * (1 + self.shape.iter().map(|length| length - 1).sum::<usize>())
    }

    /// The degrees of freedom of the residual, and at least a tenth of the observed entries.
    pub(crate) fn count_degrees_of_freedom(&self, rank: usize) -> f64 {
        let observed_count = self.observed_count() as f64;
        (observed_count - self.count_parameters(rank) as f64).max(0.1 * observed_count)
    }

    /// The most that one component can take off `squared_error` if the residual is white noise: the
    /// spectral norm of such a tensor is below its standard deviation times `Σ √length`.
    pub(crate) fn estimate_noise_gain(&self, squared_error: f64, rank: usize) -> f64 {
        let root_sum: f64 = self.shape.iter().map(|&length| (length as f64).sqrt()).sum();
        squared_error / self.count_degrees_of_freedom(rank) * root_sum * root_sum
    }
}
