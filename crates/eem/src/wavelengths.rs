//! Wavelengths in nanometres: as labels, and as the axis of a spectrum.

use std::ops::RangeInclusive;

use tensor_io::ModeLabels;

/// Numbers outside this range are indices or identifiers.
pub(crate) const PLAUSIBLE: RangeInclusive<f64> = 150.0..=2000.0;
/// Wavelengths that differ by no more than this are the same.
pub(crate) const TOLERANCE: f64 = 0.05;

/// The wavelength in a label such as `250`, `X250`, `s1_EX_250.00` or `Ex1 250,00 nm`.
pub(crate) fn parse_wavelength(label: &str) -> Option<f64> {
    let label = label.trim_end_matches(|c: char| c.is_whitespace() || "nNmM".contains(c));
    let prefix = label.trim_end_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
    let parse = |text: &str| text.trim_matches('.').replace(',', ".").parse().ok();
    parse(label)
        .or_else(|| parse(&label[prefix.len()..]))
        .filter(|wavelength| PLAUSIBLE.contains(wavelength))
}

/// The labels of a mode, if all of them are wavelengths.
pub(crate) fn parse_wavelengths(mode: &ModeLabels) -> Option<Vec<f64>> {
    mode.labels.as_ref()?.iter().map(|label| parse_wavelength(label)).collect()
}

pub(crate) fn make_labels(name: &str, wavelengths: &[f64]) -> ModeLabels {
    let labels = wavelengths.iter().map(f64::to_string).collect();
    ModeLabels { name: Some(name.into()), labels: Some(labels) }
}

/// The index of `wavelength` in an ascending `axis`.
pub(crate) fn find_wavelength(axis: &[f64], wavelength: f64) -> Option<usize> {
    let index = axis.partition_point(|&x| x < wavelength - TOLERANCE);
    axis.get(index).filter(|&&x| x <= wavelength + TOLERANCE).map(|_| index)
}

/// The value at `wavelength` on the straight lines through `get_value` of each index of an ascending
/// `axis`, unless it lies outside.
pub(crate) fn interpolate(
    axis: &[f64],
    get_value: impl Fn(usize) -> f64,
    wavelength: f64,
) -> Option<f64> {
    if let Some(index) = find_wavelength(axis, wavelength) {
        return Some(get_value(index));
    }
    let upper = axis.partition_point(|&x| x < wavelength);
    let lower = upper.checked_sub(1).filter(|_| upper < axis.len())?;
    let fraction = (wavelength - axis[lower]) / (axis[upper] - axis[lower]);
    Some((1.0 - fraction) * get_value(lower) + fraction * get_value(upper))
}
