//! Waiting for conditions, never for time to pass.

use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Far longer than anything takes, so that a loaded machine fails no scenario.
static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    let given = std::env::var("FLURM_LAB_PATIENCE").ok();
    Duration::from_secs(given.map_or(300, |it| it.parse().expect("FLURM_LAB_PATIENCE is seconds")))
});
const POLL: Duration = Duration::from_millis(400);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < *PATIENCE, "waited {:?} in vain for: {what}", *PATIENCE);
        sleep(POLL);
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Asserts that `condition` holds at every poll for this long.
#[track_caller]
pub fn holds_for(seconds: u64, what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed().as_secs() < seconds {
        assert!(condition(), "stopped holding after {:?}: {what}", start.elapsed());
        sleep(POLL);
    }
}
