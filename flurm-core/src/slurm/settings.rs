//! How a controller is configured.

use std::collections::BTreeMap;

use super::NodeRecord;
use crate::{NodeName, Span, hostlist};

/// The controller's configuration, as `scontrol show config` names it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// The value of a key, whatever its letter case. Unset values are `None`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(&key.to_ascii_lowercase())
            .map(String::as_str)
            .filter(|value| !matches!(*value, "" | "(null)"))
    }

    /// A value such as `300 sec`.
    pub(crate) fn seconds(&self, key: &str) -> Option<Span> {
        self.get(key)?.split(' ').next()?.parse().ok().map(Span::from_secs)
    }

    /// Whether a comma-separated value holds this word, whatever its letter case.
    pub fn lists(&self, key: &str, word: &str) -> bool {
        self.get(key)
            .is_some_and(|list| list.split(',').any(|item| item.trim().eq_ignore_ascii_case(word)))
    }

    /// Whether the controller is of this release or a later one, such as 23 and 2 for 23.02.
    pub fn is_at_least(&self, year: u32, month: u32) -> bool {
        is_at_least(self.get("SLURM_VERSION").unwrap_or_default(), year, month)
    }

    /// Whether a reservation can have a comment.
    pub(crate) fn keeps_comments(&self) -> bool {
        self.is_at_least(23, 2)
    }

    /// How many records the cluster has room for.
    pub(crate) fn max_node_count(&self) -> Option<usize> {
        self.get("MaxNodeCount")?.parse().ok()
    }

    /// Whether two jobs never get the same memory.
    pub(crate) fn allocates_memory(&self) -> bool {
        self.get("SelectTypeParameters")
            .is_some_and(|it| it.to_ascii_uppercase().contains("MEMORY"))
    }

    /// Whether slurmdbd keeps the jobs that have run.
    pub fn has_accounting(&self) -> bool {
        self.get("AccountingStorageType").is_some_and(|it| it.ends_with("slurmdbd"))
    }

    /// The port of each slurmd that does not name its own.
    pub(crate) fn slurmd_port(&self) -> Option<u16> {
        self.get("SlurmdPort")?.parse().ok()
    }

    /// Whether a dynamic node may name its port here. Its `record` in any cluster tells whether its
    /// slurmd is too old for that.
    pub(crate) fn takes_own_port(&self, record: Option<&NodeRecord>) -> bool {
        let slurmd = record.and_then(|record| record.version.as_deref());
        self.is_at_least(23, 11) && slurmd.is_none_or(|version| is_at_least(version, 23, 11))
    }

    /// Whether only nodes under a switch get ordinary jobs.
    pub fn has_switches(&self) -> bool {
        self.get("TopologyPlugin").is_some_and(|plugin| plugin.ends_with("tree"))
            && !self.lists("TopologyParam", "TopoOptional")
    }

    /// Whether Slurm can switch nodes off. A partition may have a `SuspendTime` of its own.
    pub fn saves_power(&self) -> bool {
        self.get("SuspendProgram").is_some() && self.get("ResumeProgram").is_some()
    }

    /// Whether `SuspendExcNodes` names the node.
    pub fn keeps_awake(&self, node: &NodeName) -> bool {
        let exempt = self.get("SuspendExcNodes").and_then(|list| hostlist::expand(list).ok());
        exempt.is_some_and(|exempt| exempt.contains(node))
    }

    /// Whether power saving may switch the node off while Flurm has drained it, in these
    /// `partitions`. No job wakes a drained node, and a reconfigure forgets the exemption that a
    /// node sets for itself. Slurm 22.05 has no setting that would help.
    pub fn may_strand(&self, node: &NodeName, partitions: &[impl AsRef<str>]) -> bool {
        !self.keeps_awake(node) && self.strands_unless_exempt(partitions)
    }

    /// The same for any node that `SuspendExcNodes` does not name.
    pub(crate) fn strands_unless_exempt(&self, partitions: &[impl AsRef<str>]) -> bool {
        self.saves_power()
            && self.is_at_least(23, 2)
            && !self.lists("SuspendExcStates", "DRAIN")
            && !partitions.iter().any(|it| self.lists("SuspendExcParts", it.as_ref()))
    }

    /// Whether Slurm takes [`super::Change::KeepAwake`]. It does not for a list such as `n[1-9]:2`.
    pub fn can_keep_awake(&self) -> bool {
        self.is_at_least(23, 2) && !self.get("SuspendExcNodes").is_some_and(|it| it.contains(':'))
    }
}

fn is_at_least(version: &str, year: u32, month: u32) -> bool {
    version.split('.').map_while(|number| number.parse::<u32>().ok()).ge([year, month])
}

impl<K: AsRef<str>, V: Into<String>> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(key, value)| (key.as_ref().to_ascii_lowercase(), value.into()))
                .collect(),
        )
    }
}
