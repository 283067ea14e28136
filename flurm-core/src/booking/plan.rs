//! What a command has decided to do.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Scene;
use crate::fleet::{Goal, Held, Loan, LoanPhase, Window};
use crate::slurm::{Change, Note, Origin, Reservation};
use crate::trigger::{self, Trigger};
use crate::{ClusterId, Feature, NodeName, Span, Timestamp, Zone, hostlist};

/// One write, and the write that takes it back, if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub(super) cluster: ClusterId,
    pub(super) change: Change,
    pub(super) undo: Option<Change>,
}

impl Step {
    pub(super) fn create(cluster: &ClusterId, reservation: Reservation) -> Self {
        let undo = Some(Change::DeleteReservation(reservation.name.clone()));
        Self { cluster: cluster.clone(), change: Change::CreateReservation(reservation), undo }
    }

    pub(super) fn delete(held: &Held) -> Self {
        let change = Change::DeleteReservation(held.trigger.name.clone());
        Self { cluster: held.cluster.clone(), change, undo: None }
    }

    pub(super) fn set_end(held: &Held, end: Timestamp) -> Self {
        let change = |end| Change::SetReservationEnd(held.trigger.name.clone(), end);
        Self {
            cluster: held.cluster.clone(),
            change: change(end),
            undo: held.trigger.end.map(change),
        }
    }

    /// Once a reservation has begun, Slurm no longer moves it.
    pub(super) fn set_start(held: &Held, start: Timestamp, now: Timestamp) -> Self {
        let change = |start| Change::MoveReservation(held.trigger.name.clone(), start);
        let undo = (start > now).then(|| change(held.trigger.start));
        Self { cluster: held.cluster.clone(), change: change(start), undo }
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
    pub warnings: Vec<String>,
    /// The hosts to wake afterwards.
    pub addresses: Vec<String>,
    pub(super) steps: Vec<Step>,
    /// Writes that follow the steps, and may fail.
    pub(super) precautions: Vec<Step>,
    /// Where the loans that it extends ended before.
    pub(super) old_ends: BTreeMap<NodeName, Timestamp>,
}

impl Plan {
    /// The writes, in order, each with its cluster.
    pub fn changes(&self) -> impl Iterator<Item = (&ClusterId, &Change)> {
        self.steps.iter().map(|step| (&step.cluster, &step.change))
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

    /// How many steps come before the first that cannot be taken back.
    pub(super) fn undoable_steps(&self) -> usize {
        self.steps.iter().take_while(|step| step.undo.is_some()).count()
    }

    /// The names of the reservations that it creates.
    pub fn reservations(&self) -> impl Iterator<Item = &str> {
        self.changes().filter_map(|(_, change)| match change {
            Change::CreateReservation(new) => Some(new.name.as_str()),
            _ => None,
        })
    }
}

/// Names the triggers of one booking.
pub(super) struct Namer<'a> {
    scene: Scene<'a>,
    stamp: Timestamp,
    made: u32,
    origin: Origin,
}

impl<'a> Namer<'a> {
    /// No two bookings share a stamp: a later one in the same second takes the next.
    pub(super) fn new(scene: Scene<'a>) -> Self {
        let is_taken = |stamp| {
            let digits = scene.zone.local(stamp).format("_%Y%m%d%H%M%S_").to_string();
            let mut all = scene.fleet.views.iter().flat_map(|view| &view.reservations);
            all.any(|it| it.name.contains(&digits))
        };
        let mut stamp = scene.fleet.now;
        while is_taken(stamp) {
            stamp = stamp + Span::from_secs(1);
        }
        Self {
            scene,
            stamp,
            made: 0,
            origin: Origin { user: scene.requester.name.clone(), any_node: false },
        }
    }

    /// Has the triggers say that another node would do as well.
    pub(super) fn for_any_node(&mut self) {
        self.origin.any_node = true;
    }

    /// The next trigger of the booking, and the write that makes it.
    pub(super) fn trigger(
        &mut self,
        source: &ClusterId,
        node: &NodeName,
        to: &Feature,
        window: Window,
    ) -> (Loan, Step) {
        let name =
            trigger::name(source, to, self.scene.zone.local(self.stamp).naive_local(), self.made);
        self.made += 1;
        let comment = Note::Origin(self.origin.clone()).to_string();
        new_trigger(name, source, node, to, window, Some(&comment))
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
) -> (Loan, Step) {
    let comment = comment.map(str::to_owned);
    let reservation = Reservation {
        comment: comment.clone(),
        ..trigger::reservation(name.clone(), node.clone(), start, end)
    };
    let trigger = Trigger { name, node: node.clone(), to: to.clone(), start, end, comment };
    let loan = Loan::asked(Held { cluster: source.clone(), trigger }, LoanPhase::Booked);
    (loan, Step::create(source, reservation))
}
