//! The page of one model.

use cpd::tensor_core::{Kruskal, TensorRef, Wide};
use cpd::{Diagnostics, Error, Warning};

use crate::chart::Chart;
use crate::html::{self, count, figure, figures, number, percent, section};
use crate::mode::{Axis, Mode, make_modes};
use crate::scale::Scale;
use crate::slices::draw_worst_slices;
use crate::{components, influence, loadings};

/// What [`model_page`] shows.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a, W> {
    /// The heading, such as the name of the data.
    pub title: &'a str,
    /// The model.
    pub model: &'a Kruskal<W>,
    /// What [`cpd::diagnose`] found for it. Without them the page lacks what needs the tensor.
    pub diagnostics: Option<&'a Diagnostics>,
    /// One for each mode, or none.
    pub modes: &'a [Axis<'a>],
    /// The modes whose factors were kept non-negative.
    pub nonneg: &'a [usize],
    /// The names of the other constraints, for each mode that has any.
    pub constraints: &'a [(usize, &'a [String])],
    /// The relative error after each iteration of the fit; may be empty.
    pub history: &'a [f64],
    /// The warnings of the fit; may be empty. Those of the diagnostics are added.
    pub warnings: &'a [Warning],
}

/// The page of a model: summary, warnings, components, loadings, outliers and convergence.
/// Fails where the labels or the diagnostics are not those of the model.
pub fn model_page<W: Wide>(report: &Report<W>) -> Result<String, Error> {
    make_page(report, None)
}

/// [`model_page`] with heat maps of the worst slices of `tensor`, if `report` has diagnostics.
pub fn model_page_with_slices<W: Wide>(
    report: &Report<W>,
    tensor: TensorRef<W>,
) -> Result<String, Error> {
    if tensor.shape() != report.model.shape() {
        return Err(Error::shape_mismatch("the tensor", &report.model.shape(), tensor.shape()));
    }
    make_page(report, Some(tensor))
}

fn make_page<W: Wide>(report: &Report<W>, tensor: Option<TensorRef<W>>) -> Result<String, Error> {
    let Report { model, diagnostics, .. } = *report;
    let is_foreign = |found: &Diagnostics| {
        found.explained.len() != model.rank()
            || !found.residual.iter().map(Vec::len).eq(model.shape())
    };
    if diagnostics.is_some_and(is_foreign) {
        return Err(Error::invalid_value(
            "the diagnostics",
            "those of this model",
            "those of another model",
        ));
    }
    let modes = make_modes(&model.shape(), report.modes)?;
    let slices = tensor
        .zip(diagnostics)
        .map(|(tensor, found)| draw_worst_slices(tensor, model, found, &modes));
    let body = [
        summary(report, &modes),
        components::components(model.weights(), diagnostics, &modes),
        loadings::loadings(model.factors(), &modes),
        diagnostics.map_or(String::new(), |found| influence::influence(found, &modes)),
        slices.transpose()?.unwrap_or_default(),
        convergence(report.history, diagnostics.map(|found| found.next_gain)),
    ];
    Ok(html::page(report.title, &body.concat()))
}

fn summary<W: Wide>(report: &Report<W>, modes: &[Mode]) -> String {
    let Report { model, diagnostics, warnings, .. } = *report;
    let shape = model.shape();
    let mut words = format!(
        "A model of {} for a {}tensor of {} entries.",
        count(model.rank(), "component"),
        if W::COMPLEX { "complex " } else { "" },
        Vec::from_iter(shape.iter().map(usize::to_string)).join(" × "),
    );
    let constrained = report.nonneg.iter().filter_map(|&n| Some(modes.get(n)?.title.as_str()));
    words += &match Vec::from_iter(constrained) {
        titles if titles.is_empty() => String::new(),
        titles if titles.len() == modes.len() => " All loadings are non-negative.".into(),
        titles => format!(" The loadings of {} are non-negative.", titles.join(", ")),
    };
    for (mode, names) in
        report.constraints.iter().filter_map(|(n, names)| Some((modes.get(*n)?, names)))
    {
        words +=
            &format!(" Constraints on {}: {}.", mode.title, html::text(&names.join(", "), 200));
    }
    if let Some(bound) = diagnostics.and_then(|found| found.bound.as_ref()) {
        words += &format!(" {}", components::summary(bound));
    }
    let found = diagnostics.iter().flat_map(|found| &found.warnings);
    let new = found.filter(|found| warnings.iter().all(|given| given.kind != found.kind));
    let warnings: String = warnings.iter().chain(new).map(html::warning).collect();
    format!("<p>{words}</p>\n{}{warnings}", headline_figures(report))
}

fn headline_figures<W: Wide>(report: &Report<W>) -> String {
    let mut tiles = Vec::new();
    let measured = report.diagnostics.map(|found| found.relative_error);
    if let Some(error) = measured.or(report.history.last().copied()) {
        let explained = match 1.0 - error * error {
            ..0.0 => "None".into(),
            share => format!("{:.2}%", 100.0 * share),
        };
        tiles.push((explained, "of the sum of squares explained"));
        tiles.push((number(error), "relative error"));
    }
    if let Some(found) = report.diagnostics {
        let entries: f64 = report.model.shape().iter().map(|&length| length as f64).product();
        tiles.extend([
            (html::core_consistency(found.core_consistency), "core consistency"),
            (number(found.noise), "noise (standard deviation)"),
            (percent(found.missing as f64 / entries), "of the entries missing"),
        ]);
    }
    html::tiles(&tiles)
}

fn convergence(history: &[f64], next_gain: Option<f64>) -> String {
    const SETTLED: &str = "The model has settled: one more sweep would lower its squared error by \
                           less than 0.01%.";
    let state = match next_gain {
        None if history.is_empty() => return String::new(),
        None => "The error during the fit.".into(),
        Some(..1e-4) => SETTLED.into(),
        Some(gain) => format!(
            "<b>The model is not a finished fit to this tensor:</b> one more sweep would lower its \
             squared error by {}.",
            percent(gain)
        ),
    };
    let chart = history.last().map(|last| {
        // Some room around the last error keeps a change in the eighth digit from looking large.
        let y = Scale::wide(history.iter().copied().chain([0.99 * last, 1.01 * last]));
        let mut chart = Chart::new(Scale::counting(1, history.len()), y, "relative error");
        chart.line(0, &Vec::from_iter((1..).map(f64::from).zip(history.iter().copied())));
        let svg = chart.finish("iteration", "Convergence");
        figure(&count(history.len(), "iteration"), &svg)
    });
    section("Convergence", &state, &figures(chart))
}
