//! Bookings come first: loans that queues have drawn make way for them.

use super::draft::Draft;
use super::error::{BookingError, BookingResult};
use super::invalid::SHORTEST_LOAN;
use super::plan::Plan;
use super::planner::BookingPlanner;
use crate::fleet::{Loan, LoanPhase, Node, Window};

impl Draft<'_> {
    /// Plans something for the time `window`. If nodes are short, it first ends as few of those
    /// loans as it must.
    pub(super) fn ahead_of_queues(
        &mut self,
        window: Window,
        plan: impl Fn(&mut Self) -> BookingResult<Plan>,
    ) -> BookingResult<Plan> {
        let shortage = match plan(self) {
            Err(BookingError::Refused(refusal)) if refusal.is_a_shortage() => refusal,
            outcome => return outcome,
        };
        let mut cuts = self.planner().cuts_before(window);
        if cuts.is_empty() {
            return Err(shortage.into());
        }
        let at_best = self.on_trial(|draft| {
            cuts.iter().for_each(|cut| draft.suppose(cut));
            plan(draft)
        })?;
        let is_taken = |(cut, _): &(Loan, _)| at_best.loans.iter().any(|it| it.0.node == cut.node);
        cuts.sort_by_key(|cut| !cut.loans.iter().any(is_taken));
        self.on_trial(|draft| {
            let mut whole = Plan::default();
            for cut in cuts {
                draft.suppose(&cut);
                whole.append(cut);
                if let Ok(rest) = plan(draft) {
                    whole.append(rest);
                    return Ok(whole);
                }
            }
            Err(shortage.into())
        })
    }
}

impl BookingPlanner<'_> {
    /// A plan for each drawn loan that lasts into `window`, which has its node home by then.
    /// Nodes without jobs come first.
    fn cuts_before(&self, window: Window) -> Vec<Plan> {
        let is_drawn = |loan: &&Loan| loan.is_on_demand() && loan.phase != LoanPhase::Returning;
        let mut drawn = self.with_nodes(self.fleet.loans().filter(is_drawn));
        drawn.sort_by_key(|(node, loan)| (loan.has_left(), node.record.is_busy()));
        let cut = |&(node, loan): &(&Node, &Loan)| {
            let end = window.start - self.way_home(node);
            let plan = match end > self.fleet.now + SHORTEST_LOAN {
                _ if loan.end <= Some(end) => return None,
                true => self.shorten(&[(node, loan)], end),
                false => self.release(&[(node, loan)]),
            };
            Some(Plan { goals: Vec::new(), ..plan.ok()? })
        };
        drawn.iter().filter_map(cut).collect()
    }
}
