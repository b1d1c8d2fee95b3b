//! Keeps or drops slices by their labels.

use crate::dataset::Dataset;
use crate::error::{Error, Result, quote};
use crate::labels::{LabelKey, ModeLabels, parse_number};
use crate::options::Selection;

pub(crate) fn select_slices(
    dataset: &mut Dataset,
    select: &[Selection],
    exclude: &[Selection],
) -> Result<()> {
    let mut is_kept: Vec<Option<Vec<bool>>> = vec![None; dataset.labels.len()];
    for (option, selections, keep) in [("select", select, true), ("exclude", exclude, false)] {
        for selection in selections {
            let mode = find_mode(&dataset.labels, &selection.mode)?;
            let length = dataset.tensor.shape()[mode];
            let flags = is_kept[mode].get_or_insert_with(|| vec![!keep; length]);
            for item in &selection.items {
                let indices = find_indices(&dataset.labels[mode], mode, length, item, option)?;
                indices.into_iter().for_each(|index| flags[index] = keep);
            }
            if !flags.contains(&true) {
                return Err(Error::invalid_option(option, format!("leaves mode {mode} empty")));
            }
        }
    }
    for (mode, flags) in is_kept.iter().enumerate() {
        flags.iter().for_each(|flags| dataset.retain_slices(mode, flags));
    }
    Ok(())
}

fn find_mode(modes: &[ModeLabels], name: &str) -> Result<usize> {
    let describe = |(index, mode): (usize, &ModeLabels)| match &mode.name {
        Some(name) => format!("{index} ({name})"),
        None => index.to_string(),
    };
    let available = || modes.iter().enumerate().map(describe).collect();
    let has_name = |mode: &ModeLabels| mode.name.as_deref() == Some(name);
    if modes.iter().filter(|mode| has_name(mode)).count() > 1 {
        return Err(Error::invalid(format!("several modes are named {name}; select by index")));
    }
    (modes.iter().position(has_name))
        .or_else(|| name.parse().ok().filter(|&index| index < modes.len()))
        .ok_or_else(|| Error::unknown_name("the tensor has no mode", name, available()))
}

/// A label takes precedence over a range, so that a time such as `12:30` can be selected.
fn find_indices(
    axis: &ModeLabels,
    mode: usize,
    length: usize,
    item: &str,
    option: &'static str,
) -> Result<Vec<usize>> {
    let get_key = |index: usize| match &axis.labels {
        Some(labels) => LabelKey::new(&labels[index]),
        None => LabelKey::from_number(index as f64),
    };
    let key = LabelKey::new(item);
    let matches = Vec::from_iter((0..length).filter(|&index| get_key(index) == key));
    if !matches.is_empty() {
        return Ok(matches);
    }
    let invalid = |detail: String| Err(Error::invalid_option(option, detail));
    let Some((low, high)) = parse_range(item) else {
        return match &axis.labels {
            Some(labels) => {
                let scope = format!("mode {mode} has no label");
                Err(Error::unknown_name(&scope, &quote(item), labels.clone()))
            }
            None => invalid(format!(
                "has {}, and mode {mode} has no labels and {length} indices from 0",
                quote(item)
            )),
        };
    };
    let positions = match (&axis.labels, axis.numbers()) {
        (None, _) => (0..length).map(|index| index as f64).collect(),
        (_, Some(numbers)) => numbers,
        _ => return invalid(format!("has the range {item}, and mode {mode} has text labels")),
    };
    let matches = Vec::from_iter((0..length).filter(|&i| (low..=high).contains(&positions[i])));
    if matches.is_empty() {
        let [min, max] = [f64::min, f64::max].map(|f| positions.iter().copied().fold(f64::NAN, f));
        return invalid(format!("has the range {item}, and mode {mode} spans {min}:{max}"));
    }
    Ok(matches)
}

fn parse_range(item: &str) -> Option<(f64, f64)> {
    let parse_bound =
        |text: &str, default| if text.is_empty() { Some(default) } else { parse_number(text) };
    let (first, last) = item.split_once(':')?;
    let first = parse_bound(first.trim(), f64::NEG_INFINITY)?;
    let last = parse_bound(last.trim(), f64::INFINITY)?;
    Some((first.min(last), first.max(last)))
}
