//! From a node's records and triggers to where it is and what it is doing.

use std::sync::Arc;

use super::{ClusterTrigger, ClusterView, Fleet, Gap, Loan, LoanPhase, Node, Window};
use crate::config::Config;
use crate::slurm::{Closure, NodeRecord, Notice};
use crate::trigger::{self, Trigger};
use crate::{Feature, NodeName, Timestamp};

/// What one cluster has of a node.
pub(super) struct NodeInCluster<'a> {
    pub(super) view: &'a ClusterView<'a>,
    pub(super) record: &'a Arc<NodeRecord>,
    place: Option<&'a Feature>,
    triggers: &'a [Trigger],
}

impl<'a> NodeInCluster<'a> {
    pub(super) fn new(
        config: &'a Config,
        view: &'a ClusterView<'a>,
        record: &'a Arc<NodeRecord>,
    ) -> Self {
        let triggers = view.triggers_of(&record.name);
        let place = config.place_of(&view.cluster.id, record).map(|place| place.feature);
        Self { view, record, place, triggers }
    }

    fn triggers_where(&self, wanted: impl Fn(&Trigger) -> bool) -> Vec<ClusterTrigger> {
        let hold = |it: &Trigger| ClusterTrigger {
            cluster: self.view.cluster.id.clone(),
            trigger: it.clone(),
        };
        self.triggers.iter().filter(|it| wanted(it)).map(hold).collect()
    }

    /// The node's home, if this cluster has a return trigger for it. Only a borrower has one.
    fn lender(&self) -> Option<&Feature> {
        self.triggers.iter().find(|it| trigger::is_return(it)).map(|it| &it.to)
    }

    /// The triggers that end a loan. The agent follows any that leads home, so all of those count.
    fn returns(&self, home: Option<&Feature>) -> Vec<ClusterTrigger> {
        self.triggers_where(|it| Some(&it.to) == home)
    }

    fn is_due_for(&self, place: Option<&Feature>, now: Timestamp) -> bool {
        self.triggers.iter().any(|it| it.is_due(now) && Some(&it.to) == place)
    }

    fn is_leaving(&self) -> bool {
        matches!(self.record.our_drain(), Some(Closure::Leaving(..)))
    }

    fn is_arriving(&self) -> bool {
        // Several releases of Slurm drop the reason when slurmd registers.
        self.record.has_unexplained_drain()
            || (self.record.our_drain().is_some() && !self.is_leaving())
            || self.view.is_opening(&self.record.name)
    }

    /// Where a parked record says its node went. If the site had drained it, the reason is the
    /// site's, and only the triggers can tell.
    fn went_to(&self, config: &'a Config, now: Timestamp) -> Option<&Feature> {
        let named = match self.record.our_drain() {
            Some(Closure::Moved(feature, _)) => config.place(feature.as_str()),
            _ => None,
        };
        let due = self.triggers.iter().filter(|it| it.is_due(now));
        let due = due.min_by_key(|it| trigger::is_return(it)).map(|it| &it.to);
        named.map(|place| place.feature).or(due)
    }
}

impl Fleet<'_> {
    /// Works out a node from what each cluster has of it. `seen` is never empty.
    pub(super) fn trace(&self, name: &NodeName, seen: &[NodeInCluster<'_>]) -> Node {
        let (parked, live): (Vec<_>, Vec<_>) = seen.iter().partition(|it| it.record.is_away());
        // Two are live only if a controller crashed and forgot that it had parked the node.
        let live =
            live.into_iter().max_by_key(|it| (it.lender().is_some(), !it.record.is_closed()));
        let left =
            parked.into_iter().max_by_key(|it| (it.lender().is_some(), it.record.reason_time));
        let last = live.or(left).unwrap_or(&seen[0]);

        let mut node = Node {
            name: name.clone(),
            home: None,
            place: None,
            heading: None,
            phase: LoanPhase::Home,
            alert: None,
            reason: None,
            loans: Vec::new(),
            record: last.record.clone(),
            cluster: last.view.cluster.id.clone(),
            notice: Notice::of(last.record, last.view.agent_reservations_of(name)),
            defect: None,
        };
        match live {
            Some(here) if !here.is_arriving() => self.trace_in_place(&mut node, here, left, seen),
            _ => self.trace_on_the_way(&mut node, left.unwrap_or(last), live, seen),
        }
        let hides_it = |gap: &&Gap| match gap {
            Gap::Missing(..) => live.is_none(),
            Gap::Hidden(cluster) => seen.iter().any(|it| it.view.cluster.id == *cluster),
        };
        match self.gaps.iter().find(hides_it) {
            Some(gap) => out_of_sight(&mut node, gap),
            None => self.diagnose(&mut node, last, seen),
        }
        node
    }

    fn trace_in_place(
        &self,
        node: &mut Node,
        here: &NodeInCluster<'_>,
        left: Option<&NodeInCluster<'_>>,
        seen: &[NodeInCluster<'_>],
    ) {
        let now = self.now;
        // A record can stay parked after a permanent move, so by itself it is not a home.
        let lent_by = left.filter(|left| {
            let noted = |it: &Trigger| it.end.is_some() && Some(&it.to) == here.place;
            left.triggers.iter().any(|it| it.is_due(now) && noted(it))
                || here.triggers.iter().any(|it| it.end.is_none() && Some(&it.to) == left.place)
        });
        let home = here.lender().or(lent_by.and_then(|left| left.place)).or(here.place);
        (node.home, node.place) = (home.cloned(), here.place.cloned());

        if let Some(place) = here.place.filter(|place| Some(*place) != home) {
            let returns = here.returns(home);
            let over = returns.first().is_some_and(|back| back.trigger.start <= now);
            let mut asking =
                here.triggers_where(|it| it.to == *place && it.is_due(now) && it.end.is_some());
            asking.extend(self.loan_note(home, seen, &returns));
            let phase = if over { LoanPhase::Returning } else { LoanPhase::Lent };
            node.loans.extend(self.under_way(place, phase, asking, returns));
        }
        self.add_bookings(node, Some(here), seen);

        // A node that waits for its last job is not drained: the trigger keeps new jobs away.
        let closed = || here.is_leaving() || here.record.is_busy() || self.waits_its_turn(here);
        let is_next = |loan: &&mut Loan| {
            loan.phase == LoanPhase::Booked
                && loan.start <= now
                && Some(&loan.to) != here.place
                && loan.asking.iter().any(|held| held.cluster == here.view.cluster.id)
        };
        if let Some(next) = node.loans.iter_mut().find(is_next).filter(|_| closed()) {
            next.phase = LoanPhase::Draining;
        }
        (node.phase, node.heading) = match node.loan().map(|loan| (loan.phase, &loan.to)) {
            Some((LoanPhase::Draining, to)) => (LoanPhase::Draining, Some(to.clone())),
            Some((LoanPhase::Returning, _)) => (LoanPhase::Returning, node.home.clone()),
            _ if here.is_leaving() => (LoanPhase::Draining, None),
            Some((phase, _)) => (phase, None),
            None => (LoanPhase::Home, None),
        };
    }

    /// Whether all of the cluster's `max_rebooting` slots are taken by other nodes.
    pub(super) fn waits_its_turn(&self, here: &NodeInCluster<'_>) -> bool {
        self.config.policy(here.view.cluster.id.as_str()).max_rebooting.is_some_and(|limit| {
            let taken = here.view.reservations.iter().filter(|it| it.is_slot());
            taken.filter(|it| !it.nodes.contains(&here.record.name)).count() >= limit as usize
        })
    }

    fn trace_on_the_way(
        &self,
        node: &mut Node,
        from: &NodeInCluster<'_>,
        at: Option<&NodeInCluster<'_>>,
        seen: &[NodeInCluster<'_>],
    ) {
        let now = self.now;
        let to = at.map_or_else(|| from.went_to(self.config, now), |at| at.place);
        let target = seen.iter().find(|it| it.place == to);
        let retreats =
            !from.is_due_for(to, now) && target.is_some_and(|it| it.is_due_for(from.place, now));
        let fallback = if retreats { to } else { from.place };
        let home = at.and_then(NodeInCluster::lender).or(from.lender()).or(fallback);
        (node.home, node.heading, node.phase) = (home.cloned(), to.cloned(), LoanPhase::InTransit);

        let asks = |it: &Trigger| Some(&it.to) == to && it.is_due(now) && !trigger::is_return(it);
        let mut asking = from.triggers_where(asks);
        if asking.is_empty() {
            asking.extend(at.iter().flat_map(|at| at.triggers_where(asks)));
        }
        // Inside one cluster the record has its new feature early, which hides where home is.
        let goes_home = to == home && (from.lender().is_some() || asking.is_empty());
        let (place, phase, returns) = match goes_home {
            true => (from.place, LoanPhase::Returning, from.returns(home)),
            false if to == home => (to, LoanPhase::InTransit, Vec::new()),
            false => (to, LoanPhase::InTransit, at.map(|at| at.returns(home)).unwrap_or_default()),
        };
        let note = self.loan_note(home, seen, &returns);
        asking.extend(note.filter(|note| !asking.contains(note)));
        if let Some(loan) = place.and_then(|place| self.under_way(place, phase, asking, returns)) {
            node.phase = loan.phase;
            node.loans.push(loan);
        }
        self.add_bookings(node, at, seen);
    }

    /// The trigger that stays in the home cluster during a loan, and not that of a later booking.
    fn loan_note(
        &self,
        home: Option<&Feature>,
        seen: &[NodeInCluster<'_>],
        returns: &[ClusterTrigger],
    ) -> Option<ClusterTrigger> {
        let at_home = seen.iter().find(|it| it.place == home && it.record.is_away())?;
        let began_before = |it: &Trigger| returns.iter().all(|back| it.start < back.trigger.start);
        at_home
            .triggers_where(|it| it.end.is_some() && it.is_due(self.now) && began_before(it))
            .pop()
    }

    fn under_way(
        &self,
        to: &Feature,
        phase: LoanPhase,
        asking: Vec<ClusterTrigger>,
        returns: Vec<ClusterTrigger>,
    ) -> Option<Loan> {
        let first = &asking.first().or(returns.first())?.trigger;
        let start = match asking.first() {
            Some(_) => first.start,
            None => trigger::return_stamp(first).unwrap_or(self.now).min(first.start),
        };
        let end = returns.first().map(|back| back.trigger.start).or(first.end);
        let node = first.node.clone();
        Some(Loan::new(node, to.clone(), Window { start, end }, phase, asking, returns))
    }

    /// Adds the triggers that the node will meet, where it is and at home. Others are leftovers.
    fn add_bookings(
        &self,
        node: &mut Node,
        here: Option<&NodeInCluster<'_>>,
        seen: &[NodeInCluster<'_>],
    ) {
        let home = node.home.as_ref();
        let is_here = |it: &NodeInCluster<'_>| here.is_some_and(|here| std::ptr::eq(here, it));
        let places = seen.iter().filter(|it| is_here(it) || it.place == home);
        let triggers = places.flat_map(|it| it.triggers_where(|it| Some(&it.to) != home));
        let is_new = |held: &ClusterTrigger| {
            !node.loans.iter().flat_map(Loan::triggers).any(|it| it == held)
        };
        let mut booked: Vec<_> =
            triggers.filter(is_new).map(|held| Loan::asked(held, LoanPhase::Booked)).collect();
        booked.sort_by_key(|loan| loan.start);
        node.loans.append(&mut booked);
    }
}

fn out_of_sight(node: &mut Node, gap: &Gap) {
    node.phase = LoanPhase::Unknown;
    node.reason = Some(match gap {
        Gap::Missing(cluster, _) => {
            node.loans
                .iter_mut()
                .filter(|it| it.has_left())
                .for_each(|it| it.phase = LoanPhase::Unknown);
            format!("{cluster} is missing")
        }
        Gap::Hidden(cluster) => {
            node.home.take_if(|_| node.loans.is_empty());
            format!("{cluster} hides its bookings")
        }
    });
}
