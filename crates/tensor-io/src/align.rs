//! Matches the modes of two tensors or models by name, and their indices by label.

use foldhash::{HashMap, HashSet};

use crate::error::{Error, ErrorKind, Result, format_shape, quote};
use crate::labels::{LabelKey, ModeLabels};

/// The modes of a tensor or model, as one side of an [`Alignment`].
#[derive(Debug, Clone, Copy)]
pub struct Axes<'a> {
    /// How messages refer to it, such as `the model`.
    pub description: &'a str,
    /// The length of each mode.
    pub shape: &'a [usize],
    /// One per mode, or none.
    pub labels: &'a [ModeLabels],
}

impl Axes<'_> {
    fn get_name(&self, mode: usize) -> Option<&str> {
        self.labels.get(mode)?.name.as_deref()
    }

    fn get_labels(&self, mode: usize) -> Option<&[String]> {
        self.labels.get(mode)?.labels.as_deref()
    }
}

/// The permutations that put a source in the order of a target.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Alignment {
    /// For each mode of the target, the mode of the source.
    pub modes: Vec<usize>,
    /// For each mode of the target, the source's index for each of its indices. `None` is the
    /// identity.
    pub indices: Vec<Option<Vec<usize>>>,
}

impl Alignment {
    /// Modes with equal names are matched, and the others keep their relative order. Where both
    /// sides of a mode have labels, they must be the same set; `230` and `230.0` are equal.
    /// The lengths and labels of the source's `free_mode` are not compared.
    pub fn new(source: Axes, target: Axes, free_mode: Option<usize>) -> Result<Self> {
        let mismatch = |mode: usize, index: usize, detail: String| -> Error {
            ErrorKind::AxisMismatch { mode, index, detail }.into()
        };
        let shape_mismatch = |mode: usize, index: usize| {
            let [(a, a_shape), (b, b_shape)] =
                [source, target].map(|axes| (axes.description, format_shape(axes.shape)));
            mismatch(mode, index, format!("{a} has shape {a_shape}, and {b} has shape {b_shape}"))
        };
        if source.shape.len() != target.shape.len() {
            return Err(shape_mismatch(0, 0));
        }
        let modes = match_modes(source, target);
        let mut indices = vec![None; modes.len()];
        for (target_mode, &mode) in modes.iter().enumerate().filter(|m| Some(*m.1) != free_mode) {
            if let (Some(ours), Some(theirs)) =
                (source.get_labels(mode), target.get_labels(target_mode))
            {
                let descriptions = [source.description, target.description];
                indices[target_mode] = match_labels(ours, theirs, descriptions, mode)
                    .map_err(|(index, detail)| mismatch(mode, index, detail))?;
            }
            if source.shape[mode] != target.shape[target_mode] {
                return Err(shape_mismatch(mode, target.shape[target_mode]));
            }
        }
        Ok(Self { modes, indices })
    }

    /// Whether the source is already in the order of the target.
    pub fn is_identity(&self) -> bool {
        self.modes.is_sorted() && self.indices.iter().all(Option::is_none)
    }

    /// The source's index for `index` of the target's `mode`.
    pub fn get_source_index(&self, mode: usize, index: usize) -> usize {
        self.indices[mode].as_ref().map_or(index, |indices| indices[index])
    }
}

fn match_modes(source: Axes, target: Axes) -> Vec<usize> {
    let mut unmatched = Vec::from_iter(0..source.shape.len());
    let named = Vec::from_iter((0..target.shape.len()).map(|target_mode| {
        let name = Some(target.get_name(target_mode)?);
        let position = unmatched.iter().position(|&mode| source.get_name(mode) == name)?;
        Some(unmatched.remove(position))
    }));
    let mut unmatched = unmatched.into_iter();
    named.into_iter().filter_map(|mode| mode.or_else(|| unmatched.next())).collect()
}

/// The error is the index in `source` and a description of the difference.
fn match_labels(
    source: &[String],
    target: &[String],
    [source_name, target_name]: [&str; 2],
    mode: usize,
) -> std::result::Result<Option<Vec<usize>>, (usize, String)> {
    let is_equal = |(a, b): (&String, &String)| a == b || LabelKey::new(a) == LabelKey::new(b);
    if source.len() == target.len() && source.iter().zip(target).all(is_equal) {
        return Ok(None);
    }
    let absent = |label: &String, owner: &str, other: &str| {
        format!("{owner} has {} in mode {mode}, and {other} does not", quote(label))
    };
    let positions: HashMap<_, _> =
        target.iter().map(|label| LabelKey::new(label)).zip(0..).collect();
    let mut indices = vec![None; target.len()];
    for (index, label) in source.iter().enumerate() {
        let Some(&position): Option<&usize> = positions.get(&LabelKey::new(label)) else {
            let keys: HashSet<_> = source.iter().map(|label| LabelKey::new(label)).collect();
            let other = target.iter().find(|label| !keys.contains(&LabelKey::new(label)));
            let alternative = other.map(|other| format!(", but has {}", quote(other)));
            let detail = absent(label, source_name, target_name) + &alternative.unwrap_or_default();
            return Err((index, detail));
        };
        if indices[position].replace(index).is_some() {
            let detail = format!("{} is repeated in mode {mode} of {source_name}", quote(label));
            return Err((index, detail));
        }
    }
    match indices.iter().position(Option::is_none) {
        Some(position) => Err((position, absent(&target[position], target_name, source_name))),
        None => Ok(Some(indices.into_iter().flatten().collect())),
    }
}
