//! Lets a feature's queue draw nodes, and sends them home when it is done with them.
//!
//! The loans are ordinary ones, which each pass extends a little. So they end by themselves if
//! the passes stop.

mod fit;
mod seat;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fit::Fit;
use seat::{Seat, SeatKind};

use super::candidate::Timing;
use super::draft::Draft;
use super::error::BookingResult;
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::request::{End, Joining, Request, Wanted};
use crate::config::{OnDemand, Place};
use crate::fleet::{Booking, Loan, Window, partition_name};
use crate::slurm::{Needs, Origin, WaitingJob};
use crate::{Feature, NodeName, Span, Timestamp};

/// The requester of these loans.
const REQUESTER: &str = "on-demand";
/// A loan is extended by this much more than it needs, so that few passes have to write.
const SLACK: Span = Span::from_secs(600);

/// The jobs that Slurm has left waiting beside idle nodes that were drawn for them.
///
/// Something that Flurm cannot see holds them up, so they draw no nodes again.
pub(crate) type Spurned = BTreeMap<Feature, BTreeSet<u32>>;

/// One feature's queue, and the nodes that could serve it.
struct Queue<'c> {
    place: Place<'c>,
    terms: &'c OnDemand,
    jobs: Vec<WaitingJob>,
    seats: Vec<Seat>,
    /// Worked out when the first job needs one.
    spares: Option<Vec<Seat>>,
    /// How many more nodes it may draw.
    allowance: usize,
    allocates_memory: bool,
}

impl<'c> Draft<'c> {
    /// Draws, extends and returns nodes for each feature with `on_demand`. Those that are `halted`
    /// draw none. Returns the jobs that are spurned from now on.
    pub(crate) fn follow_queues(
        &mut self,
        spurned: &Spurned,
        halted: &BTreeSet<Feature>,
    ) -> BookingResult<Spurned> {
        let (config, mut newly_spurned) = (self.fleet.config, Spurned::new());
        // A job that waits in several partitions draws nodes to one.
        let mut served = HashSet::new();
        for place in config.places() {
            let Some(terms) = &config.policy(place.feature.as_str()).on_demand else { continue };
            let Ok(view) = self.fleet.view(&place.cluster.id) else { continue };
            let mut jobs = self.slurm.waiting_jobs(place.cluster, partition_name(place))?;
            jobs.retain(|job| {
                spurned.get(place.feature).is_none_or(|ids| !ids.contains(&job.id))
                    && !served.contains(&(&place.cluster.id, job.id))
            });
            let planner = self.planner();
            let mut queue = Queue {
                place,
                terms,
                seats: planner.seats(place, !jobs.is_empty()),
                jobs,
                spares: None,
                allowance: if halted.contains(place.feature) {
                    0
                } else {
                    planner.allowance(place)
                },
                allocates_memory: view.settings().is_some_and(|it| it.allocates_memory()),
            };
            self.seat_jobs(&mut queue)?;
            let seated = queue.seats.iter().flat_map(|seat| &seat.jobs);
            served.extend(seated.map(|job| (&place.cluster.id, queue.jobs[*job].id)));
            let given_up = self.settle_loans(&queue);
            newly_spurned.extend((!given_up.is_empty()).then(|| (place.feature.clone(), given_up)));
        }
        Ok(newly_spurned)
    }

    /// Gives each job a place, as Slurm might. One that has waited long enough draws what it lacks.
    fn seat_jobs(&mut self, queue: &mut Queue<'c>) -> BookingResult<()> {
        let mut hopeless = HashSet::new();
        for (position, job) in queue.jobs.clone().into_iter().enumerate() {
            let is_due = job.since + queue.terms.after <= self.fleet.now;
            let Some(fit) = Fit::of(&job.needs, queue.allocates_memory, self.margin()) else {
                continue;
            };
            for _ in 0..job.copies {
                if hopeless.contains(&(job.needs.clone(), is_due)) {
                    break;
                }
                if !self.seat_job(queue, position, &fit, is_due)? {
                    hopeless.insert((job.needs.clone(), is_due));
                }
            }
        }
        Ok(())
    }

    /// Says whether the job has got all its nodes without waiting for other jobs.
    fn seat_job(
        &mut self,
        queue: &mut Queue<'c>,
        job: usize,
        fit: &Fit<'_>,
        is_due: bool,
    ) -> BookingResult<bool> {
        let needed = fit.nodes();
        let with_room = |seats: &[Seat]| {
            let open =
                seats.iter().enumerate().filter(|(_, it)| it.kind != SeatKind::Busy && it.room > 0);
            let fitting = open.filter_map(|(at, it)| {
                Some((at, fit.share_of(it).filter(|share| *share <= it.room)?))
            });
            Vec::from_iter(fitting.take(needed))
        };
        let lacking = needed - with_room(&queue.seats).len();
        if lacking > 0 && is_due {
            let spares = self.spares_for(queue, fit, lacking.min(queue.allowance))?;
            let is_busy = |it: &&Seat| it.kind == SeatKind::Busy && fit.share_of(it).is_some();
            // Nodes that are too few for the job, even once others are free, would only idle.
            if spares.len() + queue.seats.iter().filter(is_busy).count() < lacking {
                return Ok(false);
            }
            self.draw(queue, spares, fit);
        }
        let chosen = with_room(&queue.seats);
        for (at, share) in &chosen {
            queue.seats[*at].room -= share;
            queue.seats[*at].jobs.insert(job);
        }
        Ok(chosen.len() == needed)
    }

    /// Up to `count` nodes that could be lent for long enough to run the job.
    fn spares_for(
        &mut self,
        queue: &mut Queue<'c>,
        fit: &Fit<'_>,
        count: usize,
    ) -> BookingResult<Vec<Seat>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let (job_ends, planner) = (self.job_ends()?, self.planner());
        let request = planner.request_on_demand(queue.place, None, End::Never);
        let is_free = |seat: &&Seat| {
            let window = Window { start: planner.fleet.now, end: Some(seat.from + fit.time()) };
            let timing = Timing { window, empty_by: None, requeue_start: None };
            planner.examine(&seat.record.name, &request, &timing, &job_ends).is_ok()
        };
        let spares = queue.spares.get_or_insert_with(|| planner.spares(queue.place, &job_ends));
        let fitting = spares.iter().filter(|seat| fit.share_of(seat).is_some()).filter(is_free);
        Ok(fitting.take(count).cloned().collect())
    }

    /// Books the spares together, unless the policy is against that.
    fn draw(&mut self, queue: &mut Queue<'c>, spares: Vec<Seat>, fit: &Fit<'_>) {
        let Some(end) = spares.iter().map(|seat| seat.from + fit.time()).max() else { return };
        let nodes = spares.iter().map(|seat| seat.record.name.clone()).collect();
        let request = self.planner().request_on_demand(queue.place, Some(nodes), End::At(end));
        if let Ok(plan) = self.plan_among_free_nodes(&request, queue.place) {
            self.add(Plan { warnings: Vec::new(), ..plan });
            queue.allowance -= spares.len();
            queue.seats.extend(spares);
        }
    }

    /// Extends the drawn loans that are still needed, and ends the others. Returns the jobs that
    /// have not started although their nodes were ready.
    fn settle_loans(&mut self, queue: &Queue<'c>) -> BTreeSet<u32> {
        let (now, margin, idle) = (self.fleet.now, self.margin(), queue.terms.idle);
        let has_idled = |seat: &Seat| seat.idle_since.is_some_and(|since| since + idle <= now);
        let kinds: HashSet<&Needs> = queue.jobs.iter().map(|job| &job.needs).collect();
        let fits = kinds.into_iter().filter_map(|it| Fit::of(it, queue.allocates_memory, margin));
        let fits: Vec<_> = fits.collect();
        let is_stuck = |job: &usize| {
            let mut seats = queue.seats.iter().filter(|seat| seat.jobs.contains(job));
            queue.jobs[*job].since + idle <= now && seats.all(has_idled)
        };

        let mut spurned = BTreeSet::new();
        for seat in &queue.seats {
            let Some(loan) = self.drawn_loan(&seat.record.name, queue.place) else { continue };
            let longest =
                fits.iter().filter(|fit| fit.share_of(seat).is_some()).map(Fit::time).max();
            let for_jobs = seat.from + longest.unwrap_or(margin);
            let needed = for_jobs.max(seat.idle_since.unwrap_or(seat.from) + idle + margin);
            let is_unwanted = !loan.has_left() && seat.jobs.is_empty();
            let was_too_short = loan.end < Some(for_jobs) && !seat.jobs.is_empty();
            let is_spent = has_idled(seat) && seat.jobs.iter().all(is_stuck);
            if !is_unwanted && (!is_spent || was_too_short) {
                let is_long_enough = self.make_last(&loan, needed, seat.until);
                if is_long_enough || !is_spent {
                    continue;
                }
            }
            let planner = self.planner();
            if let Ok(plan) = planner.release(&planner.with_nodes([&loan])) {
                self.add(plan);
                spurned.extend(
                    seat.jobs.iter().filter(|_| !was_too_short).map(|it| queue.jobs[*it].id),
                );
            }
        }
        spurned
    }

    fn drawn_loan(&self, node: &NodeName, place: Place<'_>) -> Option<Loan> {
        let loans = &self.fleet.node(node)?.loans;
        loans.iter().rfind(|loan| loan.is_on_demand() && loan.to == *place.feature).cloned()
    }

    /// Has a loan last until `needed` and a little longer, but not past `limit`. Says whether it does.
    fn make_last(&mut self, loan: &Loan, needed: Timestamp, limit: Option<Timestamp>) -> bool {
        let capped = |end: Timestamp| limit.map_or(end, |limit| end.min(limit));
        if loan.end >= Some(capped(needed)) {
            return true;
        }
        let planner = self.planner();
        let chosen = planner.with_nodes([loan]);
        let extend = |end| planner.extend(&chosen, |_| capped(end)).ok();
        let plan = extend(needed + SLACK).or_else(|| extend(needed));
        plan.map(|plan| self.add(plan)).is_some()
    }

    /// What a loan needs beyond a job's time limit: the next pass may be late, and Slurm's
    /// backfill counts in minutes.
    fn margin(&self) -> Span {
        Span::from_secs(
            self.fleet.config.balance().interval.secs().saturating_mul(2).saturating_add(120),
        )
    }
}

impl BookingPlanner<'_> {
    /// The homes that a feature draws from. None unless it has `on_demand`.
    pub(super) fn homes_on_demand(&self, feature: &Feature) -> Vec<Feature> {
        let config = self.fleet.config;
        let terms = config.policy(feature.as_str()).on_demand.as_ref();
        terms.and_then(|it| config.lenders(feature, it.from.as_deref()).ok()).unwrap_or_default()
    }

    fn allowance(&self, place: Place<'_>) -> usize {
        let most = self.fleet.config.policy(place.feature.as_str()).max_nodes.unwrap_or(0) as usize;
        let counts =
            |loan: &&Loan| loan.to == *place.feature && loan.window().contains(self.fleet.now);
        most.saturating_sub(self.fleet.loans().filter(counts).count())
    }

    fn request_on_demand(
        &self,
        place: Place<'_>,
        nodes: Option<Vec<NodeName>>,
        end: End,
    ) -> Request {
        let wanted = nodes.map_or(Wanted::Any(1, Vec::new()), Wanted::Named);
        Request {
            name: Some(Booking::on_demand_name(place.feature)),
            joins: Some(Joining::new(Origin::new(REQUESTER.into(), true)).into()),
            ..Request::new(place.feature.clone(), wanted, end)
        }
    }
}
