//! A stretch of time.

use crate::{Timestamp, Zone};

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

    pub(crate) fn show(self, zone: &Zone) -> String {
        let end = self.end.map_or("on".into(), |end| format!("to {}", zone.show(end)));
        format!("from {} {end}", zone.show(self.start))
    }
}
