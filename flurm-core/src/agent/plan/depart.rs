//! From a due trigger to an empty node. All of this is undone if the trigger goes away.

use super::{Flow, Planner, best_effort, catch_wait};
use crate::agent::Reason;
use crate::agent::journey::{Journey, MoveKind, ReservationId};
use crate::agent::state::{Departure, NodePhase, State};
use crate::agent::step::AgentStep;
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place};
use crate::slurm::{Change, Closure, NodeRecord, Purpose, Reservation};
use crate::{Span, printable};

/// Slurm makes no shorter reservation.
const SHORTEST_SLOT: Span = Span::from_secs(60);

impl<'c> Planner<'c, '_> {
    pub(super) fn depart(&self, mut journey: Journey, record: &NodeRecord) -> Flow<'c, Wait> {
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        let source = from.cluster;
        if journey.kind != MoveKind::Return {
            self.or_show(source, record, self.is_free(source, record, &journey))?;
        }
        if self.has_jobs(source, record)? {
            return self.wait_for_jobs(&journey, from, to, record);
        }
        self.is_left_alone(record)?;
        self.or_show(source, record, self.preflight(from, to))?;
        self.or_show(source, record, self.is_wanted_at(to, &journey))?;
        self.or_show(source, record, self.may_reboot())?;
        journey.spent.extend(self.take_slot(source)?);
        journey.trigger.iter().try_for_each(|it| self.cancel_wake_job(source, &it.name))?;
        // From here on no job may start, even if the trigger is deleted.
        self.close_for(to, source, record)?;
        self.lift_bar(source)?;

        let hooks = self.run_all("before_leave", &from.profile.before_leave, from, &journey);
        // A loan always ends, whatever the borrower's commands say. The node then stays closed.
        let is_clean = match journey.kind {
            MoveKind::Return => catch_wait(hooks)?.is_ok(),
            _ => self.or_show(source, record, hooks).map(|()| true)?,
        };
        best_effort(self.show(source, record, None))?;

        let home = self.place(&journey.from.home)?.cluster;
        let ports =
            [(source, self.visit_port(source)?), (to.cluster, self.visit_port(to.cluster)?)];
        self.set_out(journey, true, |state| {
            state.failure = None;
            // What closed the node on an earlier visit counts only if the record there still says so.
            if ![&home.id, &source.id].contains(&&to.cluster.id) {
                state.site_drains.remove(&to.cluster.id);
            }
            if !is_clean {
                state.owe_cleanup(from);
            }
            for (cluster, port) in ports {
                state.remember_port(&cluster.id, port);
            }
        })
    }

    /// The site has no claim on the node: no drain, and no reservation for the time of the loan.
    fn is_free(&self, source: &'c Cluster, record: &NodeRecord, journey: &Journey) -> Flow<'c> {
        if let Some(reason) = record.lasting_site_drain() {
            return self.wait(Reason::Drained(printable(reason)));
        }
        if let Some(reason) = record.why_down() {
            return self.wait(Reason::Down(printable(reason)));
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

    /// The destination has planned no maintenance for the node during the loan.
    fn is_wanted_at(&self, to: Place<'c>, journey: &Journey) -> Flow<'c> {
        if journey.kind == MoveKind::Return {
            return Ok(());
        }
        let partitions = Vec::from_iter(self.partition(to)?.map(str::to_owned));
        let until = journey.to.until().unwrap_or(self.now + Span::from_secs(1));
        let all = self.reservations(to.cluster)?.iter();
        let mut claims = all.filter(|it| !self.is_flurms(it) && !it.is_for_jobs);
        match claims.find(|it| it.holds(self.node, &partitions, self.now, Some(until), self.zone)) {
            Some(it) => {
                self.wait(Reason::ReservedThere(printable(&it.name), to.cluster.id.clone()))
            }
            None => Ok(()),
        }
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
            self.or_show(source, record, self.is_wanted_at(to, journey))?;
            return self.save(|state| state.preflighted.clone_from(&journey.trigger));
        }
        best_effort(self.show_standing(source, record))?;
        // Only jobs that are given a reservation on the node can still start.
        let admits_jobs =
            |it: &Reservation| if self.is_flurms(it) { it.is_for_jobs } else { it.overlaps };
        let in_force = self.reservations_in_force(source)?;
        let admitting: Vec<_> = in_force.into_iter().filter(|it| admits_jobs(it)).collect();
        // Nothing but a drain stops the jobs of a maintenance reservation.
        if !admitting.is_empty()
            && (admitting.iter().any(|it| it.is_maintenance)
                || catch_wait(self.bar_jobs(source))?.is_err())
        {
            best_effort(self.close_for(to, source, record))?;
        }
        self.requeue_if_due(source, to, journey)?;
        self.wait(Reason::Jobs)
    }

    fn bar(&self, cluster: &'c Cluster) -> Flow<'c, Option<&Reservation>> {
        let mut all = self.reservations(cluster)?.iter();
        Ok(all.find(|it| it.is_bar() && it.nodes.contains(self.node)))
    }

    /// Keeps the jobs of other reservations off the node, without a drain.
    fn bar_jobs(&self, cluster: &'c Cluster) -> Flow<'c> {
        if self.bar(cluster)?.is_some() {
            return Ok(());
        }
        self.change(
            cluster,
            Change::CreateReservation(Purpose::Bar.reservation(self.node, self.now)),
        )
    }

    pub(super) fn lift_bar(&self, cluster: &'c Cluster) -> Flow<'c> {
        match self.bar(cluster)? {
            Some(bar) => self.change(cluster, Change::DeleteReservation(bar.name.clone())),
            None => Ok(()),
        }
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
            state.phase = NodePhase::Leaving(departure);
        })
    }

    /// A node with only suspended jobs looks idle, so the queue is asked too.
    pub(super) fn has_jobs(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c, bool> {
        Ok(record.is_busy() || !self.jobs(cluster)?.is_empty())
    }

    fn requeue_if_due(&self, source: &'c Cluster, to: Place<'c>, journey: &Journey) -> Flow<'c> {
        let grace = self.config.policy(to.feature.as_str()).requeue_after;
        if grace.is_none_or(|grace| self.now < journey.due_at() + grace) {
            return Ok(());
        }
        self.is_wanted_at(to, journey)?;
        for job in self.jobs(source)? {
            // Slurm refuses for a job that cannot be requeued, which is then left to finish.
            let _ = self.attempt(AgentStep::Slurm(source.id.clone(), Change::Requeue(job.id)))?;
        }
        Ok(())
    }

    /// Holds one of the cluster's `max_rebooting` slots. Slurm refuses a name twice, which makes a
    /// reservation a lock, and ends it in time, which frees the slot of a node that died.
    fn take_slot(&self, source: &'c Cluster) -> Flow<'c, Option<ReservationId>> {
        let Some(limit) = self.config.policy(source.id.as_str()).max_rebooting else {
            return Ok(None);
        };
        let slots: Vec<_> = self.reservations(source)?.iter().filter(|it| it.is_slot()).collect();
        if let Some(own) =
            slots.iter().find(|it| it.nodes.contains(self.node) && !it.is_over(self.now))
        {
            return Ok(Some(ReservationId::of_slot(&source.id, own)));
        }
        let mut all = (0..limit).map(|index| Purpose::Slot(index).reservation(self.node, self.now));
        let Some(free) = all.find(|new| slots.iter().all(|slot| slot.name != new.name)) else {
            return self.wait(Reason::NoSlot(limit));
        };
        let end = Some(self.now + self.config.agent().arrival_timeout.max(SHORTEST_SLOT));
        let slot = Reservation { end, ..free };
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
