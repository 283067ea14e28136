//! What a running guard tells the health controller.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Durability, JobId, Term};

/// The directory, private to one pod, in which the guard keeps its link and its report.
pub const GUARD_RUN_DIR: &str = "/run/slurmctld-guard";
/// Where the controller looks for the guard inside a pod.
pub const GUARD_BINARY: &str = "/run/slurmctld-guard/slurmctld-guard";
/// Marks the guard's last line after several failed starts. Its log is all that a crashed
/// container leaves, so the controller looks for these words there.
pub const RESTORE_ADVICE: &str = "restore the snapshot";
/// In place of a snapshot to restore: on a volume with no state, wait for an export.
pub const AWAIT_IMPORT: &str = "import";
/// The `StateSaveLocation` of a guarded slurmctld.
pub const GUARD_STATE_LINK: &str = "/run/slurmctld-guard/state";

/// The output of `slurmctld-guard status`.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GuardReport {
    /// The ticket under which slurmctld runs.
    pub term: Term,
    /// The latest losses on record, oldest first.
    #[serde(default)]
    pub losses: Vec<Loss>,
    /// Why this start could not look for lost jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// Missing from the report of a guard that cannot make answers wait for the disk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub durability: Option<Durability>,
    /// The name of the newest snapshot to go back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latest_snapshot: Option<String>,
    /// Why the last snapshot that was due could not be taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot_failure: Option<String>,
}

/// The jobs that one crash lost.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// The start that found them.
    pub term: Term,
    /// In ascending order.
    pub jobs: Vec<JobId>,
}

/// A guard that was seen running slurmctld.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct GuardSighting {
    /// The UID of its pod.
    pub pod: String,
    /// The ticket under which it ran.
    pub term: u64,
}
