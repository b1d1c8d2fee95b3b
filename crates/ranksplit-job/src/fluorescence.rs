//! The fluorescence analysis, with its summary and its files.

use std::fs;
use std::path::Path;
use std::time::Instant;

use eem::{Analysis, Corrections, Eems, Peak, ScatterWidths, name_component};
use ranksplit::tensor_core::Mat;
use ranksplit::{RankSelection, Validation};
use ranksplit_report::{FluorescenceReport, fluorescence_page, is_figure};
use serde::Serialize;
use serde_json::{Value, json};
use tensor_io::{AnyKruskal, Model, OutputKind};

use crate::answer::warning_kinds;
use crate::rank::describe_selection;
use crate::table::{first_few, number};
use crate::validate::describe_verdict;
use crate::{
    Answer, Bytes, Control, Input, InputSummary, Result, Table, Warning, Workload, write_figures,
};

const MODEL_FILE: &str = "model.npz";
const FIGURE_DIRECTORY: &str = "figures";

/// What [`analyze_eems`] says about its result.
#[derive(Debug, Clone, Serialize)]
pub struct EemSummary {
    /// The shape and the mode names of the samples.
    #[serde(flatten)]
    pub input: InputSummary,
    /// The number of components.
    pub rank: usize,
    /// `‖X − model‖ / ‖X‖` in the units of the corrected samples, without the scatter.
    pub relative_error: f64,
    /// The same for the normalized samples, which is what the fit minimized.
    pub normalized_error: f64,
    /// The corrections that were applied.
    pub corrections: Vec<&'static str>,
    /// The divisor of Raman units.
    pub raman_area: Option<f64>,
    /// The half-widths of the bands that were removed.
    pub scatter: Option<ScatterWidths>,
    /// The names of the samples that stand out.
    pub outliers: Vec<String>,
    /// The split-half validation.
    pub validation: Option<Validation>,
    /// The peaks of each component.
    pub peaks: Vec<Peak>,
    /// The suggestion and its evidence, where the rank was chosen.
    #[serde(flatten)]
    pub selection: Option<RankSelection>,
    /// From the samples being in memory to the finished result.
    pub seconds: f64,
    /// What the user should know before trusting the model.
    pub warnings: Vec<Warning>,
}

/// What an analysis writes.
#[derive(Debug, Clone)]
pub struct EemFiles {
    /// The model, in the units of the corrected samples.
    pub model: Model,
    /// Fmax as CSV.
    pub fmax_table: String,
    /// The spectra in OpenFluor's format.
    pub openfluor: String,
    /// The report.
    pub html: String,
}

/// Runs [`eem::analyze`], and returns Fmax, the files and the summary. `title` heads the report.
pub fn analyze_eems(
    (eems, corrections): (Eems, Corrections),
    settings: &eem::Settings,
    title: &str,
    max_memory: Option<Bytes>,
    control: Control,
) -> Result<(Mat<f64>, EemFiles, EemSummary)> {
    let started = Instant::now();
    // The job holds an interpolated copy, and fits halves as a choice of the rank does.
    let workload = Workload::SelectRank(settings.rank.or(settings.max_rank).unwrap_or(1));
    Input::from(eems.tensor().dense())
        .limited_to(max_memory)
        .reserve_copy()?
        .reserve_copy()?
        .check_memory(workload)?;
    let analysis = eem::analyze(eems, &corrections, settings, control)?;

    let (eems, fmax, peaks) =
        (&analysis.normalized, analysis.compute_fmax(), analysis.find_peaks());
    let (rank, labels) = (analysis.model.rank(), eems.to_labels());
    let rows = eems
        .samples()
        .iter()
        .cloned()
        .zip(fmax.row_iter().map(|row| row.iter().copied().collect()));
    let header = Vec::from_iter((0..rank).map(name_component));
    let input = InputSummary {
        notes: eems.notes().to_vec(),
        ..Input::from(eems.tensor().dense()).labelled(&labels).summarize()
    };
    let files = EemFiles {
        fmax_table: tensor_io::format_table("sample", &header, &Vec::from_iter(rows)),
        openfluor: analysis.format_openfluor(),
        html: make_page(&analysis, &fmax, &peaks, title)?,
        model: Model {
            labels,
            nonneg: vec![0, 1, 2],
            ..Model::new(AnyKruskal::Real(analysis.model))
        },
    };
    let summary = EemSummary {
        input,
        rank,
        relative_error: analysis.relative_error,
        normalized_error: analysis.diagnostics.relative_error,
        corrections: analysis.corrections,
        raman_area: analysis.raman_area,
        scatter: analysis.scatter,
        outliers: analysis.outliers.iter().map(|&index| eems.samples()[index].clone()).collect(),
        validation: analysis.split_half.map(|result| result.validation),
        peaks,
        selection: analysis.ranks.map(|(selection, _)| selection),
        seconds: started.elapsed().as_secs_f64(),
        warnings: analysis.warnings,
    };
    Ok((fmax, files, summary))
}

fn make_page(analysis: &Analysis, fmax: &Mat<f64>, peaks: &[Peak], title: &str) -> Result<String> {
    let labels =
        analysis.normalized.to_labels().into_iter().map(|mode| mode.labels.unwrap_or_default());
    let labels = Vec::from_iter(labels);
    let list_maxima = |peak: &Peak| {
        ([&[peak.excitation], &peak.secondary_excitation[..]].concat(), peak.emission)
    };
    let (sample, [before, after]) = &analysis.example;
    Ok(fluorescence_page(&FluorescenceReport {
        title,
        labels: [&labels[0], &labels[1], &labels[2]],
        steps: &[analysis.list_steps(), analysis.normalized.notes().to_vec()].concat(),
        tensor: analysis.normalized.tensor().dense(),
        model: &analysis.normalized_model,
        diagnostics: &analysis.diagnostics,
        fmax,
        peaks: &Vec::from_iter(peaks.iter().map(list_maxima)),
        example: analysis.scatter.map(|_| (*sample, [&before[..], after])),
        outliers: &analysis.outliers,
        split_half: analysis.split_half.as_ref(),
        ranks: analysis.ranks.as_ref().map(|(selection, models)| (selection, &models[..])),
        warnings: &analysis.warnings,
    })?)
}

impl EemFiles {
    /// Checks, before the work, that the files can be written without replacing one of `inputs`.
    pub fn check_directory(directory: &Path, inputs: &[impl AsRef<Path>]) -> Result<()> {
        tensor_io::check_output(directory, OutputKind::Directory, inputs)?;
        if directory.is_dir() {
            tensor_io::check_output(directory.join(MODEL_FILE), OutputKind::Model, inputs)?;
            tensor_io::check_output(
                directory.join(FIGURE_DIRECTORY),
                OutputKind::Directory,
                inputs,
            )?;
        }
        Ok(())
    }

    /// Writes the files. The figures of an earlier analysis are removed, and other files stay.
    pub fn write(&self, directory: &Path) -> Result<()> {
        let texts = [
            ("fmax.csv", &self.fmax_table),
            ("openfluor.txt", &self.openfluor),
            ("report.html", &self.html),
        ];
        tensor_io::write_files(directory, texts.map(|(name, text)| (name.into(), text)))?;
        tensor_io::write_model(directory.join(MODEL_FILE), &self.model)?;
        let figures = directory.join(FIGURE_DIRECTORY);
        for path in fs::read_dir(&figures).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            let is_svg =
                path.extension().is_some_and(|extension| extension == "svg") && path.is_file();
            if is_svg && fs::read_to_string(&path).is_ok_and(|text| is_figure(&text)) {
                fs::remove_file(&path)
                    .map_err(|error| tensor_io::Error::from(error).in_file(&path))?;
            }
        }
        write_figures(&figures, &self.html)
    }
}

impl Answer for EemSummary {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        let mut summary = self.input.to_table();
        if !self.corrections.is_empty() {
            summary.row(["corrections", &self.corrections.join(", ")]);
        }
        summary
            .row(["scatter", &self.scatter.map_or("left in".into(), |widths| widths.to_string())]);
        summary.row(["rank", &self.rank.to_string()]);
        summary.row(["relative error", &number(self.relative_error)]);
        summary.row([
            "split-half",
            &self.validation.as_ref().map_or("not run".into(), describe_verdict),
        ]);
        let outliers = first_few(&self.outliers, String::clone);
        summary.row(["outliers", if outliers.is_empty() { "none" } else { &outliers }]);
        summary.row(["seconds", &format!("{:.3}", self.seconds)]);
        if !self.warnings.is_empty() {
            summary.row(["warnings", &warning_kinds(&self.warnings)]);
        }
        let mut peaks = Table::default();
        peaks.row(["component", "excitation (nm)", "emission (nm)"]);
        peaks.first_rows(self.rank, |r| {
            let Peak { component, excitation, emission, secondary_excitation, .. } = &self.peaks[r];
            let others =
                String::from_iter(secondary_excitation.iter().map(|x| format!(" ({x:.0})")));
            vec![component.clone(), format!("{excitation:.0}{others}"), format!("{emission:.0}")]
        });
        let selection =
            self.selection.as_ref().map(|selection| format!("\n{}", describe_selection(selection)));
        format!("{summary}\n{peaks}{}", selection.unwrap_or_default())
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
