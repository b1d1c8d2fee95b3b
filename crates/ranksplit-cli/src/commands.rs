//! Each command: check the outputs, read, run the job, write, print.

use std::path::{Path, PathBuf};

use ranksplit_job::tensor_io::{self, Model, OutputKind};
use ranksplit_job::{
    self as job, Answer, Bytes, Control, Error, Fitted, Input, Opened, Result, Settings, Study,
    Workload,
};

use crate::arguments::{self, Command, Inputs, ModelOutput, PageOutput, Splitting};
use crate::demo;
use crate::objective_files::ObjectiveFiles;
use crate::terminal::Terminal;

pub fn run(command: Command, terminal: &mut Terminal) -> Result<()> {
    match command {
        Command::Demo(arguments) => demo::run(arguments, terminal),
        Command::Synth(arguments) => synth(arguments, terminal),
        Command::Info(inputs) => info(inputs, terminal),
        Command::Split(arguments) => split(arguments, terminal),
        Command::Extract(arguments) => extract(arguments, terminal),
        Command::Decompose(arguments) => decompose(arguments, terminal),
        Command::Parafac2(arguments) => crate::parafac2::run(arguments, terminal),
        Command::Rank(arguments) => rank(arguments, terminal),
        Command::Validate(arguments) => validate(arguments, terminal),
        Command::Project(arguments) => project(arguments, terminal),
        Command::Report(arguments) => report(arguments, terminal),
        Command::Compare(arguments) => compare(arguments, terminal),
        Command::Eem(arguments) => crate::fluorescence::analyze(arguments, terminal),
        Command::SynthEem(arguments) => crate::fluorescence::simulate(arguments, terminal),
    }
}

fn synth(arguments: arguments::Synth, terminal: &mut Terminal) -> Result<()> {
    let arguments::Synth { rank, shape, collinearity, snr, dtype, seed, output, truth } = arguments;
    let no_inputs: [&Path; 0] = [];
    let check_truth =
        |kind| truth.iter().try_for_each(|to| tensor_io::check_output(to, kind, &no_inputs));
    tensor_io::check_output(&output, OutputKind::Tensor, &no_inputs)?;
    check_truth(OutputKind::Model)?;
    if truth.as_ref().is_some_and(|truth| destination(truth) == destination(&output)) {
        return Err(Error::Input("the tensor and the true model need two different files".into()));
    }
    let wanted = job::Synth { rank, shape, collinearity, snr, seed, dtype };
    tensor_io::check_output_size(&output, wanted.count_tensor_bytes())?;
    let (data, model) = terminal.work("making the tensor", move || job::synth(&wanted))?;
    check_truth(model_kind(Input::from(&data)))?;
    terminal.write(|| job::write_tensor(&output, &data.tensor))?;
    terminal.write(|| truth.iter().try_for_each(|to| tensor_io::write_model(to, &model)))?;
    describe(Opened::Whole(data, None), terminal)
}

/// Where a file will be, whether or not it exists yet.
fn destination(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    })
}

fn info(inputs: Inputs, terminal: &mut Terminal) -> Result<()> {
    describe(read(&inputs, Workload::Info, terminal)?, terminal)
}

pub fn describe(data: Opened, terminal: &mut Terminal) -> Result<()> {
    let info = terminal.work("looking", move || job::info(Input::from(&data), data.dtype()))?;
    terminal.print(&info)
}

fn split(arguments: arguments::Split, terminal: &mut Terminal) -> Result<()> {
    let arguments::Split { splitting, output } = arguments;
    let Splitting { rank, settings, files, near: path, mut inputs, iteration } = splitting;
    let arrays = files.read(&mut inputs, terminal)?;
    check_output(Some(&output), OutputKind::Blocks, &inputs, path.as_ref())?;
    let request = job::Extract {
        rank,
        settings,
        preprocessing: Default::default(),
        near: read_start(path.as_ref(), &inputs, terminal)?,
    };
    let data = read(&inputs, Workload::Split(rank), terminal)?;
    let (blocks, fitted) = terminal.job(iteration, move |control| {
        job::split(Input::from(&data).with_objective_data(&arrays), &request, control)
    })?;
    terminal.write(|| job::write_blocks(&output, &blocks))?;
    terminal.print(&fitted.summary)
}

fn extract(arguments: arguments::Extract, terminal: &mut Terminal) -> Result<()> {
    let arguments::Extract { preprocessing, splitting, output } = arguments;
    let Splitting { rank, settings, files, near: path, mut inputs, iteration } = splitting;
    let arrays = files.read(&mut inputs, terminal)?;
    if preprocessing != job::PreprocessingSettings::default()
        || arrays.needs_extensions(&settings.objective)
    {
        check_output(output.path.as_ref(), OutputKind::ExtendedModel, &inputs, path.as_ref())?;
    }
    let request = job::Extract {
        rank,
        settings,
        preprocessing,
        near: read_start(path.as_ref(), &inputs, terminal)?,
    };
    let data = read_to_fit(&inputs, Workload::Extract(rank), path.as_ref(), &output, terminal)?;
    let fitted = terminal.job(iteration, move |control| {
        job::extract(Input::from(&data).with_objective_data(&arrays), &request, control)
    })?;
    deliver(&fitted, &output, terminal)
}

fn decompose(arguments: arguments::Decompose, terminal: &mut Terminal) -> Result<()> {
    let arguments::Decompose {
        rank,
        settings,
        files,
        preprocessing,
        init,
        output,
        mut inputs,
        iteration,
    } = arguments;
    let arrays = files.read(&mut inputs, terminal)?;
    if preprocessing != job::PreprocessingSettings::default()
        || arrays.needs_extensions(&settings.objective)
    {
        check_output(output.path.as_ref(), OutputKind::ExtendedModel, &inputs, init.as_ref())?;
    }
    let request = job::Decompose {
        rank,
        settings,
        preprocessing,
        init: read_start(init.as_ref(), &inputs, terminal)?,
    };
    let data = read_to_fit(&inputs, request.get_workload(), init.as_ref(), &output, terminal)?;
    let fitted = terminal.job(iteration, move |control| {
        job::decompose(Input::from(&data).with_objective_data(&arrays), &request, control)
    })?;
    deliver(&fitted, &output, terminal)
}

fn rank(arguments: arguments::Rank, terminal: &mut Terminal) -> Result<()> {
    run_study(arguments.max, arguments.study, job::select_rank, |summary| &summary.html, terminal)
}

fn validate(arguments: arguments::Validate, terminal: &mut Terminal) -> Result<()> {
    run_study(arguments.rank, arguments.study, job::validate, |summary| &summary.html, terminal)
}

fn run_study<T: Answer + Send + 'static>(
    rank: usize,
    arguments: arguments::Study,
    run: fn(Input, &Study, Control) -> Result<T>,
    get_page: fn(&T) -> &Option<String>,
    terminal: &mut Terminal,
) -> Result<()> {
    let arguments::Study { mode, objective, files, preprocessing, output, mut inputs, iteration } =
        arguments;
    let arrays = files.read(&mut inputs, terminal)?;
    check_page_output(&output, &inputs, None)?;
    let data = read(&inputs, Workload::SelectRank(rank), terminal)?;
    let title = (output.page.is_some() || output.figures.is_some()).then(|| inputs.title());
    let study = Study { rank, mode, objective, preprocessing, title };
    let summary = terminal.job(iteration, move |control| {
        run(Input::from(&data).with_objective_data(&arrays), &study, control)
    })?;
    get_page(&summary).iter().try_for_each(|html| write_page(html, &output, terminal))?;
    terminal.print(&summary)
}

fn project(arguments: arguments::Project, terminal: &mut Terminal) -> Result<()> {
    let arguments::Project { model: path, mode, weights, output, mut inputs, iteration } =
        arguments;
    let arrays = ObjectiveFiles::from(weights).read(&mut inputs, terminal)?;
    let model = read_model(&path, inputs.max_memory, terminal)?;
    let workload = Workload::Project(model.kruskal.weights().len());
    let data = read_to_fit(&inputs, workload, Some(&path), &output, terminal)?;
    let fitted = terminal.job(iteration, move |control| {
        job::project(Input::from(&data).with_objective_data(&arrays), &model, mode, control)
    })?;
    deliver(&fitted, &output, terminal)
}

fn report(arguments: arguments::Report, terminal: &mut Terminal) -> Result<()> {
    let arguments::Report { model: path, weights, output, seed, mut inputs } = arguments;
    let arrays = ObjectiveFiles::from(weights).read(&mut inputs, terminal)?;
    check_page_output(&output, &inputs, Some(&path))?;
    let model = read_model(&path, inputs.max_memory, terminal)?;
    let workload = Workload::Report(model.kruskal.weights().len());
    let (data, title) = (read(&inputs, workload, terminal)?, inputs.title());
    let mut settings = Settings::default();
    settings.seed = seed.unwrap_or(settings.seed);
    let page = terminal.job(settings, move |control| {
        job::model_page(
            Some(Input::from(&data).with_objective_data(&arrays)),
            &model,
            &title,
            &[],
            control,
        )
    })?;
    write_page(&page.html, &output, terminal)?;
    terminal.print(&page)
}

fn compare(arguments: arguments::Compare, terminal: &mut Terminal) -> Result<()> {
    let first = read_model(&arguments.first, None, terminal)?;
    let second = read_model(&arguments.second, None, terminal)?;
    let settings = job::CompareSettings {
        skip_mode: arguments.skip_mode,
        ignore_weights: arguments.ignore_weights,
    };
    let comparison =
        terminal.work("comparing", move || job::compare_with(&first, &second, &settings))?;
    terminal.print(&comparison)
}

/// Rejects `--nonneg 0,2`, whose list of modes is parsed as an input.
pub fn reject_mode_list(inputs: &Inputs) -> Result<()> {
    let is_list = |path: &Path| path.to_string_lossy().split(',').all(|n| n.parse::<u8>().is_ok());
    if let Some(list) = inputs.paths.iter().find(|path| is_list(path) && !path.exists()) {
        return Err(Error::Input(format!(
            "{0}: no such file; to constrain these modes, write --nonneg={0}",
            list.display()
        )));
    }
    Ok(())
}

fn read(inputs: &Inputs, workload: Workload, terminal: &mut Terminal) -> Result<Opened> {
    reject_mode_list(inputs)?;
    let (paths, options, limit) =
        (inputs.paths.clone(), inputs.options.to_options(), inputs.max_memory);
    terminal.work("reading", move || job::open(&paths, &options, limit, workload))
}

/// Reads the tensor between two checks of the output, as not every format holds a complex model.
fn read_to_fit(
    inputs: &Inputs,
    workload: Workload,
    model: Option<&PathBuf>,
    output: &ModelOutput,
    terminal: &mut Terminal,
) -> Result<Opened> {
    check_output(output.path.as_ref(), OutputKind::Model, inputs, model)?;
    let data = read(inputs, workload.clone(), terminal)?;
    check_output(output.path.as_ref(), model_kind(Input::from(&data)), inputs, model)?;
    let tensor = Input::from(&data);
    let row_bytes = workload.get_rank().saturating_mul(if tensor.is_complex() { 16 } else { 8 });
    let factor_bytes = row_bytes.saturating_mul(tensor.shape().iter().sum());
    output.path.iter().try_for_each(|path| tensor_io::check_output_size(path, factor_bytes))?;
    Ok(data)
}

fn model_kind(tensor: Input) -> OutputKind {
    if tensor.is_complex() { OutputKind::ComplexModel } else { OutputKind::Model }
}

fn read_model(path: &Path, max_memory: Option<Bytes>, terminal: &mut Terminal) -> Result<Model> {
    let path = path.to_owned();
    terminal.work("reading", move || job::read_model(&path, max_memory))
}

fn read_start(
    path: Option<&PathBuf>,
    inputs: &Inputs,
    terminal: &mut Terminal,
) -> Result<Option<Model>> {
    path.map(|path| read_model(path, inputs.max_memory, terminal)).transpose()
}

/// A `model` that the command reads is an input too.
pub fn check_output(
    output: Option<&PathBuf>,
    kind: OutputKind,
    inputs: &Inputs,
    model: Option<&PathBuf>,
) -> Result<()> {
    let inputs = Vec::from_iter(
        inputs.paths.iter().chain(&inputs.other_paths).chain(model).chain(&inputs.options.mask),
    );
    Ok(output.iter().try_for_each(|output| tensor_io::check_output(output, kind, &inputs))?)
}

fn check_page_output(output: &PageOutput, inputs: &Inputs, model: Option<&PathBuf>) -> Result<()> {
    check_output(output.page.as_ref(), OutputKind::Page, inputs, model)?;
    check_output(output.figures.as_ref(), OutputKind::Directory, inputs, model)
}

fn write_page(html: &str, output: &PageOutput, terminal: &Terminal) -> Result<()> {
    terminal.write(|| {
        output.page.iter().try_for_each(|path| tensor_io::write_bytes(path, html.as_bytes()))
    })?;
    terminal.write(|| {
        output.figures.iter().try_for_each(|directory| job::write_figures(directory, html))
    })
}

fn deliver(fitted: &Fitted, output: &ModelOutput, terminal: &Terminal) -> Result<()> {
    if let Some(path) = &output.path {
        terminal.write(|| tensor_io::write_model(path, &fitted.model))?;
    }
    terminal.print(&fitted.summary)
}
