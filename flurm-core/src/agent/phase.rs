//! The parts of a node's state, which are a stored format as that is.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::boot::Boot;
use super::journey::{Journey, ReservationId, Stay};
use crate::{ClusterId, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum NodePhase {
    /// The node serves its place. It may be draining: that shows in Slurm, and is undone freely.
    Resting(Stay),
    /// It has no jobs, and is being parked, retargeted and rebooted.
    Leaving(Departure),
    /// It is at its destination, and closed until it has proved itself.
    Arriving(Arrival),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Departure {
    pub(super) journey: Journey,
    /// Whether slurmd may have registered at the source.
    pub(super) joined: bool,
    /// Since when the source has shown the record parked and drained.
    pub(super) parked_at: Option<Timestamp>,
    /// The boot in which the default target is changed. Any other has started from the new one.
    pub(super) committed_in: Option<Boot>,
    /// Whether the node reboots while the source saves the parking.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) saves_on_the_way: bool,
}

impl Departure {
    pub(super) fn new(journey: Journey, joined: bool) -> Self {
        Self { journey, joined, parked_at: None, committed_in: None, saves_on_the_way: false }
    }
}

/// A parking that a crash of its controller could still undo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct UnsavedParking {
    /// Since when the source has shown the record parked and drained.
    pub(super) since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Arrival {
    pub(super) journey: Journey,
    #[serde(rename = "boot_id")]
    pub(super) boot: Boot,
    pub(super) since: Timestamp,
    /// Since when the record has shown a drain that the next step relies on.
    pub(super) closed_at: Option<Timestamp>,
    /// Whether slurmd may have registered at the destination.
    pub(super) joined: bool,
    /// Whether the `after_arrive` commands have succeeded.
    #[serde(rename = "greeted")]
    pub(super) ran_after_arrive: bool,
    /// Whether everything has been found right, in this boot.
    #[serde(default)]
    pub(super) verified: bool,
    /// Whether the destination has been reconfigured for the node's sake.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(super) reconfigured: bool,
    /// What the source has yet to confirm before slurmd starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parking: Option<UnsavedParking>,
}

/// Something of ours that is still in Slurm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Leftover {
    #[serde(rename = "thing")]
    pub(super) object: SlurmObject,
    /// Since when it has not been seen. A controller that crashes may yet bring it back.
    pub(super) gone_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SlurmObject {
    Reservation(ReservationId),
    Record(ClusterId),
    /// The record that is made, and deleted again, to have Slurm rebuild its partitions.
    Placeholder(ClusterId),
}

/// An arrival that missed its deadline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Failure {
    pub(super) journey: Journey,
    pub(super) text: String,
    pub(super) notified: bool,
    pub(super) shown: bool,
}

/// Something that is in the way of a move, and has been given to `notify`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Warning {
    pub(super) trigger: ReservationId,
    pub(super) kind: WarningKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WarningKind {
    Paused,
    Broken,
    Overdue,
}

impl WarningKind {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Paused => "paused",
            Self::Broken => "broken",
            Self::Overdue => "overdue",
        }
    }
}
