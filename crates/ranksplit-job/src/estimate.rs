//! The estimate of a job's working memory.
//!
//! Each job holds multiples of a few kinds of array. The multiples are measured upper bounds, and
//! the program's tests compare the estimate with the peak resident memory.

use ranksplit::cpd::{DecomposeOptions, ProblemStatistics, plan_fit};

use crate::memory::MemoryLimit;
use crate::{Bytes, FitSettings};

/// The columns that bases and sketches have beyond the rank.
const EXTRA_COLUMNS: f64 = 5.0;
/// The entries up to which a solver with missing entries keeps a Gram matrix for each row, if the
/// tensor is smaller.
const ROW_GRAM_LIMIT: f64 = (1 << 22) as f64;
/// The bytes of a number in a JSON result or on a page, with the copies made on its way there.
const PRINTED_NUMBER_BYTES: f64 = 200.0;

/// A job, as far as its memory depends on it.
#[derive(Debug, Clone)]
pub enum Workload {
    /// [`info`](crate::info), or reading alone.
    Info,
    /// [`decompose`](crate::decompose) at this rank.
    Decompose(usize, FitSettings),
    /// [`extract`](crate::extract) at this rank.
    Extract(usize),
    /// [`split`](crate::split) at this rank.
    Split(usize),
    /// [`select_rank`](crate::select_rank) up to this rank.
    SelectRank(usize),
    /// [`project`](crate::project) on a model of this rank.
    Project(usize),
    /// [`model_page`](crate::model_page) for a model of this rank.
    Report(usize),
}

impl Workload {
    pub(crate) fn supports_slabs(&self) -> bool {
        matches!(&self, Self::Info | Self::Decompose(..) | Self::Extract(_))
    }

    /// The rank of the job's largest model.
    pub fn get_rank(&self) -> usize {
        match *self {
            Self::Info => 0,
            Self::Decompose(rank, _)
            | Self::Extract(rank)
            | Self::Split(rank)
            | Self::SelectRank(rank)
            | Self::Project(rank)
            | Self::Report(rank) => rank,
        }
    }

    /// What the job may allocate besides the `held` bytes.
    pub(crate) fn get_limit(&self, max_memory: Option<Bytes>, held: usize) -> MemoryLimit {
        match self {
            Self::Info => MemoryLimit::new(max_memory, held),
            _ => MemoryLimit::for_fit(max_memory, held),
        }
    }

    /// The subject of a message about memory.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Info => "the tensor".into(),
            _ => format!("the job at rank {}", self.get_rank()),
        }
    }

    /// The peak memory besides the tensor, on the threads of the current pool.
    pub(crate) fn estimate_bytes(
        &self,
        shape: &[usize],
        is_complex: bool,
        has_missing: bool,
    ) -> usize {
        let sizes = Sizes::new(shape, self.get_rank(), is_complex, has_missing);
        let estimate_fit = |settings: &FitSettings| sizes.estimate_fit(settings);
        let Sizes { tensor, factors, rank, row_count, row_grams, .. } = sizes;
        let bytes = match self {
            Self::Info => 0.0,
            Self::Decompose(_, settings) => estimate_fit(settings),
            Self::Extract(_) | Self::Split(_) => {
                estimate_fit(&FitSettings::default()) + 16.0 * factors
            }
            // Cross-validation fits copies of the tensor from which entries are held out.
            Self::SelectRank(_) => {
                let held_out = Sizes::new(shape, self.get_rank(), is_complex, true);
                held_out.estimate_fit(&FitSettings::default()) + 2.5 * tensor + 4.0 * factors
            }
            Self::Project(_) => {
                // Missing entries take the products of all pairs of columns, in every mode.
                let pairs = if has_missing { sizes.entry * row_count * rank * rank } else { 0.0 };
                4.0 * factors + 5.0 * pairs + PRINTED_NUMBER_BYTES * row_count * (rank + 1.0)
            }
            Self::Report(_) => {
                let mask = if has_missing { 2.0 * tensor + 2.0 * row_grams } else { 0.0 };
                let bound = sizes.estimate_bound() + mask;
                // A heat map holds the data, the mask and the model of one slice.
                let shortest =
                    shape.iter().copied().filter(|&length| length > 1).min().unwrap_or(1);
                let slices = if shape.len() > 2 { 3.0 * tensor / shortest as f64 } else { 0.0 };
                8.0 * factors
                    + slices
                    + 2.0 * sizes.partial_product
                    + bound
                    + PRINTED_NUMBER_BYTES * row_count
            }
        };
        // The conversion saturates.
        bytes as usize
    }
}

/// The bytes of each kind of array, in double precision.
#[derive(Clone, Copy)]
struct Sizes<'a> {
    shape: &'a [usize],
    has_missing: bool,
    entry: f64,
    rank: f64,
    /// The sum of the modes' lengths.
    row_count: f64,
    tensor: f64,
    /// A basis and a Gram matrix for each mode.
    factors: f64,
    /// The tensor after the product with a basis of its longest mode.
    partial_product: f64,
    /// A Gram matrix for each row, as missing entries need.
    row_grams: f64,
}

impl<'a> Sizes<'a> {
    fn new(shape: &'a [usize], rank: usize, is_complex: bool, has_missing: bool) -> Self {
        let (entry, rank) = (if is_complex { 16.0 } else { 8.0 }, rank as f64);
        let lengths = || shape.iter().map(|&length| length as f64);
        let (row_count, size, width) =
            (lengths().sum::<f64>(), lengths().product::<f64>(), rank + EXTRA_COLUMNS);
        let row_grams = (2.0 * row_count * rank * rank).min(size.max(ROW_GRAM_LIMIT));
        Self {
            shape,
            has_missing,
            entry,
            rank,
            row_count,
            tensor: entry * size,
            factors: entry * (row_count + shape.len() as f64 * rank) * width,
            partial_product: entry * size * (width / lengths().fold(width, f64::max)),
            row_grams: if has_missing { entry * row_grams } else { 0.0 },
        }
    }

    /// The information matrix of the Cramér–Rao bound, without the block of the longest mode.
    fn estimate_bound(&self) -> f64 {
        // The limits up to which the bound is exact, and the length to which it otherwise cuts modes.
        const MAX_COUPLING_SIZE: f64 = 8e6;
        const MAX_MATRIX_SIZE: f64 = 12e6;
        const COARSE_LENGTH: f64 = 128.0;
        let count_unknowns = |max_length: f64| {
            let counts =
                || self.shape.iter().map(|&length| max_length.min(length as f64) * self.rank);
            let longest = counts().fold(0.0, f64::max);
            (counts().sum::<f64>() - longest, longest)
        };
        let (kept, longest) = match count_unknowns(f64::INFINITY) {
            _ if !self.has_missing => count_unknowns(self.rank),
            (kept, longest) if kept * longest <= MAX_COUPLING_SIZE => (kept, longest),
            _ => count_unknowns(COARSE_LENGTH),
        };
        3.5 * self.entry * (kept * (kept + longest)).min(MAX_MATRIX_SIZE)
    }

    fn estimate_fit(&self, settings: &FitSettings) -> f64 {
        let size = self.shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length));
        let mut statistics = ProblemStatistics::new(self.shape);
        statistics.missing_count = self.has_missing.into();
        statistics.is_constrained = settings.objective.is_constrained();
        statistics.is_general = settings.objective.is_general();
        let mut options = DecomposeOptions::<f64>::default();
        options.settings = settings.clone();
        // The job itself reports an invalid shape, rank or option.
        let is_valid = self.shape.len() >= 2
            && size.is_some_and(|size| size > 1)
            && (1.0..1e6).contains(&self.rank);
        let plan =
            is_valid.then(|| plan_fit(&statistics, self.rank as usize, &options).ok()).flatten();

        let core_shape = plan.as_ref().and_then(|plan| plan.core_shape.as_ref());
        let core =
            core_shape.map(|shape| Sizes::new(shape, self.rank as usize, self.entry > 8.0, false));
        // The starts of a small problem run side by side.
        let search =
            plan.as_ref().and_then(|plan| plan.search.as_ref()).filter(|search| !search.is_large);
        let start_count =
            search.map_or(1, |search| search.max_starts.min(rayon::current_num_threads())) as f64;
        // Further starts run on the core, with factors of full length if they are constrained.
        let further_start = match core {
            Some(core) if statistics.is_constrained => core.estimate_start() + 10.0 * self.factors,
            Some(core) => core.estimate_start(),
            None => self.estimate_start(),
        };
        let exact_system =
            self.entry * plan.as_ref().map_or(0, |plan| plan.exact_system_size) as f64;
        // A factor that is updated as a whole takes copies of its sums, and a partial product.
        let partial_product =
            (0.5 * self.tensor).max(self.entry * 1e6).min(self.tensor * self.rank.powi(2));
        let whole_update =
            if statistics.is_general { 2.0 * self.row_grams + partial_product } else { 0.0 };
        self.estimate_start()
            + start_count * (exact_system + whole_update)
            + core.map_or(0.0, |core| 3.0 * core.tensor)
            + (start_count - 1.0).max(0.0) * further_start
    }

    fn estimate_start(&self) -> f64 {
        let imputed_copy = if self.has_missing { 1.5 * self.tensor } else { 0.0 };
        16.0 * self.factors + 2.0 * self.partial_product + imputed_copy + self.row_grams
    }
}
