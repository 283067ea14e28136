//! From a due trigger to an empty node. All of this is undone if the trigger goes away.

use super::slurmd::hardware_of;
use super::{Flow, Planner, best_effort, catch_wait};
use crate::agent::journey::{Journey, MoveKind};
use crate::agent::phase::{Departure, NodePhase};
use crate::agent::wait::Wait;
use crate::agent::{Reason, State};
use crate::config::{Cluster, Place};
use crate::slurm::{Closure, NodeRecord, Reservation};
use crate::{Span, printable};

impl<'c, 's> Planner<'c, 's> {
    pub(super) fn depart(&self, mut journey: Journey, record: &NodeRecord) -> Flow<'c, Wait> {
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        let source = from.cluster;
        if journey.kind != MoveKind::Return {
            self.or_show(source, record, self.is_free(source, record, &journey))?;
        }
        if self.state.preflighted == journey.trigger && !record.is_busy() {
            // Many nodes may wait for few slots, so they ask for nothing else meanwhile.
            self.await_free_slot(source)?;
        }
        if self.has_jobs(source, record)? {
            return self.wait_for_jobs(&journey, record);
        }
        self.is_left_alone(record)?;
        self.or_show(source, record, self.may_reboot())?;
        self.or_show(source, record, self.preflight(&journey))?;
        if catch_wait(self.await_free_slot(source))?.is_err() {
            return self.save(|state| state.preflighted.clone_from(&journey.trigger));
        }
        let ports = [
            (source, self.port(&journey.from, Some(record), Some(record))?),
            (to.cluster, self.port(&journey.to, self.record_ahead(to.cluster)?, Some(record))?),
        ];
        journey.spent.extend(self.take_slot(source)?);
        journey.trigger.iter().try_for_each(|it| self.cancel_wake_job(source, &it.name))?;
        // From here on no job may start, even if the trigger is deleted.
        self.close_for(to, source, record)?;
        self.end_shut_out(source)?;

        let hooks = self.run_all("before_leave", &from.profile.before_leave, from, &journey);
        // A loan always ends, whatever the borrower's commands say. The node then stays closed.
        let is_clean = match journey.kind {
            MoveKind::Return => catch_wait(hooks)?.is_ok(),
            _ => self.or_show(source, record, hooks).map(|()| true)?,
        };
        best_effort(self.show(source, record, None))?;

        let home = self.place(&journey.from.home)?.cluster;
        self.set_out(journey, true, |state| {
            (state.failure, state.awaited_job) = (None, None);
            if !record.is_dynamic() {
                state.hardware = Some(hardware_of(record));
            }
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
        match self.claim(source, &record.partitions, journey, |_| true)? {
            Some(claim) => self.wait(Reason::Reserved(printable(&claim.name))),
            None => Ok(()),
        }
    }

    /// The destination has planned no maintenance for the node during the loan.
    pub(super) fn is_wanted_at(&self, to: Place<'c>, journey: &Journey) -> Flow<'c> {
        if journey.kind == MoveKind::Return {
            return Ok(());
        }
        let partitions = Vec::from_iter(self.partition(to)?.map(str::to_owned));
        match self.claim(to.cluster, &partitions, journey, |it| !it.is_for_jobs)? {
            Some(it) => {
                self.wait(Reason::ReservedThere(printable(&it.name), to.cluster.id.clone()))
            }
            None => Ok(()),
        }
    }

    /// A reservation of the site's that `counts`, and holds the node during the loan.
    fn claim(
        &self,
        cluster: &'c Cluster,
        partitions: &[String],
        journey: &Journey,
        counts: impl Fn(&Reservation) -> bool,
    ) -> Flow<'c, Option<&'s Reservation>> {
        // A node that goes for good leaves later reservations behind, with its parked record.
        let until = journey.to.until().unwrap_or(self.now + Span::from_secs(1));
        let all = self.reservations(cluster)?.iter();
        let mut claims = all.filter(|it| !self.is_flurms(it) && counts(it));
        Ok(claims.find(|it| it.holds(self.node, partitions, self.now, Some(until), self.zone)))
    }

    pub(super) fn close_for(
        &self,
        to: Place<'_>,
        source: &Cluster,
        record: &NodeRecord,
    ) -> Flow<'c> {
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
            state.phase = NodePhase::Leaving(Departure::new(journey, joined));
        })
    }
}
