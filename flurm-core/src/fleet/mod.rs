//! Every movable node, as the controllers show it.
//!
//! No node is asked. Its place, its loans and its troubles are all read from what its agent leaves
//! in Slurm: records, parked or not, their reasons, and triggers.

mod node;
mod progress;
#[cfg(test)]
pub(crate) mod tests;
mod trace;
mod trouble;
mod view;

use std::collections::BTreeMap;

pub(crate) use node::Held;
pub use node::{Alert, Loan, Node, Phase};
pub use progress::{Goal, Progress};
use trace::Sighting;
pub(crate) use view::View;

use crate::config::{Cluster, Config};
use crate::ports::{Clock, PortError, PortResult, Slurm};
use crate::trigger::{self, Trigger};
use crate::{ClusterId, Feature, NodeName, Timestamp};

/// A cluster of which too little is known.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Gap {
    /// It could not be read.
    #[error("{0} is missing: {1}")]
    Missing(ClusterId, PortError),
    /// Its `PrivateData` may keep its reservations from the caller.
    #[error(
        "{0} hides its bookings from you (PrivateData=reservations): ask as root or through sudo"
    )]
    Hidden(ClusterId),
}

impl Gap {
    /// The cluster.
    pub fn cluster(&self) -> &ClusterId {
        match self {
            Self::Missing(cluster, _) | Self::Hidden(cluster) => cluster,
        }
    }
}

/// All clusters at one moment.
#[derive(Clone, Debug)]
pub struct Fleet<'c> {
    pub(crate) config: &'c Config,
    pub(crate) now: Timestamp,
    pub(crate) views: Vec<View<'c>>,
    gaps: Vec<Gap>,
    nodes: BTreeMap<NodeName, Node>,
}

impl<'c> Fleet<'c> {
    /// Reads every cluster. One that fails becomes a [`Gap`]. Nothing is hidden from root.
    pub fn observe(
        config: &'c Config,
        slurm: &dyn Slurm,
        clock: &dyn Clock,
        as_root: bool,
    ) -> Self {
        Self::observe_without(config, slurm, clock, as_root, &[])
    }

    /// The fleet, had the `ignored` reservations never been made.
    pub(crate) fn observe_without(
        config: &'c Config,
        slurm: &dyn Slurm,
        clock: &dyn Clock,
        as_root: bool,
        ignored: &[&str],
    ) -> Self {
        let (mut views, mut gaps) = (Vec::new(), Vec::new());
        for cluster in config.clusters() {
            match look(config, slurm, cluster, as_root, ignored) {
                Ok((view, hidden)) => {
                    gaps.extend(hidden.then(|| Gap::Hidden(cluster.id.clone())));
                    views.push(view);
                }
                Err(error) => gaps.push(Gap::Missing(cluster.id.clone(), error)),
            }
        }
        Self::new(config, clock.now(), views, gaps)
    }

    fn new(config: &'c Config, now: Timestamp, views: Vec<View<'c>>, gaps: Vec<Gap>) -> Self {
        let mut fleet = Self { config, now, views, gaps, nodes: BTreeMap::new() };
        let mut sightings: BTreeMap<&NodeName, Vec<Sighting<'_>>> = BTreeMap::new();
        for view in &fleet.views {
            let mut triggers: BTreeMap<NodeName, Vec<Trigger>> = BTreeMap::new();
            let current = view.reservations.iter().filter(|it| !it.is_over(now));
            for trigger in current.filter_map(|it| Trigger::read(it, config)) {
                triggers.entry(trigger.node.clone()).or_default().push(trigger);
            }
            for record in view.records.iter().filter(|it| it.is_enrolled() && it.is_dynamic()) {
                let triggers = triggers.remove(&record.name).unwrap_or_default();
                let sighting = Sighting::new(config, view, record, triggers);
                sightings.entry(&record.name).or_default().push(sighting);
            }
        }
        let nodes = sightings.iter().map(|(name, seen)| ((*name).clone(), fleet.trace(name, seen)));
        fleet.nodes = nodes.collect();
        fleet
    }

    /// When the clusters were read.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The enrolled nodes, by name.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    /// One enrolled node.
    pub fn node(&self, name: &NodeName) -> Option<&Node> {
        self.nodes.get(name)
    }

    /// Every loan and permanent move that is booked or under way.
    pub fn loans(&self) -> impl Iterator<Item = &Loan> {
        self.nodes().flat_map(|node| &node.loans)
    }

    /// What could not be seen.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// Whether no cluster at all could be read.
    pub fn is_blind(&self) -> bool {
        self.views.is_empty()
    }

    pub(crate) fn view(&self, id: &ClusterId) -> PortResult<&View<'c>> {
        self.views.iter().find(|view| view.cluster.id == *id).ok_or_else(|| {
            match self.gaps.iter().find(|gap| gap.cluster() == id) {
                Some(Gap::Missing(_, error)) => error.clone(),
                _ => PortError::Unreachable(format!("{id} is not in clusters.ini")),
            }
        })
    }

    pub(crate) fn cluster_of(&self, feature: &Feature) -> Option<&'c Cluster> {
        self.config.place(feature.as_str()).map(|place| place.cluster)
    }
}

fn look<'c>(
    config: &Config,
    slurm: &dyn Slurm,
    cluster: &'c Cluster,
    as_root: bool,
    ignored: &[&str],
) -> PortResult<(View<'c>, bool)> {
    // Records first: a node opens only after it has made its return trigger.
    let records = slurm.nodes(cluster)?;
    let mut reservations = slurm.reservations(cluster)?;
    // Triggers are root's, so whoever sees one sees them all.
    let sees_all =
        as_root || reservations.iter().any(|it| trigger::destination(&it.name, config).is_some());
    let hidden = !sees_all && slurm.settings(cluster)?.lists("PrivateData", "reservations");
    reservations.retain(|it| !ignored.contains(&it.name.as_str()));
    Ok((View::new(cluster, records, reservations), hidden))
}
