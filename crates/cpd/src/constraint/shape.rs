//! Constraints on the sign and the shape of a column.

use super::Constraint;

/// `xᵢ ≥ 0`, whose projection is `max(xᵢ, 0)` (Cichocki, Zdunek and Amari 2007).
#[derive(Debug)]
pub(crate) struct NonNegativity;

impl Constraint for NonNegativity {
    fn project_column(&self, column: &mut [f64], _: &[f64]) {
        column.iter_mut().for_each(|entry| *entry = entry.max(0.0));
    }
}

/// `x₀ ≤ x₁ ≤ …`, or the reverse. The projection pools adjacent violators (Ayer et al. 1955).
#[derive(Debug)]
pub(crate) struct Monotonicity {
    pub is_increasing: bool,
    /// The bound on every entry: 0 or −∞.
    pub lower_bound: f64,
}

impl Constraint for Monotonicity {
    fn project_column(&self, column: &mut [f64], weights: &[f64]) {
        let regression =
            IsotonicRegression::new(column, weights, !self.is_increasing, self.lower_bound);
        regression.write_prefix(column.len(), column);
    }
}

/// `x₀ ≤ … ≤ xₖ ≥ … ≥ xₙ` for some `k`. The isotonic regressions of all prefixes and of all
/// suffixes give the best `k` in linear time (Stout 2008).
#[derive(Debug)]
pub(crate) struct Unimodality {
    /// The bound on every entry: 0 or −∞.
    pub lower_bound: f64,
}

impl Constraint for Unimodality {
    fn project_column(&self, column: &mut [f64], weights: &[f64]) {
        let [rising, falling] = [false, true].map(|is_reversed| {
            IsotonicRegression::new(column, weights, is_reversed, self.lower_bound)
        });
        let length = column.len();
        let scores = (0..=length)
            .map(|k| (rising.blocks[k].explained + falling.blocks[length - k].explained, k));
        let (_, rising_length) = scores.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a split");
        rising.write_prefix(rising_length, column);
        falling.write_prefix(length - rising_length, column);
    }
}

/// The increasing regression of every prefix of a column, or of the reversed column.
struct IsotonicRegression {
    /// For each prefix length, the last block of equal values in its regression.
    blocks: Vec<Block>,
    is_reversed: bool,
    lower_bound: f64,
}

#[derive(Clone, Copy)]
struct Block {
    /// The length of the prefix before this block.
    start: usize,
    weight: f64,
    /// The weighted sum of its entries.
    sum: f64,
    /// The weighted squared norm of the whole prefix, less the error of its regression.
    explained: f64,
}

impl IsotonicRegression {
    fn new(column: &[f64], weights: &[f64], is_reversed: bool, lower_bound: f64) -> Self {
        let mut blocks = Vec::with_capacity(column.len() + 1);
        blocks.push(Block { start: 0, weight: 0.0, sum: 0.0, explained: 0.0 });
        for position in 0..column.len() {
            let index = if is_reversed { column.len() - 1 - position } else { position };
            let (mut start, mut weight) = (position, weights[index]);
            let mut sum = weight * column[index];
            while start > 0 && blocks[start].sum * weight >= sum * blocks[start].weight {
                let previous = blocks[start];
                (start, weight, sum) =
                    (previous.start, weight + previous.weight, sum + previous.sum);
            }
            let explained = blocks[start].explained + sum * (sum / weight).max(lower_bound);
            blocks.push(Block { start, weight, sum, explained });
        }
        Self { blocks, is_reversed, lower_bound }
    }

    /// Writes the regression of the first `length` entries.
    fn write_prefix(&self, mut length: usize, column: &mut [f64]) {
        let (total_length, mut value) = (column.len(), f64::INFINITY);
        while length > 0 {
            let Block { start, weight, sum, .. } = self.blocks[length];
            // The minimum keeps the order exact under rounding.
            value = (sum / weight).max(self.lower_bound).min(value);
            match self.is_reversed {
                true => column[total_length - length..total_length - start].fill(value),
                false => column[start..length].fill(value),
            }
            length = start;
        }
    }
}
