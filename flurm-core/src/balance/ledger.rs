//! What follows from the log: the loans that are open, and what has been told of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::event::{Entry, Event, EventKind, Terms};
use crate::booking::{Spurned, Vacancy};
use crate::fleet::{Alert, Booking, Fleet, LoanPhase, Window};
use crate::slurm::Origin;
use crate::{Feature, NodeName, Span, Timestamp};

/// For how long a spurned job, or a node that broke at a feature, is held against it.
const MEMORY: Span = Span::from_secs(86_400);
/// A feature is halted once this many nodes have broken there, and a tenth of those that it has.
const MOST_CASUALTIES: usize = 3;

/// All that a pass needs of the log. It can be saved, to spare reading the log from its start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    pub(super) events: u64,
    /// By the key of the booking.
    pub(super) loans: BTreeMap<String, BTreeMap<NodeName, KnownLoan>>,
    pub(super) visits: BTreeMap<NodeName, Visit>,
    pub(super) troubles: BTreeMap<NodeName, Trouble>,
    casualties: BTreeMap<NodeName, (Feature, Timestamp)>,
    spurned: Vec<(Timestamp, Feature, Vec<u32>)>,
    untold: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct KnownLoan {
    pub(super) terms: Terms,
    pub(super) is_late: bool,
}

/// A node that has arrived, and is not home yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Visit {
    pub(super) terms: Terms,
    pub(super) arrived: Timestamp,
    pub(super) has_left: bool,
    /// The end that has been announced.
    pub(super) told_end: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Trouble {
    pub(super) kind: EventKind,
    since: Timestamp,
    pub(super) terms: Option<Terms>,
}

impl Ledger {
    /// Takes in the next line of the log.
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Noted(event) => self.note(event),
            Entry::ToTell(event) => {
                self.note(event);
                self.untold.push(event.clone());
            }
            Entry::Told(id) => self.untold.retain(|event| event.id != *id),
            Entry::Spurned { time, feature, jobs } => {
                self.spurned.retain(|(since, ..)| *since + MEMORY > time.0);
                self.spurned.push((time.0, feature.clone(), jobs.clone()));
            }
        }
    }

    /// The events that the hook has yet to take, the oldest first.
    pub fn untold(&self) -> &[Event] {
        &self.untold
    }

    fn note(&mut self, event: &Event) {
        self.events += 1;
        event.nodes.iter().for_each(|node| self.note_trouble(event, node));
        let Some(terms) = &event.booking else { return };
        event.replaced.iter().for_each(|node| self.close(terms, node));
        event.nodes.iter().for_each(|node| self.note_loan(event, terms, node));
    }

    fn note_loan(&mut self, event: &Event, terms: &Terms, node: &NodeName) {
        let visit = self.visits.get_mut(node).filter(|visit| visit.terms.key() == terms.key());
        match event.event {
            EventKind::Booked | EventKind::Changed | EventKind::Replaced => {
                let changed = visit.filter(|_| event.event == EventKind::Changed);
                changed.into_iter().for_each(|visit| visit.terms = terms.clone());
                let known = KnownLoan { terms: terms.clone(), is_late: false };
                self.loans.entry(terms.key()).or_default().insert(node.clone(), known);
            }
            EventKind::Late => {
                let known = self.loans.get_mut(&terms.key()).and_then(|all| all.get_mut(node));
                known.into_iter().for_each(|known| known.is_late = true);
            }
            EventKind::Cancelled | EventKind::Ended => self.close(terms, node),
            EventKind::Kept => {
                self.close(terms, node);
                self.visits.remove(node);
            }
            EventKind::Arrived => {
                let (terms, arrived) =
                    (terms.clone(), event.times.get(node).unwrap_or(&event.time).0);
                self.visits.insert(
                    node.clone(),
                    Visit { terms, arrived, has_left: false, told_end: None },
                );
            }
            EventKind::EndsSoon => {
                visit.into_iter().for_each(|it| it.told_end = terms.end.map(|end| end.0))
            }
            EventKind::Left => visit.into_iter().for_each(|visit| visit.has_left = true),
            EventKind::Returned => drop(self.visits.remove(node)),
            _ => {}
        }
    }

    fn note_trouble(&mut self, event: &Event, node: &NodeName) {
        use EventKind::*;
        let (kind, since, terms) = (event.event, event.time.0, event.booking.clone());
        if kind == Cleared {
            self.troubles.remove(node);
            self.casualties.remove(node);
        }
        if matches!(kind, Failed | Overdue) || (kind == Broken && self.visits.contains_key(node)) {
            self.casualties.extend(terms.clone().map(|it| (node.clone(), (it.feature, since))));
        }
        if matches!(kind, Paused | Blocked | Broken | Overdue | Failed) {
            self.troubles.insert(node.clone(), Trouble { kind, since, terms });
        }
    }

    fn close(&mut self, terms: &Terms, node: &NodeName) {
        let Some(loans) = self.loans.get_mut(&terms.key()) else { return };
        loans.remove(node);
        if loans.is_empty() {
            self.loans.remove(&terms.key());
        }
    }

    /// The loan that the node was last known to have begun.
    pub(super) fn begun_loan(&self, node: &NodeName, now: Timestamp) -> Option<&Terms> {
        let own = self.loans.values().filter_map(|loans| Some(&loans.get(node)?.terms));
        own.filter(|terms| terms.start.0 <= now).max_by_key(|terms| terms.start)
    }

    pub(super) fn spurned(&self, now: Timestamp) -> Spurned {
        let mut all = Spurned::new();
        for (_, feature, jobs) in self.spurned.iter().filter(|(since, ..)| *since + MEMORY > now) {
            all.entry(feature.clone()).or_default().extend(jobs);
        }
        all
    }

    /// The features at which so many nodes have broken that the fault is likely the feature's own,
    /// each with those nodes.
    pub(super) fn halted(&self, fleet: &Fleet<'_>) -> BTreeMap<Feature, Vec<NodeName>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (name, (feature, since)) in &self.casualties {
            if *since + MEMORY > fleet.now && fleet.node(name).is_some_and(|it| it.is_unwell()) {
                all.entry(feature.clone()).or_default().push(name.clone());
            }
        }
        all.retain(|feature, broken| {
            let lent = fleet.loans().filter(|it| it.to == *feature && it.phase == LoanPhase::Lent);
            broken.len() >= MOST_CASUALTIES.max(lent.count() / 10)
        });
        all
    }

    /// The loans that have ended because their nodes failed to arrive. Slurm has no trace of them.
    pub(super) fn vacancies(&self, fleet: &Fleet<'_>) -> Vec<Vacancy> {
        let failed = fleet.nodes().filter(|node| node.alert == Some(Alert::Failed));
        let mut vacancies: Vec<Vacancy> = Vec::new();
        for node in failed.filter(|node| !self.visits.contains_key(&node.name)) {
            let Some(terms) = self.begun_loan(&node.name, fleet.now) else { continue };
            let trouble = self.troubles.get(&node.name).filter(|it| it.kind == EventKind::Failed);
            let has_failed_at_this = trouble.is_none_or(|it| it.since >= terms.start.0);
            let members = fleet.loans().filter(|loan| Booking::key(loan.booking()) == terms.key());
            let members: BTreeSet<_> = members.map(|loan| &loan.node).collect();
            // Somebody may have filled the gap already.
            let found = vacancies.iter().filter(|it| it.booking == terms.name).count();
            let is_short = members.len() + found < self.loans[&terms.key()].len();
            let may_refill = terms.any_node && !Booking::is_on_demand_name(&terms.name);
            if has_failed_at_this && is_short && may_refill && !members.contains(&node.name) {
                vacancies.push(vacancy(&node.name, terms.clone()));
            }
        }
        vacancies
    }
}

fn vacancy(node: &NodeName, terms: Terms) -> Vacancy {
    let origin = Origin::new(terms.requester.unwrap_or("root".into()), terms.any_node);
    Vacancy {
        node: node.clone(),
        booking: terms.name,
        to: terms.feature,
        window: Window { start: terms.start.0, end: terms.end.map(|end| end.0) },
        origin: Origin { note: terms.note, ready_by: terms.ready_by.map(|it| it.0), ..origin },
    }
}
