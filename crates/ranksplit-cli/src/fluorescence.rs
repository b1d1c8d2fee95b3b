//! The commands `eem` and `synth-eem`.

use std::path::PathBuf;

use clap::Args;
use ranksplit_job::eem::{self, Absorbance, AxisRanges, Corrections, Simulation};
use ranksplit_job::{self as job, EemFiles, Opened, Result, Settings, tensor_io};

use crate::arguments::Inputs;
use crate::commands::describe;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Eem {
    #[command(flatten)]
    settings: eem::Settings,
    /// A blank to subtract, or a directory of replicates
    #[arg(long, value_name = "FILE")]
    blank: Option<PathBuf>,
    /// Absorbance per cm, for the inner-filter correction: a table with a column for each sample,
    /// or a directory with a file for each
    #[arg(long, value_name = "PATH")]
    absorbance: Option<PathBuf>,
    #[command(flatten)]
    ranges: AxisRanges,
    /// Where to write model.npz, fmax.csv, openfluor.txt, report.html and figures/
    #[arg(long, short, value_name = "DIRECTORY/")]
    output: PathBuf,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten, next_help_heading = "Iteration")]
    iteration: Settings,
}

#[derive(Debug, Args)]
pub struct SynthEem {
    /// Where to write a CSV file for each sample
    #[arg(long, short, value_name = "DIRECTORY/")]
    output: PathBuf,
    /// Fixes the concentrations and the noise
    #[arg(long, value_name = "N", default_value_t)]
    seed: u64,
}

pub fn simulate(SynthEem { output, seed }: SynthEem, terminal: &mut Terminal) -> Result<()> {
    let simulation = Simulation { contaminant_height: 0.5, seed, ..Simulation::default() };
    let (eems, _) = terminal.work("simulating", move || Ok(simulation.generate()?))?;
    let files = eems
        .samples()
        .iter()
        .enumerate()
        .map(|(index, name)| (format!("{name}.csv"), eems.format_sample(index)));
    terminal.write(|| tensor_io::write_files(&output, files))?;
    describe(Opened::Whole(eems.into_dataset(), None), terminal)
}

pub fn analyze(arguments: Eem, terminal: &mut Terminal) -> Result<()> {
    let Eem { settings, blank, absorbance, ranges, output, inputs, iteration } = arguments;
    let paths = inputs.paths.iter().chain(&blank).chain(&absorbance).chain(&inputs.options.mask);
    EemFiles::check_directory(&output, &Vec::from_iter(paths))?;
    let (title, options, Inputs { paths, max_memory, .. }) =
        (inputs.title(), inputs.options.to_options(), inputs);
    let data = terminal.work("reading", move || {
        job::read_within(&options, max_memory, |options| {
            let eems = eem::read_eems(&paths, options, &ranges)?;
            let blank =
                blank.map(|path| eem::read_blank(&[path], options, &ranges, &eems)).transpose()?;
            let absorbance = absorbance
                .map(|path| Absorbance::read(&path, options.encoding.as_deref()))
                .transpose()?;
            Ok((eems, Corrections { absorbance, blank }))
        })
    })?;
    let (_, files, summary) = terminal.job(iteration, move |control| {
        job::analyze_eems(data, &settings, &title, max_memory, control)
    })?;
    terminal.write(|| files.write(&output))?;
    terminal.print(&summary)
}
