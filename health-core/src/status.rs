//! What the user is told. These doc comments are also the CRD's descriptions.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lease::LostJobs;
use crate::{Journal, ProbeMemory};

/// The health of one slurmctld. A result that is not known is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The node of the slurmctld pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_name: Option<String>,
    /// The slurmctld pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_name: Option<String>,
    /// When scontrol ping last gave a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_ping_check: Option<DateTime<Utc>>,
    /// When sinfo last gave a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_sinfo_check: Option<DateTime<Utc>>,
    /// Whether scontrol ping answers in the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ping_healthy: Option<bool>,
    /// Whether sinfo answers in the pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sinfo_healthy: Option<bool>,
    /// Whether slurmctld answers on the pod's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tcp_healthy: Option<bool>,
    /// Whether slurmctld answers through its Service. A failure here never causes a restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_healthy: Option<bool>,
    /// Whether the node is Ready and renews its Lease.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet_healthy: Option<bool>,
    /// True when ping and sinfo both answer, false when slurmctld is known to fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overall_healthy: Option<bool>,
    /// Checks that have failed in a row.
    #[serde(default)]
    pub consecutive_failures: u32,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Healthy, Monitoring, FailoverReady, Remediating and NodeRemovalBlocked.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Jobs that a crash lost. Without slurmctld-guard, only those whose script was emptied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_jobs: Option<LostJobs>,
    /// What has been done, and what is being done.
    #[serde(flatten)]
    pub journal: Journal,
    /// What the probes have learned, kept for the next leader.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<ProbeMemory>,
}

impl Status {
    /// The condition of this type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

/// A standard Kubernetes condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// What it is about.
    #[serde(rename = "type")]
    pub kind: String,
    /// True, False or Unknown.
    pub status: ConditionStatus,
    /// Why, for programs.
    pub reason: String,
    /// Why, for people.
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: DateTime<Utc>,
    /// The generation of the spec that it describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Condition {
    /// From the fields, in their order.
    pub fn new(
        kind: &str,
        status: ConditionStatus,
        reason: &str,
        message: String,
        last_transition_time: DateTime<Utc>,
        observed_generation: Option<i64>,
    ) -> Self {
        let (kind, reason) = (kind.to_owned(), reason.to_owned());
        Self { kind, status, reason, message, last_transition_time, observed_generation }
    }
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// There is no telling.
    Unknown,
}

impl From<Option<bool>> for ConditionStatus {
    fn from(holds: Option<bool>) -> Self {
        match holds {
            Some(true) => Self::True,
            Some(false) => Self::False,
            None => Self::Unknown,
        }
    }
}
