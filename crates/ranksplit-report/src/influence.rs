//! Residual against leverage, with the slices that stand out named.

use cpd::{Diagnostics, Outliers};

use crate::chart::{Chart, Point};
use crate::html::{figure, figures, note, section, shortened};
use crate::mode::Mode;
use crate::scale::Scale;

/// The most outliers of each kind that are named.
const NAMED: usize = 8;

pub fn influence(diagnostics: &Diagnostics, modes: &[Mode]) -> String {
    let Diagnostics { leverage, residual, .. } = diagnostics;
    let long = (0..modes.len()).filter(|&n| leverage[n].len() > 1);
    let body =
        figures(long.map(|n| {
            draw_mode(&modes[n], &leverage[n], &residual[n], diagnostics.find_outliers(n))
        }));
    let explanation = "Each dot is a slice. The model fits a high one badly, and leans heavily on \
                       one far to the right. One that is both may be distorting the model.";
    section("Residual and leverage", explanation, &body)
}

fn draw_mode(mode: &Mode, leverage: &[f64], residual: &[f64], outliers: Outliers) -> String {
    let Outliers { residual: ill_fitted, leverage: influential, .. } = outliers;

    // In a mode no longer than the rank, every slice has all the leverage there is.
    let saturated = leverage.iter().all(|&leverage| leverage > 0.999);
    let (places, x, x_title) = match saturated {
        true => (
            &mode.positions[..],
            mode.scale.clone(),
            format!("{} (each has a leverage of 1)", mode.title),
        ),
        false => (
            leverage,
            Scale::linear(leverage.iter().copied().chain([0.0]), 5),
            format!("leverage in {}", mode.title),
        ),
    };
    let point = |&index: &usize| (places[index], residual[index]);
    let points: Vec<Point> = places.iter().copied().zip(residual.iter().copied()).collect();
    let y = Scale::linear(residual.iter().copied().chain([0.0]), 5);
    let mut chart = Chart::new(x, y, "residual (root mean square)");
    let size = if points.len() > 100 { 3.5 } else { 6.0 };
    chart.dots(0, size, &points);
    chart.dots(1, size + 1.0, &Vec::from_iter(ill_fitted.iter().chain(&influential).map(point)));

    let mut notes = String::new();
    for (outliers, kind) in [(&ill_fitted, "Badly fitted"), (&influential, "High leverage")] {
        outliers.iter().take(NAMED).for_each(|index| chart.name(point(index), &mode.label(*index)));
        if !outliers.is_empty() {
            notes += &note(&format!("<b>{kind}:</b> {}.", list_names(mode, outliers)));
        }
    }
    if notes.is_empty() {
        notes = note("No slice stands out.");
    } else {
        chart.set_legend(["slice", "outlier"].map(String::from));
    }
    let description = format!("Residual against leverage in {}", mode.title);
    figure(&mode.title, &(chart.finish(&x_title, &description) + &notes))
}

/// The labels of the first few of `indices`, and the count of the others.
pub fn list_names(mode: &Mode, indices: &[usize]) -> String {
    let format_name = |&index: &usize| format!("<bdi>{}</bdi>", shortened(&mode.label(index), 60));
    let names = Vec::from_iter(indices.iter().take(NAMED).map(format_name)).join(", ");
    match indices.len().saturating_sub(NAMED) {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}
