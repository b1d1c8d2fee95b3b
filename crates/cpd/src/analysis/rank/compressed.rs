//! Large tensors of low rank: every rank is fitted on one shared compression, and only the
//! suggested one on the tensor itself.

use rayon::prelude::*;
use tensor_core::Wide;
use tensor_core::random::seeded;

use super::gap::{Found, confirmed};
use super::trial::Trials;
use crate::error::Error;
use crate::model::canonical::canonical;
use crate::options::ObjectiveSettings;

/// The rank that leaves only noise and has no surplus component, if there is one.
pub(super) fn suggest<W: Wide>(
    trials: &Trials<W>,
    max_rank: usize,
) -> Result<Option<Found<W>>, Error> {
    if *trials.settings != ObjectiveSettings::default() {
        return Ok(None);
    }
    let rng = &mut seeded(trials.driver.settings().seed);
    let Some(tucker) = trials.problem.compress(max_rank, rng)? else { return Ok(None) };
    let core = Trials {
        problem: trials.problem.on_core(&tucker),
        guide: None,
        driver: trials.driver.clone(),
        ..*trials
    };
    // Measured data leaves more than noise at any rank, which the highest shows at once.
    let highest = core.fit_compressed(max_rank)?;
    if !highest.clean {
        return Ok(None);
    }
    let lower = (1..max_rank).into_par_iter().map(|rank| core.fit_compressed(rank));
    let mut fitted = lower.collect::<Result<Vec<_>, _>>()?;
    fitted.push(highest);
    let lowest_clean = fitted.iter().take_while(|trial| !trial.clean).count() + 1;
    let most_supported = fitted.iter().map(|trial| trial.supported).fold(lowest_clean, usize::max);
    // A weak component can be lost in the compression, and noise can look like one in the core.
    let candidates = (lowest_clean..=most_supported).rev().chain([most_supported + 1]);
    for rank in candidates.filter(|&rank| rank <= max_rank) {
        if let Some(trial) = confirmed(trials, rank)? {
            for compressed in &mut fitted {
                compressed.model = canonical(tucker.lift(&compressed.model)?, &[])?;
            }
            fitted[rank - 1] = trial;
            let reason = format!("rank {rank} leaves only noise, and needs all of its components");
            return Ok(Some((fitted, (rank, reason))));
        }
    }
    Ok(None)
}
