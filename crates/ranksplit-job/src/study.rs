//! What the jobs share that fit several models of one tensor.

use tensor_io::Extensions;

use crate::preprocessing::run_preprocessed;
use crate::{Input, ObjectiveSettings, PreprocessingSettings, Result, Workload};

/// What [`select_rank`](crate::select_rank) and [`validate`](crate::validate) are asked for.
#[derive(Debug, Clone, Default)]
pub struct Study {
    /// The highest rank to try, or the rank to validate.
    pub rank: usize,
    /// The mode of the samples.
    pub mode: usize,
    /// The constraints and penalties of each fit.
    pub objective: ObjectiveSettings,
    /// The modes to centre and to scale first.
    pub preprocessing: PreprocessingSettings,
    /// The heading of the page. Without one, no page is drawn.
    pub title: Option<String>,
}

impl Study {
    /// Runs `job` on the preprocessed input, with the complete objective. Also returns the stored
    /// form of the preprocessing.
    pub(crate) fn run<T>(
        &self,
        input: Input,
        job: impl FnOnce(Input, ObjectiveSettings) -> Result<T>,
    ) -> Result<(T, Extensions)> {
        run_preprocessed(input, &self.preprocessing, &self.objective, |input| {
            input.check_memory(Workload::SelectRank(self.rank))?;
            job(input, input.complete_objective(&self.objective)?)
        })
    }
}
