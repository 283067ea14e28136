//! What the other threads tell the watchdog.

use std::time::Instant;

use rustix::process::Signal;

use crate::error::Error;
use crate::status::Status;

pub enum Event {
    Signal(Signal),
    Renewed { until: Instant, asked_to_leave: bool },
    StateReady(Status),
    Failed(Error),
}
