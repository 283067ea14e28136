//! Keeps Slurm's power saving from making a node miss a move.
//!
//! A node that sleeps has no agent, and a reservation's start wakes nothing. A job does. So a node
//! that has a trigger ahead keeps an empty job queued in it. No job can wake a drained node, and a
//! borrower may have no way to switch a visitor on, so a node that is moving or lent stays awake.

use super::{Flow, Planner, aside};
use crate::ClusterId;
use crate::agent::Reason;
use crate::agent::journey::Stay;
use crate::agent::step::Step;
use crate::config::Cluster;
use crate::slurm::{Change, NodeRecord};
use crate::trigger::Trigger;

impl<'c> Planner<'c, '_> {
    /// Slurm is not rebooting the node, or switching it on or off. Each ends by a timeout of Slurm's.
    pub(super) fn is_left_alone(&self, record: &NodeRecord) -> Flow<'c> {
        if record.is_in_transition() { self.wait(Reason::SlurmReboots) } else { Ok(()) }
    }

    /// A resting node is awake when its `next` trigger begins. Nothing here holds up a move.
    pub(super) fn stay_wakeable(
        &self,
        stay: &Stay,
        cluster: &'c Cluster,
        record: &NodeRecord,
        next: Option<&Trigger>,
    ) -> Flow<'c> {
        let can_sleep = match next {
            Some(trigger) if !trigger.is_due(self.now) => {
                aside(self.queue_wake_job(cluster, record, trigger))?.is_ok()
            }
            Some(_) => false,
            None => true,
        };
        if can_sleep && stay.loan.is_none() {
            return aside(self.let_sleep(&cluster.id)).map(drop);
        }
        self.keep_awake(cluster)
    }

    fn queue_wake_job(
        &self,
        cluster: &'c Cluster,
        record: &NodeRecord,
        trigger: &Trigger,
    ) -> Flow<'c> {
        let settings = self.settings(cluster)?;
        let never_sleeps =
            settings.keeps_awake(self.node) && !self.state.kept_awake.contains(&cluster.id);
        if !settings.saves_power()
            || never_sleeps
            || self.wake_jobs(cluster)?.contains(&trigger.name)
        {
            return Ok(());
        }
        self.change(cluster, Change::QueueWakeJob(trigger.name.clone(), record.partitions.clone()))
    }

    /// A job that has not run would stay in the queue of a cluster that the node has left.
    pub(super) fn cancel_wake_job(&self, cluster: &'c Cluster, trigger: &str) -> Flow<'c> {
        let queued = match self.settings(cluster)?.saves_power() {
            true => aside(self.wake_jobs(cluster))?.ok(),
            false => None,
        };
        if !queued.is_some_and(|queued| queued.iter().any(|it| it == trigger)) {
            return Ok(());
        }
        let cancel = Change::CancelWakeJob(trigger.to_owned());
        self.attempt(Step::Slurm(cluster.id.clone(), cancel)).map(drop)
    }

    /// A reconfigure forgets this, so each check asks again. It never waits.
    pub(super) fn keep_awake(&self, cluster: &'c Cluster) -> Flow<'c> {
        let Ok(settings) = aside(self.settings(cluster))? else { return Ok(()) };
        if !settings.saves_power() || !settings.can_keep_awake() || settings.keeps_awake(self.node)
        {
            return Ok(());
        }
        if !self.state.kept_awake.contains(&cluster.id) {
            let save = self.save(|state| state.kept_awake.push(cluster.id.clone()));
            return aside::<()>(save).map(drop);
        }
        let exempt = Change::KeepAwake(self.node.clone());
        self.attempt(Step::Slurm(cluster.id.clone(), exempt)).map(drop)
    }

    /// Takes back what [`Self::keep_awake`] did, and never an exemption of the site's.
    pub(super) fn let_sleep(&self, id: &ClusterId) -> Flow<'c> {
        if !self.state.kept_awake.contains(id) {
            return Ok(());
        }
        if let Some(cluster) = self.config.cluster(id)
            && self.settings(cluster)?.can_keep_awake()
        {
            self.succeed(Step::Slurm(id.clone(), Change::LetSleep(self.node.clone())))?;
        }
        self.save(|state| state.kept_awake.retain(|kept| kept != id))
    }
}
