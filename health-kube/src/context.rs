//! What all tasks of one replica share.

use std::fmt::Debug;
use std::net::SocketAddr;
use std::time::{Instant, SystemTime};

use health_core::Now;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::{Api, Client, Resource};

use crate::leader::Leadership;
use crate::metrics::Metrics;
use crate::roster::Roster;
use crate::workload::WorkloadOptions;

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
    /// The only namespace to watch. By default all are watched.
    pub watch_namespace: Option<String>,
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
            watch_namespace: None,
            exclusive_drivers: Vec::new(),
            workloads: None,
        }
    }
}

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) options: Options,
    /// The controller's own namespace.
    pub(crate) home: String,
    /// Tells this process from every other replica, past or present.
    pub(crate) identity: String,
    pub(crate) leadership: Leadership,
    pub(crate) metrics: Metrics,
    pub(crate) roster: Roster,
}

impl Context {
    pub(crate) fn new(client: Client, options: Options) -> Self {
        let home = options.namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| CONTROLLER.to_owned());
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let identity = format!("{host}_{started:x}");
        let (leadership, metrics) = (Leadership::default(), Metrics::new());
        Self { client, options, home, identity, leadership, metrics, roster: Roster::default() }
    }

    pub(crate) fn cluster<K>(&self) -> Api<K>
    where
        K: Resource<Scope = ClusterResourceScope, DynamicType = ()>,
    {
        Api::all(self.client.clone())
    }

    pub(crate) fn within<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Objects in all the namespaces that are watched.
    pub(crate) fn watched<K>(&self) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        match &self.options.watch_namespace {
            Some(namespace) => self.within(namespace),
            None => Api::all(self.client.clone()),
        }
    }
}

pub(crate) fn now() -> Now {
    Now { instant: Instant::now(), wall: chrono::Utc::now() }
}
