//! The weight of each component, and how well the data determines it.

use cpd::{Bound, Diagnostics};

use crate::chart::{Chart, Point};
use crate::html::{figure, figures, folded, note, number, percent, section, swatch, table};
use crate::mode::Mode;
use crate::scale::Scale;

/// Below this many dB a column is hard to estimate.
const POOR: f64 = 20.0;
const GOOD: f64 = 30.0;
/// The most rows that are shown unfolded.
const FEW: usize = 12;
const MAX_CELLS: usize = 10_000;
const OVERLAP: &str = "Components overlap, so their shares need not add up.";

pub fn components(weights: &[f64], diagnostics: Option<&Diagnostics>, modes: &[Mode]) -> String {
    let bound = diagnostics.and_then(|found| found.bound.as_ref());
    let mut columns: Vec<(String, Vec<String>)> = vec![
        ("Component".into(), (0..weights.len()).map(|r| format!("{}{r}", swatch(r))).collect()),
        ("Weight".into(), weights.iter().copied().map(number).collect()),
    ];
    if let Some(Diagnostics { explained, .. }) = diagnostics {
        columns
            .push(("Share of the data".into(), explained.iter().copied().map(percent).collect()));
    }
    if let Some(bound) = bound {
        for (mode, db) in modes.iter().zip(&bound.db) {
            columns.push((
                format!("Error in {}", mode.title),
                db.iter().copied().map(angle).collect(),
            ));
        }
        columns
            .push(("Determined".into(), bound.worst_mode_db().into_iter().map(verdict).collect()));
    }
    let (headings, columns): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let listed = weights.len().min(MAX_CELLS / headings.len());
    let row = |r: usize| columns.iter().map(|column| column[r].clone()).collect();
    let mut body = table(&headings, (0..listed).map(row));
    if weights.len() > FEW {
        let charts = [Some(weight_chart(weights)), bound.map(|bound| bound_chart(bound, modes))];
        let summary = format!("Components 0 to {} as a table", listed - 1);
        body = figures(charts.into_iter().flatten()) + &folded(&summary, &body);
    }
    if let Some((r, s, cosine @ ..-0.3)) = diagnostics.and_then(|found| found.worst_pair) {
        body +=
            &note(&format!("Components {r} and {s} partly cancel: their cosine is {cosine:.2}."));
    }
    let explanation = match (diagnostics, bound) {
        (None, _) => "The weight is the size of a component.".into(),
        (_, None) => {
            format!("{OVERLAP} Too few entries are observed to tell how well they are determined.")
        }
        (_, Some(bound)) => format!(
            "{OVERLAP} The error is the angle by which noise alone would turn a loading ({}the \
             Cramér–Rao induced bound).",
            if bound.exact { "" } else { "an estimate of " }
        ),
    };
    section("Components", &explanation, &body)
}

/// How many components the data determines poorly, in words.
pub fn summary(bound: &Bound) -> String {
    let worst = bound.worst_mode_db();
    match worst.iter().filter(|&&db| db < POOR).count() {
        0 if worst.iter().all(|&db| db >= GOOD) => "Every component is well determined.".into(),
        0 => "Every component is at least fairly well determined.".into(),
        1 => "One component is poorly determined.".into(),
        poor => format!("{poor} components are poorly determined."),
    }
}

fn verdict(db: f64) -> String {
    let words = match db {
        GOOD.. => "well",
        POOR.. => "fairly well",
        1.0.. => "<b>poorly</b>",
        _ => "<b>not at all</b>",
    };
    words.into()
}

fn degrees(db: f64) -> f64 {
    10f64.powf(-db / 20.0).to_degrees()
}

fn angle(db: f64) -> String {
    match degrees(db) {
        ..0.01 => "&lt; 0.01°".into(),
        57.0.. => "any".into(),
        angle => format!("{angle:.2}°"),
    }
}

fn numbered(values: impl Iterator<Item = f64>) -> Vec<Point> {
    values.enumerate().map(|(r, value)| (r as f64, value)).collect()
}

fn weight_chart(weights: &[f64]) -> String {
    let scale = Scale::linear(weights.iter().copied().chain([0.0]), 5);
    let mut chart = Chart::new(Scale::counting(0, weights.len() - 1), scale, "weight");
    chart.bars(0, &numbered(weights.iter().copied()));
    figure("Weights", &chart.finish("component", "Weights"))
}

fn bound_chart(bound: &Bound, modes: &[Mode]) -> String {
    let angles = |db: &Vec<f64>| numbered(db.iter().map(|&db| degrees(db)));
    let series: Vec<_> = bound.db.iter().map(angles).collect();
    let drawn = || series.iter().zip(modes).filter(|(_, mode)| mode.positions.len() > 1).take(8);
    let values = drawn().flat_map(|(points, _)| points).map(|point| point.1);
    let scale = Scale::wide(values.chain([degrees(POOR)]));
    let mut chart = Chart::new(Scale::counting(0, series[0].len() - 1), scale, "degrees");
    chart.draw_limit(degrees(POOR));
    drawn().enumerate().for_each(|(place, (points, _))| chart.dots(place, 3.5, points));
    chart.set_legend(drawn().map(|(_, mode)| mode.title.clone()));
    let svg = chart.finish("component", "Angular errors");
    figure(
        "Error of each loading",
        &(svg + &note("Above the dashed line it is poorly determined.")),
    )
}
