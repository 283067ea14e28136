//! The real time, as [`health_core`] takes it.

use std::time::Instant;

use health_core::Now;

pub(crate) fn now() -> Now {
    Now { instant: Instant::now(), wall: chrono::Utc::now() }
}
