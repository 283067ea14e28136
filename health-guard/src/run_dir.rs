//! The directory that belongs to one pod.
//!
//! The link to the state lives here and not on the volume, or an old slurmctld would follow it
//! into its successor's directory.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};

use health_core::lease::{GuardReport, Term};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::{self, optional};

const BINARY: &str = "slurmctld-guard";
const STATE_LINK: &str = "state";
const POD: &str = "pod.json";
const REPORT: &str = "report.json";
const RUNNING: &str = "running.lock";

/// A directory that only one pod or host sees, and that outlives a restart of its guard.
#[derive(Clone, Debug)]
pub struct RunDir(PathBuf);

/// What a guard remembers from earlier containers of its pod.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pod {
    pub id: String,
    pub last_drawn: Option<Term>,
}

impl RunDir {
    /// The directory need not exist yet.
    pub fn new(path: &Path) -> Result<Self> {
        path::absolute(path).context("resolve", path).map(Self)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Copies the running program here.
    pub fn install(&self) -> Result<()> {
        let draft = self.0.join(BINARY).with_extension("new");
        fs::copy("/proc/self/exe", &draft).context("copy this program to", &draft)?;
        files::rename(&draft, &self.0.join(BINARY))
    }

    /// Keeps other guards out for as long as the returned file is open.
    pub(crate) fn occupy(&self, volume: &Path) -> Result<File> {
        // Judged before it is made, so that a mistake leaves nothing in the volume.
        let whole = std::path::absolute(&self.0).context("resolve", &self.0)?;
        let existing = whole.ancestors().find_map(|path| path.canonicalize().ok());
        if existing.is_some_and(|path| path.starts_with(volume)) {
            return Err(Error::SharedRunDir(self.0.clone()));
        }
        fs::create_dir_all(&self.0).context("create", &self.0)?;
        let dir = File::open(&self.0).context("open", &self.0)?;
        match dir.try_lock() {
            Ok(()) => Ok(dir),
            Err(TryLockError::WouldBlock) => Err(Error::RunDirInUse(self.0.clone())),
            Err(TryLockError::Error(error)) => Err(error).context("lock", &self.0),
        }
    }

    pub(crate) fn pod(&self) -> Result<Pod> {
        let path = self.0.join(POD);
        if let Some(json) = optional(fs::read(&path)).context("read", &path)? {
            return serde_json::from_slice(&json).context("parse", &path);
        }
        // The pods of a StatefulSet all have the same host name.
        let host: String = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .escape_default()
            .take(64)
            .collect();
        let id = format!("{host}.{:016x}", RandomState::new().hash_one(()));
        let pod = Pod { id, last_drawn: None };
        self.remember(&pod)?;
        Ok(pod)
    }

    pub(crate) fn remember(&self, pod: &Pod) -> Result<()> {
        self.write_json(POD, pod)
    }

    pub(crate) fn link_state(&self, state: &Path) -> Result<()> {
        let link = self.0.join(STATE_LINK);
        optional(fs::remove_file(&link)).context("remove", &link)?;
        symlink(state, &link).context("create", &link)
    }

    /// Reports count for as long as the returned file is open, so they end with this process.
    pub(crate) fn mark_running(&self) -> Result<File> {
        let path = self.0.join(RUNNING);
        File::create(&path).and_then(|file| file.lock().map(|()| file)).context("lock", &path)
    }

    pub(crate) fn publish(&self, report: &GuardReport) -> Result<()> {
        self.write_json(REPORT, report)
    }

    /// Creates or removes an empty file, which a probe can test for without starting a program.
    pub(crate) fn set_flag(&self, name: &str, raised: bool) -> Result<()> {
        let path = self.0.join(name);
        match raised {
            true => File::create(&path).map(drop).context("create", &path),
            false => optional(fs::remove_file(&path)).map(drop).context("remove", &path),
        }
    }

    /// What the guard that runs slurmctld from here has to say.
    pub fn report(&self) -> Result<GuardReport> {
        let (running, report) = (self.0.join(RUNNING), self.0.join(REPORT));
        let file = optional(File::open(&running)).context("open", &running)?;
        match file.as_ref().map(File::try_lock_shared) {
            Some(Err(TryLockError::WouldBlock)) => {
                let json = fs::read(&report).context("read", &report)?;
                serde_json::from_slice(&json).context("parse", &report)
            }
            Some(Err(TryLockError::Error(error))) => Err(error).context("lock", &running),
            Some(Ok(())) | None => Err(Error::NotRunning(self.0.clone())),
        }
    }

    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.0.join(name);
        files::replace(&path, &serde_json::to_vec(value).context("write", &path)?)
    }
}
