//! What somebody asks for.

use std::collections::BTreeSet;

use super::hardware::{Constraint, GresWish};
use super::invalid::{InvalidRequest, MAX_NAME_CHARS, MAX_NOTE_CHARS, SHORTEST_LOAN};
use crate::config::{Config, Place};
use crate::fleet::Booking;
use crate::slurm::Origin;
use crate::{Feature, NodeName, Span, Timestamp, Zone, one_line, printable};

/// A start that passed while the command was typed means now.
pub(super) const JUST_NOW: Span = Span::from_secs(600);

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
    /// What to call the booking. No two have the same name, whatever the letter case.
    pub name: Option<String>,
    /// A line about the booking, which Slurm keeps from 23.02. In a schedule, `None` leaves the note
    /// that the booking has.
    pub note: Option<String>,
    /// Set if the nodes are for the booking `name`, which may exist.
    pub(super) joins: Option<Box<Joining>>,
}

/// How nodes are added to a booking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Joining {
    pub(super) origin: Origin,
    pub(super) prefers: BTreeSet<NodeName>,
    pub(super) avoids: BTreeSet<NodeName>,
    /// When a node must be free.
    pub(super) empty_by: Option<Timestamp>,
    /// For a spare, the number in its trigger's name.
    pub(super) spare_number: Option<u32>,
}

impl Joining {
    pub(super) fn new(origin: Origin) -> Self {
        let (prefers, avoids) = Default::default();
        Self { origin, prefers, avoids, empty_by: None, spare_number: None }
    }
}

impl Request {
    /// A request that begins now, for any hardware.
    pub fn new(to: Feature, wanted: Wanted, end: End) -> Self {
        let (start, gres) = (Start::Now, Vec::new());
        let (name, note, joins) = (None, None, None);
        Self {
            to,
            wanted,
            start,
            end,
            constraint: None,
            gres,
            cuts_short: false,
            name,
            note,
            joins,
        }
    }

    /// What its triggers say of it, if `user` asks.
    pub(super) fn origin(&self, user: &str) -> Origin {
        if let Some(joining) = &self.joins {
            return joining.origin.clone();
        }
        Origin {
            ready_by: if let Start::ReadyBy(time) = self.start { Some(time) } else { None },
            note: self
                .note
                .as_deref()
                .map(|it| one_line(&printable(it)))
                .filter(|note| !note.is_empty()),
            ..Origin::new(user.to_owned(), matches!(self.wanted, Wanted::Any(..)))
        }
    }

    pub(super) fn prefers(&self, node: &NodeName) -> bool {
        self.joins.as_ref().is_some_and(|it| it.prefers.contains(node))
    }

    pub(super) fn avoids(&self, node: &NodeName) -> bool {
        self.joins.as_ref().is_some_and(|it| it.avoids.contains(node))
    }

    pub(super) fn check_name(&self) -> Result<(), InvalidRequest> {
        let Some(name) = &self.name else { return Ok(()) };
        if name.is_empty()
            || one_line(&printable(name)) != *name
            || name.chars().count() > MAX_NAME_CHARS
        {
            return Err(InvalidRequest::NotAName(name.clone()));
        }
        match Booking::is_on_demand_name(name) {
            true => Err(InvalidRequest::ReservedName(name.clone())),
            false => Ok(()),
        }
    }

    pub(super) fn check_note(&self) -> Result<(), InvalidRequest> {
        match self.note.as_ref().is_some_and(|note| note.chars().count() > MAX_NOTE_CHARS) {
            true => Err(InvalidRequest::NoteTooLong),
            false => Ok(()),
        }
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
        if self.joins.is_none() {
            self.check_name().and(self.check_note())?;
        }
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
