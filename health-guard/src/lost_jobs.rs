//! Finds the jobs that a crash lost, keeps their files and keeps their ids from being reused.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use health_core::lease::{
    GuardReport, JobFile, JobFiles, JobId, LastSave, Loss, Term, Unchecked, lost_jobs,
};

use crate::error::{Context, Result};
use crate::files::{self, optional};
use crate::log;
use crate::state_dir::{self, job_dir};

/// Inside the state, so that one rename commits the record and the state together.
pub const LOST_JOBS: &str = "lost-jobs";
/// slurmctld skips an id that has a directory, and cannot purge one that holds a subdirectory.
const ID_HOLD: &str = "lost";
const MAX_REPORTED_LOSSES: usize = 32;
/// Linux writes data back within a minute. Reading older files too would only slow a failover.
const WRITEBACK_SECS: i64 = 300;

/// What a state directory shows while no slurmctld is using it.
#[derive(Default)]
pub struct JobAudit {
    save: Option<LastSave>,
    /// The last slurmctld acknowledged nothing that was not on disk.
    was_durable: bool,
    /// Accepted after the last save.
    unsaved: BTreeSet<JobId>,
    /// Their files are not whole. slurmctld would exit at their launch, or run half a script.
    damaged: BTreeSet<JobId>,
    /// Lost earlier, and no longer in danger of being given out.
    passed: Vec<JobId>,
    unchecked: Option<Unchecked>,
}

impl JobAudit {
    pub fn of(state: &Path, was_durable: bool) -> Result<Self> {
        let mut audit = Self { was_durable, ..Self::default() };
        match state_dir::last_save(state)?.transpose() {
            Ok(save) => audit.save = save,
            Err(why) => audit.unchecked = Some(why),
        }
        let unsynced_save = audit.save.filter(|_| !was_durable);
        let at_risk_from = unsynced_save.map_or(i64::MAX, |save| save.saved_at() - WRITEBACK_SECS);

        let mut jobs = Vec::new();
        for id in state_dir::job_ids(state)? {
            let dir = job_dir(state, id);
            if files::exists(&dir.join(ID_HOLD))? {
                audit.passed.extend(audit.save.filter(|save| save.has_passed(id)).map(|_| id));
                continue;
            }
            let written_at = written_at(&dir)?;
            let is_whole = match written_at {
                Some(time) => time < at_risk_from || state_dir::job_is_whole(&dir)?,
                None => false,
            };
            if !is_whole {
                audit.damaged.insert(id);
            }
            // A job that is being written may be acknowledged by a slurmctld that wakes.
            jobs.push(JobFiles { id, written_at: written_at.unwrap_or(i64::MAX) });
        }
        if audit.unchecked.is_none() {
            match lost_jobs(audit.save.as_ref(), &jobs) {
                Ok(unsaved) => audit.unsaved.extend(unsaved),
                Err(why) => audit.unchecked = Some(why),
            }
        }
        Ok(audit)
    }

    pub fn is_clean(&self) -> bool {
        self.unsaved.is_empty() && self.damaged.is_empty()
    }

    pub fn last_unsaved(&self) -> Option<JobId> {
        self.unsaved.last().copied()
    }

    /// Records the lost jobs, and leaves a state that slurmctld can run on.
    pub fn repair(&self, state: &Path, term: Term) -> Result<()> {
        for &id in self.unsaved.union(&self.damaged) {
            if !(self.was_durable && self.unsaved.contains(&id)) {
                record_loss(state, term, id, &job_dir(state, id))?;
            }
        }
        for &id in &self.damaged {
            state_dir::write_failing_job(&job_dir(state, id))?;
        }
        for &id in &self.unsaved {
            let dir = job_dir(state, id);
            files::create_dir_like(&dir.join(ID_HOLD), &dir)?;
        }
        Ok(())
    }

    /// Lifts the holds that have done their work.
    pub fn free_passed_ids(&self, state: &Path) -> Result<()> {
        self.passed.iter().try_for_each(|&id| {
            let dir = job_dir(state, id);
            // With its files the directory may belong to a job that was saved after all.
            if state_dir::job_is_whole(&dir)? {
                fs::remove_dir(dir.join(ID_HOLD)).context("remove", dir.join(ID_HOLD))
            } else {
                fs::remove_dir_all(&dir).context("remove", &dir)
            }
        })
    }

    /// Earlier losses are repeated, since their guard may have died before anyone asked it.
    pub fn report(&self, state: &Path, term: Term) -> Result<GuardReport> {
        if let Some(why) = self.unchecked {
            log::note(format!("cannot look for lost jobs: {why}"));
        }
        let losses = recorded_losses(&state.join(LOST_JOBS))?;
        if let Some(loss) = losses.last().filter(|loss| loss.term == term) {
            let ids: Vec<_> = loss.jobs.iter().map(JobId::to_string).collect();
            log::note(format!(
                "jobs {} are lost; what is left of their files is in {LOST_JOBS}/term.{term}",
                ids.join(",")
            ));
        }
        let unchecked = self.unchecked.map(|why| why.to_string());
        Ok(GuardReport { term, losses, unchecked, ..GuardReport::default() })
    }
}

/// When the job's files were written. `None` if one is missing or empty.
fn written_at(dir: &Path) -> Result<Option<i64>> {
    let mut latest = None;
    for path in JobFile::BOTH.map(|file| dir.join(file.name())) {
        match optional(fs::metadata(&path)).context("look at", &path)? {
            Some(file) if file.len() > 0 => latest = latest.max(Some(file.mtime())),
            _ => return Ok(None),
        }
    }
    Ok(latest)
}

/// Carries the record of losses over from `old`, and adds the jobs that `new` does not have.
pub fn record_dropped(old: &Path, new: &Path, term: Term) -> Result<()> {
    if files::exists(&old.join(LOST_JOBS))? {
        files::link_tree(&old.join(LOST_JOBS), &new.join(LOST_JOBS))?;
    }
    for id in state_dir::job_ids(old)? {
        let dir = job_dir(old, id);
        // A volume that was started empty has given the snapshot's ids to other jobs.
        let is_kept = written_at(&dir)? == written_at(&job_dir(new, id))?;
        if !is_kept && !files::exists(&dir.join(ID_HOLD))? {
            record_loss(new, term, id, &dir)?;
        }
    }
    Ok(())
}

/// Keeps slurmctld off the ids that only `old` has, should `MaxJobId` make it start low again.
pub fn hold_dropped_ids(old: &Path, new: &Path) -> Result<()> {
    for id in state_dir::job_ids(old)? {
        let dir = job_dir(new, id);
        if let Some(bucket) = dir.parent().filter(|_| !dir.exists()) {
            [bucket, &dir, &dir.join(ID_HOLD)]
                .into_iter()
                .try_for_each(|path| files::create_dir_like(path, new))?;
        }
    }
    Ok(())
}

/// Names a job as lost in `state`, and keeps the files that are in `dir`.
fn record_loss(state: &Path, term: Term, id: JobId, dir: &Path) -> Result<()> {
    let record = state.join(LOST_JOBS).join(format!("term.{term}"));
    files::create_dir_like(&state.join(LOST_JOBS), state)?;
    files::create_dir_like(&record, state)?;
    let kept = record.join(format!("job.{id}"));
    if files::exists(&kept)? { Ok(()) } else { files::link_tree(dir, &kept) }
}

fn recorded_losses(dir: &Path) -> Result<Vec<Loss>> {
    if !files::exists(dir)? {
        return Ok(Vec::new());
    }
    let records = files::numbered(dir, "term.")?;
    let read = |(term, record): &(u64, PathBuf)| {
        let jobs = files::numbered(record, "job.")?.into_iter().map(|(id, _)| JobId(id)).collect();
        Ok(Loss { term: Term(*term), jobs })
    };
    records.iter().skip(records.len().saturating_sub(MAX_REPORTED_LOSSES)).map(read).collect()
}
