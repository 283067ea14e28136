//! Changes one booking, and keeps the rest of it.

use std::collections::BTreeSet;

use super::difference::Target;
use super::draft::Draft;
use super::error::{BookingResult, refuse};
use super::invalid::InvalidRequest;
use super::plan::Plan;
use super::planner::BookingPlanner;
use super::refusal::Refusal;
use super::request::{End, JUST_NOW, Request, Start, Wanted};
use super::select::Selection;
use crate::fleet::{Booking, LoanPhase};
use crate::{NodeName, Span, Timestamp};

/// What to change of a booking. Whatever is not set stays.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Revision {
    /// How many nodes it is to have. New ones are like those that it has.
    pub count: Option<usize>,
    /// Which nodes it is to have, in place of a count.
    pub nodes: Option<Vec<NodeName>>,
    /// Nodes to put others like them in place of.
    pub replace: BTreeSet<NodeName>,
    /// Its new start. The end stays.
    pub start: Option<Start>,
    /// Its new end.
    pub end: Option<Timestamp>,
    /// Its new length, from its start.
    pub length: Option<Span>,
    /// By how many seconds its start and end move.
    pub shift: i64,
    /// Its new note. An empty one removes it.
    pub note: Option<String>,
}

impl Draft<'_> {
    /// Adds a change to the one booking that the selection has loans of.
    pub fn revise(&mut self, selection: &Selection, revision: &Revision) -> BookingResult<&Plan> {
        self.check_sees_all_bookings()?;
        let planner = self.planner();
        let target = planner.revised(planner.one_booking(selection)?, revision)?;
        match self.on_trial(|draft| draft.reconcile(&[target], Vec::new()))? {
            Ok(plan) => Ok(self.add(plan)),
            Err(mut faults) => Err(faults.swap_remove(0).1),
        }
    }
}

impl BookingPlanner<'_> {
    fn one_booking(&self, selection: &Selection) -> BookingResult<Booking> {
        let loans = self.matches(selection)?.into_iter().flat_map(|(_, loans)| loans);
        let loans: Vec<_> = loans.filter(|loan| loan.phase != LoanPhase::Returning).collect();
        self.check_one_booking(loans.iter().copied())?;
        let key = loans.first().map(|loan| Booking::key(loan.booking()));
        match key.and_then(|key| self.fleet.bookings_by_key().remove(&key)) {
            Some(booking) => Ok(booking),
            None => self.nothing_matches(),
        }
    }

    fn revised(&self, booking: Booking, revision: &Revision) -> BookingResult<Target> {
        if let Some(node) = revision.replace.iter().find(|it| booking.nodes().all(|own| own != *it))
        {
            let (node, booking) = (node.clone(), booking.name().to_owned());
            return refuse(Refusal::NotInBooking { node, booking });
        }
        let (start, end) = self.revised_times(&booking, revision)?;
        let nodes: Vec<_> = self.with_nodes(booking.loans()).into_iter().map(|it| it.0).collect();
        let count = revision.count.unwrap_or(nodes.len());
        let like = self.request_like(&nodes, count, booking.to().clone(), End::Never);
        let keeps_its_nodes = revision.count.is_none() && revision.replace.is_empty();
        let request = match &revision.nodes {
            Some(nodes) => Request::new(like.to, Wanted::Named(nodes.clone()), End::Never),
            None if keeps_its_nodes && !booking.is_for_any_nodes() => {
                Request { wanted: Wanted::Named(booking.nodes().cloned().collect()), ..like }
            }
            None => like,
        };
        let (name, note) = (Some(booking.name().to_owned()), revision.note.clone());
        let request = Request { start, name, note, ..request };
        request.check_note()?;
        if request.count() == 0 {
            return Err(InvalidRequest::NoNodes.into());
        }
        let keeps_starts = revision.start.is_none() && revision.shift == 0;
        let has_new_end = revision.end.is_some() || revision.length.is_some();
        if !keeps_starts && !has_new_end && booking.loans().iter().any(|it| it.end != booking.end())
        {
            return refuse(Refusal::EndsDiffer(booking.name().to_owned()));
        }
        Ok(Target {
            request,
            end,
            any_node: revision.nodes.is_none() && booking.is_for_any_nodes(),
            keeps_starts,
            keeps_ends: !has_new_end && revision.shift == 0,
            replaces: revision.replace.clone(),
            present: Some(booking),
        })
    }

    fn revised_times(
        &self,
        booking: &Booking,
        revision: &Revision,
    ) -> Result<(Start, Option<Timestamp>), InvalidRequest> {
        let now = self.fleet.now;
        let shifted =
            |time: Timestamp| Timestamp::from_epoch(time.epoch().saturating_add(revision.shift));
        let start = revision.start.unwrap_or(match booking.ready_by() {
            Some(ready) if revision.shift != 0 => Start::ReadyBy(shifted(ready)),
            _ => Start::At(shifted(booking.start())),
        });
        if let Start::At(time) | Start::ReadyBy(time) = start
            && time + JUST_NOW < now
            && booking.start() > now
        {
            return Err(InvalidRequest::InThePast(self.local(time)));
        }
        let from = match revision.start {
            Some(start) => start.time(now),
            None => shifted(booking.ready_by().unwrap_or(booking.start())),
        };
        let end = revision.end.or(revision.length.map(|length| from + length));
        match end.or(booking.end().map(shifted)) {
            Some(end) if end <= now => Err(InvalidRequest::InThePast(self.local(end))),
            Some(end) if end <= from => Err(InvalidRequest::EndNotAfterStart {
                start: self.local(from),
                end: self.local(end),
            }),
            end => Ok((start, end)),
        }
    }
}
