//! A reservation, as a controller shows it.

use super::SLOT_PREFIX;
use crate::{NodeName, Span, Timestamp};

/// A reservation, ours or not.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reservation {
    /// Any text at all.
    pub name: String,
    /// When it begins.
    pub start: Timestamp,
    /// When it ends, if it does.
    pub end: Option<Timestamp>,
    /// The nodes in it.
    pub nodes: Vec<NodeName>,
    /// Whether Slurm lets it share nodes with others (`OVERLAP` or `MAINT`).
    pub overlaps: bool,
    /// Its comment. Slurm 22.05 has none, and drops it.
    pub comment: Option<String>,
}

impl Reservation {
    /// A reservation that overlaps nothing and has no comment.
    pub fn new(
        name: String,
        nodes: Vec<NodeName>,
        start: Timestamp,
        end: Option<Timestamp>,
    ) -> Self {
        Self { name, start, end, nodes, overlaps: false, comment: None }
    }

    /// Whether it has no end, or lasts 365 days or more.
    pub fn is_endless(&self) -> bool {
        self.end.is_none_or(|end| end - self.start >= Span::YEAR)
    }

    pub(crate) fn is_slot(&self) -> bool {
        self.name.strip_prefix(SLOT_PREFIX).is_some_and(|index| index.parse::<u32>().is_ok())
    }

    /// Whether it has ended. Slurm lists such a reservation for up to 30 s more.
    pub fn is_over(&self, now: Timestamp) -> bool {
        self.end.is_some_and(|end| end <= now)
    }
}
