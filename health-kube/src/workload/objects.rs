//! The API calls of the reconciler, each with a deadline.

use kube::Api;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
    Preconditions,
};
use serde_json::{Value, json};

use super::problem::Problem;
use crate::api::DEADLINE;
use crate::context::{CONTROLLER, Context};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Deployment,
    PersistentVolumeClaim,
    Pod,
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

    pub async fn pods(&self, selector: &str) -> Result<Vec<Value>, Problem> {
        let (api, params) = (self.api(Kind::Pod), ListParams::default().labels(selector));
        let pods = call(Kind::Pod, selector, api.list(&params)).await?;
        Ok(pods.iter().map(|pod| json!(pod)).collect())
    }

    /// Makes the fields of `wanted` true of `existing`, which the caller has found to be ours.
    pub async fn apply(
        &self,
        kind: Kind,
        mut wanted: Value,
        existing: Option<&Value>,
        mode: Mode,
    ) -> Result<(), Problem> {
        if !self.context.leadership.is_held() {
            return Err(Problem::ApiUnavailable("this replica is no longer the leader".to_owned()));
        }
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
        call(kind, name, api.patch(name, &params, &Patch::Apply(&wanted))).await.map(drop)
    }

    pub async fn delete_pod(&self, pod: &Value) -> Result<(), Problem> {
        let uid = pod["metadata"]["uid"].as_str().map(str::to_owned);
        let params =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        let (api, name) = (self.api(Kind::Pod), name_of(pod));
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
        // A field that the schema lacks gets a 500, so the code does not tell whose fault it is.
        Ok(Err(kube::Error::Api(status))) => Err(Problem::Refused {
            kind: format!("{kind:?}"),
            name: name.to_owned(),
            message: status.message,
        }),
        Ok(Err(error)) => Err(unavailable(error.to_string())),
        Err(_) => Err(unavailable(format!("no answer in {DEADLINE:?}"))),
    }
}
