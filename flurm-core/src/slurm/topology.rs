//! Whether a cluster's switch topology lets a visitor run jobs.
//!
//! Under topology/tree a node that is under no switch looks idle and gets no job. Slurm reads
//! topology.conf only when it is reconfigured, and then skips the names that it has no record of.

use super::Settings;
use crate::config::Cluster;
use crate::{ClusterId, NodeName};

/// Why a node would be under no switch of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TopologyFault {
    /// topology.conf does not name it.
    #[error("{0} has {1} under no switch: add it to topology.conf there, and reconfigure")]
    NoSwitch(ClusterId, NodeName),
    /// Slurm has to read topology.conf again once the node has a record.
    #[error(
        "{0} uses topology/tree, where a new node such as {1} gets jobs only after a reconfigure: \
         let Flurm do that once for each node, by setting reconfigure to true under [cluster.{0}] \
         in flurm.toml"
    )]
    NeedsReconfigure(ClusterId, NodeName),
}

impl TopologyFault {
    /// What keeps jobs off `node` in a cluster for which [`Settings::has_switches`] holds.
    ///
    /// `switched` comes from [`crate::ports::Slurm::switched_nodes`].
    pub fn find(
        cluster: &Cluster,
        settings: &Settings,
        switched: &[NodeName],
        node: &NodeName,
        has_record: bool,
    ) -> Option<Self> {
        let names_its_switch = cluster.slurmd_conf(node).list(&["Topology"]).is_some();
        let (id, name) = (cluster.id.clone(), node.clone());
        // From 25.05, Slurm does not list a name of topology.conf that it has no record of.
        let is_new_and_unlisted = settings.is_at_least(25, 5) && !has_record;
        if names_its_switch && is_new_and_unlisted {
            None
        } else if !is_new_and_unlisted && !switched.contains(node) {
            Some(Self::NoSwitch(id, name))
        } else {
            (!has_record && !cluster.access.reconfigure).then_some(Self::NeedsReconfigure(id, name))
        }
    }
}
