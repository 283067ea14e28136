//! Whether a node is alive, judged on our own clock.

use std::time::{Duration, Instant};

use crate::Node;

/// What has been seen of one node.
#[derive(Clone, Debug)]
pub struct NodeHistory {
    lease: Option<String>,
    /// When the Lease last changed, or else when we first saw it.
    lease_since: Instant,
    seen_renewing: bool,
    not_ready_since: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Liveness {
    /// It is Ready, and we have lately seen it renew.
    Alive,
    /// We have not watched it for long enough.
    Unsure,
    Silent,
}

impl NodeHistory {
    /// Starts watching a node.
    pub fn new(node: &Node, now: Instant) -> Self {
        Self {
            lease: node.lease.clone(),
            lease_since: now,
            seen_renewing: false,
            not_ready_since: (!node.ready).then_some(now),
        }
    }

    /// Takes in a new look at it.
    pub fn observe(&mut self, node: &Node, now: Instant) {
        if node.lease != self.lease {
            self.lease.clone_from(&node.lease);
            self.lease_since = now;
            self.seen_renewing = true;
        }
        self.not_ready_since = (!node.ready).then(|| self.not_ready_since.unwrap_or(now));
    }

    /// When we last saw it renew its Lease.
    pub(crate) fn renewed_at(&self) -> Option<Instant> {
        self.seen_renewing.then_some(self.lease_since)
    }

    pub(crate) fn quiet_since(&self) -> Instant {
        self.not_ready_since.map_or(self.lease_since, |since| since.min(self.lease_since))
    }

    pub(crate) fn liveness(&self, silence_timeout: Duration, now: Instant) -> Liveness {
        if now.saturating_duration_since(self.quiet_since()) >= silence_timeout {
            Liveness::Silent
        } else if self.seen_renewing && self.not_ready_since.is_none() {
            Liveness::Alive
        } else {
            Liveness::Unsure
        }
    }
}
