//! The end of the lease, shared by the thread that renews it and those that rely on it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// Until when no successor can have begun.
#[derive(Clone, Default)]
pub struct LeaseDeadline(Arc<Mutex<Option<Instant>>>);

impl LeaseDeadline {
    pub fn extend(&self, until: Instant) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(until);
    }

    pub fn is_fresh(&self) -> bool {
        Some(Instant::now()) < *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
