//! A cluster's record of one node.

use super::{ENROLLED_FEATURE, OUR_PREFIX};
use crate::{NodeName, Timestamp};

/// Reasons with which Slurm only says that it lost sight of a node. A verified arrival cures them.
const LOST_SIGHT_REASONS: [&str; 2] = ["Not responding", "Node unexpectedly rebooted"];

/// A cluster's record of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeRecord {
    /// The node.
    pub name: NodeName,
    /// Where the controller reaches it, if Slurm says.
    pub address: Option<String>,
    /// The words of `State=`, such as `IDLE` and `DRAIN`.
    pub state: Vec<String>,
    /// `AvailableFeatures`.
    pub features: Vec<String>,
    /// The partitions that hold it.
    pub partitions: Vec<String>,
    /// Its generic resources, such as `gpu:a100:4`.
    pub gres: Vec<String>,
    /// Why it is drained or down, without the author and time. It can outlast the drain.
    pub reason: Option<String>,
    /// When the reason was set.
    pub reason_time: Option<Timestamp>,
    /// When the slurmd that last registered with this record began.
    pub slurmd_start: Option<Timestamp>,
    /// The site's `Comment`.
    pub comment: Option<String>,
    /// The site's `Extra`.
    pub extra: Option<String>,
}

impl NodeRecord {
    /// A record with nothing but a name, for adapters to fill in.
    pub fn new(name: NodeName) -> Self {
        Self {
            name,
            address: None,
            state: Vec::new(),
            features: Vec::new(),
            partitions: Vec::new(),
            gres: Vec::new(),
            reason: None,
            reason_time: None,
            slurmd_start: None,
            comment: None,
            extra: None,
        }
    }

    /// Whether `State=` holds this word.
    pub fn has_state(&self, word: &str) -> bool {
        self.state.iter().any(|state| state == word)
    }

    /// Whether the node has this feature.
    pub fn has_feature(&self, feature: &str) -> bool {
        self.features.iter().any(|own| own == feature)
    }

    /// Whether it registered itself with `slurmd -Z`. Only such nodes can move.
    pub fn is_dynamic(&self) -> bool {
        self.has_state("DYNAMIC_NORM")
    }

    /// Whether it runs the agent.
    pub fn is_enrolled(&self) -> bool {
        self.has_feature(ENROLLED_FEATURE)
    }

    /// Whether the controller leaves the node alone, and only keeps its place.
    pub fn is_parked(&self) -> bool {
        self.has_state("FUTURE")
    }

    /// Whether the drain flag is set.
    pub fn is_drained(&self) -> bool {
        self.has_state("DRAIN")
    }

    /// Whether it is drained, down or failing, and so gets no new jobs.
    pub fn is_closed(&self) -> bool {
        ["DRAIN", "DOWN", "FAIL"].iter().any(|word| self.has_state(word))
    }

    /// Whether jobs or epilogs run on it. Suspended jobs do not show here.
    pub fn is_busy(&self) -> bool {
        ["ALLOCATED", "MIXED", "COMPLETING"].iter().any(|word| self.has_state(word))
    }

    /// The reason, if Flurm closed the node.
    pub fn our_drain(&self) -> Option<&str> {
        self.closing_reason().filter(|reason| reason.starts_with(OUR_PREFIX))
    }

    /// The reason, if the site or its health checks closed the node.
    pub fn site_drain(&self) -> Option<&str> {
        self.closing_reason().filter(|reason| {
            !reason.starts_with(OUR_PREFIX) && !LOST_SIGHT_REASONS.contains(reason)
        })
    }

    fn closing_reason(&self) -> Option<&str> {
        let reason = self.reason.as_deref().filter(|_| self.is_closed())?;
        Some(reason.trim_end_matches(" : Not responding"))
    }
}
