//! Recognizes a long table: a header, then one row per entry, with a column per mode and one for
//! the value. Where other layouts are plausible, the error has the options that select each.

use foldhash::HashSet;
use tensor_core::MAX_ORDER;

use super::cell::{Cell, looks_numeric};
use super::declared::find_column;
use super::heading::Heading;
use super::key::Key;
use super::keyed::KeyedTable;
use super::table::Table;
use crate::error::{Error, ErrorKind, Result, Setting, quote};
use crate::limits::Budget;

/// Returns `None` if the table is a matrix.
pub(super) fn infer<'a>(
    table: &'a Table,
    heading: &'a Heading,
    value: Option<&str>,
    budget: Budget,
) -> Result<Option<KeyedTable<'a>>> {
    let mut columns = &heading.columns[..];
    let is_text = |&column: &usize| heading.is_text(table, column);
    let last_text = columns.iter().rposition(is_text).unwrap_or(0);
    let is_label = |&column: &usize| is_text(&column) && !looks_numeric(heading.row.cell(column));
    if !heading.is_named && (value.is_some() || columns[1..=last_text].iter().any(is_label)) {
        let name_count =
            columns.iter().take_while(|&&c| Cell::parse(heading.row.cell(c)) == Cell::Text).count();
        let keys = heading.suggest_keys(&columns[..name_count.max(last_text + 1)], false);
        let detail = "a long table needs a header that names each of its columns";
        return Err(heading
            .report_ambiguity(table, detail)
            .with_remedy("to give the columns that are modes", [keys]));
    }
    // pandas and R number the rows in a first column without a name.
    let is_unnamed = heading.row.cell(columns[0]).is_empty();
    let is_numbered = is_unnamed && !is_text(&columns[0]);
    columns = &columns[usize::from(is_numbered && columns.len() > 1)..];
    let is_possible = heading.is_named && (2..=2 * MAX_ORDER).contains(&columns.len());
    if value.is_none() && (!is_possible || is_unnamed && !is_numbered && last_text == 0) {
        return Ok(None);
    }

    let has_number = |&&column: &&usize| {
        heading
            .get_rows_below(table)
            .iter()
            .any(|row| Cell::parse(row.cell(column)).number().is_some())
    };
    let last_numeric = columns.iter().rev().find(|column| has_number(column) && !is_text(column));
    let last = last_numeric.copied().unwrap_or(columns[columns.len() - 1]);
    let named_value = match value {
        Some(name) => Some(find_column(table, heading, "value", name)?),
        None => find_column(table, heading, "value", "value").ok(),
    };
    let value_column = named_value.unwrap_or(last);
    if value.is_none() && value_column < last {
        let [first, last] = [value_column, last].map(|column| quote(heading.get_name(column)));
        return Err(heading
            .report_ambiguity(table, format!("the values could be {first} or {last}"))
            .with_remedy("to choose", [Setting::unspecified("value")]));
    }
    let keys = Vec::from_iter(columns.iter().copied().filter(|&column| column != value_column));
    // Whether the table cannot be a matrix, or its header says that it is none.
    let is_certain = named_value.is_some() || last_text > 0;
    // This spares a matrix the collection of all its values as labels.
    if !is_certain
        && keys.iter().filter(|&&column| is_measured_in_head(table, heading, column)).count() >= 3
    {
        return Ok(None);
    }
    let mut long = KeyedTable::scan((table, heading, true), &keys, vec![value_column], budget)?;
    // With more rows than combinations, the unnamed column labels the rows of a matrix.
    let has_repeats = count_combinations(&long.keys) < long.row_count as f64;
    if !is_certain && (is_numbered && has_repeats || is_matrix(&mut long)?) {
        return Ok(None);
    }
    // A remark or a unit after the values, the same in every row.
    let is_remark =
        |key: &Key| value.is_none() && key.column > value_column && key.levels.len() == 1;
    if !long.keys.iter().all(is_remark) {
        long.ignored_columns =
            long.keys.extract_if(.., |key| is_remark(key)).map(|key| key.column).collect();
    }
    remove_measurements(&mut long, value.is_some(), is_certain)?;
    check_independence(&mut long)?;
    Ok(Some(long))
}

fn is_measured_in_head(table: &Table, heading: &Heading, column: usize) -> bool {
    let rows = heading.get_rows_below(table);
    let cells: HashSet<_> = rows.iter().map(|row| row.cell(column)).collect();
    2 * cells.len() > rows.len() + 1
        && cells.iter().any(|cell| Cell::parse(cell).number().is_some_and(|x| x.fract() != 0.0))
}

fn count_combinations<'a>(keys: impl IntoIterator<Item = &'a Key>) -> f64 {
    keys.into_iter().map(|key| key.levels.len() as f64).product()
}

/// Adds the options that make the keys at `indices` the modes.
fn suggest_modes(long: &KeyedTable, error: Error, indices: &[usize]) -> Error {
    let heading = long.heading;
    let columns = Vec::from_iter(indices.iter().map(|&index| long.keys[index].column));
    let keys = heading.suggest_keys(&columns, true);
    let value = Setting::text("value", heading.refer_to(long.value_columns[0], true));
    let is_numeric = |&index: &usize| !heading.is_text(long.table, long.keys[index].column);
    if !(0..long.keys.len()).filter(|index| !indices.contains(index)).any(|i| is_numeric(&i)) {
        return error.with_remedy("to leave it out", [keys]);
    }
    error
        .with_remedy("for one value column", [keys.clone(), value])
        .with_remedy("for the other numeric columns as a last mode", [keys])
}

fn is_matrix(long: &mut KeyedTable) -> Result<bool> {
    let (table, heading, rows) = (long.table, long.heading, long.row_count);
    let first = &long.keys[0];
    let is_labelled = heading.is_text(table, first.column);
    let has_measurements = long.keys.iter().any(|key| key.is_measured(rows));
    let is_distinct = 2 * first.levels.len() > rows + 1;
    if first.levels.len() == rows || has_measurements && (is_distinct || !is_labelled) {
        let Some(key) = find_misplaced_values(long).filter(|_| !is_labelled) else {
            return Ok(true);
        };
        return Err(heading
            .report_ambiguity(
                table,
                format!("this could be a long table with its values in {}", quote(&key.name)),
            )
            .with_remedy("if it is", [Setting::text("value", &key.name)])
            .with_remedy("for a matrix", [heading.suggest_keys(&[], true)]));
    }
    let is_repeating = long.keys.iter().all(|key| 2 * key.levels.len() <= rows + 1);
    if !is_labelled && !(is_repeating && count_combinations(&long.keys) <= 10.0 * rows as f64) {
        check_independence(long)?;
        let value = Setting::text("value", heading.refer_to(long.value_columns[0], true));
        return Err(heading
            .report_ambiguity(table, "this could be a long table or a matrix")
            .with_remedy("for a long table", [value])
            .with_remedy("for a matrix", [heading.suggest_keys(&[], true)]));
    }
    Ok(false)
}

/// The one column of measurements, if all the others, the last too, repeat as labels do.
fn find_misplaced_values<'a>(long: &'a KeyedTable) -> Option<&'a Key> {
    let (measured, others): (Vec<_>, Vec<_>) =
        long.keys.iter().partition(|key| key.is_measured(long.row_count));
    let head = long.heading.get_rows_below(long.table);
    let last: HashSet<_> = head.iter().map(|row| row.cell(long.value_columns[0])).collect();
    let is_grid = 2 * last.len() <= head.len()
        && !others.is_empty()
        && count_combinations(others) <= long.row_count as f64;
    match measured[..] {
        [key] if is_grid && key.is_fractional() => Some(key),
        _ => None,
    }
}

/// Columns that hardly repeat are no modes. They are dropped only if the value column was named.
fn remove_measurements(
    long: &mut KeyedTable,
    is_value_named: bool,
    is_certain: bool,
) -> Result<()> {
    let rows = long.row_count;
    // A few rows cannot show that labels never repeat.
    let is_mode =
        |key: &Key| rows < 8 && is_certain && !key.is_fractional() || !key.is_measured(rows);
    let modes = Vec::from_iter((0..long.keys.len()).filter(|&index| is_mode(&long.keys[index])));
    let Some(measured) = long.keys.iter().find(|key| long.keys.len() > 1 && !is_mode(key)) else {
        return Ok(());
    };
    let report = |detail: String| long.heading.report_ambiguity(long.table, detail);
    let is_identifier =
        |key: &&Key| key.levels.len() == rows && long.heading.is_text(long.table, key.column);
    if let Some(key) =
        long.keys.iter().find(is_identifier).filter(|_| !is_value_named || modes.is_empty())
    {
        let error = report(format!("column {} has another label in each row", quote(&key.name)));
        let others = Vec::from_iter(
            modes.iter().copied().filter(|&index| long.keys[index].column != key.column),
        );
        let error =
            error.with_remedy("for a matrix", [long.heading.suggest_keys(&[key.column], true)]);
        return Err(if others.len() > 1 { suggest_modes(long, error, &others) } else { error });
    }
    if modes.is_empty() {
        return Err(report("no column has labels that repeat".into()).with_remedy(
            "to give the columns that are modes",
            [Setting::unspecified("key_columns")],
        ));
    }
    if !is_value_named {
        let error =
            report(format!("column {} hardly repeats, so it is no mode", quote(&measured.name)));
        return Err(match find_misplaced_values(long) {
            Some(key) => {
                error.with_remedy("if it has the values", [Setting::text("value", &key.name)])
            }
            None => suggest_modes(long, error, &modes),
        });
    }
    long.keys.retain(is_mode);
    Ok(())
}

/// Rejects a key column that is a function of others, such as a subject's group or a measurement in
/// whole numbers. As a mode, it would leave most entries missing.
fn check_independence(long: &mut KeyedTable) -> Result<()> {
    let rows = long.row_count as f64;
    let all = Vec::from_iter(0..long.keys.len());
    // In a complete grid, no column depends on the others.
    if count_combinations(&long.keys) <= rows {
        return Ok(());
    }
    let mut modes = all.clone();
    let is_constant = Vec::from_iter(long.keys.iter().map(|key| key.levels.len() == 1));
    // The shortest prefix that identifies the rows, as in a table with a column for each feature.
    let prefix = (1..all.len()).find(|&length| count_combinations(&long.keys[..length]) >= rows);
    if let Some(length) = prefix
        && identifies_rows(long, &all[..length])?
    {
        modes.retain(|&index| index < length || is_constant[index]);
    }
    for &index in all.iter().rev().filter(|&&index| !is_constant[index]) {
        let others = Vec::from_iter(modes.iter().copied().filter(|&other| other != index));
        if others.len() < modes.len()
            && (depends_on_one(long, index, &others)? || identifies_rows(long, &others)?)
        {
            modes = others;
        }
    }
    let Some(dependent) = all.iter().find(|index| !modes.contains(index)) else { return Ok(()) };
    let detail = format!(
        "column {} is determined by other columns, so it is no mode",
        quote(&long.keys[*dependent].name)
    );
    Err(suggest_modes(long, long.heading.report_ambiguity(long.table, detail), &modes))
}

/// A dependence is believed if independent columns would violate it in this many rows, on average.
const MIN_EXPECTED_VIOLATIONS: f64 = 4.0;

/// Whether no two rows agree in the keys at `indices`, and that is unlikely by chance.
fn identifies_rows(long: &mut KeyedTable, indices: &[usize]) -> Result<bool> {
    const MAX_COMBINATIONS_PER_ROW: f64 = 64.0;
    let rows = long.row_count as f64;
    let combinations = count_combinations(indices.iter().map(|&index| &long.keys[index]));
    let max_combinations = (rows * (rows - 1.0) / (2.0 * MIN_EXPECTED_VIOLATIONS))
        .min(MAX_COMBINATIONS_PER_ROW * rows);
    if !(rows..=max_combinations).contains(&combinations) {
        return Ok(false);
    }
    let (mut seen, mut is_unique) = (vec![0u64; (combinations as usize).div_ceil(64)], true);
    long.for_each_row(|keys, row| {
        let mut offset = 0;
        for &index in indices {
            offset = offset * keys[index].levels.len()
                + keys[index].find(row).ok_or(ErrorKind::FileChanged)?;
        }
        is_unique &= seen[offset / 64] & 1 << (offset % 64) == 0;
        seen[offset / 64] |= 1 << (offset % 64);
        Ok(())
    })?;
    Ok(is_unique)
}

/// Whether the key at `index` is a function of one of `others`, and that is unlikely by chance.
fn depends_on_one(long: &mut KeyedTable, index: usize, others: &[usize]) -> Result<bool> {
    let level_count = long.keys[index].levels.len();
    let is_candidate = |&&other: &&usize| {
        let other_count = long.keys[other].levels.len();
        let repeat_count = (long.row_count - other_count) as f64;
        other_count >= level_count
            && repeat_count * (1.0 - 1.0 / level_count as f64) >= MIN_EXPECTED_VIOLATIONS
    };
    // For each candidate, the level of the key that each of its levels has had.
    let make_function = |&other: &usize| (other, vec![None; long.keys[other].levels.len()]);
    let mut functions = Vec::from_iter(others.iter().filter(is_candidate).map(make_function));
    let mut visit = |keys: &mut [Key], row: &_| {
        let level = keys[index].find(row);
        functions.retain_mut(|(other, function)| {
            keys[*other]
                .find(row)
                .is_some_and(|argument| *function[argument].get_or_insert(level) == level)
        });
        !functions.is_empty()
    };
    // The head usually disproves every candidate, which spares a pass.
    if long.heading.get_rows_below(long.table).iter().all(|row| visit(&mut long.keys, row)) {
        long.for_each_row(|keys, row| {
            visit(keys, row);
            Ok(())
        })?;
    }
    Ok(!functions.is_empty())
}
