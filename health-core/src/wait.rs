//! Doing nothing is a decision too, and has a reason.

use std::fmt;

use chrono::{DateTime, Utc};

use crate::{Activity, Fault, Obstacle};

/// Why nothing is done now. [`Wait::reason`] names it for programs, and `Display` for people.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the Display text below documents each variant")]
pub enum Wait {
    Healthy,
    Paused,
    WouldAct { action: String },
    Obstructed(Obstacle),
    Settling { after: Obstacle, until: DateTime<Utc> },
    NoPod,
    SeveralPods(Vec<String>),
    Pending,
    Overdue,
    Working { activity: Activity, until: DateTime<Utc> },
    Ending { until: DateTime<Utc> },
    Mending { until: DateTime<Utc> },
    Starting { until: DateTime<Utc> },
    NotArmed,
    Failing { failures: u32, threshold: u32 },
    OnlyPingFails,
    Slow { until: DateTime<Utc> },
    Stalling { until: DateTime<Utc> },
    Crashed { until: DateTime<Utc> },
    Terminating { until: DateTime<Utc> },
    NodeQuiet { until: DateTime<Utc> },
    KubeletDown,
    CutOff { until: DateTime<Utc> },
    NoWitness,
    NotAStatefulSet,
    StateWouldBeLost(Fault),
    RestartBudgetSpent { fault: Fault, until: DateTime<Utc> },
    NodesOffLimits(Fault),
    NoFence { fault: Fault, missing: String },
    PowerOffRunning { job: String },
    PowerOffFailed { job: String },
    PowerOffIneffective { job: String },
    Detaching { attachment: String },
    DetachStuck { attachment: String, node: String },
    StaleCrd,
    Rescheduling { until: DateTime<Utc> },
    NothingToRemove,
    BlameUnproven { node: String },
    RemovalCooldown { node: String, until: DateTime<Utc> },
    RemovalLatched,
}

const RESET: &str = "annotate this resource with health.slurm.nebius.io/manual-reset=true";

impl Wait {
    /// The reasons of waits that leave slurmctld down until somebody steps in.
    pub const NEEDS_A_PERSON: &[&str] = &[
        "ObserveOnly",
        "NotAStatefulSet",
        "StateWouldBeLost",
        "RestartBudgetSpent",
        "NodesOffLimits",
        "NoFence",
        "PowerOffFailed",
        "DetachStuck",
        "Overdue",
    ];

    /// The reason of the condition that reports it.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Healthy => "Healthy",
            Self::Paused => "Paused",
            Self::WouldAct { .. } => "ObserveOnly",
            Self::Obstructed(obstacle) | Self::Settling { after: obstacle, .. } => {
                obstacle.reason()
            }
            Self::NoPod => "NoPod",
            Self::SeveralPods(_) => "SeveralPods",
            Self::Pending => "Pending",
            Self::Overdue => "Overdue",
            Self::Working { .. } => "Working",
            Self::Ending { .. } => "Ending",
            Self::Mending { .. } => "Mending",
            Self::DetachStuck { .. } => "DetachStuck",
            Self::StaleCrd => "StaleCrd",
            Self::Starting { .. } => "Starting",
            Self::NotArmed => "NotArmed",
            Self::Failing { .. } => "Failing",
            Self::OnlyPingFails => "OnlyPingFails",
            Self::Slow { .. } => "Slow",
            Self::Stalling { .. } => "Stalling",
            Self::Crashed { .. } => "Crashed",
            Self::Terminating { .. } => "Terminating",
            Self::NodeQuiet { .. } => "NodeQuiet",
            Self::KubeletDown => "KubeletDown",
            Self::CutOff { .. } => "CutOff",
            Self::NoWitness => "NoWitness",
            Self::NotAStatefulSet => "NotAStatefulSet",
            Self::StateWouldBeLost(_) => "StateWouldBeLost",
            Self::RestartBudgetSpent { .. } => "RestartBudgetSpent",
            Self::NodesOffLimits(_) => "NodesOffLimits",
            Self::NoFence { .. } => "NoFence",
            Self::PowerOffRunning { .. } => "PowerOffRunning",
            Self::PowerOffFailed { .. } => "PowerOffFailed",
            Self::PowerOffIneffective { .. } => "PowerOffIneffective",
            Self::Detaching { .. } => "Detaching",
            Self::Rescheduling { .. } => "Rescheduling",
            Self::NothingToRemove => "NothingToRemove",
            Self::BlameUnproven { .. } => "BlameUnproven",
            Self::RemovalCooldown { .. } => "Cooldown",
            Self::RemovalLatched => "LimitReached",
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut say = |text: &str| f.write_str(text);
        match self {
            Self::Healthy => say("slurmctld answers"),
            Self::Paused => say("nothing is changed until spec.paused is unset"),
            Self::WouldAct { action } => write!(f, "the mode is Observe; would {action}"),
            Self::Obstructed(obstacle) => write!(f, "{obstacle}"),
            Self::Settling { after, until } => {
                write!(f, "watching until {until} before acting again, after: {after}")
            }
            Self::NoPod => say("no slurmctld pod: if one exists, set spec.target.selector"),
            Self::SeveralPods(pods) => {
                write!(f, "pods {} all match: narrow spec.target.selector", pods.join(", "))
            }
            Self::Pending => say("waiting for Kubernetes to start the container"),
            Self::Overdue => {
                say("the pod has not been created or given a node within startupTimeout: \
                 `kubectl describe` on the StatefulSet or the pod says why")
            }
            Self::Working { activity, until } => {
                write!(f, "slurmctld {activity}, and has until {until} to answer")
            }
            Self::Ending { until } => write!(f, "slurmctld has until {until} to end and come back"),
            Self::Mending { until } => {
                write!(f, "slurmctld exited; the search for emptied files has until {until}")
            }
            Self::DetachStuck { attachment, node } => write!(
                f,
                "the storage driver does not remove VolumeAttachment {attachment}: \
                 power off node {node}, or force the detach at the provider"
            ),
            Self::StaleCrd => {
                say("the CRD is older than the controller, and drops a part of the status: \
                 apply the output of `slurm-health-controller crd`, which `helm upgrade` does not")
            }
            Self::Starting { until } => write!(f, "slurmctld has until {until} to start"),
            Self::NotArmed => say(
                "waiting for the probes to pass once: until then a failure may be their own fault",
            ),
            Self::Failing { failures, threshold } => {
                write!(f, "{failures} checks in a row have failed; acting at {threshold}")
            }
            Self::OnlyPingFails => say("ping fails, but sinfo answers, so clients are served"),
            Self::Slow { until } => write!(f, "slurmctld runs, and has until {until} to answer"),
            Self::Stalling { until } => write!(f, "sinfo fails; it has until {until} to answer"),
            Self::Crashed { until } => {
                write!(f, "slurmctld exited; the kubelet has until {until} to bring it back")
            }
            Self::Terminating { until } => write!(f, "the pod has until {until} to end"),
            Self::NodeQuiet { until } => {
                write!(f, "slurmctld does not answer; its node has until {until} to show life")
            }
            Self::KubeletDown => {
                say("the kubelet is down, but slurmctld answers and is left alone")
            }
            Self::CutOff { until } => {
                write!(f, "the kubelet is down, and the Service has until {until} to serve again")
            }
            Self::NoWitness => {
                say("waiting for any other node to renew its Lease: the fault may be ours")
            }
            Self::NotAStatefulSet => {
                say("the pod is never deleted, because only a StatefulSet replaces it safely")
            }
            Self::StateWouldBeLost(fault) => {
                write!(f, "{fault}, but a new pod would not have the state: use a network volume")
            }
            Self::RestartBudgetSpent { fault, until } => write!(
                f,
                "{fault}, but the restart budget is spent until {until}: fix the cause, and {RESET}"
            ),
            Self::NodesOffLimits(fault) => {
                write!(f, "{fault}, but only spec.remediation: Node fails over")
            }
            Self::NoFence { fault, missing } => write!(
                f,
                "{fault}, but the old slurmctld may still write the state, and there is no fence \
                 ({missing}): waiting for the node to return, or to be powered off and deleted"
            ),
            Self::PowerOffRunning { job } => write!(f, "waiting for Job {job} to succeed"),
            Self::PowerOffFailed { job } => write!(f, "Job {job} failed: delete it to try again"),
            Self::PowerOffIneffective { job } => {
                write!(f, "Job {job} succeeded; waiting for the old slurmctld to stop answering")
            }
            Self::Detaching { attachment } => {
                write!(f, "waiting for the storage driver to remove VolumeAttachment {attachment}")
            }
            Self::Rescheduling { until } => {
                write!(f, "keeping the new pod off the failed node until {until}")
            }
            Self::NothingToRemove => say("no node is waiting to be removed"),
            Self::BlameUnproven { node } => {
                write!(f, "node {node} stays until it is silent, or slurmctld works elsewhere")
            }
            Self::RemovalCooldown { node, until } => {
                write!(f, "node {node} stays until {until}, because another was just removed")
            }
            Self::RemovalLatched => {
                write!(
                    f,
                    "too many nodes have failed, so none is removed: find out why, and {RESET}"
                )
            }
        }
    }
}
