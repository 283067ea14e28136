//! Which loans a command means.

use std::collections::{BTreeMap, BTreeSet};

use super::error::{BookingResult, refuse};
use super::planner::BookingPlanner;
use super::refusal::{BookingOutline, Refusal};
use crate::fleet::{Booking, Goal, Loan, LoanPhase, Node};
use crate::{Feature, NodeName};

pub(super) type Chosen<'a> = [(&'a Node, &'a Loan)];

/// Narrows down loans. Every part that is given must fit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// Loans of these nodes.
    pub nodes: Option<BTreeSet<NodeName>>,
    /// Loans to this feature.
    pub feature: Option<Feature>,
    /// The loans of this booking, or the one of this reservation.
    pub booking: Option<String>,
}

impl Selection {
    /// Whether it takes in this loan.
    pub fn matches(&self, loan: &Loan) -> bool {
        let is_named = |wanted: &String| {
            let mut names = loan.triggers().map(|held| held.trigger.name.as_str());
            names.any(|name| name == wanted) || Booking::key(loan.booking()) == Booking::key(wanted)
        };
        self.nodes.as_ref().is_none_or(|nodes| nodes.contains(&loan.node))
            && self.feature.as_ref().is_none_or(|feature| *feature == loan.to)
            && self.booking.as_ref().is_none_or(is_named)
    }

    fn is_feature_only(&self) -> bool {
        self.nodes.is_none() && self.booking.is_none()
    }
}

/// A node, with those of its loans that a selection takes in.
pub(super) type Match<'a> = (&'a Node, Vec<&'a Loan>);

impl<'a> BookingPlanner<'a> {
    /// The nodes with selected loans. A node that is named is included even if it has none.
    pub(super) fn matches(&self, selection: &Selection) -> BookingResult<Vec<Match<'a>>> {
        let fleet = self.fleet;
        let gaps = fleet.gaps().to_vec();
        let named = selection.nodes.as_ref();
        if let Some(name) = named.into_iter().flatten().find(|it| fleet.node(it).is_none()) {
            return refuse(Refusal::Immovable {
                node: name.clone(),
                why: self.why_immovable(name),
                gaps,
            });
        }
        let mut found = Vec::new();
        for node in fleet.nodes() {
            let loans: Vec<_> = node.loans.iter().filter(|it| selection.matches(it)).collect();
            if loans.is_empty() && !named.is_some_and(|named| named.contains(&node.name)) {
                continue;
            }
            if node.phase == LoanPhase::Unknown {
                return refuse(Refusal::OutOfSight { node: node.name.clone(), gaps });
            }
            found.push((node, loans));
        }
        if found.is_empty() {
            return self.nothing_matches();
        }
        Ok(found)
    }

    pub(super) fn nothing_matches<T>(&self) -> BookingResult<T> {
        refuse(Refusal::NoSuchLoan { gaps: self.fleet.gaps().to_vec() })
    }

    pub(super) fn has_begun(&self, loan: &Loan) -> bool {
        loan.has_left() || loan.start <= self.fleet.now
    }

    /// Of each node, the loan that has begun, or else the next. A feature alone means the loans
    /// that have begun, or else its only booking.
    pub(super) fn current(
        &self,
        selection: &Selection,
    ) -> BookingResult<Vec<(&'a Node, &'a Loan)>> {
        let pick = |(node, loans): Match<'a>| {
            let moving = loans.iter().rfind(|loan| loan.phase != LoanPhase::Booked);
            Some((node, *moving.or(loans.first())?))
        };
        let mut chosen: Vec<_> = self.matches(selection)?.into_iter().filter_map(pick).collect();
        if selection.is_feature_only() && chosen.iter().any(|(_, loan)| self.has_begun(loan)) {
            chosen.retain(|(_, loan)| self.has_begun(loan));
        } else if selection.is_feature_only() {
            self.check_one_booking(chosen.iter().map(|(_, loan)| *loan))?;
        }
        Ok(chosen)
    }

    /// Every loan of the selection. It is refused if it could mean one of several bookings.
    pub(super) fn of_one_booking(
        &self,
        selection: &Selection,
    ) -> BookingResult<Vec<(&'a Node, &'a Loan)>> {
        let found = self.matches(selection)?;
        if selection.is_feature_only() || found.iter().any(|(_, loans)| loans.len() > 1) {
            self.check_one_booking(found.iter().flat_map(|(_, loans)| loans.iter().copied()))?;
        }
        Ok(found
            .into_iter()
            .flat_map(|(node, loans)| loans.into_iter().map(move |it| (node, it)))
            .collect())
    }

    pub(super) fn check_one_booking(
        &self,
        loans: impl Iterator<Item = &'a Loan>,
    ) -> BookingResult<()> {
        let mut bookings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        loans.for_each(|loan| bookings.entry(loan.booking()).or_default().push(loan));
        if bookings.len() <= 1 {
            return Ok(());
        }
        let outline = |(name, loans): (&str, Vec<&Loan>)| BookingOutline {
            name: name.to_owned(),
            nodes: loans.iter().map(|loan| loan.node.clone()).collect(),
            to: loans[0].to.clone(),
            start: self.local(loans[0].start),
        };
        refuse(Refusal::SeveralBookings(bookings.into_iter().map(outline).collect()))
    }

    /// What there is to wait for: the arrival of each node, or with `home`, the end of its loan.
    pub(super) fn goals(&self, selection: &Selection, home: bool) -> BookingResult<Vec<Goal>> {
        let idle = self.matches(selection)?.into_iter().filter(|(_, loans)| loans.is_empty());
        let idle = idle.filter(|_| selection.feature.is_none() && selection.booking.is_none());
        let current = self.current(selection)?;
        if let Some((node, _)) = current.iter().find(|(_, loan)| home && !loan.has_left()) {
            return refuse(Refusal::NotLeftYet(node.name.clone()));
        }
        let busy = current.into_iter().map(|(node, loan)| {
            if home || loan.phase == LoanPhase::Returning {
                Goal::home(node)
            } else {
                Goal::arrival(loan)
            }
        });
        let goals: Vec<_> = busy.chain(idle.map(|(node, _)| Goal::home(node))).collect();
        if goals.is_empty() { self.nothing_matches() } else { Ok(goals) }
    }
}
