//! What must be true of a destination before a node gives up its jobs for it.

use std::collections::BTreeSet;

use super::{Flow, Planner};
use crate::agent::Reason;
use crate::agent::journey::Journey;
use crate::config::{Cluster, Place};
use crate::printable;
use crate::slurm::TopologyFault;
use crate::trigger::Trigger;

impl<'c> Planner<'c, '_> {
    pub(super) fn preflight(&self, journey: &Journey) -> Flow<'c> {
        let (from, to) = (self.place(&journey.from.place)?, self.place(&journey.to.place)?);
        self.could_boot(to)?;
        // A loan always ends. At home, a node with a faulty profile stays closed and says why.
        let goes_home = to.feature == self.state.stay().home();
        if !goes_home {
            self.could_enter(to)?;
        }
        let (cluster, settings) = (to.cluster, self.settings(to.cluster)?);
        let name = settings.get("ClusterName").unwrap_or_default();
        if !name.eq_ignore_ascii_case(&cluster.slurm_name) {
            return self.unfit(format!(
                "{} is the controller of '{}', not of '{}': correct [{}] in clusters.ini",
                cluster.server_list(),
                printable(name),
                cluster.slurm_name,
                cluster.id
            ));
        }
        let partition = self.partition(to)?;
        if !goes_home {
            self.cannot_be_stranded(cluster, partition.as_slice())?;
            if let Some(record) = self.record(from.cluster)? {
                self.cannot_be_stranded(from.cluster, &record.partitions)?;
            }
        }
        // A node that stays blocked asks again and again, so what downloads every node comes last.
        let known = self.outline(cluster)?;
        if settings.has_switches() && !goes_home {
            let (switched, known) = (self.switched_nodes(cluster)?, known.is_some());
            if let Some(fault) = TopologyFault::find(cluster, settings, switched, self.node, known)
            {
                return self.wait(Reason::Topology(fault));
            }
        }
        let mut gres = self.gres(cluster)?;
        gres.extend(self.detected_gpus(from.cluster, cluster)?);
        let mut kinds = gres.iter().filter_map(|gres| gres.split(':').next());
        if let Some(kind) = kinds.find(|kind| !settings.lists("GresTypes", kind)) {
            return self.unfit(format!(
                "{} does not know this node's '{}': add it to GresTypes and gres.conf there",
                cluster.id,
                printable(kind)
            ));
        }
        self.is_wanted_at(to, journey)?;
        let port = self.port(&journey.to, known, self.record(from.cluster)?)?;
        self.is_out_of_homes_reach(&journey.to, port)?;
        if from.cluster.id == cluster.id {
            // Changing a feature in place takes a placeholder record for a moment.
            self.has_room(cluster, 0)?;
        } else if self.record_ahead(cluster)?.is_none() {
            self.has_room(cluster, self.nodes_ahead(from.cluster, cluster)?)?;
        }
        Ok(())
    }

    /// From Slurm 26.05 slurmd also announces GPUs that its options do not name.
    fn detected_gpus(&self, source: &'c Cluster, destination: &Cluster) -> Flow<'c, Vec<String>> {
        let is_gpu = |gres: &&String| gres.split(':').next() == Some("gpu");
        if self.slurmd_options()?.is_static || self.gres(source)?.iter().any(|it| is_gpu(&it)) {
            return Ok(Vec::new());
        }
        let shown = self.record(source)?.into_iter().flat_map(|record| &record.gres);
        Ok(destination.gres(self.node, &Vec::from_iter(shown.filter(is_gpu).cloned())))
    }

    /// One more record fits after `ahead` others. One too many crashes slurmctld 22.05.
    pub(super) fn has_room(&self, cluster: &'c Cluster, ahead: usize) -> Flow<'c> {
        let most = self.settings(cluster)?.max_node_count();
        let most = most.unwrap_or(0_usize);
        if self.records(cluster)?.len() + ahead < most {
            return Ok(());
        }
        self.unfit(format!("{} is full: raise its MaxNodeCount, which is {most}", cluster.id))
    }

    /// The nodes that are due to go the same way, need a new record, and come first by name.
    fn nodes_ahead(&self, source: &'c Cluster, destination: &'c Cluster) -> Flow<'c, usize> {
        let present: BTreeSet<_> = self.records(destination)?.iter().map(|it| &it.name).collect();
        let triggers =
            self.reservations(source)?.iter().filter_map(|it| Trigger::read(it, self.config));
        let ahead: BTreeSet<_> = triggers
            .filter(|trigger| {
                trigger.is_due(self.now) && destination.features.contains(&trigger.to)
            })
            .map(|trigger| trigger.node)
            .filter(|node| node < self.node && !present.contains(node))
            .collect();
        Ok(ahead.len())
    }

    /// The partition that a node at `place` must be in, or `None` if any will do.
    pub(super) fn partition(&self, place: Place<'c>) -> Flow<'c, Option<&'c str>> {
        let named = place.profile.partition.as_deref();
        let wanted = named.unwrap_or(place.feature.as_str());
        if self.partitions(place.cluster)?.iter().any(|partition| partition.name == wanted) {
            return Ok(Some(wanted));
        }
        let mut peers = self.records(place.cluster)?.iter();
        if named.is_none() && peers.any(|it| it.has_feature(wanted) && !it.partitions.is_empty()) {
            return Ok(None);
        }
        self.unfit(format!(
            "{} has no partition '{wanted}': create it, or name the right one as partition under \
             [profile.{}] in flurm.toml",
            place.cluster.id, place.feature
        ))
    }
}
