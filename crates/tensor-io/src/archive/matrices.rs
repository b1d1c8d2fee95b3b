//! Finds matrices of any shapes among a file's arrays.

use std::collections::HashSet;
use std::path::Path;

use super::choose::{Choice, Scope};
use super::member::{Kind, Member};
use super::{Archive, conventions, take_dataset};
use crate::error::Result;
use crate::labels::ModeLabels;
use crate::limits::Budget;
use crate::slices::Matrices;

/// The elements of the only cell array that has matrices, or else all matrices. There are none if
/// the file has a tensor or a single matrix, or leaves a choice.
pub(crate) fn read_matrices(
    archive: Archive,
    path: &Path,
    var: Option<&str>,
    budget: Budget,
) -> Result<Option<Matrices>> {
    let is_matlab = !matches!(archive, Archive::Npz | Archive::Hdf5);
    let scope = Scope::new(var, is_matlab);
    let members = archive.scan(path, budget, &mut conventions::is_metadata)?;
    let candidates = || members.0.iter().filter(|member| scope.contains(&member.name));
    let get_cell = |member: &Member| Some(member.name.rsplit_once('{')?.0.to_owned());
    let matrices = || candidates().filter(|member| member.is_matrix_or_more());
    let cells: HashSet<_> = matrices().filter_map(get_cell).collect();
    let has_single_choice = matches!(scope.choose(&members), Ok(Choice::Array(_)));
    if candidates().any(Member::is_tensor) || cells.len() > 1 || has_single_choice {
        return Ok(None);
    }

    // MATLAB stores vectors as matrices, so outside a cell array they are no slices.
    let is_slice = |member: &Member| match cells.iter().next() {
        Some(cell) => get_cell(member).as_ref() == Some(cell),
        None => member.shape.len() == 2 && (!is_matlab || member.is_matrix_or_more()),
    };
    let mut is_requested = |member: &Member| {
        scope.contains(&member.name) && matches!(member.kind, Kind::Numbers(_)) && is_slice(member)
    };
    let mut members = archive.scan(path, budget, &mut is_requested)?;
    let loaded = members
        .0
        .iter_mut()
        .filter_map(|member| Some((take_dataset(member)?, member.name.clone())));
    let (datasets, names): (Vec<_>, _) = loaded.unzip();
    let slice_mode = ModeLabels::for_samples(names);
    Ok((!datasets.is_empty()).then_some(Matrices { datasets, slice_mode, notes: Vec::new() }))
}
