//! Why no job can start on a node, in the cluster that has it.

use std::fmt;

use super::{Misfit, Period};
use crate::slurm::NodeRecord;
use crate::{ClusterId, printable};

/// Why no job can start on a node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the text of each variant explains it")]
pub enum Defect {
    #[error("drained: {0}")]
    Drained(String),
    #[error("its registration is invalid: {0}")]
    Invalid(String),
    #[error("it is down")]
    Down,
    /// Slurm also starts no job on a node that it has just opened, until it has answered a ping.
    #[error("it has not answered its controller yet")]
    Silent,
    #[error("Slurm is rebooting it")]
    Rebooting,
    #[error("it is in {0}")]
    Reserved(Claim),
    /// Its cluster is not set up to give it work.
    #[error("{}", .0.with_fix())]
    Misfit(Misfit),
}

impl Defect {
    pub(super) fn of_state(record: &NodeRecord) -> Option<Self> {
        let has = |word: &str| record.has_state(word);
        let waits_to_reboot =
            has("REBOOT_REQUESTED") && record.is_drained() && record.our_drain().is_none();
        if has("INVALID_REG") {
            Some(Self::Invalid(printable(
                record.reason.as_deref().unwrap_or("see slurmctld's log"),
            )))
        } else if has("REBOOT_ISSUED") || waits_to_reboot {
            Some(Self::Rebooting)
        } else if has("DOWN") && has("NOT_RESPONDING") && !record.is_drained() {
            // Its reason may be that of a drain that was lifted long ago.
            Some(Self::Down)
        } else if let Some(reason) = record.site_drain() {
            Some(Self::Drained(printable(reason)))
        } else if has("DOWN") || has("FAIL") {
            Some(Self::Down)
        } else {
            // Slurm expects no answer of a node that it has switched off, or is starting.
            (has("NOT_RESPONDING") && !record.awaits_boot()).then_some(Self::Silent)
        }
    }

    /// Whether it is the node's own, and so would go with the node to another cluster.
    pub(crate) fn is_the_nodes(&self) -> bool {
        !matches!(self, Self::Reserved(_) | Self::Misfit(_))
    }
}

/// A reservation of the site's own that holds a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Claim {
    /// The reservation's name.
    pub reservation: String,
    /// The cluster that has it.
    pub cluster: ClusterId,
    /// When it holds the node. `None` for a floating reservation, which always does.
    pub period: Option<Box<Period>>,
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, cluster) = (printable(&self.reservation), &self.cluster);
        match &self.period {
            Some(period) => write!(f, "the reservation '{name}' of {cluster} {period}"),
            None => write!(f, "the floating reservation '{name}' of {cluster}"),
        }
    }
}
