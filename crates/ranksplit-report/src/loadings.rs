//! Each factor's columns against its mode's labels.

use std::ops::Range;

use cpd::tensor_core::{Mat, Wide};

use crate::chart::{Chart, Point, TALL};
use crate::html::{figure, figures, folded, note, section};
use crate::mode::Mode;
use crate::scale::Scale;

/// The components in one row of charts: as many as have colours of their own.
const GROUP: usize = 8;
/// The bytes that the charts may take.
pub const BUDGET: usize = 1_100_000;

/// How components are named, from their index.
#[derive(Clone, Copy)]
pub struct Naming {
    /// Where it is clear that a component is meant.
    pub short: fn(usize) -> String,
    pub long: fn(usize) -> String,
}

impl Naming {
    pub const INDICES: Self = Self { short: |r| r.to_string(), long: |r| format!("component {r}") };

    fn format_range(self, components: Range<usize>) -> String {
        format!(
            "Components {} to {}",
            (self.short)(components.start),
            (self.short)(components.end - 1)
        )
    }
}

/// The real number that is drawn for an entry, with its name if entries are complex.
type Part<W> = (&'static str, fn(W) -> f64);

pub fn loadings<W: Wide>(factors: &[Mat<W>], modes: &[Mode]) -> String {
    let body = draw_loadings(factors, modes, Naming::INDICES, &[], "", BUDGET);
    section("Loadings", "The shape of each component along each mode.", &body)
}

/// A real value as it is, and the magnitude of a complex one.
pub fn to_plotted<W: Wide>(value: W) -> f64 {
    if W::COMPLEX { value.re().hypot(value.im()) } else { value.re() }
}

/// Charts of at most `budget` bytes. `quantities` names the values of the first few factors, and
/// `suffix` ends each description.
pub fn draw_loadings<W: Wide>(
    factors: &[Mat<W>],
    modes: &[Mode],
    naming: Naming,
    quantities: &[&str],
    suffix: &str,
    budget: usize,
) -> String {
    let rank = factors[0].ncols();
    let (mut body, mut shown, mut group) = (String::new(), 0, GROUP);
    while shown < rank && group > 0 {
        let components = shown..rank.min(shown + group);
        let mut row = draw_row(factors, modes, components.clone(), naming, quantities, suffix);
        if shown > 0 {
            row = folded(&naming.format_range(components.clone()), &row);
        }
        if body.len() + row.len() <= budget {
            (body, shown) = (body + &row, components.end);
        } else {
            group = if shown == 0 { group / 2 } else { 0 };
        }
    }
    if let Some(first) = body.find("<details>").filter(|_| shown > 3 * GROUP) {
        let rest = body.split_off(first);
        body += &folded(&naming.format_range(GROUP..shown), &rest);
    }
    if shown < rank {
        body += &note(&format!(
            "To keep the page small, components from {} on are not drawn.",
            (naming.short)(shown)
        ));
    }
    body
}

fn draw_row<W: Wide>(
    factors: &[Mat<W>],
    modes: &[Mode],
    components: Range<usize>,
    naming: Naming,
    quantities: &[&str],
    suffix: &str,
) -> String {
    let parts: &[Part<W>] = match W::COMPLEX {
        false => &[("", W::re)],
        true => &[
            ("magnitude", to_plotted),
            ("phase in degrees", |z| z.im().atan2(z.re()).to_degrees()),
        ],
    };
    let draw_figure = |(part_name, part): Part<W>, index: usize| {
        let (mode, factor) = (&modes[index], &factors[index]);
        let list_points = |r: usize| {
            let values = factor.col_as_slice(r).iter().map(|&entry| part(entry));
            mode.positions.iter().copied().zip(values).collect()
        };
        let columns: Vec<_> = components.clone().map(list_points).collect();
        let (caption, quantity) = match part_name {
            "" => (mode.title.clone(), *quantities.get(index).unwrap_or(&"loading")),
            _ => (format!("{}: {part_name}", mode.title), part_name),
        };
        let chart = draw_chart(mode, components.start, &columns, naming, quantity);
        figure(&caption, &chart.finish(&mode.title, &format!("Loadings of {caption}{suffix}")))
    };
    figures(
        parts.iter().flat_map(|&part| (0..modes.len()).map(move |index| draw_figure(part, index))),
    )
}

/// A few smooth curves share one band. Otherwise each component has its own.
fn draw_chart(
    mode: &Mode,
    first: usize,
    columns: &[Vec<Point>],
    naming: Naming,
    quantity: &str,
) -> Chart {
    let values = || columns.iter().flatten().map(|point| point.1).chain([0.0]);
    if mode.ordered && first == 0 && columns.iter().all(|column| is_smooth(column)) {
        let mut chart = Chart::new(mode.scale.clone(), Scale::linear(values(), 5), quantity);
        columns.iter().enumerate().for_each(|(r, points)| chart.line(r, points));
        chart.set_legend((0..columns.len()).map(naming.long));
        return chart;
    }
    let height = ((TALL + 12.0) / columns.len() as f64 - 12.0).max(40.0);
    let scale = Scale::linear(values(), (height as usize / 30).clamp(2, 5));
    let mut chart =
        Chart::with_tags(mode.scale.clone(), scale, &format!("{quantity}, by component"));
    for (r, points) in (first..).zip(columns) {
        chart.band(height);
        chart.tag(r, &(naming.short)(r));
        if mode.ordered { chart.line(r, points) } else { chart.bars(r, points) }
    }
    chart
}

/// Whether the line travels up and down little enough to leave others visible.
fn is_smooth(points: &[Point]) -> bool {
    let travel: f64 = points.windows(2).map(|pair| (pair[1].1 - pair[0].1).abs()).sum();
    let sweeps = (points.len() as f64 / 6.0).clamp(3.0, 10.0);
    travel <= sweeps * points.iter().map(|point| point.1.abs()).fold(0.0, f64::max)
}
