//! What somebody asks for.

use super::hardware::{Constraint, GresWish};
use super::invalid::{InvalidRequest, SHORTEST_LOAN};
use crate::config::{Config, Place};
use crate::{Feature, NodeName, Span, Timestamp, Zone};

/// A start that passed while the command was typed means now.
const JUST_NOW: Span = Span::from_secs(600);

/// Which nodes to book.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wanted {
    /// This many, from these homes: those that are free soonest.
    Any(usize, Vec<Feature>),
    /// These, wherever they are.
    Named(Vec<NodeName>),
}

/// When a loan begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At once.
    Now,
    /// The nodes begin to move then.
    At(Timestamp),
    /// The nodes must be open at their destination by then.
    ReadyBy(Timestamp),
}

impl Start {
    /// The time from which the loan's length counts.
    pub fn time(self, now: Timestamp) -> Timestamp {
        match self {
            Self::Now => now,
            Self::At(time) | Self::ReadyBy(time) => time.max(now),
        }
    }
}

/// When a loan ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// This long after its start.
    After(Span),
    /// Then.
    At(Timestamp),
    /// It is a permanent move.
    Never,
}

/// A request for nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The feature that gets them.
    pub to: Feature,
    /// Which nodes.
    pub wanted: Wanted,
    /// From when.
    pub start: Start,
    /// Until when.
    pub end: End,
    /// The features that each must have.
    pub constraint: Option<Constraint>,
    /// The generic resources that each must have.
    pub gres: Vec<GresWish>,
    /// Whether a named node that is lent may be taken from its borrower before that loan ends.
    pub cuts_short: bool,
}

impl Request {
    /// A request that begins now, for any hardware.
    pub fn new(to: Feature, wanted: Wanted, end: End) -> Self {
        let (start, gres) = (Start::Now, Vec::new());
        Self { to, wanted, start, end, constraint: None, gres, cuts_short: false }
    }

    pub(super) fn end_time(&self, now: Timestamp) -> Option<Timestamp> {
        match self.end {
            End::After(length) => Some(self.start.time(now) + length),
            End::At(time) => Some(time),
            End::Never => None,
        }
    }

    pub(super) fn count(&self) -> usize {
        match &self.wanted {
            Wanted::Any(count, _) => *count,
            Wanted::Named(nodes) => nodes.len(),
        }
    }

    /// Refuses a request that makes no sense, and else returns its destination.
    pub(super) fn check<'c>(
        &self,
        config: &'c Config,
        zone: &Zone,
        now: Timestamp,
    ) -> Result<Place<'c>, InvalidRequest> {
        let place = config.find_place(self.to.as_str()).map_err(InvalidRequest::UnknownFeature)?;
        if self.count() == 0 {
            return Err(InvalidRequest::NoNodes);
        }
        if let Start::At(time) | Start::ReadyBy(time) = self.start
            && time + JUST_NOW < now
        {
            return Err(InvalidRequest::InThePast(zone.at(time)));
        }
        let start = self.start.time(now);
        match self.end_time(now) {
            Some(end) if end <= start && matches!(self.end, End::At(_)) => {
                Err(InvalidRequest::EndNotAfterStart { start: zone.at(start), end: zone.at(end) })
            }
            Some(end) if end - start < SHORTEST_LOAN => Err(InvalidRequest::ShorterThanAMinute),
            Some(end) => check_under_a_year(start, end).map(|()| place),
            None => Ok(place),
        }
    }
}

/// A trigger of 365 days would be taken for a permanent move.
pub(super) fn check_under_a_year(start: Timestamp, end: Timestamp) -> Result<(), InvalidRequest> {
    if end - start < Span::YEAR { Ok(()) } else { Err(InvalidRequest::AYearOrLonger) }
}
