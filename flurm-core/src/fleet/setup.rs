//! How a cluster is set up, and whether a node that comes to it could run jobs.

use std::sync::Arc;

use super::misfit::{Misfit, partition_name};
use crate::config::{Cluster, Place};
use crate::ports::{PortResult, Slurm};
use crate::slurm::{NodeRecord, Partition, Settings, TopologyFault};
use crate::{NodeName, printable};

#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterSetup {
    pub(crate) settings: Settings,
    pub(crate) partitions: Vec<Partition>,
    /// The nodes under a switch, sorted. Empty without topology/tree.
    switched: Vec<NodeName>,
}

impl ClusterSetup {
    /// A cluster whose topology has not been read.
    pub(crate) fn new(settings: Settings, partitions: Vec<Partition>) -> Self {
        Self { settings, partitions, switched: Vec::new() }
    }

    pub(super) fn read(slurm: &dyn Slurm, cluster: &Cluster) -> PortResult<Self> {
        let (settings, partitions) = (slurm.settings(cluster)?, slurm.partitions(cluster)?);
        let switched = settings.has_switches().then(|| slurm.switched_nodes(cluster));
        let mut switched = switched.transpose()?.unwrap_or_default();
        switched.sort();
        Ok(Self { settings, partitions, switched })
    }

    pub(crate) fn partition(&self, name: &str) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name == name)
    }

    /// The partition, if it starts no new jobs.
    pub(crate) fn closed(&self, cluster: &Cluster, partition: &str) -> Option<Misfit> {
        let state = printable(self.partition(partition)?.closed.as_deref()?);
        let (cluster, partition) = (cluster.id.clone(), printable(partition));
        Some(Misfit::PartitionClosed { cluster, partition, state })
    }

    /// Why the node of this record, from whichever cluster, could run no job at `place`.
    ///
    /// `has_record` says whether this cluster knows the node already.
    pub(crate) fn misfits(
        &self,
        place: Place<'_>,
        record: &NodeRecord,
        has_record: bool,
    ) -> Vec<Misfit> {
        let cluster = &place.cluster.id;
        let gres = place.cluster.gres(&record.name, &record.gres);
        let kinds = gres.iter().filter_map(|gres| gres.split(':').next());
        let unknown = kinds.filter(|kind| !self.settings.lists("GresTypes", kind));
        unknown
            .map(|kind| Misfit::UnknownGres { cluster: cluster.clone(), kind: printable(kind) })
            .chain(self.topology_misfit(place.cluster, &record.name, has_record))
            .collect()
    }

    pub(super) fn topology_misfit(
        &self,
        cluster: &Cluster,
        node: &NodeName,
        has_record: bool,
    ) -> Option<Misfit> {
        if !self.settings.has_switches() {
            return None;
        }
        let found = self.switched.binary_search(node).map_or(&[][..], |at| &self.switched[at..=at]);
        Some(match TopologyFault::find(cluster, &self.settings, found, node, has_record)? {
            TopologyFault::NoSwitch(cluster, _) => Misfit::NoSwitch(cluster),
            TopologyFault::NeedsReconfigure(cluster, _) => Misfit::NeedsReconfigure(cluster),
        })
    }

    /// Why the nodes that come to `place` would be in no partition, given the cluster's `records`.
    pub(crate) fn partition_misfit(
        &self,
        place: Place<'_>,
        records: &[Arc<NodeRecord>],
    ) -> Option<Misfit> {
        let name = partition_name(place);
        let members = || records.iter().filter(|it| it.has_feature(place.feature.as_str()));
        let Some(partition) = self.partition(name) else {
            // The agent, too, accepts any partition that already takes the feature's nodes.
            let has_another =
                place.profile.partition.is_none() && members().any(|it| !it.partitions.is_empty());
            let (cluster, feature) = (place.cluster.id.clone(), place.feature.clone());
            let missing = Misfit::NoPartition { cluster, feature, partition: printable(name) };
            return (!has_another).then_some(missing);
        };
        // A command of the site's may add the node by name.
        let is_by_name = !partition.has_node_sets && place.profile.after_arrive.is_empty();
        let mut present = members()
            .filter(|it| !it.is_dynamic() || (it.is_enrolled() && !it.is_away()))
            .peekable();
        let leaves_out = match present.peek() {
            Some(_) => present.all(|it| !it.partitions.contains(&partition.name)),
            None => is_by_name,
        };
        leaves_out.then(|| Misfit::not_in_partition(place))
    }
}
