//! The time, as the caller gives it.

use std::time::Instant;

use chrono::{DateTime, SubsecRound, Utc};

/// The present, on both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Times every failure.
    pub instant: Instant,
    /// Dates the records, and times the budgets, which outlive the process.
    pub wall: DateTime<Utc>,
}

impl Now {
    /// The date of a moment that is still to come.
    pub(crate) fn date_of(self, moment: Instant) -> DateTime<Utc> {
        (self.wall + moment.saturating_duration_since(self.instant)).round_subsecs(0)
    }
}
