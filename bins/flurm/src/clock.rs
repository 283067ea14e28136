//! The system's clock.

use std::time::Duration;

use flurm_core::ports::Clock;
use flurm_core::{Timestamp, Zone};

/// The host's time zone. `TZ` is not read, so that a time means the same whoever types it.
pub(crate) fn system_zone() -> Zone {
    let bytes = std::fs::read("/etc/localtime").ok();
    bytes.and_then(|bytes| Zone::from_tzif(&bytes)).unwrap_or_else(Zone::utc)
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_epoch(chrono::Utc::now().timestamp())
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn zone(&self) -> Zone {
        system_zone()
    }
}
