//! Probe results, and the runs of failures that they add up to.

use std::collections::BTreeSet;
use std::time::Instant;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::lease::{GuardReport, GuardSighting, Loss};
use crate::{Now, Obstacle, SlurmConfig, Vitals};

/// A way of asking whether slurmctld answers.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub enum Probe {
    /// `scontrol ping` in the pod. It takes none of slurmctld's locks.
    Ping,
    /// `sinfo` in the pod. It hangs when the state disk stalls.
    Sinfo,
    /// A half-closed connection to the pod's address. It needs no kubelet and no credentials.
    Tcp,
    /// The same, to the Service's address.
    Service,
}

/// What a probe says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// slurmctld answered, however late.
    Pass,
    /// slurmctld was asked, and did not answer.
    Fail,
    /// slurmctld could not be asked.
    #[default]
    Unknown,
}

/// News from the probes of one pod.
#[derive(Clone, Debug)]
pub enum ProbeReport {
    /// One probe's result.
    Result(Probe, Outcome),
    /// Ping and sinfo could not be run.
    Obstructed(Obstacle),
    /// The commands of a check have started, and this is how slurmctld looked.
    Vitals(Vitals),
    /// Whether the machine answers at all. It fails only while another machine does answer.
    Machine(Outcome),
    /// The state of an unguarded slurmctld has been searched for files that a power cut emptied.
    Mended {
        /// The jobs on record that have lost their script or environment.
        losses: Vec<Loss>,
        /// Whether this search found anything to mend.
        changed: bool,
    },
    /// The container's slurm.conf has been read.
    Configured(SlurmConfig),
    /// What the guard says, or that `StateSaveLocation` leads past any guard.
    Guard(Option<GuardReport>),
}

/// What the probes have learned about one workload.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProbeMemory {
    /// The UID of the StatefulSet.
    pub workload: String,
    /// What the probes took from slurm.conf.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<SlurmConfig>,
    /// The probes that have passed. Until one has, its failure may be a wrong config or a firewall.
    #[schemars(with = "Vec<Probe>")]
    pub armed: BTreeSet<Probe>,
    /// The last container that has answered, and so is past its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_container: Option<String>,
    /// Tells the slurmctld that last answered from one that has been executed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_run: Option<u64>,
    /// The StatefulSet revision of the pod in which the probes last looked for a guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The last slurmctld-guard that was seen running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<GuardSighting>,
}

/// The recent results of one probe.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Track {
    pub(crate) last: Outcome,
    pub(crate) failures: u32,
    pub(crate) failing_since: Option<Instant>,
    pub(crate) checked_at: Option<DateTime<Utc>>,
}

impl Track {
    pub(crate) fn record(&mut self, outcome: Outcome, now: Now) {
        let failed = outcome == Outcome::Fail;
        *self = Self {
            last: outcome,
            failures: if failed { self.failures.saturating_add(1) } else { 0 },
            failing_since: failed.then(|| self.failing_since.unwrap_or(now.instant)),
            checked_at: Some(now.wall),
        };
    }

    pub(crate) fn passes(&self) -> bool {
        self.last == Outcome::Pass
    }

    pub(crate) fn healthy(&self) -> Option<bool> {
        (self.last != Outcome::Unknown).then(|| self.passes())
    }
}
