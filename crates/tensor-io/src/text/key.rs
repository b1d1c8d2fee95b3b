//! A column of labels, which becomes a mode.

use foldhash::{HashMap, HashMapExt};

use super::cell::{Cell, respell_numbers};
use super::row::Row;
use super::table::Table;
use crate::error::{Error, Result, quote};

pub(super) struct Key {
    pub column: usize,
    pub name: String,
    /// In order of appearance.
    pub levels: Vec<Level>,
    by_cell: HashMap<Box<[u8]>, usize>,
    /// Short labels that have repeated, which are found here without comparing bytes.
    by_word: HashMap<u64, usize>,
    /// Each level's index in the mode.
    pub indices: Vec<usize>,
}

/// One spelling of a label.
pub(super) struct Level {
    pub cell: Box<[u8]>,
    pub row_count: usize,
    pub offset: u64,
}

impl Key {
    pub fn new(column: usize, name: String) -> Self {
        Self {
            column,
            name,
            levels: Vec::new(),
            by_cell: HashMap::new(),
            by_word: HashMap::new(),
            indices: Vec::new(),
        }
    }

    #[inline]
    pub fn find(&mut self, row: &Row) -> Option<usize> {
        let word = row.word(self.column);
        if let Some(&level) = word.and_then(|word| self.by_word.get(&word)) {
            return Some(level);
        }
        let level = *self.by_cell.get(row.cell(self.column))?;
        self.by_word.extend(word.map(|word| (word, level)));
        Some(level)
    }

    /// Counts the row, and returns its level.
    #[inline]
    pub fn add(&mut self, row: &Row) -> usize {
        let level = self.find(row).unwrap_or_else(|| {
            let cell = row.cell(self.column);
            self.by_cell.insert(cell.into(), self.levels.len());
            self.levels.push(Level { cell: cell.into(), row_count: 0, offset: row.offset() });
            self.levels.len() - 1
        });
        self.levels[level].row_count += 1;
        level
    }

    /// Whether the column holds measurements or row numbers rather than labels.
    pub fn is_measured(&self, rows: usize) -> bool {
        self.levels.len() == rows || 2 * self.levels.len() > rows + 1 && self.is_fractional()
    }

    pub fn is_fractional(&self) -> bool {
        self.levels
            .iter()
            .any(|level| Cell::parse(&level.cell).number().is_some_and(|x| x.fract() != 0.0))
    }

    /// Fixes the order of the mode: numbers ascend if `sort_numbers`, and other labels keep their
    /// order of appearance. Returns
    /// the labels, and the offset at which each first appears.
    pub fn arrange(
        &mut self,
        table: &Table,
        sort_numbers: bool,
    ) -> Result<(Vec<String>, Vec<u64>)> {
        let at = |level: usize, error| table.source.locate(error, self.levels[level].offset);
        let label = |(index, level): (usize, &Level)| match table.parse_label(&level.cell) {
            Ok(label) if label.is_empty() => {
                Err(at(index, Error::invalid(format!("column {} has no label", quote(&self.name)))))
            }
            label => label.map_err(|error| at(index, error)),
        };
        let mut spellings =
            self.levels.iter().enumerate().map(label).collect::<Result<Vec<String>>>()?;
        let mut order: Vec<usize> = (0..spellings.len()).collect();
        if let Some(values) =
            respell_numbers(&mut spellings, table.make_number_parser()).filter(|_| sort_numbers)
        {
            order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        }

        let max_row_count = self.levels.iter().map(|level| level.row_count).max().unwrap_or(0);
        let (mut labels, mut offsets) = (Vec::<String>::new(), Vec::new());
        let (mut index_of, mut folded) = (HashMap::new(), HashMap::new());
        let mut indices = vec![0; order.len()];
        for level in order {
            let label = &spellings[level];
            indices[level] = *index_of.entry(label).or_insert_with(|| {
                labels.push(label.clone());
                offsets.push(self.levels[level].offset);
                labels.len() - 1
            });
            // Two spellings that together fill no more than one slice are likely a typo.
            let twin = *folded.entry(label.to_lowercase()).or_insert(level);
            if spellings[twin] != *label
                && self.levels[twin].row_count + self.levels[level].row_count <= max_row_count
            {
                let [a, b] = [label, &spellings[twin]].map(quote);
                let cause = format!("{a} and {b} differ only in case; spell them alike or apart");
                return Err(at(level, Error::invalid(cause)));
            }
        }
        self.indices = indices;
        Ok((labels, offsets))
    }
}
