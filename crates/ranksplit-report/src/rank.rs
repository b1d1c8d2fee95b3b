//! The page of a table of ranks.

use cpd::tensor_core::{Kruskal, Wide};
use cpd::{Error, RankRow, RankSelection};

use crate::chart::{Chart, Point};
use crate::html::{
    self, ABSENT, figure, figures, folded, headline, number, section, sentence, table,
};
use crate::loadings::{BUDGET, Naming, draw_loadings};
use crate::mode::{Axis, Mode, make_modes};
use crate::scale::Scale;

/// The page of [`cpd::select_rank`]'s result: the suggestion, and the table with its plots.
pub fn rank_page(title: &str, selection: &RankSelection) -> String {
    make_page::<f64>(title, selection, &[], &[])
}

/// [`rank_page`] with the loadings of the models from [`cpd::fit_ranks`]. `modes` has one entry for
/// each mode, or none.
pub fn rank_page_with_models<W: Wide>(
    title: &str,
    selection: &RankSelection,
    models: &[Kruskal<W>],
    modes: &[Axis],
) -> Result<String, Error> {
    let Some(shape) = models.first().map(Kruskal::shape) else {
        return Ok(rank_page(title, selection));
    };
    if let Some(other) = models.iter().find(|model| model.shape() != shape) {
        return Err(Error::shape_mismatch("each model", &shape, &other.shape()));
    }
    Ok(make_page(title, selection, models, &make_modes(&shape, modes)?))
}

fn make_page<W: Wide>(
    title: &str,
    selection: &RankSelection,
    models: &[Kruskal<W>],
    modes: &[Mode],
) -> String {
    let RankSelection { suggested, reason, ranks, .. } = selection;
    let mut body = html::tiles(&[
        (suggested.to_string(), "suggested rank"),
        (ranks.len().to_string(), "highest rank considered"),
    ]);
    body += &format!("<p>{}</p>\n", sentence(reason));
    html::page(title, &(body + &draw_ranks(selection, models, modes, BUDGET)))
}

/// The evidence, and loadings of at most `budget` bytes.
pub(crate) fn draw_ranks<W: Wide>(
    selection: &RankSelection,
    models: &[Kruskal<W>],
    modes: &[Mode],
    budget: usize,
) -> String {
    let (RankSelection { suggested, ranks, .. }, mut body) = (selection, String::new());
    if selection.interrupted {
        body += "<p class=\"warning\"><b>Interrupted.</b> The higher ranks were not tried.</p>\n";
    }
    if !selection.singular_values.is_empty() {
        let explanation = "A mode that is longer than the rank has that many values above a flat \
                           tail of noise. The dashed line follows the suggested rank.";
        let charts = selection.singular_values.iter().enumerate();
        let charts = charts.map(|(mode, values)| spectrum(mode, values, *suggested));
        body += &section("Singular values", explanation, &figures(charts));
    }
    let fitted: Vec<_> = ranks.iter().filter(|row| row.relative_error.is_some()).collect();
    if !fitted.is_empty() {
        let explanation = "A good rank predicts held-out entries well, has a core consistency near \
                           100%, and gives the same components from other starts (agreement near 1). \
                           Split-half is the congruence between halves of the samples, where that was needed.";
        let charts = if fitted.len() > 2 { charts(&fitted, *suggested) } else { String::new() };
        body += &section("Fits", explanation, &(charts + &rows(&fitted, *suggested)));
    }
    if !models.is_empty() {
        let total_rank: usize = models.iter().map(Kruskal::rank).sum();
        let draw_model = |model: &Kruskal<W>| {
            let (rank, budget) = (model.rank(), budget * model.rank() / total_rank);
            let charts = draw_loadings(
                model.factors(),
                modes,
                Naming::INDICES,
                &[],
                &format!(" at rank {rank}"),
                budget,
            );
            match rank == *suggested {
                true => format!(
                    "<details open><summary>Rank {rank} (suggested)</summary>\n{charts}</details>\n"
                ),
                false => folded(&format!("Rank {rank}"), &charts),
            }
        };
        let explanation = "One component too many often shows as noise, or as a copy of another.";
        body += &section(
            "Loadings at each rank",
            explanation,
            &String::from_iter(models.iter().map(draw_model)),
        );
    }
    body
}

fn spectrum(mode: usize, values: &[f64], suggested: usize) -> String {
    let (x, y) = (Scale::counting(1, values.len()), Scale::wide(values.iter().copied()));
    let mut chart = Chart::new(x, y, "over the tensor's norm");
    if suggested < values.len() {
        chart.upright(suggested as f64 + 0.5);
    }
    chart.dots(0, 4.0, &Vec::from_iter((1..).map(f64::from).zip(values.iter().copied())));
    figure(
        &format!("mode {mode}"),
        &chart.finish("number", &format!("Singular values of mode {mode}")),
    )
}

fn charts(fitted: &[&RankRow], suggested: usize) -> String {
    let series = |value: fn(&RankRow) -> Option<f64>| -> Vec<Point> {
        fitted.iter().filter_map(|row| Some((row.rank as f64, value(row)?))).collect()
    };
    let chart = |caption: &str, y: Scale, y_title: &str, series: &[Vec<Point>]| {
        let mut chart = Chart::new(Scale::counting(1, fitted[fitted.len() - 1].rank), y, y_title);
        chart.upright(suggested as f64);
        series.iter().enumerate().for_each(|(place, points)| chart.line(place, points));
        if series.len() > 1 {
            chart.set_legend(["fitted entries", "held-out entries"].map(String::from));
        }
        series
            .iter()
            .any(|points| !points.is_empty())
            .then(|| figure(caption, &chart.finish("rank", caption)))
    };
    let errors = [series(|row| row.relative_error), series(|row| row.held_out_error)];
    let error_scale = Scale::wide(errors.iter().flatten().map(|point| point.1));
    let consistency = [series(|row| Some(row.core_consistency?.max(0.0)))];
    let agreement = [series(|row| row.agreement)];
    let all = [
        chart("Error", error_scale, "relative error", &errors),
        chart(
            "Core consistency",
            Scale::linear([0.0, 100.0], 5),
            "percent (0 for less)",
            &consistency,
        ),
        chart("Agreement between starts", Scale::linear([0.0, 1.0], 5), "worst match", &agreement),
    ];
    figures(all.into_iter().flatten())
}

fn rows(fitted: &[&RankRow], suggested: usize) -> String {
    let headings = [
        "Rank",
        "Relative error",
        "Held-out error",
        "Core consistency",
        "Agreement",
        "Split-half",
        "Warnings",
    ];
    let cells = |row: &&RankRow| {
        let mut warnings: Vec<_> = row.warnings.iter().map(|w| headline(w.kind)).collect();
        warnings.dedup();
        let cells = [
            row.rank.to_string(),
            row.relative_error.map_or(ABSENT.into(), number),
            row.held_out_error.map_or(ABSENT.into(), number),
            html::core_consistency(row.core_consistency),
            row.agreement.map_or(ABSENT.into(), |agreement| format!("{agreement:.3}")),
            row.split_half.map_or(ABSENT.into(), |congruence| format!("{congruence:.3}")),
            warnings.join("; "),
        ];
        cells.map(|cell| if row.rank == suggested { format!("<b>{cell}</b>") } else { cell }).into()
    };
    table(&headings.map(String::from), fitted.iter().map(cells))
}
