//! What one controller said, with indexes by node.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::{ClusterSetup, Misfit};
use crate::config::{Cluster, Config, Place};
use crate::slurm::{Change, NodeRecord, Reservation, Scope, Settings, StandIn};
use crate::trigger::{self, Trigger};
use crate::{NodeName, Timestamp};

#[derive(Clone, Debug)]
pub(crate) struct ClusterView<'c> {
    pub(crate) cluster: &'c Cluster,
    pub(crate) records: Vec<Arc<NodeRecord>>,
    /// The records that only stand for nodes to come. They are not among the others.
    pub(crate) stand_ins: Vec<NodeRecord>,
    /// The triggers that have not ended, by node, the earliest first.
    triggers: HashMap<NodeName, Vec<Trigger>>,
    /// Every other reservation.
    pub(crate) reservations: Vec<Reservation>,
    /// Read only when it is needed, as it takes more calls.
    pub(crate) setup: Option<ClusterSetup>,
    /// The settings, if they were read without the rest of the set-up.
    pub(super) settings: Option<Settings>,
    /// The positions of the reservations that are not Flurm's.
    site_reservations: Vec<usize>,
    /// Of those, the ones that take a whole partition or cluster.
    wide_reservations: Vec<usize>,
    /// The positions of the holds and notices that nodes have made, and of their slots.
    agent_reservations: HashMap<NodeName, Vec<usize>>,
    /// Positions in the two lists. A booking asks about every node, and a status about few.
    record_index: OnceLock<HashMap<NodeName, usize>>,
    reservation_index: OnceLock<HashMap<NodeName, Vec<usize>>>,
    /// By feature. It takes a look at every record, and is asked for every loan.
    partition_misfits: Vec<OnceLock<Option<Misfit>>>,
}

impl<'c> ClusterView<'c> {
    pub(crate) fn new(
        config: &Config,
        cluster: &'c Cluster,
        mut records: Vec<NodeRecord>,
        mut reservations: Vec<Reservation>,
        now: Timestamp,
    ) -> Self {
        let mut triggers = HashMap::<_, Vec<_>>::new();
        reservations.retain(|it| {
            let Some(trigger) = Trigger::read(it, config).filter(|_| !it.is_over(now)) else {
                return true;
            };
            triggers.entry(trigger.node.clone()).or_default().push(trigger);
            false
        });
        triggers.values_mut().for_each(|all| sort(all));
        let mut site_reservations = Vec::new();
        let mut agent_reservations = HashMap::<_, Vec<_>>::new();
        for (position, it) in reservations.iter().enumerate() {
            match it.nodes.as_slice() {
                [_] if trigger::destination(&it.name, config).is_some() => {}
                [node] if it.is_made_by_agent() => {
                    agent_reservations.entry(node.clone()).or_default().push(position);
                }
                _ => site_reservations.push(position),
            }
        }
        let is_wide = |at: &usize| reservations[*at].scope != Scope::Listed;
        Self {
            cluster,
            wide_reservations: site_reservations.iter().copied().filter(is_wide).collect(),
            stand_ins: records.extract_if(.., |it| StandIn::is_one(it)).collect(),
            records: records.into_iter().map(Arc::new).collect(),
            triggers,
            site_reservations,
            agent_reservations,
            reservations,
            setup: None,
            settings: None,
            record_index: OnceLock::new(),
            reservation_index: OnceLock::new(),
            partition_misfits: vec![OnceLock::new(); cluster.features.len()],
        }
    }

    pub(crate) fn settings(&self) -> Option<&Settings> {
        self.setup.as_ref().map(|setup| &setup.settings).or(self.settings.as_ref())
    }

    pub(crate) fn record_of(&self, node: &NodeName) -> Option<&Arc<NodeRecord>> {
        let names = || self.records.iter().map(|record| record.name.clone());
        let index = self.record_index.get_or_init(|| names().zip(0..).collect());
        self.records.get(*index.get(node)?)
    }

    pub(super) fn triggers_of(&self, node: &NodeName) -> &[Trigger] {
        self.triggers.get(node).map_or(&[], Vec::as_slice)
    }

    pub(super) fn reservation_names(&self) -> impl Iterator<Item = &str> {
        let triggers = self.triggers.values().flatten().map(|it| it.name.as_str());
        triggers.chain(self.reservations.iter().map(|it| it.name.as_str()))
    }

    /// Changes a trigger of `node` as the controller would. Other changes show nowhere in a view.
    pub(super) fn apply(&mut self, config: &Config, node: &NodeName, change: &Change) {
        let all = self.triggers.entry(node.clone()).or_default();
        match change {
            Change::CreateReservation(new) => all.extend(Trigger::read(new, config)),
            Change::DeleteReservation(name) => all.retain(|it| it.name != *name),
            Change::MoveReservation(name, start) => {
                all.iter_mut().filter(|it| it.name == *name).for_each(|it| it.start = *start);
            }
            Change::SetReservationEnd(name, end) => {
                all.iter_mut().filter(|it| it.name == *name).for_each(|it| it.end = Some(*end));
            }
            Change::SetReservationComment(name, text) => {
                let named = all.iter_mut().filter(|it| it.name == *name);
                named.for_each(|it| it.comment = Some(text.clone()));
            }
            _ => {}
        }
        sort(all);
    }

    /// Why the node of this record, from whichever cluster, could run no job at `place` in this one.
    pub(crate) fn misfits(&self, place: Place<'_>, record: &NodeRecord) -> Vec<Misfit> {
        let Some(setup) = &self.setup else { return Vec::new() };
        setup.misfits(place, record, self.record_of(&record.name).is_some())
    }

    /// Why the nodes that come to `place` would be in no partition.
    pub(super) fn partition_misfit(&self, place: Place<'_>) -> Option<Misfit> {
        let (setup, features) = (self.setup.as_ref()?, &self.cluster.features);
        let known =
            self.partition_misfits.get(features.iter().position(|it| it == place.feature)?)?;
        known.get_or_init(|| setup.partition_misfit(place, &self.records)).clone()
    }

    pub(super) fn agent_reservations_of(
        &self,
        node: &NodeName,
    ) -> impl Iterator<Item = &Reservation> {
        self.agent_reservations.get(node).into_iter().flatten().map(|&at| &self.reservations[at])
    }

    /// Whether the node's agent still holds jobs off it.
    pub(super) fn is_opening(&self, node: &NodeName) -> bool {
        self.agent_reservations_of(node).any(Reservation::is_hold)
    }

    pub(super) fn has_site_reservations(&self) -> bool {
        !self.site_reservations.is_empty()
    }

    /// The site's reservations that take in a node of these partitions, at whatever time.
    pub(super) fn site_reservations_of(
        &self,
        node: &NodeName,
        partitions: &[String],
    ) -> impl Iterator<Item = &Reservation> {
        let index = self.reservation_index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            let all = self.site_reservations.iter().map(|&at| (at, &self.reservations[at]));
            for (position, reservation) in all.filter(|(_, it)| it.scope != Scope::Cluster) {
                for node in &reservation.nodes {
                    index.entry(node.clone()).or_default().push(position);
                }
            }
            index
        });
        let listing = index.get(node).into_iter().flatten().map(|&at| &self.reservations[at]);
        let wide = self.wide_reservations.iter().map(|&at| &self.reservations[at]);
        listing.chain(wide.filter(|it| it.takes_all_of(partitions)))
    }
}

fn sort(triggers: &mut [Trigger]) {
    triggers.sort_by(|a, b| {
        (a.start, a.end.is_none(), &a.name).cmp(&(b.start, b.end.is_none(), &b.name))
    });
}
