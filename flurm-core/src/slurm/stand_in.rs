//! A parked record that stands for a node to come. Its name is a stored format.
//!
//! Several releases and settings of Slurm refuse a job that no node of its partition could run,
//! and count a parked record as a node. It never has a real node's name, since that node would
//! take it over, with the port and the hardware that it was made with.

use std::collections::BTreeSet;

use super::NodeRecord;
use crate::{Feature, NodeName};

const PREFIX: &str = "flurm-coming-";

/// The hardware of such a record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct StandIn {
    /// How many CPUs it has.
    pub cpus: u32,
    /// Its memory, in MiB.
    pub memory: u64,
    /// Its features.
    pub features: BTreeSet<String>,
    /// Its generic resources.
    pub gres: BTreeSet<String>,
}

impl StandIn {
    pub(crate) fn name(feature: &Feature, number: usize) -> Option<NodeName> {
        format!("{PREFIX}{feature}-{number}").parse().ok()
    }

    pub(crate) fn is_one(record: &NodeRecord) -> bool {
        record.name.as_str().starts_with(PREFIX) && record.is_parked()
    }

    /// Whether the record has all of this.
    pub(crate) fn is_covered_by(&self, record: &NodeRecord) -> bool {
        self.cpus <= record.cpus
            && self.memory <= record.memory
            && self.features.iter().all(|it| record.has_feature(it))
            && self.gres.iter().all(|it| record.gres.contains(it))
    }
}
