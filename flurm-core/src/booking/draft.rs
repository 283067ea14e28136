//! Plans many requests on one reading of Slurm.

use std::rc::Rc;

use super::amend::Amendment;
use super::candidate::JobEnds;
use super::error::BookingResult;
use super::naming::Names;
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::request::Request;
use super::requester::Requester;
use super::select::Selection;
use super::wake::WakeJobs;
use crate::config::Place;
use crate::fleet::{Fleet, Window};
use crate::ports::{PortResult, Slurm};

/// Bookings and changes that are planned, and not yet made.
///
/// Each is applied to a fleet in memory, so the next one sees it: two never get the same node, and
/// together they keep to the policy. One that is refused leaves the draft as it was.
/// Nothing is written to Slurm until the draft is committed, which should be soon: a loan that
/// starts now starts at the time of the reading.
pub struct Draft<'a> {
    pub(super) slurm: &'a dyn Slurm,
    pub(super) requester: &'a Requester,
    pub(super) fleet: Fleet<'a>,
    /// Read when it is first needed.
    job_ends: Option<Rc<JobEnds>>,
    names: Names,
    wake_jobs: WakeJobs<'a>,
    plans: Vec<Plan>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(slurm: &'a dyn Slurm, requester: &'a Requester, fleet: Fleet<'a>) -> Self {
        let (names, wake_jobs) = (Names::new(&fleet), WakeJobs::new(slurm));
        Self { slurm, requester, fleet, job_ends: None, names, wake_jobs, plans: Vec::new() }
    }

    /// The fleet as it will be once the draft is committed, before any node has moved.
    pub fn fleet(&self) -> &Fleet<'a> {
        &self.fleet
    }

    /// The plans so far, in the order in which they were asked for.
    pub fn plans(&self) -> &[Plan] {
        &self.plans
    }

    /// Adds a booking of every node of the request.
    pub fn book(&mut self, request: &Request) -> BookingResult<&Plan> {
        let plan = self.plan_request(request)?;
        Ok(self.add(plan))
    }

    /// Adds a change to loans, which may be those of this draft.
    pub fn amend(&mut self, selection: &Selection, amendment: Amendment) -> BookingResult<&Plan> {
        let plan = self.plan_amendment(selection, amendment)?;
        plan.require_arrivals()?;
        Ok(self.add(plan))
    }

    pub(crate) fn take_plans(&mut self) -> Vec<Plan> {
        std::mem::take(&mut self.plans)
    }

    pub(crate) fn into_fleet(self) -> Fleet<'a> {
        self.fleet
    }

    /// Plans a booking. Loans that queues have drawn make way for it.
    pub(super) fn plan_booking(&mut self, request: &Request, to: Place<'_>) -> BookingResult<Plan> {
        let now = self.fleet.now;
        let asked = Window { start: request.start.time(now), end: request.end_time(now) };
        let window = self.planner().timing(request, asked).map_or(asked, |it| it.window);
        self.ahead_of_queues(window, |draft| draft.plan_among_free_nodes(request, to))
    }

    /// The same for a request that has not been checked.
    pub(super) fn plan_request(&mut self, request: &Request) -> BookingResult<Plan> {
        let place = request.check(self.fleet.config, &self.fleet.zone, self.fleet.now)?;
        self.plan_booking(request, place)
    }

    pub(super) fn plan_among_free_nodes(
        &mut self,
        request: &Request,
        to: Place<'_>,
    ) -> BookingResult<Plan> {
        self.fleet.view(&to.cluster.id)?;
        let job_ends = self.job_ends()?;
        let planner = BookingPlanner { fleet: &self.fleet, requester: self.requester };
        let plan = planner.book(request, to, &job_ends, &mut self.names)?;
        self.with_wake_jobs(plan)
    }

    pub(super) fn plan_amendment(
        &mut self,
        selection: &Selection,
        amendment: Amendment,
    ) -> BookingResult<Plan> {
        let plan = |draft: &mut Self| {
            let planner = BookingPlanner { fleet: &draft.fleet, requester: draft.requester };
            let plan = planner.amend(selection, amendment, &mut draft.names)?;
            draft.with_wake_jobs(plan)
        };
        let booked = self.fleet.loans().filter(|it| selection.matches(it) && !it.is_on_demand());
        match booked.filter_map(|loan| loan.end).min() {
            Some(start) => self.ahead_of_queues(Window { start, end: None }, plan),
            None => plan(self),
        }
    }

    pub(super) fn with_wake_jobs(&mut self, plan: Plan) -> BookingResult<Plan> {
        self.wake_jobs.add_to(plan, &self.fleet)
    }

    pub(super) fn planner(&self) -> BookingPlanner<'_> {
        BookingPlanner { fleet: &self.fleet, requester: self.requester }
    }

    pub(super) fn job_ends(&mut self) -> PortResult<Rc<JobEnds>> {
        Ok(match &mut self.job_ends {
            Some(known) => known.clone(),
            unread => unread.insert(JobEnds::read(self.slurm, &self.fleet)?.into()).clone(),
        })
    }

    /// Runs `steps`, and then has the fleet as it was before.
    pub(super) fn on_trial<T>(&mut self, steps: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.fleet.clone();
        let outcome = steps(self);
        self.fleet = before;
        outcome
    }

    /// Has the fleet show what the plan would do.
    pub(super) fn suppose(&mut self, plan: &Plan) {
        self.fleet.apply(plan.needed_writes().map(|it| (&it.cluster, &it.node, &it.change)));
    }

    pub(super) fn add(&mut self, plan: Plan) -> &Plan {
        self.suppose(&plan);
        self.plans.push(plan);
        &self.plans[self.plans.len() - 1]
    }
}
