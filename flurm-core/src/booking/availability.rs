//! How many nodes could be booked, and when.

use std::collections::BTreeSet;

use super::draft::Draft;
use super::error::{BookingError, BookingResult};
use super::plan::{Outcome, Plan};
use super::refusal::Refusal;
use super::request::{End, Request, Start, Wanted};
use super::warning::PlanWarning;
use crate::{NodeName, Span, Timestamp};

/// Nodes that could be booked for a time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Availability {
    /// The nodes.
    pub nodes: Vec<NodeName>,
    /// From when.
    pub start: Timestamp,
    /// Until when.
    pub end: Option<Timestamp>,
    /// Why there are no more.
    pub limit: Option<Refusal>,
    /// What a booking of them would warn of, such as nodes that still have jobs.
    pub warnings: Vec<PlanWarning>,
}

impl Draft<'_> {
    /// The most nodes that the request could get, whatever its own count.
    pub fn most_free(&mut self, request: &Request) -> BookingResult<Availability> {
        let pool = self.planner().pool(request)?.len();
        let (mut best, mut limit) = (Plan::default(), None);
        let (mut enough, mut too_many) = (0, pool + 1);
        while enough + 1 < too_many {
            let count = (enough + too_many).div_ceil(2);
            match self.plan_request(&with_count(request, count)) {
                Ok(plan) => (enough, best) = (count, plan),
                Err(BookingError::Refused(refusal)) if depends_on_numbers(&refusal) => {
                    (too_many, limit) = (count, Some(refusal));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Availability { limit, ..self.availability(request, best) })
    }

    /// The first time within a year, from the request's start on, at which it could be met.
    pub fn next_free(&mut self, request: &Request) -> BookingResult<Availability> {
        let now = self.fleet.now;
        let (first, end) = (request.start.time(now), request.end_time(now));
        let refusal = match self.plan_request(request) {
            Err(BookingError::Refused(refusal)) if depends_on_numbers(&refusal) => refusal,
            outcome => return Ok(self.availability(request, outcome?)),
        };
        let end = end.map_or(End::Never, |end| End::After(end - first));
        // Not even an empty calendar helps if there are too few nodes.
        let can_be_met = self.planner().pool(request)?.len() >= request.count();
        for time in self.turning_points(request, first).into_iter().filter(|_| can_be_met) {
            let start = match request.start {
                Start::ReadyBy(_) => Start::ReadyBy(time),
                _ => Start::At(time),
            };
            let later = Request { start, end, ..request.clone() };
            match self.plan_request(&later) {
                Err(BookingError::Refused(refusal)) if depends_on_numbers(&refusal) => {}
                outcome => return Ok(self.availability(&later, outcome?)),
            }
        }
        Err(refusal.into())
    }

    /// The times after `first` at which a node may become free.
    fn turning_points(&self, request: &Request, first: Timestamp) -> BTreeSet<Timestamp> {
        let (fleet, planner) = (&self.fleet, self.planner());
        let is_promised = matches!(request.start, Start::ReadyBy(_));
        let margin = |span| if is_promised { span } else { Span::ZERO };
        let loans = planner.with_nodes(fleet.loans()).into_iter();
        let loans =
            loans.filter_map(|(node, loan)| Some(loan.end? + margin(planner.way_home(node))));
        let reservations = fleet.views.iter().flat_map(|view| &view.reservations);
        let reservations = reservations.filter(|it| !it.is_made_by_agent()).filter_map(|it| it.end);
        let times =
            loans.chain(reservations).map(|it| it + margin(fleet.config.lead_time(&request.to)));
        times.filter(|time| (first..fleet.now + Span::YEAR).contains(time)).collect()
    }

    fn availability(&self, request: &Request, plan: Plan) -> Availability {
        let now = self.fleet.now;
        Availability {
            nodes: plan.loans_that_are(Outcome::Booked).map(|loan| loan.node.clone()).collect(),
            start: request.start.time(now),
            end: request.end_time(now),
            limit: None,
            warnings: plan.warnings,
        }
    }
}

fn with_count(request: &Request, count: usize) -> Request {
    let wanted = match &request.wanted {
        Wanted::Any(_, homes) => Wanted::Any(count, homes.clone()),
        Wanted::Named(nodes) => Wanted::Named(nodes.iter().take(count).cloned().collect()),
    };
    Request { wanted, ..request.clone() }
}

fn depends_on_numbers(refusal: &Refusal) -> bool {
    refusal.is_a_shortage() || matches!(refusal, Refusal::TooSoon { .. })
}
