//! What a person should hear of, although the call goes on.

use std::path::PathBuf;

use flurm_core::doctor::Finding;
use flurm_core::ports::PortError;
use flurm_core::slurm::ENROLLED_FEATURE;
use flurm_core::{LocalTime, NodeName, printable};

use crate::error::LoadError;

/// Something that went wrong on the side. Calls hand these to a closure as they happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// An upgrade found the config unusable, and went on with the node's own copy.
    #[error("the last valid config stands in: {0}")]
    KeptConfigUsed(LoadError),
    /// An upgrade went on although this keeps the node from moving.
    #[error("{}: {}", .0.problem, .0.fix)]
    CannotMove(Finding),
    /// A warning that a check has left on the node, in the words of the release that ran it.
    #[error("{0}")]
    FromCheck(String),
    /// What the last check waits for, in the words of the release that ran it.
    #[error("the agent waits: {0}")]
    AgentWaits(String),
    /// systemd says that the last check failed.
    #[error("the last check has failed: see journalctl -u flurm-check")]
    CheckFailed,
    /// This reservation is named like a trigger, and holds several nodes.
    #[error("{} moves nothing: make one reservation for each node", printable(.0))]
    SharedTrigger(String),
    /// The node was given back, and its controller could not be told.
    #[error("{0} keeps the feature '{ENROLLED_FEATURE}' in Slurm: {1}")]
    StillMarkedInSlurm(NodeName, PortError),
    /// A static node was given back, and can still be booked.
    #[error("take the feature '{ENROLLED_FEATURE}' out of the NodeName line of {0} in slurm.conf")]
    StillListed(NodeName),
    /// The site's `notify` command failed for this node.
    #[error("nobody was told of {0}: {1}")]
    NotifyFailed(NodeName, PortError),
    /// The hook failed for this many events, the first time like this.
    #[error("the hook will get {0} of the events again: {1}")]
    HookFailed(usize, PortError),
    /// The hook has failed for this event for a week.
    #[error("nobody was told of the event {0}, and it is not tried again: {1}")]
    HookGivenUp(String, PortError),
    /// This many lines of the log of events cannot be read.
    #[error("{1} of the lines of {path} cannot be read, and their history is lost", path = .0.display())]
    DamagedLog(PathBuf, usize),
    /// A file that only reports, or saves time, could not be written.
    #[error(transparent)]
    NotSaved(PortError),
    /// The passes have stopped.
    #[error(
        "nothing is known after {0}, when balance last ran: see systemctl status flurm-balance.timer"
    )]
    NoRecentPass(LocalTime),
    /// A cluster has accounting, which could not be read.
    #[error("the share that jobs used is not known: {0}")]
    NoAccounting(PortError),
    /// The profile's firewall was undone, and could not be put back.
    #[error(transparent)]
    FirewallLost(PortError),
}
