//! What the user asks for. These doc comments are also the CRD's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Span;

/// How one slurmctld is watched, and what may be done when it fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "duration(self.checkInterval) >= duration('1s')",
     "message": "checkInterval must be at least 1s"},
    {"rule": "duration(self.retryInterval) >= duration('1s')",
     "message": "retryInterval must be at least 1s"},
    {"rule": "duration(self.pulseInterval) == duration('0s') || duration(self.pulseInterval) >= duration('1s')",
     "message": "pulseInterval must be 0s, or at least 1s"},
    {"rule": "duration(self.probeTimeout) >= duration('1s')",
     "message": "probeTimeout must be at least 1s"},
    {"rule": "duration(self.lateAnswerTimeout) >= duration(self.probeTimeout)",
     "message": "lateAnswerTimeout must not be shorter than probeTimeout"},
    {"rule": "duration(self.stallTimeout) >= duration(self.probeTimeout)",
     "message": "stallTimeout must not be shorter than probeTimeout"},
]))]
#[non_exhaustive]
pub struct Spec {
    /// The slurmctld pod. By default it is found by the labels of Soperator or Slinky.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetSpec>,
    /// How far remediation may go: Observe, Pod or Node.
    pub remediation: Remediation,
    /// Keep probing, but change nothing.
    pub paused: bool,
    /// Time between checks while all is well.
    pub check_interval: Span,
    /// Time between checks after a failure.
    pub retry_interval: Span,
    /// Time between bare connections, whose failure brings the next check forward. 0s for none.
    pub pulse_interval: Span,
    /// A probe with no answer after this long counts as a failure.
    pub probe_timeout: Span,
    /// An answer that comes within this long still ends the run of failures.
    pub late_answer_timeout: Span,
    /// Failures in a row before anything is done.
    #[schemars(range(min = 1, max = 1000))]
    pub failure_threshold: u32,
    /// How long sinfo may fail while slurmctld answers ping, computes, or waits for a disk or a lock.
    pub stall_timeout: Span,
    /// How long a container may take to start, and slurmctld to answer after a start or a reconfigure.
    pub startup_timeout: Span,
    /// Restarting slurmctld.
    pub restarts: RestartPolicy,
    /// What makes it safe to force-delete the pod from a node that does not answer.
    pub fencing: Fencing,
    /// Declaring a node failed, and removing it.
    pub nodes: NodePolicy,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            target: None,
            remediation: Remediation::Node,
            paused: false,
            check_interval: Span::seconds(15),
            retry_interval: Span::seconds(3),
            pulse_interval: Span::seconds(2),
            probe_timeout: Span::seconds(3),
            late_answer_timeout: Span::seconds(30),
            failure_threshold: 3,
            stall_timeout: Span::seconds(120),
            startup_timeout: Span::seconds(300),
            restarts: RestartPolicy::default(),
            fencing: Fencing::default(),
            nodes: NodePolicy::default(),
        }
    }
}

impl Spec {
    /// Whether it is neither paused nor only observing.
    pub fn allows_changes(&self) -> bool {
        !self.paused && self.remediation != Remediation::Observe
    }
}

/// Which pod and container run slurmctld.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TargetSpec {
    /// Must match exactly one pod in the resource's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<Selector>,
    /// By default the container named slurmctld, or else the only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub container: Option<String>,
}

/// Selects pods by their labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Selector {
    /// Labels that the pod must all have.
    #[schemars(extend("maxProperties" = 32, "x-kubernetes-validations" = [
        {"rule": "size(self) > 0", "message": "must name a label, or it would match every pod"},
        {"rule": "self.all(key, key.matches('^([a-z0-9.-]+/)?[A-Za-z0-9._-]+$'))",
         "message": "every key must be the name of a label"},
    ], "additionalProperties" = {"type": "string", "pattern": "^[A-Za-z0-9._-]{0,63}$"}))]
    pub match_labels: BTreeMap<String, String>,
}

/// How far remediation may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Remediation {
    /// Only say what would be done.
    Observe,
    /// Delete the pod gracefully. Never touch a node.
    Pod,
    /// Also fail over from a failed node, and remove it.
    Node,
}

/// Restarting slurmctld.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "duration(self.window) >= duration('1s')", "message": "window must be at least 1s"},
]))]
#[non_exhaustive]
pub struct RestartPolicy {
    /// Time for a live slurmctld to save its state. 0s acts as 1s, the least that waits for its end.
    pub grace_period: Span,
    /// The most that is given to one that does not even close a connection.
    pub hung_grace_period: Span,
    /// First end an unresponsive slurmctld inside its container, which spares the pod and its mounts.
    pub in_place: bool,
    /// A pod that is still there this long after its grace period has a failed node.
    pub terminating_timeout: Span,
    /// Restarts that did not help before the next one moves to another node.
    #[schemars(range(min = 1, max = 100))]
    pub per_node: u32,
    /// Restarts and failovers allowed in one window.
    #[schemars(range(min = 1, max = 100))]
    pub limit: u32,
    /// The sliding window of the limit.
    pub window: Span,
}

impl Default for RestartPolicy {
    fn default() -> Self {
        Self {
            grace_period: Span::seconds(5),
            hung_grace_period: Span::seconds(2),
            in_place: false,
            terminating_timeout: Span::seconds(30),
            per_node: 2,
            limit: 5,
            window: Span::seconds(3600),
        }
    }
}

/// What makes it safe to force-delete the pod from a node that does not answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Fencing {
    /// CSI drivers whose detach cuts the old node off from a ReadWriteOnce volume.
    #[schemars(length(max = 16))]
    pub exclusive_drivers: Vec<String>,
    /// A suspended CronJob in this namespace whose Job powers off the node $FLURM_NODE_NAME.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"), length(max = 52))]
    pub power_off_cron_job: Option<String>,
}

/// Declaring a node failed, and removing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "duration(self.silenceTimeout) >= duration('12s')",
     "message": "silenceTimeout must be at least 12s, as a healthy kubelet renews only every 10s"},
    {"rule": "duration(self.cooldown) <= duration(self.window)",
     "message": "cooldown must not be longer than window"},
]))]
#[non_exhaustive]
pub struct NodePolicy {
    /// How long the node must be NotReady, or its Lease not renewed.
    pub silence_timeout: Span,
    /// How long the Service may drop a slurmctld that still runs on a silent node.
    pub cut_off_timeout: Span,
    /// What becomes of a failed node: HandOver, Delete or Keep.
    pub removal: Removal,
    /// The conditions that ask another operator to remove a node. By default, soperatorchecks'.
    pub hand_over: HandOver,
    /// Time between two removals.
    pub cooldown: Span,
    /// Removals allowed in one window. One more blocks all removals until a manual reset.
    #[schemars(range(min = 1, max = 100))]
    pub max_removals: u32,
    /// The sliding window of maxRemovals.
    pub window: Span,
}

impl Default for NodePolicy {
    fn default() -> Self {
        Self {
            silence_timeout: Span::seconds(15),
            cut_off_timeout: Span::seconds(10),
            removal: Removal::HandOver,
            hand_over: HandOver::default(),
            cooldown: Span::seconds(30 * 60),
            max_removals: 2,
            window: Span::seconds(24 * 3600),
        }
    }
}

/// What becomes of a failed node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Removal {
    /// Set the hand-over conditions on it.
    HandOver,
    /// Delete the Node object.
    Delete,
    /// Leave it in the cluster.
    Keep,
}

/// The conditions that ask another operator to remove a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HandOver {
    /// Set to True on every failed node.
    #[schemars(length(min = 1, max = 8))]
    pub conditions: Vec<NodeCondition>,
    /// Also set on a silent node, in place of the agent that can no longer run there.
    #[schemars(length(max = 8))]
    pub silent_node_conditions: Vec<NodeCondition>,
    /// Also hand over a node that slurmctld is still on, for want of a fence. Kubernetes starts a
    /// second slurmctld once that Node is deleted, so whoever deletes it must stop the machine first.
    pub unfenced: bool,
    /// How long such a node must be silent.
    pub unfenced_after: Span,
}

impl Default for HandOver {
    fn default() -> Self {
        let one = |kind: &str, reason: &str| {
            vec![NodeCondition { kind: kind.to_owned(), reason: reason.to_owned() }]
        };
        Self {
            conditions: one("SoperatorChecksNodeMaintenance", "NodeDraining"),
            silent_node_conditions: one("SlurmNodeDrain", "NodeDrained"),
            unfenced: false,
            unfenced_after: Span::seconds(300),
        }
    }
}

/// A Node condition to set to True.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeCondition {
    /// Its type.
    #[serde(rename = "type")]
    #[schemars(length(min = 1, max = 316), extend("x-kubernetes-validations" = [
        {"rule": "self != 'Ready'", "message": "the Ready condition belongs to the kubelet"},
    ]))]
    pub kind: String,
    /// Its reason.
    #[schemars(length(min = 1, max = 128))]
    pub reason: String,
}
