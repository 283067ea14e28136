//! The JSON of `apply`, `change`, `free`, `balance` and `usage`.

use std::ops::Range;

use flurm_core::balance::{Event, Pass, UsageRow};
use flurm_core::booking::{Availability, BookingChange};
use flurm_core::fleet::Booking;
use flurm_core::{Feature, Iso, NodeName, Timestamp};
use serde::Serialize;

use super::{ChangeReport, GapReport, LoanReport, gaps};

/// What becomes of one booking.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BookingChangeReport {
    /// `add`, `change` or `cancel`
    pub action: &'static str,
    pub after: Option<BookingReport>,
    pub before: Option<BookingReport>,
    pub name: String,
}

impl BookingChangeReport {
    pub(super) fn new(change: &BookingChange) -> Self {
        let [before, after] =
            [&change.before, &change.after].map(|it| it.as_ref().map(BookingReport::new));
        Self { action: change.action(), after, before, name: change.name().to_owned() }
    }
}

/// The terms of one booking.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BookingReport {
    pub end: Option<Iso>,
    pub nodes: Vec<NodeName>,
    pub note: Option<String>,
    pub start: Iso,
    pub to: Feature,
}

impl BookingReport {
    fn new(booking: &Booking) -> Self {
        Self {
            end: booking.end().map(Iso),
            nodes: booking.nodes().cloned().collect(),
            note: booking.note(),
            start: Iso(booking.start()),
            to: booking.to().clone(),
        }
    }
}

/// `flurm-reserve free --json`
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FreeReport {
    pub count: usize,
    pub end: Option<Iso>,
    /// Why there are no more.
    pub limit: Option<String>,
    pub nodes: Vec<NodeName>,
    pub start: Iso,
    pub warnings: Vec<String>,
}

impl FreeReport {
    pub fn new(free: &Availability) -> Self {
        Self {
            count: free.nodes.len(),
            end: free.end.map(Iso),
            limit: free.limit.as_ref().map(ToString::to_string),
            nodes: free.nodes.clone(),
            start: Iso(free.start),
            warnings: free.warnings.iter().map(ToString::to_string).collect(),
        }
    }
}

/// `flurm-reserve balance --json`
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BalanceReport {
    pub dry_run: bool,
    pub events: Vec<Event>,
    pub failures: Vec<String>,
    pub gaps: Vec<GapReport>,
    pub loans: Vec<LoanReport>,
    pub warnings: Vec<String>,
}

impl BalanceReport {
    pub fn new(pass: &Pass<'_>, dry_run: bool) -> Self {
        let ChangeReport { loans, warnings, .. } =
            ChangeReport::new(pass.fleet.config(), &pass.plan, dry_run, None);
        let failures = pass.failures.iter().map(ToString::to_string).collect();
        Self {
            dry_run,
            events: pass.events().cloned().collect(),
            failures,
            gaps: gaps(&pass.fleet),
            loans,
            warnings,
        }
    }
}

/// `flurm-reserve usage --json`
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UsageReport {
    pub end: Iso,
    pub rows: Vec<UsageRow>,
    pub start: Iso,
}

impl UsageReport {
    pub fn new(period: Range<Timestamp>, rows: Vec<UsageRow>) -> Self {
        Self { end: Iso(period.end), rows, start: Iso(period.start) }
    }
}
