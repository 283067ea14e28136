//! The traits through which the core reaches the world.

use std::time::Duration;

use crate::config::Cluster;
use crate::slurm::{Change, Job, NodeRecord, Partition, Reservation, Settings};
use crate::{NodeName, Timestamp};

/// Why a call through a port failed. The text names what failed, on what, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PortError {
    /// The other side said no, and changed nothing.
    #[error("{0}")]
    Refused(String),
    /// The request did not get through, or a read got no usable answer.
    #[error("{0}")]
    Unreachable(String),
    /// A write got no answer. It may have happened, or may yet: read back.
    #[error("{0}")]
    MaybeApplied(String),
}

/// The result of a call through a port.
pub type PortResult<T> = Result<T, PortError>;

/// The controllers of all clusters. A failed read is an error, never an empty list.
pub trait Slurm {
    /// One node's record, parked or not.
    fn node(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>>;
    /// Every record, parked ones too.
    fn nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeRecord>>;
    /// Every reservation that the caller may see.
    fn reservations(&self, cluster: &Cluster) -> PortResult<Vec<Reservation>>;
    /// The jobs that hold nodes: all of them, or those on one node that is not parked.
    fn jobs(&self, cluster: &Cluster, node: Option<&NodeName>) -> PortResult<Vec<Job>>;
    /// Every partition.
    fn partitions(&self, cluster: &Cluster) -> PortResult<Vec<Partition>>;
    /// The controller's configuration.
    fn settings(&self, cluster: &Cluster) -> PortResult<Settings>;
    /// Makes one change.
    fn apply(&self, cluster: &Cluster, change: &Change) -> PortResult<()>;
}

/// The wall clock.
pub trait Clock {
    /// The present, rounded down to a second.
    fn now(&self) -> Timestamp;
    /// Lets time pass.
    fn sleep(&self, duration: Duration);
}
