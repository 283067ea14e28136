//! The nodes on which a feature's waiting jobs could run.

use std::collections::BTreeSet;

use super::super::candidate::{Free, JobEnds};
use super::super::planner::BookingPlanner;
use crate::config::Place;
use crate::fleet::{Loan, LoanPhase, Node, partition_name};
use crate::slurm::NodeRecord;
use crate::{Span, Timestamp};

pub(super) const WHOLE_NODE: u64 = 1_000_000;
/// A loan must stay shorter than a year.
const LONGEST_LOAN: Span = Span::from_secs(360 * 86_400);

/// In the order in which jobs are given them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SeatKind {
    Idle,
    Coming,
    /// Slurm would have started a job that fits beside the others. A broken node counts too.
    Busy,
}

/// A node, as the queue sees it.
#[derive(Clone, Debug)]
pub(super) struct Seat {
    /// Its record, with the features and resources that it has at the feature.
    pub(super) record: NodeRecord,
    pub(super) kind: SeatKind,
    /// When a job could begin.
    pub(super) from: Timestamp,
    /// When the node has to go at the latest.
    pub(super) until: Option<Timestamp>,
    /// Since when it has had no job, if it is there.
    pub(super) idle_since: Option<Timestamp>,
    /// How much of [`WHOLE_NODE`] no waiting job has been given.
    pub(super) room: u64,
    /// The positions of the jobs that have been given some.
    pub(super) jobs: BTreeSet<usize>,
}

impl BookingPlanner<'_> {
    /// The nodes that are lent to `place` or about to be, and `with_own` those that belong there.
    pub(super) fn seats(&self, place: Place<'_>, with_own: bool) -> Vec<Seat> {
        let fleet = self.fleet;
        let soon = fleet.now + fleet.config.lead_time(place.feature);
        let serves = |loan: &&Loan| {
            loan.to == *place.feature && loan.start <= soon && loan.phase != LoanPhase::Returning
        };
        let loans = self.with_nodes(fleet.loans().filter(serves));
        let mut seats: Vec<_> = loans.into_iter().map(|it| self.seat_of_loan(place, it)).collect();

        let records = fleet.view(&place.cluster.id).into_iter().flat_map(|view| &view.records);
        for record in records.filter(|_| with_own) {
            let next_loan = fleet.node(&record.name).and_then(|node| node.loans.first());
            let is_usable =
                !(record.is_away() || record.is_closed() || record.has_state("RESERVED"))
                    && record.partitions.iter().any(|it| it == partition_name(place))
                    && next_loan.is_none_or(|loan| !self.has_begun(loan));
            if is_usable {
                let until = next_loan.map(|loan| loan.start);
                seats.push(self.seat_there(NodeRecord::clone(record), until));
            }
        }
        // Drawn nodes come last, so that they are the ones left over.
        seats.sort_by_key(|seat| {
            let loan = fleet.node(&seat.record.name).and_then(Node::loan);
            (seat.kind, loan.is_some_and(Loan::is_on_demand), loan.is_some_and(|it| !it.has_left()))
        });
        seats
    }

    fn seat_of_loan(&self, place: Place<'_>, (node, loan): (&Node, &Loan)) -> Seat {
        let until = match loan.is_on_demand() {
            true => loan.end.max(Some(self.latest_end(place, node, loan.start))),
            false => loan.end,
        };
        let seat = match loan.phase {
            LoanPhase::Lent => self.seat_there(NodeRecord::clone(&node.record), until),
            _ => self.seat_to_come(place, node, loan.start, until),
        };
        let is_unfit = self.fleet.cannot_go(node, loan)
            || self.fleet.has_broken_down(node, loan)
            || (loan.phase == LoanPhase::Lent && node.record.is_closed());
        // No time is left on it for any job.
        if is_unfit { Seat { kind: SeatKind::Busy, until: Some(seat.from), ..seat } } else { seat }
    }

    fn seat_there(&self, record: NodeRecord, until: Option<Timestamp>) -> Seat {
        let (kind, idle_since) = match record.is_busy() {
            true => (SeatKind::Busy, None),
            false => (SeatKind::Idle, record.last_busy.max(record.slurmd_start)),
        };
        let (from, jobs) = (self.fleet.now, BTreeSet::new());
        Seat { record, kind, from, until, idle_since, room: WHOLE_NODE, jobs }
    }

    fn seat_to_come(
        &self,
        place: Place<'_>,
        node: &Node,
        leaves: Timestamp,
        until: Option<Timestamp>,
    ) -> Seat {
        let mut record = NodeRecord::clone(&node.record);
        record.features.retain(|it| self.is_hardware(it));
        record.features.push(place.feature.to_string());
        record.gres = place.cluster.gres(&record.name, &record.gres);
        let from = leaves.max(self.fleet.now) + self.fleet.config.lead_time(place.feature);
        Seat { kind: SeatKind::Coming, from, idle_since: None, ..self.seat_there(record, until) }
    }

    /// The nodes that `place` might draw, those that could be there soonest first.
    pub(super) fn spares(&self, place: Place<'_>, job_ends: &JobEnds) -> Vec<Seat> {
        let (now, homes) = (self.fleet.now, self.homes_on_demand(place.feature));
        let spare = |node: &Node| {
            let Free::At(free) = job_ends.of(node).unwrap_or(Free::At(now)) else { return None };
            Some(self.seat_to_come(place, node, free, Some(self.latest_end(place, node, now))))
        };
        let is_in_pool = |node: &&Node| node.home.as_ref().is_some_and(|home| homes.contains(home));
        let is_sound_at_home = |node: &&Node| !node.is_unwell() && node.place == node.home;
        let sound = self.fleet.nodes().filter(is_in_pool).filter(is_sound_at_home);
        let mut spares: Vec<_> = sound.filter_map(spare).collect();
        spares.sort_by_cached_key(|Seat { from, record, .. }| {
            // A node with GPUs is kept for a job that needs them.
            let name = &record.name;
            (*from, !record.gres.is_empty(), record.is_asleep(), name.as_str().len(), name.clone())
        });
        spares
    }

    /// The end that a drawn loan from `start` can be given at most.
    fn latest_end(&self, place: Place<'_>, node: &Node, start: Timestamp) -> Timestamp {
        let longest = self.fleet.config.policy(place.feature.as_str()).max_duration;
        let later = node.loans.iter().filter(|loan| loan.start > start && !loan.is_on_demand());
        let bookings = later.map(|loan| loan.start - self.way_home(node));
        bookings.fold(start + longest.unwrap_or(LONGEST_LOAN).min(LONGEST_LOAN), Timestamp::min)
    }
}
