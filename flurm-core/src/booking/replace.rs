//! Puts sound nodes in the place of booked ones.

use super::draft::Draft;
use super::error::{BookingError, BookingResult, refuse};
use super::hardware::{Constraint, GresWish};
use super::invalid::SHORTEST_LOAN;
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::request::{End, Joining, Request, Start, Wanted};
use super::select::Selection;
use super::warning::PlanWarning;
use crate::fleet::{Booking, Loan, Node, Window};
use crate::names::fingerprint;
use crate::slurm::{DISKLESS_FEATURE, Origin};
use crate::{Feature, NodeName, Timestamp};

/// A place in a booking that another node is to take.
#[derive(Clone, Debug)]
pub(crate) struct Vacancy {
    pub(crate) node: NodeName,
    pub(crate) booking: String,
    pub(crate) to: Feature,
    pub(crate) window: Window,
    pub(crate) origin: Origin,
}

impl Draft<'_> {
    /// Replaces the selected loans whose nodes will not leave without a person.
    pub(super) fn plan_replacement(mut self, selection: &Selection) -> BookingResult<Plan> {
        let mut unhelped = Vec::new();
        for loan in self.planner().unfit_loans(selection)? {
            if !self.swap(&loan, None)? {
                unhelped.push(loan.node);
            }
        }
        let mut plan = Plan::of_all(self.take_plans());
        if plan.loans.is_empty() && !unhelped.is_empty() {
            return refuse(Refusal::NoSpares(unhelped));
        }
        plan.warnings.extend(unhelped.into_iter().map(PlanWarning::NoSpare));
        Ok(plan)
    }

    /// Adds a spare for the loan, and ends the loan. Says whether there is one.
    ///
    /// With `empty_by`, the spare must be free by then.
    pub(super) fn swap(&mut self, loan: &Loan, empty_by: Option<Timestamp>) -> BookingResult<bool> {
        let planner = self.planner();
        let Ok(ending) = planner.release(&planner.with_nodes([loan])) else { return Ok(false) };
        let Some(request) = planner.request_for_spare(&planner.vacancy(loan), empty_by) else {
            return Ok(false);
        };
        let spare = match planner.has_been_booked(&request) {
            true => Some(Plan::default()),
            false => self.on_trial(|draft| {
                draft.fleet.forget([loan]);
                draft.plan_spare(&request)
            })?,
        };
        let Some(mut plan) = spare else { return Ok(false) };
        let Plan { writes: final_writes, loans, addresses, .. } = ending;
        let superseded = vec![loan.clone()];
        plan.append(Plan { loans, addresses, final_writes, superseded, ..Plan::default() });
        self.add(plan);
        Ok(true)
    }

    /// Adds a spare for a node that has lost its loan. Says whether there is one.
    pub(super) fn refill(&mut self, vacancy: &Vacancy) -> BookingResult<bool> {
        let Some(request) = self.planner().request_for_spare(vacancy, None) else {
            return Ok(false);
        };
        Ok(self.plan_spare(&request)?.map(|plan| self.add(plan)).is_some())
    }

    fn plan_spare(&mut self, request: &Request) -> BookingResult<Option<Plan>> {
        let place = self.fleet.config.place(request.to.as_str());
        // One queue does not make way for another.
        let plan = match place
            .filter(|_| request.name.as_deref().is_some_and(Booking::is_on_demand_name))
        {
            Some(place) => self.plan_among_free_nodes(request, place),
            None => self.plan_request(request),
        };
        match plan {
            Ok(plan) => Ok(Some(Plan { warnings: Vec::new(), ..plan })),
            // A cluster that is missing holds up only its own loans.
            Err(error @ BookingError::Port(_)) if self.fleet.gaps().is_empty() => Err(error),
            Err(_) => Ok(None),
        }
    }
}

impl BookingPlanner<'_> {
    fn unfit_loans(&self, selection: &Selection) -> BookingResult<Vec<Loan>> {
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
            let loans = loans.into_iter().filter(is_meant).filter(|it| self.has_time_left(it));
            for loan in loans.filter(|loan| self.fleet.cannot_go(node, loan)) {
                self.check_access(&loan.to)?;
                unfit.push(loan.clone());
            }
        }
        Ok(unfit)
    }

    pub(super) fn has_time_left(&self, loan: &Loan) -> bool {
        loan.end.is_none_or(|end| end - self.fleet.now > SHORTEST_LOAN)
    }

    /// What the triggers of a loan say, or would where Slurm has comments.
    pub(super) fn origin_of(&self, loan: &Loan) -> Origin {
        let unknown = || Origin::new(self.requester.name.clone(), loan.is_for_any_node());
        loan.origin.clone().unwrap_or_else(unknown)
    }

    fn vacancy(&self, loan: &Loan) -> Vacancy {
        let Loan { node, booking, to, .. } = loan.clone();
        Vacancy { node, booking, to, window: loan.window(), origin: self.origin_of(loan) }
    }

    fn request_for_spare(&self, vacancy: &Vacancy, empty_by: Option<Timestamp>) -> Option<Request> {
        let Vacancy { booking, to, window, origin, .. } = vacancy.clone();
        let node = self.fleet.node(&vacancy.node)?;
        // Whoever sees the same trouble names the spare's trigger alike, so it is booked only once.
        let trouble = format!("{} {} {:?}", node.name, window.start, node.record.reason_time);
        // A spare that gets there only after the end is none.
        let last_chance = window.end.map(|end| end - self.fleet.config.lead_time(&to));
        let empty_by = empty_by.or(last_chance.map(|it| it.max(window.start).max(self.fleet.now)));
        let joining = Joining {
            avoids: [node.name.clone()].into(),
            empty_by,
            spare_number: Some(fingerprint(&trouble)),
            ..Joining::new(origin)
        };
        let end = window.end.map_or(End::Never, End::At);
        Some(Request {
            start: Start::At(window.start.max(self.fleet.now)),
            name: Some(booking),
            joins: Some(joining.into()),
            ..self.request_like(&[node], 1, to, end)
        })
    }

    /// Whether a rival, or a command that was cut off, has booked this spare already.
    fn has_been_booked(&self, request: &Request) -> bool {
        let number = request.joins.as_ref().and_then(|it| it.spare_number);
        let ending = number.map(|number| format!("_{number}"));
        let mut loans = self.fleet.loans().filter(|it| request.name.as_ref() == Some(&it.booking));
        ending.is_some_and(|ending| loans.any(|loan| loan.reservation().ends_with(&ending)))
    }

    /// Asks for `count` nodes from the homes of these, with the hardware that they all have.
    /// Slurm does not keep what a booking asked for.
    pub(super) fn request_like(
        &self,
        nodes: &[&Node],
        count: usize,
        to: Feature,
        end: End,
    ) -> Request {
        let mut homes: Vec<_> = nodes.iter().filter_map(|node| node.home.clone()).collect();
        homes.sort();
        homes.dedup();
        let first = nodes.first().map(|node| &node.record);
        let is_shared = |it: &&String| nodes.iter().all(|node| node.record.has_feature(it));
        let features = first.into_iter().flat_map(|it| &it.features).filter(is_shared);
        let features = features.filter(|it| self.is_hardware(it)).cloned().collect();
        let gres = first.into_iter().flat_map(|it| &it.gres).filter_map(|it| GresWish::read(it));
        Request {
            constraint: Some(Constraint::all_of(features)),
            gres: gres.filter(|wish| nodes.iter().all(|it| wish.admits(&it.record))).collect(),
            ..Request::new(to, Wanted::Any(count, homes), end)
        }
    }

    /// Whether a Slurm feature says what a node is, and not where it is or how it boots.
    pub(super) fn is_hardware(&self, feature: &str) -> bool {
        self.fleet.config.place(feature).is_none() && feature != DISKLESS_FEATURE
    }
}
