//! Has Slurm wake a node that power saving has switched off, when its trigger begins.
//!
//! A reservation wakes nothing, but a job in it does.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::plan::Step;
use super::{Decision, Desk, Plan};
use crate::fleet::Fleet;
use crate::slurm::Change;

impl Desk<'_> {
    /// Adds a job for each new trigger whose node may be asleep at its start.
    pub(super) fn with_wake_jobs(&self, fleet: &Fleet<'_>, mut plan: Plan) -> Decision<Plan> {
        let (mut settings, mut needed) = (BTreeMap::new(), Vec::new());
        for step in &plan.steps {
            let Change::CreateReservation(trigger) = &step.change else { continue };
            let view = fleet.view(&step.cluster)?;
            let record = trigger.nodes.first().and_then(|node| view.record_of(node));
            let Some(record) = record.filter(|record| !record.is_parked()) else { continue };
            if !record.is_asleep() && trigger.start <= fleet.now {
                continue;
            }
            let settings = match settings.entry(&step.cluster) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.slurm.settings(view.cluster)?),
            };
            let job = Step {
                cluster: step.cluster.clone(),
                change: Change::QueueWakeJob(trigger.name.clone(), record.partitions.clone()),
                undo: Some(Change::CancelWakeJob(trigger.name.clone())),
            };
            if record.is_asleep() {
                needed.push(job);
            } else if settings.saves_power() && !settings.keeps_awake(&record.name) {
                plan.precautions.push(job);
            }
        }
        let undoable = plan.undoable_steps();
        plan.steps.splice(undoable..undoable, needed);
        Ok(plan)
    }

    /// The agent of a node that is awake queues the same job, so a failure here does no harm.
    pub(super) fn take_precautions(&self, plan: &Plan) {
        let _ =
            plan.precautions.iter().try_for_each(|step| self.write(&step.cluster, &step.change));
    }
}
