//! What a command has decided to do.

use std::collections::BTreeMap;

use serde::Serialize;

use super::refusal::Refusal;
use super::warning::PlanWarning;
use crate::fleet::{ClusterTrigger, Goal, Loan, LoanPhase, Window};
use crate::slurm::{Change, Reservation};
use crate::trigger::{self, Trigger};
use crate::{ClusterId, Feature, NodeName, Timestamp, Zone, hostlist};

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

/// What becomes of one loan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It is new.
    Booked,
    /// It ends later.
    Extended,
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
    /// What there is to wait for afterwards.
    pub goals: Vec<Goal>,
    /// What the requester should know.
    pub warnings: Vec<PlanWarning>,
    /// The hosts to wake afterwards.
    pub addresses: Vec<String>,
    pub(super) writes: Vec<PlannedWrite>,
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
        self.writes.iter().map(|write| (&write.cluster, &write.change))
    }

    /// What becomes of the loans, such as `booked for beamline1 from ...`, each with its hostlist.
    pub fn summary(&self, zone: &Zone) -> Vec<(String, String)> {
        let sentence = |loan: &Loan, outcome| {
            let (to, start) = (&loan.to, zone.show(loan.start));
            let end = loan.end.map_or("for good".into(), |end| format!("until {}", zone.show(end)));
            match outcome {
                Outcome::Booked => format!("booked for {to} from {start} {end}"),
                Outcome::Extended => format!("extended for {to} {end}"),
                Outcome::Returning => format!("returning from {to}"),
                Outcome::Cancelled => format!("cancelled for {to} from {start}"),
                Outcome::Kept => format!("kept in {to} for good"),
                Outcome::Unchanged => format!("left as it is, with {to} {end}"),
            }
        };
        hostlist::fold_by(self.loans.iter().map(|(it, outcome)| (sentence(it, *outcome), &it.node)))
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
    pub(super) fn append(&mut self, later: Self) {
        let Self {
            loans,
            goals,
            warnings,
            addresses,
            writes,
            optional_writes,
            old_ends,
            in_transit,
        } = later;
        self.loans.extend(loans);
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
    comment: Option<&str>,
) -> (Loan, PlannedWrite) {
    let comment = comment.map(str::to_owned);
    let reservation = Reservation {
        comment: comment.clone(),
        ..trigger::reservation(name.clone(), node.clone(), start, end)
    };
    let trigger = Trigger { name, node: node.clone(), to: to.clone(), start, end, comment };
    let loan = Loan::asked(ClusterTrigger { cluster: source.clone(), trigger }, LoanPhase::Booked);
    (loan, PlannedWrite::create(source, node, reservation))
}
