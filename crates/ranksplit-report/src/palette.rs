//! From values to the colours of a heat map or a contour plot.

use crate::scale::compute_range;

/// Five evenly spaced colours of viridis (Smith and van der Walt), from its dark end.
const SEQUENTIAL: [u32; 5] = [0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725];
/// ColorBrewer's RdBu (Brewer), from blue to red.
const DIVERGING: [u32; 5] = [0x0571b0, 0x92c5de, 0xf7f7f7, 0xf4a582, 0xca0020];

/// An interval of values, cut into equal levels.
#[derive(Clone, Copy)]
pub struct Palette {
    pub ends: (f64, f64),
    pub level_count: usize,
    stops: [u32; 5],
}

impl Palette {
    /// From the least to the greatest of `values`.
    pub fn sequential(values: impl IntoIterator<Item = f64>, level_count: usize) -> Self {
        Self { ends: compute_range(values), level_count, stops: SEQUENTIAL }
    }

    /// Holds `values`, with white at zero.
    pub fn diverging(values: impl IntoIterator<Item = f64>, level_count: usize) -> Self {
        let (low, high) = compute_range(values);
        let extent = low.abs().max(high.abs());
        Self { ends: (-extent, extent), level_count, stops: DIVERGING }
    }

    /// A value outside the interval gets the level at its end.
    pub fn get_level(&self, value: f64) -> usize {
        let fraction = (value - self.ends.0) / (self.ends.1 - self.ends.0);
        ((fraction * self.level_count as f64) as usize).min(self.level_count - 1)
    }

    /// The value at which `level` starts.
    pub fn get_threshold(&self, level: usize) -> f64 {
        self.ends.0 + (self.ends.1 - self.ends.0) * level as f64 / self.level_count as f64
    }

    pub fn get_color(&self, level: usize) -> String {
        let position = 4.0 * level as f64 / (self.level_count - 1) as f64;
        let index = (position as usize).min(3);
        let [from, to] =
            [index, index + 1].map(|stop| self.stops[stop].to_be_bytes().map(f64::from));
        let mix = |channel: usize| {
            (from[channel] + (position - index as f64) * (to[channel] - from[channel])).round()
                as u8
        };
        format!("#{:02x}{:02x}{:02x}", mix(1), mix(2), mix(3))
    }
}
