//! The record of node removals, which all resources share and none owns.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Fault, NodePolicy, NodeRef};

/// Which nodes are to be removed, and which have been.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    #[serde(default)]
    pub(crate) entries: Vec<Entry>,
    /// One removal too many was wanted. None happens until a manual reset.
    #[serde(default)]
    pub(crate) latched: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) node: NodeRef,
    /// The `namespace/name` that asked, and that carries it out.
    pub(crate) resource: String,
    /// Tells one failure of a node from the next.
    pub(crate) pod_uid: String,
    pub(crate) fault: Fault,
    pub(crate) requested_at: DateTime<Utc>,
    /// When the budget was charged for it.
    pub(crate) approved_at: Option<DateTime<Utc>>,
    /// Until when it counts, by the window of the resource that asked.
    pub(crate) counts_until: Option<DateTime<Utc>>,
    pub(crate) done: bool,
}

pub(crate) enum Verdict {
    Allowed,
    CoolingDown { until: DateTime<Utc> },
    OverLimit,
    Latched,
}

impl Ledger {
    /// Stands in for a record that cannot be read: no node is removed until a manual reset.
    pub fn unreadable() -> Self {
        Self::default().with_latch()
    }

    /// The nodes whose removal this resource has yet to carry out.
    pub fn open_nodes<'a>(&'a self, resource: &'a str) -> impl Iterator<Item = &'a NodeRef> {
        self.open_entries(resource).map(|entry| &entry.node)
    }

    pub(crate) fn open_entries<'a>(&'a self, resource: &'a str) -> impl Iterator<Item = &'a Entry> {
        self.entries.iter().filter(move |entry| entry.resource == resource && !entry.done)
    }

    pub(crate) fn knows(&self, node: &NodeRef, pod_uid: &str) -> bool {
        self.entries.iter().any(|entry| entry.node == *node && entry.pod_uid == pod_uid)
    }

    pub(crate) fn verdict(&self, policy: &NodePolicy, now: DateTime<Utc>) -> Verdict {
        let approvals = || self.entries.iter().filter_map(|entry| entry.approved_at);
        let recent = approvals().filter(|&time| time + policy.window.get() > now).count();
        let cooled = approvals().max().map(|last| last + policy.cooldown.get());
        match cooled {
            _ if self.latched => Verdict::Latched,
            _ if recent >= policy.max_removals as usize => Verdict::OverLimit,
            Some(until) if until > now => Verdict::CoolingDown { until },
            _ => Verdict::Allowed,
        }
    }

    pub(crate) fn with(&self, entry: Entry) -> Self {
        let mut ledger = self.without(&entry);
        let expired = |old: &Entry| old.counts_until.is_some_and(|end| end <= entry.requested_at);
        ledger.entries.retain(|old| !(old.done && expired(old)));
        ledger.entries.push(entry);
        ledger
    }

    pub(crate) fn without(&self, entry: &Entry) -> Self {
        let mut ledger = self.clone();
        ledger.entries.retain(|old| old.node != entry.node || old.pod_uid != entry.pod_uid);
        ledger
    }

    pub(crate) fn with_latch(&self) -> Self {
        Self { latched: true, ..self.clone() }
    }

    /// Forgets what has been done, and keeps what is still wanted.
    pub(crate) fn reset(&self) -> Self {
        let entries = self.entries.iter().filter(|entry| !entry.done).cloned().collect();
        Self { entries, latched: false }
    }
}
