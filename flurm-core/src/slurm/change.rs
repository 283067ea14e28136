//! The changes that Flurm asks of a controller.

use std::fmt;

use super::reservation::Reservation;
use super::stand_in::StandIn;
use crate::{NodeName, Timestamp, printable};

/// One write to a controller.
///
/// Adapters must handle every variant, so this enum is exhaustive on purpose.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// Close a node to new jobs, with a reason.
    Drain(NodeName, String),
    /// Open a drained or down node. Refused if it is neither.
    Resume(NodeName),
    /// Open a drained node that has just registered, without the ping that a resume waits for.
    /// Refused if it is parked or has jobs.
    Open(NodeName),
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
    /// Create a parked record with this hardware.
    CreateStandIn(NodeName, StandIn),
    /// Delete a node's record.
    DeleteNode(NodeName),
    /// Create a reservation for root that ignores running jobs. No end means 365 days.
    CreateReservation(Reservation),
    /// Move the start of an endless reservation, keeping its length. Refused once it has begun.
    MoveReservation(String, Timestamp),
    /// Move the end of a reservation.
    SetReservationEnd(String, Timestamp),
    /// Replace a reservation's comment. Slurm 22.05 has none.
    SetReservationComment(String, String),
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
            Self::Resume(node) | Self::Open(node) => write!(f, "open {node} to jobs"),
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
            Self::CreateStandIn(node, _) => write!(f, "create the stand-in {node}"),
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
            Self::SetReservationComment(name, text) => {
                write!(f, "set the comment of {} to '{}'", printable(name), printable(text))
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
