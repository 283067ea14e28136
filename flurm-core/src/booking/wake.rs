//! Has Slurm wake a node that power saving has switched off, when its trigger begins.
//!
//! A reservation wakes nothing, but a job in it does.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::error::BookingResult;
use super::plan::{Plan, PlannedWrite};
use crate::ClusterId;
use crate::fleet::Fleet;
use crate::ports::Slurm;
use crate::slurm::{Change, Settings};

/// Adds wake jobs to plans. It reads a cluster's settings only if it must, and only once.
pub(super) struct WakeJobs<'a> {
    slurm: &'a dyn Slurm,
    settings: BTreeMap<ClusterId, Settings>,
}

impl<'a> WakeJobs<'a> {
    pub(super) fn new(slurm: &'a dyn Slurm) -> Self {
        Self { slurm, settings: BTreeMap::new() }
    }

    /// Adds a job for each new trigger whose node may be asleep at its start.
    pub(super) fn add_to(&mut self, mut plan: Plan, fleet: &Fleet<'_>) -> BookingResult<Plan> {
        let mut needed = Vec::new();
        for write in &plan.writes {
            let Change::CreateReservation(trigger) = &write.change else { continue };
            let view = fleet.view(&write.cluster)?;
            let record = view.record_of(&write.node).filter(|record| !record.is_away());
            let Some(record) = record else { continue };
            let job = || PlannedWrite {
                change: Change::QueueWakeJob(trigger.name.clone(), record.partitions.clone()),
                undo: Some(Change::CancelWakeJob(trigger.name.clone())),
                ..write.clone()
            };
            if record.is_asleep() {
                needed.push(job());
            } else if trigger.start > fleet.now {
                let settings = match (view.settings(), self.settings.entry(write.cluster.clone())) {
                    (Some(settings), _) => settings,
                    (None, Entry::Occupied(known)) => known.into_mut(),
                    (None, Entry::Vacant(new)) => new.insert(self.slurm.settings(view.cluster)?),
                };
                if settings.saves_power() && !settings.keeps_awake(&record.name) {
                    plan.optional_writes.push(job());
                }
            }
        }
        let undoable = plan.undoable_writes();
        plan.writes.splice(undoable..undoable, needed);
        Ok(plan)
    }
}
