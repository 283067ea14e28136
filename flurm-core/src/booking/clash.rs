//! Whether something else has a claim on a node.

use super::obstacle::Clash;
use super::planner::BookingPlanner;
use crate::Feature;
use crate::fleet::{Loan, Node, Window};

impl BookingPlanner<'_> {
    /// What stands in the way of having `node` at `to` in `window`. The `ignored` loans do not.
    pub(super) fn clash(
        &self,
        node: &Node,
        to: &Feature,
        window: Window,
        ignored: impl Fn(&Loan) -> bool,
    ) -> Option<Clash> {
        let mut others = node.loans.iter().filter(|loan| !ignored(loan));
        let Some(loan) = others.find(|loan| loan.window().overlaps(window)) else {
            return self.fleet.claim(node, to, window).map(Clash::Reserved);
        };
        let to = loan.to.clone();
        Some(match loan.end {
            Some(end) if loan.has_left() => Clash::Lent { to, until: self.local(end) },
            _ => {
                let period = Box::new(loan.window().in_zone(&self.fleet.zone));
                Clash::Booked { to, period, booking: loan.booking().to_owned() }
            }
        })
    }
}
