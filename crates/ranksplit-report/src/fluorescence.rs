//! The page of a fluorescence analysis.

use cpd::tensor_core::{Kruskal, Mat, TensorRef};
use cpd::{Diagnostics, Error, RankSelection, SplitHalf, Warning};

use crate::chart::Chart;
use crate::html::{self, count, figure, figures, note, number, section, shortened, table, text};
use crate::influence::{influence, list_names};
use crate::loadings::{BUDGET, Naming, draw_loadings};
use crate::mode::{Axis, Mode, make_modes};
use crate::palette::Palette;
use crate::rank::draw_ranks;
use crate::scale::Scale;
use crate::slices::draw_worst_slices;
use crate::surface::{HEAT_LEVELS, Surface};
use crate::validation::{draw_validation, make_verdict_tile};

const CONTOUR_LEVELS: usize = 12;
/// More than any study has. It keeps the page small.
const MAX_DRAWN_COMPONENTS: usize = 16;
const NAMING: Naming = Naming { short: name_component, long: name_component };

/// What [`fluorescence_page`] shows. The modes are the samples, the emission and the excitation.
#[derive(Debug, Clone, Copy)]
pub struct FluorescenceReport<'a> {
    /// The heading.
    pub title: &'a str,
    /// The labels of the three modes.
    pub labels: [&'a [String]; 3],
    /// The steps before the fit, and any remarks, each as a clause.
    pub steps: &'a [String],
    /// The tensor that was fitted.
    pub tensor: TensorRef<'a, f64>,
    /// Its model.
    pub model: &'a Kruskal<f64>,
    /// The diagnostics of both.
    pub diagnostics: &'a Diagnostics,
    /// Each sample's intensity at each component's maximum.
    pub fmax: &'a Mat<f64>,
    /// For each component, its excitation maxima and its emission maximum.
    pub peaks: &'a [(Vec<f64>, f64)],
    /// A sample, and its matrix row by row, before and after the removal of scatter.
    pub example: Option<(usize, [&'a [f64]; 2])>,
    /// The samples that stand out.
    pub outliers: &'a [usize],
    /// The validation.
    pub split_half: Option<&'a SplitHalf<f64>>,
    /// The evidence for each rank, with the models.
    pub ranks: Option<(&'a RankSelection, &'a [Kruskal<f64>])>,
    /// The warnings of the analysis.
    pub warnings: &'a [Warning],
}

/// The page with each component's contours, spectra and peaks, the removal of scatter, the
/// validation and the outliers.
///
/// # Panics
/// If the parts of `report` are not those of one analysis.
pub fn fluorescence_page(report: &FluorescenceReport) -> Result<String, Error> {
    let names = ["sample", "emission (nm)", "excitation (nm)"];
    let axes = [0, 1, 2].map(|mode| Axis { name: names[mode], labels: report.labels[mode] });
    let modes = make_modes(&report.model.shape(), &axes)?;
    let mut body = summarize(report, &modes) + &draw_components(report, &modes);
    body.extend(report.example.map(|(sample, matrices)| draw_scatter(sample, matrices, &modes)));
    body.extend(
        report.split_half.map(|result| draw_validation(result, &modes, NAMING, BUDGET / 4)),
    );
    body.extend(report.ranks.map(|(selection, models)| {
        format!("<h2>Number of components</h2>\n<p>{}</p>\n", html::sentence(&selection.reason))
            + &draw_ranks(selection, models, &modes, BUDGET / 4)
    }));
    body += &influence(report.diagnostics, &modes);
    body += &draw_worst_slices(report.tensor, report.model, report.diagnostics, &modes)?;
    Ok(html::page(report.title, &body))
}

fn name_component(index: usize) -> String {
    format!("C{}", index + 1)
}

fn summarize(report: &FluorescenceReport, modes: &[Mode]) -> String {
    let explained = 100.0 * (1.0 - report.diagnostics.relative_error.powi(2));
    let mut tiles = vec![
        (report.model.rank().to_string(), "components"),
        (format!("{explained:.2}%"), "of the normalized data explained"),
    ];
    tiles.extend(report.split_half.map(|result| make_verdict_tile(&result.validation)));
    let mut body = format!(
        "<p>A non-negative PARAFAC model of {}. Steps: {}.</p>\n{}",
        count(modes[0].positions.len(), "sample"),
        text(&report.steps.join("; "), 2000),
        html::tiles(&tiles)
    );
    body.extend(report.warnings.iter().map(html::warning));
    if !report.outliers.is_empty() {
        body += &format!(
            "<p class=\"warning\"><b>Outliers:</b> {}. They are part of this model. Look at their \
             residuals, and exclude those that are faulty.</p>\n",
            list_names(&modes[0], report.outliers)
        );
    }
    body
}

fn draw_components(report: &FluorescenceReport, modes: &[Mode]) -> String {
    let FluorescenceReport { model, fmax, peaks, .. } = *report;
    let format_peaks = |r: usize| {
        let mut excitation = peaks[r].0.iter().map(|x| format!("{x:.0}"));
        let (first, others) =
            (excitation.next().unwrap_or_default(), Vec::from_iter(excitation).join(", "));
        [
            if others.is_empty() { first } else { format!("{first} ({others})") },
            format!("{:.0}", peaks[r].1),
        ]
    };
    let make_row = |r: usize| {
        let ([excitation, emission], mean) =
            (format_peaks(r), fmax.col(r).sum() / fmax.nrows() as f64);
        vec![
            format!("{}{}", html::swatch(r), name_component(r)),
            excitation,
            emission,
            number(mean),
        ]
    };
    let headings =
        ["Component", "Excitation peak (nm)", "Emission peak (nm)", "Mean Fmax"].map(String::from);
    let mut body = table(&headings, (0..model.rank()).map(make_row));
    let draw_component = |r: usize| {
        let (name, [excitation, emission]) = (name_component(r), format_peaks(r));
        let spectra = [2, 1].map(|mode| {
            let column = model.factors()[mode].col(r);
            let largest = column.norm_max().max(f64::MIN_POSITIVE);
            Vec::from_iter(
                modes[mode].positions.iter().copied().zip(column.iter().map(|x| x / largest)),
            )
        });
        let get_value = |row: usize, column: usize| spectra[1][row].1 * spectra[0][column].1;
        let surface = Surface { rows: &modes[1], columns: &modes[2], get_value: &get_value };
        let palette = Palette::sequential([0.0, 1.0], CONTOUR_LEVELS);
        let contours =
            surface.draw_contours(palette, &format!("{name} contours"), "relative intensity");

        let wavelengths = Scale::linear(spectra.iter().flatten().map(|point| point.0), 6);
        let mut chart =
            Chart::without_band(wavelengths, Scale::linear([0.0, 1.0], 5), "relative intensity");
        chart.write_title(&format!("{name} spectra"));
        chart.band(230.0);
        spectra.iter().enumerate().for_each(|(series, points)| chart.line(series, points));
        chart.set_legend([
            format!("excitation, {excitation} nm"),
            format!("emission, {emission} nm"),
        ]);
        figure("", &contours)
            + &figure("", &chart.finish("wavelength (nm)", &format!("{name} spectra")))
    };
    let drawn_count = model.rank().min(MAX_DRAWN_COMPONENTS);
    body += &format!(
        "<div class=\"pairs\">\n{}</div>\n",
        String::from_iter((0..drawn_count).map(draw_component))
    );
    if drawn_count < model.rank() {
        body += &note(&format!("To keep the page small, only {drawn_count} components are drawn."));
    }
    let factors = [fmax.clone(), model.factors()[1].clone(), model.factors()[2].clone()];
    let overview =
        draw_loadings(&factors, modes, NAMING, &["Fmax", "loading", "loading"], "", BUDGET / 6);
    section("Components", "Secondary excitation peaks are in brackets.", &body)
        + &section(
            "Fmax and loadings",
            "Fmax is a component's intensity at its maximum, in the units of the data.",
            &overview,
        )
}

fn draw_scatter(sample: usize, matrices: [&[f64]; 2], modes: &[Mode]) -> String {
    let palette = Palette::sequential(matrices[1].iter().copied(), HEAT_LEVELS);
    let name = shortened(&modes[0].label(sample), 20);
    let panels = ["Before", "After"].into_iter().zip(matrices).map(|(time, matrix)| {
        let get_value = |row: usize, column: usize| matrix[row * modes[2].positions.len() + column];
        let surface = Surface { rows: &modes[1], columns: &modes[2], get_value: &get_value };
        figure(
            "",
            &surface.draw_heat_map(
                palette,
                &format!("{time} scatter removal: {name}"),
                "intensity",
            ),
        )
    });
    let explanation = "A sample of median intensity. Grey entries are left out of the fit. No ridge \
                       should be visible beside a grey band.";
    section("Scatter", explanation, &figures(panels))
}
