//! What came of one pass.

use super::problem::Problem;
use super::rollout::TrialStage;

#[derive(Default)]
pub struct Outcome {
    pub problems: Vec<Problem>,
    /// Of a change to the config, which a first start is not.
    pub trial: Option<TrialStage>,
    /// Whether something may happen of which no watch would tell us.
    pub is_waiting: bool,
    /// Whether the disruption budget waits for a placeholder.
    pub awaits_a_spare: bool,
}

impl Outcome {
    pub fn note<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }
}
