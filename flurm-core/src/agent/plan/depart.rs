//! From a due trigger to an empty node. All of this is undone if the trigger goes away.

use super::{Flow, Planner, aside};
use crate::agent::Reason;
use crate::agent::journey::{Booking, Journey, Kind};
use crate::agent::state::{Departure, Phase, State};
use crate::agent::step::Step;
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place};
use crate::slurm::{Change, Closure, NodeRecord, Reservation, SLOT_PREFIX, Settings};
use crate::trigger::Trigger;
use crate::{Span, Timestamp, printable};

/// Slurm makes no shorter reservation.
const SHORTEST_SLOT: Span = Span::from_secs(60);

impl<'c, 's> Planner<'c, 's> {
    pub(super) fn depart(&self, mut journey: Journey, record: &NodeRecord) -> Flow<'c, Wait> {
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        let source = from.cluster;
        if journey.kind != Kind::Return {
            self.or_show(source, record, self.is_free(source, record, &journey))?;
        }
        if self.has_jobs(source, record)? {
            return self.wait_for_jobs(&journey, from, to, record);
        }
        self.is_left_alone(record)?;
        self.or_show(source, record, self.preflight(from, to))?;
        self.or_show(source, record, self.may_reboot())?;
        journey.spent.extend(self.take_slot(source)?);
        journey.trigger.iter().try_for_each(|it| self.cancel_wake_job(source, &it.name))?;
        // From here on no job may start, even if the trigger is deleted.
        self.close_for(to, source, record)?;

        let hooks = self.run_all("before_leave", &from.profile.before_leave, from, &journey);
        // A loan always ends, whatever the borrower's commands say. The node then stays closed.
        let is_clean = match journey.kind {
            Kind::Return => aside(hooks)?.is_ok(),
            _ => self.or_show(source, record, hooks).map(|()| true)?,
        };
        drop(aside(self.show(source, record, None))?);

        let home = self.place(&journey.from.home)?.cluster;
        let settings = [(source, self.settings(source)?), (to.cluster, self.settings(to.cluster)?)];
        self.set_out(journey, true, |state| {
            state.failure = None;
            // What closed the node on an earlier visit counts only if the record there still says so.
            if ![&home.id, &source.id].contains(&&to.cluster.id) {
                state.site_drains.remove(&to.cluster.id);
            }
            if !is_clean {
                state.owe_cleanup(from);
            }
            for (cluster, settings) in settings {
                remember_port(state, cluster, settings);
            }
        })
    }

    /// The site has no claim on the node: no drain, and no reservation for the time of the loan.
    fn is_free(&self, source: &'c Cluster, record: &NodeRecord, journey: &Journey) -> Flow<'c> {
        if let Some(reason) = record.site_drain().filter(|_| !record.is_in_transition()) {
            return self.wait(Reason::Drained(printable(reason)));
        }
        // A node that goes for good leaves later reservations behind, with its parked record.
        let until = journey.to.until().unwrap_or(self.now + Span::from_secs(1));
        let mut claims = self.reservations(source)?.iter().filter(|it| !self.is_flurms(it));
        match claims
            .find(|it| it.holds(self.node, &record.partitions, self.now, Some(until), self.zone))
        {
            Some(claim) => self.wait(Reason::Reserved(printable(&claim.name))),
            None => Ok(()),
        }
    }

    pub(super) fn is_flurms(&self, reservation: &Reservation) -> bool {
        reservation.is_made_by_agent() || Trigger::read(reservation, self.config).is_some()
    }

    /// The reservations that hold the node at this moment.
    pub(super) fn reservations_in_force(
        &self,
        cluster: &'c Cluster,
    ) -> Flow<'c, Vec<&'s Reservation>> {
        let holds = |it: &&Reservation| {
            it.start <= self.now && !it.is_over(self.now) && it.nodes.contains(self.node)
        };
        Ok(self.reservations(cluster)?.iter().filter(holds).collect())
    }

    /// The trigger keeps new jobs away, so the node is not drained meanwhile. A drain would end a
    /// job that is rebooting the node, and would hide a failed epilog or health check.
    fn wait_for_jobs<T>(
        &self,
        journey: &Journey,
        from: Place<'c>,
        to: Place<'c>,
        record: &NodeRecord,
    ) -> Flow<'c, T> {
        let source = from.cluster;
        if self.state.preflighted != journey.trigger {
            self.or_show(source, record, self.preflight(from, to))?;
            return self.save(|state| state.preflighted.clone_from(&journey.trigger));
        }
        drop(aside(self.show_standing(source, record))?);
        // Only jobs that are given a reservation on the node can still start.
        let admits_jobs =
            |it: &Reservation| if self.is_flurms(it) { it.is_for_jobs } else { it.overlaps };
        if self.reservations_in_force(source)?.into_iter().any(admits_jobs) {
            drop(aside(self.close_for(to, source, record))?);
        }
        self.requeue_if_due(source, to, journey.due_at())?;
        self.wait(Reason::Jobs)
    }

    fn close_for(&self, to: Place<'_>, source: &Cluster, record: &NodeRecord) -> Flow<'c> {
        let closure = Closure::leaving_for(to);
        if record.site_drain().is_some() || record.our_drain().as_ref() == Some(&closure) {
            return Ok(());
        }
        self.drain(source, record, closure.to_string())
    }

    pub(super) fn set_out<T>(
        &self,
        journey: Journey,
        joined: bool,
        also: impl FnOnce(&mut State),
    ) -> Flow<'c, T> {
        self.announce(format!("leaving: {journey}"), |state| {
            also(state);
            let departure = Departure { journey, joined, parked_at: None, committed_in: None };
            state.phase = Phase::Leaving(departure);
        })
    }

    /// A node with only suspended jobs looks idle, so the queue is asked too.
    pub(super) fn has_jobs(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c, bool> {
        Ok(record.is_busy() || !self.jobs(cluster)?.is_empty())
    }

    fn requeue_if_due(&self, source: &'c Cluster, to: Place<'_>, began: Timestamp) -> Flow<'c> {
        let grace = self.config.policy(to.feature.as_str()).requeue_after;
        if grace.is_none_or(|grace| self.now < began + grace) {
            return Ok(());
        }
        for job in self.jobs(source)? {
            // Slurm refuses for a job that cannot be requeued, which is then left to finish.
            let _ = self.attempt(Step::Slurm(source.id.clone(), Change::Requeue(job.id)))?;
        }
        Ok(())
    }

    /// Holds one of the cluster's `max_rebooting` slots. Slurm refuses a name twice, which makes a
    /// reservation a lock, and ends it in time, which frees the slot of a node that died.
    fn take_slot(&self, source: &'c Cluster) -> Flow<'c, Option<Booking>> {
        let Some(limit) = self.config.policy(source.id.as_str()).max_rebooting else {
            return Ok(None);
        };
        let slots: Vec<_> = self.reservations(source)?.iter().filter(|it| it.is_slot()).collect();
        if let Some(own) =
            slots.iter().find(|it| it.nodes.contains(self.node) && !it.is_over(self.now))
        {
            return Ok(Some(Booking::of_slot(&source.id, own)));
        }
        let mut names = (0..limit).map(|index| format!("{SLOT_PREFIX}{index}"));
        let Some(free) = names.find(|name| slots.iter().all(|slot| slot.name != *name)) else {
            return self.wait(Reason::NoSlot(limit));
        };
        let end = self.now + self.config.agent().arrival_timeout.max(SHORTEST_SLOT);
        let mut slot = Reservation::new(free, vec![self.node.clone()], self.now, Some(end));
        slot.overlaps = true;
        self.change(source, Change::CreateReservation(slot))
    }

    pub(super) fn release_slot(&self, cluster: &'c Cluster) -> Flow<'c> {
        let mut slots = self.reservations(cluster)?.iter().filter(|it| it.is_slot());
        match slots.find(|slot| slot.nodes.contains(self.node)) {
            Some(own) => self.change(cluster, Change::DeleteReservation(own.name.clone())),
            None => Ok(()),
        }
    }
}

pub(super) fn remember_port(state: &mut State, cluster: &Cluster, settings: &Settings) {
    match settings.get("SlurmdPort") {
        Some(port) => state.slurmd_ports.insert(cluster.id.clone(), port.to_owned()),
        None => state.slurmd_ports.remove(&cluster.id),
    };
}
