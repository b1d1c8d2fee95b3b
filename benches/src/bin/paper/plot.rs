//! Line plots, as panels of one SVG file.

use std::ops::Range;
use std::path::Path;

use plotters::prelude::*;
use ranksplit_benches::Result;

const PANEL: (u32, u32) = (420, 340);
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

pub struct Panel {
    title: String,
    across: &'static str,
    /// Times are drawn on a logarithmic axis.
    is_time: bool,
    lines: Vec<(&'static str, Vec<(f64, f64)>)>,
}

impl Panel {
    pub fn accuracy(title: &str, across: &'static str) -> Self {
        Self { title: title.into(), across, is_time: false, lines: Vec::new() }
    }

    pub fn time(title: &str, across: &'static str) -> Self {
        Self { is_time: true, ..Self::accuracy(title, across) }
    }

    /// Adds a point to the line of that name.
    pub fn add(&mut self, name: &'static str, x: f64, y: f64) {
        let point = (x, if self.is_time { y.log10() } else { y });
        match self.lines.iter_mut().find(|line| line.0 == name) {
            Some((_, points)) => points.push(point),
            None => self.lines.push((name, vec![point])),
        }
    }

    fn range(&self, coordinate: fn(&(f64, f64)) -> f64, margin: f64) -> Range<f64> {
        let values = || self.lines.iter().flat_map(|line| &line.1).map(coordinate);
        values().fold(f64::MAX, f64::min) - margin..values().fold(f64::MIN, f64::max) + margin
    }
}

/// Draws the panels that have points, in rows of up to three.
pub fn draw(path: &Path, panels: &[Panel]) -> Result {
    let panels: Vec<_> = panels.iter().filter(|panel| !panel.lines.is_empty()).collect();
    let (rows, columns) = (panels.len().div_ceil(3).max(1), panels.len().clamp(1, 3));
    let size = (PANEL.0 * columns as u32, PANEL.1 * rows as u32);
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    for (panel, area) in panels.into_iter().zip(page.split_evenly((rows, columns))) {
        let heights = panel.range(|point| point.1, if panel.is_time { 0.0 } else { 2.0 });
        // Whole decades, with one to spare for the legend.
        let decades = heights.start.floor()..heights.end.ceil() + 1.0;
        let (ticks, heights, up, corner) = match panel.is_time {
            true => {
                let ticks = (decades.end - decades.start) as usize + 1;
                (ticks, decades, "seconds", SeriesLabelPosition::UpperLeft)
            }
            false => (8, heights, "median accuracy, dB", SeriesLabelPosition::LowerLeft),
        };
        let mut chart = ChartBuilder::on(&area)
            .caption(&panel.title, ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(56)
            .build_cartesian_2d(panel.range(|point| point.0, 0.01), heights)?;
        let label = |y: &f64| match panel.is_time {
            true => format!("1e{y:.0}"),
            false => format!("{y:.0}"),
        };
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0).label_style(("sans-serif", 14)).x_desc(panel.across).y_desc(up);
        mesh.y_labels(ticks).y_label_formatter(&label).draw()?;
        for (&(name, ref points), colour) in panel.lines.iter().zip(COLOURS.iter().cycle()) {
            let colour = if name == "CRIB" { BLACK } else { *colour };
            chart
                .draw_series([PathElement::new(points.clone(), colour.stroke_width(2))])?
                .label(name)
                .legend(move |(x, y)| {
                    PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2))
                });
            chart
                .draw_series(points.iter().map(|&point| Circle::new(point, 3, colour.filled())))?;
        }
        let mut legend = chart.configure_series_labels();
        legend
            .position(corner)
            .label_font(("sans-serif", 14))
            .background_style(WHITE.mix(0.8))
            .draw()?;
    }
    Ok(page.present()?)
}
