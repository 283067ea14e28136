//! Every movable node, as the controllers show it.
//!
//! No node is asked. Its place, its loans and its troubles are all read from what its agent leaves
//! in Slurm: records, parked or not, their reasons, and triggers.

mod alarm;
mod booking;
mod claim;
mod defect;
mod fixed_home;
mod health;
mod misfit;
mod node;
mod observe;
mod progress;
mod setup;
#[cfg(test)]
pub(crate) mod tests;
mod trace;
mod trouble;
mod view;
mod window;

use std::collections::{BTreeMap, BTreeSet};

pub use alarm::Alarm;
pub use booking::Booking;
pub use defect::{Claim, Defect};
pub(crate) use misfit::partition_name;
pub use misfit::{LongTimeLimit, Misfit};
pub(crate) use node::ClusterTrigger;
pub use node::{Alert, Loan, LoanPhase, Node};
pub(crate) use observe::{Detail, Observer};
pub use progress::{Goal, Progress};
pub(crate) use setup::ClusterSetup;
use trace::NodeInCluster;
pub(crate) use view::ClusterView;
pub use window::Period;
pub(crate) use window::Window;

use crate::config::{Cluster, Config};
use crate::ports::{Clock, PortError, PortResult, Slurm};
use crate::slurm::Change;
use crate::trigger::Trigger;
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
    pub(crate) zone: Zone,
    pub(crate) views: Vec<ClusterView<'c>>,
    gaps: Vec<Gap>,
    /// Boxed, since building the map copies each value three times.
    nodes: BTreeMap<NodeName, Box<Node>>,
}

impl<'c> Fleet<'c> {
    /// Reads every cluster. One that fails becomes a [`Gap`]. Nothing is hidden from root.
    pub fn observe(
        config: &'c Config,
        slurm: &dyn Slurm,
        clock: &dyn Clock,
        as_root: bool,
    ) -> Self {
        Observer { config, slurm, clock, zone: &clock.zone(), as_root }.observe(|_| Detail::Setup)
    }

    fn new(
        config: &'c Config,
        now: Timestamp,
        zone: Zone,
        views: Vec<ClusterView<'c>>,
        gaps: Vec<Gap>,
    ) -> Self {
        let mut fleet = Self { config, now, zone, views, gaps, nodes: BTreeMap::new() };
        let mut seen = Vec::new();
        for view in &fleet.views {
            let enrolled = view.records.iter().filter(|it| it.is_enrolled());
            seen.extend(enrolled.map(|record| NodeInCluster::new(config, view, record)));
        }
        seen.sort_by(|a, b| a.record.name.cmp(&b.record.name));
        let nodes = seen.chunk_by(|a, b| a.record.name == b.record.name).map(|seen| {
            let name = &seen[0].record.name;
            (name.clone(), Box::new(fleet.trace(name, seen)))
        });
        fleet.nodes = nodes.collect();
        fleet
    }

    /// Makes these changes to triggers in memory, and works out only their nodes again.
    pub(crate) fn apply<'a>(
        &mut self,
        changes: impl IntoIterator<Item = (&'a ClusterId, &'a NodeName, &'a Change)>,
    ) {
        let mut changed = BTreeSet::new();
        for (cluster, node, change) in changes {
            let view = self.views.iter_mut().find(|view| view.cluster.id == *cluster);
            view.into_iter().for_each(|view| view.apply(self.config, node, change));
            if changed.contains(node) || !self.change_later_loan(cluster, node, change) {
                changed.insert(node);
            }
        }
        for name in changed {
            let seen = self.views.iter().filter_map(|view| {
                let record = view.record_of(name).filter(|it| it.is_enrolled())?;
                Some(NodeInCluster::new(self.config, view, record))
            });
            let seen: Vec<_> = seen.collect();
            if !seen.is_empty() {
                self.nodes.insert(name.clone(), Box::new(self.trace(name, &seen)));
            }
        }
    }

    /// Adds or takes out a loan that has no bearing on what its node does now, and says whether the
    /// change was such. Working a node out again takes as long as it has loans.
    fn change_later_loan(&mut self, cluster: &ClusterId, name: &NodeName, change: &Change) -> bool {
        let (config, now) = (self.config, self.now);
        let is_plain =
            |node: &&mut Box<Node>| node.alert.is_none() && node.phase != LoanPhase::Unknown;
        let Some(node) = self.nodes.get_mut(name).filter(is_plain) else { return false };
        let Some(first) = node.loans.first().map(|loan| loan.start.max(now)) else { return false };
        match change {
            Change::CreateReservation(new) if new.start > first => {
                let home = node.home.as_ref().and_then(|it| config.place(it.as_str()));
                let lends_it = |it: &Trigger| {
                    home.is_some_and(|home| home.cluster.id == *cluster && *home.feature != it.to)
                };
                let Some(trigger) = Trigger::read(new, config).filter(lends_it) else {
                    return false;
                };
                let at = node.loans.partition_point(|loan| loan.start <= new.start);
                let held = ClusterTrigger { cluster: cluster.clone(), trigger };
                node.loans.insert(at, Loan::asked(held, LoanPhase::Booked));
                true
            }
            Change::DeleteReservation(name) => {
                let is_it = |loan: &Loan| loan.start > first && loan.reservation() == name;
                node.loans.iter().position(is_it).map(|at| node.loans.remove(at)).is_some()
            }
            _ => false,
        }
    }

    /// Makes it the fleet as if these loans had never been booked.
    pub(crate) fn forget<'a>(&mut self, loans: impl IntoIterator<Item = &'a Loan>) {
        let triggers = loans.into_iter().flat_map(Loan::triggers);
        let deletions: Vec<_> =
            triggers.map(|it| (it, Change::DeleteReservation(it.trigger.name.clone()))).collect();
        self.apply(deletions.iter().map(|(it, change)| (&it.cluster, &it.trigger.node, change)));
    }

    pub(crate) fn reservation_names(&self) -> impl Iterator<Item = &str> {
        self.views.iter().flat_map(ClusterView::reservation_names)
    }

    /// The config by which the clusters were read.
    pub fn config(&self) -> &'c Config {
        self.config
    }

    /// The site's time zone.
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// When the clusters were read.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The enrolled nodes, by name.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> {
        self.nodes.values().map(Box::as_ref)
    }

    /// One enrolled node.
    pub fn node(&self, name: &NodeName) -> Option<&Node> {
        self.nodes.get(name).map(Box::as_ref)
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

    /// Whether a node has an alert, or something cannot be seen: what fails `flurm-status --check`.
    pub fn needs_a_person(&self) -> bool {
        !self.gaps.is_empty() || self.nodes().any(|node| node.alert.is_some())
    }

    /// Whether no cluster at all could be read.
    pub fn is_blind(&self) -> bool {
        self.views.is_empty()
    }

    pub(crate) fn view(&self, id: &ClusterId) -> PortResult<&ClusterView<'c>> {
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
