//! What the other threads tell the watchdog.

use rustix::process::Signal;

use crate::error::Error;
use crate::preload::Preload;
use crate::status::StatusWriter;

pub enum Event {
    Signal(Signal),
    /// The lease has been renewed.
    Renewed {
        asked_to_leave: bool,
    },
    ReadyToLaunch(Launch),
    /// slurmctld is to save and exit, and the guard is then to fail.
    MustStop(Error),
    /// slurmctld is to be killed.
    Failed(Error),
}

/// What the watchdog needs to start the command.
pub struct Launch {
    pub status: StatusWriter,
    pub preload: Preload,
    pub latest_snapshot: Option<String>,
}
