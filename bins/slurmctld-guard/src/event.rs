//! What the other threads tell the watchdog.

use std::ffi::OsString;
use std::fs::File;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::error::Error;
use crate::status::Status;

pub enum Event {
    Signal(Signal),
    /// The [`LeaseDeadline`] has moved.
    Renewed {
        asked_to_leave: bool,
    },
    StateReady(Ready),
    /// slurmctld is to save and exit, and the guard is then to fail.
    MustStop(Error),
    /// slurmctld is to be killed.
    Failed(Error),
}

pub struct Ready {
    pub status: Status,
    pub preload: Preload,
    pub latest_snapshot: Option<String>,
}

/// What makes slurmctld load the hooks.
#[derive(Default)]
pub struct Preload {
    pub variables: Vec<(String, OsString)>,
    /// The libraries' directory and a lock on it, if they are not in the run directory.
    pub temporary: Option<(TempDir, File)>,
}

/// Until when no successor can have begun.
#[derive(Clone, Default)]
pub struct LeaseDeadline(Arc<Mutex<Option<Instant>>>);

impl LeaseDeadline {
    pub fn extend(&self, until: Instant) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(until);
    }

    pub fn is_fresh(&self) -> bool {
        Some(Instant::now()) < *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
