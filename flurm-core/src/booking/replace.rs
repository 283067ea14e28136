//! Puts sound nodes in the place of booked ones that cannot go.

use std::collections::BTreeSet;

use super::pick::Jobs;
use super::plan::{Step, new_trigger};
use super::request::SHORTEST_LOAN;
use super::{Constraint, Decision, Desk, End, GresWish, Outcome, Plan, Request, Scene, Selection};
use super::{Start, Wanted, refuse};
use crate::fleet::{Fleet, Goal, Loan, Node};

impl<'a> Desk<'a> {
    /// What [`Desk::replace`] would do.
    pub fn plan_replacement(&self, selection: &Selection) -> Decision<Plan> {
        let fleet = self.fleet();
        let unfit = self.scene(&fleet).unfit_loans(selection)?;
        if unfit.is_empty() {
            return Ok(Plan::default());
        }
        let old: Vec<_> = unfit.iter().map(|(_, loan)| loan.reservation()).collect();
        let without = self.observer().observe(&old, |_| true);
        let plan = self.scene(&without).replace(&fleet, &unfit, &self.jobs(&without)?)?;
        self.with_wake_jobs(&without, plan)
    }

    /// Books a like node for each booked one that needs a person, and calls that one off.
    ///
    /// An empty selection means the bookings that asked for any nodes, and not for named ones.
    pub fn replace(&self, selection: &Selection) -> Decision<Plan> {
        let plan = self.plan_replacement(selection)?;
        if plan.steps.is_empty() {
            return Ok(plan);
        }
        let (made, dropped) = plan.steps.split_at(plan.undoable_steps());
        self.execute(made)?;
        let both: Vec<_> = plan.loans.iter().map(|(loan, _)| loan.reservation()).collect();
        let fleet = self.observer().observe(&both, |_| false);
        self.scene(&fleet).confirm(&plan).map_err(|error| self.undo(made, error))?;
        self.execute(dropped)?;
        self.take_precautions(&plan);
        Ok(plan)
    }
}

impl<'a> Scene<'a> {
    fn unfit_loans(&self, selection: &Selection) -> Decision<Vec<(&'a Node, &'a Loan)>> {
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

    /// This scene's fleet is the one `before`, without the `unfit` loans.
    fn replace(&self, before: &Fleet<'_>, unfit: &[(&Node, &Loan)], jobs: &Jobs) -> Decision<Plan> {
        let (mut plan, mut dropped) = (Plan::default(), Vec::new());
        let mut taken: BTreeSet<_> = unfit.iter().map(|(node, _)| node.name.clone()).collect();
        let existing = before.views.iter().flat_map(|view| &view.reservations);
        let mut names: BTreeSet<_> = existing.map(|it| it.name.clone()).collect();
        for (node, old) in unfit {
            let spare = self.like(node, old).and_then(|it| self.pick_one(&it, jobs, &taken));
            let name = (0..u32::MAX).map(|index| format!("{}_{index}", old.booking()));
            let name = { name }.find(|name| !names.contains(name));
            let Some(((spare, source), name)) = spare.zip(name) else {
                plan.warnings.push(format!("{}: no sound node like it is free", node.name));
                continue;
            };
            taken.insert(spare.name.clone());
            names.insert(name.clone());
            let (window, comment) = (old.window().rest(self.fleet.now), old.comment());
            let (new, step) = new_trigger(name, source, &spare.name, &old.to, window, comment);
            plan.goals.push(Goal::arrival(&new));
            plan.addresses.extend([spare.address().to_owned(), node.address().to_owned()]);
            plan.loans.extend([(new, Outcome::Booked), ((*old).clone(), Outcome::Cancelled)]);
            plan.steps.push(step);
            dropped.extend(old.asking.iter().map(Step::delete));
        }
        if plan.loans.is_empty() {
            return refuse(format!("nothing was replaced\n  {}", plan.warnings.join("\n  ")));
        }
        self.confirm(&plan)?;
        plan.steps.append(&mut dropped);
        Ok(plan)
    }

    /// Slurm does not keep what the booking asked for, so the spare must have all that `node` has.
    fn like(&self, node: &Node, loan: &Loan) -> Option<Request> {
        let hardware =
            node.record.features.iter().filter(|it| self.fleet.config.place(it).is_none());
        let wanted = Wanted::Any(1, vec![node.home.clone()?]);
        Some(Request {
            start: Start::At(loan.start),
            constraint: Some(Constraint::all_of(hardware.cloned().collect())),
            gres: node.record.gres.iter().filter_map(|it| GresWish::read(it)).collect(),
            ..Request::new(loan.to.clone(), wanted, loan.end.map_or(End::Never, End::At))
        })
    }
}
