//! How the long watches are renewed and retried.

use std::time::Duration;

use kube::runtime::utils::Backoff;

/// A watch that a dead API server leaves hanging is replaced after about this long.
pub(crate) const WATCH_SECONDS: u32 = 60;

/// An API server that is still loading a CRD refuses a watch in a dozen lines, and kube takes each
/// line for a failure. A growing backoff would make minutes of that.
pub(crate) struct SteadyRetry;

impl Iterator for SteadyRetry {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }
}

impl Backoff for SteadyRetry {
    fn reset(&mut self) {}
}
