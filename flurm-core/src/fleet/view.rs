//! What one controller said, and the way from a node to its part of that.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crate::NodeName;
use crate::config::Cluster;
use crate::slurm::{NodeRecord, Reservation};

#[derive(Clone, Debug)]
pub(crate) struct View<'c> {
    pub(crate) cluster: &'c Cluster,
    pub(crate) records: Vec<Arc<NodeRecord>>,
    pub(crate) reservations: Vec<Reservation>,
    /// Positions in the two lists. A booking asks about every node, and a status about none.
    record_index: OnceLock<HashMap<NodeName, usize>>,
    reservation_index: OnceLock<HashMap<NodeName, Vec<usize>>>,
}

impl<'c> View<'c> {
    pub(crate) fn new(
        cluster: &'c Cluster,
        records: Vec<NodeRecord>,
        reservations: Vec<Reservation>,
    ) -> Self {
        let records = records.into_iter().map(Arc::new).collect();
        let (record_index, reservation_index) = Default::default();
        Self { cluster, records, reservations, record_index, reservation_index }
    }

    pub(crate) fn record_of(&self, node: &NodeName) -> Option<&NodeRecord> {
        let names = || self.records.iter().map(|record| record.name.clone());
        let index = self.record_index.get_or_init(|| names().zip(0..).collect());
        self.records.get(*index.get(node)?).map(Arc::as_ref)
    }

    /// Whether the node's agent still holds jobs off it.
    pub(crate) fn is_opening(&self, node: &NodeName) -> bool {
        self.reservations_of(node).any(Reservation::is_hold)
    }

    pub(crate) fn reservations_of(&self, node: &NodeName) -> impl Iterator<Item = &Reservation> {
        let index = self.reservation_index.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (position, reservation) in self.reservations.iter().enumerate() {
                for node in &reservation.nodes {
                    index.entry(node.clone()).or_default().push(position);
                }
            }
            index
        });
        index.get(node).into_iter().flatten().filter_map(|&at| self.reservations.get(at))
    }
}
