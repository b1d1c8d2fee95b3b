//! The pages of a PARAFAC2 model, and of its table of ranks.

use cpd::Warning;
use parafac2::{Model, RankRow};

use crate::chart::{Chart, Point};
use crate::html::{
    self, count, figure, figures, headline, note, number, section, shortened, table,
};
use crate::loadings::loadings;
use crate::mode::{Axis, Mode};
use crate::scale::Scale;

/// The most components whose profiles are drawn, and the most slices in one chart.
const MAX_COMPONENTS: usize = 24;
const MAX_OVERLAID_SLICES: usize = 60;
/// The most slices that have colours of their own. More share that of their component.
const MAX_COLORED_SLICES: usize = 8;
/// The points that all profiles together may have, and those to which a chart reduces one line.
const MAX_POINTS: usize = 45_000;
const MAX_LINE_POINTS: usize = 700;

/// What [`parafac2_page`] shows. Lists of labels and errors may be empty.
#[derive(Debug, Clone, Copy)]
pub struct Parafac2Report<'a> {
    /// The heading.
    pub title: &'a str,
    /// The model.
    pub model: &'a Model,
    /// The slices, the rows and the columns. Only the name of the rows is used.
    pub modes: [Axis<'a>; 3],
    /// The row labels of each slice that has any.
    pub row_labels: &'a [Option<Vec<String>>],
    /// The relative error over all slices, if it is known.
    pub relative_error: Option<f64>,
    /// That of each slice.
    pub slice_errors: &'a [f64],
    /// The warnings of the fit.
    pub warnings: &'a [Warning],
}

/// The page of a PARAFAC2 model, which overlays each component's profiles across the slices.
pub fn parafac2_page(report: &Parafac2Report) -> String {
    let Parafac2Report { model, modes, .. } = *report;
    let factors = [model.scores().clone(), model.loadings().clone()];
    let [slices, columns] =
        [(0, 0), (2, 1)].map(|(mode, i)| Mode::new(mode, factors[i].nrows(), modes[mode]));
    let mut body = format!(
        "<p>A PARAFAC2 model of {} for {} of {}.</p>\n",
        count(model.rank(), "component"),
        count(model.profiles().len(), "slice"),
        count(model.loadings().nrows(), "column"),
    );
    if let Some(error) = report.relative_error {
        let explained = format!("{:.2}%", 100.0 * (1.0 - error * error));
        body += &html::tiles(&[
            (explained, "of the sum of squares explained"),
            (number(error), "relative error"),
        ]);
    }
    body.extend(report.warnings.iter().map(html::warning));
    body += &draw_profiles(report, &slices);
    let residuals = draw_slice_errors(report.slice_errors, &slices);
    body += &loadings(&factors, &[slices, columns]);
    html::page(report.title, &(body + &residuals))
}

fn draw_profiles(report: &Parafac2Report, slices: &Mode) -> String {
    let (model, profiles) = (report.model, report.model.profiles());
    let component_count = model.rank().min(MAX_COMPONENTS);
    let line_points =
        profiles.iter().map(|matrix| matrix.nrows()).fold(1, usize::max).min(MAX_LINE_POINTS);
    let shown_count = (MAX_POINTS / component_count / line_points)
        .clamp(2, MAX_OVERLAID_SLICES)
        .min(profiles.len());
    let shown = Vec::from_iter((0..shown_count).map(|i| i * profiles.len() / shown_count));

    let create_rows = |&k: &usize| {
        let labels = report.row_labels.get(k).and_then(Option::as_deref).unwrap_or_default();
        Mode::new(1, profiles[k].nrows(), Axis { labels, ..report.modes[1] })
    };
    let mut rows = Vec::from_iter(shown.iter().map(create_rows));
    if !rows.iter().all(|mode| mode.ordered) {
        rows.iter_mut().for_each(|mode| {
            mode.positions = (0..mode.positions.len()).map(|i| i as f64).collect()
        });
    }
    let x = Scale::linear(rows.iter().flat_map(|mode| mode.positions.iter().copied()), 6);
    let is_colored = shown_count <= MAX_COLORED_SLICES;
    let draw_component = |r: usize| {
        let list_points = |(&k, mode): (&usize, &Mode)| -> Vec<Point> {
            mode.positions
                .iter()
                .copied()
                .zip(profiles[k].col_as_slice(r).iter().copied())
                .collect()
        };
        let lines = Vec::from_iter(shown.iter().zip(&rows).map(list_points));
        let mut chart = Chart::new(
            x.clone(),
            Scale::linear(lines.iter().flatten().map(|point| point.1).chain([0.0]), 5),
            "profile",
        );
        if is_colored {
            chart.set_legend(shown.iter().map(|&k| shortened(&slices.label(k), 16)));
        }
        for (series, points) in lines.iter().enumerate() {
            chart.line(if is_colored { series } else { r }, points);
        }
        let caption = format!("Component {r}, weight {}", number(model.weights()[r]));
        figure(&caption, &chart.finish(&rows[0].title, &format!("The profiles of component {r}")))
    };
    let mut body = figures((0..component_count).map(draw_component));
    if shown_count < profiles.len() || component_count < model.rank() {
        let (components, slices) = (count(component_count, "component"), profiles.len());
        body += &note(&format!(
            "Drawn: {components}, in {shown_count} evenly spaced slices of {slices}."
        ));
    }
    let explanation =
        "One line for each slice, at unit norm. A sound component keeps its shape while it shifts.";
    section("Profiles", explanation, &body)
}

fn draw_slice_errors(errors: &[f64], slices: &Mode) -> String {
    if errors.is_empty() {
        return String::new();
    }
    let y = Scale::linear(errors.iter().copied().chain([0.0]), 5);
    let mut chart = Chart::new(slices.scale.clone(), y, "relative error");
    chart.bars(0, &Vec::from_iter(slices.positions.iter().copied().zip(errors.iter().copied())));
    let chart = figure(&slices.title, &chart.finish("", "The relative error of each slice"));
    section("Residuals", "A slice that stands out does not follow the model.", &figures([chart]))
}

/// The page of [`parafac2::tabulate_ranks`]' result.
pub fn parafac2_rank_page(title: &str, rows: &[RankRow]) -> String {
    let draw = |caption: &str, y: Scale, y_title: &str, get_value: fn(&RankRow) -> Option<f64>| {
        let mut chart = Chart::new(Scale::counting(1, rows.len()), y, y_title);
        chart.line(
            0,
            &Vec::from_iter(rows.iter().filter_map(|row| Some((row.rank as f64, get_value(row)?)))),
        );
        figure(caption, &chart.finish("rank", caption))
    };
    let error_scale = Scale::wide(rows.iter().map(|row| row.relative_error));
    let charts = figures([
        draw("Error", error_scale, "relative error", |row| Some(row.relative_error)),
        draw("Core consistency", Scale::linear([0.0, 100.0], 5), "percent (0 for less)", |row| {
            Some(row.core_consistency?.max(0.0))
        }),
    ]);
    let headings = ["Rank", "Relative error", "Core consistency", "Starts that agree", "Warnings"];
    let list_cells = |row: &RankRow| {
        vec![
            row.rank.to_string(),
            number(row.relative_error),
            html::core_consistency(row.core_consistency),
            format!("{} of {}", row.agreed, row.starts),
            Vec::from_iter(row.warnings.iter().map(|warning| headline(warning.kind))).join("; "),
        ]
    };
    let explanation = "A good rank is the last that lowers the error clearly, with a core consistency near 100% and no warning.";
    let body = charts + &table(&headings.map(String::from), rows.iter().map(list_cells));
    html::page(title, &section("PARAFAC2 fits", explanation, &body))
}
