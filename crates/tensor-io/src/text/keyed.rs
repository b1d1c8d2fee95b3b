//! A table whose key columns are modes. With one value column it is a long table, and several
//! value columns form a last mode.
//!
//! The text is read once for the labels and once for the values, so that nothing is kept per row.

use tensor_core::{Layout, Tensor};

use super::cell::{Cell, find_invalid_label, respell_numbers};
use super::heading::Heading;
use super::key::{Key, Level};
use super::origins::Origins;
use super::row::Row;
use super::table::{Table, check_width};
use crate::any::{AnyTensor, allocate_zeros};
use crate::dataset::Dataset;
use crate::error::{Error, ErrorKind, Result, format_list, quote, reject};
use crate::labels::ModeLabels;
use crate::limits::{Budget, check_density, entry_count};

/// The memory of a distinct label: its level, its entries in the hash maps, and its strings.
const LEVEL_BYTES: usize = 500;

pub(super) struct KeyedTable<'a> {
    pub table: &'a Table<'a>,
    pub heading: &'a Heading,
    has_header: bool,
    pub keys: Vec<Key>,
    pub value_columns: Vec<usize>,
    /// Those that are left out without an option asking for it.
    pub ignored_columns: Vec<usize>,
    pub row_count: usize,
    budget: Budget,
}

impl<'a> KeyedTable<'a> {
    /// Collects the labels of the key columns.
    pub fn scan(
        (table, heading, has_header): (&'a Table, &'a Heading, bool),
        key_columns: &[usize],
        value_columns: Vec<usize>,
        budget: Budget,
    ) -> Result<Self> {
        let keys = key_columns
            .iter()
            .map(|&column| Key::new(column, heading.refer_to(column, has_header)));
        let mut keyed = Self {
            table,
            heading,
            has_header,
            keys: keys.collect(),
            value_columns,
            ignored_columns: Vec::new(),
            row_count: 0,
            budget,
        };
        let (mut row_count, mut budget) = (0, budget);
        keyed.for_each_row(|keys, row| {
            row_count += 1;
            for key in keys {
                let level = key.add(row);
                if key.levels[level].row_count == 1 {
                    budget = budget.reserve(LEVEL_BYTES + 4 * key.levels[level].cell.len())?;
                }
            }
            Ok(())
        })?;
        if row_count == 0 {
            reject!("it has a header and no values");
        }
        Ok(Self { row_count, budget, ..keyed })
    }

    pub fn for_each_row(
        &mut self,
        mut visit: impl FnMut(&mut [Key], &Row) -> Result<()> + Send,
    ) -> Result<()> {
        let last_used = self.heading.columns.last().map_or(0, |column| column + 1);
        let width = if self.has_header { self.heading.row.extent() } else { last_used };
        let start = self.heading.get_data_start(self.table, self.has_header);
        self.table.for_each_row(start, |row| {
            check_width(row, width, width)?;
            visit(&mut self.keys, row)
        })
    }

    pub fn count_modes(&self) -> usize {
        self.keys.len() + usize::from(self.value_columns.len() > 1)
    }

    pub fn read(mut self) -> Result<(Dataset, Origins)> {
        let (labels, shape, origins) = self.arrange()?;
        check_density(&shape, (self.row_count * self.value_columns.len()) as u64, "values")?;
        let tensor = AnyTensor::F64(self.collect_values(&shape, Some)?);
        Ok((Dataset { labels, notes: self.list_notes(), ..Dataset::new(tensor) }, origins))
    }

    /// Fixes the order of each mode. Returns the labels, the shape, and where each label stands.
    pub fn arrange(&mut self) -> Result<(Vec<ModeLabels>, Vec<usize>, Origins)> {
        let (table, heading) = (self.table, self.heading);
        let parse_name = |column: usize| match self.has_header {
            true => table
                .parse_label(heading.row.cell(column))
                .map_err(|error| table.locate(error, &heading.row)),
            false => Ok(String::new()),
        };
        // One key beside several values is a matrix, whose rows keep their order.
        let is_matrix = self.keys.len() == 1 && self.value_columns.len() > 1;
        let (mut labels, mut origins) = (Vec::new(), Vec::new());
        for key in &mut self.keys {
            let (list, offsets) = key.arrange(table, !is_matrix)?;
            if let Some((index, error)) = find_invalid_label(&list).filter(|_| is_matrix) {
                return Err(table.source.locate(error, offsets[index]));
            }
            let name = Some(parse_name(key.column)?).filter(|name| !name.is_empty());
            labels.push(ModeLabels { name, labels: Some(list) });
            origins.push(offsets);
        }
        let key_shape = Vec::from_iter(origins.iter().map(Vec::len));
        let mut shape = key_shape.clone();
        if self.value_columns.len() > 1 {
            let mut names =
                self.value_columns.iter().map(|&c| parse_name(c)).collect::<Result<Vec<_>>>()?;
            respell_numbers(&mut names, table.make_number_parser());
            if let Some((_, error)) = find_invalid_label(&names).filter(|_| self.has_header) {
                return Err(table.locate(error, &heading.row));
            }
            shape.push(names.len());
            labels.push(ModeLabels { name: None, labels: self.has_header.then_some(names) });
            origins.push(vec![heading.row.offset()]);
        }
        entry_count(&shape)?;
        self.check_strays(&key_shape)?;
        Ok((labels, shape, Origins(origins)))
    }

    pub fn list_notes(&self) -> Vec<String> {
        let ignored = Vec::from_iter(
            self.ignored_columns.iter().map(|&c| self.heading.refer_to(c, self.has_header)),
        );
        Vec::from_iter(
            (!ignored.is_empty()).then(|| {
                format!("left out the columns without numbers: {}", format_list(&ignored))
            }),
        )
    }

    /// Rejects a label that stands in one row where a typo would put it: among numbers, or
    /// instead of the one row that would complete the table.
    fn check_strays(&self, shape: &[usize]) -> Result<()> {
        let rows = self.row_count;
        let cells: usize = shape.iter().product();
        for (key, &length) in self.keys.iter().zip(shape) {
            let slice = cells / length;
            let alone =
                |level: &&Level| level.row_count == 1 && slice >= 3 && key.levels.len() == length;
            let is_number =
                |level: &Level| Cell::parse(&level.cell).number().is_some_and(f64::is_finite);
            let mut strays = key.levels.iter().filter(alone);
            let completes = rows == (length - strays.clone().count()) * slice;
            let numeric = length > 2 && key.levels.iter().filter(|l| !is_number(l)).count() == 1;
            if let Some(stray) = strays.find(|level| completes || numeric && !is_number(level)) {
                let cause = format!(
                    "{} = {} stands in this row alone, and looks mistyped; \
                 if it is meant, give it a second row, with NA for the value",
                    key.name,
                    quote(&stray.cell)
                );
                return Err(self.table.source.locate(Error::invalid(cause), stray.offset));
            }
        }
        Ok(())
    }

    /// `locate` takes the offset of a combination of keys, among all, to that in the result.
    pub fn collect_values(
        &mut self,
        shape: &[usize],
        locate: impl Fn(usize) -> Option<usize> + Sync,
    ) -> Result<Tensor<f64>> {
        let key_count = shape.iter().product::<usize>() / self.value_columns.len();
        let count_labels = |key: &Key| key.indices.iter().max().map_or(0, |last| last + 1);
        let lengths = Vec::from_iter(self.keys.iter().map(count_labels));
        let mut tensor = allocate_zeros(shape, Layout::C, self.budget.reserve(key_count / 8)?)?;
        let entries = tensor.data_mut();
        entries.fill(f64::NAN);
        let mut seen = vec![0u64; key_count.div_ceil(64)];
        let (mut numbers, columns) = (self.table.make_number_parser(), self.value_columns.clone());
        self.for_each_row(|keys, row| {
            let mut offset = 0;
            for (key, length) in keys.iter_mut().zip(&lengths) {
                let level = key.find(row).ok_or(ErrorKind::FileChanged)?;
                offset = offset * length + key.indices[level];
            }
            let offset = locate(offset).ok_or(ErrorKind::FileChanged)?;
            for (entry, &column) in entries[offset * columns.len()..].iter_mut().zip(&columns) {
                *entry = numbers.value(row, column)?;
            }
            let bit = 1 << (offset % 64);
            if seen[offset / 64] & bit != 0 {
                let pair = |key: &Key| format!("{} = {}", key.name, quote(row.cell(key.column)));
                let pairs: Vec<_> = keys.iter().map(pair).collect();
                reject!("the combination {} is repeated", pairs.join(", "));
            }
            seen[offset / 64] |= bit;
            Ok(())
        })?;
        self.table.check_decimal_marks(numbers)?;
        Ok(tensor)
    }
}
