//! CP models to and from files.

mod arrays;
mod directory;
mod kruskal;

use std::path::Path;

pub use self::directory::format_table;
pub use self::kruskal::{AnyKruskal, Model};
use crate::atomic::{write_directory, write_file};
use crate::error::{Result, reject, with_path};
use crate::format::Format;
use crate::output::{OutputKind, Target, check_model_directory, is_model_file};
use crate::text::TextSource;
use crate::tns;

/// Reads a model from `.npz`, `.mat`, `.tns`, or a directory of CSV files.
pub fn read_model(path: impl AsRef<Path>) -> Result<Model> {
    let path = path.as_ref();
    with_path(path, || {
        let model = match (!path.is_dir()).then(|| Format::detect(path)).transpose()? {
            None => directory::read(path)?,
            Some(Format::Archive(archive)) => arrays::read(archive, path)?,
            Some(Format::Tns) => {
                let (weights, factors) = tns::read_model(&TextSource::from_file(path, None)?)?;
                Model::new(AnyKruskal::from_arrays(&weights, &factors)?)
            }
            Some(_) => reject!("this is not a model, which is .npz, .mat, .tns or a directory"),
        };
        model.validate()?;
        Ok(model)
    })
}

/// Writes a model as `.npz`, `.mat` or `.tns` by the ending of `path`, or as a directory of CSV files
/// if it ends in `/`. The `.tns` format holds no labels or non-negative modes, and rejects
/// complex numbers and extensions.
pub fn write_model(path: impl AsRef<Path>, model: &Model) -> Result<()> {
    let path = path.as_ref();
    with_path(path, || {
        let target = match model.kruskal {
            _ if !model.extensions.is_empty() => OutputKind::ExtendedModel.get_target(path)?,
            AnyKruskal::Real(_) => OutputKind::Model.get_target(path)?,
            AnyKruskal::Complex(_) => OutputKind::ComplexModel.get_target(path)?,
        };
        model.validate()?;
        let (weights, factors) = (model.kruskal.weights(), model.kruskal.factor_arrays()?);
        match target {
            Target::Directory => {
                check_model_directory(path)?;
                write_directory(path, &is_model_file, &|new| directory::write(new, model, &factors))
            }
            Target::Mat => write_file(path, &mut |out| arrays::write_mat(out, model, &factors)),
            Target::Tns => write_file(path, &mut |out| tns::write_model(out, weights, &factors)),
            _ => write_file(path, &mut |out| arrays::write_npz(out, model, &factors)),
        }
    })
}
