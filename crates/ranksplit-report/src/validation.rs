//! The page of a split-half validation.

use cpd::tensor_core::Wide;
use cpd::{Error, SplitHalf, Validation};

use crate::chart::{Chart, TALL};
use crate::html::{self, count, figure, figures, folded, note, section, table};
use crate::loadings::{BUDGET, Naming, to_plotted};
use crate::mode::{Axis, Mode, make_modes};
use crate::scale::Scale;

/// The components whose charts are not folded.
const UNFOLDED_COUNT: usize = 8;
const MAX_ROWS: usize = 2000;

/// The page of [`cpd::validate`]'s result: the verdict, the congruences, and the halves' loadings
/// laid over each other. `modes` has one entry for each mode, or none.
pub fn validation_page<W: Wide>(
    title: &str,
    result: &SplitHalf<W>,
    modes: &[Axis],
) -> Result<String, Error> {
    let modes = make_modes(&result.model.shape(), modes)?;
    let mut body = html::tiles(&[
        make_verdict_tile(&result.validation),
        (result.model.rank().to_string(), "components"),
    ]);
    body.extend(result.validation.get_warning().as_ref().map(html::warning));
    Ok(html::page(title, &(body + &draw_validation(result, &modes, Naming::INDICES, BUDGET))))
}

pub(crate) fn make_verdict_tile(validation: &Validation) -> (String, &'static str) {
    let verdict = if validation.passed { "Passed" } else { "Failed" };
    (format!("{verdict} ({:.3})", validation.min_congruence), "split-half (lowest congruence)")
}

/// The section, whose charts take at most `budget` bytes.
pub(crate) fn draw_validation<W: Wide>(
    result: &SplitHalf<W>,
    modes: &[Mode],
    naming: Naming,
    budget: usize,
) -> String {
    let (validation, rank) = (&result.validation, result.model.rank());
    let compared = || validation.modes.iter().copied().enumerate();
    let format_congruence = |value: f64| match value > Validation::THRESHOLD {
        true => format!("{value:.3}"),
        false => format!("<b>{value:.3}</b> (too low)"),
    };
    let titles = compared().map(|(_, mode)| modes[mode].title.clone());
    let headings = Vec::from_iter(["Component".into()].into_iter().chain(titles));
    let make_row = |r: usize| {
        let cells =
            compared().map(|(position, _)| format_congruence(validation.get_worst(position, r)));
        [(naming.short)(r)].into_iter().chain(cells).collect()
    };
    let congruences = table(&headings, (0..rank.min(MAX_ROWS / headings.len())).map(make_row));

    let draw_chart = |r: usize, (position, mode): (usize, usize)| {
        let halves = result.halves.iter().flatten().map(|half| {
            let column = half.factors()[mode].col_as_slice(r).iter();
            let values = column.copied().map(to_plotted);
            Vec::from_iter(modes[mode].positions.iter().copied().zip(values))
        });
        let halves = Vec::from_iter(halves);
        let scale = Scale::linear(halves.iter().flatten().map(|point| point.1).chain([0.0]), 5);
        let mut chart = Chart::without_band(
            modes[mode].scale.clone(),
            scale,
            if W::COMPLEX { "magnitude" } else { "loading" },
        );
        let name = (naming.long)(r);
        chart.write_title(&format!("{name}: congruence {:.3}", validation.get_worst(position, r)));
        chart.band(TALL);
        halves.iter().enumerate().for_each(|(series, points)| chart.line(series, points));
        chart.set_legend(Validation::PAIRS.as_flattened().iter().map(ToString::to_string));
        figure(
            "",
            &chart
                .finish(&modes[mode].title, &format!("Halves of {name} in {}", modes[mode].title)),
        )
    };
    let (mut charts, mut size) = (Vec::new(), 0);
    for r in 0..rank {
        let row = String::from_iter(compared().map(|mode| draw_chart(r, mode)));
        size += row.len();
        if size > budget {
            break;
        }
        charts.push(row);
    }
    let (drawn_count, rest) = (charts.len(), charts.split_off(charts.len().min(UNFOLDED_COUNT)));
    let mut body = congruences + &figures(charts);
    if !rest.is_empty() {
        body += &folded(&count(rest.len(), "further component"), &figures(rest));
    }
    if drawn_count < rank {
        body += &note(&format!(
            "To keep the page small, only {} are drawn.",
            count(drawn_count, "component")
        ));
    }
    let explanation = format!(
        "The samples are dealt in turn into the groups A to D, and AB is compared with CD, AC with \
         BD, and AD with BC. Each figure is the lowest of the three congruences, and must be above {}.",
        Validation::THRESHOLD
    );
    section("Split-half validation", &explanation, &body)
}
