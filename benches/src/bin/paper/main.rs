//! The experiments of Phan, Tichavský and Cichocki, *Rank Splitting for CANDECOMP/PARAFAC*.
//!
//! Tables and plots go to `target/paper/`. The arguments are a [`Selection`] of the sections in
//! [`SECTIONS`], with these options:
//!
//! | Option | Meaning |
//! |---|---|
//! | `--quick` | Few runs, one pair of large problems and a short cap: about two minutes. |
//! | `--runs=N` | The runs for each small problem, in place of 100. |
//! | `--cap=SECONDS` | The most that a run on a large problem may take, in place of 300. |

mod block_term;
mod example1;
mod example2;
mod pair;
mod plot;
mod rule;
mod runs;

use ranksplit_benches::table::Table;
use ranksplit_benches::{Result, Selection, create_output_directory};

type Section = fn(&Settings) -> Result;

const SECTIONS: [(&str, Section); 3] =
    [("example1", example1::run), ("pair", pair::run), ("example2", example2::run)];

struct Settings {
    selection: Selection,
    quick: bool,
    runs: u64,
    cap: f64,
}

fn main() -> Result {
    let selection =
        Selection::from_arguments(&SECTIONS.map(|(name, _)| name), &["quick", "runs", "cap"])?;
    let quick = selection.option("quick")?.unwrap_or(false);
    let runs = selection.option("runs")?.unwrap_or(if quick { 8 } else { 100 }).max(1);
    let cap = selection.option("cap")?.unwrap_or(if quick { 15.0 } else { 300.0 });
    let settings = Settings { selection, quick, runs, cap };
    let mut chosen = SECTIONS.into_iter().filter(|(name, _)| settings.selection.has_section(name));
    chosen.try_for_each(|(_, run)| run(&settings))?;
    eprintln!("\nTables and plots are in {}", create_output_directory("paper")?.display());
    Ok(())
}

/// Writes a section's table and its plots.
fn save(name: &str, table: &Table, panels: &[plot::Panel]) -> Result {
    let path = create_output_directory("paper")?.join(name);
    std::fs::write(path.with_extension("md"), table.text().trim_start())?;
    plot::draw(&path.with_extension("svg"), panels)
}
