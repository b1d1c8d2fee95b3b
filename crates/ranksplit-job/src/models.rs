//! What is done with models and blocks that are already there.

use std::borrow::Cow;
use std::path::Path;

use ranksplit::cpd::{self, CompareOptions, ModeSet};
use ranksplit::tensor_core::{Kruskal, Layout, Mat, Scalar, Tucker, c64};
use serde::Deserialize;
use serde_json::{Value, json};
use tensor_io::{AnyBlocks, AnyKruskal, AnyTensor, Model};

use crate::alignment::align_related_model;
use crate::field::Field;
use crate::table::number;
use crate::{Answer, Comparison, Result, Table, preprocessing};

/// Runs `$body` with `$pair` bound to the two blocks in their own type.
macro_rules! with_blocks {
    ($blocks:expr, |$pair:ident| $body:expr) => {
        match $blocks {
            AnyBlocks::F32($pair) => $body,
            AnyBlocks::F64($pair) => $body,
            AnyBlocks::C32($pair) => $body,
            AnyBlocks::C64($pair) => $body,
        }
    };
}

/// The options of [`compare_with`].
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CompareSettings {
    /// The modes of the first model to leave out. Their lengths and labels may differ.
    pub skip_mode: ModeSet,
    /// Whether the factor match score leaves out the ratio of the weights.
    pub ignore_weights: bool,
}

/// Matches the components of two models. Either may be complex. The second is aligned to the first.
pub fn compare(first: &Model, second: &Model) -> Result<Comparison> {
    compare_with(first, second, &CompareSettings::default())
}

/// [`compare`] without some modes, or without the weights.
pub fn compare_with(
    first: &Model,
    second: &Model,
    settings: &CompareSettings,
) -> Result<Comparison> {
    let skipped_modes = settings.skip_mode.resolve_modes(first.kruskal.shape().len())?;
    let get_name =
        |model: &Model, mode: usize| model.labels.get(mode).and_then(|axis| axis.name.clone());
    let find_in_second = |&mode: &usize| {
        let name = get_name(first, mode);
        (0..second.labels.len())
            .find(|&other| name.is_some() && get_name(second, other) == name)
            .unwrap_or(mode)
    };
    let second = collapse_modes(second, &Vec::from_iter(skipped_modes.iter().map(find_in_second)))?;
    let first = collapse_modes(first, &skipped_modes)?;
    let second = align_related_model(&second, &first.kruskal.shape(), &first.labels)?;
    let options = CompareOptions { skipped_modes, ignore_weights: settings.ignore_weights };
    Ok(match (&first.kruskal, &second.kruskal) {
        (AnyKruskal::Real(first), AnyKruskal::Real(second)) => {
            cpd::compare_with(first, second, &options)?
        }
        (first, second) => {
            cpd::compare_with(&*c64::model(first)?, &*c64::model(second)?, &options)?
        }
    })
}

/// The model with one unlabelled row of column norms in each of `modes`, so that any two align there.
fn collapse_modes<'a>(model: &'a Model, modes: &[usize]) -> Result<Cow<'a, Model>> {
    fn collapse<W: Field>(kruskal: &Kruskal<W>, modes: &[usize]) -> Result<AnyKruskal> {
        let factors = kruskal.factors().iter().enumerate().map(|(mode, factor)| {
            match modes.contains(&mode) {
                true => Mat::from_fn(1, factor.ncols(), |_, r| W::real(factor.col(r).norm_l2())),
                false => factor.clone(),
            }
        });
        Ok(W::any_model(Kruskal::new(kruskal.weights().to_vec(), factors.collect())?))
    }
    if modes.is_empty() {
        return Ok(Cow::Borrowed(model));
    }
    let kruskal = match &model.kruskal {
        AnyKruskal::Real(kruskal) => collapse(kruskal, modes),
        AnyKruskal::Complex(kruskal) => collapse(kruskal, modes),
    }?;
    let mut labels = model.labels.clone();
    let skipped = labels.iter_mut().enumerate().filter(|(mode, _)| modes.contains(mode));
    skipped.for_each(|(_, axis)| axis.labels = None);
    Ok(Cow::Owned(Model { labels, ..Model::new(kruskal) }))
}

/// The same model with unit columns, falling weights and the stated signs.
pub fn canonical(model: Model) -> Result<Model> {
    let kruskal = match model.kruskal {
        AnyKruskal::Real(kruskal) => AnyKruskal::Real(cpd::canonical(kruskal, &model.nonneg)?),
        AnyKruskal::Complex(kruskal) => AnyKruskal::Complex(cpd::canonical(kruskal, &[])?),
    };
    Ok(Model { kruskal, ..model })
}

/// Forms every entry of a model, in C order, and undoes its preprocessing.
pub fn to_tensor(model: &Model) -> Result<AnyTensor> {
    fn form<W: Field>(kruskal: &Kruskal<W>, model: &Model) -> Result<AnyTensor> {
        let mut tensor = kruskal.to_tensor::<W>(Layout::C)?;
        preprocessing::load(model)?.map(|stored| stored.restore(&mut tensor)).transpose()?;
        Ok(W::any_tensor(tensor))
    }
    match &model.kruskal {
        AnyKruskal::Real(kruskal) => form(kruskal, model),
        AnyKruskal::Complex(kruskal) => form(kruskal, model),
    }
}

/// Takes a model of the rest's core to the coordinates of the tensor that was split.
pub fn lift(blocks: &AnyBlocks, model: &Model) -> Result<Model> {
    fn lift<T: Scalar<Wide: Field>>(rest: &Tucker<T>, model: &AnyKruskal) -> Result<AnyKruskal> {
        Ok(T::Wide::any_model(rest.lift(&*T::Wide::model(model)?)?))
    }
    canonical(Model::new(with_blocks!(blocks, |pair| lift(&pair[1], &model.kruskal))?))
}

/// [`tensor_io::write_blocks`] for blocks of any scalar type.
pub fn write_blocks(path: &Path, blocks: &AnyBlocks) -> Result<()> {
    Ok(with_blocks!(blocks, |pair| tensor_io::write_blocks(path, &pair[0], &pair[1]))?)
}

/// [`tensor_io::write_tensor`] for a tensor of any scalar type.
pub fn write_tensor(path: &Path, tensor: &AnyTensor) -> Result<()> {
    Ok(match tensor {
        AnyTensor::F32(tensor) => tensor_io::write_tensor(path, tensor.view()),
        AnyTensor::F64(tensor) => tensor_io::write_tensor(path, tensor.view()),
        AnyTensor::C32(tensor) => tensor_io::write_tensor(path, tensor.view()),
        AnyTensor::C64(tensor) => tensor_io::write_tensor(path, tensor.view()),
    }?)
}

impl Answer for Comparison {
    fn to_json(&self) -> Value {
        json!(self)
    }

    fn to_text(&self) -> String {
        let modes = self
            .modes
            .iter()
            .flat_map(|mode| [format!("mode {mode}"), format!("mode {mode} (dB)")]);
        let mut table = Table::default();
        table.row(["component".into(), "match".into()].into_iter().chain(modes));
        table.first_rows(self.permutation.len(), |r| {
            let errors =
                self.congruence.iter().zip(&self.angular_error_db).flat_map(|(congruence, db)| {
                    [format!("{:.4}", congruence[r]), format!("{:.1}", db[r])]
                });
            [r.to_string(), self.permutation[r].to_string()].into_iter().chain(errors).collect()
        });
        format!(
            "factor match score {}\n\nthe congruence, and the angular error in dB:\n{table}",
            number(self.factor_match_score)
        )
    }
}
