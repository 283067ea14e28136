//! Mending the state of an unguarded slurmctld that exits before a command can be run beside it.
//!
//! Slurm syncs neither `clustername` nor a job's script, and exits if it finds one of them empty.

use std::time::Duration;

use crate::{Action, Container, Mending, Situation, Step, Wait};

/// After this long the crash is treated like any other.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) fn next(situation: &Situation) -> Option<Step> {
    let Situation { observation, history, now, .. } = situation;
    let pod = observation.pod().filter(|pod| pod.container == Container::Exited)?;
    let deadline = history.pod.crashing_since? + PATIENCE;
    let unmended =
        history.config().is_some() && !history.is_guarded() && history.pod.emptied.is_none();
    if !unmended || now.instant >= deadline || !situation.spec.allows_changes() {
        return None;
    }
    match pod.mending {
        Mending::NotTried => {
            situation.unless_refused(Action::MendState(pod.id.clone())).map(Step::Act)
        }
        Mending::Running => Some(Wait::Mending { until: now.date_of(deadline) }.into()),
        Mending::Ended => None,
    }
}
