//! The API calls of the reconciler, each with a deadline.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
    Preconditions,
};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::problem::Problem;
use super::slurmctld::Slurmctld;
use crate::api::DEADLINE;
use crate::context::{CONTROLLER, Context};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Deployment,
    PersistentVolumeClaim,
    Pod,
    PodDisruptionBudget,
    PriorityClass,
    Secret,
    Service,
    SlurmController,
    SlurmControllerHealth,
    StatefulSet,
    StorageClass,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        let group = match self {
            Self::Deployment | Self::StatefulSet => "apps",
            Self::PodDisruptionBudget => "policy",
            Self::PriorityClass => "scheduling.k8s.io",
            Self::SlurmController | Self::SlurmControllerHealth => "health.slurm.io",
            Self::StorageClass => "storage.k8s.io",
            _ => "",
        };
        let kind = GroupVersionKind::gvk(group, "v1", &format!("{self:?}"));
        match self {
            Self::SlurmControllerHealth => {
                ApiResource::from_gvk_with_plural(&kind, "slurmcontrollerhealths")
            }
            _ => ApiResource::from_gvk(&kind),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The API server checks the write, and stores nothing.
    Try,
    Write,
}

/// The objects of one namespace, and those of none.
pub struct Objects<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
}

impl Objects<'_> {
    pub async fn get(&self, kind: Kind, name: &str) -> Result<Option<Value>, Problem> {
        Ok(call(kind, name, self.api(kind).get_opt(name)).await?.map(|object| json!(object)))
    }

    pub async fn pods(&self, selector: &str) -> Result<Vec<Pod>, Problem> {
        let (api, params) =
            (self.context.within::<Pod>(self.namespace), ListParams::default().labels(selector));
        Ok(call(Kind::Pod, selector, api.list(&params)).await?.items)
    }

    pub fn check_leadership(&self) -> Result<(), Problem> {
        let deposed = || Problem::ApiUnavailable("this replica is no longer the leader".to_owned());
        self.context.leadership.is_held().then_some(()).ok_or_else(deposed)
    }

    /// Makes the fields of `wanted` true of `existing`, which the caller has found to be ours.
    pub async fn apply(
        &self,
        kind: Kind,
        mut wanted: Value,
        existing: Option<&Value>,
        mode: Mode,
    ) -> Result<Value, Problem> {
        self.check_leadership()?;
        let ApiResource { api_version, kind: kind_name, .. } = kind.resource();
        (wanted["apiVersion"], wanted["kind"]) = (json!(api_version), json!(kind_name));
        // Unforced, or else bound to a UID: either way it cannot overwrite a stranger's object.
        let mut params = PatchParams::apply(CONTROLLER);
        params.dry_run = mode == Mode::Try;
        if let Some(existing) = existing {
            wanted["metadata"]["uid"] = existing["metadata"]["uid"].clone();
            params = params.force();
        }
        let (api, name) = (self.api(kind), name_of(&wanted));
        call(kind, name, api.patch(name, &params, &Patch::Apply(&wanted))).await.map(|it| json!(it))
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
        let (api, params) = (self.api(Kind::Pod), PatchParams::default());
        call(Kind::Pod, &pod.name, api.patch(&pod.name, &params, &patch)).await.map(drop)
    }

    pub async fn delete_pod(&self, pod: &Pod) -> Result<(), Problem> {
        self.check_leadership()?;
        let uid = pod.uid();
        let params =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        let (api, name) = (self.api(Kind::Pod), &pod.name_any());
        tracing::info!(pod = name, "deleting a pod that is in the way");
        call(Kind::Pod, name, api.delete(name, &params)).await.map(drop)
    }

    pub async fn write_status(&self, name: &str, status: Value) -> Result<(), Problem> {
        let (api, params) = (self.api(Kind::SlurmController), PatchParams::default());
        let patch = Patch::Merge(json!({"status": status}));
        call(Kind::SlurmController, name, api.patch_status(name, &params, &patch)).await.map(drop)
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        let (client, resource) = (self.context.client.clone(), kind.resource());
        match kind {
            Kind::PriorityClass | Kind::StorageClass => Api::all_with(client, &resource),
            _ => Api::namespaced_with(client, self.namespace, &resource),
        }
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

async fn call<T>(
    kind: Kind,
    name: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Problem> {
    let unavailable = |why: String| Problem::ApiUnavailable(format!("{kind:?} {name}: {why}"));
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if matches!(status.code, 429 | 503 | 504) => {
            Err(unavailable(status.message))
        }
        // Even a 500, which is what a field that the schema lacks gets.
        Ok(Err(kube::Error::Api(status))) => Err(Problem::Refused {
            kind: format!("{kind:?}"),
            name: name.to_owned(),
            message: status.message,
        }),
        Ok(Err(error)) => Err(unavailable(error.to_string())),
        Err(_) => Err(unavailable(format!("no answer in {DEADLINE:?}"))),
    }
}
