//! Files of several named arrays: `.npz`, MAT and HDF5.
//!
//! Each format has one function that walks the file once, reports every array to a [`Scan`], and
//! loads those that are requested. So a compressed struct is inflated once, not once per field.

mod choose;
mod conventions;
mod hdf5;
mod hdf5_dataset;
mod hdf5_storage;
mod mat4;
mod mat5;
mod mat73;
pub(crate) mod mat_writer;
mod matrices;
mod member;
mod netcdf;
pub(crate) mod npz;

use std::path::Path;

use self::choose::{Choice, Scope};
pub(crate) use self::matrices::read_matrices;
pub(crate) use self::member::{Content, Members};
use self::member::{Kind, Member, Scan};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::labels::ModeLabels;
use crate::limits::Budget;
use crate::stack::stack_samples;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Archive {
    Npz,
    Mat4,
    Mat5,
    Mat73,
    Hdf5,
}

impl Archive {
    /// Lists the arrays, with the content of those that satisfy `is_requested`.
    pub fn scan(
        self,
        path: &Path,
        budget: Budget,
        is_requested: &mut dyn FnMut(&Member) -> bool,
    ) -> Result<Members> {
        let mut scan = Scan::new(is_requested, budget);
        match self {
            Self::Npz => npz::scan(path, &mut scan),
            Self::Mat4 => mat4::scan(path, &mut scan),
            Self::Mat5 => mat5::scan(path, &mut scan),
            Self::Mat73 => mat73::scan(path, &mut scan),
            Self::Hdf5 => hdf5::scan(path, &mut scan),
        }?;
        Ok(Members(scan.members))
    }
}

pub(crate) fn read_tensor(
    archive: Archive,
    path: &Path,
    var: Option<&str>,
    budget: Budget,
) -> Result<Dataset> {
    let scope = Scope::new(var, !matches!(archive, Archive::Npz | Archive::Hdf5));
    // The first array that looks like the tensor nearly always is, so it is loaded on the way.
    let mut has_guessed = false;
    let mut members = archive.scan(path, budget, &mut |member| {
        let is_guess = !has_guessed && scope.is_likely_tensor(member);
        has_guessed |= is_guess;
        is_guess || conventions::is_metadata(member)
    })?;

    match scope.choose(&members)? {
        Choice::Array(name) => {
            let is_chosen = |member: &Member| member.name == name;
            if members.numbers(&name).is_none() {
                drop(members);
                members = archive.scan(path, budget, &mut |member| {
                    is_chosen(member) || conventions::is_metadata(member)
                })?;
            }
            let member = members.0.iter_mut().find(|member| is_chosen(member));
            let dataset = member.and_then(take_dataset);
            let dataset =
                dataset.ok_or_else(|| Error::damaged(format!("two arrays are named {name}")))?;
            conventions::apply(dataset, &name, &members, !scope.is_named(&name))
        }
        Choice::Cell(prefix) => {
            drop(members);
            let mut cells =
                archive.scan(path, budget, &mut |cell| cell.name.starts_with(&prefix))?;
            let samples = Vec::from_iter(cells.0.iter_mut().filter_map(take_dataset));
            let budget = budget.reserve(samples.iter().map(Dataset::byte_count).sum())?;
            stack_samples(&&samples[..], ModeLabels::default(), budget)
        }
    }
}

fn take_dataset(member: &mut Member) -> Option<Dataset> {
    let (&Kind::Numbers(dtype), Some(Content::Numbers(tensor))) =
        (&member.kind, member.content.take())
    else {
        return None;
    };
    let mut labels = std::mem::take(&mut member.labels);
    labels.resize(tensor.shape().len(), ModeLabels::default());
    Some(Dataset { tensor, dtype, labels, notes: Vec::new() })
}
