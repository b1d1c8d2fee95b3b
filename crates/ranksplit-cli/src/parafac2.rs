//! The command `parafac2`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use ranksplit_job::parafac2::{self as job, FitSettings, Input};
use ranksplit_job::tensor_io::{self, OutputKind};
use ranksplit_job::{Answer, Result, Settings};

use crate::arguments::Inputs;
use crate::commands::{check_output, reject_mode_list};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
#[command(group(ArgGroup::new("task").args(["rank", "max", "model"]).required(true)))]
#[command(mut_arg("paths", |paths| paths.help(
    "A tensor or a long table, with the slices along mode 0; or matrices with equal column counts: \
     files, a directory, a .npz, a cell array or sheets"
)))]
#[command(mut_arg("max_memory", |limit| limit.help("The most memory to use [default: what is available]")))]
pub struct Arguments {
    /// The number of components
    #[arg(long, value_name = "R")]
    rank: Option<usize>,
    /// Tabulate the ranks from 1 to R instead
    #[arg(long, value_name = "R", conflicts_with = "output")]
    max: Option<usize>,
    /// Score the slices on this model instead
    #[arg(long, value_name = "MODEL.npz", conflicts_with_all = ["nonneg", "weight_penalty", "starts"])]
    model: Option<PathBuf>,
    #[command(flatten)]
    settings: FitSettings,
    /// Where to write the model
    #[arg(long, short, value_name = "MODEL.npz")]
    output: Option<PathBuf>,
    /// Where to write a page with each component's profiles, or with the table of ranks
    #[arg(long, value_name = "PAGE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten, next_help_heading = "Iteration")]
    iteration: Settings,
}

pub fn run(arguments: Arguments, terminal: &mut Terminal) -> Result<()> {
    let Arguments { rank, max, model, settings, output, report, inputs, iteration } = arguments;
    reject_mode_list(&inputs)?;
    check_output(output.as_ref(), OutputKind::Parafac2Model, &inputs, model.as_ref())?;
    check_output(report.as_ref(), OutputKind::Page, &inputs, model.as_ref())?;
    let (title, options, limit) = (inputs.title(), inputs.options.to_options(), inputs.max_memory);
    let (model, slices) = terminal.work("reading", move || {
        let model = model.map(tensor_io::read_parafac2_model).transpose()?;
        Ok((model, job::read_slices(&inputs.paths, &options, limit)?))
    })?;
    let write_page =
        |terminal: &Terminal, render: &(dyn Fn() -> Result<String> + Sync)| match &report {
            Some(path) => {
                terminal.write(|| Result::Ok(tensor_io::write_bytes(path, render()?.as_bytes())?))
            }
            None => Ok(()),
        };

    if let Some(max_rank) = max {
        let table = terminal.job(iteration, move |control| {
            job::tabulate_ranks(&Input::new(&slices, limit), max_rank, &settings, control)
        })?;
        write_page(terminal, &|| Ok(table.render_page(&title)))?;
        return terminal.print(&table);
    }
    let job::Fitted { model, summary } = terminal.job(iteration, move |control| {
        let input = &Input::new(&slices, limit);
        match &model {
            Some(model) => job::project(input, model, control),
            None => job::decompose(input, rank.unwrap_or_default(), &settings, None, control),
        }
    })?;
    terminal.write(|| {
        output.iter().try_for_each(|path| tensor_io::write_parafac2_model(path, &model))
    })?;
    let errors = Some((summary.relative_error, &summary.slice_errors[..]));
    write_page(terminal, &|| job::render_page(&model, &title, errors, summary.warnings()))?;
    terminal.print(&summary)
}
