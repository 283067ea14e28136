//! Fences: what stops the old slurmctld from writing once its pod is force-deleted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What stops the old slurmctld from writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Fence {
    /// The volume cannot be attached to the new node until the old one is cut off from it.
    ExclusiveVolume,
    /// slurmctld-guard lets a successor start only once the old slurmctld cannot reach the state.
    Guard,
    /// The site's Job has powered the node off.
    PowerOffJob,
}

/// What the fences have to go by, besides the spec.
#[derive(Clone, Debug, Default)]
pub struct FenceFacts {
    /// The CSI drivers that are declared exclusive for the whole cluster.
    pub exclusive_drivers: Vec<String>,
    /// Whether the spec's power-off CronJob exists.
    pub cron_job_exists: bool,
    /// Whether the state is on a file system that is made for several nodes at once.
    pub many_writers: bool,
}

/// How far a power-off Job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    /// It has not ended.
    Running,
    /// The node is off.
    Succeeded,
    /// It has given up.
    Failed,
}

/// Whether a CSI driver cuts off a whole node, and only while that has the out-of-service taint.
///
/// Ceph's do. They bear a prefix of the installer's choice, such as `rook-ceph.rbd.`.
pub fn fences_by_taint(driver: &str) -> bool {
    driver.contains("csi.ceph.com")
}
