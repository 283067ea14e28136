//! Keeps drawn nodes for as long as they are needed, and no longer.

use std::collections::{BTreeSet, HashSet};

use super::super::draft::Draft;
use super::Queue;
use super::fit::Fit;
use super::seat::Seat;
use crate::config::Place;
use crate::fleet::Loan;
use crate::slurm::Needs;
use crate::{NodeName, Span, Timestamp};

/// A loan is extended by this much more than it needs, so that few passes have to write.
const SLACK: Span = Span::from_secs(600);

impl<'c> Draft<'c> {
    /// Extends the drawn loans that are still needed, and ends the others. Returns the jobs that
    /// have not started although their nodes were ready.
    pub(super) fn settle_loans(&mut self, queue: &Queue<'c>) -> BTreeSet<u32> {
        let (now, margin, idle) = (self.fleet.now, self.margin(), queue.terms.idle);
        let has_idled = |seat: &Seat| seat.idle_since.is_some_and(|since| since + idle <= now);
        let kinds: HashSet<&Needs> = queue.jobs.iter().map(|job| &job.needs).collect();
        let fits = kinds.into_iter().filter_map(|it| Fit::of(it, queue.allocates_memory, margin));
        let fits: Vec<_> = fits.collect();
        let is_stuck = |job: &usize| {
            let mut seats = queue.seats.iter().filter(|seat| seat.jobs.contains(job));
            queue.jobs[*job].since + idle <= now
                && !queue.incomplete.contains(job)
                && seats.all(has_idled)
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
}
