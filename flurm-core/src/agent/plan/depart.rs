//! From a due trigger to an empty node. All of this is undone if the trigger goes away.

use super::record::leaving_for;
use super::{Flow, Planner, SLOW_RETRY, aside};
use crate::agent::Reason;
use crate::agent::journey::{Booking, Journey, Kind};
use crate::agent::state::{Departure, Phase, State};
use crate::agent::step::Step;
use crate::agent::wait::Wait;
use crate::config::{Cluster, Place};
use crate::slurm::{Change, NodeRecord, Reservation, SLOT_PREFIX, Settings};
use crate::{Span, Timestamp};

/// Slurm makes no shorter reservation.
const SHORTEST_SLOT: Span = Span::from_secs(60);

impl<'c> Planner<'c, '_> {
    pub(super) fn depart(&self, mut journey: Journey, record: &NodeRecord) -> Flow<'c, Wait> {
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        let source = from.cluster;
        let preflight = || self.or_show(source, record, self.preflight(from, to));

        let reason = leaving_for(to);
        if record.site_drain().is_none() && record.our_drain() != Some(&reason) {
            preflight()?;
            return self.change(source, Change::Drain(self.node.clone(), reason));
        }
        if self.has_jobs(source, record)? {
            let began = journey.trigger.as_ref().map_or(self.now, |trigger| trigger.start);
            self.requeue_if_due(source, to, began)?;
            return self.wait(Reason::Jobs);
        }
        preflight()?;
        journey.spent.extend(self.take_slot(source)?);

        let hooks = self.run_all("before_leave", &from.profile.before_leave, from, &journey);
        // A loan always ends, whatever the borrower's hook says.
        match journey.kind {
            Kind::Return => drop(aside(hooks)?),
            _ => self.or_show(source, record, hooks)?,
        }
        drop(aside(self.show(source, record, None))?);

        let settings = [(source, self.settings(source)?), (to.cluster, self.settings(to.cluster)?)];
        self.set_out(journey, true, |state| {
            state.failure = None;
            for (cluster, settings) in settings {
                remember_port(state, cluster, settings);
            }
        })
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

    /// Shows in Slurm why the node does not leave, since that takes a person to cure.
    fn or_show(&self, cluster: &Cluster, record: &NodeRecord, rule: Flow<'c>) -> Flow<'c> {
        let Err(wait) = aside(rule)? else { return Ok(()) };
        drop(aside(self.show(cluster, record, Some(&format!("waiting: {}", wait.cause()))))?);
        Err(super::Next::Wait(wait.postponed(self.now, SLOW_RETRY)))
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
