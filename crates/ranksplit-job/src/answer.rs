use serde_json::Value;

use crate::Warning;

/// The result of a job, as people and scripts see it.
pub trait Answer {
    /// One JSON object.
    fn to_json(&self) -> Value;

    /// A short table, with a line end after each line.
    fn to_text(&self) -> String;

    /// What the user should know before trusting the result.
    fn warnings(&self) -> &[Warning] {
        &[]
    }
}

/// Each kind once.
pub(crate) fn warning_kinds(warnings: &[Warning]) -> String {
    let mut kinds: Vec<_> = warnings.iter().map(|warning| warning.kind.to_string()).collect();
    kinds.dedup();
    kinds.join(", ")
}
