//! Holds the first check of a boot until the wall clock can be believed.
//!
//! Ordering it after time-sync.target would not do: without a unit such as chrony-wait.service, that
//! target is reached before the clock is set.

use std::path::PathBuf;
use std::time::Duration;

use flurm_core::ports::PortResult;

use crate::clock::monotonic;
use crate::{Layout, Manager, files};

/// After this long a time service is taken to have no server.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const SYNC_TARGET: &str = "time-sync.target";
const TIME_SERVICES: [&str; 6] = [
    "chrony.service",
    "chronyd.service",
    "ntp.service",
    "ntpd.service",
    "ntpsec.service",
    "systemd-timesyncd.service",
];
const OVER: &str = "over";

/// The wait for the clock, which happens once in a boot.
#[derive(Clone, Debug)]
pub struct ClockWait {
    /// It holds the seconds since the boot at which the wait began, or [`OVER`].
    file: PathBuf,
}

impl ClockWait {
    /// The wait of this boot.
    pub fn new(layout: &Layout) -> Self {
        Self { file: layout.run_dir().join("clock-wait") }
    }

    /// Whether to wait: a time service is yet to set the clock, and `is_confirmed` says no.
    pub fn goes_on(
        &self,
        manager: &Manager,
        is_confirmed: impl FnOnce() -> bool,
    ) -> PortResult<bool> {
        let began = match files::read_text(&self.file)? {
            Some(text) if text == OVER => return Ok(false),
            text => text.and_then(|it| it.parse().ok()).map_or_else(monotonic, Duration::from_secs),
        };
        let goes_on =
            monotonic() < began + LONGEST_WAIT && is_being_set(manager)? && !is_confirmed();
        let text = if goes_on { began.as_secs().to_string() } else { OVER.into() };
        files::write_atomically(&self.file, text.as_bytes())?;
        Ok(goes_on)
    }
}

fn is_being_set(manager: &Manager) -> PortResult<bool> {
    let bus = &manager.bus;
    if bus.unit(SYNC_TARGET)?.has_job()? {
        return Ok(true);
    }
    Ok(bus.is_any_up_or_queued(&TIME_SERVICES)? && !bus.is_clock_synchronized())
}
