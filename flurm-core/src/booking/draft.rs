//! Plans many requests on one reading of Slurm.

use super::amend::Amendment;
use super::candidate::JobEnds;
use super::error::BookingResult;
use super::naming::Stamps;
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::request::Request;
use super::requester::Requester;
use super::select::Selection;
use super::wake::WakeJobs;
use crate::config::Place;
use crate::fleet::Fleet;
use crate::ports::Slurm;

/// Bookings and changes that are planned, and not yet made.
///
/// Each is applied to a fleet in memory, so the next one sees it: two never get the same node, and
/// together they keep to the policy. One that is refused leaves the draft as it was.
/// Nothing is written to Slurm until the draft is committed, which should be soon: a loan that
/// starts now starts at the time of the reading.
pub struct Draft<'a> {
    slurm: &'a dyn Slurm,
    requester: &'a Requester,
    fleet: Fleet<'a>,
    /// Read at the first booking.
    job_ends: Option<JobEnds>,
    stamps: Stamps,
    wake_jobs: WakeJobs<'a>,
    pub(super) plans: Vec<Plan>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(slurm: &'a dyn Slurm, requester: &'a Requester, fleet: Fleet<'a>) -> Self {
        let (stamps, wake_jobs) = (Stamps::new(&fleet), WakeJobs::new(slurm));
        Self { slurm, requester, fleet, job_ends: None, stamps, wake_jobs, plans: Vec::new() }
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
        let place = request.check(self.fleet.config, &self.fleet.zone, self.fleet.now)?;
        let plan = self.plan_booking(request, place)?;
        Ok(self.add(plan))
    }

    /// Adds a change to loans, which may be those of this draft.
    pub fn amend(&mut self, selection: &Selection, amendment: Amendment) -> BookingResult<&Plan> {
        let plan = self.plan_amendment(selection, amendment)?;
        plan.require_arrivals()?;
        Ok(self.add(plan))
    }

    pub(super) fn plan_booking(&mut self, request: &Request, to: Place<'_>) -> BookingResult<Plan> {
        self.fleet.view(&to.cluster.id)?;
        let job_ends = match &mut self.job_ends {
            Some(known) => known,
            unread => unread.insert(JobEnds::read(self.slurm, &self.fleet)?),
        };
        let planner = BookingPlanner { fleet: &self.fleet, requester: self.requester };
        let plan = planner.book(request, to, job_ends, &mut self.stamps)?;
        self.wake_jobs.add_to(plan, &self.fleet)
    }

    pub(super) fn plan_amendment(
        &mut self,
        selection: &Selection,
        amendment: Amendment,
    ) -> BookingResult<Plan> {
        let planner = BookingPlanner { fleet: &self.fleet, requester: self.requester };
        let plan = planner.amend(selection, amendment, &mut self.stamps)?;
        self.wake_jobs.add_to(plan, &self.fleet)
    }

    fn add(&mut self, plan: Plan) -> &Plan {
        self.fleet.apply(plan.writes.iter().map(|it| (&it.cluster, &it.node, &it.change)));
        self.plans.push(plan);
        &self.plans[self.plans.len() - 1]
    }
}
