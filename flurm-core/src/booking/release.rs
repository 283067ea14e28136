//! Ends loans, now or sooner than booked.

use std::collections::BTreeSet;

use super::error::{BookingResult, refuse};
use super::plan::{Outcome, Plan, PlannedWrite};
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::select::Chosen;
use crate::Timestamp;
use crate::fleet::{ClusterTrigger, Goal, Loan, LoanPhase, Node};

impl<'a> BookingPlanner<'a> {
    /// Each of these loans with its node.
    pub(super) fn with_nodes<'l>(
        &self,
        loans: impl IntoIterator<Item = &'l Loan>,
    ) -> Vec<(&'a Node, &'l Loan)> {
        loans.into_iter().filter_map(|loan| Some((self.fleet.node(&loan.node)?, loan))).collect()
    }

    /// Ends loans now. For those that have not begun, this can be undone.
    pub(super) fn release(&self, chosen: &Chosen<'_>) -> BookingResult<Plan> {
        let (begun, later): (Vec<_>, Vec<_>) = chosen.iter().partition(|it| self.has_begun(it.1));
        let mut plan = self.end(&begun)?;
        for (_, loan) in later {
            plan.writes.extend(loan.asking.iter().map(PlannedWrite::lift));
            plan.loans.push((loan.clone(), Outcome::Cancelled));
        }
        plan.addresses = addresses(chosen);
        Ok(plan)
    }

    pub(super) fn end(&self, chosen: &Chosen<'_>) -> BookingResult<Plan> {
        let now = self.fleet.now;
        let (mut plan, mut awaited) = (Plan::default(), BTreeSet::new());
        for (node, loan) in chosen {
            self.check_can_come_home(node, loan, chosen)?;
            // The return trigger goes first. If the rest fails, the node still comes home and tidies up.
            plan.writes.extend(self.move_return(loan, now));
            plan.writes.extend(loan.asking.iter().map(PlannedWrite::delete));
            let outcome = if loan.has_left() { Outcome::Returning } else { Outcome::Cancelled };
            let end = loan.end.map(|end| if loan.has_left() { end.min(now) } else { end });
            let phase = if loan.has_left() { LoanPhase::Returning } else { loan.phase };
            plan.loans.push((Loan { end, phase, ..(*loan).clone() }, outcome));

            if self.has_begun(loan) && awaited.insert(&node.name) {
                plan.goals.push(if loan.has_left() { Goal::home(node) } else { Goal::stay(node) });
            }
        }
        Ok(plan)
    }

    /// Has loans end at a time to come, which is before their present end.
    pub(super) fn shorten(&self, chosen: &Chosen<'_>, end: Timestamp) -> BookingResult<Plan> {
        let mut plan = Plan { addresses: addresses(chosen), ..Plan::default() };
        for (node, loan) in chosen {
            self.check_can_come_home(node, loan, chosen)?;
            plan.writes.extend(self.move_return(loan, end));
            plan.writes.extend(loan.asking.iter().map(|held| PlannedWrite::set_end(held, end)));
            plan.loans.push((Loan { end: Some(end), ..(*loan).clone() }, Outcome::Shortened));
        }
        Ok(plan)
    }

    /// Refuses also a node that is booked to go on from its borrower. That booking is in the
    /// borrower's cluster, and would be lost when the node leaves.
    fn check_can_come_home(
        &self,
        node: &Node,
        loan: &Loan,
        chosen: &Chosen<'_>,
    ) -> BookingResult<()> {
        if !loan.has_left() {
            return Ok(());
        }
        if loan.end.is_none() {
            return refuse(Refusal::LeftForGood { node: node.name.clone(), to: loan.to.clone() });
        }
        let home = node.home.as_ref().and_then(|home| self.fleet.cluster_of(home));
        let is_onward = |loan: &&Loan| {
            let is_away = |held: &ClusterTrigger| home.is_some_and(|home| home.id != held.cluster);
            !self.has_begun(loan) && loan.asking.iter().any(is_away)
        };
        let mut onward = node.loans.iter().filter(is_onward);
        match onward.find(|loan| chosen.iter().all(|(_, own)| own != loan)) {
            Some(loan) => refuse(Refusal::BookedOnward {
                node: node.name.clone(),
                to: loan.to.clone(),
                booking: loan.booking().to_owned(),
            }),
            None => Ok(()),
        }
    }
}

/// The hosts to wake.
pub(super) fn addresses(chosen: &Chosen<'_>) -> Vec<String> {
    chosen.iter().map(|(node, _)| node.address().to_owned()).collect()
}
