//! What can be done to the cluster.

use crate::{Journal, Ledger, NodeCondition, NodeRef, PodRef, Taint};

/// One write to the cluster. Each is safe to repeat.
///
/// Exhaustive on purpose: an executor must not compile while it ignores an action.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Replace the status's journal, unless the resource has changed since it was read.
    WriteJournal(Journal, Note),
    /// Replace the ledger, unless it has changed since it was read.
    WriteLedger(Ledger, Note),
    /// Remove the manual-reset annotation.
    ConsumeReset,
    /// Remove the switchover annotation.
    ConsumeSwitchover(Note),
    /// Add a container to the pod that mends the files which a power cut has emptied.
    MendState(PodRef),
    /// Delete the pod, if it still has this UID.
    DeletePod {
        /// The pod.
        pod: PodRef,
        /// With 0 the object goes at once, whether or not the process has ended.
        grace_seconds: u32,
    },
    /// End slurmctld inside its container, if it is still this process.
    EndProcess {
        /// Its pod.
        pod: PodRef,
        /// As [`Vitals::processes`](crate::Vitals::processes) named it.
        process: String,
        /// The time between SIGTERM and SIGKILL.
        grace_seconds: u32,
    },
    /// Take a volume off the node's list of those in use, so that Kubernetes detaches it.
    ReleaseVolume {
        /// The node.
        node: NodeRef,
        /// The name of the volume's VolumeAttachment there.
        attachment: String,
    },
    /// Put a taint on the node.
    Taint(NodeRef, Taint),
    /// Take our taint off the node.
    Untaint(NodeRef, Taint),
    /// Create a Job from the CronJob's template.
    StartPowerOffJob {
        /// The name to give it.
        job: String,
        /// The template.
        cron_job: String,
        /// The node to power off.
        node: NodeRef,
    },
    /// Set these conditions on the node, in one write.
    HandOverNode(NodeRef, Vec<NodeCondition>),
    /// Delete the Node object, if it still has this UID.
    DeleteNode(NodeRef),
}

/// An action, in words for an Event or a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// For programs.
    pub reason: &'static str,
    /// For people. It begins with a verb in the imperative.
    pub message: String,
}

impl Note {
    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl Action {
    /// The action in words.
    pub fn note(&self) -> Note {
        let (reason, message) = match self {
            Self::WriteJournal(_, note)
            | Self::WriteLedger(_, note)
            | Self::ConsumeSwitchover(note) => return note.clone(),
            Self::MendState(pod) => (
                "MendStarted",
                format!("look for files that a power cut emptied, in pod {}", pod.name),
            ),
            Self::ReleaseVolume { node, .. } => {
                ("VolumeReleased", format!("release the state volume from node {}", node.name))
            }
            Self::ConsumeReset => ("ResetConsumed", "remove the manual-reset annotation".into()),
            Self::DeletePod { pod, grace_seconds: 0 } => {
                ("PodForceDeleted", format!("force-delete pod {}", pod.name))
            }
            Self::DeletePod { pod, grace_seconds } => {
                ("PodDeleted", format!("delete pod {} with {grace_seconds}s of grace", pod.name))
            }
            Self::EndProcess { pod, grace_seconds, .. } => (
                "ProcessEnded",
                format!("end slurmctld in pod {} with {grace_seconds}s of grace", pod.name),
            ),
            Self::Taint(node, taint) => {
                ("NodeTainted", format!("taint node {} with {}", node.name, taint.key()))
            }
            Self::Untaint(node, taint) => {
                ("NodeUntainted", format!("lift {} from node {}", taint.key(), node.name))
            }
            Self::StartPowerOffJob { job, node, .. } => {
                ("PowerOffStarted", format!("start Job {job} to power off node {}", node.name))
            }
            Self::HandOverNode(node, _) => {
                ("NodeHandedOver", format!("hand node {} over for removal", node.name))
            }
            Self::DeleteNode(node) => ("NodeDeleted", format!("delete node {}", node.name)),
        };
        Note { reason, message }
    }
}
