//! Finds the jobs that a crash lost, keeps their files and keeps their ids from being reused.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use health_core::lease::{
    GuardReport, JobFiles, JobId, LastSave, Loss, Term, Unchecked, lost_jobs,
};

use crate::error::{Context, Result};
use crate::files::{self, optional};
use crate::log;

pub const JOB_STATE: &str = "job_state";
/// Inside the state, so that one rename commits the record and the state together.
const LOST_JOBS: &str = "lost-jobs";
/// slurmctld skips an id that has a directory, and cannot purge one that holds a subdirectory.
const ID_HOLD: &str = "lost";
const MAX_REPORTED_LOSSES: usize = 32;

/// What a state directory shows while no slurmctld is using it.
#[derive(Default)]
pub struct Audit {
    pub lost: Vec<JobId>,
    /// Lost earlier, and no longer in danger of being given out.
    passed: Vec<JobId>,
    unchecked: Option<Unchecked>,
}

impl Audit {
    pub fn of(state: &Path) -> Result<Self> {
        let (mut held, mut jobs) = (Vec::new(), Vec::new());
        for (_, bucket) in files::numbered::<u8>(state, "hash.")? {
            for (id, dir) in files::numbered(&bucket, "job.")? {
                let script = dir.join("script");
                if files::exists(&dir.join(ID_HOLD))? {
                    held.push(JobId(id));
                } else {
                    // A job that is being written may be acknowledged by a slurmctld that wakes.
                    let file = optional(fs::metadata(&script)).context("look at", &script)?;
                    let written_at = file.map_or(i64::MAX, |file| file.mtime());
                    jobs.push(JobFiles { id: JobId(id), written_at });
                }
            }
        }
        let judge = |save: Option<LastSave>| {
            held.retain(|id| save.is_some_and(|save| save.has_passed(*id)));
            Ok(Self { lost: lost_jobs(save.as_ref(), &jobs)?, passed: held, unchecked: None })
        };
        let audit = last_save(state)?.transpose().and_then(judge);
        Ok(audit.unwrap_or_else(|why| Self { unchecked: Some(why), ..Self::default() }))
    }

    pub fn set_lost_jobs_aside(&self, state: &Path, term: Term) -> Result<()> {
        if self.lost.is_empty() {
            return Ok(());
        }
        let record = state.join(LOST_JOBS).join(format!("term.{term}"));
        files::create_dir_like(&state.join(LOST_JOBS), state)?;
        files::create_dir_like(&record, state)?;
        for &id in &self.lost {
            let dir = job_dir(state, id);
            files::link_tree(&dir, &record.join(format!("job.{id}")))?;
            files::create_dir_like(&dir.join(ID_HOLD), &dir)?;
        }
        Ok(())
    }

    /// Lifts the holds that have done their work. slurmctld purges the rest when it starts.
    pub fn free_passed_ids(&self, state: &Path) -> Result<()> {
        self.passed.iter().try_for_each(|&id| {
            let hold = job_dir(state, id).join(ID_HOLD);
            fs::remove_dir(&hold).context("remove", &hold)
        })
    }

    /// Earlier losses are repeated, since their guard may have died before anyone asked it.
    pub fn report(&self, state: &Path, term: Term) -> Result<GuardReport> {
        if let Some(why) = self.unchecked {
            log::note(format!("cannot look for lost jobs: {why}"));
        }
        if !self.lost.is_empty() {
            let ids: Vec<_> = self.lost.iter().map(JobId::to_string).collect();
            log::note(format!(
                "jobs {} were accepted but never saved; their scripts are in {LOST_JOBS}/term.{term}",
                ids.join(",")
            ));
        }
        let unchecked = self.unchecked.map(|why| why.to_string());
        Ok(GuardReport { term, losses: recorded_losses(&state.join(LOST_JOBS))?, unchecked })
    }
}

/// The file that slurmctld will load: a crash in mid-save can leave only the `.old` one.
fn last_save(state: &Path) -> Result<Option<std::result::Result<LastSave, Unchecked>>> {
    let read = |file: File| {
        let (written_at, mut header) = (file.metadata()?.mtime(), Vec::new());
        file.take(LastSave::HEADER_LEN as u64).read_to_end(&mut header)?;
        Ok(LastSave::parse(&header, written_at))
    };
    for path in [state.join(JOB_STATE), state.join(JOB_STATE).with_extension("old")] {
        if let Some(save) = optional(File::open(&path).and_then(read)).context("read", &path)? {
            return Ok(Some(save));
        }
    }
    Ok(None)
}

fn job_dir(state: &Path, id: JobId) -> PathBuf {
    state.join(format!("hash.{}/job.{id}", id.0 % 10))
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
