//! Names the triggers of new loans.

use std::collections::HashSet;

use crate::fleet::Fleet;
use crate::slurm::Origin;
use crate::trigger::{self, Tag};
use crate::{ClusterId, Feature, Span, Timestamp};

/// The names that are in use. One that a draft deletes stays so, as its writes may be reordered.
pub(super) struct Names {
    reservations: HashSet<String>,
    /// Every word of those that could be a time stamp, which is what tells bookings without a
    /// name apart. A later booking in the same second takes the next that is free.
    stamps: HashSet<String>,
    next_stamp: Timestamp,
}

impl Names {
    pub(super) fn new(fleet: &Fleet<'_>) -> Self {
        let words = fleet.reservation_names().flat_map(|name| name.split('_'));
        let stamps = words.filter(|word| word.len() == trigger::STAMP_DIGITS);
        Self {
            reservations: fleet.reservation_names().map(str::to_owned).collect(),
            stamps: stamps.map(str::to_owned).collect(),
            next_stamp: fleet.now,
        }
    }

    fn take_stamp(&mut self, fleet: &Fleet<'_>) -> Timestamp {
        let digits = |stamp| fleet.zone.local(stamp).format(trigger::STAMP_FORMAT).to_string();
        while !self.stamps.insert(digits(self.next_stamp)) {
            self.next_stamp = self.next_stamp + Span::from_secs(1);
        }
        self.next_stamp
    }
}

/// Names the triggers of one command.
pub(super) struct TriggerNamer<'a> {
    fleet: &'a Fleet<'a>,
    names: &'a mut Names,
    stamp: Option<Timestamp>,
    next_number: u32,
}

impl<'a> TriggerNamer<'a> {
    pub(super) fn new(fleet: &'a Fleet<'a>, names: &'a mut Names) -> Self {
        Self { fleet, names, stamp: None, next_number: 0 }
    }

    /// The name of the next trigger of `booking`, or else of a booking that has no name.
    pub(super) fn name(
        &mut self,
        source: &ClusterId,
        to: &Feature,
        booking: Option<&str>,
        origin: &Origin,
        fixed_number: Option<u32>,
    ) -> String {
        let tag = booking.map(|it| Tag { booking: it.to_owned(), any_node: origin.any_node });
        loop {
            let number = fixed_number.unwrap_or(self.next_number);
            self.next_number += 1;
            let name = match &tag {
                Some(tag) => trigger::name_in(tag, to, number, self.fleet.config),
                None => {
                    let stamp = self.stamp.get_or_insert_with(|| self.names.take_stamp(self.fleet));
                    trigger::name(source, to, self.fleet.zone.local(*stamp).naive_local(), number)
                }
            };
            if self.names.reservations.insert(name.clone()) || fixed_number.is_some() {
                return name;
            }
        }
    }
}
