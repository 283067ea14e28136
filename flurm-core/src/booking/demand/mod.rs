//! Lets a feature's queue draw nodes, and sends them home when it is done with them.
//!
//! The loans are ordinary ones, which each pass extends a little. So they end by themselves if
//! the passes stop.

mod fit;
mod seat;
mod settle;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fit::Fit;
use seat::{Seat, SeatKind};

use super::candidate::Timing;
use super::draft::Draft;
use super::error::{BookingError, BookingResult};
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::request::{End, Joining, Request, Wanted};
use crate::config::{OnDemand, Place};
use crate::fleet::{Booking, Loan, Window, partition_name};
use crate::slurm::{Origin, WaitingJob};
use crate::{Feature, NodeName, Span};

/// The requester of these loans.
const REQUESTER: &str = "on-demand";
/// A node is drawn only if its jobs end within this, or within the time limit of the waiting job.
const LONGEST_DRAIN: Span = Span::from_secs(3600);

/// The jobs that Slurm has left waiting beside idle nodes that were drawn for them.
///
/// Something that Flurm cannot see holds them up, so they draw no nodes again.
pub(crate) type Spurned = BTreeMap<Feature, BTreeSet<u32>>;

/// What came of following the queues.
#[derive(Debug, Default)]
pub(crate) struct Demand {
    /// The jobs that are spurned from now on.
    pub(crate) spurned: Spurned,
    /// The jobs that have waited long enough, and for which no node could be had.
    pub(crate) unserved: BTreeMap<Feature, BTreeSet<u32>>,
    /// The queues that could not be read.
    pub(crate) failures: Vec<BookingError>,
}

/// One feature's queue, and the nodes that could serve it.
struct Queue<'c> {
    place: Place<'c>,
    terms: &'c OnDemand,
    jobs: Vec<WaitingJob>,
    seats: Vec<Seat>,
    /// The positions of the jobs that have some of their nodes, and wait for busy ones.
    incomplete: BTreeSet<usize>,
    /// Worked out when the first job needs one.
    spares: Option<Vec<Seat>>,
    /// How many more nodes it may draw.
    allowance: usize,
    allocates_memory: bool,
}

impl<'c> Draft<'c> {
    /// Draws, extends and returns nodes for each feature with `on_demand`. Those that are `halted`
    /// draw none.
    pub(crate) fn follow_queues(
        &mut self,
        spurned: &Spurned,
        halted: &BTreeSet<Feature>,
    ) -> Demand {
        let (config, mut demand) = (self.fleet.config, Demand::default());
        // A job that waits in several partitions draws nodes to one.
        let mut served = HashSet::new();
        for place in config.places() {
            let is_new = |job: &WaitingJob| {
                spurned.get(place.feature).is_none_or(|ids| !ids.contains(&job.id))
                    && !served.contains(&(&place.cluster.id, job.id))
            };
            let queue = match self.seated_queue(place, is_new, halted.contains(place.feature)) {
                Ok(Some(queue)) => queue,
                Ok(None) => continue,
                Err(error) => {
                    demand.failures.push(error);
                    continue;
                }
            };
            let seated: BTreeSet<_> = queue.seats.iter().flat_map(|seat| &seat.jobs).collect();
            served.extend(seated.iter().map(|job| (&place.cluster.id, queue.jobs[**job].id)));
            let unseated = queue.jobs.iter().enumerate().filter(|(at, _)| !seated.contains(at));
            let unseated =
                unseated.filter(|(_, job)| self.is_due(&queue, job)).map(|(_, job)| job.id);
            demand.unserved.insert(place.feature.clone(), unseated.collect());
            demand.spurned.insert(place.feature.clone(), self.settle_loans(&queue));
        }
        demand.unserved.retain(|_, jobs| !jobs.is_empty());
        demand.spurned.retain(|_, jobs| !jobs.is_empty());
        demand
    }

    /// None for a feature without `on_demand`, or whose cluster is missing.
    fn seated_queue(
        &mut self,
        place: Place<'c>,
        counts: impl Fn(&WaitingJob) -> bool,
        is_halted: bool,
    ) -> BookingResult<Option<Queue<'c>>> {
        let terms = self.fleet.config.policy(place.feature.as_str()).on_demand.as_ref();
        let Some((terms, view)) = terms.zip(self.fleet.view(&place.cluster.id).ok()) else {
            return Ok(None);
        };
        let mut jobs = self.slurm.waiting_jobs(place.cluster, partition_name(place))?;
        jobs.retain(counts);
        let planner = self.planner();
        let mut queue = Queue {
            place,
            terms,
            seats: planner.seats(place, !jobs.is_empty()),
            jobs,
            incomplete: BTreeSet::new(),
            spares: None,
            allowance: if is_halted { 0 } else { planner.allowance(place) },
            allocates_memory: view.settings().is_some_and(|it| it.allocates_memory()),
        };
        self.seat_jobs(&mut queue).map(|()| Some(queue))
    }

    fn is_due(&self, queue: &Queue<'_>, job: &WaitingJob) -> bool {
        job.since + queue.terms.after <= self.fleet.now
    }

    /// Gives each job a place, as Slurm might. One that has waited long enough draws what it lacks.
    fn seat_jobs(&mut self, queue: &mut Queue<'c>) -> BookingResult<()> {
        let mut hopeless = HashSet::new();
        for (position, job) in queue.jobs.clone().into_iter().enumerate() {
            let is_due = self.is_due(queue, &job);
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
            let is_at_hand = |name: &NodeName| {
                queue.seats.iter().chain(&spares).any(|it| it.record.name == *name)
            };
            if spares.len() + queue.seats.iter().filter(is_busy).count() < lacking
                || !fit.required().iter().all(is_at_hand)
            {
                return Ok(false);
            }
            self.draw(queue, spares, fit);
        }
        let chosen = with_room(&queue.seats);
        for (at, share) in &chosen {
            queue.seats[*at].room -= share;
            queue.seats[*at].jobs.insert(job);
        }
        queue.incomplete.extend((1..needed).contains(&chosen.len()).then_some(job));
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
        let lead = planner.fleet.config.lead_time(queue.place.feature);
        let latest = planner.fleet.now + lead + LONGEST_DRAIN.max(fit.time());
        let is_required = |seat: &&Seat| fit.required().contains(&seat.record.name);
        let ordered =
            spares.iter().filter(is_required).chain(spares.iter().filter(|it| !is_required(it)));
        let fitting = ordered.filter(|seat| seat.from <= latest && fit.share_of(seat).is_some());
        Ok(fitting.filter(is_free).take(count).cloned().collect())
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
