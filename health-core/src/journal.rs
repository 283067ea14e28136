//! The record of one resource's restarts and failover, and the restart budget that it keeps.

use std::fmt;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Fence, NodeRef, PodRef, RestartPolicy};

/// Written to the status before each destructive act, so that any leader can carry on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Journal {
    /// Recent restarts and failovers, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<Restart>,
    /// The move off a failed node that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<Failover>,
}

/// A decision to replace the slurmctld of one pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Restart {
    /// When it was decided.
    pub time: DateTime<Utc>,
    /// The pod.
    pub pod: PodRef,
    /// The pod's node.
    pub node: String,
    /// What was wrong.
    pub fault: Fault,
    /// The process that is ended in place. If that does not help, the pod is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// Whether slurmctld has been healthy since.
    pub recovered: bool,
}

/// A move off a failed node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Failover {
    /// When it was decided.
    pub time: DateTime<Utc>,
    /// The pod that has to go.
    pub pod: PodRef,
    /// The failed node.
    pub node: NodeRef,
    /// What was wrong.
    pub fault: Fault,
    /// What makes a force delete safe. With none, the kubelet ends the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fence: Option<Fence>,
    /// The VolumeAttachment that ties the state to the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<String>,
}

impl Failover {
    /// The name of its power-off Job: the same for every leader, and new for every failover.
    pub fn job_name(&self) -> String {
        format!("power-off-{:.8}-{}", self.pod.uid, self.time.timestamp())
    }
}

/// What is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Fault {
    /// Neither ping nor sinfo answers.
    Unresponsive,
    /// slurmctld runs, but sinfo has not answered for a long time.
    Stalled,
    /// The container keeps exiting.
    Crashing,
    /// The container is never started.
    NeverStarted,
    /// Restarts on this node have not helped.
    RestartsFailing,
    /// The pod was deleted, but does not end.
    StuckTerminating,
    /// Neither the node nor slurmctld answers.
    NodeSilent,
    /// slurmctld runs on a silent node, and its Service has dropped it.
    CutOff,
    /// Nothing: somebody has asked for a switchover.
    Requested,
}

impl Fault {
    pub(crate) fn is_silence(self) -> bool {
        matches!(self, Self::NodeSilent | Self::CutOff)
    }

    /// Whether no kubelet will confirm that the old slurmctld has ended.
    pub(crate) fn needs_fence(self) -> bool {
        self.is_silence() || self == Self::StuckTerminating
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unresponsive => "slurmctld answers neither ping nor sinfo",
            Self::Stalled => {
                "slurmctld runs but does not answer sinfo, as when its state disk stalls"
            }
            Self::Crashing => "slurmctld keeps exiting",
            Self::NeverStarted => "the kubelet does not start the container",
            Self::Requested => "a switchover was requested",
            Self::RestartsFailing => "restarts on this node have not helped",
            Self::StuckTerminating => "the deleted pod does not end",
            Self::NodeSilent => "neither the node nor slurmctld answers",
            Self::CutOff => "the kubelet is down and the Service has dropped slurmctld",
        })
    }
}

impl Journal {
    /// The restarts since slurmctld was last healthy.
    pub(crate) fn unrecovered(&self) -> impl Iterator<Item = &Restart> {
        self.restarts.iter().filter(|restart| !restart.recovered)
    }

    /// The record of this pod's replacement, which is then paid for.
    pub(crate) fn restart_of(&self, pod: &PodRef) -> Option<&Restart> {
        self.unrecovered().find(|restart| restart.pod == *pod)
    }

    /// When the budget next allows a restart, unless it does now.
    pub(crate) fn budget_spent_until(
        &self,
        policy: &RestartPolicy,
        now: DateTime<Utc>,
    ) -> Option<DateTime<Utc>> {
        let back = usize::try_from(policy.limit.saturating_sub(1)).ok()?;
        let until = self.restarts.iter().rev().nth(back)?.time + policy.window.get();
        (until > now).then_some(until)
    }

    pub(crate) fn with_restart(&self, restart: Restart, policy: &RestartPolicy) -> Self {
        let mut journal = self.clone();
        if self.restart_of(&restart.pod).is_none() {
            journal.restarts.retain(|old| old.time + policy.window.get() > restart.time);
            journal.restarts.push(restart);
        }
        journal
    }

    pub(crate) fn with_failover(&self, failover: Option<Failover>) -> Self {
        Self { failover, ..self.clone() }
    }

    pub(crate) fn recovered(&self) -> Self {
        let mut journal = self.clone();
        journal.restarts.iter_mut().for_each(|restart| restart.recovered = true);
        journal
    }
}
