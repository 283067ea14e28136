//! Waits for the last job of a node that is due to leave.

use super::{Flow, Planner, best_effort, catch_wait};
use crate::Span;
use crate::agent::Reason;
use crate::agent::journey::Journey;
use crate::agent::step::AgentStep;
use crate::config::{Cluster, Place};
use crate::slurm::{Change, NodeRecord, Purpose, Reservation};

/// For this long after `requeue_after`, all jobs are asked for, whichever the node awaits.
const INSIST_FOR: Span = Span::from_secs(30);

impl<'c> Planner<'c, '_> {
    /// The trigger keeps new jobs away, so the node is not drained meanwhile. A drain would end a
    /// job that is rebooting the node, and would hide a failed epilog or health check.
    pub(super) fn wait_for_jobs<T>(&self, journey: &Journey, record: &NodeRecord) -> Flow<'c, T> {
        let (source, to) =
            (self.place(&journey.from.place)?.cluster, self.place(&journey.to.place)?);
        if self.state.preflighted != journey.trigger {
            self.or_show(source, record, self.preflight(journey))?;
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
                || catch_wait(self.shut_out_jobs(source))?.is_err())
        {
            best_effort(self.close_for(to, source, record))?;
        }
        self.requeue_if_due(source, to, journey)?;
        self.wait(Reason::Jobs)
    }

    /// Keeps the jobs of other reservations off the node, without a drain.
    fn shut_out_jobs(&self, cluster: &'c Cluster) -> Flow<'c> {
        self.keep_own(cluster, &Purpose::ShutOut)
    }

    pub(super) fn end_shut_out(&self, cluster: &'c Cluster) -> Flow<'c> {
        self.delete_own(cluster, |it| *it == Purpose::ShutOut)
    }

    /// A node with only suspended jobs looks idle, so the queue is asked too.
    pub(super) fn has_jobs(&self, cluster: &'c Cluster, record: &NodeRecord) -> Flow<'c, bool> {
        if record.is_busy() || self.still_awaits_job(cluster)? {
            return Ok(true);
        }
        let Some(job) = self.jobs(cluster)?.first() else { return Ok(false) };
        self.await_job(job.id).map(|()| true)
    }

    fn still_awaits_job(&self, cluster: &'c Cluster) -> Flow<'c, bool> {
        let Some(job) = self.state.awaited_job else { return Ok(false) };
        // The job may have been requeued, and run on another node by now.
        Ok(self.has_job_processes()? && self.holds_nodes(cluster, job)?)
    }

    fn await_job(&self, job: u32) -> Flow<'c> {
        match self.state.awaited_job == Some(job) {
            true => Ok(()),
            false => best_effort::<()>(self.save(|state| state.awaited_job = Some(job))),
        }
    }

    fn requeue_if_due(&self, source: &'c Cluster, to: Place<'c>, journey: &Journey) -> Flow<'c> {
        let grace = self.config.policy(to.feature.as_str()).requeue_after;
        let Some(due) = grace.map(|grace| journey.due_at() + grace).filter(|due| *due <= self.now)
        else {
            return Ok(());
        };
        if self.now >= due + INSIST_FOR && self.still_awaits_job(source)? {
            return Ok(());
        }
        self.is_wanted_at(to, journey)?;
        let mut left = None;
        for job in self.jobs(source)? {
            // Slurm refuses for a job that cannot be requeued, which is then left to finish.
            let requeue = AgentStep::Slurm(source.id.clone(), Change::Requeue(job.id));
            left = left.or(self.attempt(requeue)?.is_err().then_some(job.id));
        }
        left.map_or(Ok(()), |job| self.await_job(job))
    }
}
