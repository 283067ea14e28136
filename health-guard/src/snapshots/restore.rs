//! Going back to a snapshot. It is asked for at any time, and done by a guard as it takes over.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use health_core::lease::{AWAIT_IMPORT, GuardReport, JobId, Term};
use serde::{Deserialize, Serialize};

use super::archive;
use super::store::{IMPORTED, REPLACED, Snapshots};
use crate::error::{Context, Error, Result};
use crate::files::{self, optional};
use crate::lost_jobs::{self, JobAudit};
use crate::volume::TermState;
use crate::{log, state_dir};

/// How many ids are skipped where nothing on the volume shows how many ids were given out after the snapshot.
const SKIPPED_IDS: u32 = 1_000_000;
const IMPORT_POLL: Duration = Duration::from_millis(250);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    snapshot: String,
    next_job_id: Option<JobId>,
}

impl Snapshots {
    /// Has the next guard start from the snapshot. One that is running stops slurmctld and exits.
    ///
    /// Job ids go on from `next_job_id`, or from where the volume shows that they had got to.
    pub fn request_restore(&self, name: &str, next_job_id: Option<u32>) -> Result<()> {
        archive::verify(self.open_snapshot(name)?)?;
        self.volume.replace_missing_term()?;
        let request = Request { snapshot: name.to_owned(), next_job_id: next_job_id.map(JobId) };
        let path = self.request_path();
        files::replace(&path, &serde_json::to_vec(&request).context("write", &path)?)
    }

    /// Lets a guard start on a deleted state, if it is about to restore `name`.
    pub(crate) fn prepare_to_restore(&self, name: &str) -> Result<()> {
        if name == AWAIT_IMPORT {
            return self.volume.replace_missing_term();
        }
        if self.was_restored(name)? {
            return Ok(());
        }
        match self.open_snapshot(name) {
            Ok(_) => self.volume.replace_missing_term(),
            // The option may stay after its restore, and so it may outlast the volume.
            Err(Error::NoSuchSnapshot { latest, .. })
                if self.volume.last_term().is_ok_and(|term| term == Term(0))
                    && (latest.is_empty() || self.restore_is_requested()?) =>
            {
                log::note(format!(
                    "this volume is new and has no snapshot {name}; ignoring --restore"
                ));
                files::replace(&self.done_path(), name.as_bytes())
            }
            Err(error) => Err(error),
        }
    }

    /// An empty slurmctld would end the running jobs that the export holds, and give out their ids.
    fn await_import(&self) -> Result<()> {
        // An import that failed has left a term, with an empty state.
        let has_state = match self.volume.present_state() {
            Err(Error::NeverGuarded(_)) => false,
            state => !files::list(&state?)?.is_empty(),
        };
        let is_empty = !has_state && self.volume.entries_to_adopt()?.is_empty();
        if is_empty && !self.restore_is_requested()? {
            log::note("this volume has no state; waiting for `slurmctld-guard snapshot restore`");
            while !self.restore_is_requested()? {
                thread::sleep(IMPORT_POLL);
            }
        }
        Ok(())
    }

    fn was_restored(&self, name: &str) -> Result<bool> {
        let done = optional(fs::read(self.done_path())).context("read", self.done_path())?;
        Ok(done.as_deref() == Some(name.as_bytes()))
    }

    pub(super) fn restore_is_requested(&self) -> Result<bool> {
        files::exists(&self.request_path())
    }

    /// Takes the state over, or in its place a snapshot that has been asked for.
    ///
    /// `wanted` is restored once, however often a guard is started with it.
    pub(crate) fn take_over(
        &self,
        term: Term,
        released: &[Term],
        wanted: Option<&str>,
    ) -> Result<(TermState, GuardReport)> {
        if wanted == Some(AWAIT_IMPORT) {
            self.await_import()?;
        }
        let wanted = wanted.filter(|name| *name != AWAIT_IMPORT);
        let (request_path, done_path) = (self.request_path(), self.done_path());
        let read = |path: &Path| optional(fs::read(path)).context("read", path);
        let remove = |path: &Path| optional(fs::remove_file(path)).context("remove", path);
        let restore = |request: Request| {
            self.volume.take_over(
                term,
                released,
                Some(&|old, new| self.fill(&request, term, old, new)),
            )
        };

        let is_done = wanted.map_or(Ok(false), |name| self.was_restored(name))?;
        let taken = if let Some(json) = read(&request_path)? {
            // One that cannot be met is given up, or it would keep slurmctld down.
            let taken =
                serde_json::from_slice(&json).context("parse", &request_path).and_then(restore);
            // The request takes its place, or the next start would drop the jobs accepted till then.
            if let Some(name) = wanted.filter(|_| taken.is_ok()) {
                files::replace(&done_path, name.as_bytes())?;
            }
            if !matches!(taken, Err(Error::LeaseLost)) {
                remove(&request_path)?;
            }
            taken?
        } else if let Some(name) = wanted.filter(|_| !is_done) {
            let taken = restore(Request { snapshot: name.to_owned(), next_job_id: None })?;
            files::replace(&done_path, name.as_bytes())?;
            taken
        } else {
            if wanted.is_none() {
                remove(&done_path)?;
            }
            self.volume.take_over(term, released, None)?
        };
        // A restore that a power cut made us repeat would drop acknowledged jobs.
        files::sync(self.volume.layout()).map(|()| taken)
    }

    /// Names the snapshot that `--restore` has restored.
    fn done_path(&self) -> PathBuf {
        self.volume.layout().join("restored")
    }

    fn request_path(&self) -> PathBuf {
        self.volume.layout().join("restore.json")
    }

    /// Makes `new` the snapshot's state, to follow `old`.
    fn fill(&self, request: &Request, term: Term, old: &Path, new: &Path) -> Result<()> {
        let Request { snapshot, next_job_id } = request;
        archive::unpack(self.open_snapshot(snapshot)?, new)?;
        lost_jobs::record_dropped(old, new, term)?;
        JobAudit::of(new, false)?.repair(new, term)?;

        let restored_next = first_unused_id(new)?;
        let old_next = first_unused_id(old)?;
        let old_follows_snapshot = !snapshot.ends_with(IMPORTED)
            && matches!(state_dir::last_save(old)?, Some(Ok(save)) if save.next_id() >= restored_next);
        let next = match (next_job_id, old_follows_snapshot) {
            (Some(chosen), _) => *chosen,
            (None, true) => old_next,
            (None, false) => {
                lost_jobs::hold_dropped_ids(old, new)?;
                let seen = state_dir::job_ids(old)?.into_iter().chain(self.noted_job_id()?);
                JobId(seen.fold(restored_next, JobId::max).0.saturating_add(SKIPPED_IDS))
            }
        };
        let next = next.max(old_next).max(restored_next);
        if state_dir::last_save(new)?.is_none() && next > JobId(1) {
            return Err(Error::NoJobsInSnapshot(snapshot.clone()));
        }
        state_dir::set_next_id(new, next)?;
        // Last, or a restore that fails at every start would add one each time.
        if !files::list(old)?.is_empty() {
            let kept = self.add(REPLACED, u64::MAX, |file| archive::pack(old, file))?;
            log::note(format!("the state before the restore is kept as the snapshot {kept}"));
        }
        log::note(format!(
            "restoring the snapshot {snapshot}; job ids go on from {next}, if MaxJobId allows"
        ));
        self.note_job_id(next)
    }

    /// Keeps, outside the state, how far the ids have got: a restore may find the state unreadable.
    pub(super) fn note_job_id(&self, next: JobId) -> Result<()> {
        files::replace(&self.job_id_path(), next.to_string().as_bytes())
    }

    fn noted_job_id(&self) -> Result<Option<JobId>> {
        let path = self.job_id_path();
        let text = optional(fs::read_to_string(&path)).context("read", &path)?;
        Ok(text.and_then(|text| text.parse().ok()).map(JobId))
    }

    fn job_id_path(&self) -> PathBuf {
        self.volume.layout().join("next-job-id")
    }
}

fn first_unused_id(state: &Path) -> Result<JobId> {
    let saved = state_dir::last_save(state)?.and_then(|save| save.ok()).map(|save| save.next_id());
    let unsaved = JobAudit::of(state, true)?.last_unsaved().map(|id| JobId(id.0 + 1));
    Ok(saved.max(unsaved).unwrap_or(JobId(1)))
}
