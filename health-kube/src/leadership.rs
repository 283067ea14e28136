//! Whether this replica may write. It is a deadline, not a flag: it lapses when renewing fails or hangs.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::api;

/// How long a Lease must stay unchanged before another replica takes it.
pub(crate) const LEASE_SECONDS: u8 = 15;
pub(crate) const LEASE: Duration = Duration::from_secs(LEASE_SECONDS as u64);
/// How long after a renewal the leader may begin a write.
const TENURE: Duration = LEASE.saturating_sub(api::DEADLINE);

/// This replica's standing in the election.
#[derive(Default)]
pub(crate) struct Leadership {
    renewed_at: watch::Sender<Option<Instant>>,
    in_touch_at: watch::Sender<Option<Instant>>,
}

impl Leadership {
    /// Notes the result of a round of the election that began at `started`.
    pub(crate) fn record(&self, leads: bool, started: Instant) {
        self.renewed_at.send_replace(leads.then_some(started));
        self.in_touch_at.send_replace(Some(started));
    }

    /// Ends the tenure at once, and gives whether the Lease may still name this replica.
    pub(crate) fn give_up(&self) -> bool {
        self.renewed_at.send_replace(None).is_some()
    }

    /// Whether this replica may begin a write now.
    pub(crate) fn is_held(&self) -> bool {
        self.renewed_at.borrow().is_some_and(|time| time.elapsed() < TENURE)
    }

    /// Whether it leads, or could take over.
    pub(crate) fn is_in_touch(&self) -> bool {
        self.in_touch_at.borrow().is_some_and(|time| time.elapsed() < LEASE)
    }
}
