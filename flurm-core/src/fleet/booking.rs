//! The loans that share a name.

use std::collections::BTreeMap;

use super::{Fleet, Loan, LoanPhase};
use crate::{Feature, NodeName, Timestamp};

const ON_DEMAND: &str = "on-demand-";

/// The loans of one booking that are not over. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Booking {
    loans: Vec<Loan>,
}

impl Booking {
    /// The name of the loans that a feature's queue has drawn.
    pub fn on_demand_name(feature: &Feature) -> String {
        format!("{ON_DEMAND}{feature}")
    }

    /// Whether loans of this name are those of a queue, which only `balance` books.
    pub fn is_on_demand_name(name: &str) -> bool {
        Self::key(name).starts_with(ON_DEMAND)
    }

    /// Names that differ only in letter case are the same.
    pub(crate) fn key(name: &str) -> String {
        name.to_lowercase()
    }

    /// Its loans, by node.
    pub fn loans(&self) -> &[Loan] {
        &self.loans
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.loans[0].booking()
    }

    /// The feature that gets the nodes.
    pub fn to(&self) -> &Feature {
        &self.loans[0].to
    }

    /// Its nodes.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeName> {
        self.loans.iter().map(|loan| &loan.node)
    }

    /// When its first loan begins.
    pub fn start(&self) -> Timestamp {
        self.loans.iter().fold(self.loans[0].start, |first, loan| first.min(loan.start))
    }

    /// When its last loan ends. `None` for a permanent move.
    pub fn end(&self) -> Option<Timestamp> {
        self.loans.iter().try_fold(self.start(), |last, loan| Some(last.max(loan.end?)))
    }

    /// When its nodes must take jobs, if that was asked for.
    pub fn ready_by(&self) -> Option<Timestamp> {
        self.loans.iter().find_map(Loan::ready_by)
    }

    /// Its note.
    pub fn note(&self) -> Option<String> {
        self.loans.iter().find_map(Loan::note)
    }

    /// Whether it asked for a number of nodes, and not for these.
    pub fn is_for_any_nodes(&self) -> bool {
        self.loans.iter().all(Loan::is_for_any_node)
    }
}

impl Loan {
    /// Whether a queue has drawn it.
    pub fn is_on_demand(&self) -> bool {
        Booking::is_on_demand_name(self.booking())
    }
}

impl Fleet<'_> {
    /// Every booking that is not over, by name.
    pub fn bookings(&self) -> impl Iterator<Item = Booking> + use<> {
        self.bookings_by_key().into_values()
    }

    pub(crate) fn bookings_by_key(&self) -> BTreeMap<String, Booking> {
        let mut all = BTreeMap::new();
        for loan in self.loans().filter(|loan| loan.phase != LoanPhase::Returning) {
            let booking = all.entry(Booking::key(loan.booking()));
            booking.or_insert(Booking { loans: Vec::new() }).loans.push(loan.clone());
        }
        all
    }
}
