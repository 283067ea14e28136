//! Chooses the nodes of a booking.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::sync::Arc;

use super::candidate::{Candidate, Free, JobEnds, Timing, loan_cut_short};
use super::error::{BookingResult, refuse};
use super::naming::{Names, TriggerNamer};
use super::plan::{Outcome, Plan, new_trigger};
use super::planner::BookingPlanner;
use super::refusal::{Refusal, Shortfall};
use super::request::{Request, Start, Wanted, check_under_a_year};
use super::warning::{LateEffect, PlanWarning};
use crate::config::Place;
use crate::fleet::{Booking, Goal, Loan, Node, Window};
use crate::slurm::NodeRecord;
use crate::{NodeName, Span};

impl<'a> BookingPlanner<'a> {
    pub(super) fn book(
        &self,
        request: &Request,
        place: Place<'_>,
        job_ends: &JobEnds,
        names: &mut Names,
    ) -> BookingResult<Plan> {
        let (to, now) = (&request.to, self.fleet.now);
        let asked = Window { start: request.start.time(now), end: request.end_time(now) };
        self.check_access(to)?;
        self.check_name_is_free(request)?;
        // A spare makes no loan longer.
        let spare_number = request.joins.as_ref().and_then(|it| it.spare_number);
        let check_length = |window| spare_number.map_or(self.check_length(to, window), |_| Ok(()));
        check_length(asked)?;
        if asked.end.is_none() {
            self.check_may_keep(to)?;
        }
        self.check_destination(place, asked)?;

        let timing = self.timing(request, asked)?;
        let chosen = self.choose(request, self.pool(request)?, &timing, job_ends)?;
        let is_busy = |it: &Candidate<'_>| it.free > Free::At(timing.window.start);
        let early = timing.requeue_start.filter(|_| chosen.iter().any(is_busy));
        let window = Window { start: early.unwrap_or(timing.window.start), ..asked };
        asked.end.map_or(Ok(()), |end| check_under_a_year(window.start, end))?;
        check_length(window)?;

        let mut plan = Plan::default();
        let (mut namer, origin) =
            (TriggerNamer::new(self.fleet, names), request.origin(&self.requester.name));
        for Candidate { node, source, .. } in &chosen {
            let name = namer.name(source, to, request.name.as_deref(), &origin, spare_number);
            let (loan, write) = new_trigger(name, source, &node.name, to, window, &origin);
            if let Some(cut) = loan_cut_short(node, window.start) {
                let (node, borrower) = (node.name.clone(), cut.to.clone());
                // With `requeue_after`, the move may begin earlier than the node was examined for.
                if let Err(obstacle) = self.check_may_lend_on(cut, request) {
                    return refuse(Refusal::CannotLendOn { node, obstacle: Box::new(obstacle) });
                }
                let at = self.local(window.start);
                plan.warnings.push(PlanWarning::CutsShort { node, borrower, at });
            }
            plan.goals.push(Goal::arrival(&loan));
            plan.addresses.push(node.address().to_owned());
            plan.loans.push((loan, Outcome::Booked));
            plan.writes.push(write);
        }
        self.confirm(&plan)?;
        self.check_room(place, &plan, window)?;
        let new_name = request.name.as_deref().filter(|_| request.joins.is_none());
        plan.sizes.extend(new_name.map(|name| (Booking::key(name), chosen.len())));

        plan.warnings.extend(self.fleet.gaps().iter().cloned().map(PlanWarning::Gap));
        if timing.empty_by.is_none() {
            plan.warnings.extend(self.lateness(request, &chosen, asked));
        }
        if origin.note.is_some() {
            let sources = chosen.iter().map(|it| it.source).filter(|it| !self.keeps_comments(it));
            plan.warnings.extend({ sources }.next().cloned().map(PlanWarning::NoteNotKept));
        }
        let nodes: Vec<_> = chosen.iter().map(|it| it.node).collect();
        plan.warnings.extend(self.destination_warnings(place, &nodes, asked));
        Ok(plan)
    }

    /// No rival has booked under one of the plan's names.
    pub(super) fn confirm_names(&self, plan: &Plan) -> BookingResult<()> {
        if plan.sizes.is_empty() {
            return Ok(());
        }
        let bookings = self.fleet.bookings_by_key();
        let shared = |(key, size): (&String, &usize)| {
            bookings.get(key).filter(|it| it.loans().len() > *size)
        };
        match plan.sizes.iter().find_map(shared) {
            Some(booking) => refuse(Refusal::NameTaken(booking.name().to_owned())),
            None => Ok(()),
        }
    }

    fn check_name_is_free(&self, request: &Request) -> BookingResult<()> {
        let Some(name) = request.name.as_ref().filter(|_| request.joins.is_none()) else {
            return Ok(());
        };
        match self.fleet.bookings_by_key().get(&Booking::key(name)) {
            Some(other) => refuse(Refusal::NameTaken(other.name().to_owned())),
            None => Ok(()),
        }
    }

    /// The plan's new loans clash with nothing in the fleet, and keep to the policy.
    pub(super) fn confirm(&self, plan: &Plan) -> BookingResult<()> {
        let loans: Vec<_> = plan.loans_that_are(Outcome::Booked).collect();
        for loan in &loans {
            for held in &loan.asking {
                self.fleet.view(&held.cluster)?;
            }
            let Some(node) = self.fleet.node(&loan.node) else { continue };
            if let Some(clash) = self.clash(node, &loan.to, loan.window(), Loan::has_left) {
                return refuse(Refusal::Taken { node: node.name.clone(), clash });
            }
        }
        self.check_numbers(&loans)
    }

    pub(super) fn timing(&self, request: &Request, asked: Window) -> BookingResult<Timing> {
        let Start::ReadyBy(ready) = request.start else {
            let empty_by = request.joins.as_ref().and_then(|it| it.empty_by);
            return Ok(Timing { window: asked, empty_by, requeue_start: None });
        };
        let (config, now) = (self.fleet.config, self.fleet.now);
        let sources: Vec<_> = match &request.wanted {
            Wanted::Any(_, homes) => homes.iter().collect(),
            Wanted::Named(names) => {
                names.iter().filter_map(|it| self.fleet.node(it)?.home.as_ref()).collect()
            }
        };
        let limit = |home| config.policy(self.fleet.cluster_of(home)?.id.as_str()).max_rebooting;
        let count = u32::try_from(request.count()).unwrap_or(u32::MAX);
        let waves =
            sources.into_iter().filter_map(limit).min().map_or(1, |most| count.div_ceil(most));
        let lead = Span::from_secs(config.lead_time(&request.to).secs().saturating_mul(waves));
        if ready < now + lead {
            return refuse(Refusal::TooSoon { ready_by: self.local(ready), lead_time: lead });
        }
        let start = ready - lead;
        let grace = config.policy(request.to.as_str()).requeue_after;
        let requeue_start = grace.map(|grace| start - grace).filter(|early| *early >= now);
        Ok(Timing { window: Window { start, ..asked }, empty_by: Some(start), requeue_start })
    }

    fn choose(
        &self,
        request: &Request,
        pool: BTreeSet<&NodeName>,
        timing: &Timing,
        job_ends: &JobEnds,
    ) -> BookingResult<Vec<Candidate<'a>>> {
        // Prefer nodes that are free at the start, then those that the booking has had, then sound
        // ones, then those that are free soonest, then those that are awake. The length of the
        // name puts n2 before n10.
        let rank = |name: &NodeName| {
            let node = self.fleet.node(name)?;
            let free = self.free_for(node, timing.window.start, job_ends);
            let (is_late, is_asleep) =
                (free > Free::At(timing.window.start), node.record.is_asleep());
            Some((
                is_late,
                !request.prefers(name),
                is_suspect(node),
                free,
                is_asleep,
                name.as_str().len(),
            ))
        };
        let ranked = pool
            .into_iter()
            .filter(|name| !request.avoids(name))
            .map(|name| Reverse((rank(name), name)));
        // A full look costs far more than a rank, so it stops once there are enough.
        let mut best_first: BinaryHeap<_> = ranked.collect();
        let (mut fit, mut obstacles) = (Vec::new(), Vec::new());
        while fit.len() < request.count() {
            let Some(Reverse((_, name))) = best_first.pop() else {
                obstacles.sort_by(|one: &(NodeName, _), other| one.0.cmp(&other.0));
                return refuse(Refusal::TooFewNodes(Shortfall {
                    asked: request.count(),
                    found: fit.len(),
                    has_deadline: timing.empty_by.is_some(),
                    obstacles,
                    gaps: self.fleet.gaps().to_vec(),
                }));
            };
            match self.examine(name, request, timing, job_ends) {
                Ok(candidate) => fit.push(candidate),
                Err(obstacle) => obstacles.push((name.clone(), obstacle)),
            }
        }
        Ok(fit)
    }

    pub(super) fn pool<'r>(
        &'r self,
        request: &'r Request,
    ) -> BookingResult<BTreeSet<&'r NodeName>> {
        let homes = match &request.wanted {
            Wanted::Named(names) => return Ok(names.iter().collect()),
            Wanted::Any(_, homes) => homes,
        };
        let mut pool = BTreeSet::new();
        for home in homes {
            let Some(cluster) = self.fleet.cluster_of(home) else { continue };
            let rests_there = |record: &&NodeRecord| {
                let known = self.fleet.node(&record.name).and_then(|node| node.home.as_ref());
                known.map_or(record.has_feature(home.as_str()), |known| known == home)
            };
            let records = self.fleet.view(&cluster.id)?.records.iter().map(Arc::as_ref);
            pool.extend(records.filter(rests_there).map(|record| &record.name));
        }
        Ok(pool)
    }

    fn lateness(
        &self,
        request: &Request,
        chosen: &[Candidate<'_>],
        window: Window,
    ) -> Option<PlanWarning> {
        let late = || chosen.iter().filter(|it| it.free > Free::At(window.start));
        let last = late().map(|it| it.free).max()?;
        let effect = match self.fleet.config.policy(request.to.as_str()).requeue_after {
            Some(grace) => LateEffect::JobsRequeuedAfter(grace),
            None if window.end.is_some_and(|end| last >= Free::At(end)) => {
                LateEffect::MayMissTheLoan
            }
            None => LateEffect::MovesWhenFree,
        };
        let nodes = late().map(|it| it.node.name.clone()).collect();
        Some(PlanWarning::Late { nodes, busy: self.busy(last), effect })
    }
}

/// Whether it can be booked, but has had trouble or is about to.
fn is_suspect(node: &Node) -> bool {
    node.alert.is_some() || node.defect.is_some() || node.record.is_rebooting()
}
