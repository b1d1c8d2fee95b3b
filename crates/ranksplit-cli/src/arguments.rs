//! The command line. The options of a fit derive from the settings in the libraries.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use ranksplit_job::{
    Bytes, FitSettings, ModeSet, ObjectiveSettings, PreprocessingSettings, Settings, SplitSettings,
};

use crate::objective_files::{ObjectiveFiles, WeightFile};
use crate::read_arguments::ReadArguments;

/// CP (CANDECOMP/PARAFAC) decomposition and rank splitting of dense tensors.
#[derive(Debug, Parser)]
#[command(name = "ranksplit", version, after_help = "Modes count from 0. NaN is a missing entry.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "General")]
pub struct Common {
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only errors on standard error: no progress and no warnings
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// The number of threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    pub threads: Option<usize>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Make a synthetic tensor, extract two components, then find all of them
    Demo(Demo),
    /// Write a synthetic tensor of known rank
    Synth(Synth),
    /// Show a tensor's shape, type, missing entries, norm and labels
    Info(Inputs),
    /// Split a tensor into a block of a few components and a block of the rest
    Split(Split),
    /// Find a few components without fitting the rest
    Extract(Extract),
    /// Find all components
    Decompose(Decompose),
    /// Fit slices that shift or differ in length
    Parafac2(crate::parafac2::Arguments),
    /// Try a range of ranks, and suggest one
    Rank(Rank),
    /// Check that halves of the samples give the same components
    Validate(Validate),
    /// Score new samples on a model
    Project(Project),
    /// Write an HTML page about a model of a tensor
    Report(Report),
    /// Match the components of two models
    Compare(Compare),
    /// Take fluorescence exports to a validated model, with a report and figures
    Eem(crate::fluorescence::Eem),
    /// Write simulated fluorescence exports to try eem on
    SynthEem(crate::fluorescence::SynthEem),
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Demo {
    /// The number of components, and the length of each mode
    #[arg(long, value_name = "R", default_value_t = 100)]
    pub rank: usize,
    /// The inner product between the columns of a factor
    #[arg(long, value_name = "C", default_value_t = 0.3)]
    pub collinearity: f64,
    #[command(flatten, next_help_heading = "Iteration")]
    pub iteration: Settings,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Synth {
    /// The number of components
    #[arg(long, value_name = "R")]
    pub rank: usize,
    /// The length of each mode [default: R,R,R]
    #[arg(long, value_name = "40,50,60", value_delimiter = ',')]
    pub shape: Option<Vec<usize>>,
    /// The inner product between the columns of a factor, from 0 to below 1 [default: 0]
    #[arg(long, value_name = "C")]
    pub collinearity: Option<f64>,
    /// The signal-to-noise ratio; `inf` for no noise [default: 30]
    #[arg(long, value_name = "DB")]
    pub snr: Option<f64>,
    /// float32, float64, complex64 or complex128 [default: float64]
    #[arg(long, value_name = "TYPE")]
    pub dtype: Option<String>,
    /// Fixes the factors and the noise [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Where to write the tensor: .npy, .npz, .mat or .tns
    #[arg(long, short, value_name = "TENSOR")]
    pub output: PathBuf,
    /// Where to write the true model
    #[arg(long, value_name = "MODEL")]
    pub truth: Option<PathBuf>,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Split {
    #[command(flatten)]
    pub splitting: Splitting,
    /// Where to write the two blocks: .npz
    #[arg(long, short, value_name = "BLOCKS")]
    pub output: PathBuf,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Extract {
    #[command(flatten)]
    pub preprocessing: PreprocessingSettings,
    #[command(flatten)]
    pub splitting: Splitting,
    #[command(flatten)]
    pub output: ModelOutput,
}

#[derive(Debug, Args)]
pub struct Splitting {
    /// The rank of the whole tensor
    #[arg(long, value_name = "R")]
    pub rank: usize,
    #[command(flatten)]
    pub settings: SplitSettings,
    #[command(flatten)]
    pub files: ObjectiveFiles,
    /// Start from this model's components, to pick or to follow them
    #[arg(long, value_name = "MODEL")]
    pub near: Option<PathBuf>,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten, next_help_heading = "Iteration")]
    pub iteration: Settings,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Decompose {
    /// The number of components
    #[arg(long, value_name = "R")]
    pub rank: usize,
    #[command(flatten)]
    pub settings: FitSettings,
    #[command(flatten)]
    pub files: ObjectiveFiles,
    #[command(flatten)]
    pub preprocessing: PreprocessingSettings,
    /// Refine this model, with components added if its rank is lower
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,
    #[command(flatten)]
    pub output: ModelOutput,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten, next_help_heading = "Iteration")]
    pub iteration: Settings,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Rank {
    /// The highest rank to try
    #[arg(long, value_name = "R")]
    pub max: usize,
    #[command(flatten)]
    pub study: Study,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Validate {
    /// The number of components
    #[arg(long, value_name = "R")]
    pub rank: usize,
    #[command(flatten)]
    pub study: Study,
}

/// What the commands share that fit several models of one tensor.
#[derive(Debug, Args)]
#[command(about = None, long_about = None)]
pub struct Study {
    /// The mode of the samples, which is split into halves
    #[arg(long, value_name = "N", default_value_t)]
    pub mode: usize,
    #[command(flatten)]
    pub objective: ObjectiveSettings,
    #[command(flatten)]
    pub files: ObjectiveFiles,
    #[command(flatten)]
    pub preprocessing: PreprocessingSettings,
    #[command(flatten)]
    pub output: PageOutput,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten, next_help_heading = "Iteration")]
    pub iteration: Settings,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true)]
pub struct Project {
    /// The model to score on
    #[arg(long)]
    pub model: PathBuf,
    /// The mode of the samples. An input that lacks it is one sample
    #[arg(long, value_name = "N")]
    pub mode: usize,
    #[command(flatten)]
    pub weights: WeightFile,
    #[command(flatten)]
    pub output: ModelOutput,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten, next_help_heading = "Iteration")]
    pub iteration: Settings,
}

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true, mut_arg("page", |page| page.required_unless_present("figures")))]
pub struct Report {
    /// A model of the input
    #[arg(long)]
    pub model: PathBuf,
    #[command(flatten)]
    pub weights: WeightFile,
    #[command(flatten)]
    pub output: PageOutput,
    /// Fixes every random choice [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub inputs: Inputs,
}

#[derive(Debug, Args)]
pub struct Compare {
    /// A model: .npz, .mat, .tns, or a folder of CSV files
    #[arg(value_name = "MODEL")]
    pub first: PathBuf,
    /// A model of the same shape, and of any rank
    #[arg(value_name = "MODEL")]
    pub second: PathBuf,
    /// Leave out these modes, such as that of the samples. Their lengths may differ
    #[arg(long, value_name = "MODES", default_value = "none")]
    pub skip_mode: ModeSet,
    /// Leave the ratio of the weights out of the factor match score
    #[arg(long)]
    pub ignore_weights: bool,
}

#[derive(Debug, Args)]
pub struct Inputs {
    /// .npy, .npz, MAT, HDF5, netCDF-4, .tns, text or a spreadsheet. Several, or a directory, are stacked along a new mode 0
    #[arg(value_name = "INPUT", required = true)]
    pub paths: Vec<PathBuf>,
    /// The most memory to use; a larger .npy file is read in slabs [default: what is available]
    #[arg(long, value_name = "2G", help_heading = "Reading")]
    pub max_memory: Option<Bytes>,
    #[command(flatten)]
    pub options: ReadArguments,
    /// The other files that the command reads.
    #[arg(skip)]
    pub other_paths: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub struct ModelOutput {
    /// Where to write the model: .npz, .mat, .tns, or NAME/ for a folder of CSV files
    #[arg(long = "output", short = 'o', value_name = "MODEL")]
    pub path: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct PageOutput {
    /// Where to write the page
    #[arg(long = "output", short = 'o', value_name = "PAGE.html")]
    pub page: Option<PathBuf>,
    /// Where to write each chart of the page as an SVG file
    #[arg(long, value_name = "DIRECTORY/")]
    pub figures: Option<PathBuf>,
}

impl Inputs {
    /// A heading for a page. It leaves out folders, as pages get passed on.
    pub fn title(&self) -> String {
        let first = self.paths[0].file_name().unwrap_or("tensor".as_ref()).to_string_lossy();
        match self.paths.len() - 1 {
            0 => first.into_owned(),
            others => format!("{first} and {others} more"),
        }
    }
}
