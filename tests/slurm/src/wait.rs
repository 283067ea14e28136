//! Waiting for conditions, which is what scenarios do in place of sleeping.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Far beyond what anything takes, so that a busy machine fails no test.
pub(crate) fn deadline() -> Duration {
    let seconds = std::env::var("FLURM_LAB_PATIENCE")
        .map_or(180, |text| text.parse().expect("FLURM_LAB_PATIENCE should be seconds"));
    Duration::from_secs(seconds)
}

/// Polls until `probe` has a value. `what` completes "waiting for ...".
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (started, deadline) = (Instant::now(), deadline());
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < deadline, "gave up after {deadline:?} waiting for {what}");
        sleep(POLL_INTERVAL);
    }
}

/// Polls until `condition` holds. `what` completes "waiting for ...".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Seconds since the epoch, on the clock that all hosts share.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_secs()
}
