//! From the switch to the first job: join closed, verify everything, and only then open.

use super::join::{EAGER_FOR, eagerly};
use super::opening::opens_under_hold;
use super::{Flow, Next, Planner, catch_wait};
use crate::agent::Reason;
use crate::agent::journey::{Journey, MoveKind};
use crate::agent::phase::{Arrival, NodePhase, SlurmObject};
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place, RebootKind};
use crate::ports::Slurmd;
use crate::printable;
use crate::slurm::{Change, Closure, NodeRecord};

impl<'c> Planner<'c, '_> {
    pub(super) fn arrive(&self, arrival: &Arrival) -> Flow<'c, Wait> {
        if arrival.boot != self.boot()? {
            let Arrival { joined, ran_after_arrive, reconfigured, parking, .. } = *arrival;
            return self.advance(Arrival {
                joined,
                ran_after_arrive,
                reconfigured,
                parking,
                ..self.arrival(arrival.journey.clone())?
            });
        }
        let obstacle = match catch_wait(self.open(arrival))? {
            Ok(wait) => return Ok(wait),
            Err(obstacle) => obstacle,
        };
        // A brief wait never counts as a failure, even if the agent ran too late for its deadline.
        let is_final = matches!(obstacle.reason, Some(Reason::NotCleanedUp(..)));
        if obstacle.is_brief() || !(is_final || self.is_overdue(arrival)?) {
            return Ok(obstacle);
        }
        // What the kernel has kept may be what stands in the way.
        let is_a_move = arrival.journey.kind != MoveKind::Restart;
        if arrival.boot.is_soft() && is_a_move && !arrival.joined && !self.is_diskless() {
            return self.reboot(RebootKind::Full);
        }
        self.give_up(arrival, obstacle)
    }

    /// The deadline has passed, or the loan is over and the node is free to go.
    fn is_overdue(&self, arrival: &Arrival) -> Flow<'c, bool> {
        let stay = &arrival.journey.to;
        let (here, home) = (self.place(&stay.place)?, self.place(&stay.home)?);
        Ok(self.now >= arrival.since + self.config.agent().arrival_timeout
            || (self.is_over(stay.until()) && self.may_leave_unparked(here, home)))
    }

    fn open(&self, arrival: &Arrival) -> Flow<'c, Wait> {
        let journey = &arrival.journey;
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        // It is not repeated even if it timed out, since a large cluster takes minutes.
        if !arrival.reconfigured && self.has_sent(to.cluster, Change::Reconfigure) {
            return self.advance(Arrival { reconfigured: true, ..arrival.clone() });
        }
        self.keep_target(to)?;
        self.confirm_parking(arrival, from, to)?;
        if let Err(wait) = catch_wait(self.has_profile(to))? {
            if matches!(self.machine.slurmd, Slurmd::Running { .. })
                && let Some(record) = self.record(to.cluster)?
            {
                self.keep_closed(to.cluster, record, &Closure::Arriving)?;
            }
            return eagerly(self.now < arrival.since + EAGER_FOR, Err(Next::Wait(wait)));
        }
        self.verify_before_slurmd(arrival, to)?;

        let record = self.join(arrival, from, to)?;
        if !arrival.verified {
            self.keep_awake(to.cluster)?;
            self.verify_record(record, from, to)?;
            self.clean_up(journey)?;
            if !arrival.ran_after_arrive && journey.kind != MoveKind::Restart {
                self.run_all("after_arrive", &to.profile.after_arrive, to, journey)?;
                return self.advance(Arrival { ran_after_arrive: true, ..arrival.clone() });
            }
            self.run_all("verify", &to.profile.verify, to, journey)?;
            self.book_return(journey, from, to)?;
            return self.advance(Arrival { verified: true, ..arrival.clone() });
        }

        self.hand_over(record, arrival, from, to)?;
        if opens_under_hold(self.settings(to.cluster)?) {
            self.could_work(record, arrival, to.cluster)?;
            self.end_hold(to.cluster, record)?;
        }
        self.announce(format!("arrived: {journey}"), |state| {
            state.settle(self.config, journey, self.now);
            // A failure that was got over needs no more attention; one that ended a move does.
            state.failure.take_if(|failure| {
                failure.journey == *journey && journey.kind != MoveKind::Retreat
            });
        })
    }

    /// A node that Slurm has booted is verified before slurmd starts, and not under a drain: that
    /// would end the job that it was booted for, or be lifted when slurmd registers. So is one that
    /// has rebooted unannounced at home: a drain would hide that from Slurm.
    fn verify_before_slurmd(&self, arrival: &Arrival, to: Place<'c>) -> Flow<'c> {
        let journey = &arrival.journey;
        if arrival.verified || journey.kind != MoveKind::Restart {
            return Ok(());
        }
        let has_feature = |it: &&NodeRecord| it.has_feature(to.feature.as_str());
        let Some(record) = self.record(to.cluster)?.filter(has_feature) else { return Ok(()) };
        let is_unannounced = self.machine.slurmd == Slurmd::Barred
            && !record.is_away()
            && self.is_slurms_to_open(journey, record, to.cluster)?;
        if !record.awaits_boot() && !is_unannounced {
            return Ok(());
        }
        self.remember_drain(to.cluster, record)?;
        self.clean_up(journey)?;
        self.run_all("verify", &to.profile.verify, to, journey)?;
        self.advance(Arrival { verified: true, ..arrival.clone() })
    }

    /// At home, Slurm's `ReturnToService` decides whether a node that has rebooted gets jobs again.
    fn is_slurms_to_open(
        &self,
        journey: &Journey,
        record: &NodeRecord,
        cluster: &'c Cluster,
    ) -> Flow<'c, bool> {
        Ok(journey.kind == MoveKind::Restart
            && journey.to.loan.is_none()
            && !record.is_drained()
            && self.settings(cluster)?.get("ReturnToService") != Some("2"))
    }

    fn has_profile(&self, place: Place<'c>) -> Flow<'c> {
        if self.machine.host.entered.as_ref() == Some(place.feature) {
            return self.profile_is_in_force(place);
        }
        let target = self.config.target(place);
        self.unfit(format!("{target} has not applied its profile: see journalctl -b, and reboot"))
    }

    fn verify_record(&self, record: &NodeRecord, from: Place<'c>, to: Place<'c>) -> Flow<'c> {
        let cluster = to.cluster;
        self.is_accepted(cluster, record)?;
        let partition = self.partition(to)?;
        let in_partition =
            record.partitions.iter().any(|it| partition.is_none_or(|name| name == it));
        let is_inside = from.cluster.id == cluster.id && from.feature != to.feature;
        let placeholder = SlurmObject::Placeholder(cluster.id.clone());
        let may_be_left = self.state.leftovers.iter().any(|it| it.object == placeholder);
        if !in_partition || is_inside || (may_be_left && self.has_placeholder(cluster)?) {
            self.rebuild_partitions(to)?;
        }
        if !in_partition {
            return self.unfit(format!(
                "{} puts a node with the feature {} in no partition of that name: check its NodeSet",
                cluster.id, to.feature
            ));
        }
        let kind = |gres: &str| gres.split(':').next().map(str::to_owned);
        match self
            .gres(cluster)?
            .iter()
            .find(|own| record.gres.iter().all(|it| kind(it) != kind(own)))
        {
            Some(lost) => self.unfit(format!(
                "{} dropped this node's {}: check GresTypes and gres.conf there",
                cluster.id,
                printable(lost)
            )),
            None => Ok(()),
        }
    }

    /// Partitions follow a changed feature only when some record is created or deleted.
    fn rebuild_partitions(&self, place: Place<'c>) -> Flow<'c> {
        let cluster = place.cluster;
        let placeholder = self.placeholder()?;
        let object = SlurmObject::Placeholder(cluster.id.clone());
        if self.state.leftovers.iter().all(|it| it.object != object || it.gone_since.is_some()) {
            return self.save(|state| state.leave_over(object));
        }
        if self.has_placeholder(cluster)? {
            return self.change(cluster, Change::DeleteNode(placeholder));
        }
        if self.has_sent(cluster, Change::DeleteNode(placeholder.clone())) {
            return Ok(());
        }
        self.has_room(cluster, 0)?;
        self.change(cluster, Change::CreatePlaceholder(placeholder))
    }

    /// Opens the node, unless the site has drained it here or where it came from.
    fn hand_over(
        &self,
        record: &NodeRecord,
        arrival: &Arrival,
        from: Place<'c>,
        to: Place<'c>,
    ) -> Flow<'c> {
        let (cluster, drains) = (to.cluster, &self.state.site_drains);
        // What closed the node at a place that it failed to reach says nothing about it here. Nor
        // does a drain that home has set during the loan.
        let carried = drains.get(&from.cluster.id).filter(|_| match arrival.journey.kind {
            MoveKind::Retreat => false,
            MoveKind::Restart => arrival.journey.to.loan.is_none(),
            _ => true,
        });
        match drains.get(&cluster.id).or(carried) {
            _ if !record.is_closed() => Ok(()),
            None if record.site_drain().is_some() => Ok(()),
            None if self.is_slurms_to_open(&arrival.journey, record, cluster)? => Ok(()),
            None => self.resume(cluster, record),
            Some(reason) if record.site_drain().is_none() => {
                self.forget_closing(arrival)?;
                self.drain(cluster, record, reason.clone())
            }
            // The saved reason is dropped once the node rests, so Slurm must have it for good.
            Some(_) => self.await_saved_closing(arrival, cluster),
        }
    }

    /// Asks Slurm whether it would start a job on the node. Nothing else shows that a node is
    /// under no switch.
    fn could_work(&self, record: &NodeRecord, arrival: &Arrival, cluster: &'c Cluster) -> Flow<'c> {
        let applies = self.settings(cluster)?.has_switches() && !record.is_closed();
        let Some(hold) = self.hold(cluster)?.filter(|_| applies) else { return Ok(()) };
        // The site's maintenance keeps every job away, so Slurm's answer would say nothing.
        if self.reservations_in_force(cluster)?.iter().any(|it| !self.is_flurms(it) && it.overlaps)
        {
            return Ok(());
        }
        if record.has_state("NOT_RESPONDING") {
            let is_fresh = self.now < hold.start + EAGER_FOR;
            return eagerly(is_fresh, self.wait(Reason::Registering(cluster.id.clone())));
        }
        if self.could_start_job(cluster, hold, record)? {
            return Ok(());
        }
        if cluster.access.reconfigure && !arrival.reconfigured {
            return self.change(cluster, Change::Reconfigure);
        }
        let advice = format!(
            "{} would start no job on this node: check that topology.conf has it under a switch, \
             and reconfigure slurmctld (before Slurm 23.11, restart it)",
            cluster.id
        );
        self.unfit(advice)
    }

    /// The drain that the record shows would outlast a crash of its controller.
    pub(super) fn await_saved_closing(&self, arrival: &Arrival, cluster: &Cluster) -> Flow<'c> {
        match arrival.closed_at {
            Some(closed_at) => self.await_save(cluster, closed_at),
            None => self.advance(Arrival { closed_at: Some(self.now), ..arrival.clone() }),
        }
    }

    /// A drain that has to be made again has to be waited for again.
    pub(super) fn forget_closing(&self, arrival: &Arrival) -> Flow<'c> {
        match arrival.closed_at {
            Some(_) => self.advance(Arrival { closed_at: None, ..arrival.clone() }),
            None => Ok(()),
        }
    }

    pub(super) fn advance<T>(&self, arrival: Arrival) -> Flow<'c, T> {
        self.save(|state| state.phase = NodePhase::Arriving(arrival))
    }
}
