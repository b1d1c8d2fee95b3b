//! The estimate of a fit's working memory.

use cpd::{Error, NonNegative};

use crate::Slices;
use crate::compression::OVERSAMPLING;
use crate::fit::resolve_modes;
use crate::iterate::PROFILES;
use crate::search::MAX_FINALISTS;
use crate::solver::MAX_SECOND_ORDER_RANK;

/// The copies of an iterate that an accelerated run holds, and those of the result.
const ITERATE_COPIES: usize = 32;
const RESULT_COPIES: usize = 4;
/// The copies of its slice that a thread holds.
const SLICE_COPIES: usize = 3;
/// The partial sums of a Gauss–Newton matrix.
const SYSTEM_COPIES: usize = 18;

impl Slices<'_> {
    /// An upper bound on the memory that a fit at `rank` needs besides these slices, on the threads
    /// of the current pool. Rejects a rank that they cannot have.
    pub fn estimate_working_bytes(
        &self,
        rank: usize,
        nonneg: &NonNegative,
    ) -> Result<usize, Error> {
        self.check_rank(rank)?;
        let (slice_count, column_count) = (self.slices.len(), self.column_count());
        let (row_counts, thread_count) = (self.list_row_counts(), rayon::current_num_threads());
        // The columns of a matrix are padded to a multiple of eight entries.
        let count_entries = |max_rows: usize, columns: usize| -> usize {
            row_counts.iter().map(|&rows| rows.min(max_rows).next_multiple_of(8) * columns).sum()
        };
        let width = column_count.min(2 * rank + OVERSAMPLING);
        let profiles = count_entries(usize::MAX, rank);
        let needs_profiles = resolve_modes(nonneg)?[PROFILES] || self.count_missing_entries() > 0;
        let iterate =
            (slice_count + column_count) * rank + if needs_profiles { profiles } else { 0 };
        let unknown_count = if rank <= MAX_SECOND_ORDER_RANK { 2 * rank * rank } else { 0 };
        let system = unknown_count * (SYSTEM_COPIES * unknown_count + 2 * slice_count * rank);
        let run = ITERATE_COPIES * iterate + slice_count * rank * column_count + system;
        let largest_slice = row_counts.iter().max().unwrap_or(&0) * column_count;
        let entry_count = 2 * count_entries(width, width)
            + RESULT_COPIES * profiles
            + thread_count.min(MAX_FINALISTS) * run
            + thread_count * (SLICE_COPIES * largest_slice + slice_count * rank * width + system);
        Ok(entry_count.saturating_mul(size_of::<f64>()))
    }
}
