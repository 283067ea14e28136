//! The system's clock.

use std::time::Duration;

use flurm_core::Timestamp;
use flurm_core::ports::Clock;

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_epoch(chrono::Utc::now().timestamp())
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
