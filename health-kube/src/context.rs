//! What all tasks of one replica share.

use std::collections::BTreeSet;
use std::time::SystemTime;

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::{Api, Client, Resource};

use crate::leadership::Leadership;
use crate::metrics::Metrics;
use crate::options::{CONTROLLER, Options};
use crate::roster::Roster;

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
