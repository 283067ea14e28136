//! A node that serves its place: it follows its triggers, and repairs what it finds broken.

use super::{Flow, Planner, SLOW_RETRY, best_effort, catch_wait};
use crate::agent::Reason;
use crate::agent::journey::{Journey, MoveKind, ReservationId, Stay};
use crate::agent::phase::{Arrival, NodePhase, WarningKind};
use crate::agent::wait::{Recheck, Wait};
use crate::config::{Cluster, Place};
use crate::ports::Slurmd;
use crate::printable;
use crate::slurm::{Closure, NodeRecord, Notice};
use crate::trigger::Trigger;

impl<'c> Planner<'c, '_> {
    pub(super) fn rest(&self, stay: &Stay) -> Flow<'c, Wait> {
        let place = self.place(&stay.place)?;
        let target = catch_wait(self.keep_target(place))?.err().unwrap_or(Wait::IDLE);
        if self.machine.slurmd == Slurmd::Barred {
            return self.start_after_boot(stay, place);
        }
        let wait = match catch_wait(self.reservations(place.cluster))? {
            Ok(_) => catch_wait(self.follow_triggers(stay, place))?.unwrap_or_else(|wait| wait),
            Err(down) => self.without_controller(stay, down)?.postponed(self.now, SLOW_RETRY),
        };
        let tidy = self.tidy(stay)?;
        self.look_after_home(stay)?;
        Ok(wait.and(target).and(tidy))
    }

    fn start_after_boot(&self, stay: &Stay, place: Place<'c>) -> Flow<'c, Wait> {
        let (cluster, profile) = (place.cluster, place.profile);
        self.notice_forgotten_move(stay, cluster)?;
        let record = catch_wait(self.outline(cluster))?.ok().flatten();
        if let Some(record) = record {
            best_effort(self.disown_unexplained_drain(cluster, record))?;
        }
        // Slurm drops the reason of a drained node that boots while it is meant to be off.
        let would_lose_reason =
            record.is_some_and(|it| it.is_asleep() && it.site_drain().is_some());
        let needs_proof = stay.loan.is_some()
            || would_lose_reason
            || self.state.owes_cleanup.is_some()
            || !profile.verify.is_empty()
            || self.machine.host.entered.as_ref() != Some(place.feature)
            || catch_wait(self.profile_is_in_force(place))?.is_err();
        if needs_proof {
            return self.restart(stay);
        }
        // As on a node without Flurm, this does not wait for the controller.
        self.start_slurmd(place)
    }

    fn restart<T>(&self, stay: &Stay) -> Flow<'c, T> {
        let journey = Journey::unasked(MoveKind::Restart, stay, stay.clone(), self.now);
        let arrival = Arrival { joined: true, ..self.arrival(journey)? };
        let mut next = self.state.clone();
        next.phase = NodePhase::Arriving(arrival);
        let (home, here) = (self.place(&stay.home)?, self.place(&stay.place)?);
        let is_in_homes_reach =
            home.cluster.id != here.cluster.id && !next.ports_differ(home, here);
        if is_in_homes_reach && self.machine.slurmd == Slurmd::Barred {
            best_effort(self.park_anew(&mut next, home.cluster))?;
        }
        self.announce(format!("verifying the node for {}", stay.place), |state| *state = next)
    }

    pub(super) fn triggers(&self, cluster: &'c Cluster) -> Flow<'c, Vec<Trigger>> {
        let reservations = self.reservations(cluster)?;
        Ok(self.state.triggers(self.config, &cluster.id, self.node, reservations, self.now))
    }

    fn follow_triggers(&self, stay: &Stay, place: Place<'c>) -> Flow<'c, Wait> {
        let cluster = place.cluster;
        let record = self.record(cluster)?;
        record.iter().try_for_each(|record| self.disown_unexplained_drain(cluster, record))?;
        let record = match record {
            Some(record) if !needs_arrival(record) => record,
            // Somebody stopped slurmd on purpose. Only a loan has to go on regardless.
            _ if self.machine.slurmd == Slurmd::Stopped && stay.loan.is_none() => {
                return Ok(Wait::IDLE);
            }
            _ => return self.restart(stay),
        };
        best_effort(self.return_to_service(cluster, record))?;
        let (mut triggers, mut refused) = (Vec::new(), None);
        for trigger in self.triggers(cluster)? {
            // One that can never be followed must not keep the node from going home.
            match self.refusal(stay, &trigger)? {
                Some(why) => refused = refused.or(Some(Reason::FixedHome(why))),
                None => triggers.push(trigger),
            }
        }
        self.follow_return_trigger(stay, cluster, &triggers)?;

        let due = stay.choose(&triggers, self.now);
        let next = due.or_else(|| triggers.iter().find(|trigger| trigger.to != stay.place));
        self.stay_wakeable(stay, cluster, record, next)?;
        let journey = next.map(|trigger| self.journey(stay, cluster, trigger, &triggers));
        journey.iter().try_for_each(|journey| self.warn_if_unable(journey, record))?;
        if let Some(journey) = journey.filter(|_| due.is_some() && !self.machine.host.paused) {
            return self.obey(journey, cluster, record);
        }

        // Jobs must not start without their firewall or mounts, so the node closes until it has them.
        if self.machine.host.entered.as_ref() == Some(place.feature)
            && !record.is_closed()
            && catch_wait(self.profile_is_in_force(place))?.is_err()
        {
            return self.restart(stay);
        }
        if record.our_drain().is_some() {
            return self.resume(cluster, record);
        }
        self.end_hold(cluster, record)?;
        self.end_shut_out(cluster)?;
        self.release_slot(cluster)?;
        self.drop_spent_memos(cluster)?;
        let is_marked = record.is_enrolled() && record.is_diskless() == self.is_diskless();
        if self.config.place_of(&cluster.id, record).is_none() || !is_marked {
            self.keep_features(place, record)?;
        }
        match &refused {
            Some(why) => self.show(cluster, record, Some(Notice::Waiting(why.to_string())))?,
            None => self.show_standing(cluster, record)?,
        }
        let next = triggers.iter().map(|trigger| trigger.start).find(|start| *start > self.now);
        let recheck = next.map_or(Recheck::Whenever, Recheck::At);
        Ok(Wait { reason: due.map(|_| Reason::Paused).or(refused), recheck }
            .and(self.confirm_opening()?))
    }

    /// Does what `ReturnToService=1` would, had Flurm been able to leave no reason at all.
    fn return_to_service(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c> {
        if !record.is_down_behind_cleared_reason()
            || self.settings(cluster)?.get("ReturnToService") != Some("1")
        {
            return Ok(());
        }
        // Like Slurm, it takes a boot since the node's last answer for a crash.
        let Some(record) = self.whole_record(cluster)? else { return Ok(()) };
        let settings = self.settings(cluster)?;
        let last_answer = record.reason_time.zip(settings.seconds("SlurmdTimeout"));
        let last_answer = last_answer.map(|(set_down, timeout)| set_down - timeout);
        let has_not_rebooted = record.boot_time.is_some() && record.boot_time <= last_answer;
        if has_not_rebooted {
            return self.resume(cluster, record);
        }
        Ok(())
    }

    /// What `trigger`, one of the node's `triggers`, asks for.
    fn journey(
        &self,
        stay: &Stay,
        cluster: &Cluster,
        trigger: &Trigger,
        triggers: &[Trigger],
    ) -> Journey {
        let mut journey = Journey::asked(self.config, stay, &cluster.id, trigger, self.now);
        if stay.loan.is_some() {
            let returns = triggers.iter().filter(|it| it.to == stay.home && *it != trigger);
            journey.spent.extend(returns.map(|it| ReservationId::of(&cluster.id, it)));
        }
        journey
    }

    fn obey(&self, journey: Journey, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c, Wait> {
        if journey.to.place == journey.from.place {
            let news = format!("new terms, no move: {journey}");
            return self.announce(news, |state| state.settle(self.config, &journey, self.now));
        }
        self.end_hold(cluster, record)?;
        let wait = catch_wait(self.depart(journey.clone(), record))?.unwrap_or_else(|wait| wait);
        // Jobs at home may take as long as they like. Those at a borrower must end with the loan.
        let is_expected = match wait.reason {
            Some(Reason::Jobs) => journey.kind != MoveKind::Return,
            Some(Reason::NoSlot(_) | Reason::Drained(_) | Reason::Down(_)) => true,
            _ => false,
        };
        let deadline = journey.due_at() + self.config.lead_time(&journey.to.place);
        if !is_expected && self.now >= deadline {
            let text = format!("late for {}: {}", journey.to.place, wait.cause());
            self.warn(WarningKind::Overdue, &journey, &text)?;
        }
        Ok(wait)
    }

    /// Tells the site as soon as a node that is booked or lent is paused, drained or down.
    fn warn_if_unable(&self, journey: &Journey, record: &NodeRecord) -> Flow<'c> {
        if self.machine.host.paused {
            self.warn(WarningKind::Paused, journey, &Reason::Paused.to_string())?;
        }
        let fault = match (record.lasting_site_drain(), record.why_down()) {
            (Some(reason), _) => format!("drained: {}", printable(reason)),
            (None, Some(reason)) => format!("down: {}", printable(reason)),
            (None, None) => return Ok(()),
        };
        self.warn(WarningKind::Broken, journey, &fault)
    }

    /// Once the controller has saved the open record, no crash can bring back the arrival's drain.
    fn confirm_opening(&self) -> Flow<'c, Wait> {
        if !self.state.opening_is_unsaved {
            return Ok(Wait::IDLE);
        }
        match self.state.settled_at.and_then(|time| self.unsaved_until(time)) {
            Some(saved) => Ok(Wait::idle_until(saved)),
            None => self.save(|state| state.opening_is_unsaved = false),
        }
    }
}

/// Whether the record looks as it does during an arrival. For a resting node, that means that the
/// controller has lost the opening.
pub(super) fn needs_arrival(record: &NodeRecord) -> bool {
    // Several releases of Slurm drop the reason when slurmd registers.
    record.is_away()
        || record.has_unexplained_drain()
        || record.our_drain().is_some_and(|closure| !matches!(closure, Closure::Leaving(..)))
}
