//! What every part of one pass over a `SlurmController` works with.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::Value;

use super::WorkloadOptions;
use super::objects::{Kind, Objects};
use super::problem::Problem;
use super::render::{CONTROLLER_LABEL, Owner, ROLE_LABEL, Role};
use super::resource::Spec;
use super::slurmctld::Slurmctld;

pub struct Pass<'a> {
    pub objects: &'a Objects<'a>,
    pub options: &'a WorkloadOptions,
    pub owner: Owner<'a>,
    pub spec: &'a Spec,
}

impl Pass<'_> {
    pub async fn find_own(&self, kind: Kind, name: &str) -> Result<Option<Value>, Problem> {
        match self.objects.get(kind, name).await? {
            Some(object) if !self.owner.owns(&object) => {
                Err(Problem::NotOwned { kind: format!("{kind:?}"), name: name.to_owned() })
            }
            found => Ok(found),
        }
    }

    pub async fn pods(&self) -> Result<Pods, Problem> {
        self.objects.pods(&format!("{CONTROLLER_LABEL}={}", self.owner.name)).await.map(Pods)
    }
}

/// slurmctld's pod and the placeholders.
pub struct Pods(pub Vec<Pod>);

impl Pods {
    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Pod> {
        let has_role =
            move |pod: &&Pod| pod.labels().get(ROLE_LABEL).is_some_and(|it| it == role.label());
        self.0.iter().filter(has_role)
    }

    pub fn slurmctld(&self) -> Option<Slurmctld> {
        self.with_role(Role::Slurmctld).next().map(Slurmctld::from)
    }
}
