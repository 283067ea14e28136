//! The `[agent]`, `[balance]`, `[booking]` and `[policy.NAME]` tables of flurm.toml.

use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::profile::{CommandLine, optional_path};
use crate::Span;

/// The `[agent]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSettings {
    /// The time between two checks when nothing wakes the node.
    pub interval: Span,
    /// How long a node tries to open at its destination before it goes back.
    pub arrival_timeout: Span,
    /// How long slurmctld may take to save a change. A node joins no new cluster until its old
    /// one has shown it parked for this long, since a crash could still undo the parking.
    pub save_window: Span,
    /// The UDP port on which a node is woken. 0 turns wake-ups off.
    pub wake_port: u16,
    /// The port of slurmd while the node is lent to another cluster, from Slurm 23.11.
    pub visit_port: Option<NonZeroU16>,
    /// Whether to move without a reboot when no mount changes.
    pub live_switch: bool,
    /// A command to run when a move fails.
    pub notify: Option<CommandLine>,
    /// The file to which Prometheus metrics are written after each check.
    #[serde(deserialize_with = "optional_path")]
    pub metrics_file: Option<PathBuf>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            interval: Span::from_secs(600),
            arrival_timeout: Span::from_secs(600),
            // Slurm saves within 5 s, and our clock counts whole seconds.
            save_window: Span::from_secs(6),
            wake_port: 6821,
            visit_port: None,
            live_switch: false,
            notify: None,
            metrics_file: None,
        }
    }
}

/// The `[balance]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct BalanceSettings {
    /// The time between two passes of the timer.
    pub interval: Span,
    /// A command that gets each event as JSON.
    pub hook: Option<CommandLine>,
    /// How long before the end of a loan that is told.
    pub ends_soon: Span,
    /// Whether to make records that let jobs queue before their nodes have come.
    pub stand_ins: bool,
    /// Where the events are kept, if not in Flurm's own directory.
    #[serde(deserialize_with = "optional_path")]
    pub log: Option<PathBuf>,
    /// The file to which Prometheus metrics are written after each pass.
    #[serde(deserialize_with = "optional_path")]
    pub metrics_file: Option<PathBuf>,
}

impl Default for BalanceSettings {
    fn default() -> Self {
        Self {
            interval: Span::from_secs(60),
            hook: None,
            ends_soon: Span::from_secs(3600),
            stand_ins: true,
            log: None,
            metrics_file: None,
        }
    }
}

/// How a feature's queue draws nodes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OnDemand {
    /// How long a job waits before it draws nodes.
    pub after: Span,
    /// How long a node idles before it goes home.
    pub idle: Span,
    /// The cluster or feature to draw from, if not the first other cluster.
    pub from: Option<String>,
}

/// A `[policy.NAME]` table. Each key belongs either to features or to clusters.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// Feature: the groups whose members may borrow nodes for it.
    pub groups: Option<Vec<String>>,
    /// Feature: the most nodes on loan to it at one time.
    pub max_nodes: Option<u32>,
    /// Feature: the longest loan.
    pub max_duration: Option<Span>,
    /// Feature: how long after a trigger's start the jobs still on the node are requeued.
    pub requeue_after: Option<Span>,
    /// Feature: how its queue draws nodes.
    pub on_demand: Option<OnDemand>,
    /// Feature or cluster: how long a move there takes.
    pub lead_time: Option<Span>,
    /// Cluster: the fewest nodes that must stay in it.
    pub min_nodes: Option<u32>,
    /// Cluster: the most nodes that may be on their way out of it at once.
    pub max_rebooting: Option<u32>,
}

pub(super) static NO_POLICY: Policy = Policy {
    groups: None,
    max_nodes: None,
    max_duration: None,
    requeue_after: None,
    on_demand: None,
    lead_time: None,
    min_nodes: None,
    max_rebooting: None,
};

impl Policy {
    pub(super) fn check(&self, is_feature: bool, is_cluster: bool) -> Result<(), &'static str> {
        let limits_feature = self.groups.is_some()
            || self.max_nodes.is_some()
            || self.max_duration.is_some()
            || self.requeue_after.is_some()
            || self.on_demand.is_some();
        if limits_feature && !is_feature {
            return Err(
                "groups, max_nodes, max_duration, requeue_after and on_demand belong in a \
                 feature's policy",
            );
        }
        if self.on_demand.is_some() && self.max_nodes.is_none() {
            return Err("on_demand needs max_nodes, or one long queue could draw every node");
        }
        if (self.min_nodes.is_some() || self.max_rebooting.is_some()) && !is_cluster {
            return Err("min_nodes and max_rebooting belong in a cluster's policy");
        }
        if self.max_rebooting == Some(0) {
            return Err("max_rebooting must be at least 1; to stop moves, use flurm-agent pause");
        }
        Ok(())
    }
}

/// The `[booking]` table.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BookingSettings {
    pub(super) admin_groups: Vec<String>,
}
