//! What Slurm says about a cluster, and the changes that Flurm asks of it.

use std::collections::BTreeMap;
use std::fmt;

use crate::{NodeName, Span, Timestamp, printable};

/// The node feature that marks a node as running the agent.
pub const ENROLLED_FEATURE: &str = "flurm";

/// How every reason and comment that Flurm writes begins.
pub const OUR_PREFIX: &str = "flurm:";

/// How the reason of a drain that may still be undone begins.
pub(crate) const LEAVING_FOR: &str = "flurm: leaving for";
/// How the reason of a parked record begins.
pub(crate) const MOVED_TO: &str = "flurm: moved to";
/// How the name of a reservation that stands for one of `max_rebooting` slots begins.
pub(crate) const SLOT_PREFIX: &str = "flurm-slot-";

/// Reasons with which Slurm only says that it lost sight of a node. A verified arrival cures them.
const LOST_SIGHT_REASONS: [&str; 2] = ["Not responding", "Node unexpectedly rebooted"];

/// A cluster's record of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeRecord {
    /// The node.
    pub name: NodeName,
    /// Where the controller reaches it, if Slurm says.
    pub address: Option<String>,
    /// The words of `State=`, such as `IDLE` and `DRAIN`.
    pub state: Vec<String>,
    /// `AvailableFeatures`.
    pub features: Vec<String>,
    /// The partitions that hold it.
    pub partitions: Vec<String>,
    /// Its generic resources, such as `gpu:a100:4`.
    pub gres: Vec<String>,
    /// Why it is drained or down, without the author and time. It can outlast the drain.
    pub reason: Option<String>,
    /// When the reason was set.
    pub reason_time: Option<Timestamp>,
    /// When the slurmd that last registered with this record began.
    pub slurmd_start: Option<Timestamp>,
    /// The site's `Comment`.
    pub comment: Option<String>,
    /// The site's `Extra`.
    pub extra: Option<String>,
}

impl NodeRecord {
    /// A record with nothing but a name, for adapters to fill in.
    pub fn new(name: NodeName) -> Self {
        Self {
            name,
            address: None,
            state: Vec::new(),
            features: Vec::new(),
            partitions: Vec::new(),
            gres: Vec::new(),
            reason: None,
            reason_time: None,
            slurmd_start: None,
            comment: None,
            extra: None,
        }
    }

    /// Whether `State=` holds this word.
    pub fn has_state(&self, word: &str) -> bool {
        self.state.iter().any(|state| state == word)
    }

    /// Whether the node has this feature.
    pub fn has_feature(&self, feature: &str) -> bool {
        self.features.iter().any(|own| own == feature)
    }

    /// Whether it registered itself with `slurmd -Z`. Only such nodes can move.
    pub fn is_dynamic(&self) -> bool {
        self.has_state("DYNAMIC_NORM")
    }

    /// Whether it runs the agent.
    pub fn is_enrolled(&self) -> bool {
        self.has_feature(ENROLLED_FEATURE)
    }

    /// Whether the controller leaves the node alone, and only keeps its place.
    pub fn is_parked(&self) -> bool {
        self.has_state("FUTURE")
    }

    /// Whether the drain flag is set.
    pub fn is_drained(&self) -> bool {
        self.has_state("DRAIN")
    }

    /// Whether it is drained, down or failing, and so gets no new jobs.
    pub fn is_closed(&self) -> bool {
        ["DRAIN", "DOWN", "FAIL"].iter().any(|word| self.has_state(word))
    }

    /// Whether jobs or epilogs run on it. Suspended jobs do not show here.
    pub fn is_busy(&self) -> bool {
        ["ALLOCATED", "MIXED", "COMPLETING"].iter().any(|word| self.has_state(word))
    }

    /// The reason, if Flurm closed the node.
    pub fn our_drain(&self) -> Option<&str> {
        self.closing_reason().filter(|reason| reason.starts_with(OUR_PREFIX))
    }

    /// The reason, if the site or its health checks closed the node.
    pub fn site_drain(&self) -> Option<&str> {
        self.closing_reason().filter(|reason| {
            !reason.starts_with(OUR_PREFIX) && !LOST_SIGHT_REASONS.contains(reason)
        })
    }

    fn closing_reason(&self) -> Option<&str> {
        let reason = self.reason.as_deref().filter(|_| self.is_closed())?;
        Some(reason.trim_end_matches(" : Not responding"))
    }
}

/// A reservation, ours or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reservation {
    /// Any text at all.
    pub name: String,
    /// When it begins.
    pub start: Timestamp,
    /// When it ends, if it does.
    pub end: Option<Timestamp>,
    /// The nodes in it.
    pub nodes: Vec<NodeName>,
    /// Whether Slurm lets it share nodes with others (`OVERLAP` or `MAINT`).
    pub overlaps: bool,
    /// Its comment. Slurm 22.05 has none, and drops it.
    pub comment: Option<String>,
}

impl Reservation {
    /// A reservation that overlaps nothing and has no comment.
    pub fn new(
        name: String,
        nodes: Vec<NodeName>,
        start: Timestamp,
        end: Option<Timestamp>,
    ) -> Self {
        Self { name, start, end, nodes, overlaps: false, comment: None }
    }

    /// Whether it has no end, or lasts 365 days or more.
    pub fn is_endless(&self) -> bool {
        self.end.is_none_or(|end| end - self.start >= Span::YEAR)
    }

    pub(crate) fn is_slot(&self) -> bool {
        self.name.strip_prefix(SLOT_PREFIX).is_some_and(|index| index.parse::<u32>().is_ok())
    }

    /// Whether it has ended. Slurm lists such a reservation for up to 30 s more.
    pub fn is_over(&self, now: Timestamp) -> bool {
        self.end.is_some_and(|end| end <= now)
    }
}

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
}

impl Partition {
    /// A partition.
    pub fn new(name: String, default_time: Option<Span>) -> Self {
        Self { name, default_time }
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
    /// Replace a node's available and active features.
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
        }
    }
}
