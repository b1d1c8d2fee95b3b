//! Output paths: their formats, and their check before the work.

use std::fs;
use std::io::Write;
use std::path::{Path, is_separator};

use tensor_core::{Scalar, TensorView};

use crate::any::Raw;
use crate::archive::mat_writer::{self, Value};
use crate::archive::npz;
use crate::atomic::{
    create_temporary_file, get_parent, is_read_only, resolve_destination, write_file,
};
use crate::error::{ErrorKind, Result, reject, with_path};
use crate::extensions::ExtensionKey;
use crate::file::get_extension;
use crate::listing::list_samples;
use crate::{npy, tns};

pub(crate) const WEIGHTS_FILE: &str = "weights.csv";
pub(crate) const MODES_FILE: &str = "modes.csv";

/// What an output will hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OutputKind {
    /// `.npy`, `.npz`, `.mat` or `.tns`.
    Tensor,
    /// `.npz`, `.mat`, `.tns`, or a directory of CSV files, named with a final `/`.
    Model,
    /// As a model, but not `.tns`, which has no complex numbers.
    ComplexModel,
    /// As a model, but not `.tns`, which has no [extensions](crate::Extension).
    ExtendedModel,
    /// `.npz`.
    Blocks,
    /// `.npz`.
    Parafac2Model,
    /// `.html` or `.htm`.
    Page,
    /// A directory of any name, for [`write_files`]. Its other files stay.
    Directory,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Npy,
    Npz,
    Mat,
    Tns,
    Html,
    Directory,
}

impl OutputKind {
    /// The format that `path` asks for.
    pub(crate) fn get_target(self, path: &Path) -> Result<Target> {
        use Target::*;
        let (allowed, rule): (&[Target], _) = match self {
            Self::Tensor => (&[Npy, Npz, Mat, Tns], "a tensor ends in .npy, .npz, .mat or .tns"),
            Self::Model => (
                &[Npz, Mat, Tns, Directory],
                "a model ends in .npz, .mat, .tns, or / for a directory",
            ),
            Self::ComplexModel => {
                (&[Npz, Mat, Directory], "a complex model ends in .npz, .mat, or / for a directory")
            }
            Self::ExtendedModel => (
                &[Npz, Mat, Directory],
                "a model with preprocessing or constraints ends in .npz, .mat, or / for a directory",
            ),
            Self::Blocks => (&[Npz], "a blocks file ends in .npz"),
            Self::Directory => return Ok(Directory),
            Self::Parafac2Model => (&[Npz], "a PARAFAC2 model ends in .npz"),
            Self::Page => (&[Html], "a page ends in .html"),
        };
        let target = match get_extension(path).as_str() {
            _ if path.to_string_lossy().ends_with(is_separator) => Some(Directory),
            "npy" => Some(Npy),
            "npz" => Some(Npz),
            "mat" => Some(Mat),
            "tns" => Some(Tns),
            "html" | "htm" => Some(Html),
            _ => path.is_dir().then_some(Directory),
        };
        match target.filter(|target| allowed.contains(target)) {
            Some(target) => Ok(target),
            None => reject!("the name of {rule}"),
        }
    }
}

/// Checks, before any long work, that `path` has a known ending, that its directory exists and takes
/// files, and that writing it would replace none of the `inputs`, by whatever name or link.
pub fn check_output(
    path: impl AsRef<Path>,
    kind: OutputKind,
    inputs: &[impl AsRef<Path>],
) -> Result<()> {
    let (path, inputs) = (path.as_ref(), inputs.iter().map(AsRef::as_ref));
    with_path(path, || {
        let is_directory = kind.get_target(path)? == Target::Directory;
        let is_model_directory = is_directory && kind != OutputKind::Directory;
        let same =
            |other: &Path| path.exists() && same_file::is_same_file(path, other).unwrap_or(false);
        // Opening a pipe or a device to compare it could block.
        let comparable = |path: &Path| path.is_file() || path.is_dir();
        for input in inputs.filter(|input| comparable(input) && comparable(path)) {
            let samples = list_samples(input).map(|listing| listing.samples).unwrap_or_default();
            let inside = is_model_directory && same(get_parent(&fs::canonicalize(input)?));
            if same(input) || inside || samples.iter().any(|sample| same(sample)) {
                return Err(ErrorKind::ReplacesInput { input: input.to_owned() }.into());
            }
        }
        let destination = resolve_destination(path, is_directory)?;
        if is_model_directory {
            check_model_directory(&destination)?;
        }
        let is_filled_in_place = kind == OutputKind::Directory && destination.exists();
        create_temporary_file(&if is_filled_in_place {
            destination.join("probe")
        } else {
            destination
        })
        .map(drop)
    })
}

/// Checks, before any long work, that the format of `path` can hold an array of `byte_count` bytes:
/// a tensor, or all the factors of a model.
pub fn check_output_size(path: impl AsRef<Path>, byte_count: usize) -> Result<()> {
    let path = path.as_ref();
    match OutputKind::Model.get_target(path) {
        Ok(Target::Mat) => with_path(path, || mat_writer::check_size("the output", byte_count)),
        _ => Ok(()),
    }
}

/// Whether `name` is `factor_0`, `factor_1`, ….
pub(crate) fn is_factor(name: &str) -> bool {
    name.strip_prefix("factor_").is_some_and(|mode| mode.parse::<usize>().is_ok())
}

pub(crate) fn is_factor_file(path: &Path) -> bool {
    get_extension(path) == "csv"
        && is_factor(&path.file_stem().unwrap_or_default().to_string_lossy())
}

/// The extension that a file of a model's directory holds, if any.
pub(crate) fn get_extension_key(path: &Path) -> Option<ExtensionKey> {
    path.file_stem()?.to_str()?.parse().ok().filter(|_| get_extension(path) == "csv")
}

pub(crate) fn is_model_file(path: &Path) -> bool {
    path.is_file()
        && (is_factor_file(path)
            || get_extension_key(path).is_some()
            || path.ends_with(WEIGHTS_FILE)
            || path.ends_with(MODES_FILE))
}

/// Checks that an existing directory holds only writable model files, and file managers' metadata.
pub(crate) fn check_model_directory(directory: &Path) -> Result<()> {
    const METADATA_FILES: [&str; 4] = [".DS_Store", ".directory", "Thumbs.db", "desktop.ini"];
    if !directory.is_dir() {
        return Ok(());
    }
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_metadata = METADATA_FILES.contains(&&*name) || name.starts_with("._");
        if is_model_file(&path) && is_read_only(&path) {
            reject!("the directory holds {name}, which is read-only");
        }
        if !is_model_file(&path) && !(is_metadata && path.is_file()) {
            reject!("the directory holds {name}, which is no part of a model; name a new one");
        }
    }
    Ok(())
}

/// Writes a tensor as `.npy`, `.npz`, `.mat` or `.tns`, by the ending of `path`. In `.npz` and
/// `.mat` its name is `X`.
pub fn write_tensor<T: Scalar>(path: impl AsRef<Path>, tensor: TensorView<T>) -> Result<()> {
    write_raw(path.as_ref(), tensor.into())
}

fn write_raw(path: &Path, tensor: Raw) -> Result<()> {
    let target = with_path(path, || OutputKind::Tensor.get_target(path))?;
    write_file(path, &mut |out| match target {
        Target::Npz => {
            let mut archive = npz::Writer::new(out);
            archive.numbers("X", tensor)?;
            archive.finish()
        }
        Target::Mat => mat_writer::write(out, &[("X".into(), Value::Numbers(tensor))]),
        Target::Tns => tns::write_tensor(out, tensor),
        _ => Ok(npy::write(out, tensor)?),
    })
}

/// Writes a file that appears whole or not at all.
pub fn write_bytes(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    write_file(path.as_ref(), &mut |out| Ok(out.write_all(bytes)?))
}

/// Writes each named text into `directory`, which is created if its parent exists.
pub fn write_files(
    directory: impl AsRef<Path>,
    files: impl IntoIterator<Item = (String, impl AsRef<str>)>,
) -> Result<()> {
    let path = directory.as_ref();
    with_path(path, || Ok(fs::create_dir_all(resolve_destination(path, true)?)?))?;
    files
        .into_iter()
        .try_for_each(|(name, text)| write_bytes(path.join(name), text.as_ref().as_bytes()))
}
