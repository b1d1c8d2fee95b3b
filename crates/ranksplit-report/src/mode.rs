//! What a mode is called, and how its indices lie along an axis.

use cpd::Error;

use crate::html::{shortened, text};
use crate::scale::Scale;

/// The most categories whose labels fit under a chart.
const MAX_TICKS: usize = 28;
/// The longest mode without labels that counts as categories.
const FEW: usize = 12;

/// What is known about one mode. Rising or falling numbers as labels make an ordered axis, and any
/// other labels make categories.
#[derive(Debug, Clone, Copy, Default)]
pub struct Axis<'a> {
    /// What the mode is, such as `emission`; may be empty.
    pub name: &'a str,
    /// One label for each index, or none.
    pub labels: &'a [String],
}

pub(crate) struct Mode<'a> {
    labels: &'a [String],
    /// As markup.
    pub title: String,
    /// The value of each index on `scale`.
    pub positions: Vec<f64>,
    pub scale: Scale,
    pub ordered: bool,
}

/// The modes of a model of `shape`. `axes` has one entry for each, or none.
pub(crate) fn make_modes<'a>(shape: &[usize], axes: &[Axis<'a>]) -> Result<Vec<Mode<'a>>, Error> {
    let is_mismatch = |(axis, &length): (&Axis, &usize)| ![0, length].contains(&axis.labels.len());
    if ![0, shape.len()].contains(&axes.len()) {
        return Err(Error::invalid_value("the number of described modes", shape.len(), axes.len()));
    }
    if let Some(mode) = axes.iter().zip(shape).position(is_mismatch) {
        let expected = format!("{} in mode {mode}", shape[mode]);
        return Err(Error::invalid_value(
            "the number of labels",
            expected,
            axes[mode].labels.len(),
        ));
    }
    let make_mode =
        |(mode, &length)| Mode::new(mode, length, axes.get(mode).copied().unwrap_or_default());
    Ok(shape.iter().enumerate().map(make_mode).collect())
}

impl<'a> Mode<'a> {
    pub fn new(number: usize, length: usize, Axis { name, labels }: Axis<'a>) -> Self {
        let title = match name.trim() {
            "" => format!("mode {number}"),
            name => text(name, 30),
        };
        let indices = (0..length).map(|index| index as f64).collect();
        let (positions, scale, ordered) = if let Some(numbers) = in_order(labels) {
            let scale = Scale::linear(numbers.iter().copied(), 6);
            (numbers, scale, true)
        } else if labels.is_empty() && length > FEW {
            (indices, Scale::counting(0, length - 1), true)
        } else {
            let tick = |index| (index as f64, shortened(&label(labels, index), 16));
            let ticks = (0..length).step_by(stride(length)).map(tick);
            (indices, Scale::slots(length, ticks.collect()), false)
        };
        Self { labels, title, positions, scale, ordered }
    }

    /// As the user wrote it, not as markup.
    pub fn label(&self, index: usize) -> String {
        label(self.labels, index)
    }
}

fn label(labels: &[String], index: usize) -> String {
    let given = labels.get(index).filter(|label| !label.trim().is_empty());
    given.cloned().unwrap_or_else(|| index.to_string())
}

/// Labels every category where they fit, and otherwise a few at round intervals.
fn stride(length: usize) -> usize {
    let round = (0..).flat_map(|power| [2, 5, 10].map(|multiple| multiple * 10usize.pow(power)));
    let mut thinned = round.filter(|stride| length <= stride * MAX_TICKS * 2 / 3);
    if length <= MAX_TICKS { 1 } else { thinned.next().unwrap_or(length) }
}

fn in_order(labels: &[String]) -> Option<Vec<f64>> {
    let number = |label: &String| label.trim().parse().ok().filter(|x: &f64| x.abs() < 1e300);
    let numbers: Vec<f64> = labels.iter().map(number).collect::<Option<_>>()?;
    let monotonic = numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b);
    (monotonic && numbers.len() > 2).then_some(numbers)
}
