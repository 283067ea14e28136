//! Makes bookings match what is wanted of them, all together or not at all.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::difference::{Difference, Target};
use super::draft::Draft;
use super::error::{BookingError, BookingResult, refuse};
use super::invalid::InvalidRequest;
use super::plan::{BookingChange, Plan};
use super::refusal::Refusal;
use super::release::addresses;
use super::request::{End, Request, Start, Wanted};
use super::warning::PlanWarning;
use crate::fleet::{Booking, Loan, Window};
use crate::{Feature, NodeName};

/// What becomes of the bookings that have names, and are not in a schedule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prune {
    /// They stay.
    #[default]
    Nothing,
    /// Those that the requester may change are cancelled.
    All,
    /// The same, for this feature only.
    Of(Feature),
}

/// Each request that cannot be met, by its position.
type Faults = Vec<(usize, BookingError)>;

/// The steps taken so far on a trial fleet.
#[derive(Default)]
struct Progress {
    plan: Plan,
    /// The targets that have a step.
    changed: BTreeSet<usize>,
    faults: BTreeMap<usize, BookingError>,
}

impl Draft<'_> {
    /// Adds the changes after which each request has a booking of its name, on its terms.
    ///
    /// A request's start may have passed. If any cannot be met, nothing is added, and the inner
    /// error has each such request by its position.
    pub fn make_match(
        &mut self,
        schedule: &[Request],
        prune: &Prune,
    ) -> BookingResult<Result<&Plan, Faults>> {
        self.check_sees_all_bookings()?;
        let (mut others, mut names) = (self.fleet.bookings_by_key(), HashSet::new());
        let (mut targets, mut positions, mut faults) = (Vec::new(), Vec::new(), Faults::new());
        for (position, request) in schedule.iter().enumerate() {
            let name = request.name.clone().unwrap_or_default();
            let target = self.target(request, others.remove(&Booking::key(&name)), prune);
            match target {
                Ok(_) if !names.insert(Booking::key(&name)) => {
                    faults.push((position, InvalidRequest::NameRepeated(name).into()));
                }
                Ok(target) => {
                    targets.push(target);
                    positions.push(position);
                }
                Err(error) => faults.push((position, error)),
            }
        }
        let planner = self.planner();
        let is_own = |it: &Booking| {
            let loan = &it.loans()[0];
            loan.is_named() && !loan.is_on_demand() && planner.check_access(it.to()).is_ok()
        };
        let is_pruned = |it: &Booking| match prune {
            Prune::Nothing => false,
            Prune::All => true,
            Prune::Of(feature) => it.to() == feature,
        };
        let others = others.into_values().filter(|it| is_own(it) && it.end().is_some());
        let (pruned, left): (Vec<_>, Vec<_>) = others.partition(is_pruned);

        let mut plan = match self.on_trial(|draft| draft.reconcile(&targets, pruned))? {
            Ok(plan) if faults.is_empty() => plan,
            outcome => {
                let unmet = outcome.err().into_iter().flatten();
                faults.extend(unmet.map(|(target, error)| (positions[target], error)));
                faults.sort_by_key(|(position, _)| *position);
                return Ok(Err(faults));
            }
        };
        if *prune == Prune::Nothing && !left.is_empty() {
            let names = left.iter().map(|it| it.name().to_owned());
            plan.warnings.push(PlanWarning::NotInSchedule(names.collect()));
        }
        Ok(Ok(self.add(plan)))
    }

    /// A booking in a cluster that cannot be read would be made a second time.
    pub(super) fn check_sees_all_bookings(&self) -> BookingResult<()> {
        match self.fleet.gaps() {
            [] => Ok(()),
            gaps => refuse(Refusal::BookingsOutOfSight(gaps.to_vec())),
        }
    }

    fn target(
        &self,
        request: &Request,
        present: Option<Booking>,
        prune: &Prune,
    ) -> BookingResult<Target> {
        let start = match request.start {
            Start::At(time) | Start::ReadyBy(time) => time,
            Start::Now => present.as_ref().map_or(self.fleet.now, Booking::start),
        };
        let end = match request.end {
            End::At(end) if request.name.is_some() => end,
            End::After(length) if request.name.is_some() => start + length,
            _ => return Err(InvalidRequest::NotForASchedule.into()),
        };
        // It is checked as of its own start, which may have passed.
        let timed = Request { start: Start::At(start), end: End::At(end), ..request.clone() };
        timed.check(self.fleet.config, &self.fleet.zone, start)?;
        if let Some(booking) = &present {
            if matches!(prune, Prune::Of(own) if own != booking.to() && request.to != *booking.to())
            {
                let (name, to) = (booking.name().to_owned(), booking.to().clone());
                return refuse(Refusal::NameOfAnother { name, to });
            }
            // That is a slip of the pen, and no way to cancel.
            if end <= self.fleet.now && booking.start() > self.fleet.now {
                return Err(InvalidRequest::InThePast(self.fleet.zone.at(end)).into());
            }
        }
        let any_node = matches!(request.wanted, Wanted::Any(..));
        let (request, replaces) = (request.clone(), BTreeSet::new());
        Ok(Target {
            request,
            end: Some(end),
            any_node,
            keeps_starts: false,
            keeps_ends: false,
            replaces,
            present,
        })
    }

    /// First gives up all that is no longer wanted, and then claims the rest, the least flexible first.
    pub(super) fn reconcile(
        &mut self,
        targets: &[Target],
        pruned: Vec<Booking>,
    ) -> BookingResult<Result<Plan, Faults>> {
        let (planner, mut progress) = (self.planner(), Progress::default());
        let fixed = planner.fixed_claims(targets);
        let mut differences = Vec::new();
        for (position, target) in targets.iter().enumerate() {
            match planner.difference((position, target), &fixed) {
                Ok(difference) => differences.push((position, difference)),
                Err(error) => drop(progress.faults.insert(position, error)),
            }
        }
        let pruning =
            planner.release(&planner.with_nodes(pruned.iter().flat_map(Booking::loans)))?;
        self.suppose(&pruning);
        progress.plan.append(pruning);

        for (position, difference) in &differences {
            let plan = self.give_up(&targets[*position], difference);
            self.take_step(&mut progress, *position, plan)?;
        }
        for (position, difference) in &differences {
            let plan = self.lengthen(&targets[*position], difference);
            self.take_step(&mut progress, *position, plan)?;
        }
        let missing = differences.iter().filter_map(|(at, it)| Some((*at, it.missing.as_ref()?)));
        let mut missing: Vec<_> = missing.collect();
        missing.sort_by_key(|(_, request)| {
            (matches!(request.wanted, Wanted::Any(..)), request.start.time(self.fleet.now))
        });
        for (position, request) in missing {
            let plan = self.plan_request(request);
            self.take_step(&mut progress, position, plan)?;
        }
        Ok(match progress.faults.is_empty() {
            true => Ok(self.finish(progress, targets, pruned)),
            false => Err(progress.faults.into_iter().collect()),
        })
    }

    fn take_step(
        &mut self,
        progress: &mut Progress,
        position: usize,
        plan: BookingResult<Plan>,
    ) -> BookingResult<()> {
        match plan {
            Ok(plan) if plan.writes.is_empty() => {}
            Ok(plan) => {
                self.suppose(&plan);
                progress.plan.append(plan);
                progress.changed.insert(position);
            }
            Err(error @ BookingError::Port(_)) => return Err(error),
            Err(error) => drop(progress.faults.entry(position).or_insert(error)),
        }
        Ok(())
    }

    fn give_up(&self, target: &Target, difference: &Difference) -> BookingResult<Plan> {
        let planner = self.planner();
        let mut plan = planner.relabel(&difference.kept, &difference.origin);
        if let Some(end) = target.end.filter(|_| !target.keeps_ends) {
            let too_long = difference.kept.iter().filter(|loan| loan.end > Some(end));
            plan.append(planner.shorten(&planner.with_nodes(too_long), end)?);
        }
        // Its nodes are awaited where they go, and not at home.
        let release = planner.release(&planner.with_nodes(&difference.dropped))?;
        plan.append(Plan { goals: Vec::new(), ..release });
        Ok(plan)
    }

    fn lengthen(&mut self, target: &Target, difference: &Difference) -> BookingResult<Plan> {
        let Some(end) = target.end.filter(|_| !target.keeps_ends) else {
            return Ok(Plan::default());
        };
        let too_short: Vec<&Loan> =
            difference.kept.iter().filter(|it| it.end < Some(end)).collect();
        let Some(start) = too_short.iter().filter_map(|loan| loan.end).min() else {
            return Ok(Plan::default());
        };
        self.ahead_of_queues(Window { start, end: Some(end) }, |draft| {
            let planner = draft.planner();
            let chosen = planner.with_nodes(too_short.iter().copied());
            let plan = Plan { addresses: addresses(&chosen), ..planner.extend(&chosen, |_| end)? };
            draft.with_wake_jobs(plan)
        })
    }

    fn finish(&self, progress: Progress, targets: &[Target], pruned: Vec<Booking>) -> Plan {
        let (Progress { mut plan, changed, .. }, mut after) =
            (progress, self.fleet.bookings_by_key());
        let change = |target: &Target| BookingChange {
            before: target.present.clone(),
            after: after.remove(&Booking::key(target.request.name.as_deref().unwrap_or_default())),
        };
        plan.bookings.extend(changed.into_iter().map(|at| &targets[at]).map(change));
        let revised = plan.bookings.iter().filter_map(|change| change.after.as_ref());
        plan.sizes.extend(revised.map(|it| (Booking::key(it.name()), it.loans().len())));
        let cancellation = |it| BookingChange { before: Some(it), after: None };
        plan.bookings.extend(pruned.into_iter().map(cancellation));

        let mut told = HashSet::new();
        plan.warnings.retain(|warning| told.insert(warning.to_string()));
        // Node by node, so that none is without its triggers for more than a moment. Those whose
        // writes can be undone go first.
        let for_good = plan.writes.iter().filter(|write| write.undo.is_none());
        let for_good: HashSet<NodeName> = for_good.map(|write| write.node.clone()).collect();
        plan.writes
            .sort_by_cached_key(|write| (for_good.contains(&write.node), write.node.clone()));
        plan
    }
}
