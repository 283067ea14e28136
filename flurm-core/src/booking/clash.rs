//! Whether something else has a claim on a node.

use super::Scene;
use crate::fleet::{Loan, Node};
use crate::trigger::Trigger;
use crate::{Timestamp, printable};

/// A stretch of time. With no end, it lasts for good.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    pub(super) start: Timestamp,
    pub(super) end: Option<Timestamp>,
}

impl Window {
    pub(super) fn of(loan: &Loan) -> Self {
        Self { start: loan.start, end: loan.end }
    }

    pub(super) fn contains(self, time: Timestamp) -> bool {
        self.start <= time && self.end.is_none_or(|end| time < end)
    }

    fn overlaps(self, other: Self) -> bool {
        self.contains(other.start) || other.contains(self.start)
    }
}

impl Scene<'_> {
    /// What stands in the way of having `node` in `window`, the loans that are `excused` apart.
    pub(super) fn clash(
        &self,
        node: &Node,
        window: Window,
        excused: impl Fn(&Loan) -> bool,
    ) -> Option<String> {
        let mut others = node.loans.iter().filter(|loan| !excused(loan));
        if let Some(loan) = others.find(|loan| Window::of(loan).overlaps(window)) {
            let (to, booking) = (&loan.to, printable(loan.booking()));
            return Some(match loan.end {
                Some(end) if loan.has_left() => {
                    format!("lent to {to} until {}", self.zone.show(end))
                }
                _ => format!("booked for {to} {} ({booking})", self.during(Window::of(loan))),
            });
        }
        let home = self.fleet.cluster_of(node.home.as_ref()?)?;
        self.fleet.view(&home.id).ok()?.reservations_of(&node.name).find_map(|it| {
            let theirs = Window { start: it.start, end: it.end };
            let in_the_way = !it.overlaps && theirs.overlaps(window);
            (in_the_way && Trigger::read(it, self.fleet.config).is_none()).then(|| {
                format!("in the reservation '{}' {}", printable(&it.name), self.during(theirs))
            })
        })
    }

    fn during(&self, window: Window) -> String {
        let end = window.end.map_or("on".into(), |end| format!("to {}", self.zone.show(end)));
        format!("from {} {end}", self.zone.show(window.start))
    }
}
