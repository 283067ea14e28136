//! The system's clock and time zone.

use std::time::{Duration, SystemTime};

use flurm_core::ports::Clock;
use flurm_core::{Timestamp, Zone};
use flurm_systemd::Layout;

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn zone(&self) -> Zone {
        Layout::live().zone()
    }
}
