//! The API calls of the reconciler, each with a deadline.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::problem::Problem;
use super::slurmctld::Slurmctld;
use crate::api::DEADLINE;
use crate::context::Context;
use crate::crd::{SlurmController, SlurmControllerStatus};
use crate::options::CONTROLLER;

/// A kind of object that an [`Api`] can read.
pub trait Object: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> Object for K {}

/// One that lives in a namespace.
pub trait Namespaced: Object<Scope = NamespaceResourceScope> {}

impl<K: Object<Scope = NamespaceResourceScope>> Namespaced for K {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    /// The API server checks the write, and stores nothing.
    DryRun,
    Store,
}

/// The objects of one namespace, and those of none.
pub struct Objects<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
}

impl Objects<'_> {
    pub async fn get<K: Namespaced>(&self, name: &str) -> Result<Option<K>, Problem> {
        call::<K, _>(name, self.api::<K>().get_opt(name)).await
    }

    pub async fn is_in_cluster<K: Object<Scope = ClusterResourceScope>>(
        &self,
        name: &str,
    ) -> Result<bool, Problem> {
        Ok(call::<K, _>(name, self.context.cluster::<K>().get_opt(name)).await?.is_some())
    }

    pub async fn pods(&self, selector: &str) -> Result<Vec<Pod>, Problem> {
        let params = ListParams::default().labels(selector);
        Ok(call::<Pod, _>(selector, self.api::<Pod>().list(&params)).await?.items)
    }

    pub fn check_leadership(&self) -> Result<(), Problem> {
        let deposed = || Problem::ApiUnavailable("this replica is no longer the leader".to_owned());
        self.context.leadership.is_held().then_some(()).ok_or_else(deposed)
    }

    /// Makes the fields of `wanted` true of `existing`, which the caller has found to be ours.
    pub async fn apply<K: Namespaced>(
        &self,
        mut wanted: Value,
        existing: Option<&K>,
        mode: WriteMode,
    ) -> Result<K, Problem> {
        self.check_leadership()?;
        (wanted["apiVersion"], wanted["kind"]) = (json!(K::api_version(&())), json!(K::kind(&())));
        // Unforced, or else bound to a UID: either way it cannot overwrite a stranger's object.
        let mut params = PatchParams::apply(CONTROLLER);
        params.dry_run = mode == WriteMode::DryRun;
        if let Some(existing) = existing {
            wanted["metadata"]["uid"] = json!(existing.uid());
            params = params.force();
        }
        let name = name_of(&wanted);
        call::<K, _>(name, self.api::<K>().patch(name, &params, &Patch::Apply(&wanted))).await
    }

    /// The kubelet renews a pod's files when the pod changes, and otherwise only once a minute.
    pub async fn have_volumes_renewed(
        &self,
        pod: &Slurmctld,
        revision: &str,
    ) -> Result<(), Problem> {
        self.check_leadership()?;
        let annotations = json!({"health.slurm.io/config-revision": revision});
        let patch = Patch::Merge(json!({"metadata": {"uid": pod.uid, "annotations": annotations}}));
        let (api, params) = (self.api::<Pod>(), PatchParams::default());
        call::<Pod, _>(&pod.name, api.patch(&pod.name, &params, &patch)).await.map(drop)
    }

    pub async fn delete_pod(&self, pod: &Pod) -> Result<(), Problem> {
        self.check_leadership()?;
        let uid = pod.uid();
        let params =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        let (api, name) = (self.api::<Pod>(), &pod.name_any());
        tracing::info!(pod = name, "deleting a pod that is in the way");
        call::<Pod, _>(name, api.delete(name, &params)).await.map(drop)
    }

    pub async fn write_status(
        &self,
        name: &str,
        status: &SlurmControllerStatus,
    ) -> Result<(), Problem> {
        let (api, params) = (self.api::<SlurmController>(), PatchParams::default());
        let patch = Patch::Merge(json!({"status": status}));
        call::<SlurmController, _>(name, api.patch_status(name, &params, &patch)).await.map(drop)
    }

    fn api<K: Namespaced>(&self) -> Api<K> {
        self.context.within(self.namespace)
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

async fn call<K: Object, T>(
    name: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Problem> {
    let kind = K::kind(&());
    let unavailable = |why: String| Problem::ApiUnavailable(format!("{kind} {name}: {why}"));
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 429 | 503 | 504) => {
            Err(unavailable(status.message))
        }
        // Even a 500, which is what a field that the schema lacks gets.
        Ok(Err(kube::Error::Api(status))) => Err(Problem::Refused {
            kind: kind.to_string(),
            name: name.to_owned(),
            message: status.message,
        }),
        Ok(Err(kube::Error::SerdeError(error))) => Err(Problem::Unreadable {
            kind: kind.to_string(),
            name: name.to_owned(),
            why: error.to_string(),
        }),
        Ok(Err(error)) => Err(unavailable(error.to_string())),
        Err(_) => Err(unavailable(format!("no answer in {DEADLINE:?}"))),
    }
}
