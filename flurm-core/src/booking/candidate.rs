//! Whether one node qualifies for a booking, and when it is free.

use std::collections::BTreeMap;

use super::obstacle::{Busy, Immovable, Obstacle};
use super::planner::BookingPlanner;
use super::request::{Request, Wanted};
use crate::fleet::{Alert, Defect, Fleet, Loan, LoanPhase, Misfit, Node, Window};
use crate::ports::{PortResult, Slurm};
use crate::{ClusterId, NodeName, Timestamp, printable};

/// When the last job on a node ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Free {
    At(Timestamp),
    Unlimited,
}

/// When each node that has jobs is free, by cluster.
pub(super) struct JobEnds(BTreeMap<ClusterId, BTreeMap<NodeName, Free>>);

impl JobEnds {
    pub(super) fn read(slurm: &dyn Slurm, fleet: &Fleet<'_>) -> PortResult<Self> {
        let mut clusters = BTreeMap::new();
        for view in &fleet.views {
            let mut ends = BTreeMap::<NodeName, Free>::new();
            for job in slurm.jobs(view.cluster, None)? {
                let end = job.end.map_or(Free::Unlimited, Free::At);
                for node in job.nodes {
                    ends.entry(node).and_modify(|last| *last = end.max(*last)).or_insert(end);
                }
            }
            clusters.insert(view.cluster.id.clone(), ends);
        }
        Ok(Self(clusters))
    }

    pub(super) fn of(&self, node: &Node) -> Option<Free> {
        self.0.get(&node.cluster)?.get(&node.name).copied()
    }
}

/// A node that qualifies.
pub(super) struct Candidate<'a> {
    pub(super) node: &'a Node,
    /// The cluster that it will be in when the loan starts.
    pub(super) source: &'a ClusterId,
    pub(super) free: Free,
}

/// The times of a request, worked out.
pub(super) struct Timing {
    pub(super) window: Window,
    /// For `--ready-by`: when a node must be empty.
    pub(super) empty_by: Option<Timestamp>,
    /// An earlier start, at which the feature's policy would requeue jobs in time.
    pub(super) requeue_start: Option<Timestamp>,
}

impl<'a> BookingPlanner<'a> {
    /// The node as a candidate, or why it is none.
    pub(super) fn examine(
        &self,
        name: &NodeName,
        request: &Request,
        timing: &Timing,
        job_ends: &JobEnds,
    ) -> Result<Candidate<'a>, Obstacle> {
        let (fleet, window) = (self.fleet, timing.window);
        let node = fleet.node(name).ok_or_else(|| Obstacle::Immovable(self.why_immovable(name)))?;
        check_hardware(node, request)?;
        let is_named = matches!(request.wanted, Wanted::Named(_));
        let may_be_cut_short = |loan: &Loan| is_named && loan.has_left();
        if let Some(clash) = self.clash(node, &request.to, window, may_be_cut_short) {
            return Err(Obstacle::Clash(clash));
        }
        self.check_health(node)?;
        let home = node.home.as_ref().or(node.place.as_ref()).ok_or(Obstacle::NoPlace)?;
        if *home == request.to {
            return Err(Obstacle::IsItsHome { home: home.clone(), is_away: node.away().is_some() });
        }
        let home_cluster = fleet.cluster_of(home).map_or(&node.cluster, |it| &it.id);
        fleet.view(home_cluster).map_err(|_| Obstacle::HomeMissing(home_cluster.clone()))?;
        if fleet.cluster_of(&request.to).is_some_and(|it| it.id == *home_cluster) {
            let denied = |denial| Obstacle::HomeDenied { home: home.clone(), denial };
            self.check_access(home).map_err(denied)?;
        }
        let cut_short = loan_cut_short(node, window.start);
        let from = cut_short.map_or(home, |loan| &loan.to);
        if let Some(misfit) = fleet.node_misfit(node, Some(from), &request.to) {
            return Err(Obstacle::Misfit(misfit));
        }
        let place = fleet.config.place(request.to.as_str());
        if let Some(why) = place.and_then(|it| fleet.fixed_home(node, it, window.end.is_none())) {
            return Err(Obstacle::FixedHome(why));
        }
        let source = match cut_short {
            Some(loan) => self.check_may_lend_on(loan, request).map(|()| &node.cluster)?,
            None => home_cluster,
        };

        if let Some(empty_by) = timing.empty_by {
            let (jobs_end, home_again) = self.occupied_until(node, window.start, job_ends);
            if let Some(time) = home_again.filter(|time| *time > empty_by) {
                return Err(Obstacle::BackTooLate(self.local(time)));
            }
            if jobs_end > Free::At(empty_by) && timing.requeue_start.is_none() {
                return Err(Obstacle::Busy(self.busy(jobs_end)));
            }
        }
        Ok(Candidate { node, source, free: self.free_for(node, window.start, job_ends) })
    }

    /// When the node could leave for a loan from `start`.
    pub(super) fn free_for(&self, node: &Node, start: Timestamp, job_ends: &JobEnds) -> Free {
        let (jobs_end, home_again) = self.occupied_until(node, start, job_ends);
        jobs_end.max(Free::At(home_again.unwrap_or(self.fleet.now)))
    }

    /// When its jobs end, and when it is back from the loans that end by `start`.
    fn occupied_until(
        &self,
        node: &Node,
        start: Timestamp,
        job_ends: &JobEnds,
    ) -> (Free, Option<Timestamp>) {
        let now = self.fleet.now;
        let ends = node.loans.iter().filter_map(|loan| loan.end);
        let last_end = ends.filter(|end| *end <= start).max();
        (
            job_ends.of(node).unwrap_or(Free::At(now)),
            last_end.map(|end| end.max(now) + self.way_home(node)),
        )
    }

    fn check_health(&self, node: &Node) -> Result<(), Obstacle> {
        if let Some(reason) = node.record.site_drain() {
            return Err(Obstacle::Defect(Defect::Drained(printable(reason))));
        }
        if node.is_paused() {
            return Err(Obstacle::Paused);
        }
        if node.alert == Some(Alert::Overdue) {
            return Err(Obstacle::Overdue);
        }
        if node.record.is_away() && node.heading.is_none() {
            return Err(Obstacle::Parked);
        }
        if let Some(Defect::Misfit(closed @ Misfit::PartitionClosed { .. })) = &node.defect
            && node.record.is_asleep()
        {
            return Err(Obstacle::CannotBeWoken(closed.clone()));
        }
        match node.defect.as_ref().filter(|defect| defect.is_the_nodes()) {
            Some(Defect::Rebooting) if self.fleet.may_recover(node) => Ok(()),
            Some(defect) => Err(Obstacle::Defect(defect.clone())),
            None => Ok(()),
        }
    }

    /// Lending a node on takes it from the borrower of this `loan`.
    pub(super) fn check_may_lend_on(&self, loan: &Loan, request: &Request) -> Result<(), Obstacle> {
        let borrower = loan.to.clone();
        if borrower == request.to {
            return Err(Obstacle::AlreadyLentThere(borrower));
        }
        if loan.phase != LoanPhase::Lent {
            return Err(Obstacle::InTransit(borrower));
        }
        if let Err(denial) = self.check_access(&borrower) {
            return Err(Obstacle::BorrowerDenied { borrower, denial });
        }
        if request.cuts_short {
            return Ok(());
        }
        Err(Obstacle::StillLent { borrower, until: loan.end.map(|end| self.local(end)) })
    }

    /// Why the fleet has no enrolled node of this name.
    pub(super) fn why_immovable(&self, name: &NodeName) -> Immovable {
        match self.fleet.views.iter().find_map(|view| view.record_of(name)) {
            Some(record) if record.is_dynamic() => Immovable::NotEnrolled,
            Some(_) => Immovable::Static,
            None => {
                let mut names = self.fleet.nodes().map(|node| &node.name);
                let similar = names.find(|other| without_domain(other) == without_domain(name));
                Immovable::Unknown { similar: similar.cloned() }
            }
        }
    }

    pub(super) fn busy(&self, free: Free) -> Busy {
        match free {
            Free::At(time) => Busy::Until(self.local(time)),
            Free::Unlimited => Busy::WithoutLimit,
        }
    }
}

/// The loan that the node is away on, if it has not ended by `start`.
pub(super) fn loan_cut_short(node: &Node, start: Timestamp) -> Option<&Loan> {
    node.away().filter(|loan| loan.end.is_none_or(|end| start < end))
}

fn without_domain(name: &NodeName) -> Option<&str> {
    name.as_str().split('.').next()
}

pub(super) fn check_hardware(node: &Node, request: &Request) -> Result<(), Obstacle> {
    if let Some(constraint) = request.constraint.as_ref().filter(|it| !it.admits(&node.record)) {
        return Err(Obstacle::LacksFeature(constraint.clone()));
    }
    let lacking = request.gres.iter().find(|wish| !wish.admits(&node.record));
    lacking.map_or(Ok(()), |wish| Err(Obstacle::LacksGres(wish.clone())))
}
