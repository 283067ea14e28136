//! One look at the cluster, as plain values.

use std::collections::BTreeMap;

use crate::{FenceFacts, JobState, Ledger, NodeRef, PodRef, Taint};

/// One look at everything that bears on one slurmctld.
///
/// It and its parts are exhaustive on purpose: a fact left at its default could let a failover pass.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The resource, as `namespace/name`.
    pub resource: String,
    /// Whether the resource carries the manual-reset annotation.
    pub reset_requested: bool,
    /// Whether the resource carries the switchover annotation.
    pub switchover_requested: bool,
    /// The slurmctld pod.
    pub target: Target,
    /// Those that still exist of: the pod's node, the failover's, and [`Ledger::open_nodes`].
    pub nodes: Vec<Node>,
    /// The renewal time on the Leases of some other nodes, by name. Only changes matter.
    pub other_leases: BTreeMap<String, String>,
    /// The pod's storage, Service and fences.
    pub surroundings: Surroundings,
    /// The progress of the journal's failover.
    pub failover: FailoverFacts,
    /// The node removals of all resources.
    pub ledger: Ledger,
}

impl Observation {
    /// The slurmctld pod, if there is exactly one.
    pub fn pod(&self) -> Option<&Pod> {
        match &self.target {
            Target::Found(pod) => Some(pod),
            _ => None,
        }
    }

    /// The node of the slurmctld pod.
    pub(crate) fn pod_node(&self) -> Option<&Node> {
        let name = self.pod()?.node.as_ref()?;
        self.nodes.iter().find(|node| node.id.name == *name)
    }

    pub(crate) fn node(&self, id: &NodeRef) -> Option<&Node> {
        self.nodes.iter().find(|node| node.id == *id)
    }
}

/// What the search for the slurmctld pod found.
#[derive(Clone, Debug, Default)]
pub enum Target {
    /// Exactly one pod.
    Found(Pod),
    /// No pod.
    #[default]
    Missing,
    /// These pods.
    Several(Vec<String>),
}

/// The slurmctld pod.
#[derive(Clone, Debug, Default)]
pub struct Pod {
    /// Its name and UID.
    pub id: PodRef,
    /// The UID of its StatefulSet. Nothing else waits for the old pod before it starts a new one.
    pub stateful_set: Option<String>,
    /// The revision of the StatefulSet's template that it was made from.
    pub revision: Option<String>,
    /// Its node, once scheduled.
    pub node: Option<String>,
    /// The slurmctld container.
    pub container: Container,
    /// Its grace period in seconds, once it has been deleted.
    pub terminating: Option<u32>,
    /// The grace period in seconds that it asks for.
    pub grace_seconds: u32,
    /// Whether the container has a `preStop` hook, which must run before any signal.
    pub has_stop_hook: bool,
    /// The container that mends the state.
    pub mending: Mending,
    /// Whether a finalizer keeps the object, whatever the kubelet does.
    pub has_finalizers: bool,
    /// Whether its Ready condition is true.
    pub ready: bool,
    /// Whether its priority is above the default.
    pub high_priority: bool,
    /// Whether the kubelet would restart a hung slurmctld by itself.
    pub has_liveness_probe: bool,
    /// Whether a replacement could land on a node with [`Taint::KeepOff`].
    pub tolerates_keep_off: bool,
}

/// The slurmctld container, as the kubelet last reported it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Container {
    /// It has not run yet.
    #[default]
    Waiting,
    /// It runs, with this container id.
    Running(String),
    /// It ran and ended.
    Exited,
}

/// How far [`Action::MendState`](crate::Action::MendState) has come in a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mending {
    /// The pod has no such container.
    #[default]
    NotTried,
    /// The container has not ended.
    Running,
    /// It has ended, and a pod cannot run it twice.
    Ended,
}

/// A node.
#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its name and UID.
    pub id: NodeRef,
    /// Whether its Ready condition is true.
    pub ready: bool,
    /// The renewal time on its Lease. Only changes matter, so its clock need not agree with ours.
    pub lease: Option<String>,
    /// Whether it is part of the control plane.
    pub control_plane: bool,
    /// The taints that we have put on it.
    pub taints: Vec<Taint>,
    /// Whether it has not booted since we gave it [`Taint::OutOfService`].
    pub awaits_reboot: bool,
    /// Whether a hand-over of ours stands, so that it may be deleted at any time.
    pub handed_over: bool,
    /// The types of its conditions that are true.
    pub true_conditions: Vec<String>,
}

/// What is around the pod.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// The volume that holds slurmctld's state.
    pub state_volume: StateVolume,
    /// What the fences have to go by.
    pub fences: FenceFacts,
    /// Whether Services lead to the pod, and all of them drop it while it is not Ready.
    pub services_need_ready: bool,
    /// Whether another node would take the pod.
    pub spare_node: bool,
    /// Whether OpenKruise's webhook, which must approve every deletion, runs only on the pod's node.
    pub webhook_only_here: bool,
    /// Permissions that the mode needs and the controller lacks.
    pub missing_permissions: Vec<String>,
}

/// The volume that holds slurmctld's state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum StateVolume {
    /// slurm.conf has not been read yet.
    #[default]
    Unknown,
    /// The state is on the node's own disk, and nowhere else.
    NodeLocal,
    /// The state goes with the pod: it is in the container or in an ephemeral volume.
    Ephemeral,
    /// Any node can mount it at any time.
    Shared,
    /// A CSI volume that is attached to the pod's node.
    Attached {
        /// The CSI driver.
        driver: String,
        /// The name of the VolumeAttachment.
        attachment: String,
        /// Whether its access modes allow only one node.
        single_node: bool,
    },
}

impl StateVolume {
    /// Whether a pod on another node would find the state.
    pub(crate) fn follows_the_pod(&self) -> bool {
        matches!(self, Self::Shared | Self::Attached { .. })
    }
}

/// The progress of a failover.
#[derive(Clone, Debug, Default)]
pub struct FailoverFacts {
    /// Whether its VolumeAttachment still exists.
    pub still_attached: bool,
    /// Whether the failed node still lists the volume as in use.
    pub listed_in_use: bool,
    /// Whether the volume's driver cuts a node off only while it has [`Taint::OutOfService`].
    pub fences_by_taint: bool,
    /// Its power-off Job, if that exists.
    pub job: Option<JobState>,
}
