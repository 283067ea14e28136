//! Which loans a command means.

use std::collections::{BTreeMap, BTreeSet};

use super::{Decision, Desk, Scene, refuse};
use crate::fleet::{Fleet, Goal, Loan, LoanPhase, Node};
use crate::{Feature, NodeName, hostlist, printable, trigger};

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
            names.any(|name| name == wanted || trigger::booking(name) == wanted)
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

impl<'a> Scene<'a> {
    /// A node that is named is always there, if need be with no loans.
    pub(super) fn matches(&self, selection: &Selection) -> Decision<Vec<Match<'a>>> {
        let fleet = self.fleet;
        let gaps: String = fleet.gaps().iter().map(|gap| format!("\n  {gap}")).collect();
        let named = selection.nodes.as_ref();
        if let Some(name) = named.into_iter().flatten().find(|it| fleet.node(it).is_none()) {
            return refuse(format!("{name}: {}{gaps}", self.why_not_movable(name)));
        }
        let mut found = Vec::new();
        for node in fleet.nodes() {
            let loans: Vec<_> = node.loans.iter().filter(|it| selection.matches(it)).collect();
            if loans.is_empty() && !named.is_some_and(|named| named.contains(&node.name)) {
                continue;
            }
            if node.phase == LoanPhase::Unknown {
                return refuse(format!("cannot tell where {} is{gaps}", node.name));
            }
            found.push((node, loans));
        }
        if found.is_empty() {
            return self.nothing_matches();
        }
        Ok(found)
    }

    pub(super) fn nothing_matches<T>(&self) -> Decision<T> {
        let gaps: String = self.fleet.gaps().iter().map(|gap| format!("\n  {gap}")).collect();
        refuse(format!(
            "there is no such loan: flurm-reserve list shows those that there are{gaps}"
        ))
    }

    pub(super) fn has_begun(&self, loan: &Loan) -> bool {
        loan.has_left() || loan.start <= self.fleet.now
    }

    /// Of each node, the loan that has begun, or else the next. A feature alone means the loans
    /// that have begun, or else its only booking.
    pub(super) fn current(&self, selection: &Selection) -> Decision<Vec<(&'a Node, &'a Loan)>> {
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

    /// The loans that a selection can only mean, all of them.
    pub(super) fn unmistakable(
        &self,
        selection: &Selection,
    ) -> Decision<Vec<(&'a Node, &'a Loan)>> {
        let found = self.matches(selection)?;
        if selection.is_feature_only() || found.iter().any(|(_, loans)| loans.len() > 1) {
            self.check_one_booking(found.iter().flat_map(|(_, loans)| loans.iter().copied()))?;
        }
        Ok(found
            .into_iter()
            .flat_map(|(node, loans)| loans.into_iter().map(move |it| (node, it)))
            .collect())
    }

    fn check_one_booking(&self, loans: impl Iterator<Item = &'a Loan>) -> Decision<()> {
        let mut bookings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        loans.for_each(|loan| bookings.entry(loan.booking()).or_default().push(loan));
        if bookings.len() <= 1 {
            return Ok(());
        }
        let lines = bookings.iter().map(|(name, loans)| {
            let nodes = hostlist::fold(loans.iter().map(|loan| &loan.node));
            let (to, start) = (&loans[0].to, self.zone.show(loans[0].start));
            format!("\n  {}: {nodes} for {to} from {start}", printable(name))
        });
        refuse(format!(
            "that fits several bookings: choose one with -b{}",
            lines.collect::<String>()
        ))
    }
}

impl Desk<'_> {
    /// What there is to wait for: the arrival of each node, or with `home`, the end of its loan.
    pub fn goals(
        &self,
        fleet: &Fleet<'_>,
        selection: &Selection,
        home: bool,
    ) -> Decision<Vec<Goal>> {
        let scene = Scene { fleet, zone: self.zone, requester: self.requester };
        let idle = scene.matches(selection)?.into_iter().filter(|(_, loans)| loans.is_empty());
        let idle = idle.filter(|_| selection.feature.is_none() && selection.booking.is_none());
        let current = scene.current(selection)?;
        if let Some((node, _)) = current.iter().find(|(_, loan)| home && !loan.has_left()) {
            return refuse(format!("{} has not left yet: wait without --home first", node.name));
        }
        let busy = current.into_iter().map(|(node, loan)| {
            if home || loan.phase == LoanPhase::Returning {
                Goal::home(node)
            } else {
                Goal::arrival(loan)
            }
        });
        let goals: Vec<_> = busy.chain(idle.map(|(node, _)| Goal::home(node))).collect();
        if goals.is_empty() { scene.nothing_matches() } else { Ok(goals) }
    }

    /// The nodes that must arrive before they can be kept: their destination has no record yet.
    pub fn arrivals(&self, fleet: &Fleet<'_>, selection: &Selection) -> Decision<Vec<Goal>> {
        let scene = Scene { fleet, zone: self.zone, requester: self.requester };
        let loans = scene.current(selection)?.into_iter().map(|(_, loan)| loan);
        Ok(loans
            .filter(|it| it.phase == LoanPhase::InTransit && it.end.is_some())
            .map(Goal::arrival)
            .collect())
    }
}
