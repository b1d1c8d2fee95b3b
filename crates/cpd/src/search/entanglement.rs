//! Components that stand for fewer true ones, and so can be mixed at almost no cost.

use tensor_core::linalg::{Cholesky, gram};
use tensor_core::{Mat, Wide};

use crate::model::factors::{component_pairs, rank_of, unit};

/// The product of the squared cosines, in all modes but one, above which a pair counts as parallel.
const MIN_PARALLEL_SIMILARITY: f64 = 0.7;
/// A column depends on the others if its squared distance from their span is below this fraction of
/// the median in its factor, or below the second fraction of what random columns exceed.
const MAX_MEDIAN_FRACTION: f64 = 1e-3;
const MAX_RANDOM_FRACTION: f64 = 1e-2;

/// A parallel pair, or else a larger group whose columns are linearly dependent.
pub(super) fn find_entangled_components<W: Wide>(factors: &[Mat<W>]) -> Option<Vec<usize>> {
    let cosines: Vec<_> = factors.iter().map(|factor| gram(&unit(factor))).collect();
    find_parallel_pair(&cosines).or_else(|| find_dependent_group(factors, cosines))
}

/// The two components that are most nearly parallel in all modes but one, where they can then be
/// anything, if they come close to that.
fn find_parallel_pair<W: Wide>(cosines: &[Mat<W>]) -> Option<Vec<usize>> {
    let similarity = |r, s| {
        let squares = || cosines.iter().map(move |cosine| cosine[(r, s)].abs2().max(1e-30));
        squares().product::<f64>() / squares().fold(1.0, f64::min)
    };
    let scored = component_pairs(rank_of(cosines)).map(|(r, s)| (similarity(r, s), [r, s]));
    let close = scored.filter(|pair| pair.0 > MIN_PARALLEL_SIMILARITY);
    close.max_by(|a, b| a.0.total_cmp(&b.0)).map(|pair| pair.1.to_vec())
}

/// The components that depend on others in two or more modes, as `k + 1` do that represent `k`. A mode
/// that is shorter than the rank gives no evidence.
fn find_dependent_group<W: Wide>(factors: &[Mat<W>], cosines: Vec<Mat<W>>) -> Option<Vec<usize>> {
    let rank = rank_of(factors);
    let mut mode_counts = vec![0; rank];
    for (factor, mut cosine) in
        factors.iter().zip(cosines).filter(|(factor, _)| factor.nrows() >= rank)
    {
        (0..rank).for_each(|r| cosine[(r, r)] += W::real(1e-12));
        let inverse = Cholesky::new(cosine)?.inverse();
        let distances: Vec<_> = (0..rank).map(|r| inverse[(r, r)].re().recip()).collect();
        let mut sorted = distances.clone();
        sorted.sort_by(f64::total_cmp);
        let random = factor.nrows().saturating_sub(rank + 2) as f64 / factor.nrows() as f64;
        for (count, distance) in mode_counts.iter_mut().zip(distances) {
            *count += usize::from(
                distance
                    < (MAX_MEDIAN_FRACTION * sorted[rank / 2]).max(MAX_RANDOM_FRACTION * random),
            );
        }
    }
    let group: Vec<_> = (0..rank).filter(|&r| mode_counts[r] >= 2).collect();
    (!group.is_empty()).then_some(group)
}

#[cfg(test)]
mod tests {
    use tensor_core::random::{gaussian, seeded};

    use super::*;

    #[test]
    fn three_components_in_the_span_of_two_are_entangled() {
        let rng = &mut seeded(0);
        let mut factors = Vec::from([12, 14, 16].map(|length| gaussian::<f64>(length, 9, rng)));
        assert_eq!(find_entangled_components(&factors), None);

        for factor in &mut factors {
            (0..factor.nrows()).for_each(|i| factor[(i, 7)] = factor[(i, 1)] - factor[(i, 4)]);
        }
        assert_eq!(find_entangled_components(&factors), Some(vec![1, 4, 7]));
    }
}
