//! The files that slurmctld keeps in `StateSaveLocation`.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use health_core::lease::{JobFile, JobId, LastSave, Unchecked};

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};

pub const CLUSTER_NAME: &str = "clustername";
pub const JOB_STATE: &str = "job_state";
const PREVIOUS_JOB_STATE: &str = "job_state.old";

pub fn job_dir(state: &Path, id: JobId) -> PathBuf {
    state.join(format!("hash.{}/job.{id}", id.0 % 10))
}

/// The batch jobs that have a directory.
pub fn job_ids(state: &Path) -> Result<Vec<JobId>> {
    let mut ids = Vec::new();
    for (_, bucket) in files::numbered::<u8>(state, "hash.")? {
        for entry in fs::read_dir(&bucket).context("list", &bucket)? {
            let name = entry.context("list", &bucket)?.file_name();
            let id = name.to_str().and_then(|name| name.strip_prefix("job.")?.parse().ok());
            ids.extend(id.map(JobId));
        }
    }
    Ok(ids)
}

pub fn job_is_whole(dir: &Path) -> Result<bool> {
    for file in JobFile::BOTH {
        let path = dir.join(file.name());
        let contents = optional(fs::read(&path)).context("read", &path)?;
        if !contents.is_some_and(|contents| file.is_whole(&contents)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The file that slurmctld will load: a crash in mid-save can leave only the previous one.
fn saved_jobs(state: &Path) -> Result<Option<PathBuf>> {
    for path in [state.join(JOB_STATE), state.join(PREVIOUS_JOB_STATE)] {
        if optional(fs::metadata(&path)).context("look at", &path)?.is_some_and(|it| it.len() > 0) {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

pub fn last_save(state: &Path) -> Result<Option<std::result::Result<LastSave, Unchecked>>> {
    let read = |file: File| {
        let (written_at, mut header) = (file.metadata()?.mtime(), Vec::new());
        file.take(LastSave::HEADER_LEN as u64).read_to_end(&mut header)?;
        Ok(LastSave::parse(&header, written_at))
    };
    saved_jobs(state)?
        .map(|path| File::open(&path).and_then(read).context("read", &path))
        .transpose()
}

/// Makes slurmctld go on from `next_id`. Other names of the old file keep the old contents.
pub fn set_next_id(state: &Path, next_id: JobId) -> Result<()> {
    let Some(path) = saved_jobs(state)? else { return Ok(()) };
    let old = fs::metadata(&path).context("look at", &path)?;
    let mut contents = fs::read(&path).context("read", &path)?;
    LastSave::set_next_id(&mut contents, next_id).map_err(Error::UnknownState)?;
    write_anew(&path, &contents, &old)
}

/// Gives a job files that make it fail. Without any, slurmctld would fail it only if it is waiting
/// now, and would exit if it were requeued later.
pub fn write_failing_job(dir: &Path) -> Result<()> {
    const SCRIPT: &[u8] =
        b"#!/bin/sh\necho 'The script of this job was lost in a power cut. Submit it again.' >&2\nexit 1\n\0";
    let environment = [&1_u32.to_ne_bytes()[..], b"PATH=/usr/bin:/bin\0"].concat();
    let model = fs::metadata(dir).context("look at", dir)?;
    write_anew(&dir.join(JobFile::Environment.name()), &environment, &model)?;
    write_anew(&dir.join(JobFile::Script.name()), SCRIPT, &model)
}

/// Puts a new file at `path`, with the mode of `model` and, if we are root, its owner.
fn write_anew(path: &Path, contents: &[u8], model: &fs::Metadata) -> Result<()> {
    optional(fs::remove_file(path)).context("remove", path)?;
    fs::write(path, contents).context("write", path)?;
    files::own_like(path, model)?;
    fs::set_permissions(path, model.permissions()).context("set the mode of", path)
}

/// Clears away what a crash can leave at the top of the directory.
pub fn tidy(state: &Path) -> Result<()> {
    // A frozen slurmctld may have a `.new` file open, and the next save would reuse its inode.
    for entry in files::list(state)? {
        if !entry.is_dir && entry.name.ends_with(".new") {
            fs::remove_file(&entry.path).context("remove", &entry.path)?;
        }
    }

    // Slurm does not sync this file. It refuses one that is blank, and rewrites a missing one.
    let path = state.join(CLUSTER_NAME);
    let name = optional(fs::read(&path)).context("read", &path)?;
    if name.is_some_and(|name| name.iter().all(|byte| *byte == 0)) {
        fs::remove_file(&path).context("remove", &path)?;
    }

    // The next save discards the previous file before it has put the new one in place.
    match saved_jobs(state)? {
        Some(path) if path.ends_with(PREVIOUS_JOB_STATE) => {
            files::rename(&path, &state.join(JOB_STATE))
        }
        _ => Ok(()),
    }
}
