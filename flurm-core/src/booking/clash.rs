//! Whether something else has a claim on a node.

use super::Scene;
use crate::fleet::{Loan, Node, Window};
use crate::{Feature, printable};

impl Scene<'_> {
    /// What stands in the way of having `node` at `to` in `window`, the `excused` loans apart.
    pub(super) fn clash(
        &self,
        node: &Node,
        to: &Feature,
        window: Window,
        excused: impl Fn(&Loan) -> bool,
    ) -> Option<String> {
        let mut others = node.loans.iter().filter(|loan| !excused(loan));
        let Some(loan) = others.find(|loan| loan.window().overlaps(window)) else {
            return self.fleet.claim(node, to, window).map(|claim| format!("in {claim}"));
        };
        let (to, booking) = (&loan.to, printable(loan.booking()));
        Some(match loan.end {
            Some(end) if loan.has_left() => format!("lent to {to} until {}", self.zone.show(end)),
            _ => format!("booked for {to} {} ({booking})", loan.window().show(self.zone)),
        })
    }
}
