//! Finds what has happened, by comparing the ledger with the fleet.

use std::collections::BTreeMap;

use super::event::{Event, EventKind, Terms};
use super::ledger::{Ledger, Visit};
use crate::booking::Healing;
use crate::fleet::{Alert, Booking, Defect, Fleet, Loan, LoanPhase, Node};
use crate::time::Iso;
use crate::{Feature, NodeName, Timestamp};

/// What the nodes of one event have in common: its kind, booking, reason and replaced nodes.
type Topic = (EventKind, Option<Terms>, Option<String>, Vec<NodeName>);

/// The differences found so far.
pub(super) struct News<'a> {
    ledger: &'a Ledger,
    fleet: &'a Fleet<'a>,
    found: BTreeMap<Topic, BTreeMap<NodeName, Option<Timestamp>>>,
}

impl<'a> News<'a> {
    pub(super) fn new(ledger: &'a Ledger, fleet: &'a Fleet<'a>) -> Self {
        Self { ledger, fleet, found: BTreeMap::new() }
    }

    /// One event for each group of nodes with the same news.
    pub(super) fn into_events(self) -> Vec<Event> {
        let Self { ledger, fleet, found } = self;
        let event = |(((event, booking, reason, replaced), nodes), number): (
            (Topic, BTreeMap<_, _>),
            u64,
        )| {
            let time_of =
                |(node, time): (&NodeName, &Option<_>)| Some((node.clone(), Iso((*time)?)));
            let event = Event {
                id: format!("{}-{number}", fleet.now.epoch()),
                event,
                time: Iso(fleet.now),
                booking,
                times: nodes.iter().filter_map(time_of).collect(),
                nodes: nodes.into_keys().collect(),
                replaced,
                reason,
                text: String::new(),
            };
            Event { text: event.sentence(&fleet.zone), ..event }
        };
        found.into_iter().zip(ledger.events + 1..).map(event).collect()
    }

    fn add(
        &mut self,
        kind: EventKind,
        node: &NodeName,
        terms: Option<Terms>,
        reason: Option<String>,
    ) {
        self.found.entry((kind, terms, reason, Vec::new())).or_default().insert(node.clone(), None);
    }

    fn add_timed(&mut self, kind: EventKind, node: &NodeName, terms: Terms, time: Timestamp) {
        let nodes = self.found.entry((kind, Some(terms), None, Vec::new())).or_default();
        nodes.insert(node.clone(), Some(time));
    }

    /// Whether all that a cluster could have of the node's loan to `to` has been read.
    fn is_in_sight(&self, name: &NodeName, to: &Feature) -> bool {
        let fleet = self.fleet;
        let is_read = |feature: &Feature| {
            let cluster = fleet.cluster_of(feature).map(|it| &it.id);
            fleet.gaps().iter().all(|gap| Some(gap.cluster()) != cluster)
        };
        let is_clear =
            |node: &Node| node.phase != LoanPhase::Unknown && node.home.iter().all(is_read);
        fleet.gaps().is_empty() || (is_read(to) && fleet.node(name).is_some_and(is_clear))
    }

    /// Nodes that have come to need a person, or have ceased to.
    pub(super) fn of_troubles(mut self) -> Self {
        let (ledger, fleet) = (self.ledger, self.fleet);
        for node in fleet.nodes().filter(|node| node.phase != LoanPhase::Unknown) {
            // One missed ping is no reason to alarm a person.
            let is_silent =
                node.alert == Some(Alert::Broken) && node.defect == Some(Defect::Silent);
            let kind = node.alert.filter(|_| !is_silent).map(EventKind::of);
            match (kind, ledger.troubles.get(&node.name)) {
                (Some(kind), told) if told.is_none_or(|it| it.kind != kind) => {
                    self.add(kind, &node.name, self.troubled_loan(node), node.reason.clone());
                }
                (None, Some(told)) if !node.is_unwell() && !node.is_paused() => {
                    self.add(EventKind::Cleared, &node.name, told.terms.clone(), None);
                }
                _ => {}
            }
        }
        self
    }

    fn troubled_loan(&self, node: &Node) -> Option<Terms> {
        let visit = self.ledger.visits.get(&node.name).map(|visit| &visit.terms);
        let known = visit.or_else(|| self.ledger.begun_loan(&node.name, self.fleet.now));
        known.cloned().or_else(|| node.loan().map(Terms::of))
    }

    /// Nodes that have arrived, will soon go, have left, or are home.
    pub(super) fn of_visits(mut self) -> Self {
        let (ledger, fleet) = (self.ledger, self.fleet);
        for (name, visit) in &ledger.visits {
            match fleet.node(name) {
                _ if !self.is_in_sight(name, &visit.terms.feature) => {}
                Some(node) => self.follow(node, visit),
                None if visit.has_left => {}
                None => {
                    self.add_timed(EventKind::Left, name, visit.terms.clone(), fleet.now);
                    let reason = "no cluster has a record of it any more".to_owned();
                    self.add(EventKind::Failed, name, Some(visit.terms.clone()), Some(reason));
                }
            }
        }
        for (node, loan) in fleet.nodes().filter_map(|node| Some((node, node.away()?))) {
            let is_there = node.place.as_ref() == Some(&loan.to);
            let is_known = ledger.visits.get(&node.name).is_some_and(|it| goes_on(node, it));
            let terms = match loan.phase {
                _ if !is_there || is_known || !self.is_in_sight(&node.name, &loan.to) => None,
                LoanPhase::Lent => Some(Terms::of(loan)),
                // Its trigger at home, which may be all that had its name, is gone.
                _ => ledger
                    .begun_loan(&node.name, fleet.now)
                    .filter(|it| it.feature == loan.to)
                    .cloned(),
            };
            let arrived =
                node.record.slurmd_start.unwrap_or(fleet.now).max(loan.start).min(fleet.now);
            terms
                .into_iter()
                .for_each(|it| self.add_timed(EventKind::Arrived, &node.name, it, arrived));
        }
        self
    }

    fn follow(&mut self, node: &Node, visit: &Visit) {
        let (now, name, terms) = (self.fleet.now, &node.name, &visit.terms);
        if goes_on(node, visit) {
            let soon = now + self.fleet.config.balance().ends_soon;
            let ends_soon = |loan: &&Loan| {
                let is_untold =
                    loan.end.is_some_and(|end| end <= soon) && loan.end != visit.told_end;
                is_untold && loan.phase == LoanPhase::Lent && !loan.is_on_demand()
            };
            if let Some(loan) = node.away().filter(ends_soon) {
                let terms = Terms { end: loan.end.map(Iso), ..terms.clone() };
                self.add(EventKind::EndsSoon, name, Some(terms), None);
            }
            return;
        }
        if !visit.has_left {
            let record = &node.record;
            let seen = if record.is_away() { record.reason_time } else { record.slurmd_start };
            let left =
                seen.filter(|time| (visit.arrived..now).contains(time) && *time > visit.arrived);
            self.add_timed(EventKind::Left, name, terms.clone(), left.unwrap_or(now));
        }
        if node.place.is_some()
            && node.place == node.home
            && node.home.as_ref() != Some(&terms.feature)
        {
            self.add(EventKind::Returned, name, Some(terms.clone()), None);
        }
    }

    /// Loans that are new, changed or gone. `healing` says what this pass has done to them. The
    /// bookings with the keys in `except` are left for later.
    pub(super) fn of_loans(mut self, healing: &Healing, except: &[String]) -> Self {
        let (ledger, mut bookings) = (self.ledger, self.fleet.bookings_by_key());
        for (key, known) in &ledger.loans {
            let booking = bookings.remove(key);
            if except.contains(key) {
                continue;
            }
            let loans = booking.as_ref().map_or(&[][..], Booking::loans);
            let mut gone: BTreeMap<_, _> =
                known.iter().map(|(node, it)| (node, &it.terms)).collect();
            let mut new = Vec::new();
            for loan in loans {
                match gone.remove(&loan.node) {
                    Some(terms) => self.compare(terms, loan),
                    None if known.contains_key(&loan.node) => {}
                    None => new.push(loan),
                }
            }
            gone.retain(|node, terms| self.is_in_sight(node, &terms.feature));
            self.pair_off(gone.into_iter().collect(), new, &healing.reasons);
        }
        bookings.values().for_each(|it| {
            self.pair_off(Vec::new(), it.loans().iter().collect(), &healing.reasons)
        });
        self
    }

    fn compare(&mut self, known: &Terms, loan: &Loan) {
        let has_moved =
            known.start.0 != loan.start && known.start.0.max(loan.start) > self.fleet.now;
        let has_changed = has_moved
            || (&known.feature, known.end, &known.note)
                != (&loan.to, loan.end.map(Iso), &loan.note());
        // A queue's loans are extended all the time.
        if has_changed && !loan.is_on_demand() && self.is_in_sight(&loan.node, &loan.to) {
            self.add(EventKind::Changed, &loan.node, Some(Terms::of(loan)), None);
        }
    }

    /// Tells of the nodes that one booking has lost and gained.
    fn pair_off(
        &mut self,
        gone: Vec<(&NodeName, &Terms)>,
        mut new: Vec<&Loan>,
        reasons: &BTreeMap<NodeName, String>,
    ) {
        new.retain(|loan| self.is_in_sight(&loan.node, &loan.to));
        let mut new = new.into_iter();
        for (node, terms) in gone {
            let reason = reasons.get(node).cloned();
            let is_a_swap = reason.is_some() || !Booking::is_on_demand_name(&terms.name);
            match is_a_swap.then(|| new.next()).flatten() {
                Some(spare) => {
                    let topic =
                        (EventKind::Replaced, Some(Terms::of(spare)), reason, vec![node.clone()]);
                    self.found.entry(topic).or_default().insert(spare.node.clone(), None);
                }
                None => self.add(self.fate(node, terms), node, Some(terms.clone()), None),
            }
        }
        new.for_each(|loan| self.add(EventKind::Booked, &loan.node, Some(Terms::of(loan)), None));
    }

    fn fate(&self, name: &NodeName, terms: &Terms) -> EventKind {
        let node = self.fleet.node(name);
        let has_visited =
            self.ledger.visits.get(name).is_some_and(|it| it.terms.key() == terms.key());
        if node.is_some_and(|node| node.home.as_ref() == Some(&terms.feature)) {
            EventKind::Kept
        } else if has_visited || terms.end.is_some_and(|end| end.0 <= self.fleet.now) {
            EventKind::Ended
        } else {
            EventKind::Cancelled
        }
    }

    /// Loans that will be late, once each.
    pub(super) fn of_lateness(mut self, healing: &Healing) -> Self {
        for (loan, why) in healing.late.iter().filter(|(loan, _)| !loan.is_on_demand()) {
            let known = self.ledger.loans.get(&Booking::key(loan.booking()));
            if known.and_then(|all| all.get(&loan.node)).is_some_and(|it| !it.is_late) {
                self.add(EventKind::Late, &loan.node, Some(Terms::of(loan)), Some(why.clone()));
            }
        }
        self
    }
}

/// Whether the node is still on this visit. A reboot in the middle of it does not end it, and a
/// node that has died does not prolong it.
fn goes_on(node: &Node, visit: &Visit) -> bool {
    let feature = Some(&visit.terms.feature);
    let is_dead_after_the_end =
        node.phase == LoanPhase::Returning && node.defect == Some(Defect::Down);
    !visit.has_left
        && !is_dead_after_the_end
        && node.place.as_ref().or(node.heading.as_ref()) == feature
        && node.home.as_ref() != feature
        && node.away().is_none_or(|loan| loan.start <= visit.arrived)
}
