//! Finds where a table starts, below any title.

use super::cell::{Cell, parse_label};
use super::row::Row;
use super::table::Table;
use crate::error::{Error, Setting, SettingValue};

pub(super) struct Heading {
    /// The columns that hold anything in the head of the table.
    pub columns: Vec<usize>,
    /// The first row that fills the table's width. It is the header, if there is one.
    pub row: Row,
    /// Its index among the rows.
    pub index: usize,
    /// Whether it has nothing but names, and so must be a header.
    pub is_named: bool,
}

impl Heading {
    /// A row that has all of `names` is the heading, whatever else it has.
    pub fn find(table: &Table, names: &[String]) -> Self {
        let (head, width) = (&table.head, table.width);
        let used = |column: &usize| {
            let mut regular = head.iter().filter(|row| row.len() == width);
            // A lone cell is a title, which may stand to the left of the table.
            regular
                .any(|row| !row.cell(*column).is_empty() && (row.extent() > 1 || is_number(row, 0)))
        };
        let mut columns: Vec<usize> = (0..width).filter(used).collect();
        if columns.is_empty() {
            columns.push(0);
        }
        let (rest, last) = (&columns[1..], columns[columns.len() - 1]);

        // R leaves the corner out of a header altogether.
        let is_short = |row: &Row| row.len() + 1 == width && last + 1 == width && width > 2;
        let aligned = |row: &Row| if is_short(row) { row.shifted() } else { row.clone() };
        let spans =
            |row: &Row| row.extent() == last + 1 && rest.iter().all(|&c| !row.cell(c).is_empty());
        let is_names = |row: &Row| {
            let named = if rest.is_empty() { &columns[..] } else { rest };
            spans(row) && named.iter().all(|&column| Cell::parse(row.cell(column)) == Cell::Text)
        };
        let has_text = |row: &Row| row.cells().any(|cell| Cell::parse(cell) == Cell::Text);

        let starts = |(index, row): &(usize, &Row)| {
            if !is_short(row) {
                return spans(row) || row.len() >= width && !has_text(row);
            }
            // A short row is a header only above values, with labels for the corner that it lacks.
            let side = || head[index + 1..].iter().map(|row| Cell::parse(row.cell(0)));
            let counted = || side().map(Cell::number).is_sorted_by(|a, b| a.is_some() && a < b);
            let labelled = || side().all(|cell| cell == Cell::Text) || counted();
            head.get(index + 1).is_some_and(|next| {
                let is_header = is_names(next) || next.cell(0).is_empty();
                !is_header
                    && spans(&row.shifted())
                    && (is_names(&row.shifted()) || !has_text(row))
                    && labelled()
            })
        };
        let has_names = |row: &Row| {
            let has_name = |name: &String| row.cells().any(|cell| cell == name.as_bytes());
            !names.is_empty()
                && row.extent() + 1 >= width.min(last + 1)
                && names.iter().all(has_name)
        };
        let index = (head.iter().position(has_names))
            .or_else(|| head.iter().enumerate().position(|row| starts(&row)))
            .unwrap_or(0);
        let row = aligned(&head[index]);
        Self { is_named: is_names(&row), columns, row, index }
    }

    /// Where the values start in a table without a header: after the rows that are only a title.
    fn find_first_data_row(&self, table: &Table) -> usize {
        let is_data = |row: &Row| {
            let numbers = (0..row.len()).filter(|&column| is_number(row, column)).count();
            let texts = row.cells().filter(|cell| Cell::parse(cell) == Cell::Text).count();
            texts == 0 || numbers > 0 && row.len() >= table.width && texts == 1
        };
        table.head[..self.index].iter().position(is_data).unwrap_or(self.index)
    }

    /// The rows of the head below the heading.
    pub fn get_rows_below<'a>(&self, table: &'a Table) -> &'a [Row] {
        &table.head[self.index + 1..]
    }

    /// The index in the head of the first row of values.
    pub fn get_data_start(&self, table: &Table, has_header: bool) -> usize {
        if has_header { self.index + 1 } else { self.find_first_data_row(table) }
    }

    /// The column's name, for messages and for comparison with options.
    pub fn get_name(&self, column: usize) -> String {
        let cell = self.row.cell(column);
        parse_label(cell, None).unwrap_or_else(|_| String::from_utf8_lossy(cell).into())
    }

    /// How an option refers to a column: by its name, if it has a usable one, or by its position.
    pub fn refer_to(&self, column: usize, has_header: bool) -> String {
        let is_usable = |name: &String| {
            Cell::parse(name.as_bytes()) == Cell::Text
                && !name.contains([',', char::REPLACEMENT_CHARACTER])
        };
        Some(self.get_name(column))
            .filter(|name| has_header && is_usable(name))
            .unwrap_or_else(|| (column + 1).to_string())
    }

    pub fn suggest_keys(&self, columns: &[usize], has_header: bool) -> Setting {
        let names = columns.iter().map(|&column| self.refer_to(column, has_header));
        Setting::new("key_columns", SettingValue::List(names.collect()))
    }

    /// An error at the heading about a layout that options have to settle.
    pub fn report_ambiguity(&self, table: &Table, detail: impl Into<String>) -> Error {
        table.locate(Error::ambiguous(detail), &self.row)
    }

    /// Whether most of a column is text below the heading.
    pub fn is_text(&self, table: &Table, column: usize) -> bool {
        let rows = self.get_rows_below(table);
        2 * rows.iter().filter(|row| Cell::parse(row.cell(column)) == Cell::Text).count()
            > rows.len()
    }
}

fn is_number(row: &Row, column: usize) -> bool {
    Cell::parse(row.cell(column)).number().is_some()
}
