//! Whether something else has a claim on a node.

use super::obstacle::Clash;
use super::planner::BookingPlanner;
use crate::fleet::{Loan, Node, Window};
use crate::{Feature, Span};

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
        let Some(loan) = others.find(|loan| self.claimed_window(node, loan).overlaps(window))
        else {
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

    /// A loan that must be ready on time also needs the time in which its node comes home.
    fn claimed_window(&self, node: &Node, loan: &Loan) -> Window {
        match loan.ready_by().is_some() && !loan.has_left() {
            true => Window { start: loan.start - self.way_home(node), ..loan.window() },
            false => loan.window(),
        }
    }

    /// How long the node takes to come home.
    pub(super) fn way_home(&self, node: &Node) -> Span {
        node.home.as_ref().map_or(Span::ZERO, |home| self.fleet.config.lead_time(home))
    }
}
