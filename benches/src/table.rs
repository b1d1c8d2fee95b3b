//! Markdown tables that show each row as soon as it is measured.

/// A section of a report: a heading, a note and a table.
pub struct Table {
    text: String,
}

impl Table {
    /// Prints the top of the section. `columns` are separated by ` | `.
    pub fn new(title: &str, note: &str, columns: &str) -> Self {
        let rule = "|---".repeat(columns.split(" | ").count());
        let text = format!("\n## {title}\n\n{note}\n\n| {columns} |\n{rule}|\n");
        print!("{text}");
        Self { text }
    }

    /// Prints a row, whose cells are separated by ` | `.
    pub fn row(&mut self, cells: &str) {
        println!("| {cells} |");
        self.text += &format!("| {cells} |\n");
    }

    /// All that was printed.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A positive number to three significant digits, or to the unit if it has more.
pub fn figure(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

/// Seconds, with a unit that suits them.
pub fn duration(seconds: f64) -> String {
    if seconds < 1.0 { figure(1e3 * seconds) + " ms" } else { figure(seconds) + " s" }
}

/// The sign before a figure that a cap made a lower bound.
pub fn bound_sign(capped: bool) -> &'static str {
    if capped { "> " } else { "" }
}

/// A shape such as `5×201×61`.
pub fn shape(lengths: &[usize]) -> String {
    Vec::from_iter(lengths.iter().map(usize::to_string)).join("×")
}
