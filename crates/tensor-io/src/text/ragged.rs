//! A keyed table as matrices: one for each label of the first key, with the rows that it has.
//! Slices may share none of their rows, so the table is never formed as a tensor.

use tensor_core::{Layout, Tensor};

use super::keyed::KeyedTable;
use crate::any::AnyTensor;
use crate::dataset::Dataset;
use crate::error::{ErrorKind, Result};
use crate::labels::ModeLabels;
use crate::limits::check_density;
use crate::slices::Matrices;

/// `keyed` must have three modes.
pub(super) fn read(mut keyed: KeyedTable) -> Result<Matrices> {
    let (labels, shape, _) = keyed.arrange()?;
    let ([slice_mode, row_mode, column_mode], &[_, row_count, column_count]) =
        (&labels[..], &shape[..])
    else {
        unreachable!("the caller has counted the modes")
    };
    // Each combination of the first two keys, as its offset in a tensor of them.
    let mut pairs = Vec::new();
    keyed.for_each_row(|keys, row| {
        let mut get_index = |mode: usize| {
            keys[mode]
                .find(row)
                .map(|level| keys[mode].indices[level])
                .ok_or(ErrorKind::FileChanged)
        };
        let pair = get_index(0)? * row_count + get_index(1)?;
        if pairs.last() != Some(&pair) {
            pairs.push(pair);
        }
        Ok(())
    })?;
    pairs.sort_unstable();
    pairs.dedup();

    let stacked_shape = [pairs.len(), column_count];
    check_density(&stacked_shape, (keyed.row_count * keyed.value_columns.len()) as u64, "values")?;
    let run_length = column_count / keyed.value_columns.len();
    let stacked = keyed.collect_values(&stacked_shape, |offset| {
        let row = pairs.binary_search(&(offset / run_length)).ok()?;
        Some(row * run_length + offset % run_length)
    })?;

    let (mut rest, names) = (stacked.data(), row_mode.labels.as_deref().unwrap_or_default());
    let create_matrix = |pairs: &[usize]| {
        let entries = rest.split_off(..pairs.len() * column_count).expect("a row for each pair");
        let tensor = Tensor::new(entries.to_vec(), &[pairs.len(), column_count], Layout::C)?;
        let labels = Some(pairs.iter().map(|pair| names[pair % row_count].clone()).collect());
        let labels = vec![ModeLabels { name: row_mode.name.clone(), labels }, column_mode.clone()];
        Ok(Dataset { labels, ..Dataset::new(AnyTensor::F64(tensor)) })
    };
    let slices = pairs.chunk_by(|a, b| a / row_count == b / row_count).map(create_matrix);
    Ok(Matrices {
        datasets: slices.collect::<Result<_>>()?,
        slice_mode: slice_mode.clone(),
        notes: keyed.list_notes(),
    })
}
