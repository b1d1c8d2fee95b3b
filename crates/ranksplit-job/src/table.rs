//! Plain text for a terminal.

use std::fmt;

use crate::Progress;

/// The rows of a list that a short table shows; JSON and files hold all of them.
const MOST_ROWS: usize = 40;
/// The items of a list that one line shows.
pub(crate) const MOST_ITEMS: usize = 8;

/// Rows of text in aligned columns.
#[derive(Debug, Clone, Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
    left_out: usize,
}

impl Table {
    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        // Labels come from files, and must neither break the line nor steer a terminal.
        let cells = cells.into_iter().map(|cell| cell.as_ref().replace(char::is_control, " "));
        self.rows.push(cells.collect());
    }

    /// A row for each sample, with its label, its relative error and its first scores.
    pub(crate) fn for_scores(
        labels: Option<&[String]>,
        residuals: &[f64],
        rank: usize,
        format_score: impl Fn(usize, usize) -> String,
    ) -> Self {
        let (components, more) =
            (0..rank.min(MOST_ITEMS), (rank > MOST_ITEMS).then(|| "…".to_owned()));
        let headings = components.clone().map(|r| format!("component {r}"));
        let mut table = Self::default();
        table.row(["sample".into(), "residual".into()].into_iter().chain(headings).chain(more));
        table.first_rows(residuals.len(), |sample| {
            let label = labels.and_then(|labels| labels.get(sample)).cloned();
            let lead = [label.unwrap_or_else(|| sample.to_string()), number(residuals[sample])];
            lead.into_iter().chain(components.clone().map(|r| format_score(sample, r))).collect()
        });
        table
    }

    /// Adds the first of `count` rows, and says how many more there are.
    pub(crate) fn first_rows(&mut self, count: usize, row: impl Fn(usize) -> Vec<String>) {
        (0..count.min(MOST_ROWS)).for_each(|index| self.row(row(index)));
        self.left_out = count.saturating_sub(MOST_ROWS);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
        };
        for row in &self.rows {
            let padded = row.iter().enumerate().map(|(column, cell)| {
                cell.clone() + &" ".repeat(width(column) + 2 - cell.chars().count())
            });
            writeln!(formatter, "{}", padded.collect::<String>().trim_end())?;
        }
        if self.left_out > 0 {
            writeln!(formatter, "… and {} more", self.left_out)?;
        }
        Ok(())
    }
}

/// A shape as users write it: `5×201×61`.
pub fn dimensions(shape: &[usize]) -> String {
    Vec::from_iter(shape.iter().map(usize::to_string)).join("×")
}

/// One line for a progress display.
pub fn describe_progress(progress: &Progress) -> String {
    if progress.stage == crate::Stage::Pass {
        return format!("reading: pass {}", progress.iteration);
    }
    let error = progress.relative_error.map(|error| format!(", relative error {}", number(error)));
    let (stage, iteration) = (progress.stage, progress.iteration);
    format!("{stage}: iteration {iteration}{}", error.unwrap_or_default())
}

/// Six significant digits.
pub(crate) fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3..1e6 => format!("{value:.*}", (5.0 - size.log10().floor()) as usize),
        _ => format!("{value:.5e}"),
    }
}

pub(crate) fn first_few<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    let shown = Vec::from_iter(items.iter().take(MOST_ITEMS).map(show)).join(", ");
    if items.len() > MOST_ITEMS { format!("{shown}, … ({} in all)", items.len()) } else { shown }
}

pub(crate) fn format_core_consistency(percent: Option<f64>) -> String {
    match percent {
        None => "-".into(),
        Some(..0.0) => "below 0".into(),
        Some(percent) => format!("{percent:.1}%"),
    }
}

/// A count of missing entries, with its share of the tensor.
pub(crate) fn missing(count: usize, shape: &[usize]) -> String {
    match count {
        0 => "0".into(),
        _ => {
            let share = count as f64 / shape.iter().product::<usize>() as f64;
            format!("{count} ({:.2}%)", 100.0 * share)
        }
    }
}
