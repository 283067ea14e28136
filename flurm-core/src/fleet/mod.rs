//! Every movable node, as the controllers show it.
//!
//! No node is asked. Its place, its loans and its troubles are all read from what its agent leaves
//! in Slurm: records, parked or not, their reasons, and triggers.

mod alarm;
mod claim;
mod defect;
mod node;
mod progress;
mod setup;
#[cfg(test)]
pub(crate) mod tests;
mod trace;
mod trouble;
mod view;
mod window;

use std::collections::BTreeMap;

pub use alarm::Alarm;
pub(crate) use defect::Defect;
pub(crate) use node::Held;
pub use node::{Alert, Loan, LoanPhase, Node};
pub use progress::{Goal, Progress};
pub(crate) use setup::{Misfit, Setup, partition_name};
use trace::Sighting;
pub(crate) use view::View;
pub(crate) use window::Window;

use crate::config::{Cluster, Config};
use crate::ports::{Clock, PortError, PortResult, Slurm};
use crate::trigger::{self, Trigger};
use crate::{ClusterId, Feature, NodeName, Timestamp, Zone};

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
    /// The zone in which reservations come again, and in which reasons give times.
    zone: Zone,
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
        Observer { config, slurm, clock, zone: &clock.zone(), as_root }.observe(&[], |_| true)
    }

    fn new(
        config: &'c Config,
        now: Timestamp,
        zone: Zone,
        views: Vec<View<'c>>,
        gaps: Vec<Gap>,
    ) -> Self {
        let mut fleet = Self { config, now, zone, views, gaps, nodes: BTreeMap::new() };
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

    /// The config by which the clusters were read.
    pub fn config(&self) -> &'c Config {
        self.config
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

    /// Whether any cluster has a record of this name, enrolled or not.
    pub fn has_record(&self, name: &NodeName) -> bool {
        self.views.iter().any(|view| view.record_of(name).is_some())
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

/// Reads the clusters for one caller.
#[derive(Clone, Copy)]
pub(crate) struct Observer<'c, 'a> {
    pub(crate) config: &'c Config,
    pub(crate) slurm: &'a dyn Slurm,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) zone: &'a Zone,
    pub(crate) as_root: bool,
}

impl<'c> Observer<'c, '_> {
    /// The fleet, had the `ignored` reservations never been made.
    pub(crate) fn observe(
        &self,
        ignored: &[&str],
        needs_setup: impl Fn(&Cluster) -> bool,
    ) -> Fleet<'c> {
        let (mut views, mut gaps) = (Vec::new(), Vec::new());
        for cluster in self.config.clusters() {
            match self.look(cluster, ignored, needs_setup(cluster)) {
                Ok((view, hidden)) => {
                    gaps.extend(hidden.then(|| Gap::Hidden(cluster.id.clone())));
                    views.push(view);
                }
                Err(error) => gaps.push(Gap::Missing(cluster.id.clone(), error)),
            }
        }
        Fleet::new(self.config, self.clock.now(), self.zone.clone(), views, gaps)
    }

    fn look(
        &self,
        cluster: &'c Cluster,
        ignored: &[&str],
        needs_setup: bool,
    ) -> PortResult<(View<'c>, bool)> {
        let (config, slurm) = (self.config, self.slurm);
        // Records first: a node opens only after it has made its return trigger.
        let records = slurm.nodes(cluster)?;
        let mut reservations = slurm.reservations(cluster)?;
        let setup = needs_setup.then(|| Setup::read(slurm, cluster)).transpose()?;
        // Triggers are root's, so whoever sees one sees them all.
        let sees_all = self.as_root
            || reservations.iter().any(|it| trigger::destination(&it.name, config).is_some());
        let hidden = match &setup {
            _ if sees_all => false,
            Some(setup) => setup.settings.lists("PrivateData", "reservations"),
            None => slurm.settings(cluster)?.lists("PrivateData", "reservations"),
        };
        reservations.retain(|it| !ignored.contains(&it.name.as_str()));
        let mut view = View::new(config, cluster, records, reservations);
        view.setup = setup;
        Ok((view, hidden))
    }
}
