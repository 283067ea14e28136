//! What Slurm says about a cluster, and the changes that Flurm asks of it.

mod node;
mod notice;
mod reason;
mod reservation;
mod topology;

use std::collections::BTreeMap;
use std::fmt;

pub use node::NodeRecord;
pub use notice::Notice;
pub use reason::{CLEARED_REASON, Closure};
pub use reservation::{Reservation, Schedule, Scope};
pub use topology::TopologyFault;

use crate::{NodeName, Span, Timestamp, hostlist, printable};

/// The node feature that marks a node as running the agent.
pub const ENROLLED_FEATURE: &str = "flurm";

/// How the name of the reservation that keeps jobs off a node that is being opened begins.
const HOLD_PREFIX: &str = "flurm-opening-";
/// How the name of a reservation that stands for one of `max_rebooting` slots begins.
pub(crate) const SLOT_PREFIX: &str = "flurm-slot-";

/// A job that holds nodes: running, suspended or completing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Job {
    /// Slurm's job id.
    pub id: u32,
    /// The nodes that it holds.
    pub nodes: Vec<NodeName>,
    /// When its time limit ends it, if it has one.
    pub end: Option<Timestamp>,
}

impl Job {
    /// A job.
    pub fn new(id: u32, nodes: Vec<NodeName>, end: Option<Timestamp>) -> Self {
        Self { id, nodes, end }
    }
}

/// A partition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Its name.
    pub name: String,
    /// The limit of a job that asks for none: `DefaultTime`, else `MaxTime`, else unlimited.
    pub default_time: Option<Span>,
    /// Its state, such as `DOWN`, unless that is `UP`.
    pub closed: Option<String>,
    /// Whether it takes nodes by a `NodeSet` or as `ALL`, and not only by their names.
    pub has_node_sets: bool,
}

impl Partition {
    /// A partition that is up, and takes nodes by a `NodeSet`.
    pub fn new(name: String, default_time: Option<Span>) -> Self {
        Self { name, default_time, closed: None, has_node_sets: true }
    }
}

/// The controller's configuration, as `scontrol show config` names it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// The value of a key, whatever its letter case. Unset values are `None`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(&key.to_ascii_lowercase())
            .map(String::as_str)
            .filter(|value| !matches!(*value, "" | "(null)"))
    }

    /// Whether a comma-separated value holds this word, whatever its letter case.
    pub fn lists(&self, key: &str, word: &str) -> bool {
        self.get(key)
            .is_some_and(|list| list.split(',').any(|item| item.trim().eq_ignore_ascii_case(word)))
    }

    /// Whether the controller is of this release or a later one, such as 23 and 2 for 23.02.
    pub fn is_at_least(&self, year: u32, month: u32) -> bool {
        let numbers = self.get("SLURM_VERSION").unwrap_or_default().split('.');
        numbers.map_while(|number| number.parse::<u32>().ok()).ge([year, month])
    }

    /// Whether only nodes under a switch get ordinary jobs.
    pub fn has_switches(&self) -> bool {
        self.get("TopologyPlugin").is_some_and(|plugin| plugin.ends_with("tree"))
            && !self.lists("TopologyParam", "TopoOptional")
    }

    /// Whether Slurm can switch nodes off. A partition may have a `SuspendTime` of its own.
    pub fn saves_power(&self) -> bool {
        self.get("SuspendProgram").is_some() && self.get("ResumeProgram").is_some()
    }

    /// Whether `SuspendExcNodes` names the node.
    pub fn keeps_awake(&self, node: &NodeName) -> bool {
        let exempt = self.get("SuspendExcNodes").and_then(|list| hostlist::expand(list).ok());
        exempt.is_some_and(|exempt| exempt.contains(node))
    }

    /// Whether Slurm takes [`Change::KeepAwake`]. It does not for a list such as `n[1-9]:2`.
    pub fn can_keep_awake(&self) -> bool {
        self.is_at_least(23, 2) && !self.get("SuspendExcNodes").is_some_and(|it| it.contains(':'))
    }
}

impl<K: AsRef<str>, V: Into<String>> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(key, value)| (key.as_ref().to_ascii_lowercase(), value.into()))
                .collect(),
        )
    }
}

/// One write to a controller.
///
/// Adapters must handle every variant, so this enum is exhaustive on purpose.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// Close a node to new jobs, with a reason.
    Drain(NodeName, String),
    /// Open a drained or down node. Refused if it is neither.
    Resume(NodeName),
    /// Set `State=FUTURE`, which clears a drain. Refused if it has jobs, or is parked already.
    Park(NodeName),
    /// Replace a node's features. Those that it has and that are not active stay inactive.
    SetFeatures(NodeName, Vec<String>),
    /// Replace a node's `Comment`. An empty text clears it.
    SetComment(NodeName, String),
    /// Replace a node's `Extra`. An empty text clears it.
    SetExtra(NodeName, String),
    /// Create a parked record with no features.
    CreatePlaceholder(NodeName),
    /// Delete a node's record.
    DeleteNode(NodeName),
    /// Create a reservation for root that ignores running jobs. No end means 365 days.
    CreateReservation(Reservation),
    /// Move the start of an endless reservation, keeping its length. Refused once it has begun.
    MoveReservation(String, Timestamp),
    /// Move the end of a reservation.
    SetReservationEnd(String, Timestamp),
    /// Delete a reservation.
    DeleteReservation(String),
    /// Stop a batch job and put it back in the queue.
    Requeue(u32),
    /// Queue an empty job in a reservation and these partitions, to wake its node when it begins.
    QueueWakeJob(String, Vec<String>),
    /// Cancel that job of a reservation, if there is one. Deleting the reservation does so too.
    CancelWakeJob(String),
    /// Exempt a node from power saving, until the next reconfigure.
    KeepAwake(NodeName),
    /// End that exemption.
    LetSleep(NodeName),
    /// Have the controller read its configuration again.
    Reconfigure,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drain(node, reason) => write!(f, "drain {node} ({})", printable(reason)),
            Self::Resume(node) => write!(f, "open {node} to jobs"),
            Self::Park(node) => write!(f, "park {node}"),
            Self::SetFeatures(node, all) => {
                write!(f, "set the features of {node} to {}", printable(&all.join(",")))
            }
            Self::SetComment(node, text) => {
                write!(f, "set the comment of {node} to '{}'", printable(text))
            }
            Self::SetExtra(node, text) => {
                write!(f, "set the extra field of {node} to '{}'", printable(text))
            }
            Self::CreatePlaceholder(node) => write!(f, "create the placeholder {node}"),
            Self::DeleteNode(node) => write!(f, "delete the record of {node}"),
            Self::CreateReservation(new) => {
                write!(f, "create reservation {} from {}", printable(&new.name), new.start)
            }
            Self::MoveReservation(name, start) => {
                write!(f, "move reservation {} to {start}", printable(name))
            }
            Self::SetReservationEnd(name, end) => {
                write!(f, "end reservation {} at {end}", printable(name))
            }
            Self::DeleteReservation(name) => write!(f, "delete reservation {}", printable(name)),
            Self::Requeue(job) => write!(f, "requeue job {job}"),
            Self::QueueWakeJob(name, _) => {
                write!(f, "queue a job that wakes the node for {}", printable(name))
            }
            Self::CancelWakeJob(name) => {
                write!(f, "cancel the job that wakes the node for {}", printable(name))
            }
            Self::KeepAwake(node) => write!(f, "exempt {node} from power saving"),
            Self::LetSleep(node) => write!(f, "let power saving have {node} again"),
            Self::Reconfigure => f.write_str("reconfigure slurmctld"),
        }
    }
}
