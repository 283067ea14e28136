//! Puts sound nodes in the place of booked ones that cannot go.

use std::collections::BTreeSet;

use super::candidate::JobEnds;
use super::error::{BookingResult, refuse};
use super::hardware::{Constraint, GresWish};
use super::invalid::SHORTEST_LOAN;
use super::plan::{Outcome, Plan, PlannedWrite, new_trigger};
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::request::{End, Request, Start, Wanted};
use super::select::Selection;
use super::warning::PlanWarning;
use crate::fleet::{Fleet, Goal, Loan, Node};
use crate::slurm::DISKLESS_FEATURE;

impl<'a> BookingPlanner<'a> {
    /// The selected loans whose nodes will not leave without a person.
    pub(super) fn unfit_loans(
        &self,
        selection: &Selection,
    ) -> BookingResult<Vec<(&'a Node, &'a Loan)>> {
        let is_all = *selection == Selection::default();
        let found = match is_all {
            true => self.fleet.nodes().map(|it| (it, it.loans.iter().collect())).collect(),
            false => self.matches(selection)?,
        };
        let mut unfit = Vec::new();
        for (node, loans) in found {
            let is_meant = |loan: &&Loan| {
                !is_all || (loan.is_for_any_node() && self.check_access(&loan.to).is_ok())
            };
            let has_time_left =
                |loan: &&Loan| loan.end.is_none_or(|end| end - self.fleet.now > SHORTEST_LOAN);
            let loans = loans.into_iter().filter(is_meant).filter(has_time_left);
            for loan in loans.filter(|loan| self.fleet.cannot_go(node, loan)) {
                self.check_access(&loan.to)?;
                unfit.push((node, loan));
            }
        }
        Ok(unfit)
    }

    /// Plans the spares. The planner's own fleet must be `before` without the `unfit` loans.
    pub(super) fn replace(
        &self,
        before: &Fleet<'_>,
        unfit: &[(&Node, &Loan)],
        job_ends: &JobEnds,
    ) -> BookingResult<Plan> {
        let (mut plan, mut dropped) = (Plan::default(), Vec::new());
        let mut taken: BTreeSet<_> = unfit.iter().map(|(node, _)| &node.name).collect();
        let mut names: BTreeSet<_> = before.reservation_names().map(str::to_owned).collect();
        for (node, old) in unfit {
            let spare = self
                .request_for_spare(node, old)
                .and_then(|it| self.pick_one(&it, job_ends, &taken));
            let name = (0..u32::MAX).map(|index| format!("{}_{index}", old.booking()));
            let name = { name }.find(|name| !names.contains(name));
            let Some(((spare, source), name)) = spare.zip(name) else {
                plan.warnings.push(PlanWarning::NoSpare(node.name.clone()));
                continue;
            };
            taken.insert(&spare.name);
            names.insert(name.clone());
            let (window, comment) = (old.window().rest(self.fleet.now), old.comment());
            let (new, write) = new_trigger(name, source, &spare.name, &old.to, window, comment);
            plan.goals.push(Goal::arrival(&new));
            plan.addresses.extend([spare.address().to_owned(), node.address().to_owned()]);
            plan.loans.extend([(new, Outcome::Booked), ((*old).clone(), Outcome::Cancelled)]);
            plan.writes.push(write);
            dropped.extend(old.asking.iter().map(PlannedWrite::delete));
        }
        if plan.loans.is_empty() {
            let nodes = unfit.iter().map(|(node, _)| node.name.clone());
            return refuse(Refusal::NoSpares(nodes.collect()));
        }
        self.confirm(&plan)?;
        plan.writes.append(&mut dropped);
        Ok(plan)
    }

    /// Slurm does not keep what the booking asked for, so the spare must have all that `node` has.
    fn request_for_spare(&self, node: &Node, loan: &Loan) -> Option<Request> {
        let is_hardware =
            |it: &&String| self.fleet.config.place(it).is_none() && *it != DISKLESS_FEATURE;
        let hardware = node.record.features.iter().filter(is_hardware);
        let wanted = Wanted::Any(1, vec![node.home.clone()?]);
        Some(Request {
            start: Start::At(loan.start),
            constraint: Some(Constraint::all_of(hardware.cloned().collect())),
            gres: node.record.gres.iter().filter_map(|it| GresWish::read(it)).collect(),
            ..Request::new(loan.to.clone(), wanted, loan.end.map_or(End::Never, End::At))
        })
    }
}
