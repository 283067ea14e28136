//! What all tasks of one replica share.

use std::collections::BTreeSet;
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

    /// Each namespace that is watched, or one `None` for all.
    pub(crate) fn scopes(&self) -> Vec<Option<&str>> {
        let named: BTreeSet<_> = self.options.watch_namespaces.iter().map(|it| &**it).collect();
        if named.is_empty() { vec![None] } else { named.into_iter().map(Some).collect() }
    }

    /// The objects in one of [`Self::scopes`].
    pub(crate) fn scoped<K>(&self, scope: Option<&str>) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        match scope {
            Some(namespace) => self.within(namespace),
            None => Api::all(self.client.clone()),
        }
    }
}

pub(crate) fn now() -> Now {
    Now { instant: Instant::now(), wall: chrono::Utc::now() }
}
