//! Extends, ends and keeps loans, in whatever phase they are.

use std::collections::BTreeSet;

use super::plan::{Namer, Step};
use super::request::{check_is_loan, invalid};
use super::{Decision, Outcome, Plan, Scene, Selection, refuse};
use crate::fleet::{Goal, Held, Loan, LoanPhase, Node, Window};
use crate::{NodeName, Span, Timestamp, hostlist, printable, trigger};

/// A change to loans.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Amendment {
    /// End this much later.
    ExtendBy(Span),
    /// End no sooner than this.
    ExtendTo(Timestamp),
    /// End the loans that have begun. One that is yet to begin must be named as a booking.
    Return,
    /// End the loans, begun or not.
    Cancel,
    /// Make the loans permanent.
    Keep,
}

type Chosen<'a> = [(&'a Node, &'a Loan)];

impl<'a> Scene<'a> {
    pub(super) fn amend(&self, selection: &Selection, amendment: Amendment) -> Decision<Plan> {
        let chosen = match amendment {
            Amendment::Return => self.begun(selection)?,
            Amendment::Cancel => self.unmistakable(selection)?,
            _ => self.staying(selection)?,
        };
        chosen.iter().try_for_each(|(_, loan)| self.check_access(&loan.to))?;
        let mut plan = match amendment {
            Amendment::Return | Amendment::Cancel => self.end(&chosen)?,
            _ if chosen.is_empty() => return self.nothing_matches(),
            Amendment::ExtendTo(end) if end <= self.fleet.now => {
                return Err(invalid(format!(
                    "{} has passed: give a time to come",
                    self.zone.show(end)
                )));
            }
            Amendment::ExtendTo(end) if chosen.iter().all(|(_, loan)| loan.end > Some(end)) => {
                return refuse(format!(
                    "{} is before the present end: give a later date and time, or use flurm-reserve return",
                    self.zone.show(end)
                ));
            }
            Amendment::ExtendTo(end) => self.extend(&chosen, |_| end)?,
            Amendment::ExtendBy(more) => self.extend_by(&chosen, more)?,
            Amendment::Keep => self.keep(&chosen)?,
        };
        plan.addresses = chosen.iter().map(|(node, _)| node.address().to_owned()).collect();

        let has_loan = |name: &NodeName| chosen.iter().any(|(node, _)| node.name == *name);
        let idle: Vec<_> = selection.nodes.iter().flatten().filter(|it| !has_loan(it)).collect();
        if !idle.is_empty() {
            plan.warnings.push(format!("{}: no such loan, so nothing to do", hostlist::fold(idle)));
        }
        plan.warnings.extend(self.fleet.gaps().iter().map(ToString::to_string));
        Ok(plan)
    }

    /// Nodes that were handed back are taken again only if they are named, or are all there is.
    fn staying(&self, selection: &Selection) -> Decision<Vec<(&'a Node, &'a Loan)>> {
        let mut chosen = self.current(selection)?;
        let stays = |(_, loan): &(&Node, &Loan)| loan.phase != LoanPhase::Returning;
        if selection.nodes.is_none() && chosen.iter().any(stays) {
            chosen.retain(stays);
        }
        Ok(chosen)
    }

    /// A booking that lends the node on from its borrower would go with the borrower's record.
    fn check_nothing_follows(&self, node: &Node, chosen: &Chosen<'_>) -> Decision<()> {
        let home = node.home.as_ref().and_then(|home| self.fleet.cluster_of(home));
        let is_onward = |loan: &&Loan| {
            let is_away = |held: &Held| home.is_some_and(|home| home.id != held.cluster);
            !self.has_begun(loan) && loan.asking.iter().any(is_away)
        };
        let mut onward = node.loans.iter().filter(is_onward);
        match onward.find(|loan| chosen.iter().all(|(_, own)| own != loan)) {
            Some(loan) => refuse(format!(
                "{} is booked to go on from here to {} ({}): cancel that first, and book it again after",
                node.name,
                loan.to,
                printable(loan.booking())
            )),
            None => Ok(()),
        }
    }

    /// Typed once too often, `return` must not take next week's booking with it.
    fn begun(&self, selection: &Selection) -> Decision<Vec<(&'a Node, &'a Loan)>> {
        let found = self.matches(selection)?.into_iter();
        let all = found.flat_map(|(node, loans)| loans.into_iter().map(move |loan| (node, loan)));
        let is_meant = |(node, loan): &(&Node, &Loan)| {
            let is_queued = loan.phase == LoanPhase::Booked && node.phase == LoanPhase::Returning;
            selection.booking.is_some() || (self.has_begun(loan) && !is_queued)
        };
        let (meant, later): (Vec<_>, Vec<_>) = all.partition(is_meant);
        match later.first().filter(|_| meant.is_empty()) {
            Some((node, loan)) => refuse(format!(
                "the loan of {} to {} has not begun: to call it off, use flurm-reserve cancel",
                node.name, loan.to
            )),
            None => Ok(meant),
        }
    }

    fn end(&self, chosen: &Chosen<'_>) -> Decision<Plan> {
        let now = self.fleet.now;
        let mut plan = Plan::default();
        for (node, loan) in chosen {
            if loan.has_left() && loan.end.is_none() {
                return refuse(format!(
                    "{} has already left for {} for good: once it is there, move it back with --permanent",
                    node.name, loan.to
                ));
            }
            if loan.has_left() {
                self.check_nothing_follows(node, chosen)?;
            }
            // The return trigger first: it alone brings the node home, which then tidies the rest.
            plan.steps.extend(self.move_return(loan, now));
            plan.steps.extend(loan.asking.iter().map(Step::delete));
            let outcome = if loan.has_left() { Outcome::Returning } else { Outcome::Cancelled };
            let end = loan.end.map(|end| if loan.has_left() { end.min(now) } else { end });
            let phase = if loan.has_left() { LoanPhase::Returning } else { loan.phase };
            plan.loans.push((Loan { end, phase, ..(*loan).clone() }, outcome));

            let is_awaited = plan.goals.iter().any(|goal| *goal.node() == node.name);
            if self.has_begun(loan) && !is_awaited {
                plan.goals.push(if loan.has_left() { Goal::home(node) } else { Goal::stay(node) });
            }
        }
        Ok(plan)
    }

    fn extend_by(&self, chosen: &Chosen<'_>, more: Span) -> Decision<Plan> {
        // An interrupted run has moved the end of some notes, but not their return triggers.
        let half_done = |(_, loan): &(&Node, &Loan)| {
            let goal = loan.end? + more;
            loan.asking.iter().any(|held| held.trigger.end == Some(goal)).then_some(goal)
        };
        let goals: BTreeSet<_> = chosen.iter().filter_map(half_done).collect();
        self.extend(
            chosen,
            |end| if goals.contains(&end) { end } else { end.max(self.fleet.now) + more },
        )
    }

    fn extend(
        &self,
        chosen: &Chosen<'_>,
        later: impl Fn(Timestamp) -> Timestamp,
    ) -> Decision<Plan> {
        let mut plan = Plan::default();
        let mut returns = Vec::new();
        for (node, loan) in chosen {
            let Some(old) = loan.end else {
                return refuse(format!(
                    "{} moves to {} for good: it has no end",
                    node.name, loan.to
                ));
            };
            self.check_can_stay(node, loan)?;
            let end = later(old).max(old);
            let extended = Loan { end: Some(end), ..(*loan).clone() };
            if end > old {
                loan.asking.iter().try_for_each(|held| check_is_loan(held.trigger.start, end))?;
                check_is_loan(loan.start, end)?;
                self.check_length(&loan.to, extended.window())?;
                plan.old_ends.insert(node.name.clone(), old);
            }
            let too_short =
                loan.asking.iter().filter(|it| it.trigger.end.is_some_and(|it| it < end));
            plan.steps.extend(too_short.map(|held| Step::set_end(held, end)));
            returns.extend(self.move_return(loan, end));
            plan.goals.push(Goal::arrival(&extended));
            plan.loans
                .push((extended, if end > old { Outcome::Extended } else { Outcome::Unchanged }));
        }
        self.confirm_extension(&plan)?;
        // Slurm guards only the asking triggers, so they all go first, while all can be undone.
        returns.sort_by_key(|step| step.undo.is_none());
        plan.steps.append(&mut returns);
        Ok(plan)
    }

    /// The longer loans clash with nothing, and keep to the policy, from now on.
    pub(super) fn confirm_extension(&self, plan: &Plan) -> Decision<()> {
        let mut longer = Vec::new();
        for (loan, _) in plan.loans.iter().filter(|(_, outcome)| *outcome == Outcome::Extended) {
            let rest = Loan { start: loan.start.max(self.fleet.now), ..loan.clone() };
            let old_end = plan.old_ends.get(&loan.node);
            let added = old_end.map_or(rest.window(), |end| rest.window().rest(*end));
            let is_own = |it: &Loan| it.has_left() || it.reservation() == loan.reservation();
            let node = self.fleet.node(&loan.node);
            if let Some(clash) = node.and_then(|it| self.clash(it, &loan.to, added, is_own)) {
                return refuse(format!("cannot extend the loan of {}: it is {clash}", loan.node));
            }
            longer.push(rest);
        }
        self.check_numbers(&longer)
    }

    fn check_can_stay(&self, node: &Node, loan: &Loan) -> Decision<()> {
        if loan.phase == LoanPhase::Returning && node.place.is_none() {
            return refuse(format!(
                "{} has already left {} for home: book it again",
                node.name, loan.to
            ));
        }
        // Only its home knows who has it next.
        let home = node.home.as_ref().and_then(|home| self.fleet.cluster_of(home));
        home.map_or(Ok(()), |home| self.fleet.view(&home.id).map(drop)).map_err(Into::into)
    }

    /// The writes that leave a loan that has a return trigger with one that starts at `end`.
    fn move_return(&self, loan: &Loan, end: Timestamp) -> Vec<Step> {
        let now = self.fleet.now;
        let Some(first) = loan.returns.first() else { return Vec::new() };
        if end <= now {
            let is_due = first.trigger.start <= now;
            return if is_due { Vec::new() } else { vec![Step::set_start(first, now, now)] };
        }
        let movable = loan.returns.iter().find(|held| held.trigger.start > now);
        let place = match movable {
            Some(held) if held.trigger.start == end => None,
            Some(held) => Some(Step::set_start(held, end, now)),
            None => Some(replacement(loan, first, end)),
        };
        let others = loan.returns.iter().filter(|held| Some(*held) != movable);
        place.into_iter().chain(others.map(Step::delete)).collect()
    }

    /// Gives the plan's new ends to return triggers that were made while it was carried out.
    pub(super) fn catch_up(&self, plan: &Plan) -> Vec<Step> {
        let raced =
            plan.loans.iter().filter(|(loan, _)| loan.returns.is_empty() && self.has_begun(loan));
        let steps = raced.filter_map(|(before, outcome)| {
            let loan = self.fleet.node(&before.node)?.away().filter(|it| it.to == before.to)?;
            match outcome {
                Outcome::Extended => Some(self.move_return(loan, before.end?)),
                Outcome::Returning | Outcome::Cancelled if loan.start >= before.start => {
                    Some(self.move_return(loan, self.fleet.now))
                }
                _ => None,
            }
        });
        steps.flatten().collect()
    }

    fn keep(&self, chosen: &Chosen<'_>) -> Decision<Plan> {
        let mut plan = Plan::default();
        let (mut namer, mut deletions) = (Namer::new(*self), Vec::new());
        for (node, loan) in chosen {
            self.check_may_keep(&loan.to)?;
            self.check_can_stay(node, loan)?;
            let window = Window { start: loan.start.max(self.fleet.now), end: None };
            let is_twin =
                |it: &Loan| it.to == loan.to && it.end.is_none() && it.start <= window.start;
            let is_own = |it: &Loan| it == *loan || it.has_left() || is_twin(it);
            if let Some(clash) = self.clash(node, &loan.to, window, is_own) {
                return refuse(format!(
                    "cannot keep {}: it is {clash}; cancel that first",
                    node.name
                ));
            }
            let kept = node.loans.iter().find(|it| is_twin(it)).cloned().unwrap_or_else(|| {
                let asked_in =
                    loan.asking.first().filter(|_| !loan.has_left()).map(|it| &it.cluster);
                let there = self.fleet.cluster_of(&loan.to).map(|it| &it.id);
                let source = asked_in.or(there).unwrap_or(&node.cluster);
                let (kept, step) = namer.trigger(source, &node.name, &loan.to, window);
                plan.steps.push(step);
                kept
            });
            if !loan.has_left() && loan.end.is_some() {
                deletions.extend(loan.asking.iter().map(Step::delete));
            }
            plan.goals.push(Goal::arrival(&kept));
            plan.loans
                .push((kept, if loan.end.is_some() { Outcome::Kept } else { Outcome::Unchanged }));
        }
        self.check_numbers(&plan.loans.iter().map(|(loan, _)| loan.clone()).collect::<Vec<_>>())?;
        plan.steps.append(&mut deletions);
        Ok(plan)
    }
}

/// A return trigger in place of one that has begun. Its name still says when the loan began.
fn replacement(loan: &Loan, begun: &Held, end: Timestamp) -> Step {
    let stamps = loan.returns.iter().filter_map(|held| trigger::return_stamp(&held.trigger));
    let stamp = stamps.max().unwrap_or(loan.start) + Span::from_secs(1);
    let new =
        trigger::return_reservation(&begun.cluster, &loan.node, &begun.trigger.to, end, stamp);
    Step::create(&begun.cluster, new)
}
