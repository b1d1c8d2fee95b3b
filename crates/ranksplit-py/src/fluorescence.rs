//! The steps of a fluorescence analysis, and the whole of it.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use ranksplit_job::eem::{self, Absorbance, AxisRanges, Corrections, Eems, Scatter};
use ranksplit_job::tensor_io::{Dataset, ReadOptions};
use ranksplit_job::{self as job, EemFiles};

use crate::arrays::to_arrays;
use crate::calls::{Call, run_to_completion, work};
use crate::convert::{
    self, AnswerParts, ModelParts, Object, answer_parts, exception, model_parts, parse_settings,
};
use crate::inputs::{ArrayParts, DatasetParts, share, to_parts};

/// An array with its labels and its notes.
type EemParts<'py> = (ArrayParts<'py>, Vec<String>);
/// The model, the table of Fmax, the OpenFluor file and the page.
type FileParts<'py> = (ModelParts<'py>, String, String, String);

#[derive(FromPyObject)]
pub enum EemSource<'py> {
    Array(EemParts<'py>),
    Paths(Vec<PathBuf>),
}

#[derive(FromPyObject)]
pub enum AbsorbanceSource {
    /// A path, and the encoding of its text.
    Path(PathBuf, Option<String>),
    /// The name, the wavelengths and the values of each sample.
    Spectra(Vec<(String, Vec<f64>, Vec<f64>)>),
}

impl AbsorbanceSource {
    fn load(self) -> eem::Result<Absorbance> {
        let spectra = match self {
            Self::Path(path, encoding) => return Absorbance::read(&path, encoding.as_deref()),
            Self::Spectra(spectra) => spectra,
        };
        let mut absorbance = Absorbance::default();
        for (name, wavelengths, values) in spectra {
            absorbance.insert(&name, wavelengths.into_iter().zip(values));
        }
        Ok(absorbance)
    }
}

fn copy_dataset((array, notes): EemParts) -> PyResult<Dataset> {
    Ok(Dataset { notes, ..share(array)?.to_dataset().map_err(exception)? })
}

/// For samples that [`load_eems`] has arranged.
fn convert_eems(py: Python, samples: EemParts) -> PyResult<Eems> {
    let dataset = copy_dataset(samples)?;
    work(py, move || Ok(Eems::from_dataset(&dataset, &AxisRanges::default())?))
}

/// Returns the samples after `step`, and its result.
fn run_step<'py, T: Send + 'static>(
    py: Python<'py>,
    samples: EemParts<'py>,
    step: impl FnOnce(&mut Eems) -> eem::Result<T> + Send + 'static,
) -> PyResult<(DatasetParts<'py>, T)> {
    let mut eems = convert_eems(py, samples)?;
    let (result, eems) = work(py, move || Ok((step(&mut eems)?, eems)))?;
    Ok((to_parts(py, eems.into_dataset())?, result))
}

/// With `samples`, the source is their blank. Of `options`, an array uses only the selections.
#[pyfunction]
pub fn load_eems<'py>(
    py: Python<'py>,
    source: EemSource<'py>,
    options: Bound<'py, PyDict>,
    ranges: Bound<'py, PyDict>,
    samples: Option<EemParts<'py>>,
) -> PyResult<DatasetParts<'py>> {
    let (options, ranges): (ReadOptions, AxisRanges) =
        (parse_settings(&options)?, parse_settings(&ranges)?);
    let samples = samples.map(|samples| convert_eems(py, samples)).transpose()?;
    let eems = match source {
        EemSource::Paths(paths) => work(py, move || {
            job::read_within(&options, None, |options| {
                Ok(match &samples {
                    Some(samples) => eem::read_blank(&paths, options, &ranges, samples)?,
                    None => eem::read_eems(&paths, options, &ranges)?,
                })
            })
        }),
        EemSource::Array(parts) => {
            let dataset = copy_dataset(parts)?;
            work(py, move || {
                Ok(match &samples {
                    Some(samples) => Eems::from_blank(&dataset, &ranges, samples)?,
                    None => Eems::from_dataset(&dataset, &ranges)?
                        .select(&options.select, &options.exclude)?,
                })
            })
        }
    }?;
    to_parts(py, eems.into_dataset())
}

#[pyfunction]
pub fn correct_inner_filter<'py>(
    py: Python<'py>,
    samples: EemParts<'py>,
    absorbance: AbsorbanceSource,
) -> PyResult<DatasetParts<'py>> {
    Ok(run_step(py, samples, |eems| eems.correct_inner_filter(&absorbance.load()?))?.0)
}

#[pyfunction]
pub fn subtract_blank<'py>(
    py: Python<'py>,
    samples: EemParts<'py>,
    blank: EemParts<'py>,
) -> PyResult<DatasetParts<'py>> {
    let blank = convert_eems(py, blank)?;
    Ok(run_step(py, samples, move |eems| eems.subtract_blank(&blank))?.0)
}

#[pyfunction]
pub fn convert_to_raman_units<'py>(
    py: Python<'py>,
    samples: EemParts<'py>,
    blank: EemParts<'py>,
) -> PyResult<DatasetParts<'py>> {
    let blank = convert_eems(py, blank)?;
    Ok(run_step(py, samples, move |eems| eems.convert_to_raman_units(&blank))?.0)
}

#[pyfunction]
pub fn measure_scatter(py: Python, samples: EemParts) -> PyResult<[f64; 4]> {
    let eems = convert_eems(py, samples)?;
    work(py, move || Ok(eems.measure_scatter().0))
}

#[pyfunction]
pub fn remove_scatter<'py>(
    py: Python<'py>,
    samples: EemParts<'py>,
    scatter: &str,
) -> PyResult<DatasetParts<'py>> {
    let scatter: Scatter = scatter.parse().map_err(exception)?;
    let step = move |eems: &mut Eems| {
        scatter.resolve_widths(eems).into_iter().for_each(|widths| eems.remove_scatter(widths));
        Ok(())
    };
    Ok(run_step(py, samples, step)?.0)
}

#[pyfunction]
pub fn normalize_eems<'py>(
    py: Python<'py>,
    samples: EemParts<'py>,
) -> PyResult<(DatasetParts<'py>, Vec<f64>)> {
    run_step(py, samples, |eems| Ok(eems.normalize()))
}

/// Returns Fmax, the files and the summary.
#[pyfunction]
pub fn analyze_eems<'py>(
    py: Python<'py>,
    samples: EemParts<'py>,
    blank: Option<EemParts<'py>>,
    absorbance: Option<AbsorbanceSource>,
    settings: Bound<'py, PyDict>,
    title: String,
    call: Call<'py>,
) -> PyResult<(Object<'py>, FileParts<'py>, AnswerParts<'py>)> {
    let (settings, max_memory) = (parse_settings(&settings)?, call.get_max_memory()?);
    let (eems, blank) =
        (convert_eems(py, samples)?, blank.map(|blank| convert_eems(py, blank)).transpose()?);
    let (fmax, files, summary) = call.run(py, move |control| {
        let absorbance = absorbance.map(AbsorbanceSource::load).transpose()?;
        job::analyze_eems(
            (eems, Corrections { absorbance, blank }),
            &settings,
            &title,
            max_memory,
            control,
        )
    })?;
    let EemFiles { model, fmax_table, openfluor, html } = files;
    let files = (model_parts(py, model)?, fmax_table, openfluor, html);
    Ok((to_arrays(py, &[fmax]).remove(0), files, answer_parts(py, &summary)?))
}

#[pyfunction]
pub fn save_eem_files(py: Python, directory: PathBuf, files: FileParts) -> PyResult<()> {
    let (model, fmax_table, openfluor, html) = files;
    let files = EemFiles { model: convert::model(model)?, fmax_table, openfluor, html };
    run_to_completion(py, || {
        EemFiles::check_directory(&directory, &[] as &[PathBuf])?;
        files.write(&directory)
    })
}
