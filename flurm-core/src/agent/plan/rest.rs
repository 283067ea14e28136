//! A node that serves its place: it follows its triggers, and repairs what it finds broken.

use super::{Flow, Planner, SLOW_RETRY, aside};
use crate::agent::Reason;
use crate::agent::journey::{Booking, Journey, Kind, Stay};
use crate::agent::state::{Arrival, Phase};
use crate::agent::step::Step;
use crate::agent::wait::{Recheck, Wait};
use crate::config::{Cluster, Place};
use crate::ports::Slurmd;
use crate::slurm::{Change, LEAVING_FOR, NodeRecord};
use crate::trigger::Trigger;

impl<'c> Planner<'c, '_> {
    pub(super) fn rest(&self, stay: &Stay) -> Flow<'c, Wait> {
        let place = self.place(&stay.place)?;
        let target = aside(self.keep_target(place))?.err().unwrap_or(Wait::IDLE);
        if self.machine.slurmd == Slurmd::Barred {
            return self.boot(stay, place);
        }
        let wait = match aside(self.reservations(place.cluster))? {
            Ok(_) => aside(self.follow_triggers(stay, place))?.unwrap_or_else(|wait| wait),
            Err(down) => self.without_controller(stay, down)?.postponed(self.now, SLOW_RETRY),
        };
        let tidy = self.tidy(stay)?;
        self.look_after_home(stay)?;
        Ok(wait.and(target).and(tidy))
    }

    fn boot(&self, stay: &Stay, place: Place<'c>) -> Flow<'c, Wait> {
        self.notice_forgotten_move(stay, place.cluster)?;
        let profile = place.profile;
        let needs_proof = stay.loan.is_some()
            || !profile.verify.is_empty()
            || self.machine.host.entered.as_ref() != Some(place.feature)
            || aside(self.profile_is_in_force(place))?.is_err();
        if needs_proof {
            return self.restart(stay);
        }
        // As on a node without Flurm, this does not wait for the controller.
        self.must(Step::StartSlurmd(stay.place.clone()))
    }

    fn restart<T>(&self, stay: &Stay) -> Flow<'c, T> {
        let journey = Journey::unasked(Kind::Restart, stay, stay.clone(), self.now);
        self.announce(format!("verifying the node for {}", stay.place), |state| {
            state.phase = Phase::Arriving(Arrival { joined: true, ..self.arrival(journey) });
        })
    }

    pub(super) fn triggers(&self, cluster: &'c Cluster) -> Flow<'c, Vec<Trigger>> {
        let reservations = self.reservations(cluster)?;
        Ok(self.state.triggers(self.config, &cluster.id, self.node, reservations, self.now))
    }

    fn follow_triggers(&self, stay: &Stay, place: Place<'c>) -> Flow<'c, Wait> {
        let cluster = place.cluster;
        let record = match self.record(cluster)? {
            Some(record) if !needs_arrival(record) => record,
            // Somebody stopped slurmd on purpose. Only a loan has to go on regardless.
            _ if self.machine.slurmd == Slurmd::Stopped && stay.loan.is_none() => {
                return Ok(Wait::IDLE);
            }
            _ => return self.restart(stay),
        };
        let triggers = self.triggers(cluster)?;
        self.follow_return_trigger(stay, cluster, &triggers)?;

        let due = stay.choose(&triggers, self.now);
        if let Some(trigger) = due.filter(|_| !self.machine.host.paused) {
            let mut journey = Journey::asked(self.config, stay, &cluster.id, trigger, self.now);
            if stay.loan.is_some() {
                let returns = triggers.iter().filter(|it| it.to == stay.home && *it != trigger);
                journey.spent.extend(returns.map(|it| Booking::of(&cluster.id, it)));
            }
            if trigger.to == stay.place {
                let news = format!("new terms, no move: {journey}");
                return self.announce(news, |state| state.settle(self.config, &journey, self.now));
            }
            return self.depart(journey, record);
        }

        if record.our_drain().is_some() {
            return self.change(cluster, Change::Resume(self.node.clone()));
        }
        self.release_slot(cluster)?;
        if self.config.place_of(&cluster.id, record).is_none() || !record.is_enrolled() {
            self.keep_features(place, record)?;
        }
        self.show_failure(cluster, record)?;
        let next = triggers.iter().map(|trigger| trigger.start).find(|start| *start > self.now);
        let recheck = next.map_or(Recheck::Whenever, Recheck::At);
        Ok(Wait { reason: due.map(|_| Reason::Paused), recheck })
    }
}

/// Whether the record is as only an arrival leaves it: the controller has lost what came after.
pub(super) fn needs_arrival(record: &NodeRecord) -> bool {
    // Slurm 22.05 drops the reason at registration, and no administrator can drain without one.
    let has_no_owner = record.site_drain().is_none() && record.our_drain().is_none();
    let closed_by_slurmd = record.is_drained() && has_no_owner;
    let closed_for_arrival =
        record.our_drain().is_some_and(|reason| !reason.starts_with(LEAVING_FOR));
    record.is_parked() || closed_by_slurmd || closed_for_arrival
}
