//! What `flurm-reserve` does to the triggers. Each command ends by waking the node.

use flurm_core::slurm::Change;
use flurm_core::trigger::{self, Trigger};
use flurm_core::{Span, Timestamp};

use crate::{Section, World};

impl World {
    pub(crate) fn book(&mut self, place: &'static str, until: Option<Timestamp>) {
        let is_here = |it: &Section| self.controller(*it).record().is_some_and(|it| !it.parked);
        let Some(source) = Section::ALL.into_iter().find(is_here) else { return };
        let (id, stamp) = (&self.cluster(source).id, self.now.utc().naive_utc());
        let name = trigger::name(id, &place.parse().unwrap(), stamp, 0);
        let new = trigger::reservation(name, self.node.clone(), self.now, until);
        if self.command(source, Change::CreateReservation(new)) {
            self.ledger.due_back = until;
            self.ledger.given_to.extend(until.is_none().then_some(place));
        }
    }

    pub(crate) fn keep(&mut self) {
        let entered = self.machine.boot.entered.clone();
        let here = |place: &&&str| entered.as_ref().is_some_and(|it| it.as_str() == **place);
        if let Some(place) = self.story.route.iter().find(here)
            && !(self.story.is_static || self.story.is_diskless)
            && self.open_in().is_some()
            && self.return_trigger().is_some_and(|(_, back)| back.start > self.now)
        {
            self.book(place, None);
        }
    }

    pub(crate) fn extend(&mut self, by: Span) {
        let (asking, back) = (self.loan_trigger(), self.return_trigger());
        let until = match (&asking, &back) {
            (_, Some((_, back))) if back.start > self.now => back.start + by,
            (Some((_, Trigger { end: Some(end), .. })), None) => *end + by,
            _ => return,
        };
        let asking = asking.map(|(at, it)| (at, Change::SetReservationEnd(it.name, until)));
        let back = back.map(|(at, it)| (at, Change::MoveReservation(it.name, until)));
        let done = asking.into_iter().chain(back).all(|(at, change)| self.command(at, change));
        self.ledger.due_back = done.then_some(until);
    }

    pub(crate) fn cancel(&mut self) {
        if let Some((section, asking)) = self.asking_trigger() {
            self.command(section, Change::DeleteReservation(asking.name));
            self.ledger.due_back = None;
        }
    }

    pub(crate) fn call_back(&mut self) {
        let (asking, back) = (self.loan_trigger(), self.return_trigger());
        let asking = asking.map(|(at, it)| (at, Change::DeleteReservation(it.name)));
        let back = back.filter(|(_, it)| it.start > self.now);
        let back = back.map(|(at, it)| (at, Change::MoveReservation(it.name, self.now)));
        if asking.is_some() || back.is_some() {
            let done = asking.into_iter().chain(back).all(|(at, change)| self.command(at, change));
            self.ledger.due_back = done.then_some(self.now);
        }
    }

    pub(crate) fn delete_return_trigger(&mut self) {
        if let Some((section, back)) = self.return_trigger() {
            self.write_for_good(section, &Change::DeleteReservation(back.name));
            self.ledger.return_was_deleted = true;
        }
    }

    fn command(&mut self, section: Section, change: Change) -> bool {
        self.machine.boot.woken = true;
        self.write_for_good(section, &change)
    }

    /// The latest booking.
    fn asking_trigger(&self) -> Option<(Section, Trigger)> {
        self.triggers().filter(|(_, it)| !trigger::is_return(it)).max_by_key(|(_, it)| it.start)
    }

    fn loan_trigger(&self) -> Option<(Section, Trigger)> {
        self.triggers().filter(|(_, it)| it.end.is_some()).max_by_key(|(_, it)| it.start)
    }

    /// The latest, in a cluster that the node has not left.
    fn return_trigger(&self) -> Option<(Section, Trigger)> {
        let is_here = |at: Section| self.controller(at).record().is_some_and(|it| !it.parked);
        self.triggers().filter(|(at, it)| trigger::is_return(it) && is_here(*at)).last()
    }

    fn triggers(&self) -> impl Iterator<Item = (Section, Trigger)> {
        Section::ALL.into_iter().flat_map(move |section| {
            let all = self.controller(section).tables.reservations.iter();
            let live = all.filter(|reservation| !reservation.is_over(self.now));
            live.filter_map(move |it| Some((section, Trigger::read(it, &self.config)?)))
        })
    }
}
