//! Charts as standalone SVG. However many points a chart gets, it keeps only what its pixels can show.

use std::collections::HashSet;

use crate::figure::SVG_START;
use crate::html::{color, number, shortened};
use crate::palette::Palette;
use crate::scale::Scale;

const WIDTH: f64 = 380.0;
const RIGHT: f64 = WIDTH - 12.0;
/// The height of a chart with one band.
pub const TALL: f64 = 190.0;
/// About the width of a character.
const LETTER: f64 = 6.3;

const GRID_STYLE: &str = "stroke=\"#e8ebef\"";
const AXIS_STYLE: &str = "stroke=\"#9aa4b1\"";
const LIMIT_STYLE: &str = "stroke=\"#9aa4b1\" stroke-dasharray=\"4 4\"";
const DARK_TEXT: &str = "#1c2430";

pub type Point = (f64, f64);

/// Bands, one below the other, that share their scales. Marks go to the latest band.
pub struct Chart {
    x: Scale,
    y: Scale,
    left: f64,
    top: f64,
    bottom: f64,
    marks: String,
    /// The left, right and baseline of each name so far.
    names: Vec<[f64; 3]>,
    y_title: String,
    /// The top of the first band.
    first_top: f64,
    /// The name of each series, from 0.
    legend: Vec<String>,
    color_bar: Option<(Palette, String)>,
}

impl Chart {
    /// A chart with no band yet. Titles and names are markup.
    pub fn without_band(x: Scale, y: Scale, y_title: &str) -> Self {
        let left = (26.0 + LETTER * widest(&y)).max(52.0);
        let (marks, names, legend, y_title) =
            (String::new(), Vec::new(), Vec::new(), y_title.into());
        Self {
            x,
            y,
            left,
            top: 0.0,
            bottom: -2.0,
            marks,
            names,
            y_title,
            first_top: 10.0,
            legend,
            color_bar: None,
        }
    }

    /// The same, with room for a [`tag`](Self::tag) beside each band.
    pub fn with_tags(x: Scale, y: Scale, y_title: &str) -> Self {
        let chart = Self::without_band(x, y, y_title);
        Self { left: chart.left + 22.0, ..chart }
    }

    /// A chart of one band.
    pub fn new(x: Scale, y: Scale, y_title: &str) -> Self {
        let mut chart = Self::without_band(x, y, y_title);
        chart.band(TALL);
        chart
    }

    /// Must come before the first band.
    pub fn write_title(&mut self, title: &str) {
        let style = format!(" fill=\"{DARK_TEXT}\" font-weight=\"600\" font-size=\"12\"");
        self.write((RIGHT / 2.0 + 12.0, 14.0), "middle", &style, title);
        (self.bottom, self.first_top) = (self.bottom + 14.0, self.first_top + 14.0);
    }

    pub fn band(&mut self, height: f64) {
        (self.top, self.bottom) = (self.bottom + 12.0, self.bottom + 12.0 + height);
        for (value, label) in self.y.ticks.clone() {
            self.draw_level(value, if value == 0.0 { AXIS_STYLE } else { GRID_STYLE });
            self.write((self.left - 5.0, self.pixel((0.0, value)).1 + 4.0), "end", "", &label);
        }
    }

    /// The left, the bottom, the width and the height of the latest band.
    pub fn get_band(&self) -> [f64; 4] {
        [self.left, self.bottom, RIGHT - self.left, self.bottom - self.top]
    }

    /// Names the band in the colour of `series`.
    pub fn tag(&mut self, series: usize, name: &str) {
        let style = format!(" fill=\"{}\" font-weight=\"700\" font-size=\"13\"", color(series));
        self.write((19.0, (self.top + self.bottom) / 2.0 + 4.0), "start", &style, name);
    }

    pub fn set_legend(&mut self, names: impl IntoIterator<Item = String>) {
        self.legend = names.into_iter().collect();
    }

    pub fn set_color_bar(&mut self, palette: Palette, quantity: &str) {
        self.color_bar = Some((palette, quantity.into()));
    }

    /// Adds elements whose coordinates are pixels.
    pub fn add_markup(&mut self, markup: &str) {
        self.marks += markup;
    }

    /// A dashed horizontal rule.
    pub fn draw_limit(&mut self, value: f64) {
        self.draw_level(value, LIMIT_STYLE);
    }

    fn draw_level(&mut self, value: f64, style: &str) {
        let (left, y) = (self.left, self.pixel((0.0, value)).1);
        self.marks += &format!("<path {style} d=\"M{left:.0} {y:.1}H{RIGHT}\"/>");
    }

    /// A dashed vertical rule.
    pub fn upright(&mut self, value: f64) {
        let (x, top, bottom) = (self.pixel((value, 0.0)).0, self.top, self.bottom);
        self.marks += &format!("<path {LIMIT_STYLE} d=\"M{x:.1} {top}V{bottom}\"/>");
    }

    /// A line through points in the order of their `x`, with a dot on each where they are few.
    pub fn line(&mut self, series: usize, points: &[Point]) {
        let corners = self.extremes(points).into_iter().map(|(x, y)| format!("{x:.1},{y:.1} "));
        let width = if points.len() > 150 { 1.1 } else { 1.6 };
        self.stroke(series, width, "", &format!("M{}", String::from_iter(corners)));
        if points.len() <= 24 {
            self.dots(series, 5.0, points);
        }
    }

    /// Bars from zero, one for each slot.
    pub fn bars(&mut self, series: usize, points: &[Point]) {
        let zero = self.pixel((0.0, 0.0)).1;
        let bars =
            self.extremes(points).into_iter().map(|(x, y)| format!("M{x:.1} {zero:.1}V{y:.1}"));
        let width = (0.7 * (RIGHT - self.left) / points.len() as f64).clamp(1.5, 36.0);
        self.stroke(series, width, " style=\"stroke-linecap:butt\"", &String::from_iter(bars));
    }

    pub fn dots(&mut self, series: usize, size: f64, points: &[Point]) {
        let mut taken = HashSet::new();
        let pixels = points.iter().map(|&point| self.pixel(point));
        let apart = pixels.filter(|(x, y)| taken.insert([x, y].map(|z| (z / 2.5) as i32)));
        let path: String = apart.map(|(x, y)| format!("M{x:.0} {y:.1}h0")).collect();
        self.stroke(series, size, "", &path);
    }

    /// Writes users' text beside a point, unless it would cover another name.
    pub fn name(&mut self, point: Point, name: &str) {
        let ((x, y), width) = (self.pixel(point), LETTER * name.chars().count().min(18) as f64);
        let on_left = x + width + 7.0 > RIGHT;
        let left = if on_left { x - 7.0 - width } else { x + 7.0 };
        if self.names.iter().all(|n| left > n[1] || left + width < n[0] || (y - n[2]).abs() > 12.0)
        {
            self.names.push([left, left + width, y]);
            let (x, anchor) = if on_left { (x - 7.0, "end") } else { (left, "start") };
            let style = format!(
                " fill=\"{DARK_TEXT}\" stroke=\"#fff\" stroke-width=\"3\" paint-order=\"stroke\""
            );
            self.write((x, y + 4.0), anchor, &style, &shortened(name, 18));
        }
    }

    /// Adds the axes and the legend. `description` is for those who cannot see the chart, and names
    /// its file.
    pub fn finish(mut self, x_title: &str, description: &str) -> String {
        let (middle, y_title) =
            ((self.first_top + self.bottom) / 2.0, std::mem::take(&mut self.y_title));
        self.write((-middle, 11.0), "middle", " transform=\"rotate(-90)\"", &y_title);
        let width = LETTER * widest(&self.x);
        let turned = (width + 6.0) * self.x.ticks.len() as f64 > RIGHT - self.left;
        for (value, label) in self.x.ticks.clone() {
            let (x, y) = (self.pixel((value, 0.0)).0, self.bottom);
            self.marks += &format!("<path {AXIS_STYLE} d=\"M{x:.1} {y}v3\"/>");
            match turned {
                true => {
                    self.write((-y - 6.0, x + 4.0), "end", " transform=\"rotate(-90)\"", &label)
                }
                false => self.write((x, y + 15.0), "middle", "", &label),
            }
        }
        let mut height = self.bottom + if turned { 1.1 * width + 12.0 } else { 20.0 };
        if !x_title.is_empty() {
            height += 15.0;
            self.write(((self.left + RIGHT) / 2.0, height - 4.0), "middle", "", x_title);
        }
        height = self.draw_legend(height);
        height = self.draw_color_bar(height) + 2.0;
        format!(
            "{SVG_START} viewBox=\"0 0 {WIDTH} {height:.0}\" width=\"{WIDTH}\" height=\"{height:.0}\" \
             role=\"img\" aria-label=\"{description}\" font-family=\"Helvetica, Arial, sans-serif\" \
             font-size=\"11\" fill=\"#3d4754\" stroke-linejoin=\"round\" stroke-linecap=\"round\">\
             <path fill=\"#fff\" d=\"M0 0H{WIDTH}V{height:.0}H0z\"/>{}</svg>\n",
            self.marks
        )
    }

    /// Draws below `top`, and returns the new height.
    fn draw_legend(&mut self, top: f64) -> f64 {
        let (mut x, mut bottom) = (f64::INFINITY, top);
        for (series, name) in std::mem::take(&mut self.legend).iter().enumerate() {
            let width = 28.0 + LETTER * count_letters(name) as f64;
            if x + width > RIGHT + 12.0 {
                (x, bottom) = (self.left, bottom + 16.0);
            }
            self.stroke(series, 4.0, "", &format!("M{:.0} {:.0}h8", x + 2.0, bottom - 7.0));
            self.write((x + 16.0, bottom - 3.0), "start", "", name);
            x += width;
        }
        bottom
    }

    /// Draws below `top`, and returns the new height.
    fn draw_color_bar(&mut self, top: f64) -> f64 {
        let Some((palette, quantity)) = self.color_bar.take() else { return top };
        let step = (RIGHT - self.left) / palette.level_count as f64;
        for level in 0..palette.level_count {
            let (color, x) = (palette.get_color(level), self.left + step * level as f64);
            self.marks += &format!(
                "<path fill=\"{color}\" d=\"M{x:.1} {:.0}H{RIGHT}v8H{x:.1}z\"/>",
                top + 4.0
            );
        }
        let y = top + 25.0;
        self.write((self.left, y), "start", "", &number(palette.ends.0));
        self.write(((self.left + RIGHT) / 2.0, y), "middle", "", &quantity);
        self.write((RIGHT, y), "end", "", &number(palette.ends.1));
        y + 3.0
    }

    pub fn pixel(&self, (x, y): Point) -> Point {
        (
            self.left + self.x.place(x) * (RIGHT - self.left),
            self.bottom - self.y.place(y) * (self.bottom - self.top),
        )
    }

    /// The lowest and the highest point in each column of pixels, so that no spike is lost.
    fn extremes(&self, points: &[Point]) -> Vec<Point> {
        let pixels: Vec<_> = points.iter().map(|&point| self.pixel(point)).collect();
        let mut kept = Vec::new();
        for column in pixels.chunk_by(|a, b| a.0 as i32 == b.0 as i32) {
            let by_height = |&a: &usize, &b: &usize| column[a].1.total_cmp(&column[b].1);
            let ends = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
            kept.extend((0..column.len()).filter(|&i| ends.contains(&Some(i))).map(|i| column[i]));
        }
        kept
    }

    fn stroke(&mut self, series: usize, width: f64, style: &str, path: &str) {
        if path.len() > 1 {
            let color = color(series);
            self.marks += &format!(
                "<path fill=\"none\" stroke=\"{color}\" stroke-width=\"{width:.1}\"{style} d=\"{path}\"/>"
            );
        }
    }

    fn write(&mut self, (x, y): Point, anchor: &str, style: &str, content: &str) {
        self.marks += &format!(
            "<text x=\"{x:.0}\" y=\"{y:.0}\" text-anchor=\"{anchor}\"{style}>{content}</text>"
        );
    }
}

/// The letters in the longest label.
fn widest(scale: &Scale) -> f64 {
    scale.ticks.iter().map(|(_, label)| count_letters(label)).max().unwrap_or(0) as f64
}

/// An entity is one letter, and those of a wide script count double.
fn count_letters(markup: &str) -> usize {
    let entities = markup.split('&').skip(1).filter_map(|rest| rest.find(';')).map(|end| end + 1);
    let all: usize = markup.chars().map(|letter| if letter < '\u{2e80}' { 1 } else { 2 }).sum();
    all - entities.sum::<usize>()
}
