//! Names the triggers of new bookings.

use std::collections::HashSet;

use super::plan::{PlannedWrite, new_trigger};
use super::planner::BookingPlanner;
use crate::fleet::{Fleet, Loan, Window};
use crate::slurm::{Note, Origin};
use crate::{ClusterId, Feature, NodeName, Span, Timestamp, trigger};

/// The time stamps in triggers' names, which are what tells one booking from another.
///
/// No two bookings share one: a later booking in the same second takes the next that is free.
pub(super) struct Stamps {
    /// Every word of every reservation's name that could be a stamp.
    taken: HashSet<String>,
    next: Timestamp,
}

impl Stamps {
    pub(super) fn new(fleet: &Fleet<'_>) -> Self {
        let words = fleet.reservation_names().flat_map(|name| name.split('_'));
        let stamps = words.filter(|word| word.len() == trigger::STAMP_DIGITS);
        Self { taken: stamps.map(str::to_owned).collect(), next: fleet.now }
    }

    fn take(&mut self, fleet: &Fleet<'_>) -> Timestamp {
        let digits = |stamp| fleet.zone.local(stamp).format(trigger::STAMP_FORMAT).to_string();
        while !self.taken.insert(digits(self.next)) {
            self.next = self.next + Span::from_secs(1);
        }
        self.next
    }
}

/// Makes the triggers of one booking.
pub(super) struct TriggerNamer<'a> {
    fleet: &'a Fleet<'a>,
    stamp: Timestamp,
    made: u32,
    comment: String,
}

impl<'a> TriggerNamer<'a> {
    /// With `any_node`, the triggers say that another node would do as well.
    pub(super) fn new(planner: BookingPlanner<'a>, stamps: &mut Stamps, any_node: bool) -> Self {
        let BookingPlanner { fleet, requester } = planner;
        let comment = Note::Origin(Origin { user: requester.name.clone(), any_node }).to_string();
        Self { fleet, stamp: stamps.take(fleet), made: 0, comment }
    }

    /// The next trigger of the booking, and the write that makes it.
    pub(super) fn trigger(
        &mut self,
        source: &ClusterId,
        node: &NodeName,
        to: &Feature,
        window: Window,
    ) -> (Loan, PlannedWrite) {
        let stamp = self.fleet.zone.local(self.stamp).naive_local();
        let name = trigger::name(source, to, stamp, self.made);
        self.made += 1;
        new_trigger(name, source, node, to, window, Some(&self.comment))
    }
}
