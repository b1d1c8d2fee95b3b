//! Many runs on small problems, and their medians.

use ranksplit::{Kruskal, Layout, compare, cpd};
use ranksplit_benches::suite::LOST_DB;
use ranksplit_benches::{Result, median};

/// The signal-to-noise ratio of every experiment, in dB.
pub const SNR: f64 = 30.0;

/// How one method did on one problem.
pub struct Run {
    /// The accuracy of each column that it found.
    columns_db: Vec<f64>,
    seconds: f64,
    sweeps: usize,
}

impl Run {
    pub fn new(
        found: &Kruskal<f64>,
        truth: &Kruskal<f64>,
        seconds: f64,
        sweeps: usize,
    ) -> Result<Self> {
        Ok(Self { columns_db: compare(found, truth)?.angular_error_db.concat(), seconds, sweeps })
    }
}

/// Medians over the runs of one method.
pub struct Summary {
    pub db: f64,
    pub seconds: f64,
    pub sweeps: f64,
    /// The runs with a lost component.
    pub failed: usize,
}

/// Runs `trial` for each seed, and sums up each of its methods. Every core takes its own seeds, so
/// the times are those of one thread.
pub fn summarize<const METHODS: usize>(
    seeds: u64,
    trial: impl Fn(u64) -> Result<[Run; METHODS]> + Sync,
) -> Result<[Summary; METHODS]> {
    let shares = rayon::broadcast(|core| {
        let own = (core.index() as u64..seeds).step_by(core.num_threads());
        let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        alone.install(|| own.map(&trial).collect::<Result<Vec<_>>>())
    });
    let trials: Vec<_> =
        shares.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    Ok(std::array::from_fn(|method| {
        let runs = || trials.iter().map(|trial| &trial[method]);
        Summary {
            db: median(runs().flat_map(|run| run.columns_db.iter().copied())),
            seconds: median(runs().map(|run| run.seconds)),
            sweeps: median(runs().map(|run| run.sweeps as f64)),
            failed: runs().filter(|run| run.columns_db.iter().any(|&db| db < LOST_DB)).count(),
        }
    }))
}

/// The median Cramér–Rao induced bound on the columns of the first `count` components, in dB.
pub fn bound_db(truth: &Kruskal<f64>, count: usize) -> Result<f64> {
    let clean = truth.to_tensor::<f64>(Layout::C)?;
    let variance =
        clean.dense().squared_norm() / clean.data().len() as f64 / 10f64.powf(SNR / 10.0);
    let bound = cpd::cramer_rao_bound(truth, variance.sqrt(), Default::default())?;
    Ok(median(bound.db.iter().flat_map(|mode| mode[..count].iter().copied())))
}
