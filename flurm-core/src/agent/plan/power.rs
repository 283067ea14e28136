//! Keeps Slurm's power saving from making a node miss a move.
//!
//! A node that sleeps has no agent, and a reservation's start wakes nothing. A job does. So a node
//! that has a trigger ahead keeps an empty job queued in it. No job can wake a drained node, and a
//! borrower may have no way to switch a visitor on, so a node that is moving or lent stays awake.

use super::{Flow, Planner, best_effort, catch_wait};
use crate::ClusterId;
use crate::agent::Reason;
use crate::agent::journey::Stay;
use crate::agent::step::AgentStep;
use crate::config::Cluster;
use crate::slurm::{Change, Memo, NodeRecord, Settings};
use crate::trigger::Trigger;

impl<'c> Planner<'c, '_> {
    /// Slurm is not rebooting the node, or switching it on or off. Each ends by a timeout of Slurm's.
    pub(super) fn is_left_alone(&self, record: &NodeRecord) -> Flow<'c> {
        if record.is_in_transition() { self.wait(Reason::SlurmReboots) } else { Ok(()) }
    }

    /// Power saving cannot switch the node off there while it is drained for its move.
    pub(super) fn cannot_be_stranded(
        &self,
        cluster: &'c Cluster,
        partitions: &[impl AsRef<str>],
    ) -> Flow<'c> {
        let settings = self.settings(cluster)?;
        if !self.is_exempted_by_site(cluster, settings)
            && settings.strands_unless_exempt(partitions)
        {
            return self.wait(Reason::MaySleepDrained(cluster.id.clone()));
        }
        Ok(())
    }

    fn is_exempted_by_site(&self, cluster: &Cluster, settings: &Settings) -> bool {
        settings.keeps_awake(self.node) && !self.state.kept_awake.contains(&cluster.id)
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
                catch_wait(self.queue_wake_job(cluster, record, trigger))?.is_ok()
            }
            Some(_) => false,
            None => true,
        };
        if can_sleep && stay.loan.is_none() {
            return best_effort(self.let_sleep(&cluster.id));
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
        if !settings.saves_power() || self.is_exempted_by_site(cluster, settings) {
            return Ok(());
        }
        let mut own =
            self.partitions(cluster)?.iter().filter(|it| record.partitions.contains(&it.name));
        if !own.any(|partition| partition.closed.is_none()) {
            return self.unfit("no partition would start the job that wakes the node".into());
        }
        if self.has_wake_job(cluster, &trigger.name)? {
            return Ok(());
        }
        self.change(cluster, Change::QueueWakeJob(trigger.name.clone(), record.partitions.clone()))
    }

    /// A job that has not run would stay in the queue of a cluster that the node has left.
    pub(super) fn cancel_wake_job(&self, cluster: &'c Cluster, trigger: &str) -> Flow<'c> {
        if !self.settings(cluster)?.saves_power()
            || catch_wait(self.has_wake_job(cluster, trigger))? != Ok(true)
        {
            return Ok(());
        }
        let cancel = Change::CancelWakeJob(trigger.to_owned());
        self.attempt(AgentStep::Slurm(cluster.id.clone(), cancel)).map(drop)
    }

    /// A reconfigure forgets this, so each check asks again. It never waits.
    pub(super) fn keep_awake(&self, cluster: &'c Cluster) -> Flow<'c> {
        let Ok(settings) = catch_wait(self.settings(cluster))? else { return Ok(()) };
        if !settings.saves_power() || !settings.can_keep_awake() || settings.keeps_awake(self.node)
        {
            return Ok(());
        }
        if !self.state.kept_awake.contains(&cluster.id) {
            let save = self.save(|state| state.kept_awake.push(cluster.id.clone()));
            return best_effort::<()>(save);
        }
        if catch_wait(self.keep_memo(cluster, Memo::Awake))?.is_err() {
            return Ok(());
        }
        let exempt = Change::KeepAwake(self.node.clone());
        self.attempt(AgentStep::Slurm(cluster.id.clone(), exempt)).map(drop)
    }

    /// Takes back what [`Self::keep_awake`] did, and never an exemption of the site's.
    pub(super) fn let_sleep(&self, id: &ClusterId) -> Flow<'c> {
        if !self.state.kept_awake.contains(id) {
            return Ok(());
        }
        if let Some(cluster) = self.config.cluster(id)
            && self.settings(cluster)?.can_keep_awake()
        {
            self.succeed(AgentStep::Slurm(id.clone(), Change::LetSleep(self.node.clone())))?;
        }
        self.save(|state| state.kept_awake.retain(|kept| kept != id))
    }
}
