//! Opens a node so that no fault stays hidden, and a job can really start.
//!
//! A drain hides things: a health check does not mark a node that is drained already, and Slurm
//! will not say whether it could run a job. So where that matters, the drain is lifted while a
//! reservation, the hold, still keeps jobs away.

use super::{Flow, Planner};
use crate::Span;
use crate::agent::step::{Hook, Step};
use crate::config::{Cluster, CommandLine};
use crate::slurm::{Change, NodeRecord, Reservation, Settings};

/// As long as slurmd gives it.
const HEALTH_CHECK_TIMEOUT: Span = Span::from_secs(60);

impl<'c, 's> Planner<'c, 's> {
    /// Lifts Flurm's own drain. [`Self::end_hold`] finishes the work.
    pub(super) fn resume<T>(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c, T> {
        // A resume would cancel the reboot.
        self.is_left_alone(record)?;
        if opens_under_hold(self.settings(cluster)?) && self.hold(cluster)?.is_none() {
            let hold = Reservation::hold(self.node, self.now);
            return self.change(cluster, Change::CreateReservation(hold));
        }
        self.change(cluster, Change::Resume(self.node.clone()))
    }

    pub(super) fn hold(&self, cluster: &'c Cluster) -> Flow<'c, Option<&'s Reservation>> {
        let mut all = self.reservations(cluster)?.iter();
        Ok(all.find(|it| it.is_hold() && it.nodes.contains(self.node)))
    }

    /// Gives the cluster's health check its turn, and then lets jobs in.
    pub(super) fn end_hold(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c> {
        let Some(hold) = self.hold(cluster)? else { return Ok(()) };
        if let Some(command) = health_check(self.settings(cluster)?).filter(|_| !record.is_closed())
        {
            let variables = vec![("SLURMD_NODENAME", self.node.to_string())];
            let (key, timeout) = ("HealthCheckProgram", HEALTH_CHECK_TIMEOUT);
            // As for Slurm, only what it does to the node counts, and not how it exits.
            let _ = self.attempt(Step::Run(Hook { key, command, timeout, variables }))?;
        }
        self.change(cluster, Change::DeleteReservation(hold.name.clone()))
    }
}

pub(super) fn opens_under_hold(settings: &Settings) -> bool {
    settings.has_switches() || health_check(settings).is_some()
}

fn health_check(settings: &Settings) -> Option<CommandLine> {
    vec![settings.get("HealthCheckProgram")?.to_owned()].try_into().ok()
}
