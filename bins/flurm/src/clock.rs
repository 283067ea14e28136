//! The system's clock.

use std::time::Duration;

use flurm_core::ports::Clock;
use flurm_core::{Timestamp, Zone};

/// The host's time zone. `TZ` is not read, so that a time means the same whoever types it.
pub(crate) fn system_zone() -> Zone {
    flurm_systemd::Layout::live().zone()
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
