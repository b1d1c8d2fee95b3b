//! The absorbance spectra of the samples.

use std::path::Path;

use tensor_io::{Cells, TextFile, list_directory};

use crate::error::{Error, Result};
use crate::read::get_stem;
use crate::wavelengths::{PLAUSIBLE, interpolate};

/// Absorbance in a cell of 1 cm, for each of some named samples.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Absorbance {
    spectra: Vec<Spectrum>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Spectrum {
    name: String,
    /// Ascending.
    wavelengths: Vec<f64>,
    values: Vec<f64>,
}

impl Absorbance {
    /// Adds the spectrum of a sample, as pairs of a wavelength in nm and an absorbance. Pairs that
    /// are not finite are skipped.
    pub fn insert(&mut self, sample: &str, points: impl IntoIterator<Item = (f64, f64)>) {
        let mut points = Vec::from_iter(points.into_iter().filter(|(x, y)| (x + y).is_finite()));
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (wavelengths, values) = points.into_iter().unzip();
        self.spectra.push(Spectrum { name: sample.into(), wavelengths, values });
    }

    /// Reads a text table with the wavelength in its first column, and a column named after each
    /// sample; or a directory of two-column files that are named after the samples.
    pub fn read(path: &Path, encoding: Option<&str>) -> Result<Self> {
        let is_directory = path.is_dir();
        let paths = if is_directory { list_directory(path)? } else { vec![path.to_owned()] };
        let mut absorbance = Self::default();
        for path in paths {
            let mut read = || {
                let file = TextFile::open(&path, encoding)?;
                absorbance
                    .insert_table(file.read_cells(None)?, is_directory.then(|| get_stem(&path)))
            };
            read().map_err(|error| error.in_file(&path))?;
        }
        Ok(absorbance)
    }

    /// With a `sample`, the table holds only its spectrum.
    fn insert_table(
        &mut self,
        cells: Cells,
        sample: Option<String>,
    ) -> std::result::Result<(), tensor_io::Error> {
        let is_data = |&row: &usize| {
            cells.get_width(row) > 1
                && cells.get_number(row, 0).is_some_and(|x| PLAUSIBLE.contains(&x))
        };
        let Some(first) = (0..cells.row_count()).find(is_data) else {
            return Err(cells.reject(0, "no row starts with a wavelength and an absorbance"));
        };
        let rows = Vec::from_iter((first..cells.row_count()).filter(is_data));
        let names = match (sample, first.checked_sub(1)) {
            (Some(_), _) if cells.get_width(first) > 2 => {
                return Err(cells.reject(
                    first,
                    "a sample's file needs two columns: the wavelength and the absorbance",
                ));
            }
            (Some(sample), _) => vec![sample],
            (None, Some(header)) if cells.get_width(header) > 1 => {
                let names =
                    (1..cells.get_width(header)).map(|column| cells.parse_label(header, column));
                names.collect::<std::result::Result<_, _>>()?
            }
            (None, _) => vec![String::new(); cells.get_width(first) - 1],
        };
        for (column, name) in (1..).zip(names) {
            let parse_point =
                |&row: &usize| Ok((cells.parse_value(row, 0)?, cells.parse_value(row, column)?));
            let points = rows
                .iter()
                .map(parse_point)
                .collect::<std::result::Result<Vec<_>, tensor_io::Error>>()?;
            self.insert(&name, points);
        }
        cells.finish()
    }

    /// The spectrum of each of `samples`, by its name, in any letter case if no name is equal.
    pub(crate) fn match_samples(&self, samples: &[String]) -> Result<Vec<&Spectrum>> {
        if let ([spectrum], [_]) = (&self.spectra[..], samples) {
            return Ok(vec![spectrum]);
        }
        let find = |sample: &String| {
            let list_matches = |is_match: &dyn Fn(&str) -> bool| {
                Vec::from_iter(self.spectra.iter().filter(|s| is_match(&s.name)))
            };
            let mut matches = list_matches(&|name| name == sample);
            if matches.is_empty() {
                matches = list_matches(&|name| name.to_lowercase() == sample.to_lowercase());
            }
            match matches[..] {
                [spectrum] => Ok(spectrum),
                _ => Err(Error::invalid_option(
                    "absorbance",
                    format!(
                        "needs one column or file named after each sample, and has {} for {sample:?}",
                        matches.len()
                    ),
                )),
            }
        };
        samples.iter().map(find).collect()
    }
}

impl Spectrum {
    /// The absorbance at each of `wavelengths`.
    pub fn resample(&self, wavelengths: &[f64]) -> Result<Vec<f64>> {
        let resample_at = |&wavelength: &f64| {
            interpolate(&self.wavelengths, |index| self.values[index], wavelength).ok_or_else(|| {
                let detail = format!(
                    "does not reach {wavelength} nm for {:?}; select the emission and excitation that it covers",
                    self.name
                );
                Error::invalid_option("absorbance", detail)
            })
        };
        wavelengths.iter().map(resample_at).collect()
    }
}
