//! The settings of one replica.

use std::net::SocketAddr;

/// The name that the controller goes by in Leases, Events and taints.
pub(crate) const CONTROLLER: &str = "slurm-health-controller";

/// How to run the controller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where to serve `/healthz`, `/readyz` and `/metrics`.
    pub listen: SocketAddr,
    /// Holds the leader's Lease and the node ledger. By default the pod's or the kubeconfig's.
    pub namespace: Option<String>,
    /// The only namespaces to watch. With none, all are watched.
    pub watch_namespaces: Vec<String>,
    /// The leader's Lease. Controllers that watch different namespaces each need their own.
    pub lease_name: String,
    /// CSI drivers whose detach is a fence, for every resource.
    pub exclusive_drivers: Vec<String>,
    /// Without these, `SlurmController` resources are left alone.
    pub workloads: Option<WorkloadOptions>,
}

impl Options {
    /// The defaults, serving on this address.
    pub fn new(listen: SocketAddr) -> Self {
        Self {
            listen,
            namespace: None,
            watch_namespaces: Vec::new(),
            lease_name: CONTROLLER.to_owned(),
            exclusive_drivers: Vec::new(),
            workloads: None,
        }
    }
}

/// What every `SlurmController`'s pods are given.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkloadOptions {
    /// An image that has `/slurmctld-guard`.
    pub guard_image: String,
    /// The PriorityClass of slurmctld.
    pub priority_class: String,
    /// The PriorityClass of its placeholders.
    pub placeholder_priority_class: String,
}

impl WorkloadOptions {
    /// From the fields, in their order.
    pub fn new(guard_image: String, priority_class: String, placeholder_class: String) -> Self {
        Self { guard_image, priority_class, placeholder_priority_class: placeholder_class }
    }
}
