//! A matrix over two modes, as a heat map or as filled contours.

use std::fmt::Write;

use contour::ContourBuilder;

use crate::chart::Chart;
use crate::mode::Mode;
use crate::palette::Palette;
use crate::scale::{Scale, compute_range};

/// The levels of a heat map. An odd count gives zero a level of its own.
pub const HEAT_LEVELS: usize = 25;
/// The most cells along one axis of a heat map, and the most points along one of a contour plot.
const MAX_CELLS: usize = 80;
const MAX_CONTOUR_POINTS: usize = 120;
const HEIGHT: f64 = 230.0;
const MAX_VERTICAL_TICKS: usize = 14;
const MISSING_COLOR: &str = "#c4c9d0";

/// A matrix whose rows run along the vertical axis.
pub struct Surface<'a> {
    pub rows: &'a Mode<'a>,
    pub columns: &'a Mode<'a>,
    /// The value at a row and a column. NaN is missing.
    pub get_value: &'a dyn Fn(usize, usize) -> f64,
}

impl Surface<'_> {
    /// A cell that covers several entries shows the largest, so that no spike is lost. Missing
    /// entries are grey. `title` and `quantity` are markup.
    pub fn draw_heat_map(&self, palette: Palette, title: &str, quantity: &str) -> String {
        let [(x, columns), (y, rows)] = [self.columns, self.rows].map(assign_cells);
        let mut paths = vec![String::new(); palette.level_count];
        for (row, row_indices) in rows.iter().enumerate() {
            let get_level = |column_indices: &Vec<usize>| {
                let values = row_indices
                    .iter()
                    .flat_map(|&i| column_indices.iter().map(move |&j| (self.get_value)(i, j)));
                let largest =
                    values.filter(|x| !x.is_nan()).max_by(|a, b| a.abs().total_cmp(&b.abs()));
                largest.map(|value| palette.get_level(value))
            };
            let mut start = 0;
            for run in Vec::from_iter(columns.iter().map(get_level)).chunk_by(PartialEq::eq) {
                if let Some(level) = run[0] {
                    _ = write!(paths[level], "M{start} {row}h{}", run.len());
                }
                start += run.len();
            }
        }
        let mut chart = self.start_chart(x, y, title);
        let [left, bottom, width, height] = chart.get_band();
        let mut marks = format!(
            "<path fill=\"{MISSING_COLOR}\" d=\"M{left:.1} {bottom}h{width:.1}v-{height}h-{width:.1}z\"/>\
             <g transform=\"translate({left:.1} {bottom}) scale({:.4} -{:.4}) translate(0 .5)\" \
             stroke-linecap=\"butt\" shape-rendering=\"crispEdges\">",
            width / columns.len() as f64,
            height / rows.len() as f64,
        );
        for (level, path) in paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
            _ = write!(marks, "<path stroke=\"{}\" d=\"{path}\"/>", palette.get_color(level));
        }
        chart.add_markup(&(marks + "</g>"));
        chart.set_color_bar(palette, quantity);
        chart.finish(&self.columns.title, title)
    }

    /// No value may be missing.
    pub fn draw_contours(&self, palette: Palette, title: &str, quantity: &str) -> String {
        let [columns, rows] = [self.columns, self.rows].map(|mode| {
            let (length, count) =
                (mode.positions.len(), mode.positions.len().min(MAX_CONTOUR_POINTS));
            Vec::from_iter((0..count).map(|point| point * (length - 1) / (count - 1).max(1)))
        });
        let values = Vec::from_iter(
            rows.iter().flat_map(|&i| columns.iter().map(move |&j| (self.get_value)(i, j))),
        );
        let thresholds =
            Vec::from_iter((1..palette.level_count).map(|level| palette.get_threshold(level)));
        let lines =
            ContourBuilder::new(columns.len(), rows.len(), true).lines(&values, &thresholds);

        let [x, y] = [self.columns, self.rows]
            .map(|mode| mode.scale.crop(compute_range(mode.positions.iter().copied())));
        let mut chart = self.start_chart(x, y, title);
        let [left, bottom, width, height] = chart.get_band();
        let mut marks = format!(
            "<path fill=\"{}\" d=\"M{left:.1} {bottom}h{width:.1}v-{height}h-{width:.1}z\"/>",
            palette.get_color(0)
        );
        for (level, line) in (1..).zip(lines.unwrap_or_default()) {
            let mut path = String::new();
            for ring in line.geometry() {
                let pixels = ring.coords().map(|point| {
                    chart.pixel((
                        locate(self.columns, &columns, point.x),
                        locate(self.rows, &rows, point.y),
                    ))
                });
                path += &format!(
                    "M{}z",
                    String::from_iter(pixels.map(|(x, y)| format!("{x:.1},{y:.1} ")))
                );
            }
            _ = write!(
                marks,
                "<path fill=\"{}\" fill-rule=\"evenodd\" stroke=\"#fff\" stroke-opacity=\".45\" \
                 stroke-width=\".5\" d=\"{path}\"/>",
                palette.get_color(level)
            );
        }
        chart.add_markup(&marks);
        chart.set_color_bar(palette, quantity);
        chart.finish(&self.columns.title, title)
    }

    fn start_chart(&self, x: Scale, mut y: Scale, title: &str) -> Chart {
        let stride = y.ticks.len().div_ceil(MAX_VERTICAL_TICKS).max(1);
        y.ticks = y.ticks.into_iter().step_by(stride).collect();
        let mut chart = Chart::without_band(x, y, &self.rows.title);
        chart.write_title(title);
        chart.band(HEIGHT);
        chart
    }
}

/// The position of a contour's `coordinate`, in which grid point `i` lies at `i + 0.5`.
fn locate(mode: &Mode, indices: &[usize], coordinate: f64) -> f64 {
    let point = (coordinate - 0.5).clamp(0.0, (indices.len() - 1) as f64);
    let [low, high] =
        [point.floor(), point.ceil()].map(|point| mode.positions[indices[point as usize]]);
    low + point.fract() * (high - low)
}

/// The scale of an axis, and the indices that each of its equal cells shows.
fn assign_cells(mode: &Mode) -> (Scale, Vec<Vec<usize>>) {
    let (positions, count) = (&mode.positions, mode.positions.len().min(MAX_CELLS));
    let (low, high) = compute_range(positions.iter().copied());
    let margin = (high - low) / (2 * (positions.len() - 1).max(1)) as f64;
    let scale = mode.scale.crop((low - margin, high + margin));
    let get_coordinate = |index: usize| scale.place(positions[index]) * count as f64;
    let mut cells = vec![Vec::new(); count];
    (0..positions.len())
        .for_each(|index| cells[(get_coordinate(index) as usize).min(count - 1)].push(index));
    for (cell, indices) in cells.iter_mut().enumerate().filter(|(_, indices)| indices.is_empty()) {
        let get_distance = |&index: &usize| (get_coordinate(index) - cell as f64 - 0.5).abs();
        indices.extend(
            (0..positions.len()).min_by(|a, b| get_distance(a).total_cmp(&get_distance(b))),
        );
    }
    (scale, cells)
}
