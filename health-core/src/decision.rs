//! What is to be done next, or why nothing is.

use crate::{Action, Wait};

/// What to do next. The two are apart so that a blocked removal never keeps slurmctld down.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decision {
    /// About getting slurmctld to serve.
    pub recovery: Step,
    /// About removing failed nodes.
    pub removal: Step,
}

impl Decision {
    /// The one action to carry out before looking again.
    pub fn action(&self) -> Option<&Action> {
        [&self.recovery, &self.removal].into_iter().find_map(|step| match step {
            Step::Act(action) => Some(action),
            Step::Wait(_) => None,
        })
    }
}

/// An action, or the reason for none.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Do this.
    Act(Action),
    /// Do nothing.
    Wait(Wait),
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self::Act(action)
    }
}

impl From<Wait> for Step {
    fn from(wait: Wait) -> Self {
        Self::Wait(wait)
    }
}
