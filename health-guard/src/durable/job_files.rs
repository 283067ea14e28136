//! Syncs the script and the environment of each new job, which Slurm never does.
//!
//! One `syncfs` would be simpler, but would wait for whatever else is written to the file system.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use health_core::lease::{JobFile, JobId};

use crate::error::{Context, Result};
use crate::files::{self, optional};
use crate::state_dir::{self, job_dir};

pub struct JobFileSyncer {
    state: PathBuf,
    synced: HashSet<JobId>,
    /// Those of them that may be in no `job_state` yet, so that a new slurmctld reuses their ids.
    unsaved: Vec<JobId>,
    /// How many of those the present save has added. It may have packed the jobs before they came.
    added: usize,
    /// Linux forgets a write that has failed, so a second sync of these would prove nothing.
    failed: HashSet<JobId>,
}

impl JobFileSyncer {
    /// The jobs that are in `state` now must be on disk.
    pub fn new(state: &Path) -> Result<Self> {
        let synced = state_dir::job_ids(state)?.into_iter().collect();
        Ok(Self {
            state: state.to_owned(),
            synced,
            unsaved: Vec::new(),
            added: 0,
            failed: HashSet::new(),
        })
    }

    /// The save for which [`Self::sync_new_jobs`] last ran is on disk.
    pub fn note_saved(&mut self) {
        self.unsaved.drain(..self.unsaved.len().saturating_sub(self.added));
    }

    /// A slurmctld that starts purges the jobs that were not saved, and gives their ids to new ones.
    pub fn forget_unsaved(&mut self) {
        for id in self.unsaved.drain(..) {
            self.synced.remove(&id);
        }
    }

    pub fn sync_new_jobs(&mut self) -> Result<()> {
        let (known, unknown): (Vec<_>, Vec<_>) =
            state_dir::job_ids(&self.state)?.into_iter().partition(|id| self.synced.contains(id));
        if known.len() < self.synced.len() {
            // The id of a purged job may come round again.
            self.synced = known.into_iter().collect();
        }
        let mut new = Vec::new();
        for id in unknown {
            let dir = job_dir(&self.state, id);
            if self.failed.contains(&id) {
                write_again(&dir)?;
            }
            // One that is still being written is not in this save either.
            if state_dir::job_is_whole(&dir)? {
                new.push(id);
            }
        }

        let synced = sync(new.iter().map(|id| job_dir(&self.state, *id)).collect());
        self.failed.clear();
        self.added = new.len();
        self.unsaved.extend(&new);
        if synced.is_ok() { &mut self.synced } else { &mut self.failed }.extend(new);
        synced
    }
}

fn sync(dirs: Vec<PathBuf>) -> Result<()> {
    let files = || dirs.iter().flat_map(|dir| JobFile::BOTH.map(|file| dir.join(file.name())));
    files().for_each(|path| files::start_writeback(&path));
    let buckets: BTreeSet<_> = dirs.iter().filter_map(|dir| Some(dir.parent()?.into())).collect();
    for path in files().chain(dirs.iter().cloned()).chain(buckets) {
        // slurmctld may have purged the job meanwhile.
        optional(File::open(&path).and_then(|file| file.sync_all())).context("sync", &path)?;
    }
    Ok(())
}

/// A job whose text is gone from memory too was never acknowledged, and must not hold up the rest.
fn write_again(dir: &Path) -> Result<()> {
    if !state_dir::job_is_whole(dir)? {
        return state_dir::write_failing_job(dir);
    }
    JobFile::BOTH.into_iter().try_for_each(|file| {
        let path = dir.join(file.name());
        let write =
            |contents: Vec<u8>| File::options().write(true).open(&path)?.write_all(&contents);
        fs::read(&path).and_then(write).context("restore", &path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_trusted_across_a_restart_only_once_a_later_save_has_it() {
        let state = tempfile::tempdir().unwrap();
        let mut syncer = JobFileSyncer::new(state.path()).unwrap();
        for (id, is_saved) in [(1, true), (2, true), (3, false)] {
            let dir = job_dir(state.path(), JobId(id));
            fs::create_dir_all(&dir).unwrap();
            state_dir::write_failing_job(&dir).unwrap();
            syncer.sync_new_jobs().unwrap();
            if is_saved {
                syncer.note_saved();
            }
        }
        syncer.forget_unsaved();
        assert_eq!(syncer.synced, HashSet::from([JobId(1)]));
    }
}
