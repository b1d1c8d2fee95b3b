//! From values to places along an axis.

/// An interval of values, with its ticks and their labels as markup.
#[derive(Clone)]
pub struct Scale {
    ends: (f64, f64),
    logarithmic: bool,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    /// Holds `values` with a margin, and has at most about `ticks` round ticks.
    pub fn linear(values: impl IntoIterator<Item = f64>, ticks: usize) -> Self {
        let (low, high) = compute_range(values);
        let ends = (low - 0.04 * (high - low), high + 0.04 * (high - low));
        Self { ends, logarithmic: false, ticks: round_ticks(ends, ticks) }
    }

    /// For whole numbers from `first` to `last`.
    pub fn counting(first: usize, last: usize) -> Self {
        let mut scale = Self::linear([first as f64 - 0.3, last as f64 + 0.3], 7);
        scale.ticks.retain(|(value, _)| value.fract() == 0.0 && *value >= first as f64);
        scale.ticks.iter_mut().for_each(|(value, label)| *label = value.to_string());
        scale
    }

    /// One slot for each of `count` categories, at 0, 1, ….
    pub fn slots(count: usize, ticks: Vec<(f64, String)>) -> Self {
        Self { ends: (-0.6, count as f64 - 0.4), logarithmic: false, ticks }
    }

    /// Logarithmic where the positive `values` span more than a factor of ten, and else linear.
    pub fn wide(values: impl IntoIterator<Item = f64>) -> Self {
        let values: Vec<_> = values.into_iter().collect();
        let (low, high) = compute_range(values.iter().copied().filter(|&value| value > 0.0));
        if high < 10.0 * low || low <= 0.0 {
            return Self::linear(values, 5);
        }
        let (low, high) = (low.log10(), high.log10());
        let ends = (low - 0.04 * (high - low), high + 0.04 * (high - low));
        let multiples: &[f64] = if high - low < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = (low as i32 - 1..=high as i32 + 1).step_by(1 + (high - low) as usize / 6);
        let tick = |power: i32, multiple: f64| {
            let value = multiple * 10f64.powi(power);
            let label = match power {
                -3..=4 => format!("{value:.*}", -power.min(0) as usize),
                _ => format!("{multiple}e{power}"),
            };
            (ends.0..=ends.1).contains(&value.log10()).then_some((value, label))
        };
        let ticks = powers.flat_map(|power| multiples.iter().filter_map(move |&m| tick(power, m)));
        Self { ends, logarithmic: true, ticks: ticks.collect() }
    }

    /// The same linear scale between these `ends`, with the ticks that lie there.
    pub fn crop(&self, ends: (f64, f64)) -> Self {
        let ticks = self.ticks.iter().filter(|(value, _)| (ends.0..=ends.1).contains(value));
        Self { ends, logarithmic: false, ticks: ticks.cloned().collect() }
    }

    /// The place of `value`, from 0 to 1. One outside the interval lies at its end.
    pub fn place(&self, value: f64) -> f64 {
        let value = if self.logarithmic { value.log10() } else { value };
        let place = (value - self.ends.0) / (self.ends.1 - self.ends.0);
        if place.is_nan() { 0.0 } else { place.clamp(0.0, 1.0) }
    }
}

/// The least and the greatest finite value, moved apart if they are nearly the same.
pub fn compute_range(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let ends = values.into_iter().filter(|value| value.abs() < 1e305).map(|value| (value, value));
    let (low, high) = ends.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, 0.0));
    match low.abs().max(high.abs()) {
        ..1e-300 => (0.0, 1.0),
        size if high - low < 1e-9 * size => (low - 0.1 * size, high + 0.1 * size),
        _ => (low, high),
    }
}

/// The multiples of 1, 2 or 5 times a power of ten, with no more digits than tell them apart.
fn round_ticks((low, high): (f64, f64), most: usize) -> Vec<(f64, String)> {
    let least_step = (high - low) / most as f64;
    let unit = 10f64.powf(least_step.log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|multiple| multiple * unit);
    let step = steps.into_iter().find(|&step| step >= 0.8 * least_step).unwrap_or(10.0 * unit);
    let [step_power, power] = [1.01 * step, low.abs().max(high.abs())].map(|x| x.log10().floor());
    let tick = |multiple: i64| {
        let value = multiple as f64 * step;
        let label = match power {
            _ if multiple == 0 => "0".into(),
            -3.0..6.0 => format!("{value:.*}", (-step_power).max(0.0) as usize),
            _ => format!("{value:.*e}", (power - step_power).max(0.0) as usize),
        };
        (value, label)
    };
    let ticks: Vec<_> =
        ((low / step).ceil() as i64..=(high / step).floor() as i64).map(tick).collect();
    let crowded = ticks.len() > 4 && ticks.iter().any(|(_, label)| label.len() > 8);
    match ticks.len() {
        0 | 1 => round_ticks((low, high), most + 1),
        _ if crowded => ticks.into_iter().step_by(2).collect(),
        _ => ticks,
    }
}
