//! What a command has decided to do.

use std::collections::BTreeMap;

use serde::Serialize;

use super::refusal::Refusal;
use super::warning::PlanWarning;
use crate::fleet::{Booking, ClusterTrigger, Goal, Loan, LoanPhase, Window};
use crate::slurm::{Change, Origin, Reservation};
use crate::trigger::Trigger;
use crate::{ClusterId, Feature, NodeName, Timestamp};

/// One write, and the write that takes it back, if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PlannedWrite {
    pub(super) cluster: ClusterId,
    /// The node whose trigger it is about.
    pub(super) node: NodeName,
    pub(super) change: Change,
    pub(super) undo: Option<Change>,
}

impl PlannedWrite {
    pub(super) fn create(cluster: &ClusterId, node: &NodeName, trigger: Reservation) -> Self {
        let undo = Some(Change::DeleteReservation(trigger.name.clone()));
        let change = Change::CreateReservation(trigger);
        Self { cluster: cluster.clone(), node: node.clone(), change, undo }
    }

    pub(super) fn delete(held: &ClusterTrigger) -> Self {
        Self::to(held, Change::DeleteReservation(held.trigger.name.clone()), None)
    }

    /// Deletes a trigger that has not begun, which can be made again.
    pub(super) fn lift(held: &ClusterTrigger) -> Self {
        let undo = Change::CreateReservation(held.trigger.reservation());
        Self { undo: Some(undo), ..Self::delete(held) }
    }

    pub(super) fn set_comment(held: &ClusterTrigger, text: String) -> Self {
        let change = |text| Change::SetReservationComment(held.trigger.name.clone(), text);
        Self::to(held, change(text), Some(change(held.trigger.comment.clone().unwrap_or_default())))
    }

    pub(super) fn set_end(held: &ClusterTrigger, end: Timestamp) -> Self {
        let change = |end| Change::SetReservationEnd(held.trigger.name.clone(), end);
        Self::to(held, change(end), held.trigger.end.map(change))
    }

    /// Once a reservation has begun, Slurm no longer moves it, so a move to now cannot be undone.
    pub(super) fn set_start(held: &ClusterTrigger, start: Timestamp, now: Timestamp) -> Self {
        let change = |start| Change::MoveReservation(held.trigger.name.clone(), start);
        Self::to(held, change(start), (start > now).then(|| change(held.trigger.start)))
    }

    fn to(held: &ClusterTrigger, change: Change, undo: Option<Change>) -> Self {
        Self { cluster: held.cluster.clone(), node: held.trigger.node.clone(), change, undo }
    }
}

/// What becomes of one booking. At least one side is there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BookingChange {
    /// The booking as it was, unless it is new.
    pub before: Option<Booking>,
    /// The booking as it will be, unless it is cancelled.
    pub after: Option<Booking>,
}

/// What becomes of one loan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It is new.
    Booked,
    /// It ends later.
    Extended,
    /// It ends sooner.
    Shortened,
    /// It ends now, and the node comes home.
    Returning,
    /// It is called off before the node has left.
    Cancelled,
    /// It has become a permanent move.
    Kept,
    /// It was already as asked.
    Unchanged,
}

/// The writes that a command comes to, and what they mean.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The loans, on their new terms.
    pub loans: Vec<(Loan, Outcome)>,
    /// The bookings as they were and will be, for a schedule or a revision.
    pub bookings: Vec<BookingChange>,
    /// What there is to wait for afterwards.
    pub goals: Vec<Goal>,
    /// What the requester should know.
    pub warnings: Vec<PlanWarning>,
    /// The hosts to wake afterwards.
    pub addresses: Vec<String>,
    pub(super) writes: Vec<PlannedWrite>,
    /// How many loans the bookings with these keys are to have. More are a rival's.
    pub(super) sizes: BTreeMap<String, usize>,
    /// The loans that spares take the place of.
    pub(super) superseded: Vec<Loan>,
    /// The writes that end those. They wait until no rival is known to have come between.
    pub(super) final_writes: Vec<PlannedWrite>,
    /// Wake jobs for nodes that are awake now. Their agents queue the same jobs, so these may fail.
    pub(super) optional_writes: Vec<PlannedWrite>,
    /// When the loans that it extends ended before, by their reservations' names.
    pub(super) old_ends: BTreeMap<String, Timestamp>,
    /// The nodes that it would keep, and that must arrive before it can be carried out.
    pub(super) in_transit: Vec<Goal>,
}

impl Plan {
    /// The writes, in order, each with its cluster.
    pub fn changes(&self) -> impl Iterator<Item = (&ClusterId, &Change)> {
        self.needed_writes().map(|write| (&write.cluster, &write.change))
    }

    pub(super) fn needed_writes(&self) -> impl Iterator<Item = &PlannedWrite> {
        self.writes.iter().chain(&self.final_writes)
    }

    pub(super) fn loans_that_are(&self, outcome: Outcome) -> impl Iterator<Item = &Loan> {
        self.loans.iter().filter(move |(_, own)| *own == outcome).map(|(loan, _)| loan)
    }

    pub(super) fn has(&self, outcome: Outcome) -> bool {
        self.loans_that_are(outcome).next().is_some()
    }

    pub(super) fn require_arrivals(&self) -> Result<(), Refusal> {
        match self.in_transit.as_slice() {
            [] => Ok(()),
            goals => Err(Refusal::MustArriveFirst(goals.to_vec())),
        }
    }

    /// Adds a plan that was made for the fleet as this one leaves it.
    pub(crate) fn append(&mut self, later: Self) {
        let Self {
            loans,
            bookings,
            sizes,
            superseded,
            final_writes,
            goals,
            warnings,
            addresses,
            writes,
            optional_writes,
            old_ends,
            in_transit,
        } = later;
        self.loans.extend(loans);
        self.bookings.extend(bookings);
        self.sizes.extend(sizes);
        self.superseded.extend(superseded);
        self.final_writes.extend(final_writes);
        self.goals.extend(goals);
        self.warnings.extend(warnings);
        self.addresses.extend(addresses);
        self.writes.extend(writes);
        self.optional_writes.extend(optional_writes);
        self.in_transit.extend(in_transit);
        for (reservation, end) in old_ends {
            self.old_ends.entry(reservation).or_insert(end);
        }
    }

    pub(super) fn of_all(plans: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        plans.into_iter().for_each(|plan| all.append(plan));
        all
    }

    /// How many writes come before the first that cannot be taken back.
    pub(super) fn undoable_writes(&self) -> usize {
        self.writes.iter().take_while(|write| write.undo.is_some()).count()
    }

    /// The names of the reservations that it creates.
    pub fn reservations(&self) -> impl Iterator<Item = &str> {
        self.changes().filter_map(|(_, change)| match change {
            Change::CreateReservation(new) => Some(new.name.as_str()),
            _ => None,
        })
    }
}

/// A loan that is asked for in `source`, and the write that asks for it.
pub(super) fn new_trigger(
    name: String,
    source: &ClusterId,
    node: &NodeName,
    to: &Feature,
    Window { start, end }: Window,
    origin: &Origin,
) -> (Loan, PlannedWrite) {
    let comment = Some(origin.to_string());
    let trigger = Trigger { name, node: node.clone(), to: to.clone(), start, end, comment };
    let write = PlannedWrite::create(source, node, trigger.reservation());
    (Loan::asked(ClusterTrigger { cluster: source.clone(), trigger }, LoanPhase::Booked), write)
}
