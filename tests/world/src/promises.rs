//! The design's five promises, and what the end of a run must look like.
//!
//! They are judged from the world alone, never from what the agent believes, except that a way
//! home must be on the node's disk.

use flurm_core::agent::State;
use flurm_core::slurm::Notice;
use flurm_core::{Feature, Span};

use crate::controller::Controller;
use crate::ledger::{Ledger, SITE_REASON, SITE_RESERVATION};
use crate::world::{DAWN, SITE_COMMENT};
use crate::{Release, Section, World};

/// Longer than any story with all its delays.
const HORIZON: Span = Span::from_secs(4 * 3600);

impl World {
    pub(crate) fn breach(&mut self, promise: u8, how: String) {
        self.note(format_args!("! promise {promise}: {how}"));
        self.ledger.breach.get_or_insert(format!("promise {promise} is broken: {how}"));
    }

    pub(crate) fn check_promises(&mut self) {
        // Slurm 22.05 forgets a drain's reason at times, and the node's state has the only copy.
        self.excuse_lost_claims(self.ledger.state_was_lost);
        let verdicts = [
            (2, self.serves_one_verified_place()),
            (3, self.makes_progress()),
            (4, self.is_visible()),
            (5, self.leaves_the_site_alone()),
        ];
        for (promise, verdict) in verdicts {
            verdict.unwrap_or_else(|how| self.breach(promise, how.into()));
        }
        if let (Some(_), Some(place)) = (self.open_in(), &self.machine.boot.entered) {
            if self.ledger.route.last() != Some(place) {
                self.ledger.route.push(place.clone());
            }
            if !self.may_rest_in(place) {
                self.ledger.last_lent = Some(self.now);
            }
        }
    }

    /// Stops expecting the claims that are gone and that the agent had not seen, or `even_if_seen`.
    pub(crate) fn excuse_lost_claims(&mut self, even_if_seen: bool) {
        let Ledger { mut drain, mut reservation, .. } = self.ledger;
        drain.take_if(|it| (even_if_seen || !it.seen) && !self.has_site_drain(it.section));
        reservation.take_if(|it| !it.seen && !self.has_site_reservation(it.section));
        (self.ledger.drain, self.ledger.reservation) = (drain, reservation);
    }

    fn has_site_drain(&self, section: Section) -> bool {
        let record = self.controller(section).record().filter(|record| record.drained);
        record.and_then(|it| it.reason.as_ref()).is_some_and(|it| it.starts_with(SITE_REASON))
    }

    fn has_site_reservation(&self, section: Section) -> bool {
        self.controller(section).tables.reservations.iter().any(|it| it.name == SITE_RESERVATION)
    }

    pub(crate) fn may_rest_in(&self, place: &Feature) -> bool {
        place.as_str() == self.story.route[0] || self.ledger.given_to.contains(&place.as_str())
    }

    fn serves_one_verified_place(&self) -> Result<(), &'static str> {
        let (boot, Some(daemon)) = (&self.machine.boot, self.machine.running_slurmd()) else {
            return Ok(());
        };
        let own = self.controller(daemon.section);
        let reaches_slurmd = |other: &&Controller| {
            other.record().is_some_and(|record| !record.parked && record.port == daemon.port)
        };
        if own.record().is_some_and(|record| record.port != daemon.port) {
            return Err("slurmd listens on another port than its record has");
        }
        let mut others = self.controllers.iter().filter(|other| !std::ptr::eq(*other, own));
        // Whoever forces a return accepts this until the borrower's controller has been tidied.
        if others.any(|other| reaches_slurmd(&other)) && !self.ledger.was_forced {
            return Err("a second cluster has a live record, and can reach slurmd");
        }
        if boot.job.is_some_and(|(owner, _)| owner != daemon.section) {
            return Err("slurmd serves one cluster beside a job of another");
        }
        let Some(record) = own.record().filter(|_| self.open_in().is_some()) else { return Ok(()) };
        if !boot.verified || boot.entered.as_ref() != Some(&daemon.feature) {
            return Err("the node is open before its profile is verified");
        }
        // Only the node's state knows that a wipe is owed.
        if self.machine.has_borrowers_data
            && daemon.section != Section::Online
            && !self.ledger.state_was_lost
        {
            return Err("the node is open with the data of another cluster's jobs");
        }
        if record.partitions != [daemon.feature.as_str()] {
            return Err("the node is open in the partition of another place");
        }
        Ok(())
    }

    fn makes_progress(&self) -> Result<(), &'static str> {
        if self.ledger.reboots > 2 * self.story.route.len() as u32 + 2 {
            return Err("the node reboots in a loop");
        }
        if self.now > DAWN + HORIZON {
            return Err("the node never comes to rest");
        }
        Ok(())
    }

    pub(crate) fn check_saved(&mut self, state: &State) {
        let stay = state.stay();
        // With both gone, nothing says that a node was lent inside its cluster.
        if self.ledger.state_was_lost && self.ledger.return_was_deleted {
            let home = self.section_of(self.story.route[0]);
            let mut inside = self.story.route.iter().filter(|it| self.section_of(it) == home);
            self.ledger.given_to.extend(inside.find(|it| **it == stay.home().as_str()));
        }
        if !self.may_rest_in(stay.home()) || (stay.place() != stay.home() && stay.until().is_none())
        {
            self.breach(3, format!("the saved state has no way home: {stay:?}"));
        }
    }

    fn is_visible(&self) -> Result<(), &'static str> {
        let shows = |controller: &Controller| {
            controller.record().is_some_and(|record| {
                // Slurm 22.05 drops the reason at parking, until the record is drained again.
                let was_just_parked = controller.conf.release == Release::V22_05 && !record.drained;
                !record.parked || record.reason.is_some() || was_just_parked
            })
        };
        if self.ledger.was_helped || self.controllers.iter().any(shows) {
            Ok(())
        } else {
            Err("no cluster shows the node")
        }
    }

    fn leaves_the_site_alone(&self) -> Result<(), &'static str> {
        if self.ledger.drain.is_some_and(|drain| self.open_in() == Some(drain.section)) {
            return Err("the node is open where the site has drained it");
        }
        if self.ledger.reservation.is_some_and(|it| !self.has_site_reservation(it.section)) {
            return Err("the site's reservation is gone");
        }
        match self.controller(self.section_of(self.story.route[0])).record() {
            Some(record) if record.comment.as_deref() == Some(SITE_COMMENT) => Ok(()),
            _ if !self.ledger.given_to.is_empty() => Ok(()),
            _ => Err("the site's comment is gone"),
        }
    }

    /// Whether the node serves a home, with nothing of Flurm's left in Slurm.
    pub(crate) fn is_at_rest(&self) -> Result<(), &'static str> {
        let require = |holds: bool, otherwise| if holds { Ok(()) } else { Err(otherwise) };
        require(self.agenda.is_empty() && self.late.is_empty(), "more is to happen")?;
        let daemon = self.machine.running_slurmd().ok_or("slurmd does not run")?;
        require(self.may_rest_in(&daemon.feature), "the node is not at home")?;
        let target = self.config.place_of_target(&self.machine.default_target);
        require(target.is_some_and(|it| *it.feature == daemon.feature), "the target is wrong")?;
        for (section, controller) in Section::ALL.into_iter().zip(&self.controllers) {
            let tables = &controller.tables;
            require(controller.is_up(), "a controller is down")?;
            // What such a cluster has got back is cleared after the node's next boot.
            let is_parked = controller.record().is_some_and(|record| record.parked);
            if is_parked && self.ledger.both_forgot && self.ledger.lost_power {
                continue;
            }
            require(tables.records.keys().all(|it| *it == self.node), "a placeholder is left")?;
            let ours = tables.reservations.iter().any(|it| it.name != SITE_RESERVATION);
            require(!ours, "a reservation is left")?;
            require(tables.wake_jobs.is_empty(), "a job is left")?;
            // Only the node's state tells its own exemption from one of the site's.
            require(!tables.keeps_awake || self.ledger.state_was_lost, "the node is kept awake")?;
            let kept = controller.record().is_none_or(|record| {
                section == daemon.section || (record.parked && !tables.reservations.is_empty())
            });
            require(kept, "a record is left")?;
        }
        let record = self.controller(daemon.section).record().ok_or("the node has no record")?;
        let drained_by_site = self.has_site_drain(daemon.section);
        match self.ledger.drain {
            Some(drain) if drain.section == daemon.section => {
                require(drained_by_site && !record.parked, "the site's drain is not as it was")?;
            }
            _ => require(record.is_open() || drained_by_site, "the node is closed")?,
        }
        let shown = self.controller(daemon.section).show(&self.node, self.now);
        let notice = shown.and_then(|record| Notice::of(&record, []));
        require(matches!(notice, None | Some(Notice::Failed(_))), "a notice is left")
    }
}
