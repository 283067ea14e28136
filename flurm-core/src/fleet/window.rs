//! A stretch of time.

use std::fmt;

use crate::{LocalTime, Timestamp, Zone};

/// With no end, it lasts for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) start: Timestamp,
    pub(crate) end: Option<Timestamp>,
}

impl Window {
    pub(crate) fn contains(self, time: Timestamp) -> bool {
        self.start <= time && self.end.is_none_or(|end| time < end)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.contains(other.start) || other.contains(self.start)
    }

    /// What is left of it at `time`.
    pub(crate) fn rest(self, time: Timestamp) -> Self {
        Self { start: self.start.max(time), ..self }
    }

    pub(crate) fn in_zone(self, zone: &Zone) -> Period {
        Period { start: zone.at(self.start), end: self.end.map(|end| zone.at(end)) }
    }
}

/// A stretch of time in the site's time zone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Period {
    /// When it begins.
    pub start: LocalTime,
    /// When it ends, if it does.
    pub end: Option<LocalTime>,
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.end {
            Some(end) => write!(f, "from {} to {end}", self.start),
            None => write!(f, "from {} on", self.start),
        }
    }
}
