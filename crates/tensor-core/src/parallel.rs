//! Parallel work in pieces that depend on the problem alone, never on the number of threads.

use std::ops::Range;

/// Multiply-adds below which waking another thread costs more than it saves.
const PIECE_WORK: usize = 1 << 20;
const MAX_PIECES: usize = 16;

/// How many pieces `work` multiply-adds deserve: a power of two.
pub(crate) fn pieces(work: usize) -> usize {
    1 << (work / PIECE_WORK).clamp(1, MAX_PIECES).ilog2()
}

/// Halves `range` into at most `pieces` parts, and merges their results in order.
pub(crate) fn reduce<A: Send>(
    range: Range<usize>,
    pieces: usize,
    part: &(dyn Fn(Range<usize>) -> A + Sync),
    merge: &(dyn Fn(A, A) -> A + Sync),
) -> A {
    if pieces <= 1 || range.len() <= 1 {
        return part(range);
    }
    let middle = range.start + range.len() / 2;
    let (left, right) = rayon::join(
        || reduce(range.start..middle, pieces / 2, part, merge),
        || reduce(middle..range.end, pieces / 2, part, merge),
    );
    merge(left, right)
}

/// Halves the rows of `matrix` into at most `pieces` parts, and gives each with its first row.
pub(crate) fn reduce_rows<T: Send, A: Send>(
    matrix: faer::MatMut<'_, T>,
    first: usize,
    pieces: usize,
    part: &(dyn Fn(usize, faer::MatMut<'_, T>) -> A + Sync),
    merge: &(dyn Fn(A, A) -> A + Sync),
) -> A {
    if pieces <= 1 || matrix.nrows() <= 1 {
        return part(first, matrix);
    }
    // Long halves end on a whole number of SIMD vectors.
    let half = matrix.nrows() / 2;
    let half = if half >= 128 { half.next_multiple_of(8) } else { half };
    let (top, bottom) = matrix.split_at_row_mut(half);
    let (left, right) = rayon::join(
        || reduce_rows(top, first, pieces / 2, part, merge),
        || reduce_rows(bottom, first + half, pieces / 2, part, merge),
    );
    merge(left, right)
}

/// Cuts `range` into near-equal runs of at most `most`.
pub(crate) fn runs(range: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let step = range.len().div_ceil(range.len().div_ceil(most.max(1)).max(1)).max(1);
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step))
}
