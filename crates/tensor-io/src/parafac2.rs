//! PARAFAC2 models to and from `.npz` files.

use std::path::Path;

use foldhash::HashMap;
use tensor_core::{Layout, Mat, TensorView};

use crate::any::from_matrix;
use crate::archive::{Archive, Content, npz};
use crate::atomic::write_file;
use crate::error::{Result, reject, with_path};
use crate::format::Format;
use crate::labels::{ModeLabels, check_labels};
use crate::limits::Budget;
use crate::output::OutputKind;
use crate::slices::SliceLabels;
use crate::version::BASE_VERSION;

/// A PARAFAC2 model as files hold it: slice `k` is
/// `profiles[k] · diag(weights ∘ scores[k, :]) · loadingsᵀ`.
#[derive(Debug, Clone, PartialEq)]
pub struct Parafac2Model {
    /// One for each component.
    pub weights: Vec<f64>,
    /// Slices by components, stored as `factor_0`.
    pub scores: Mat<f64>,
    /// Rows by components, stored as `profiles_0`, `profiles_1`, ….
    pub profiles: Vec<Mat<f64>>,
    /// Columns by components, stored as `factor_2`.
    pub loadings: Mat<f64>,
    /// The labels of the slices.
    pub labels: SliceLabels,
    /// The modes that were kept non-negative.
    pub nonneg: Vec<usize>,
}

impl Parafac2Model {
    /// Checks that the labels fit the matrices.
    pub fn check_labels(&self) -> Result<()> {
        check_labels(&self.labels.modes, &[self.scores.nrows(), 0, self.loadings.nrows()])?;
        for (index, (labels, profiles)) in self.labels.rows.iter().zip(&self.profiles).enumerate() {
            if let Some(count) =
                labels.as_ref().map(Vec::len).filter(|&count| count != profiles.nrows())
            {
                reject!("slice {index} has {} rows, but {count} row labels", profiles.nrows());
            }
        }
        Ok(())
    }
}

/// Writes a PARAFAC2 model as `.npz`.
pub fn write_parafac2_model(path: impl AsRef<Path>, model: &Parafac2Model) -> Result<()> {
    let (path, SliceLabels { modes, rows }) = (path.as_ref(), &model.labels);
    with_path(path, || OutputKind::Parafac2Model.get_target(path).and(model.check_labels()))?;
    write_file(path, &mut |out| {
        let mut archive = npz::Writer::new(out);
        archive.integers("format_version", &[], &[BASE_VERSION])?;
        archive.numbers(
            "weights",
            TensorView::new(&model.weights, &[model.weights.len()], Layout::C)?.into(),
        )?;
        let profiles =
            model.profiles.iter().enumerate().map(|(k, matrix)| (format!("profiles_{k}"), matrix));
        for (name, matrix) in
            [("factor_0".into(), &model.scores), ("factor_2".into(), &model.loadings)]
                .into_iter()
                .chain(profiles)
        {
            archive.numbers(&name, from_matrix(matrix)?.view().into())?;
        }
        if modes.iter().any(|mode| mode.name.is_some()) {
            archive.text(
                "mode_names",
                &modes.each_ref().map(|mode| mode.name.clone().unwrap_or_default()),
            )?;
        }
        let of_modes =
            modes.iter().enumerate().map(|(mode, axis)| (format!("labels_{mode}"), &axis.labels));
        let of_rows =
            rows.iter().enumerate().map(|(k, labels)| (format!("row_labels_{k}"), labels));
        for (name, labels) in of_modes.chain(of_rows) {
            labels.iter().try_for_each(|labels| archive.text(&name, labels))?;
        }
        if !model.nonneg.is_empty() {
            archive.integers("nonneg", &[model.nonneg.len()], &model.nonneg)?;
        }
        archive.finish()
    })
}

/// Reads a PARAFAC2 model from `.npz`.
pub fn read_parafac2_model(path: impl AsRef<Path>) -> Result<Parafac2Model> {
    let path = path.as_ref();
    with_path(path, || {
        if path.is_dir() || !matches!(Format::detect(path)?, Format::Archive(Archive::Npz)) {
            reject!("this is not a PARAFAC2 model, which is a .npz file");
        }
        let members =
            Archive::Npz.scan(path, Budget::UNLIMITED, &mut |member| member.shape.len() <= 2)?;
        members.get_version()?;
        let nonneg = match members.indices("nonneg") {
            None if members.names().any(|name| name == "nonneg") => {
                reject!("nonneg is no list of modes")
            }
            modes => modes.unwrap_or_default(),
        };
        let mode_names = members.labels("mode_names").unwrap_or_default();
        let modes = std::array::from_fn(|mode| ModeLabels {
            name: mode_names.get(mode).filter(|name| !name.is_empty()).cloned(),
            labels: members.labels(&format!("labels_{mode}")).filter(|_| mode != 1),
        });

        let contents: HashMap<_, _> = members.list_contents().collect();
        let get_array = |name: &str| match contents.get(name) {
            Some(Content::Numbers(array)) if !array.scalar_type().is_complex() => Ok(array.raw()),
            _ => reject!(
                "this is not a PARAFAC2 model: it has no array of real numbers named {name}"
            ),
        };
        let get_row_labels = |k| match contents.get(format!("row_labels_{k}").as_str()) {
            Some(Content::Text(labels)) => Some(labels.clone()),
            _ => None,
        };
        let scores: Mat<f64> = get_array("factor_0")?.to_matrix()?;
        let profiles =
            (0..scores.nrows()).map(|k| get_array(&format!("profiles_{k}"))?.to_matrix());
        let model = Parafac2Model {
            weights: get_array("weights")?.reals().collect(),
            profiles: profiles.collect::<Result<_>>()?,
            loadings: get_array("factor_2")?.to_matrix()?,
            labels: SliceLabels { modes, rows: (0..scores.nrows()).map(get_row_labels).collect() },
            scores,
            nonneg,
        };
        model.check_labels().map(|()| model)
    })
}
