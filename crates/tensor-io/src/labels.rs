//! The names and labels of modes.

use jiff::civil::{DateTime, Time};

use crate::error::{Error, Result, quote, reject};

/// The memory of a label besides its text: the `String`, and the allocator's header and padding.
pub(crate) const LABEL_OVERHEAD: usize = 56;

/// What is known about one mode besides its length.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModeLabels {
    /// What the mode is, such as `emission`.
    pub name: Option<String>,
    /// One label per index. Numbers are spelled with a decimal point.
    pub labels: Option<Vec<String>>,
}

impl ModeLabels {
    /// The labels as positions on an axis, if all of them are finite numbers.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        self.labels.as_ref()?.iter().map(|label| parse_number(label)).collect()
    }

    /// The index here of each label of `target`, or the first that is absent. It is `None` unless both
    /// have labels. `230` and `230.0` are equal.
    pub fn find_indices<'a>(
        &self,
        target: &'a Self,
    ) -> Option<std::result::Result<Vec<usize>, &'a str>> {
        let (own, target) = (self.labels.as_ref()?, target.labels.as_ref()?);
        if own == target {
            return Some(Ok((0..own.len()).collect()));
        }
        let indices: foldhash::HashMap<_, _> =
            own.iter().map(|label| LabelKey::new(label)).zip(0..).collect();
        let find =
            |label: &'a String| indices.get(&LabelKey::new(label)).copied().ok_or(label.as_str());
        Some(target.iter().map(find).collect())
    }

    /// The memory of the labels.
    pub fn byte_count(&self) -> usize {
        self.labels.iter().flatten().map(|label| label.len() + LABEL_OVERHEAD).sum()
    }

    /// The first mode of a stack.
    pub(crate) fn for_samples(labels: Vec<String>) -> Self {
        Self { name: Some("sample".into()), labels: Some(labels) }
    }
}

/// Gives each mode one of `names`, which must be distinct.
pub fn set_mode_names(modes: &mut [ModeLabels], names: &[String]) -> Result<()> {
    let invalid = |detail: String| Err(Error::invalid_option("mode_names", detail));
    if names.len() != modes.len() {
        return invalid(format!(
            "has {} names, and the tensor has {} modes",
            names.len(),
            modes.len()
        ));
    }
    for (index, (mode, name)) in modes.iter_mut().zip(names).enumerate() {
        if name.is_empty() || names[..index].contains(name) {
            return invalid(format!("has the empty or repeated name {}", quote(name)));
        }
        mode.name = Some(name.clone());
    }
    Ok(())
}

/// A label as it is compared: `230` and `230.0` are equal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum LabelKey<'a> {
    Number(u64),
    Text(&'a str),
}

impl<'a> LabelKey<'a> {
    pub fn new(label: &'a str) -> Self {
        parse_number(label)
            .filter(|&number| is_exact(number))
            .map_or(Self::Text(label), Self::from_number)
    }

    pub fn from_number(number: f64) -> Self {
        // Adding zero turns -0 into 0.
        Self::Number((number + 0.0).to_bits())
    }
}

/// The shortest text that identifies each number in its precision.
pub(crate) fn format_numbers(numbers: impl Iterator<Item = f64>, is_single: bool) -> Vec<String> {
    numbers.map(|x| if is_single { (x as f32).to_string() } else { x.to_string() }).collect()
}

/// ISO 8601 without trailing zero fields, as NumPy's `datetime_as_string(unit="auto")` writes it.
pub(crate) fn format_datetime(datetime: DateTime) -> String {
    match (datetime.second(), datetime.subsec_nanosecond()) {
        _ if datetime.time() == Time::midnight() => datetime.date().to_string(),
        (0, 0) => datetime.strftime("%FT%H:%M").to_string(),
        (_, 0) => datetime.to_string(),
        (_, nanoseconds) if nanoseconds % 1_000_000 == 0 => format!("{datetime:.3}"),
        _ => format!("{datetime:.6}"),
    }
}

pub(crate) fn parse_number(label: &str) -> Option<f64> {
    label.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether `f64` can tell an identifier of this size from its neighbours.
pub(crate) fn is_exact(number: f64) -> bool {
    number.abs() < 2f64.powi(53)
}

/// Checks that `labels` is empty or fits `shape`.
pub(crate) fn check_labels(labels: &[ModeLabels], shape: &[usize]) -> Result<()> {
    if !labels.is_empty() && labels.len() != shape.len() {
        reject!("there are labels for {} modes, and the model has {}", labels.len(), shape.len());
    }
    for (mode, (known, &length)) in labels.iter().zip(shape).enumerate() {
        if let Some(count) = known.labels.as_ref().map(Vec::len).filter(|&count| count != length) {
            reject!("mode {mode} has length {length}, but {count} labels");
        }
    }
    Ok(())
}
