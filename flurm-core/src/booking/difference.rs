//! How a booking differs from what is wanted of it.

use std::collections::{BTreeSet, HashMap};

use super::candidate::check_hardware;
use super::error::{BookingResult, refuse};
use super::invalid::SHORTEST_LOAN;
use super::plan::{Plan, PlannedWrite};
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::request::{End, Joining, Request, Start, Wanted};
use crate::fleet::{Booking, ClusterTrigger, Loan, Node, Window};
use crate::slurm::Origin;
use crate::{NodeName, Timestamp};

/// What is wanted of one booking.
pub(super) struct Target {
    /// It has a name, and a start that may have passed.
    pub(super) request: Request,
    pub(super) end: Option<Timestamp>,
    /// Whether other nodes may take the place of its own unasked.
    pub(super) any_node: bool,
    /// Whether the loans that it has keep their own starts, and their own ends.
    pub(super) keeps_starts: bool,
    pub(super) keeps_ends: bool,
    /// Nodes to put others in place of.
    pub(super) replaces: BTreeSet<NodeName>,
    pub(super) present: Option<Booking>,
}

impl Target {
    pub(super) fn loans(&self) -> &[Loan] {
        self.present.as_ref().map_or(&[], Booking::loans)
    }

    fn window(&self, now: Timestamp) -> Window {
        Window { start: self.request.start.time(now), end: self.end }
    }
}

/// The times for which targets need one particular node, with each target's position.
pub(super) type FixedClaims = HashMap<NodeName, Vec<(usize, Window)>>;

/// What has to change.
pub(super) struct Difference {
    pub(super) dropped: Vec<Loan>,
    pub(super) kept: Vec<Loan>,
    pub(super) origin: Origin,
    /// Asks for the nodes that are then lacking.
    pub(super) missing: Option<Request>,
}

impl BookingPlanner<'_> {
    pub(super) fn fixed_claims(&self, targets: &[Target]) -> FixedClaims {
        let mut claims = FixedClaims::new();
        for (position, target) in targets.iter().enumerate() {
            let nodes = match &target.request.wanted {
                Wanted::Named(nodes) => nodes.iter().collect(),
                Wanted::Any(..) => {
                    let begun = target.loans().iter().filter(|loan| self.has_begun(loan));
                    Vec::from_iter(begun.map(|loan| &loan.node))
                }
            };
            let claim = (position, target.window(self.fleet.now));
            nodes.into_iter().for_each(|it| claims.entry(it.clone()).or_default().push(claim));
        }
        claims
    }

    /// A loan that has begun is kept wherever it can be. One that has not is kept only if it is
    /// right in every way, and otherwise booked again, with the same node if that is free.
    pub(super) fn difference(
        &self,
        (position, target): (usize, &Target),
        fixed: &FixedClaims,
    ) -> BookingResult<Difference> {
        let request = &target.request;
        self.check_access(&request.to)?;
        target.loans().iter().try_for_each(|loan| self.check_access(&loan.to))?;
        let is_in_the_way = |loan: &Loan| {
            let mut claims = fixed.get(&loan.node).into_iter().flatten();
            matches!(request.wanted, Wanted::Any(..))
                && claims.any(|(of, window)| *of != position && window.overlaps(loan.window()))
        };
        let is_from_a_lender = |node: &Node| match &request.wanted {
            Wanted::Any(_, homes) => node.home.as_ref().is_none_or(|home| homes.contains(home)),
            Wanted::Named(_) => true,
        };
        let can_stay = |&(node, loan): &(&Node, &Loan)| {
            let is_right = || {
                (target.keeps_ends || loan.end == target.end)
                    && check_hardware(node, request).is_ok()
                    && is_from_a_lender(node)
                    && !is_in_the_way(loan)
            };
            self.is_wanted(target, loan) && (self.has_begun(loan) || is_right())
        };
        let (mut kept, mut dropped): (Vec<_>, Vec<_>) =
            self.with_nodes(target.loans()).into_iter().partition(can_stay);
        kept.sort_by_key(|(node, loan)| {
            let (name, has_jobs) = (&node.name, loan.has_left() && node.record.is_busy());
            (node.alert.is_some(), !has_jobs, !loan.has_left(), name.as_str().len(), name)
        });
        dropped.extend(kept.split_off(request.count().min(kept.len())));
        if let Some((_, loan)) = kept.iter().find(|it| it.1.end.is_none() && target.end.is_some()) {
            return refuse(Refusal::HasNoEnd { node: loan.node.clone(), to: loan.to.clone() });
        }

        let owned = |loans: Vec<(_, &Loan)>| Vec::from_iter(loans.iter().map(|it| it.1.clone()));
        let (kept, dropped) = (owned(kept), owned(dropped));
        let origin = self.origin_for(target, &kept);
        let missing = self.missing(target, &kept, &dropped, &origin);
        Ok(Difference { dropped, kept, origin, missing })
    }

    fn is_wanted(&self, target: &Target, loan: &Loan) -> bool {
        let request = &target.request;
        let is_listed = match &request.wanted {
            Wanted::Named(nodes) => nodes.contains(&loan.node),
            Wanted::Any(..) => true,
        };
        is_listed
            && loan.to == request.to
            && !target.replaces.contains(&loan.node)
            && target.end.is_none_or(|end| end > self.fleet.now)
            && (target.keeps_starts || self.starts_as_asked(target, loan))
    }

    fn starts_as_asked(&self, target: &Target, loan: &Loan) -> bool {
        let (request, now) = (&target.request, self.fleet.now);
        let is_at =
            |start: Timestamp| start == loan.start || (start <= now && self.has_begun(loan));
        let Start::ReadyBy(ready) = request.start else { return is_at(request.start.time(now)) };
        // Slurm 22.05 does not keep the time that was asked for.
        let is_timed_for_it = || match self.timing(request, target.window(now)) {
            Ok(timing) => {
                let grace = self.fleet.config.policy(request.to.as_str()).requeue_after;
                let start = timing.window.start;
                is_at(start) || grace.is_some_and(|grace| is_at(start - grace))
            }
            Err(_) => self.has_begun(loan),
        };
        loan.ready_by() == Some(ready) || is_timed_for_it()
    }

    /// A booking keeps its requester, and its promise of being ready for as long as its start.
    fn origin_for(&self, target: &Target, kept: &[Loan]) -> Origin {
        let user = target.loans().iter().find_map(Loan::requester);
        let asked = target.request.origin(user.as_ref().unwrap_or(&self.requester.name));
        let start_stays = |loan: &&Loan| {
            target.keeps_starts || kept.contains(loan) || self.starts_as_asked(target, loan)
        };
        let promised = || target.loans().iter().filter(start_stays).find_map(Loan::ready_by);
        let note = match target.request.note {
            Some(_) => asked.note,
            None => target.present.as_ref().and_then(Booking::note),
        };
        Origin {
            ready_by: asked.ready_by.or_else(promised),
            any_node: target.any_node,
            note,
            ..asked
        }
    }

    fn missing(
        &self,
        target: &Target,
        kept: &[Loan],
        dropped: &[Loan],
        origin: &Origin,
    ) -> Option<Request> {
        let (request, now) = (&target.request, self.fleet.now);
        let wanted = match &request.wanted {
            Wanted::Any(count, homes) => Wanted::Any(count - kept.len(), homes.clone()),
            Wanted::Named(nodes) => {
                let is_lacking = |node: &&NodeName| kept.iter().all(|loan| loan.node != **node);
                Wanted::Named(nodes.iter().filter(is_lacking).cloned().collect())
            }
        };
        let start = match request.start {
            Start::ReadyBy(ready) if ready > now && kept.iter().all(|it| !self.has_begun(it)) => {
                request.start
            }
            Start::ReadyBy(_) => Start::Now,
            start => Start::At(start.time(now)),
        };
        let joining = Joining {
            prefers: dropped.iter().map(|loan| loan.node.clone()).collect(),
            avoids: target.replaces.clone(),
            ..Joining::new(origin.clone())
        };
        let name = target.present.as_ref().map(|it| it.name().to_owned()).or(request.name.clone());
        let end = target.end.map_or(End::Never, End::At);
        let missing =
            Request { wanted, start, end, name, joins: Some(joining.into()), ..request.clone() };
        let is_all_but_over = target.end.is_some_and(|end| end - now < SHORTEST_LOAN);
        (missing.count() > 0 && !is_all_but_over).then_some(missing)
    }

    /// Has the triggers of loans say `origin`.
    pub(super) fn relabel(&self, loans: &[Loan], origin: &Origin) -> Plan {
        let is_outdated = |loan: &Loan, held: &ClusterTrigger| {
            let differs = |own: Origin| Origin { user: origin.user.clone(), ..own } != *origin;
            held.trigger.origin().map_or(origin.note.is_some(), differs)
                && held.trigger.booking() == loan.booking
                && self.keeps_comments(&held.cluster)
        };
        let outdated =
            loans.iter().flat_map(|it| it.triggers().filter(|held| is_outdated(it, held)));
        let writes = outdated.map(|held| PlannedWrite::set_comment(held, origin.to_string()));
        Plan { writes: writes.collect(), ..Plan::default() }
    }
}
