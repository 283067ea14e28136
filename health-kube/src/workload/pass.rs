//! What every part of one pass over a `SlurmController` works with.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::objects::{Namespaced, Objects};
use super::owner::{CONTROLLER_LABEL, Owner, ROLE_LABEL, Role};
use super::problem::Problem;
use super::slurmctld::Slurmctld;
use crate::crd::SlurmControllerSpec;
use crate::options::WorkloadOptions;

pub struct Pass<'a> {
    pub objects: &'a Objects<'a>,
    pub options: &'a WorkloadOptions,
    pub owner: Owner<'a>,
    pub spec: &'a SlurmControllerSpec,
    /// The reason of the condition `Reconciled`, if it is about this generation of the spec.
    pub last_reason: Option<&'a str>,
}

impl Pass<'_> {
    pub async fn find_own<K: Namespaced>(&self, name: &str) -> Result<Option<K>, Problem> {
        match self.objects.get::<K>(name).await? {
            Some(object) if !self.owner.owns(&object) => {
                Err(Problem::NotOwned { kind: K::kind(&()).into_owned(), name: name.to_owned() })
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
