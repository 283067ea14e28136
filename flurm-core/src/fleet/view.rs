//! What one controller said, and the way from a node to its part of that.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Setup;
use crate::config::{Cluster, Config};
use crate::slurm::{NodeRecord, Reservation, Scope};
use crate::{NodeName, trigger};

#[derive(Clone, Debug)]
pub(crate) struct View<'c> {
    pub(crate) cluster: &'c Cluster,
    pub(crate) records: Vec<Arc<NodeRecord>>,
    pub(crate) reservations: Vec<Reservation>,
    /// Read only when it is needed, as it takes more calls.
    pub(crate) setup: Option<Setup>,
    /// The positions of the reservations that are not Flurm's.
    site_reservations: Vec<usize>,
    /// The positions of the holds and notices that nodes have made, and of their slots.
    agent_reservations: HashMap<NodeName, Vec<usize>>,
    /// Positions in the two lists. A booking asks about every node, and a status about few.
    record_index: OnceLock<HashMap<NodeName, usize>>,
    reservation_index: OnceLock<HashMap<NodeName, Vec<usize>>>,
}

impl<'c> View<'c> {
    pub(crate) fn new(
        config: &Config,
        cluster: &'c Cluster,
        records: Vec<NodeRecord>,
        reservations: Vec<Reservation>,
    ) -> Self {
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
        Self {
            cluster,
            records: records.into_iter().map(Arc::new).collect(),
            site_reservations,
            agent_reservations,
            reservations,
            setup: None,
            record_index: OnceLock::new(),
            reservation_index: OnceLock::new(),
        }
    }

    pub(crate) fn record_of(&self, node: &NodeName) -> Option<&NodeRecord> {
        let names = || self.records.iter().map(|record| record.name.clone());
        let index = self.record_index.get_or_init(|| names().zip(0..).collect());
        self.records.get(*index.get(node)?).map(Arc::as_ref)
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
        let all = || self.site_reservations.iter().map(|&at| (at, &self.reservations[at]));
        let index = self.reservation_index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (position, reservation) in all().filter(|(_, it)| it.scope != Scope::Cluster) {
                for node in &reservation.nodes {
                    index.entry(node.clone()).or_default().push(position);
                }
            }
            index
        });
        let listing = index.get(node).into_iter().flatten().map(|&at| &self.reservations[at]);
        listing.chain(all().map(|(_, it)| it).filter(|it| it.takes_all_of(partitions)))
    }
}
