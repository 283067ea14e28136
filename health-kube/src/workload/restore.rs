//! Checks `guard.restore` before slurmctld is stopped for it.

use health_core::lease::AWAIT_IMPORT;

use super::in_pod::InPod;
use super::pass::Pass;
use super::problem::Problem;
use super::slurmctld::Slurmctld;

/// Fails if the spec names a snapshot that is not known to be there. `applied` is the name that the
/// pod's template has.
pub async fn check(
    pass: &Pass<'_>,
    pod: Option<&Slurmctld>,
    applied: Option<&String>,
) -> Result<(), Problem> {
    let Some(name) = pass.spec.guard.restore.as_ref().filter(|&name| Some(name) != applied) else {
        return Ok(());
    };
    if name == AWAIT_IMPORT {
        return Ok(());
    }
    let missing = |available| Problem::SnapshotMissing { name: name.clone(), available };
    match pod.filter(|pod| pod.started && !pod.terminating) {
        Some(pod) => {
            let available = InPod { objects: pass.objects, pod }.snapshots().await?;
            if available.contains(name) { Ok(()) } else { Err(missing(Some(available))) }
        }
        // A failover must not let a name through that has been refused.
        None if pass.last_reason == Some(missing(None).reason()) => Err(missing(None)),
        // A pod that keeps crashing cannot be asked, and is what a restore is for.
        None => Ok(()),
    }
}
