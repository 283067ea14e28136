//! Doing nothing, as a decision: why, and until when.

use crate::ports::PortError;
use crate::slurm::{FixedHome, TopologyFault};
use crate::{ClusterId, Feature, Span, Timestamp};

/// Why a node does not get on with its move. It reads well after "Waiting: ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// Jobs or epilogs still run.
    #[error("jobs are still running on this node")]
    Jobs,
    /// An administrator has paused the agent.
    #[error("moves are paused: flurm-agent resume lets them go on")]
    Paused,
    /// Slurm has a reboot of its own under way, or power saving has.
    #[error("Slurm is rebooting this node, or switching it on or off")]
    SlurmReboots,
    /// Power saving could switch the node off in the middle of its move, and nothing would wake it.
    #[error(
        "{0} may switch a drained node off for good: add DRAIN to SuspendExcStates in its slurm.conf"
    )]
    MaySleepDrained(ClusterId),
    /// The site has drained the node, so it is not lent.
    #[error("the node is drained ({0}): resume it, or book another")]
    Drained(String),
    /// Slurm has set the node down, so it is not lent.
    #[error("the node is down ({0}): resume it, or book another")]
    Down(String),
    /// A reservation of the destination's would keep every job off the node.
    #[error("the reservation '{0}' of {1} would keep jobs off this node: change that, or the loan")]
    ReservedThere(String, ClusterId),
    /// A reservation of the site's needs the node where it is.
    #[error("the reservation '{0}' needs this node: take it out of that, or book another")]
    Reserved(String),
    /// No job could start on the node at its destination.
    #[error("{0}")]
    Topology(TopologyFault),
    /// A static or diskless node cannot make this move.
    #[error("{0}")]
    FixedHome(FixedHome),
    /// A diskless node has booted, and a controller that would know its place does not answer.
    #[error("this diskless node cannot tell where it belongs, and stays closed: {0}")]
    Unlocated(String),
    /// The node has left a cluster that cannot confirm that it has let go of the node.
    #[error("{0}; the node cannot open until that controller confirms that it has left")]
    SourceDown(String),
    /// The `before_leave` commands of the place that the node came from have yet to pass.
    #[error("before_leave of {0} has not passed: {1}")]
    NotCleanedUp(Feature, String),
    /// The cluster's `max_rebooting` is reached.
    #[error("{0} other nodes are on their way, which is this cluster's max_rebooting")]
    NoSlot(u32),
    /// The controller may not have saved a change yet.
    #[error("the controller of {0} needs a moment to save the node's record")]
    Saving(ClusterId),
    /// The reboot has been asked for.
    #[error("the node is rebooting")]
    Rebooting,
    /// slurmd has not reached its controller yet.
    #[error("slurmd has not registered with {0}: see journalctl -u slurmd")]
    Registering(ClusterId),
    /// The loan is over, but the record at the borrower cannot be parked.
    #[error("{0}; the node cannot leave safely without it (flurm-agent force-return does anyway)")]
    BorrowerDown(PortError),
    /// The destination, the node or its record is not as it must be. The text has the fix.
    #[error("{0}")]
    Unfit(String),
    /// The state names a feature that the config no longer has.
    #[error("clusters.ini no longer has the feature '{0}', which this node needs: put it back")]
    UnknownPlace(Feature),
    /// The saved state cannot be used or rebuilt. The text has the fix.
    #[error("{0}")]
    NoState(String),
    /// A step reported success and changed nothing.
    #[error("tried to {0}, with no effect so far")]
    NoEffect(String),
    /// Something could not be read or done.
    #[error("{0}")]
    Port(PortError),
}

/// When to look again, soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Recheck {
    /// In a fraction of a second, in this process.
    Shortly,
    /// At a time so near that this process waits for it.
    Hold(Timestamp),
    /// At this time, from an alarm.
    At(Timestamp),
    /// Whenever the timer or a datagram says.
    Whenever,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Wait {
    pub(super) reason: Option<Reason>,
    pub(super) recheck: Recheck,
}

impl Wait {
    pub(super) const IDLE: Self = Self { reason: None, recheck: Recheck::Whenever };

    pub(super) fn because(reason: Reason, recheck: Recheck) -> Self {
        Self { reason: Some(reason), recheck }
    }

    pub(super) fn idle_until(time: Timestamp) -> Self {
        Self { reason: None, recheck: Recheck::At(time) }
    }

    /// Waits for both: the first reason, and the sooner recheck.
    pub(super) fn and(self, other: Self) -> Self {
        Self { reason: self.reason.or(other.reason), recheck: self.recheck.min(other.recheck) }
    }

    pub(super) fn postponed(self, now: Timestamp, by: Span) -> Self {
        Self { recheck: Recheck::At(now + by), ..self }
    }

    /// Whether it is expected to end within seconds.
    pub(super) fn is_brief(&self) -> bool {
        matches!(self.recheck, Recheck::Shortly | Recheck::Hold(_))
    }

    pub(super) fn cause(&self) -> String {
        self.reason.as_ref().map(Reason::to_string).unwrap_or_default()
    }
}
