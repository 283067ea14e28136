//! All that a plan depends on. The other modules add their rules to this type.

use super::requester::Requester;
use crate::fleet::Fleet;
use crate::{ClusterId, LocalTime, Timestamp};

/// Makes plans for one person, with no I/O.
#[derive(Clone, Copy)]
pub(super) struct BookingPlanner<'a> {
    pub(super) fleet: &'a Fleet<'a>,
    pub(super) requester: &'a Requester,
}

impl BookingPlanner<'_> {
    pub(super) fn local(&self, time: Timestamp) -> LocalTime {
        self.fleet.zone.at(time)
    }

    pub(super) fn keeps_comments(&self, cluster: &ClusterId) -> bool {
        let settings = self.fleet.view(cluster).ok().and_then(|view| view.settings());
        settings.is_some_and(|it| it.keeps_comments())
    }
}
