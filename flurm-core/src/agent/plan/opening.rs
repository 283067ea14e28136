//! Opens a node so that no fault stays hidden, and a job can really start.
//!
//! A drain hides things: a health check does not mark a node that is drained already, and Slurm
//! will not say whether it could run a job. So where that matters, the drain is lifted while a
//! reservation, the hold, still keeps jobs away.

use super::{Flow, Planner};
use crate::agent::phase::NodePhase;
use crate::agent::step::AgentStep;
use crate::config::Cluster;
use crate::slurm::{Change, NodeRecord, Purpose, Reservation, Settings};

impl<'c, 's> Planner<'c, 's> {
    /// Lifts Flurm's own drain. [`Self::end_hold`] finishes the work.
    pub(super) fn resume<T>(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c, T> {
        // A resume would cancel the reboot.
        self.is_left_alone(record)?;
        if opens_under_hold(self.settings(cluster)?) {
            self.keep_own(cluster, &Purpose::Hold)?;
        }
        let has_just_registered = matches!(self.state.phase, NodePhase::Arriving(_));
        match has_just_registered && record.is_only_drained() {
            true => self.change(cluster, Change::Open(self.node.clone())),
            false => self.change(cluster, Change::Resume(self.node.clone())),
        }
    }

    pub(super) fn hold(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s Reservation>> {
        self.own_reservation(cluster, |it| *it == Purpose::Hold)
    }

    /// Gives the cluster's health check its turn, and then lets jobs in.
    pub(super) fn end_hold(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c> {
        let Some(hold) = self.hold(cluster)? else { return Ok(()) };
        if let Some(program) = health_check(self.settings(cluster)?).filter(|_| !record.is_closed())
        {
            // As for Slurm, only what it does to the node counts, and not how it exits.
            let _ = self.attempt(AgentStep::CheckHealth(program.into()))?;
        }
        self.change(cluster, Change::DeleteReservation(hold.name.clone()))
    }
}

pub(super) fn opens_under_hold(settings: &Settings) -> bool {
    settings.has_switches() || health_check(settings).is_some()
}

/// The program that the cluster has slurmd run.
fn health_check(settings: &Settings) -> Option<&str> {
    let is_on = settings.get("HealthCheckInterval") != Some("0 sec")
        || settings.lists("HealthCheckNodeState", "START_ONLY");
    settings.get("HealthCheckProgram").filter(|_| is_on)
}
