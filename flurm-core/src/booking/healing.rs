//! Keeps bookings whole and on time, with no person asking.

use std::collections::{BTreeMap, BTreeSet};

use super::candidate::{Free, JobEnds};
use super::draft::Draft;
use super::error::BookingResult;
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::replace::Vacancy;
use super::request::{End, Joining, Request, Start, Wanted};
use crate::fleet::{Loan, Node};
use crate::{Feature, NodeName, Span, Timestamp};

/// Further ahead, too much may yet change to call a node late.
const FORESIGHT: Span = Span::from_secs(24 * 3600);

/// What came of healing.
#[derive(Debug, Default)]
pub(crate) struct Healing {
    /// Why each node was replaced.
    pub(crate) reasons: BTreeMap<NodeName, String>,
    /// The loans that will be late all the same, and why.
    pub(crate) late: Vec<(Loan, String)>,
}

impl Draft<'_> {
    /// Replaces the nodes that are broken or late, and fills the `vacancies`.
    ///
    /// Nodes that have broken at a `halted` feature are not replaced, lest the next break too.
    pub(crate) fn heal(
        &mut self,
        vacancies: &[Vacancy],
        halted: &BTreeSet<Feature>,
    ) -> BookingResult<Healing> {
        let mut healing = Healing::default();
        for vacancy in vacancies.iter().filter(|it| !halted.contains(&it.to)) {
            let reason = self.fleet.node(&vacancy.node).and_then(|node| node.reason.clone());
            if self.refill(vacancy)? {
                healing.reasons.extend(reason.map(|reason| (vacancy.node.clone(), reason)));
            }
        }
        for (loan, reason) in self.planner().broken_loans(halted) {
            if self.swap(&loan, None)? {
                healing.reasons.extend(reason.map(|reason| (loan.node, reason)));
            }
        }
        let planner = self.planner();
        let imminent: Vec<_> = planner.imminent_loans().cloned().collect();
        for loan in &imminent {
            let (job_ends, planner) = (self.job_ends()?, self.planner());
            let Some(node) = planner.fleet.node(&loan.node) else { continue };
            if let Some((why, empty_by)) = planner.lateness_of(node, loan, &job_ends) {
                match loan.is_for_any_node() && self.swap(loan, Some(empty_by))? {
                    true => drop(healing.reasons.insert(loan.node.clone(), why)),
                    false => healing.late.push((loan.clone(), why)),
                }
            } else if let Some(start) = planner.start_among_rivals(loan, &imminent)
                && !self.bring_forward(loan, start)
            {
                let why = "too many nodes leave its cluster then (max_rebooting)".to_owned();
                healing.late.push((loan.clone(), why));
            }
        }
        Ok(healing)
    }

    /// Has a loan begin earlier, if it can.
    fn bring_forward(&mut self, loan: &Loan, start: Timestamp) -> bool {
        let (planner, wanted) = (self.planner(), Wanted::Named(vec![loan.node.clone()]));
        let request = Request {
            start: Start::At(start),
            name: Some(loan.booking.clone()),
            joins: Some(Joining::new(planner.origin_of(loan)).into()),
            ..Request::new(loan.to.clone(), wanted, loan.end.map_or(End::Never, End::At))
        };
        let plan = planner.release(&planner.with_nodes([loan])).and_then(|lifted| {
            let again = self.on_trial(|draft| {
                draft.suppose(&lifted);
                draft.plan_request(&request)
            });
            Ok(Plan::of_all([lifted, again?]))
        });
        plan.map(|plan| self.add(plan)).is_ok()
    }
}

impl<'a> BookingPlanner<'a> {
    /// The loans whose nodes will not serve them, and that other nodes may take over.
    fn broken_loans(&self, halted: &BTreeSet<Feature>) -> Vec<(Loan, Option<String>)> {
        let loans = self.fleet.loans().filter(|it| it.is_for_any_node() && self.has_time_left(it));
        let is_broken = |(node, loan): &(&Node, &Loan)| {
            // A queue draws another node by itself, if it still needs one.
            let may_replace = !halted.contains(&loan.to) && !loan.is_on_demand();
            self.fleet.cannot_go(node, loan)
                || (may_replace && self.fleet.has_broken_down(node, loan))
        };
        let broken = self.with_nodes(loans).into_iter().filter(is_broken);
        broken.map(|(node, loan)| (loan.clone(), node.reason.clone())).collect()
    }

    fn imminent_loans(&self) -> impl Iterator<Item = &'a Loan> {
        let is_near = |loan: &&Loan| loan.start <= self.fleet.now + FORESIGHT;
        self.fleet.loans().filter(move |it| !it.has_left() && is_near(it) && self.has_time_left(it))
    }

    /// Why the node will be late for the loan, and by when a spare would have to be free.
    fn lateness_of(
        &self,
        node: &Node,
        loan: &Loan,
        job_ends: &JobEnds,
    ) -> Option<(String, Timestamp)> {
        let (config, now) = (self.fleet.config, self.fleet.now);
        let lead = config.lead_time(&loan.to);
        let empty_by = loan.ready_by().map_or(loan.start, |ready| ready - lead).max(now);
        // Without a promise, a few minutes are not worth another node.
        let tolerated = if loan.ready_by().is_some() { empty_by } else { empty_by + lead };

        let earlier = node.loans.iter().filter(|it| it.start < loan.start).filter_map(|it| it.end);
        let back = earlier.max().map(|end| end.max(now) + self.way_home(node));
        if let Some(back) = back.filter(|back| *back > tolerated && loan.ready_by().is_some()) {
            return Some((
                format!("back from another loan only at {}", self.local(back)),
                empty_by,
            ));
        }
        let jobs_end = job_ends.of(node)?;
        let free = match config.policy(loan.to.as_str()).requeue_after {
            Some(_) if loan.ready_by().is_none() => return None,
            Some(grace) => jobs_end.min(Free::At(loan.start + grace)),
            None => jobs_end,
        };
        (free > Free::At(tolerated)).then(|| (self.busy(free).to_string(), empty_by))
    }

    /// An earlier start that the loan needs in order to be ready, now that `others` want its
    /// cluster's `max_rebooting` slots too.
    fn start_among_rivals(&self, loan: &Loan, others: &[Loan]) -> Option<Timestamp> {
        let (config, ready) = (self.fleet.config, loan.ready_by()?);
        let source_of = |loan: &Loan| loan.asking.first().map(|held| held.cluster.clone());
        let (source, lead) = (source_of(loan)?, config.lead_time(&loan.to));
        let slots = config.policy(source.as_str()).max_rebooting?;
        let is_rival = |it: &&Loan| {
            it.start + lead > loan.start
                && it.start + lead <= ready
                && source_of(it).as_ref() == Some(&source)
        };
        let waves = u32::try_from(others.iter().filter(is_rival).count()).ok()?.div_ceil(slots);
        let start =
            (ready - Span::from_secs(lead.secs().saturating_mul(waves))).max(self.fleet.now);
        (start < loan.start).then_some(start)
    }
}
