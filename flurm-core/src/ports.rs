//! The traits through which the core reaches the world.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Cluster, CommandLine, Place, RebootKind};
use crate::slurm::{Change, Job, JobRun, NodeRecord, Partition, Reservation, Settings, WaitingJob};
use crate::{Feature, NodeName, Span, Timestamp, Zone};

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
    /// A read was turned away, because the two sides do not share a key or a time.
    #[error("{0}")]
    Unauthenticated(String),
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

    /// The same adapter, if several threads may ask it at once.
    fn shared(&self) -> Option<&(dyn Slurm + Sync)> {
        None
    }

    /// [`Slurm::nodes`], and only after the controller has answered that, [`Slurm::reservations`].
    fn nodes_then_reservations(
        &self,
        cluster: &Cluster,
    ) -> PortResult<(Vec<NodeRecord>, Vec<Reservation>)> {
        Ok((self.nodes(cluster)?, self.reservations(cluster)?))
    }

    /// [`Slurm::node`] at a cost that does not grow with the cluster. It may leave out its times,
    /// CPUs and memory, and miss a record that is in no partition. It may say `MIXED`
    /// for as long as nobody has read the whole record since a job ended.
    fn node_outline(&self, cluster: &Cluster, node: &NodeName) -> PortResult<Option<NodeRecord>> {
        self.node(cluster, node)
    }

    /// Whether this job holds nodes, at a cost that does not grow with the queue.
    fn holds_nodes(&self, cluster: &Cluster, job: u32) -> PortResult<bool> {
        Ok(self.jobs(cluster, None)?.iter().any(|it| it.id == job))
    }

    /// The nodes that topology.conf puts under a switch. Asked only if [`Settings::has_switches`].
    fn switched_nodes(&self, cluster: &Cluster) -> PortResult<Vec<NodeName>> {
        Err(unsupported("the switches", cluster))
    }

    /// Whether Slurm finds a node for a job in this reservation and these partitions. It submits
    /// none. Asked only if [`Settings::has_switches`].
    fn could_start_job(
        &self,
        cluster: &Cluster,
        _reservation: &str,
        _partitions: &[String],
    ) -> PortResult<bool> {
        Err(unsupported("whether a job could start", cluster))
    }

    /// The reservations that have a [`Change::QueueWakeJob`]. Asked only if
    /// [`Settings::saves_power`].
    fn wake_jobs(&self, cluster: &Cluster) -> PortResult<Vec<String>> {
        Err(unsupported("the jobs that wake nodes", cluster))
    }

    /// The jobs that wait for nodes of this partition, the most urgent first. Asked only for a
    /// feature with `on_demand`.
    fn waiting_jobs(&self, cluster: &Cluster, _partition: &str) -> PortResult<Vec<WaitingJob>> {
        Err(unsupported("the queue", cluster))
    }

    /// The jobs that ran on these nodes in this time. Asked only if [`Settings::has_accounting`].
    fn job_runs(
        &self,
        cluster: &Cluster,
        _settings: &Settings,
        _nodes: &[NodeName],
        _during: Range<Timestamp>,
    ) -> PortResult<Vec<JobRun>> {
        Err(unsupported("the accounting", cluster))
    }

    /// The nodes that queued jobs ask for or rule out by name. By default there is no queue.
    fn nodes_named_by_jobs(&self, _cluster: &Cluster) -> PortResult<Vec<NodeName>> {
        Ok(Vec::new())
    }
}

fn unsupported(what: &str, cluster: &Cluster) -> PortError {
    PortError::Refused(format!("this adapter cannot read {what} in {}", cluster.id))
}

/// What slurmd is doing on this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slurmd {
    /// It is stopped, and nobody but the agent can start it. Every boot begins like this.
    Barred,
    /// It is stopped, and anybody may start it for the place it last had.
    Stopped,
    /// It runs, or is starting.
    Running {
        /// When its process began.
        since: Timestamp,
    },
}

/// What the site's own options for slurmd say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlurmdOptions {
    /// Whether it runs without `-Z`, and so needs a line in slurm.conf.
    pub is_static: bool,
    /// The generic resources that it announces, such as `gpu:a100:4`.
    pub gres: Vec<String>,
    /// The port that it announces.
    pub port: Option<u16>,
}

/// What slurmd is to tell a cluster, besides the site's options and its place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Announcement {
    /// The port to listen on.
    pub port: Option<u16>,
    /// For a static node that is away from home, and so joins as a dynamic one.
    pub hardware: Option<Hardware>,
}

/// What the line of a static node in slurm.conf says, and slurmd does not find out by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hardware {
    /// Its features.
    pub features: Vec<String>,
    /// Its generic resources.
    pub gres: Vec<String>,
}

/// The node's service manager.
pub trait Systemd {
    /// The target that the next boot starts.
    fn default_target(&self) -> PortResult<String>;
    /// Chooses the target for the next boot, durably.
    fn set_default_target(&self, target: &str) -> PortResult<()>;
    /// Refuses a target that is missing, or that requires a missing unit.
    fn check_bootable(&self, target: &str) -> PortResult<()>;
    /// Switches to a target without a reboot, and waits until it is reached.
    fn isolate(&self, target: &str) -> PortResult<()>;
    /// Refuses while a package transaction or root's shutdown inhibitor forbids a reboot.
    fn check_may_reboot(&self) -> PortResult<()> {
        Ok(())
    }
    /// Begins a reboot. Refuses a kind that this node cannot do.
    fn reboot(&self, kind: RebootKind) -> PortResult<()>;
    /// How many soft reboots there have been since the kernel started. By default, none.
    fn soft_reboots(&self) -> PortResult<u32> {
        Ok(0)
    }
    /// What slurmd is doing.
    fn slurmd(&self) -> PortResult<Slurmd>;
    /// The site's own options for slurmd.
    fn slurmd_options(&self) -> PortResult<SlurmdOptions>;
    /// Begins to start slurmd for a place. A new record that it makes is drained.
    fn start_slurmd(&self, place: Place<'_>, announcement: &Announcement) -> PortResult<()>;
    /// Stops slurmd, leaving its jobs alone, and keeps everybody else from starting it.
    fn bar_slurmd(&self) -> PortResult<()>;
    /// Has a check start after this long, in place of any that was asked for before.
    fn set_alarm(&self, after: Span) -> PortResult<()>;
}

/// What the node itself says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostFacts {
    /// The kernel's boot id, which a soft reboot keeps.
    pub boot_id: String,
    /// The place whose profile was last applied in this boot.
    pub entered: Option<Feature>,
    /// The home of a diskless node, as its image has it.
    pub image_home: Option<Feature>,
    /// Whether an administrator has told the agent to begin no move.
    pub paused: bool,
    /// Whether an administrator has told the agent to go home without the borrower's controller.
    pub forced: bool,
}

/// The node, apart from its service manager.
pub trait Host {
    /// What it says about itself.
    fn facts(&self) -> PortResult<HostFacts>;
    /// Turns [`HostFacts::paused`] on again, after a boot that has forgotten it.
    fn pause(&self) -> PortResult<()>;
    /// Whether any process of a job runs on it, whatever Slurm believes.
    fn has_job_processes(&self) -> PortResult<bool>;
    /// Refuses a profile that could not be applied here. Changes nothing.
    fn check_profile(&self, place: Place<'_>) -> PortResult<()>;
    /// Refuses unless the profile is in force: its files, firewall and mounts.
    fn verify_profile(&self, place: Place<'_>) -> PortResult<()>;
    /// Runs one of the site's commands with these variables, and refuses unless it succeeds in time.
    fn run(
        &self,
        command: &CommandLine,
        timeout: Span,
        variables: &[(&'static str, String)],
    ) -> PortResult<()>;
    /// Runs the cluster's `HealthCheckProgram` as slurmd would. By default that is left to slurmd.
    fn check_health(&self, _program: &Path) -> PortResult<()> {
        Ok(())
    }
    /// Writes a line to the journal.
    fn record(&self, line: &str);
}

/// Where the node keeps its state.
pub trait Store {
    /// What was last saved, if anything.
    fn load(&self) -> PortResult<Option<Vec<u8>>>;
    /// Replaces it, atomically and durably.
    fn save(&self, bytes: &[u8]) -> PortResult<()>;
}

/// The wall clock.
pub trait Clock {
    /// The present, rounded down to a second.
    fn now(&self) -> Timestamp;
    /// Lets time pass.
    fn sleep(&self, duration: Duration);
    /// The site's time zone, whose clocks a daily reservation follows.
    fn zone(&self) -> Zone {
        Zone::utc()
    }
}
