//! How a wait for nodes stands.

use std::collections::BTreeMap;

use flurm_core::fleet::Progress;
use flurm_core::{NodeName, hostlist};

/// How far each node of a wait has got.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standings(pub(crate) BTreeMap<NodeName, Progress>);

impl Standings {
    /// Each node, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&NodeName, &Progress)> {
        self.0.iter()
    }

    /// Whether every node takes jobs where it was awaited.
    pub fn is_reached(&self) -> bool {
        self.0.values().all(Progress::is_reached)
    }

    /// Whether every node is either there or stuck, so that waiting longer would not help.
    pub fn is_settled(&self) -> bool {
        self.0.values().all(|progress| !matches!(progress, Progress::Pending(_)))
    }

    /// The nodes that stand differently than `before`.
    #[must_use]
    pub fn changed_since(&self, before: &Self) -> Self {
        self.only(|node, progress| before.0.get(node) != Some(progress))
    }

    /// One line for each group of nodes that stand alike, such as `n[1-4]: ready in beamline1`.
    pub fn lines(&self) -> Vec<String> {
        let groups = hostlist::fold_by(self.iter().map(|(node, it)| (it.detail(), node)));
        groups.into_iter().map(|(text, nodes)| format!("{nodes}: {text}")).collect()
    }

    pub(crate) fn only(&self, wanted: impl Fn(&NodeName, &Progress) -> bool) -> Self {
        let mut part = self.clone();
        part.0.retain(|node, progress| wanted(node, progress));
        part
    }
}
