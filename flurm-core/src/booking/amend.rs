//! Extends, ends and keeps loans, in whatever phase they are.

use std::collections::BTreeSet;

use super::error::{BookingResult, refuse};
use super::invalid::InvalidRequest;
use super::naming::{Names, TriggerNamer};
use super::plan::{Outcome, Plan, PlannedWrite, new_trigger};
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::release::addresses;
use super::request::check_under_a_year;
use super::select::{Chosen, Selection};
use super::warning::PlanWarning;
use crate::fleet::{ClusterTrigger, Goal, Loan, LoanPhase, Node, Window};
use crate::slurm::Origin;
use crate::trigger::{self, Label};
use crate::{Span, Timestamp};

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

impl<'a> BookingPlanner<'a> {
    pub(super) fn amend(
        &self,
        selection: &Selection,
        amendment: Amendment,
        names: &mut Names,
    ) -> BookingResult<Plan> {
        let chosen = match amendment {
            Amendment::Return => self.begun(selection)?,
            Amendment::Cancel => self.of_one_booking(selection)?,
            _ => self.staying(selection)?,
        };
        chosen.iter().try_for_each(|(_, loan)| self.check_access(&loan.to))?;
        let mut plan = match amendment {
            Amendment::Return | Amendment::Cancel => self.end(&chosen)?,
            _ if chosen.is_empty() => return self.nothing_matches(),
            Amendment::ExtendTo(end) if end <= self.fleet.now => {
                return Err(InvalidRequest::InThePast(self.local(end)).into());
            }
            Amendment::ExtendTo(end) if chosen.iter().all(|(_, loan)| loan.end > Some(end)) => {
                return refuse(Refusal::WouldShorten(self.local(end)));
            }
            Amendment::ExtendTo(end) => self.extend(&chosen, |_| end)?,
            Amendment::ExtendBy(more) => self.extend_by(&chosen, more)?,
            Amendment::Keep => self.keep(&chosen, names)?,
        };
        plan.addresses = addresses(&chosen);

        let with_loans: BTreeSet<_> = chosen.iter().map(|(node, _)| &node.name).collect();
        let idle = selection.nodes.iter().flatten().filter(|it| !with_loans.contains(it));
        let idle: Vec<_> = idle.cloned().collect();
        plan.warnings.extend((!idle.is_empty()).then_some(PlanWarning::NoSuchLoan(idle)));
        plan.warnings.extend(self.fleet.gaps().iter().cloned().map(PlanWarning::Gap));
        Ok(plan)
    }

    /// The loans to extend or keep. Those that are returning count only if their nodes are named,
    /// or if there are no others.
    fn staying(&self, selection: &Selection) -> BookingResult<Vec<(&'a Node, &'a Loan)>> {
        let mut chosen = self.current(selection)?;
        let stays = |(_, loan): &(&Node, &Loan)| loan.phase != LoanPhase::Returning;
        if selection.nodes.is_none() && chosen.iter().any(stays) {
            chosen.retain(stays);
        }
        Ok(chosen)
    }

    /// The loans to return. Later bookings are left out unless named, so that a second `return`
    /// does not cancel next week's.
    fn begun(&self, selection: &Selection) -> BookingResult<Vec<(&'a Node, &'a Loan)>> {
        let found = self.matches(selection)?.into_iter();
        let all = found.flat_map(|(node, loans)| loans.into_iter().map(move |loan| (node, loan)));
        let is_meant = |(node, loan): &(&Node, &Loan)| {
            let is_queued = loan.phase == LoanPhase::Booked && node.phase == LoanPhase::Returning;
            selection.booking.is_some() || (self.has_begun(loan) && !is_queued)
        };
        let (meant, later): (Vec<_>, Vec<_>) = all.partition(is_meant);
        match later.first().filter(|_| meant.is_empty()) {
            Some((node, loan)) => {
                refuse(Refusal::NotBegun { node: node.name.clone(), to: loan.to.clone() })
            }
            None => Ok(meant),
        }
    }

    fn extend_by(&self, chosen: &Chosen<'_>, more: Span) -> BookingResult<Plan> {
        // An interrupted run may have extended some triggers at home and not yet the return
        // triggers. Their new ends tell which loans it has finished, so none is extended twice.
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

    pub(super) fn extend(
        &self,
        chosen: &Chosen<'_>,
        later: impl Fn(Timestamp) -> Timestamp,
    ) -> BookingResult<Plan> {
        let mut plan = Plan::default();
        let mut returns = Vec::new();
        for (node, loan) in chosen {
            let Some(old) = loan.end else {
                return refuse(Refusal::HasNoEnd { node: node.name.clone(), to: loan.to.clone() });
            };
            self.check_can_stay(node, loan)?;
            let end = later(old).max(old);
            let extended = Loan { end: Some(end), ..(*loan).clone() };
            if end > old {
                loan.asking
                    .iter()
                    .try_for_each(|held| check_under_a_year(held.trigger.start, end))?;
                check_under_a_year(loan.start, end)?;
                self.check_length(&loan.to, extended.window())?;
                plan.old_ends.insert(loan.reservation().to_owned(), old);
            }
            let too_short =
                loan.asking.iter().filter(|it| it.trigger.end.is_some_and(|it| it < end));
            plan.writes.extend(too_short.map(|held| PlannedWrite::set_end(held, end)));
            returns.extend(self.move_return(loan, end));
            plan.goals.push(Goal::arrival(&extended));
            plan.loans
                .push((extended, if end > old { Outcome::Extended } else { Outcome::Unchanged }));
        }
        self.confirm_extension(&plan)?;
        // Slurm may refuse to extend a trigger that asks for a loan, but never a return trigger.
        // So the former go first, while everything can still be undone.
        returns.sort_by_key(|write| write.undo.is_none());
        plan.writes.append(&mut returns);
        Ok(plan)
    }

    /// The longer loans clash with nothing, and keep to the policy, from now on.
    pub(super) fn confirm_extension(&self, plan: &Plan) -> BookingResult<()> {
        let mut longer = Vec::new();
        for loan in plan.loans_that_are(Outcome::Extended) {
            let rest = Loan { start: loan.start.max(self.fleet.now), ..loan.clone() };
            let old_end = plan.old_ends.get(loan.reservation());
            let added = old_end.map_or(rest.window(), |end| rest.window().rest(*end));
            let is_own = |it: &Loan| it.has_left() || it.reservation() == loan.reservation();
            let node = self.fleet.node(&loan.node);
            if let Some(clash) = node.and_then(|it| self.clash(it, &loan.to, added, is_own)) {
                return refuse(Refusal::CannotExtend { node: loan.node.clone(), clash });
            }
            longer.push(rest);
        }
        self.check_numbers(&Vec::from_iter(&longer))
    }

    fn check_can_stay(&self, node: &Node, loan: &Loan) -> BookingResult<()> {
        if loan.phase == LoanPhase::Returning && node.place.is_none() {
            return refuse(Refusal::LeftForHome { node: node.name.clone(), from: loan.to.clone() });
        }
        // The node's later bookings are in its home cluster, so that must be in sight.
        let home = node.home.as_ref().and_then(|home| self.fleet.cluster_of(home));
        home.map_or(Ok(()), |home| self.fleet.view(&home.id).map(drop)).map_err(Into::into)
    }

    /// The writes that leave a loan that has a return trigger with one that starts at `end`.
    pub(super) fn move_return(&self, loan: &Loan, end: Timestamp) -> Vec<PlannedWrite> {
        let now = self.fleet.now;
        let Some(first) = loan.returns.first() else { return Vec::new() };
        if end <= now {
            let is_due = first.trigger.start <= now;
            return if is_due {
                Vec::new()
            } else {
                vec![PlannedWrite::set_start(first, now, now)]
            };
        }
        let movable = loan.returns.iter().find(|held| held.trigger.start > now);
        let place = match movable {
            Some(held) if held.trigger.start == end => None,
            Some(held) => Some(PlannedWrite::set_start(held, end, now)),
            None => Some(new_return_trigger(loan, first, end)),
        };
        let others = loan.returns.iter().filter(|held| Some(*held) != movable);
        place.into_iter().chain(others.map(PlannedWrite::delete)).collect()
    }

    /// Gives the plan's new ends to return triggers that were made while it was carried out.
    pub(super) fn catch_up(&self, plan: &Plan) -> Vec<PlannedWrite> {
        let raced =
            plan.loans.iter().filter(|(loan, _)| loan.returns.is_empty() && self.has_begun(loan));
        let writes = raced.filter_map(|(before, outcome)| {
            let loan = self.fleet.node(&before.node)?.away().filter(|it| it.to == before.to)?;
            match outcome {
                Outcome::Extended | Outcome::Shortened => Some(self.move_return(loan, before.end?)),
                Outcome::Returning | Outcome::Cancelled if loan.start >= before.start => {
                    Some(self.move_return(loan, self.fleet.now))
                }
                _ => None,
            }
        });
        writes.flatten().collect()
    }

    fn keep(&self, chosen: &Chosen<'_>, names: &mut Names) -> BookingResult<Plan> {
        let mut plan = Plan::default();
        let (mut namer, mut deletions) = (TriggerNamer::new(self.fleet, names), Vec::new());
        for (node, loan) in chosen {
            self.check_may_keep(&loan.to)?;
            self.check_can_stay(node, loan)?;
            let place = self.fleet.config.place(loan.to.as_str());
            if let Some(why) = place.and_then(|it| self.fleet.fixed_home(node, it, true)) {
                return refuse(Refusal::HasFixedHome { node: node.name.clone(), why });
            }
            let window = Window { start: loan.start.max(self.fleet.now), end: None };
            let is_permanent_already =
                |it: &Loan| it.to == loan.to && it.end.is_none() && it.start <= window.start;
            let is_own = |it: &Loan| it == *loan || it.has_left() || is_permanent_already(it);
            if let Some(clash) = self.clash(node, &loan.to, window, is_own) {
                return refuse(Refusal::CannotKeep { node: node.name.clone(), clash });
            }
            let kept =
                node.loans.iter().find(|it| is_permanent_already(it)).cloned().unwrap_or_else(
                    || {
                        let asked_in =
                            loan.asking.first().filter(|_| !loan.has_left()).map(|it| &it.cluster);
                        let there = self.fleet.cluster_of(&loan.to).map(|it| &it.id);
                        let source = asked_in.or(there).unwrap_or(&node.cluster);
                        let origin = Origin::new(self.requester.name.clone(), false);
                        let origin = Origin { note: loan.note(), ..origin };
                        let booking = loan.is_named().then(|| loan.booking());
                        let name = namer.name(source, &loan.to, booking, &origin, None);
                        let (kept, write) =
                            new_trigger(name, source, &node.name, &loan.to, window, &origin);
                        plan.writes.push(write);
                        kept
                    },
                );
            if !loan.has_left() && loan.end.is_some() {
                deletions.extend(loan.asking.iter().map(PlannedWrite::delete));
            }
            if loan.phase == LoanPhase::InTransit && loan.end.is_some() {
                plan.in_transit.push(Goal::arrival(loan));
            }
            plan.goals.push(Goal::arrival(&kept));
            plan.loans
                .push((kept, if loan.end.is_some() { Outcome::Kept } else { Outcome::Unchanged }));
        }
        self.check_numbers(&plan.loans.iter().map(|(loan, _)| loan).collect::<Vec<_>>())?;
        plan.writes.append(&mut deletions);
        Ok(plan)
    }
}

/// A return trigger in place of one that has begun. Its name still says when the loan began.
fn new_return_trigger(loan: &Loan, begun: &ClusterTrigger, end: Timestamp) -> PlannedWrite {
    let stamps = loan.returns.iter().filter_map(|held| trigger::return_stamp(&held.trigger));
    let stamp = stamps.max().unwrap_or(loan.start) + Span::from_secs(1);
    let (home, label) = (&begun.trigger.to, Label::of_tagged(&begun.trigger));
    let new =
        trigger::labelled_return(&begun.cluster, &loan.node, home, (end, stamp), label.as_ref());
    PlannedWrite::create(&begun.cluster, &loan.node, new)
}
